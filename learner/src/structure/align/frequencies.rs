//! Finds how often a site is called in each iteration, from its count in each sub-trace.
//!
//! The answer is an amount, such as 1 or a number of the element, where a condition holds. An outer
//! guard or count may add a factor that is the same in all iterations of a sub-trace.

use std::collections::BTreeSet;

use super::{Column, Frequencies, Grid};
use crate::features::ValueKind;
use crate::structure::loops::gcd;
use crate::structure::subtrace::SubTrace;
use crate::structure::values::ByTrace;

/// Bounds the conditions that are tried, each with every amount.
const MAX_CONDITIONS: usize = 64;
const MAX_CATEGORIES: usize = 12;
const MAX_CONSTANT: f64 = (1u64 << 32) as f64;
/// With [`Freedom`], the counts must be this many bits less likely to fit by chance.
const PROOF_OF_FREEDOM: f64 = 12.0;

/// The calls of a site in a sub-trace and iteration.
type Base<'b> = &'b dyn Fn(usize, usize) -> usize;

/// A search for the frequencies that add up to some counts.
struct Sums<'s> {
    grid: &'s Grid<'s, 's>,
    counts: &'s [usize],
    freedom: Freedom,
    /// Whether a sub-trace that fails may have left calls out.
    is_lenient: bool,
}

/// How a sub-trace may depart from the frequencies, for a reason from outside the loop.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Freedom {
    None,
    /// It has a factor of its own.
    Factor,
    /// It may make one call in every iteration, or none at all.
    AllOrNothing,
}

impl Grid<'_, '_> {
    /// Spreads each sub-trace's count over its iterations. `known` has those of other sites.
    pub(super) fn frequencies(
        &self,
        counts: &[usize],
        known: &[Frequencies],
    ) -> Option<Frequencies> {
        if self.has_one_each(counts) {
            return Some(self.tabulate(|_, _| 1));
        }
        let mut conditions = vec![self.tabulate(|_, _| 1)];
        for frequencies in known {
            for is_called in [true, false] {
                let agrees = |trace: usize, at: usize| (frequencies[trace][at] > 0) == is_called;
                conditions.push(self.tabulate(|trace, at| usize::from(agrees(trace, at))));
            }
        }
        let paths = conditions.len();
        conditions.extend(self.conditions());
        let amounts = [self.amounts(counts), known.to_vec()].concat();
        let leniences =
            &[false, true][..1 + usize::from(self.subtraces.iter().any(SubTrace::fails))];
        let freedoms = [Freedom::None, Freedom::Factor, Freedom::AllOrNothing].into_iter();
        let mut ways = freedoms.flat_map(|freedom| leniences.iter().map(move |&is| (freedom, is)));
        ways.find_map(|(freedom, is_lenient)| {
            let sums = Sums { grid: self, counts, freedom, is_lenient };
            (sums.of_products(&amounts, &conditions))
                .or_else(|| sums.of_products(&conditions[1..paths], &conditions[paths..]))
                .or_else(|| sums.of_computed_amounts())
                .or_else(|| sums.beyond_thresholds(&amounts, &conditions))
        })
    }

    pub(super) fn tabulate(&self, times: impl Fn(usize, usize) -> usize) -> Frequencies {
        let trace =
            |trace: usize| (0..self.frames[trace].len()).map(|at| times(trace, at)).collect();
        (0..self.frames.len()).map(trace).collect()
    }

    /// Whether a sub-trace's count is that of all its held iterations, and of no others.
    pub(super) fn is_whole(&self, trace: usize) -> bool {
        !self.subtraces[trace].fails() && self.beyond[trace] == 0
    }

    /// A condition on the index could mimic any shorter loop, so it is none of these.
    pub(super) fn numbers(&self) -> impl Iterator<Item = &ByTrace<f64>> + Clone {
        let is_number = |column: &&Column| column.kind == ValueKind::Number && !column.is_index;
        self.columns.iter().filter(is_number).filter_map(|column| column.single.as_ref())
    }

    /// Once, a fixed number of times, or as a number of the iteration says.
    fn amounts(&self, counts: &[usize]) -> Vec<Frequencies> {
        let whole = (0..counts.len()).filter(|&trace| self.is_whole(trace));
        let common = whole.map(|trace| counts[trace]).fold(0, gcd);
        let fixed = std::iter::once(1).chain((common > 1).then_some(common));
        let most = counts.iter().max().map_or(0.0, |&most| most as f64);
        let is_amount = |value: &f64| (0.0..=most).contains(value) && value.fract() == 0.0;
        let numbers = self.columns.iter().filter(|column| column.kind == ValueKind::Number);
        let numbers = numbers.filter_map(|column| column.single.as_ref());
        let numbers = numbers.filter(|values| values.iter().flatten().all(is_amount));
        let numbers = numbers.map(|values| self.tabulate(|trace, at| values[trace][at] as usize));
        fixed.map(|times| self.tabulate(|_, _| times)).chain(numbers).collect()
    }

    /// Each test of a flag or category, and of an iteration's number against one from outside.
    fn conditions(&self) -> impl Iterator<Item = Frequencies> {
        let is_named = |c: &&Column| matches!(c.kind, ValueKind::Flag | ValueKind::Category(_));
        let named = self.columns.iter().filter(is_named);
        let equalities =
            named.filter_map(|column| column.single.as_ref()).flat_map(move |values| {
                let keys = BTreeSet::from_iter(values.iter().flatten().map(|key| key.to_bits()));
                let senses = if keys.len() > 2 { &[true, false][..] } else { &[true] };
                let keys = keys.into_iter().take(MAX_CATEGORIES);
                keys.flat_map(move |key| senses.iter().map(move |&is| (key, is))).map(
                    move |(key, is)| {
                        self.tabulate(|trace, at| {
                            usize::from((values[trace][at].to_bits() == key) == is)
                        })
                    },
                )
            });
        let pairs = self.numbers().flat_map(|own| self.outer.iter().map(move |outer| (own, outer)));
        let comparisons = pairs.flat_map(move |(own, outer)| {
            [f64::gt, f64::le, f64::lt, f64::ge].into_iter().map(move |holds| {
                self.tabulate(|trace, at| usize::from(holds(&own[trace][at], &outer[trace])))
            })
        });
        let tells_apart =
            |holds: &Frequencies| holds.iter().any(|of| of.contains(&0) && of.contains(&1));
        equalities.chain(comparisons).filter(tells_apart).take(MAX_CONDITIONS)
    }
}

impl Sums<'_> {
    /// `base`, as far as each sub-trace may depart from it, if that gives the counts.
    fn check(&self, base: Base) -> Option<Frequencies> {
        let (mut factors, mut proof) = (Vec::new(), 0.0);
        for (trace, &made) in self.counts.iter().enumerate() {
            let (iterations, beyond) = (self.grid.frames[trace].len(), self.grid.beyond[trace]);
            let total: usize = (0..iterations).map(|at| base(trace, at)).sum();
            let factor = match self.freedom {
                Freedom::None => Some(1),
                Freedom::AllOrNothing => (made != iterations).then_some(made.min(1)),
                Freedom::Factor if beyond > 0 => Some((made / (total + beyond)).max(made.min(1))),
                Freedom::Factor => Some(made.div_ceil(total.max(1))),
            };
            let expected = factor.map_or(iterations, |factor| factor * total);
            let may_lack = self.is_lenient && self.grid.subtraces[trace].fails();
            if (made < expected && !may_lack) || (made > expected && beyond == 0) {
                return None;
            } else if made > 0 && factor.is_some() && self.grid.is_whole(trace) {
                proof += libm::log2(
                    total.max(if self.freedom == Freedom::Factor { 1 } else { 2 }) as f64
                );
            }
            factors.push(factor);
        }
        if self.freedom == Freedom::Factor && self.is_lenient {
            self.complete_factors(&mut factors);
        }
        let frequency =
            |trace: usize, at| factors[trace].map_or(1, |factor| factor * base(trace, at));
        (self.freedom == Freedom::None || proof >= PROOF_OF_FREEDOM)
            .then(|| self.grid.tabulate(frequency))
    }

    /// A sub-trace that broke off does not show its factor, but the number behind all others does.
    fn complete_factors(&self, factors: &mut [Option<usize>]) {
        let gives =
            |numbers: &&Vec<f64>| self.telling().all(|c| factors[c] == Some(numbers[c] as usize));
        let Some(numbers) = self.grid.outer.iter().find(gives) else { return };
        for (trace, factor) in
            factors.iter_mut().enumerate().filter(|(c, _)| self.grid.subtraces[*c].fails())
        {
            *factor = (*factor).max(Some((numbers[trace] as usize).min(self.counts[trace])));
        }
    }

    fn of_products(
        &self,
        amounts: &[Frequencies],
        conditions: &[Frequencies],
    ) -> Option<Frequencies> {
        let mut pairs = amounts.iter().flat_map(|a| conditions.iter().map(move |c| (a, c)));
        pairs.find_map(|(a, holds)| self.check(&|trace, at| a[trace][at] * holds[trace][at]))
    }

    /// The sub-traces that tell a constant.
    fn telling(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.counts.len()).filter(|&trace| {
            let (made, iterations) = (self.counts[trace], self.grid.frames[trace].len());
            let is_complete =
                self.grid.is_whole(trace) || !self.is_lenient && self.grid.beyond[trace] == 0;
            is_complete
                && match self.freedom {
                    Freedom::None => true,
                    Freedom::Factor => made > 0,
                    Freedom::AllOrNothing => made > 0 && made != iterations,
                }
        })
    }

    /// Amounts that divide, cap or shift a number of the iteration, by a constant that fits.
    fn of_computed_amounts(&self) -> Option<Frequencies> {
        // Each never rises with its constant, which can thus be found by bisection.
        const FORMS: [fn(f64, f64) -> f64; 4] = [
            |x, k| (x / k).ceil(),
            |x, k| (x / k).floor(),
            |x, k| x.min(MAX_CONSTANT - k),
            |x, k| x + MAX_CONSTANT / 2.0 - k,
        ];
        let wanted = self.telling().map(|trace| self.counts[trace]).sum::<usize>() as f64;
        self.grid.numbers().find_map(|values| {
            let mut sorted: Vec<f64> = self.telling().flat_map(|c| &values[c]).copied().collect();
            sorted.sort_unstable_by(f64::total_cmp);
            let runs: Vec<_> =
                sorted.chunk_by(|a, b| a == b).map(|run| (run[0], run.len() as f64)).collect();
            FORMS.into_iter().find_map(|form| {
                let total =
                    |k: f64| runs.iter().map(|(x, n)| n * form(*x, k).max(0.0)).sum::<f64>();
                let (mut low, mut high) = (1.0, MAX_CONSTANT);
                while low < high {
                    let middle = f64::midpoint(low, high).floor();
                    if total(middle) > wanted { low = middle + 1.0 } else { high = middle }
                }
                self.check(&|trace, at| form(values[trace][at], low).min(wanted) as usize)
            })
        })
    }

    /// An amount or a condition, in the iterations in which some number lies beyond a threshold.
    fn beyond_thresholds(
        &self,
        amounts: &[Frequencies],
        conditions: &[Frequencies],
    ) -> Option<Frequencies> {
        let ways = self.grid.numbers().flat_map(|values| [(values, 1.0), (values, -1.0)]);
        amounts.iter().chain(conditions).find_map(|base| {
            ways.clone().find_map(|(values, sign)| {
                let least = self.least_taken(base, &|trace, at| sign * values[trace][at])?;
                self.check(&|c, at| base[c][at] * usize::from(sign * values[c][at] >= least))
            })
        })
    }

    /// The only threshold that could give the counts.
    fn least_taken(&self, base: &Frequencies, value: &dyn Fn(usize, usize) -> f64) -> Option<f64> {
        let (mut taken, mut left) = (f64::INFINITY, f64::NEG_INFINITY);
        for trace in self.telling() {
            let eligible = base[trace].iter().enumerate().filter(|(_, amount)| **amount > 0);
            let mut sorted: Vec<_> = eligible.map(|(at, n)| (value(trace, at), *n)).collect();
            sorted.sort_by(|a, b| b.0.total_cmp(&a.0));
            let mut missing = self.counts[trace];
            for (value, amount) in sorted {
                if missing == 0 {
                    left = left.max(value);
                    break;
                }
                (missing, taken) = (missing.checked_sub(amount)?, taken.min(value));
            }
            if missing > 0 || left >= taken {
                return None;
            }
        }
        Some(taken)
    }
}
