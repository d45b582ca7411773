//! How hard to search, and by which means.

use crate::evolve::{Breeding, Selection};
use crate::parameter::{Choices, FLAGS, ParameterError, Setter, changed, choice, share, whole};
use crate::search::Depth;

/// The settings of a search.
#[derive(Clone, Debug)]
pub struct Settings {
    /// With the table's name, this decides every random choice.
    pub seed: u64,
    /// Whether the cheap searches run, to seed evolution and to repair its subtrees.
    pub seeding: bool,
    /// How many formulas evolution may evaluate. With 0, only the cheap searches run.
    pub evaluations: u64,
    pub(crate) depth: Depth,
    pub(crate) breeding: Breeding,
    pub(crate) mechanisms: Mechanisms,
}

/// The parts of evolution that can be turned off, to measure what each contributes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Mechanisms {
    /// Whether subtrees are solved for.
    pub repairs: bool,
    /// Whether a repair may use subtrees of other individuals.
    pub library: bool,
    /// Whether the best tree is pruned and has its constants solved for.
    pub tuning: bool,
}

const SELECTIONS: Choices<Selection> =
    &[("lexicase", Selection::Lexicase), ("tournament", Selection::Tournament)];

const SETTERS: [(&str, Setter<Settings>); 9] = [
    ("seeding", |s, text| choice(&mut s.seeding, text, FLAGS)),
    ("population", |s, text| whole(&mut s.breeding.population, text, 8..=512)),
    ("selection", |s, text| choice(&mut s.breeding.selection, text, SELECTIONS)),
    ("tournament", |s, text| whole(&mut s.breeding.tournament, text, 1..=100)),
    ("crossover", |s, text| share(&mut s.breeding.crossover, text, 0.0..=1.0)),
    ("migration", |s, text| choice(&mut s.breeding.migration, text, FLAGS)),
    ("repairs", |s, text| choice(&mut s.mechanisms.repairs, text, FLAGS)),
    ("library", |s, text| choice(&mut s.mechanisms.library, text, FLAGS)),
    ("tuning", |s, text| choice(&mut s.mechanisms.tuning, text, FLAGS)),
];

impl Settings {
    /// The cheap searches alone, for ranking many tables.
    pub fn quick(seed: u64) -> Self {
        Self { evaluations: 0, depth: Depth::Quick, ..Self::for_models(seed) }
    }

    /// The full search, for the formulas of a model and for `fit`.
    pub fn for_models(seed: u64) -> Self {
        let breeding = Breeding {
            population: 32,
            survivors: 16,
            selection: Selection::Lexicase,
            tournament: 3,
            crossover: 0.25,
            distinct_parents: false,
            mutation_of_copies: 1.0,
            mutation_of_crosses: 0.0,
            migration: true,
        };
        let mechanisms = Mechanisms { repairs: true, library: true, tuning: true };
        Self { seed, seeding: true, evaluations: 120_000, depth: Depth::Deep, breeding, mechanisms }
    }

    /// These settings with one changed by a text such as `population=128`.
    ///
    /// # Errors
    /// If there is no such parameter, or it cannot have that value.
    pub fn with(self, setting: &str) -> Result<Self, ParameterError> {
        changed(self, &SETTERS, setting)
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self::for_models(0)
    }
}
