//! The rows that individuals are scored on.

use rand::seq::{SliceRandom, index};

use super::genome::{Terminals, tree_of};
use super::parameters::{Fitness, Parameters};
use crate::Rng;
use crate::data::Data;
use crate::tree::{Evaluator, Kind, Node};

/// The error in a row for which an individual has no finite value.
const WORST: f64 = 1e15;
/// The best of each generation is judged on at most so many rows of either set.
const JUDGED_ROWS: usize = 1000;
/// A smaller relative error is one of floating-point arithmetic.
const ROUNDING: f64 = 1e-13;

/// A table's rows with repeats averaged, and divided into a training and a validation set.
pub(super) struct Rows<'a> {
    pub terminals: Terminals,
    /// The rows of the table that went into the validation set, ascending.
    pub held_out: Vec<usize>,
    parameters: &'a Parameters,
    all: Data,
    training: Data,
    probe: Data,
    validation: Data,
}

/// Scores genomes on one set of rows.
pub(super) struct Scorer<'a> {
    terminals: &'a Terminals,
    /// After the features, its columns hold operands that a guard reads as well.
    data: Data,
    features: usize,
    evaluator: Evaluator,
    nodes: Vec<Node>,
}

impl<'a> Rows<'a> {
    pub(super) fn new(data: &Data, parameters: &'a Parameters, rng: &mut Rng) -> Self {
        let mut repeats = repeats(data, parameters.average);
        repeats.shuffle(rng);
        let mean = |rows: &Vec<usize>| {
            let (first, count) = (data.target.values[rows[0]], rows.len() as f64);
            first
                + rows
                    .iter()
                    .map(|&row| data.target.values[row] / count - first / count)
                    .sum::<f64>()
        };
        let firsts = data.select(&repeats.iter().map(|rows| rows[0]).collect::<Vec<_>>());
        let means: Vec<_> = repeats.iter().map(mean).collect();
        let all = firsts.with_target(Kind::Number, &means).unwrap_or(firsts);
        let held = ((parameters.validation * all.rows() as f64) as usize).min(JUDGED_ROWS);
        let mut held_out = repeats[..held].concat();
        held_out.sort_unstable();
        let training = all.filter(|row| row >= held);
        let probe = training.thinned(JUDGED_ROWS);
        let validation = if held == 0 { probe.clone() } else { all.filter(|row| row < held) };
        let terminals = Terminals::of(data);
        Self { terminals, held_out, parameters, all, training, probe, validation }
    }

    /// A scorer for a fresh subset of the training rows.
    pub(super) fn subset(&self, rng: &mut Rng) -> Scorer<'_> {
        let rows = self.training.rows();
        let count = (self.parameters.subset * rows as f64).ceil() as usize;
        let chosen = index::sample(rng, rows, count.min(self.parameters.subset_rows));
        self.scorer(self.training.select(&chosen.into_vec()))
    }

    pub(super) fn validation_error(&self, genome: &[Node]) -> f64 {
        self.scorer(self.validation.clone()).error(genome, Fitness::Relative)
    }

    /// Whether `genome` has a value for the training rows, too.
    pub(super) fn is_defined(&self, genome: &[Node]) -> bool {
        self.scorer(self.probe.clone()).values(genome).0.iter().all(|value| value.is_finite())
    }

    /// Whether `genome`, whose error on the validation set is `error`, gives every row.
    pub(super) fn is_exact(&self, genome: &[Node], error: f64) -> bool {
        let gives =
            |data: &Data| self.scorer(data.clone()).error(genome, Fitness::Relative) < ROUNDING;
        error < ROUNDING && gives(&self.probe) && gives(&self.all)
    }

    fn scorer(&self, data: Data) -> Scorer<'_> {
        Scorer::new(&self.terminals, data)
    }
}

/// The rows that have the same features, if they are to be averaged; else each row alone.
fn repeats(data: &Data, average: bool) -> Vec<Vec<usize>> {
    let features = |row: usize| data.columns.iter().map(move |column| column[row].to_bits());
    let mut rows: Vec<_> = (0..data.rows()).collect();
    rows.sort_by(|a, b| features(*a).cmp(features(*b)));
    rows.chunk_by(|a, b| average && features(*a).eq(features(*b))).map(<[_]>::to_vec).collect()
}

impl<'a> Scorer<'a> {
    pub(super) fn new(terminals: &'a Terminals, data: Data) -> Self {
        let features = data.columns.len();
        Self { terminals, data, features, evaluator: Evaluator::default(), nodes: Vec::new() }
    }

    /// The mean error of `genome`.
    pub(super) fn error(&mut self, genome: &[Node], fitness: Fitness) -> f64 {
        let (values, wanted) = self.values(genome);
        let error = |(value, wanted): (&f64, &f64)| {
            let is_relative = fitness == Fitness::Relative && *wanted != 0.0;
            let size = if is_relative { wanted.abs() } else { 1.0 };
            let error = (value - wanted).abs() / size;
            if error.is_finite() { error } else { WORST }
        };
        values.iter().zip(wanted).map(error).sum::<f64>() / wanted.len() as f64
    }

    /// The values of `genome`, and those that it should have.
    pub(super) fn values(&mut self, genome: &[Node]) -> (&[f64], &[f64]) {
        let Self { terminals, data, features, evaluator, nodes } = self;
        let mut free = *features;
        nodes.clear();
        terminals.translate(genome, nodes, |nodes, operand| {
            if let [Node::Feature(feature)] = nodes[operand..] {
                return data.columns[feature].contains(&0.0);
            }
            if free == data.columns.len() {
                data.columns.push(vec![0.0; data.rows()]);
            }
            let values = evaluator.run(&tree_of(&nodes[operand..]), &data.columns, data.rows());
            data.columns[free].copy_from_slice(values);
            nodes.truncate(operand);
            nodes.push(Node::Feature(free));
            free += 1;
            values.contains(&0.0)
        });
        (evaluator.run(&tree_of(nodes), &data.columns, data.rows()), &data.target.values)
    }
}
