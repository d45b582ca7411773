//! Narrows thresholds and divisors, one request at a time.
//!
//! Each request has a term just where two neighbouring values of a constant part. The calls that it
//! causes tell on which side the true one lies, so no model has to be learned in between.

use super::decisions::Role;
use super::steer::Goal;
use super::survey::{Run, Survey};
use super::{Explorer, Probe, Subject, Tally};

/// So many earlier probes are tried as the start for a new one.
const MAX_BASES: usize = 8;

/// The values that a constant may still have.
struct Question {
    constant: (usize, usize),
    low: f64,
    high: f64,
    step: f64,
    /// Those to ask about first. Constants are mostly round, and two requests prove one.
    hunches: Vec<f64>,
    /// Probes that reach it, the most promising last.
    bases: Vec<Probe>,
}

impl Question {
    /// The share of the constant's size that is still open.
    fn doubt(&self) -> f64 {
        (self.high - self.low) / self.high.abs().max(self.low.abs()).max(self.step)
    }
}

impl<S: Subject> Explorer<'_, S> {
    /// Sends at most `budget` requests, each about the constant that is most in doubt.
    pub(super) fn narrow(
        &mut self,
        survey: &Survey,
        seen: &[Run],
        budget: usize,
    ) -> Result<(), S::Error> {
        let (mut open, end) = (self.questions(survey, seen), self.sent.len() + budget);
        while self.sent.len() < end {
            open.retain(|question| question.high - question.low > question.step / 2.0);
            let Some(at) =
                (0..open.len()).max_by(|&a, &b| open[a].doubt().total_cmp(&open[b].doubt()))
            else {
                break;
            };
            if !self.ask(survey, &mut open[at])? {
                open.remove(at);
            }
        }
        Ok(())
    }

    fn questions(&self, survey: &Survey, seen: &[Run]) -> Vec<Question> {
        let constants = survey.decisions.iter().enumerate().flat_map(|(at, decision)| {
            decision.constants.iter().enumerate().map(move |(nth, constant)| ((at, nth), constant))
        });
        let questions = constants.map(|(key, constant)| {
            let (low, high, step) = constant
                .interval(seen.iter().filter_map(|run| run.terms.get(&key)).flatten().copied());
            // The probes next to a threshold are those in which it decided something.
            let goal = Goal { constant: key, term: constant.value, slack: 0.0 };
            let mut near: Vec<_> = (self.sent.iter().zip(seen))
                .filter_map(|(probe, run)| Some(((goal.nearest(run)? - goal.term).abs(), probe)))
                .collect();
            near.sort_by(|a, b| a.0.total_cmp(&b.0));
            let bases =
                near.into_iter().take(MAX_BASES).rev().map(|(_, probe)| probe.clone()).collect();
            let is_round =
                step == 1.0 && high - low < constant.value / 8.0 && is_round(constant.value);
            let hunches =
                if is_round { vec![constant.value - 1.0, constant.value] } else { Vec::new() };
            Question { constant: key, low, high, step, hunches, bases }
        });
        questions.collect()
    }

    /// Sends one request about `question`, if there is one. Gives whether it could be answered.
    fn ask(&mut self, survey: &Survey, question: &mut Question) -> Result<bool, S::Error> {
        let Question { constant: key, low, high, step, .. } = *question;
        let (decision, middle) =
            (&survey.decisions[key.0], low + step * ((high - low) / step / 2.0).floor());
        let constant = &decision.constants[key.1];
        let hunch =
            std::iter::from_fn(|| question.hunches.pop()).find(|hunch| (low..high).contains(hunch));
        let value = hunch.unwrap_or(middle);
        // A term that cannot take every value is still of use near the middle of a wide gap.
        let slack = match constant.role {
            Role::Threshold(_) if hunch.is_none() => (high - low) / 8.0 + step / 4.0,
            _ => step / 4.0,
        };
        let goal = Goal { constant: key, term: constant.telling_term(value, step), slack };
        let mut steered =
            question.bases.iter().rev().flat_map(|base| survey.steered(base, goal).take(2));
        let mut blind = None;
        let telling = steered.find_map(|probe| {
            let value = value + goal.nearest(&survey.run(&probe))? - goal.term;
            let models = [value, value + step]
                .map(|value| decision.replaced(survey.model, &decision.with(constant, value)));
            let sides = (0..3).map(|seed| {
                models.each_ref().map(|model| survey.run_in(model, &probe, seed).tally)
            });
            let sides = { sides }.find(|[a, b]| a != b);
            blind = blind.take().or_else(|| (!decision.is_control).then(|| probe.clone()));
            Some((probe, value, sides?))
        });
        drop(steered);
        // The next model shows what a request did to an argument, but the calls do not.
        let Some((probe, value, [lower, higher])) = telling else {
            return blind.map_or(Ok(false), |probe| self.send(probe).map(|()| false));
        };
        let before = self.subject.tally()?;
        self.send(probe.clone())?;
        let after = self.subject.tally()?;
        question.bases.push(probe);
        let calls = |tally: &Tally, key| tally.get(key).copied().unwrap_or(0);
        let keys = || {
            lower
                .keys()
                .chain(higher.keys())
                .filter(|key| calls(&lower, key) != calls(&higher, key))
        };
        let is = |side: &Tally| {
            keys().all(|key| calls(&after, key) - calls(&before, key) == calls(side, key))
        };
        match (is(&lower), is(&higher)) {
            (true, _) => question.high = value,
            (_, true) => question.low = value + step,
            _ => return Ok(false),
        }
        Ok(true)
    }
}

/// Whether it has at most two significant digits, or is a power of two.
fn is_round(value: f64) -> bool {
    let whole = value.abs() as u64;
    whole.is_power_of_two() || whole.to_string().trim_end_matches('0').len() <= 2
}
