//! What the form of a curve says without any row: its free constants, its length, and its
//! jumps and kinks.

use seffer_model::{Binary, Unary};

use crate::data::Catalog;
use crate::number;
use crate::tree::{Node, Tree};

/// A free constant is counted as this number, so that its digits do not matter yet.
const PLACEHOLDER: f64 = 3.0;
/// The bits of a free constant beyond those of the placeholder.
const CONSTANT_BITS: f64 = 1.0;
/// The extra bits of a negative term, which count by the square of the number of such terms. Costs
/// add up, and terms that cancel each other extrapolate badly.
pub(super) const NEGATIVE_TERM_BITS: f64 = 6.0;
/// The extra bits of an exponential, which is seldom true and far off when it is not.
const EXPONENTIAL_BITS: f64 = 6.0;
/// The extra bits of a `hinge` around the whole curve, so that only a change of sign pays for it.
const CLAMP_BITS: f64 = 8.0;
/// The bits that a further case of a category saves, as the feature has been named before.
const FURTHER_CASE_BITS: f64 = 9.0;

/// The places of the nodes that the value depends on continuously: those outside conditions and
/// roundings.
pub(super) fn continuous_nodes(tree: &Tree) -> impl Iterator<Item = usize> {
    let next = |&at: &usize| {
        let next = match tree[at] {
            Node::If | Node::Unary(Unary::Ceil | Unary::Floor) => tree.end(at + 1),
            _ => at + 1,
        };
        (next < tree.len()).then_some(next)
    };
    std::iter::successors(Some(0), next)
}

/// The places of the constants that are tuned. A plain 1 and a whole exponent belong to the form,
/// as in `12 / (1 - u)` and `n^3`.
pub(super) fn free_constants(tree: &Tree) -> Vec<usize> {
    let mut exponents = Vec::new();
    let mut free = Vec::new();
    for at in continuous_nodes(tree) {
        match tree[at] {
            Node::Binary(Binary::Pow) => exponents.push(tree.end(at + 1)),
            Node::Number(value) if number::is_whole(value) && exponents.contains(&at) => {}
            Node::Number(value) if value != 1.0 => free.push(at),
            _ => {}
        }
    }
    free
}

/// The bits of `tree` before its constants are rounded.
pub(super) fn length(tree: &Tree, catalog: &Catalog) -> f64 {
    let free = free_constants(tree);
    let mut nodes = tree.to_vec();
    for &at in &free {
        nodes[at] = Node::Number(PLACEHOLDER);
    }
    let exponentials = tree.iter().filter(|node| **node == Node::Unary(Unary::Exp)).count();
    Tree::from(nodes).bits(catalog)
        + CONSTANT_BITS * free.len() as f64
        + NEGATIVE_TERM_BITS * negative_terms(tree).pow(2) as f64
        + EXPONENTIAL_BITS * exponentials as f64
        + CLAMP_BITS * f64::from(tree[0] == Node::Unary(Unary::Hinge))
        - FURTHER_CASE_BITS * further_cases(tree) as f64
}

/// The number of comparisons with a category, beyond the first for each feature.
fn further_cases(tree: &Tree) -> usize {
    let mut features = Vec::new();
    let mut count = 0;
    for pair in tree.windows(2) {
        if let [Node::Feature(feature), Node::Category(_)] = *pair {
            count += usize::from(features.contains(&feature));
            features.push(feature);
        }
    }
    count
}

/// The number of negative terms. That of a divisor with two terms is not counted, since it is how
/// a queue fills: `12 / (1 - u)`.
fn negative_terms(tree: &Tree) -> usize {
    let is_sum = |at: usize| matches!(tree[at], Node::Binary(Binary::Add | Binary::Sub));
    let mut divisors = Vec::new();
    let mut count = 0;
    for at in continuous_nodes(tree).filter(|&at| tree[at].arity() == 2) {
        let left = at + 1;
        let right = tree.end(left);
        if tree[at] == Node::Binary(Binary::Div) {
            divisors.push(right);
        } else if is_sum(at) && (!divisors.contains(&at) || is_sum(left) || is_sum(right)) {
            count += usize::from(has_minus(tree, left));
            count += usize::from(has_minus(tree, right) != (tree[at] == Node::Binary(Binary::Sub)));
        }
    }
    count
}

/// Whether the term at `at` has a negative coefficient, in any of its cases.
fn has_minus(tree: &Tree, at: usize) -> bool {
    match tree[at] {
        Node::Number(value) => value < 0.0,
        Node::Unary(Unary::Neg) => true,
        Node::Binary(Binary::Mul | Binary::Div) => has_minus(tree, at + 1),
        Node::If => tree.operands(at).skip(1).any(|arm| has_minus(tree, arm)),
        _ => false,
    }
}

/// The number of jumps and kinks along numbers. Cases of categories and flags do not count. Neither
/// do a staircase, which keeps the trend, and a `hinge` that keeps the whole from turning negative.
pub(super) fn breaks(tree: &Tree, catalog: &Catalog) -> usize {
    use Binary::{Max, Min, Mod};
    use Unary::{Abs, Hinge};
    let is_break = |&at: &usize| match tree[at] {
        Node::Unary(Hinge) => at > 0,
        Node::Unary(Abs) | Node::Binary(Min | Max | Mod) => true,
        Node::Binary(op) => op.is_comparison() && !selects_case(tree, at, catalog),
        _ => false,
    };
    (0..tree.len()).filter(is_break).count()
}

/// Whether the comparison at `at` reads a category, or a number that has only two values.
pub(super) fn selects_case(tree: &Tree, at: usize, catalog: &Catalog) -> bool {
    match (tree[at + 1], tree[at + 2]) {
        (Node::Feature(_), Node::Category(_)) => true,
        (Node::Feature(feature), Node::Number(_)) => {
            catalog.features[feature].threshold_bits == 0.0
        }
        _ => false,
    }
}
