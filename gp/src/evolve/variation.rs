//! Crossover and mutation. Each exchanges a subtree for one of the same kind.

use rand::RngExt;

use super::genes::Genes;
use crate::tree::{Kind, Node, Tree};

/// How many places of a donor are looked at for a subtree of the right kind.
const TRIES: usize = 8;

/// `mother` with a subtree of `father`, or both below a new root.
pub(super) fn crossed(mother: &Tree, father: &Tree, genes: &mut Genes) -> Tree {
    match place(mother, genes).filter(|_| genes.rng.random_ratio(4, 7)) {
        Some((at, kind)) => mother.splice(at, &donation(father, kind, genes)),
        None => genes.combine(genes.data.target.kind, mother, father),
    }
}

pub(super) fn mutated(tree: &Tree, genes: &mut Genes) -> Tree {
    let Some((at, kind)) = place(tree, genes) else { return tree.clone() };
    let graft = match genes.rng.random_range(0..13) {
        0..3 => genes.tree(kind, 2),
        3..8 => return point_mutation(tree, at, genes),
        8..12 => {
            let other = genes.tree(kind, 0);
            genes.combine(kind, &tree.subtree(at), &other)
        }
        _ => donation(&tree.subtree(at), kind, genes),
    };
    tree.splice(at, &graft)
}

fn place(tree: &Tree, genes: &mut Genes) -> Option<(usize, Kind)> {
    let at = genes.rng.random_range(0..tree.len());
    Some((at, tree.kind(at, &genes.data.catalog)?.general()))
}

fn donation(donor: &Tree, kind: Kind, genes: &mut Genes) -> Tree {
    let catalog = &genes.data.catalog;
    let mut places = (0..TRIES).map(|_| genes.rng.random_range(0..donor.len()));
    let place = places.find(|&at| donor.kind(at, catalog).map(Kind::general) == Some(kind));
    place.map_or_else(|| genes.tree(kind, 0), |at| donor.subtree(at))
}

fn point_mutation(tree: &Tree, at: usize, genes: &mut Genes) -> Tree {
    let node = match tree[..=at] {
        [.., Node::Binary(op), Node::Feature(feature), Node::Number(_)]
            if op.is_comparison() && genes.rng.random() =>
        {
            Node::Number(genes.threshold(feature))
        }
        _ => genes.sibling(tree[at]),
    };
    tree.with_node(at, node)
}
