//! Koza's first generation and crossover, and the paper's mutations of constants.

use std::collections::HashSet;
use std::f64::consts::TAU;

use rand::RngExt;
use rand_pcg::Pcg64Mcg;
use seffer_model::{Binary, Unary};

use super::genome::{HINGE_OF_TWO, Terminals};
use super::parameters::{Constant, Functions, Hinge, Mutation, Parameters};
use crate::tree::{Node, Tree};

/// Integer constants lie between this and its negative.
const INTEGER_LIMIT: i32 = 100;
/// The step of a local mutation of a float; that of an integer is 1.
const FLOAT_STEP: f64 = 0.005;
/// How often a duplicate in the first generation, or a mate of equal fitness, is drawn again.
const RETRIES: usize = 100;

pub(super) struct Breeder<'a> {
    pub rng: Pcg64Mcg,
    parameters: &'a Parameters,
    terminals: &'a Terminals,
    functions: Vec<Node>,
}

impl<'a> Breeder<'a> {
    pub(super) fn new(
        parameters: &'a Parameters,
        terminals: &'a Terminals,
        set: Functions,
        rng: Pcg64Mcg,
    ) -> Self {
        let mut functions =
            [Binary::Add, Binary::Sub, Binary::Mul, Binary::Div].map(Node::Binary).to_vec();
        if set == Functions::Extended {
            let hinge = match parameters.hinge {
                Hinge::Difference => HINGE_OF_TWO,
                Hinge::Unary => Node::Unary(Unary::Hinge),
            };
            let [exp, log] = [Unary::Exp, Unary::Ln].map(Node::Unary);
            functions.extend([exp, Node::Binary(Binary::Pow), log, hinge]);
        }
        Self { rng, parameters, terminals, functions }
    }

    /// Ramped half-and-half.
    pub(super) fn first_generation(&mut self) -> Vec<Tree> {
        let mut population = Vec::new();
        let mut seen = HashSet::new();
        while population.len() < self.parameters.population {
            let mut nodes = Vec::new();
            for _ in 0..=RETRIES {
                let deepest = self.parameters.initial_depth.min(self.parameters.max_depth);
                let (depth, full) = (self.rng.random_range(2..=deepest), self.rng.random());
                nodes.clear();
                self.grow(&mut nodes, depth, full);
                if seen.insert(nodes.iter().map(|node| key(*node)).collect::<Vec<_>>()) {
                    break;
                }
            }
            population.push(Tree::from(nodes));
        }
        population
    }

    fn grow(&mut self, nodes: &mut Vec<Node>, depth: usize, full: bool) {
        let (columns, constants) = (&self.terminals.columns, self.parameters.constants);
        let leaves = columns.len() + constants.len();
        let first = if full && depth > 1 { leaves } else { 0 };
        let end = if depth > 1 { leaves + self.functions.len() } else { leaves };
        let node = match self.rng.random_range(first..end) {
            at if at < columns.len() => Node::Feature(self.rng.random_range(columns[at].clone())),
            at if at < leaves => Node::Number(self.constant(constants[at - columns.len()])),
            at => self.functions[at - leaves],
        };
        nodes.push(node);
        (0..node.arity()).for_each(|_| self.grow(nodes, depth - 1, full));
    }

    /// The offspring of `parents`, whose errors are `errors`. No parent is sure to survive.
    pub(super) fn next_generation(&mut self, parents: &[Tree], errors: &[f64]) -> Vec<Tree> {
        let mut children = Vec::with_capacity(parents.len() + 1);
        while children.len() < parents.len() {
            let first = self.tournament(errors);
            if !self.rng.random_bool(self.parameters.crossover) {
                children.push(parents[first].clone());
                continue;
            }
            let (a, b) = (&parents[first], &parents[self.mate(errors[first], errors)]);
            let (in_a, in_b) = (self.place(a), self.place(b));
            for (parent, at, graft) in
                [(a, in_a, &b[in_b..b.end(in_b)]), (b, in_b, &a[in_a..a.end(in_a)])]
            {
                let child = parent.splice(at, graft);
                let fits = depth(&child) <= self.parameters.max_depth;
                children.push(if fits { child } else { parent.clone() });
            }
        }
        children.truncate(parents.len());
        children.into_iter().map(|child| self.mutated(child)).collect()
    }

    fn tournament(&mut self, errors: &[f64]) -> usize {
        let entrants =
            (0..self.parameters.tournament).map(|_| self.rng.random_range(0..errors.len()));
        entrants.min_by(|a, b| errors[*a].total_cmp(&errors[*b])).unwrap_or(0)
    }

    /// Gustafson and others let no parents of the same fitness mate.
    fn mate(&mut self, error: f64, errors: &[f64]) -> usize {
        let retries = if self.parameters.distinct_parents { RETRIES } else { 0 };
        let other = (0..retries).map(|_| self.tournament(errors)).find(|&at| errors[at] != error);
        other.unwrap_or_else(|| self.tournament(errors))
    }

    /// A random inner node or, with the remaining probability, a random leaf.
    fn place(&mut self, tree: &Tree) -> usize {
        let inner = tree.len() > 1 && self.rng.random_bool(self.parameters.inner_nodes);
        loop {
            let at = self.rng.random_range(0..tree.len());
            if (tree[at].arity() > 0) == inner {
                return at;
            }
        }
    }

    /// Changes every constant of a random subtree, at the rate of mutation.
    fn mutated(&mut self, tree: Tree) -> Tree {
        let Parameters { mutation, mutation_rate, .. } = *self.parameters;
        if mutation == Mutation::None || !self.rng.random_bool(mutation_rate) {
            return tree;
        }
        let at = self.place(&tree);
        let mut nodes = tree.to_vec();
        for node in &mut nodes[at..tree.end(at)] {
            if let Node::Number(value) = node {
                *value = self.changed(*value);
            }
        }
        Tree::from(nodes)
    }

    /// A float is never whole, so a constant shows its type.
    fn constant(&mut self, kind: Constant) -> f64 {
        match kind {
            Constant::Integer => f64::from(self.rng.random_range(-INTEGER_LIMIT..=INTEGER_LIMIT)),
            Constant::Float => self.rng.random_range(f64::EPSILON..1.0),
        }
    }

    /// A new value for a constant, which is drawn until it lies in the interval.
    fn changed(&mut self, value: f64) -> f64 {
        let (is_integer, limit) = (value == value.trunc(), f64::from(INTEGER_LIMIT));
        let (kind, width, step) = if is_integer {
            (Constant::Integer, 2.0 * limit, 1.0)
        } else {
            (Constant::Float, 1.0, FLOAT_STEP)
        };
        loop {
            let moved = match self.parameters.mutation {
                Mutation::None => value,
                Mutation::Uniform => self.constant(kind),
                Mutation::Local => value + if self.rng.random() { step } else { -step },
                Mutation::Gaussian => {
                    value + self.normal() * self.parameters.mutation_width * width
                }
            };
            match kind {
                Constant::Integer if moved.round().abs() <= limit => return moved.round() + 0.0,
                Constant::Float if 0.0 < moved && moved < 1.0 => return moved,
                _ => {}
            }
        }
    }

    /// Box and Muller's method.
    fn normal(&mut self) -> f64 {
        let (radius, turn): (f64, f64) = self.rng.random();
        (-2.0 * libm::log(1.0 - radius)).sqrt() * libm::cos(TAU * turn)
    }
}

/// The nodes on the longest way from the root to a leaf.
pub(super) fn depth(tree: &[Node]) -> usize {
    fn below(nodes: &mut std::slice::Iter<Node>) -> usize {
        let arity = nodes.next().map_or(0, |node| node.arity());
        1 + (0..arity).map(|_| below(nodes)).max().unwrap_or(0)
    }
    below(&mut tree.iter())
}

/// Tells the genes of a genome apart.
fn key(node: Node) -> (u8, u64) {
    match node {
        Node::Number(value) => (0, value.to_bits()),
        Node::Feature(at) => (1, at as u64),
        Node::Unary(op) => (2, op as u64),
        Node::Binary(op) => (3, op as u64),
        _ => unreachable!("a genome has numbers only"),
    }
}
