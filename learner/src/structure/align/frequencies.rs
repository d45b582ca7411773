//! Finds how often a site is called in each iteration, from its count in each sub-trace.

use itertools::Itertools;
use seffer_proto::Scalar;

use super::{Frequencies, Grid};
use crate::features::{Fitter, Passes, ValueKind};

/// Counts that are all multiples of the iterations must be this many bits less likely by chance.
const MIN_EVEN_BITS: f64 = 12.0;

impl Grid<'_, '_> {
    /// Spreads each sub-trace's count over its iterations. `known` has those of other sites.
    pub(super) fn frequencies(
        &self,
        counts: &[usize],
        known: &[Frequencies],
        fitter: &mut Fitter,
    ) -> Option<Frequencies> {
        // A guard outside the loop may have kept a sub-trace from making any call.
        let calling = (0..counts.len()).filter(|&at| self.beyond[at] == 0 && counts[at] > 0);
        // One that fails may have been cut short, but if most do, they may fail after the loop.
        let failing = calling.clone().filter(|&trace| self.subtraces[trace].fails()).count();
        let fail_later = 4 * failing > 3 * calling.clone().count();
        let once = self.has_one_each(counts).then(|| self.tabulate(|_, _| 1));
        if once.is_some() && !fail_later {
            return once;
        }
        let telling = calling.filter(|&trace| fail_later || self.is_whole(trace)).collect_vec();
        self.even(counts, &telling)
            .or_else(|| self.fitted(counts, &telling, known, fitter))
            .or(once)
    }

    /// The same frequency in all iterations of a sub-trace, whatever decides it.
    fn even(&self, counts: &[usize], telling: &[usize]) -> Option<Frequencies> {
        let length = |trace: usize| self.frames[trace].len() + self.beyond[trace];
        let bits: f64 = telling.iter().map(|&trace| libm::log2(length(trace) as f64)).sum();
        let is_even = telling.iter().all(|&trace| counts[trace].is_multiple_of(length(trace)));
        (is_even && bits >= MIN_EVEN_BITS)
            .then(|| self.tabulate(|trace, _| counts[trace].div_ceil(length(trace))))
    }

    /// The frequencies that a formula for the counts of the `telling` sub-traces gives.
    fn fitted(
        &self,
        counts: &[usize],
        telling: &[usize],
        known: &[Frequencies],
        fitter: &mut Fitter,
    ) -> Option<Frequencies> {
        let passes = self.passes(known);
        let totals = telling.iter().map(|&trace| (trace, counts[trace])).collect_vec();
        let formula = fitter.fit_totals(&passes, &totals)?;
        let frequencies =
            self.tabulate(|trace, nth| passes.share(&formula, trace, nth).min(counts[trace]));
        // A sub-trace that fails may have made fewer calls, but not more.
        let has_room = |trace: usize| {
            self.beyond[trace] > 0 || frequencies[trace].iter().sum::<usize>() >= counts[trace]
        };
        (0..counts.len()).all(has_room).then_some(frequencies)
    }

    pub(super) fn tabulate<T>(&self, value: impl Fn(usize, usize) -> T) -> Vec<Vec<T>> {
        let trace =
            |trace: usize| (0..self.frames[trace].len()).map(|nth| value(trace, nth)).collect();
        (0..self.frames.len()).map(trace).collect()
    }

    /// What a frequency may depend on. A condition on the index could mimic any shorter loop.
    fn passes(&self, known: &[Frequencies]) -> Passes {
        let mut passes = Passes::new(self.frames.iter().map(Vec::len).collect());
        for column in self.columns.iter().filter(|it| it.single.is_some() && !it.is_index) {
            let feature = &column.feature;
            let value = |trace: usize, nth: usize| {
                feature.kind.coerce(feature.source.evaluate(&self.frames[trace][nth]))
            };
            passes.add_inner(feature.kind.clone(), self.tabulate(value));
        }
        for other in known {
            let calls = |trace: usize, nth: usize| Scalar::Number(other[trace][nth] as f64);
            passes.add_inner(ValueKind::Number, self.tabulate(calls));
        }
        for feature in &self.outer {
            let values = self.subtraces.iter().map(|trace| feature.at(&trace.row()));
            passes.add_outer(feature.kind.clone(), values.collect());
        }
        passes
    }
}
