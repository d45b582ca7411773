//! Translates the paper's individuals into plain trees.
//!
//! A genome is a tree of numbers only. Its features are places in [`Terminals`], its division,
//! logarithm and power are protected, and its `max` is the hinge of two arguments. It is scored and
//! printed through the same translation into a plain tree, so the two cannot disagree.

use std::ops::Range;

use seffer_model::{Binary, Unary};

use crate::data::{Data, distinct};
use crate::tree::{Kind, Node, Tree};

pub(super) const HINGE_OF_TWO: Node = Node::Binary(Binary::Max);

/// Written out, each guard repeats its operand, so nested ones can make a formula huge.
const MAX_WRITTEN_NODES: usize = 10_000;

/// The features as numbers. A flag, and each name of a category, is 0 or 1.
pub(super) struct Terminals {
    nodes: Vec<Vec<Node>>,
    /// The terminals of each column.
    pub columns: Vec<Range<usize>>,
}

impl Terminals {
    pub(super) fn of(data: &Data) -> Self {
        let mut nodes = Vec::new();
        let mut columns = Vec::new();
        let indicator =
            |test: &[Node]| [&[Node::If], test, &[Node::Number(1.0), Node::Number(0.0)]].concat();
        for (at, feature) in data.catalog.features.iter().enumerate() {
            let (first, read) = (nodes.len(), Node::Feature(at));
            let is =
                |label: f64| [Node::Binary(Binary::Equal), read, Node::Category(label as usize)];
            match feature.kind {
                Kind::Identifier | Kind::Fingerprint => continue,
                Kind::Number => nodes.push(vec![read]),
                Kind::Flag => nodes.push(indicator(&[read])),
                Kind::Category => {
                    let labels = distinct(data.columns[at].iter().copied());
                    nodes.extend(labels.into_iter().map(|label| indicator(&is(label))));
                }
            }
            columns.push(first..nodes.len());
        }
        Self { nodes, columns }
    }

    /// `genome` as a formula, with every guard written out, unless that is too long.
    pub(super) fn written(&self, genome: &[Node]) -> Option<Tree> {
        let mut nodes = Vec::new();
        let mut fits = true;
        self.translate(genome, &mut nodes, |nodes, _| {
            fits &= nodes.len() <= MAX_WRITTEN_NODES;
            fits
        });
        (nodes.len() <= MAX_WRITTEN_NODES).then(|| tree_of(&nodes))
    }

    /// Appends the plain form of `genome` to `nodes`, with constant parts worked out.
    ///
    /// `may_be_zero` is asked about each divisor and each operand of a logarithm, which runs from
    /// the given place to the end. It may exchange those nodes for others with the same values.
    pub(super) fn translate(
        &self,
        genome: &[Node],
        nodes: &mut Vec<Node>,
        may_be_zero: impl FnMut(&mut Vec<Node>, usize) -> bool,
    ) {
        Translation { terminals: self, genes: genome.iter(), nodes, may_be_zero }.subtree();
    }
}

struct Translation<'a, F> {
    terminals: &'a Terminals,
    genes: std::slice::Iter<'a, Node>,
    nodes: &'a mut Vec<Node>,
    may_be_zero: F,
}

impl<F: FnMut(&mut Vec<Node>, usize) -> bool> Translation<'_, F> {
    fn subtree(&mut self) {
        let Some(&gene) = self.genes.next() else { return };
        let start = self.nodes.len();
        match gene {
            Node::Feature(at) => self.nodes.extend_from_slice(&self.terminals.nodes[at]),
            Node::Number(_) => self.nodes.push(gene),
            HINGE_OF_TWO => self.apply(Node::Unary(Unary::Hinge), |this| {
                this.plain(Node::Binary(Binary::Sub));
            }),
            Node::Binary(Binary::Pow) => self.apply(gene, |this| {
                this.plain(Node::Unary(Unary::Abs));
                this.subtree();
            }),
            Node::Binary(Binary::Div) => self.apply(gene, |this| {
                this.subtree();
                this.guarded_operand(start, 1.0);
            }),
            Node::Unary(Unary::Ln) => self.apply(gene, |this| {
                this.apply(Node::Unary(Unary::Abs), |this| this.guarded_operand(start, 0.0));
            }),
            _ => self.plain(gene),
        }
    }

    fn plain(&mut self, op: Node) {
        self.apply(op, |this| {
            for _ in 0..op.arity() {
                this.subtree();
            }
        });
    }

    fn apply(&mut self, op: Node, operands: impl FnOnce(&mut Self)) {
        let start = self.nodes.len();
        self.nodes.push(op);
        operands(self);
        let value = match self.nodes.get(start..) {
            Some(&[Node::Unary(op), Node::Number(x)]) => op.apply(x),
            Some(&[Node::Binary(op), Node::Number(a), Node::Number(b)]) => op.apply(a, b),
            _ => return,
        };
        if value.is_finite() {
            self.replace(start, value);
        }
    }

    /// Adds the last operand of the subtree at `start`, which gives `instead` where that is 0.
    fn guarded_operand(&mut self, start: usize, instead: f64) {
        let operand = self.nodes.len();
        self.subtree();
        let root = self.nodes[operand];
        match root {
            Node::Number(0.0) => self.replace(start, instead),
            Node::Number(_) => {}
            _ if (self.may_be_zero)(self.nodes, operand) => {
                let end = self.nodes.len();
                self.nodes.extend([Node::If, Node::Binary(Binary::Equal)]);
                self.nodes.extend_from_within(operand..end);
                self.nodes.extend([Node::Number(0.0), Node::Number(instead)]);
                self.nodes[start..].rotate_left(end - start);
            }
            _ => {}
        }
    }

    fn replace(&mut self, start: usize, value: f64) {
        self.nodes.truncate(start);
        self.nodes.push(Node::Number(value + 0.0));
    }
}

pub(super) fn tree_of(nodes: &[Node]) -> Tree {
    Tree::from(nodes.to_vec())
}
