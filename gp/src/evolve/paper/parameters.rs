//! What Faber and Happe varied, with the values that they settled on.

use crate::evolve::{Breeding, Selection};
use crate::parameter::{Choices, FLAGS, ParameterError, Setter, changed, choice, share, whole};

/// The settings of the paper's method. The default is its final configuration.
#[derive(Clone, Debug, PartialEq)]
pub struct Parameters {
    pub(super) population: usize,
    pub(super) generations: usize,
    /// Evolutions for each function set.
    pub(super) restarts: usize,
    pub(super) functions: &'static [Functions],
    pub(super) hinge: Hinge,
    pub(super) initial_depth: usize,
    pub(super) max_depth: usize,
    pub(super) tournament: usize,
    pub(super) crossover: f64,
    pub(super) inner_nodes: f64,
    pub(super) distinct_parents: bool,
    pub(super) constants: &'static [Constant],
    pub(super) mutation: Mutation,
    pub(super) mutation_rate: f64,
    /// The deviation of a Gaussian mutation, as a share of the constant's interval.
    pub(super) mutation_width: f64,
    pub(super) fitness: Fitness,
    pub(super) average: bool,
    pub(super) validation: f64,
    pub(super) subset: f64,
    pub(super) subset_rows: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Functions {
    Basic,
    Extended,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Hinge {
    /// `hinge(a - b)`.
    Difference,
    /// `hinge(a)`.
    Unary,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Constant {
    Integer,
    Float,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Mutation {
    None,
    Uniform,
    Local,
    Gaussian,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fitness {
    /// Equation 3.
    Relative,
    /// Equation 1.
    Absolute,
}

const SETTERS: [(&str, Setter<Parameters>); 20] = [
    ("population", |p, text| whole(&mut p.population, text, 2..=100_000)),
    ("generations", |p, text| whole(&mut p.generations, text, 1..=100_000)),
    ("restarts", |p, text| whole(&mut p.restarts, text, 1..=100_000)),
    ("functions", |p, text| choice(&mut p.functions, text, FUNCTIONS)),
    ("hinge", |p, text| choice(&mut p.hinge, text, HINGES)),
    ("initial-depth", |p, text| whole(&mut p.initial_depth, text, 2..=10)),
    ("max-depth", |p, text| whole(&mut p.max_depth, text, 2..=30)),
    ("tournament", |p, text| whole(&mut p.tournament, text, 1..=1000)),
    ("crossover", |p, text| share(&mut p.crossover, text, 0.0..=1.0)),
    ("inner-nodes", |p, text| share(&mut p.inner_nodes, text, 0.0..=1.0)),
    ("distinct-parents", |p, text| choice(&mut p.distinct_parents, text, FLAGS)),
    ("constants", |p, text| choice(&mut p.constants, text, CONSTANTS)),
    ("mutation", |p, text| choice(&mut p.mutation, text, MUTATIONS)),
    ("mutation-rate", |p, text| share(&mut p.mutation_rate, text, 0.0..=1.0)),
    ("mutation-width", |p, text| share(&mut p.mutation_width, text, 0.0..=1.0)),
    ("fitness", |p, text| choice(&mut p.fitness, text, FITNESSES)),
    ("average", |p, text| choice(&mut p.average, text, FLAGS)),
    ("validation", |p, text| share(&mut p.validation, text, 0.0..=0.9)),
    ("subset", |p, text| share(&mut p.subset, text, 0.01..=1.0)),
    ("subset-rows", |p, text| whole(&mut p.subset_rows, text, 1..=100_000)),
];

const FUNCTIONS: Choices<&[Functions]> = &[
    ("both", &[Functions::Basic, Functions::Extended]),
    ("basic", &[Functions::Basic]),
    ("extended", &[Functions::Extended]),
];
const HINGES: Choices<Hinge> = &[("difference", Hinge::Difference), ("unary", Hinge::Unary)];
const CONSTANTS: Choices<&[Constant]> = &[
    ("both", &[Constant::Integer, Constant::Float]),
    ("integer", &[Constant::Integer]),
    ("float", &[Constant::Float]),
];
const MUTATIONS: Choices<Mutation> = &[
    ("gaussian", Mutation::Gaussian),
    ("local", Mutation::Local),
    ("uniform", Mutation::Uniform),
    ("none", Mutation::None),
];
const FITNESSES: Choices<Fitness> =
    &[("relative", Fitness::Relative), ("absolute", Fitness::Absolute)];

impl Default for Parameters {
    fn default() -> Self {
        Self {
            population: 2048,
            generations: 102,
            restarts: 5,
            functions: &[Functions::Basic, Functions::Extended],
            hinge: Hinge::Difference,
            initial_depth: 6,
            max_depth: 17,
            tournament: 7,
            crossover: 0.9,
            inner_nodes: 0.8,
            distinct_parents: false,
            constants: &[Constant::Integer, Constant::Float],
            mutation: Mutation::Gaussian,
            mutation_rate: 0.75,
            mutation_width: 0.02,
            fitness: Fitness::Relative,
            average: true,
            validation: 0.2,
            subset: 0.8,
            subset_rows: 32,
        }
    }
}

impl Parameters {
    /// These parameters with one changed by a text such as `population=500`.
    ///
    /// # Errors
    /// If there is no such parameter, or it cannot have that value.
    pub fn with(self, setting: &str) -> Result<Self, ParameterError> {
        changed(self, &SETTERS, setting)
    }

    pub(super) fn breeding(&self) -> Breeding {
        let mutation = if self.mutation == Mutation::None { 0.0 } else { self.mutation_rate };
        Breeding {
            population: self.population,
            survivors: 0,
            selection: Selection::Tournament,
            tournament: self.tournament,
            crossover: self.crossover,
            distinct_parents: self.distinct_parents,
            mutation_of_copies: mutation,
            mutation_of_crosses: mutation,
            migration: false,
        }
    }

    /// These parameters with `factor` times as many restarts, and at least one.
    #[must_use]
    pub fn repeated(self, factor: u32) -> Self {
        Self { restarts: self.restarts.saturating_mul(factor as usize).max(1), ..self }
    }
}
