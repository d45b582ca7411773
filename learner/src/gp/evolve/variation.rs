//! Crossover and mutation. Each exchanges a subtree for one of the same kind.

use rand::RngExt;

use super::genes::Genes;
use crate::gp::tree::{Kind, Node, Tree};

/// How many places of a donor are looked at for a subtree of the right kind.
const TRIES: usize = 8;

pub(super) fn child(mother: &Tree, father: &Tree, genes: &mut Genes) -> Tree {
    let at = genes.rng.random_range(0..mother.len());
    let Some(kind) = mother.kind(at, &genes.data.catalog).map(Kind::general) else {
        return mother.clone();
    };
    let graft = match genes.rng.random_range(0..20) {
        0..4 => donation(father, kind, genes),
        4..7 => genes.tree(kind, 2),
        7..12 => return point_mutation(mother, at, genes),
        12..16 => {
            let other = genes.tree(kind, 0);
            genes.combine(kind, &mother.subtree(at), &other)
        }
        16..19 => return genes.combine(genes.data.target.kind, mother, father),
        _ => donation(&mother.subtree(at), kind, genes),
    };
    mother.splice(at, &graft)
}

fn donation(donor: &Tree, kind: Kind, genes: &mut Genes) -> Tree {
    let catalog = &genes.data.catalog;
    let mut places = (0..TRIES).map(|_| genes.rng.random_range(0..donor.len()));
    let place = places.find(|&at| donor.kind(at, catalog).map(Kind::general) == Some(kind));
    place.map_or_else(|| genes.tree(kind, 0), |at| donor.subtree(at))
}

fn point_mutation(tree: &Tree, at: usize, genes: &mut Genes) -> Tree {
    let node = match tree[..=at] {
        [.., Node::Binary(op), Node::Input(input), Node::Number(_)]
            if op.is_comparison() && genes.rng.random() =>
        {
            Node::Number(genes.threshold(input))
        }
        _ => genes.sibling(tree[at]),
    };
    tree.with_node(at, node)
}
