//! Undirected crossover and mutation. Each exchanges a subtree for one of the same kind.

use rand::RngExt;

use super::random::RandomTrees;
use crate::Rng;
use crate::tree::{Kind, Node, Tree};

/// How many places of a donor are looked at for a subtree of the right kind.
const TRIES: usize = 8;

/// `mother` with a subtree of `father`, or both below a new root.
pub(super) fn crossover(mother: &Tree, father: &Tree, random: RandomTrees, rng: &mut Rng) -> Tree {
    if rng.random_ratio(4, 5)
        && let Some((at, kind)) = place(mother, random, rng)
    {
        return mother.splice(at, &subtree_of(father, kind, random, rng));
    }
    random.combine(random.data.target.kind, mother, father, rng)
}

/// Subtree, point, insertion or hoist mutation.
pub(super) fn mutate(tree: &Tree, random: RandomTrees, rng: &mut Rng) -> Tree {
    let Some((at, kind)) = place(tree, random, rng) else { return tree.clone() };
    let graft = match rng.random_range(0..13) {
        0..3 => random.tree(kind, 2, rng),
        3..8 => return point_mutation(tree, at, random, rng),
        8..11 => random.combine(kind, &tree.subtree(at), &random.tree(kind, 0, rng), rng),
        _ => subtree_of(&tree.subtree(at), kind, random, rng),
    };
    tree.splice(at, &graft)
}

fn place(tree: &Tree, random: RandomTrees, rng: &mut Rng) -> Option<(usize, Kind)> {
    let at = rng.random_range(0..tree.len());
    Some((at, tree.kind(at, &random.data.catalog)?.general()))
}

fn subtree_of(donor: &Tree, kind: Kind, random: RandomTrees, rng: &mut Rng) -> Tree {
    for _ in 0..TRIES {
        if let Some((at, found)) = place(donor, random, rng)
            && found == kind
        {
            return donor.subtree(at);
        }
    }
    random.tree(kind, 0, rng)
}

fn point_mutation(tree: &Tree, at: usize, random: RandomTrees, rng: &mut Rng) -> Tree {
    let node = match tree[..=at] {
        [.., Node::Binary(op), Node::Feature(feature), Node::Number(_)]
            if op.is_comparison() && rng.random() =>
        {
            Node::Number(random.threshold(feature, rng))
        }
        _ => random.substitute(tree[at], rng),
    };
    tree.with_node(at, node)
}
