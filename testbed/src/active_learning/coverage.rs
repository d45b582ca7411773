//! Coverage-guided test generation, with the model in the place of an instrumented program.
//!
//! A pool of candidates is made of random test cases and mutations of earlier ones. Each is scored
//! by how rarely its coverage points have been seen, and the best are selected greedily. Candidates
//! on which equally good formulas disagree score highest, as in query by committee.
//!
//! ```text
//! model:      if urgent and size > 100 (or perhaps just: size > 100)
//! candidate:  urgent, size 500        covers what 12 earlier requests did    not selected
//! candidate:  not urgent, size 500    new conditions, and a disagreement     selected
//! ```

use std::collections::{BTreeMap, BTreeSet};

use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};

use super::simulation::{CoveragePoint, Simulation, Simulator};
use crate::inputs::{TestCase, VariableId, VariableKind};

const CANDIDATES_PER_REQUEST: usize = 16;
const MAX_CANDIDATES: usize = 400;
/// One in this many test cases is purely random, because the model cannot point to what it lacks.
const RANDOM_EVERY: usize = 4;
/// A parent is the best of this many earlier test cases.
const TOURNAMENT_SIZE: usize = 3;
/// A number or a list grows by at most this factor in a round.
const MAX_GROWTH: f64 = 8.0;
/// A fault or an extrapolation is dropped if the model expects it to cost more than this. Servers
/// refuse messages of over 4 MiB by default.
const MAX_CALLS: i64 = 1000;
const MAX_SECONDS: f64 = 2.0;
const MAX_BYTES: f64 = 3e6;

/// How many test cases have reached each coverage point.
type Hits = BTreeMap<CoveragePoint, f64>;

/// Selects `count` test cases. Also returns whether one covers something for the first time.
pub(super) fn select(
    simulator: &Simulator,
    earlier: &[Simulation],
    count: usize,
    rng: &mut impl Rng,
) -> (Vec<TestCase>, bool) {
    let mut hits = Hits::new();
    for point in earlier.iter().flat_map(|simulation| &simulation.coverage) {
        *hits.entry(*point).or_default() += 1.0;
    }
    let generator = Generator::new(simulator, earlier, &hits);
    let pool_size = (CANDIDATES_PER_REQUEST * count).min(MAX_CANDIDATES).max(count);
    let mut pool: Vec<_> = (0..pool_size).map(|_| generator.candidate(rng)).collect();

    let mut selected = Vec::new();
    let mut any_new = false;
    for nth in 1..=count {
        let scores = pool.iter().map(|candidate| score(candidate, &hits)).enumerate();
        let Simulation { case, coverage, .. } = match scores.max_by(|a, b| a.1.total_cmp(&b.1)) {
            Some((best, _)) if nth % RANDOM_EVERY != 0 => pool.swap_remove(best),
            _ => generator.random(rng),
        };
        for point in coverage {
            use CoveragePoint::{Disagreement, Operand};
            any_new |= !hits.contains_key(&point)
                && !matches!(point, Operand { .. } | Disagreement { .. });
            *hits.entry(point).or_default() += 1.0;
        }
        selected.push(case);
    }
    (selected, any_new)
}

/// What it is worth to send a test case, given how often its coverage points have been reached.
fn score(simulation: &Simulation, hits: &Hits) -> f64 {
    let worth = |point: &CoveragePoint| {
        let n = hits.get(point).copied().unwrap_or(0.0);
        match point {
            // A rare arm hides guards of its own, and finding those takes many visits.
            CoveragePoint::Outcome { .. } | CoveragePoint::Status { .. } => 4.0 / (1.0 + n),
            CoveragePoint::Conditions { .. } | CoveragePoint::RepeatedIds => {
                4.0 / (1.0 + n * n / 4.0)
            }
            CoveragePoint::Disagreement { .. } => 8.0 / (1.0 + n * n),
            CoveragePoint::Operand { .. } | CoveragePoint::Variable { .. } => 1.0 / (1.0 + n * n),
        }
    };
    // Of two test cases that show as much, the one with fewer calls is easier to learn from.
    let size_penalty = 1.0 + simulation.total_calls() as f64 / 100.0;
    simulation.coverage.iter().map(worth).sum::<f64>() / size_penalty
}

/// Makes and simulates candidates.
struct Generator<'a> {
    simulator: &'a Simulator<'a>,
    /// The earlier test cases, each with its score.
    parents: Vec<(&'a Simulation, f64)>,
    /// The greatest value that each variable has had.
    maxima: BTreeMap<VariableId, f64>,
}

impl<'a> Generator<'a> {
    fn new(simulator: &'a Simulator, earlier: &'a [Simulation], hits: &Hits) -> Self {
        let mut maxima = BTreeMap::new();
        for (parameter, value) in earlier.iter().flat_map(|simulation| &simulation.parameters) {
            let max: &mut f64 = maxima.entry(parameter.variable).or_default();
            *max = max.max(value.number());
        }
        let parents = earlier.iter().map(|parent| (parent, score(parent, hits))).collect();
        Self { simulator, parents, maxima }
    }

    fn random(&self, rng: &mut impl Rng) -> Simulation {
        let space = self.simulator.space;
        self.simulator.run(space.random_case(rng.random_range(0..space.entries.len()), rng))
    }

    /// Half of the candidates are mutations, and half are random. Of either kind, two in eight then
    /// get a failing stub, three get a value beyond the default range, and one repeats ids.
    fn candidate(&self, rng: &mut impl Rng) -> Simulation {
        let tournament = (0..TOURNAMENT_SIZE).filter_map(|_| self.parents.choose(rng));
        let plain = match tournament.max_by(|a, b| a.1.total_cmp(&b.1)) {
            Some((parent, _)) if rng.random_bool(0.5) => self.mutate(parent, rng),
            _ => self.random(rng),
        };
        let mut case = plain.case.clone();
        match rng.random_range(0..8) {
            0..2 => {
                let called: Vec<usize> = plain.stub_calls.keys().copied().collect();
                let stub = called.choose(rng);
                case.fault = stub.and_then(|&stub| self.simulator.space.random_fault(stub, rng));
            }
            2..5 => self.extrapolate(&mut case, &plain, rng),
            5 => case.sampler.repeats_ids = true,
            _ => return plain,
        }
        let changed = self.simulator.run(case);
        let is_affordable = changed.total_calls() <= MAX_CALLS
            && changed.seconds <= MAX_SECONDS
            && changed.bytes <= MAX_BYTES;
        if is_affordable { changed } else { plain }
    }

    /// Draws about half of the variables of `parent` anew, and keeps all within their ranges.
    fn mutate(&self, parent: &Simulation, rng: &mut impl Rng) -> Simulation {
        let mut case = TestCase { fault: None, ..parent.case.clone() };
        case.sampler.overrides.clear();
        case.sampler.repeats_ids = false;
        let seed = rng.random();
        let variables = parent.parameters.iter().map(|(parameter, _)| parameter.variable);
        for variable in variables.collect::<BTreeSet<_>>() {
            if rng.random_bool(0.5) {
                case.sampler.reseeded.insert(variable, seed);
            }
        }
        self.simulator.run(case)
    }

    /// Raises one parameter of `case`, which `plain` simulates, towards its limit.
    fn extrapolate(&self, case: &mut TestCase, plain: &Simulation, rng: &mut impl Rng) {
        let space = self.simulator.space;
        let open = plain.parameters.iter().filter_map(|(parameter, value)| {
            Some((parameter, value.number(), space.variable(parameter.variable).limit?))
        });
        let Some(&(parameter, value, mut max)) = open.collect::<Vec<_>>().choose(rng) else {
            return;
        };
        let spec = space.variable(parameter.variable);
        if spec.kind != VariableKind::ByteLength {
            let so_far = self.maxima.get(&parameter.variable).copied().unwrap_or(0.0);
            max = max.min(MAX_GROWTH * so_far.max(1.0));
        }
        let min = value.max(1.0).min(max);
        // The value is drawn on a logarithmic scale, and the square root favours its upper end.
        let raised = min * libm::pow(max / min, rng.random::<f64>().sqrt());
        case.sampler.overrides.insert(parameter.clone(), spec.round(raised));
    }
}
