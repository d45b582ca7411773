//! Changes one figure of a probe, so that a term of the model takes a wanted value.

use seffer_proto::Scalar;

use super::Probe;
use super::survey::{Run, Survey};
use crate::inputs::{Knob, Nature};

/// So many figures of a probe are tried, each for so many steps.
const MAX_KNOBS: usize = 32;
const MAX_STEPS: usize = 6;

/// A value for the term of a constant.
#[derive(Clone, Copy)]
pub(super) struct Goal {
    /// The number of the decision, and of the constant in it.
    pub(super) constant: (usize, usize),
    pub(super) term: f64,
    /// How far off the term may be.
    pub(super) slack: f64,
}

impl Goal {
    fn is_met(&self, term: f64) -> bool {
        (term - self.term).abs() <= self.slack
    }

    /// The value of the term in `run` that is nearest.
    pub(super) fn nearest(&self, run: &Run) -> Option<f64> {
        let terms = run.terms.get(&self.constant)?.iter().copied();
        terms.min_by(|a, b| (a - self.term).abs().total_cmp(&(b - self.term).abs()))
    }
}

impl Survey<'_> {
    /// The variants of `base` that meet `goal`, whatever the model leaves to chance.
    pub(super) fn steered<'s>(
        &'s self,
        base: &'s Probe,
        goal: Goal,
    ) -> impl Iterator<Item = Probe> + 's {
        let run = self.run(base);
        let nearest = goal.nearest(&run).unwrap_or(f64::NAN);
        let free = run.knobs.iter().filter(|(knob, _)| {
            self.terrain.space(knob.space).figures()[knob.figure].bounds().is_some()
        });
        let mut knobs: Vec<(Knob, f64)> =
            free.map(|(knob, value)| (knob.clone(), value.number())).collect();
        // A term is mostly a copy, and else mostly of a figure outside lists.
        knobs.sort_by_key(|(knob, value)| (*value != nearest, knob.at.len()));
        let probes = knobs
            .into_iter()
            .take(MAX_KNOBS)
            .filter_map(move |(knob, value)| self.turn(base, &run, &knob, value, goal));
        probes.filter(move |probe| {
            let again = [1, 2].map(|seed| goal.nearest(&self.run_in(self.model, probe, seed)));
            again.iter().flatten().all(|term| goal.is_met(*term))
        })
    }

    /// The secant method, on the first value of the term that `knob` moves.
    fn turn(&self, base: &Probe, run: &Run, knob: &Knob, value: f64, goal: Goal) -> Option<Probe> {
        let figure = &self.terrain.space(knob.space).figures()[knob.figure];
        let ((min, max), before) = (figure.bounds()?, run.terms.get(&goal.constant)?);
        let allowed =
            |x: f64| if figure.nature == Nature::Fraction { x } else { x.round() }.clamp(min, max);
        let mut probe = base.clone();
        let (mut last, mut next) =
            (None::<(usize, f64, f64)>, allowed(value + goal.term - goal.nearest(run)?));
        if next == value {
            next = allowed(value + if value < max { 1.0 } else { -1.0 });
        }
        for _ in 0..MAX_STEPS {
            probe.draft.fixed.insert(knob.clone(), Scalar::Number(next));
            let after = self.run(&probe).terms.remove(&goal.constant)?;
            if after.iter().any(|term| goal.is_met(*term)) {
                return Some(probe);
            }
            let (visit, x, term) = last.or_else(|| {
                let visit = before.iter().zip(&after).position(|(a, b)| a != b)?;
                Some((visit, value, before[visit]))
            })?;
            let now = *after.get(visit).filter(|now| **now != term)?;
            let better = allowed(next + (goal.term - now) * (next - x) / (now - term));
            (last, next) = (
                Some((visit, next, now)),
                (better != next && better.is_finite()).then_some(better)?,
            );
        }
        None
    }
}
