//! Narrows thresholds, limits and divisors by bisection, one request at a time.
//!
//! Each request puts a term just where two neighbouring values of a constant lead to different
//! calls. The calls that it really causes tell on which side the constant lies, so no model has to
//! be learned in between.
//!
//! ```text
//! if size > T then Large else Small, with T from 100 to 199
//! size = 150 calls Small, so T is from 150 to 199
//! size = 175 calls Large, so T is from 150 to 174
//! ```

use super::decisions::{ConstantId, Interval, Role};
use super::secant::Target;
use super::simulation::{Simulation, Simulator};
use super::{CallCounts, Explorer, SystemUnderTest};
use crate::inputs::TestCase;

/// This many earlier test cases are tried as the start for a new one.
const MAX_STARTS: usize = 8;
/// At most this many variants of each start are tried.
const SOLUTIONS_PER_START: usize = 2;
/// Chance may hide a difference in calls, so a test case is simulated with this many seeds.
const SEEDS: u64 = 3;

/// The search for one constant.
struct Bisection {
    constant: ConstantId,
    interval: Interval,
    /// These values are tried first. Most constants are round, and two requests prove one.
    guesses: Vec<f64>,
    /// Test cases that reach the constant, with the most promising one last.
    starts: Vec<TestCase>,
}

/// A test case that asks whether a constant is at most `value`.
struct Query {
    case: TestCase,
    value: f64,
    /// The calls to expect if it is, and if it is not. There are none for a constant in an argument
    /// that changes no call. Only the next model shows the answer then.
    expected: Option<[CallCounts; 2]>,
}

impl<S: SystemUnderTest> Explorer<'_, S> {
    /// Sends at most `budget` requests, each about the constant that is least certain.
    pub(super) fn narrow_constants(
        &mut self,
        simulator: &Simulator,
        earlier: &[Simulation],
        budget: usize,
    ) -> Result<(), S::Error> {
        let mut open = Vec::new();
        for (decision, constants) in simulator.decisions.iter().map(|d| &d.constants).enumerate() {
            let ids = (0..constants.len()).map(|index| ConstantId { decision, index });
            open.extend(ids.map(|id| Bisection::new(simulator, id, earlier)));
        }
        let end = self.sent.len() + budget;
        while self.sent.len() < end {
            open.retain(|bisection| bisection.interval.is_open());
            let widths = open.iter().map(|bisection| bisection.interval.relative_width());
            let widest = widths.enumerate().max_by(|a, b| a.1.total_cmp(&b.1));
            let Some((index, _)) = widest else { break };
            if !self.bisect(simulator, &mut open[index])? {
                open.remove(index);
            }
        }
        Ok(())
    }

    /// Sends one query, if there is one. Returns whether its calls have narrowed the interval.
    fn bisect(&mut self, simulator: &Simulator, search: &mut Bisection) -> Result<bool, S::Error> {
        let Some(Query { case, value, expected }) = search.next_query(simulator) else {
            return Ok(false);
        };
        let Some([if_lower, if_higher]) = expected else { return self.send(case).map(|()| false) };
        let before = self.system.call_counts()?;
        self.send(case.clone())?;
        let after = self.system.call_counts()?;
        search.starts.push(case);
        let count = |counts: &CallCounts, key| counts.get(key).copied().unwrap_or(0);
        // Only the counts in which the two expectations differ are compared.
        let keys = if_lower.keys().chain(if_higher.keys());
        let keys: Vec<_> = keys.filter(|k| count(&if_lower, k) != count(&if_higher, k)).collect();
        let happened = |expected| {
            keys.iter().all(|key| count(&after, key) - count(&before, key) == count(expected, key))
        };
        if happened(&if_lower) {
            search.interval.high = value;
        } else if happened(&if_higher) {
            search.interval.low = value + search.interval.step;
        } else {
            return Ok(false);
        }
        Ok(true)
    }
}

impl Bisection {
    fn new(simulator: &Simulator, id: ConstantId, earlier: &[Simulation]) -> Self {
        let constant = &simulator.decisions[id.decision].constants[id.index];
        let value = constant.value;
        let terms = earlier.iter().filter_map(|simulation| simulation.terms.get(&id));
        let interval = constant.interval(terms.flatten().copied());
        // The test cases next to a threshold are those in which it has decided something.
        let target = Target { constant: id, term: value, tolerance: 0.0 };
        let distance = |simulation| Some((target.nearest(simulation)? - value).abs());
        let mut near = Vec::from_iter(earlier.iter().filter_map(|s| Some((distance(s)?, &s.case))));
        near.sort_by(|a, b| a.0.total_cmp(&b.0));
        let starts = near.iter().take(MAX_STARTS).rev().map(|&(_, case)| case.clone()).collect();
        let is_narrow = interval.step == 1.0 && interval.high - interval.low < value / 8.0;
        let guesses = if is_narrow && is_round(value) { vec![value - 1.0, value] } else { vec![] };
        Self { constant: id, interval, guesses, starts }
    }

    /// Finds a test case for the next guess, or else for the middle of the interval.
    fn next_query(&mut self, simulator: &Simulator) -> Option<Query> {
        let decision = &simulator.decisions[self.constant.decision];
        let constant = &decision.constants[self.constant.index];
        let Interval { low, high, step } = self.interval;
        self.guesses.retain(|guess| (low..high).contains(guess));
        let guess = self.guesses.pop();
        let wanted = guess.unwrap_or(low + step * ((high - low) / step / 2.0).floor());
        // A term that cannot take every value is still of use near the middle of a wide gap.
        let tolerance = match constant.role {
            Role::Threshold(_) | Role::Limit { .. } if guess.is_none() => {
                (high - low) / 8.0 + step / 4.0
            }
            _ => step / 4.0,
        };
        let term = constant.separating_term(wanted, step);
        let target = Target { constant: self.constant, term, tolerance };
        let solutions = |start| target.solutions(simulator, start).take(SOLUTIONS_PER_START);
        let mut fallback = None;
        for case in self.starts.iter().rev().flat_map(solutions) {
            let Some(reached) = target.nearest(&simulator.run(case.clone())) else { continue };
            let value = wanted + reached - term;
            let models =
                [value, value + step].map(|v| decision.model_with(simulator.model, constant, v));
            let calls =
                |seed| models.each_ref().map(|m| simulator.run_in(m, case.clone(), seed).calls);
            let expected = (0..SEEDS).map(calls).find(|[lower, higher]| lower != higher);
            if expected.is_some() {
                return Some(Query { case, value, expected });
            }
            if decision.shapes_arguments {
                fallback.get_or_insert(Query { case, value, expected });
            }
        }
        fallback
    }
}

/// Whether `value` has at most two significant digits, or is a power of two.
fn is_round(value: f64) -> bool {
    let whole = value.abs() as u64;
    whole.is_power_of_two() || whole.to_string().trim_end_matches('0').len() <= 2
}
