//! The paper's operators: Koza's first generation and crossover, and mutation of constants.

use std::collections::HashSet;
use std::f64::consts::TAU;

use rand::RngExt;
use seffer_model::{Binary, Unary};

use super::genome::HINGE_OF_TWO;
use super::parameters::{Constant, Functions, Hinge, Mutation, Parameters};
use super::rows::Rows;
use crate::Rng;
use crate::evolve::{Individual, Operators};
use crate::tree::{Node, Tree};

/// Integer constants lie between this and its negative.
const INTEGER_LIMIT: i32 = 100;
/// The step of a local mutation of a float; that of an integer is 1.
const FLOAT_STEP: f64 = 0.005;
/// How often a duplicate in the first generation is drawn again.
const RETRIES: usize = 100;

/// The best individual of a generation.
pub(super) struct Champion {
    pub formula: Tree,
    /// The error on the validation set.
    pub error: f64,
    pub is_exact: bool,
}

pub(super) struct Koza<'a> {
    /// That of the last generation, unless it cannot serve as a formula.
    pub champion: Option<Champion>,
    parameters: &'a Parameters,
    rows: &'a Rows<'a>,
    functions: Vec<Node>,
}

impl<'a> Koza<'a> {
    pub(super) fn new(parameters: &'a Parameters, rows: &'a Rows<'a>, set: Functions) -> Self {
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
        Self { champion: None, parameters, rows, functions }
    }

    /// Appends a random tree of at most `depth` levels. A `full` one has all its leaves on the last.
    fn grow(&self, nodes: &mut Vec<Node>, depth: usize, full: bool, rng: &mut Rng) {
        let columns = &self.rows.terminals.columns;
        let constants = self.parameters.constants;
        let leaves = columns.len() + constants.len();
        let first = if full && depth > 1 { leaves } else { 0 };
        let end = if depth > 1 { leaves + self.functions.len() } else { leaves };
        let node = match rng.random_range(first..end) {
            at if at < columns.len() => Node::Feature(rng.random_range(columns[at].clone())),
            at if at < leaves => Node::Number(random_constant(constants[at - columns.len()], rng)),
            at => self.functions[at - leaves],
        };
        nodes.push(node);
        for _ in 0..node.arity() {
            self.grow(nodes, depth - 1, full, rng);
        }
    }

    /// A random inner node or, with the remaining probability, a random leaf.
    fn place(&self, tree: &Tree, rng: &mut Rng) -> usize {
        let is_inner = tree.len() > 1 && rng.random_bool(self.parameters.inner_nodes);
        loop {
            let at = rng.random_range(0..tree.len());
            if (tree[at].arity() > 0) == is_inner {
                return at;
            }
        }
    }

    /// A new value for a constant, which is drawn until it lies in the constant's interval.
    fn mutated_constant(&self, value: f64, rng: &mut Rng) -> f64 {
        let limit = f64::from(INTEGER_LIMIT);
        // A float is never whole, so a constant shows its type.
        let (kind, width, step) = if value == value.trunc() {
            (Constant::Integer, 2.0 * limit, 1.0)
        } else {
            (Constant::Float, 1.0, FLOAT_STEP)
        };
        loop {
            let moved = match self.parameters.mutation {
                Mutation::None => value,
                Mutation::Uniform => random_constant(kind, rng),
                Mutation::Local => value + if rng.random() { step } else { -step },
                Mutation::Gaussian => value + normal(rng) * self.parameters.mutation_width * width,
            };
            match kind {
                Constant::Integer if moved.round().abs() <= limit => return moved.round() + 0.0,
                Constant::Float if 0.0 < moved && moved < 1.0 => return moved,
                _ => {}
            }
        }
    }

    fn champion_of(&self, population: &[Individual]) -> Option<Champion> {
        let by_fitness = |a: &&Individual, b: &&Individual| {
            a.fitness.total_cmp(&b.fitness).then(a.tree.len().cmp(&b.tree.len()))
        };
        let genome = &population.iter().min_by(by_fitness)?.tree;
        if !self.rows.is_defined(genome) {
            return None;
        }
        let formula = self.rows.terminals.written(genome)?;
        let error = self.rows.validation_error(genome);
        Some(Champion { formula, error, is_exact: self.rows.is_exact(genome, error) })
    }
}

impl Operators for Koza<'_> {
    /// Ramped half-and-half.
    fn first_generation(&mut self, size: usize, rng: &mut Rng) -> Vec<Tree> {
        let deepest = self.parameters.initial_depth.min(self.parameters.max_depth);
        let mut population = Vec::new();
        let mut seen = HashSet::new();
        while population.len() < size {
            let mut nodes = Vec::new();
            for _ in 0..=RETRIES {
                let depth = rng.random_range(2..=deepest);
                nodes.clear();
                self.grow(&mut nodes, depth, rng.random(), rng);
                if seen.insert(nodes.iter().map(|node| key(*node)).collect::<Vec<_>>()) {
                    break;
                }
            }
            population.push(Tree::from(nodes));
        }
        population
    }

    /// The parents swap two subtrees. A child that is too deep is replaced by its parent.
    fn crossover(&mut self, mother: &Tree, father: &Tree, rng: &mut Rng) -> Vec<Tree> {
        let hers = self.place(mother, rng);
        let his = self.place(father, rng);
        let child = |parent: &Tree, at: usize, graft: &[Node]| {
            let child = parent.splice(at, graft);
            if depth(&child) <= self.parameters.max_depth { child } else { parent.clone() }
        };
        vec![
            child(mother, hers, &father[his..father.end(his)]),
            child(father, his, &mother[hers..mother.end(hers)]),
        ]
    }

    /// Changes every constant of a random subtree.
    fn mutate(&mut self, tree: Tree, rng: &mut Rng) -> Tree {
        let at = self.place(&tree, rng);
        let mut nodes = tree.to_vec();
        for node in &mut nodes[at..tree.end(at)] {
            if let Node::Number(value) = node {
                *value = self.mutated_constant(*value, rng);
            }
        }
        Tree::from(nodes)
    }

    /// Each generation is scored on a fresh subset of the rows, so no parent lives on.
    fn evaluate(
        &mut self,
        children: Vec<Tree>,
        _: Vec<Individual>,
        rng: &mut Rng,
    ) -> Vec<Individual> {
        let mut subset = self.rows.subset(rng);
        let scored = |tree: Tree| Individual {
            fitness: subset.error(&tree, self.parameters.fitness),
            tree,
            errors: Vec::new(),
        };
        let population: Vec<Individual> = children.into_iter().map(scored).collect();
        self.champion = self.champion_of(&population);
        population
    }
}

fn random_constant(kind: Constant, rng: &mut Rng) -> f64 {
    match kind {
        Constant::Integer => f64::from(rng.random_range(-INTEGER_LIMIT..=INTEGER_LIMIT)),
        Constant::Float => rng.random_range(f64::EPSILON..1.0),
    }
}

/// A standard normal number, by Box and Muller's method.
fn normal(rng: &mut Rng) -> f64 {
    let (radius, angle): (f64, f64) = rng.random();
    (-2.0 * libm::log(1.0 - radius)).sqrt() * libm::cos(TAU * angle)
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
