//! Evaluates a tree on all rows, a node at a time on a block of rows.

pub(crate) mod kernel;
#[cfg(test)]
mod tests;

use pulp::{Simd, WithSimd};

use super::{Node, Tree};
use crate::simd::Arch;
use kernel::Cells;

/// So many rows of a tree's features and intermediate results stay in the first-level cache.
const BLOCK: usize = 256;

/// It allocates only when a tree is deeper or a table longer than any before.
#[derive(Default)]
pub(crate) struct Evaluator {
    arch: Arch,
    stack: Vec<Operand>,
    registers: Vec<Register>,
    /// The registers that are not on the stack.
    free: Vec<usize>,
    values: Vec<f64>,
}

#[repr(align(64))]
struct Register([f64; BLOCK]);

/// Where the values of a subtree are.
#[derive(Clone, Copy)]
enum Operand {
    Constant(f64),
    Feature(usize),
    Register(usize),
}

struct Pass<'a> {
    evaluator: &'a mut Evaluator,
    tree: &'a [Node],
    columns: &'a [Vec<f64>],
}

/// What a node can read while it writes to the register between `below` and `above`.
struct Sources<'a> {
    below: &'a [Register],
    above: &'a [Register],
    columns: &'a [Vec<f64>],
    start: usize,
    rows: usize,
}

impl Evaluator {
    pub(crate) fn run(&mut self, tree: &Tree, columns: &[Vec<f64>], rows: usize) -> &[f64] {
        self.values.resize(rows, 0.0);
        self.arch.dispatch(Pass { evaluator: self, tree, columns });
        &self.values
    }

    /// The values of the last run.
    pub(crate) fn values(&self) -> &[f64] {
        &self.values
    }

    pub(crate) fn into_values(self) -> Vec<f64> {
        self.values
    }
}

impl WithSimd for Pass<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        let Self { evaluator: Evaluator { stack, registers, free, values, .. }, tree, columns } =
            self;
        for (block, values) in values.chunks_mut(BLOCK).enumerate() {
            let (start, rows) = (block * BLOCK, values.len());
            for (at, &node) in tree.iter().enumerate().rev() {
                if let Some(leaf) = Operand::of(node) {
                    stack.push(leaf);
                    continue;
                }
                let register = free.pop().unwrap_or_else(|| {
                    registers.push(Register([0.0; BLOCK]));
                    registers.len() - 1
                });
                let (below, rest) = registers.split_at_mut(register);
                let (own, above) = rest.split_at_mut(1);
                let out = if at == 0 { &mut *values } else { &mut own[0].0[..rows] };
                let sources = Sources { below, above, columns, start, rows };
                let constant = match node {
                    Node::Unary(op) => kernel::unary(op, sources.pop(stack, free), out),
                    Node::Binary(op) => {
                        kernel::binary(op, sources.pop(stack, free), sources.pop(stack, free), out)
                    }
                    _ => {
                        let condition = sources.pop(stack, free);
                        let arms = (sources.pop(stack, free), sources.pop(stack, free));
                        kernel::choose(condition, arms.0, arms.1, out)
                    }
                };
                if let Some(constant) = constant {
                    free.push(register);
                    stack.push(Operand::Constant(constant));
                } else {
                    stack.push(Operand::Register(register));
                }
            }
            match stack.pop().expect("a tree has a root") {
                Operand::Constant(constant) => values.fill(constant),
                Operand::Feature(feature) => {
                    values.copy_from_slice(&columns[feature][start..][..rows])
                }
                Operand::Register(unused) => free.push(unused),
            }
        }
    }
}

impl Operand {
    #[inline(always)]
    fn of(leaf: Node) -> Option<Self> {
        match leaf {
            Node::Number(number) => Some(Self::Constant(number)),
            Node::Bool(truth) => Some(Self::Constant(f64::from(truth))),
            Node::Category(label) => Some(Self::Constant(label as f64)),
            Node::Feature(feature) => Some(Self::Feature(feature)),
            Node::Unary(_) | Node::Binary(_) | Node::If => None,
        }
    }
}

impl<'a> Sources<'a> {
    /// Takes the next operand, and frees its register for later nodes.
    #[inline(always)]
    fn pop(&self, stack: &mut Vec<Operand>, free: &mut Vec<usize>) -> Cells<'a> {
        match stack.pop().expect("every node of a tree has its operands") {
            Operand::Constant(constant) => Cells::Same(constant),
            Operand::Feature(feature) => {
                Cells::Each(&self.columns[feature][self.start..][..self.rows])
            }
            Operand::Register(at) => {
                free.push(at);
                let register =
                    self.below.get(at).unwrap_or_else(|| &self.above[at - self.below.len() - 1]);
                Cells::Each(&register.0[..self.rows])
            }
        }
    }
}
