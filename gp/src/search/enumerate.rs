//! Bottom-up enumeration of small expressions, with observational equivalence: of the expressions
//! that have the same values in all rows, only the shortest is kept and built upon.
//!
//! ```text
//! size 3     a, b
//! size 9     a + b, a - b, b - a, a * a, a * b, log2(a), …      not b + a
//! size 14    ceil(a / b), …                                      not ceil(a + b)
//! ```

use foldhash::{HashSet, HashSetExt};
use seffer_model::{Binary, Unary};

use crate::data::{Data, varies};
use crate::simd::{self, Arch};
use crate::tree::kernel::{Cells, binary, unary};
use crate::tree::{Node, Tree};

/// The size of a leaf. Sizes are about the bits of a tree, in whole numbers.
const LEAF_SIZE: usize = 3;
const MAX_SIZE: usize = 30;
/// Beyond this, floats no longer hold every whole number.
const MAX_VALUE: f64 = 1e15;

/// An expression with its value in each row.
#[derive(Clone)]
pub(crate) struct Term {
    pub tree: Tree,
    pub values: Vec<f64>,
}

/// A rule of a grammar: one way to make an expression from smaller ones.
#[derive(Clone, Copy)]
pub(crate) enum Production {
    Unary(Unary),
    Binary(Binary),
    /// `constant op x`, such as `1 / x`.
    Left(f64, Binary),
    /// `x op constant`, such as `x + 1`.
    Right(Binary, f64),
}

struct Enumeration {
    terms: Vec<Term>,
    /// The positions in `terms` of those of each size.
    by_size: Vec<std::ops::Range<usize>>,
    seen: HashSet<u64>,
    limit: usize,
    arch: Arch,
}

/// The `leaves`, then the smallest expressions over them: up to `limit` terms, the smallest first.
/// Each is finite, varies, and differs from all others.
pub(crate) fn enumerate(
    leaves: impl IntoIterator<Item = Tree>,
    grammar: &[Production],
    limit: usize,
    data: &Data,
) -> Vec<Term> {
    let mut all = Enumeration {
        terms: Vec::new(),
        by_size: Vec::new(),
        seen: HashSet::with_capacity(limit),
        limit,
        arch: Arch::new(),
    };
    for leaf in leaves {
        let values = data.values(&leaf);
        if all.is_new(&values, f64::MAX) {
            all.terms.push(Term { tree: leaf, values });
        }
    }
    all.by_size.resize(LEAF_SIZE, 0..0);
    all.by_size.push(0..all.terms.len());
    let mut values = vec![0.0; data.rows()];
    for size in LEAF_SIZE + 1..=MAX_SIZE {
        let start = all.terms.len();
        for production in grammar {
            all.apply(*production, size, &mut values);
        }
        all.by_size.push(start..all.terms.len());
    }
    all.terms
}

/// Those of `trees` that are finite, vary, and differ from the earlier ones.
pub(crate) fn evaluate(trees: impl IntoIterator<Item = Tree>, data: &Data) -> Vec<Term> {
    enumerate(trees, &[], 0, data)
}

impl Production {
    /// What it adds to the sizes of its operands.
    fn size(self) -> usize {
        let size = |node: Node| node.operator_bits() as usize;
        match self {
            Self::Unary(op) => size(Node::Unary(op)),
            Self::Binary(op) => size(Node::Binary(op)),
            Self::Left(_, op) | Self::Right(op, _) => size(Node::Binary(op)) + LEAF_SIZE,
        }
    }

    #[inline(always)]
    fn compute(self, a: &[f64], b: &[f64], out: &mut [f64]) {
        let (a, b) = (Cells::Each(a), Cells::Each(b));
        match self {
            Self::Unary(op) => unary(op, a, out),
            Self::Binary(op) => binary(op, a, b, out),
            Self::Left(constant, op) => binary(op, Cells::Same(constant), a, out),
            Self::Right(op, constant) => binary(op, a, Cells::Same(constant), out),
        };
    }

    fn tree(self, a: &Tree, b: &Tree) -> Tree {
        match self {
            Self::Unary(op) => Tree::unary(op, a),
            Self::Binary(op) => Tree::binary(op, a, b),
            Self::Left(constant, op) => Tree::binary(op, &Tree::number(constant), a),
            Self::Right(op, constant) => a.with(op, constant),
        }
    }
}

impl Enumeration {
    /// Adds each expression of `size` that has `production` at its root.
    fn apply(&mut self, production: Production, size: usize, values: &mut [f64]) {
        let Some(operands_size) = size.checked_sub(production.size()) else { return };
        let Production::Binary(op) = production else {
            for a in self.by_size[operands_size].clone() {
                self.add(production, a, a, values);
            }
            return;
        };
        let commutes = matches!(op, Binary::Add | Binary::Mul | Binary::Min | Binary::Max);
        for left_size in LEAF_SIZE..operands_size {
            for a in self.by_size[left_size].clone() {
                for b in self.by_size[operands_size - left_size].clone() {
                    if self.terms.len() >= self.limit {
                        return;
                    }
                    if (a != b || op == Binary::Mul) && (a <= b || !commutes) {
                        self.add(production, a, b, values);
                    }
                }
            }
        }
    }

    /// Applies `production` to the terms at `a` and, if it takes two, `b`.
    fn add(&mut self, production: Production, a: usize, b: usize, values: &mut [f64]) {
        if self.terms.len() >= self.limit {
            return;
        }
        let (left, right) = (&self.terms[a], &self.terms[b]);
        simd::run(
            self.arch,
            #[inline(always)]
            || production.compute(&left.values, &right.values, values),
        );
        if self.is_new(values, MAX_VALUE) {
            let tree = production.tree(&self.terms[a].tree, &self.terms[b].tree);
            self.terms.push(Term { tree, values: values.to_vec() });
        }
    }

    fn is_new(&mut self, values: &[f64], max_value: f64) -> bool {
        let is_bounded =
            simd::count(values, values, |value, _| value.abs() <= max_value) == values.len();
        is_bounded && varies(values) && self.seen.insert(fingerprint(values))
    }
}

/// A hash of the values that ignores their last digits, in which equivalent expressions may differ.
pub(crate) fn fingerprint(values: &[f64]) -> u64 {
    // The products do not depend on each other, so the processor overlaps them.
    let mut hash: u64 = 0;
    for value in values {
        let rounded = (value + 0.0).to_bits().wrapping_add(0x80) >> 8;
        let product = u128::from(rounded) * 0x9e37_79b9_7f4a_7c15;
        hash =
            hash.rotate_left(7).wrapping_add((product >> 64) as u64 ^ product as u64) ^ (hash >> 3);
    }
    hash
}
