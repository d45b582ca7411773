//! Replaces the recorded values of one variable by ones that give less away, but for which every
//! behaviour decides the same.
//!
//! ```text
//! if salary > 100000      recorded  61_417   100_154
//!                         stored    61_000   110_000   (100_000 would take the other branch)
//! ```

use std::collections::BTreeMap;

use seffer_gp::Ranks;
use seffer_model::{Binary, Distribution, Expr, Location};
use seffer_proto::{Aspect, Scalar, Variable};

use super::rounding::{DIGITS, digits_within, neighbours};
use super::sensitivity::Sensitivity;
use super::surrogates::{Surrogates, least_of_size};
use crate::postprocess::{Analysis, Decision, Role};

/// A time since 1970 keeps this many digits, which tell it to about three hours.
const TIME_DIGITS: i32 = 6;
/// A distribution gets more digits while its mean, or its chance of a tie, moves by this much.
const MAX_DRIFT: f64 = 0.01;
/// A whole number is moved by up to this much to keep a remainder, as in `n % 2 == 0`.
const MAX_NUDGE: u32 = 1024;
/// At most this many values of a pool are listed, so that a model stays small.
const MAX_LISTED: usize = 256;

/// The replacement rule for one variable.
#[derive(Clone)]
pub(crate) struct Anonymiser<'n> {
    pub(crate) sensitivity: Sensitivity,
    /// The decisions that read this variable and no other.
    decisions: Vec<Decision>,
    /// Numbers are rounded as distances from this one.
    origin: Scalar,
    /// The significant digits of an amount.
    digits: i32,
    /// Whether some decision depends on which values the variable has, not only on their number.
    is_compared: bool,
    /// For strings: the surrogates of the common ones, and that of all others.
    ranks: Ranks,
    rare: Scalar,
    analysis: &'n Analysis<'n>,
}

impl<'n> Anonymiser<'n> {
    pub(crate) fn new(
        analysis: &'n Analysis<'n>,
        location: &Location,
        variable: &Variable,
        values: &[Scalar],
    ) -> Self {
        let decisions = analysis.decisions.on(location, variable).iter();
        let numbers = || values.iter().map(Scalar::number).filter(|number| number.is_finite());
        let min = numbers().reduce(f64::min);
        let max = numbers().reduce(f64::max);
        Self {
            digits: min.zip(max).map_or(DIGITS, |(min, max)| digits_within(min, max)),
            sensitivity: Sensitivity::of(analysis, location, variable, values),
            is_compared: decisions.clone().any(|d| d.role != Role::Distinct),
            ranks: Ranks::of(values),
            rare: Surrogates::rare_text(location, variable),
            decisions: decisions.filter(|d| d.variables().len() == 1).cloned().collect(),
            origin: Scalar::Number(0.0),
            analysis,
        }
    }

    /// The anonymiser for values that were placed relative to those of other variables, so as to
    /// keep these `decisions`. Ids, times and texts are then anonymous already, except for their
    /// distances from `origin`.
    pub(crate) fn relative_to(&self, origin: &Scalar, decisions: Vec<Decision>) -> Self {
        let (sensitivity, origin) = match self.sensitivity {
            Sensitivity::Id | Sensitivity::Time => (Sensitivity::Amount, origin),
            Sensitivity::Text => (Sensitivity::Public, &self.origin),
            sensitivity => (sensitivity, &self.origin),
        };
        let digits = if self.sensitivity.is_relative() { DIGITS } else { self.digits };
        Self { sensitivity, decisions, origin: origin.clone(), digits, ..self.clone() }
    }

    /// The anonymiser for values that are anonymous already.
    pub(crate) fn exact(&self) -> Self {
        Self { sensitivity: Sensitivity::Public, ..self.clone() }
    }

    pub(crate) fn value(&self, value: &Scalar) -> Scalar {
        self.replacement(value, value, 0)
    }

    /// The anonymised distribution of weighted values, or `None` if there are none.
    pub(crate) fn distribution(&self, values: &[(Scalar, f64)]) -> Option<Distribution> {
        if self.sensitivity == Sensitivity::Fingerprint {
            // Whether a string is empty is up to its length.
            let set = values.iter().filter(|(value, _)| value.number() != 0.0);
            let surrogates = Distribution::in_full(set.map(|(value, p)| (self.value(value), *p)));
            return surrogates.or(values.first().map(|_| Distribution::certain(self.rare.clone())));
        }
        let points = self.summary(values);
        let anonymised = |extra_digits| {
            let point = |(value, example, p): &(Scalar, Scalar, f64)| {
                (self.replacement(value, example, extra_digits), *p)
            };
            Distribution::in_full(points.iter().map(point))
        };
        let exact = Distribution::in_full(points.iter().map(|(value, _, p)| (value.clone(), *p)))?;
        // An amount may get one more digit, or two if the points are means of several values.
        let are_means = points.iter().any(|(value, example, _)| value != example);
        let most =
            if self.sensitivity == Sensitivity::Amount { 1 + i32::from(are_means) } else { 0 };
        let mut rough = (0..most).filter_map(anonymised);
        rough.find(|rounded| self.is_close(rounded, &exact)).or_else(|| anonymised(most))
    }

    /// Whether a formula counts the distinct values of the variable, so that it matters how often
    /// they repeat. Lengths, flags and the cases of an enum repeat as their distribution says.
    pub(crate) fn needs_pool(&self, variable: &Variable, example: &Scalar) -> bool {
        variable.aspect == Aspect::Value
            && self.decisions.iter().any(|decision| decision.role == Role::Distinct)
            && (example.is_number() || self.sensitivity == Sensitivity::Text)
    }

    /// The anonymised `values`, or else as many others as a pool of `size` has. Those repeat about
    /// as often even if they are drawn independently, as they are in an export.
    pub(crate) fn pooled(&self, values: &Distribution, size: f64) -> Distribution {
        let size = (size.round() as usize).min(MAX_LISTED);
        // An unset value has no surrogate, so it cannot be the example.
        let set = values.outcomes().iter().filter(|(it, _)| !it.loosely_equals(&Scalar::Unset));
        let set = Distribution::in_full(set.cloned());
        let Some(example) = set.as_ref().map(|set| set.quantile(0.5)) else {
            return values.clone();
        };
        let listed = |nth: &dyn Fn(usize) -> Scalar| {
            Distribution::in_full((0..size).map(|rank| (nth(rank), 1.0)))
        };
        let pooled = match self.sensitivity {
            // Other values would change how often a comparison holds.
            _ if self.is_compared => None,
            Sensitivity::Id => listed(&|rank| Surrogates::nth_id(example, rank)),
            Sensitivity::Text => listed(&|rank| Surrogates::nth_text(example, rank)),
            Sensitivity::Fingerprint => {
                listed(&|rank| Scalar::Number(self.rare().number() + rank as f64))
            }
            Sensitivity::Amount => self.distribution(values.clone().summarised(size).outcomes()),
            _ => None,
        };
        pooled.unwrap_or_else(|| values.clone())
    }

    /// The surrogate for strings that equal no other.
    pub(crate) fn rare(&self) -> &Scalar {
        &self.rare
    }

    /// Whether rounding has left the mean, and the chance of a tie if it matters, as they were.
    fn is_close(&self, rounded: &Distribution, exact: &Distribution) -> bool {
        let mean = |values: &Distribution, of: fn(f64) -> f64| -> f64 {
            values.outcomes().iter().map(|(value, p)| p * of(self.offset(value))).sum()
        };
        let ties =
            |values: &Distribution| -> f64 { values.outcomes().iter().map(|(_, p)| p * p).sum() };
        let is_ranked = self
            .decisions
            .iter()
            .any(|decision| matches!(decision.role, Role::Rank | Role::Distinct));
        (mean(rounded, |x| x) - mean(exact, |x| x)).abs() <= MAX_DRIFT * mean(exact, f64::abs)
            && (!is_ranked || ties(rounded) - ties(exact) <= MAX_DRIFT)
    }

    /// Reduces `values` to few enough points. Each has a value, a recorded example that meets the
    /// same conditions, and a weight.
    ///
    /// No mean is taken across a threshold, so each condition keeps its chance.
    fn summary(&self, values: &[(Scalar, f64)]) -> Vec<(Scalar, Scalar, f64)> {
        let weight = |values: &[(Scalar, f64)]| -> f64 { values.iter().map(|(_, w)| w).sum() };
        let weighed = |group: Vec<_>| Some((weight(&group), Distribution::in_full(group)?));
        let groups: Vec<_> = self.by_conditions(values).into_values().filter_map(weighed).collect();
        let different: usize = groups.iter().map(|(_, group)| group.outcomes().len()).sum();
        let is_averaged = different > Distribution::MAX_POINTS
            && matches!(
                self.sensitivity,
                Sensitivity::Public | Sensitivity::Amount | Sensitivity::Time
            );

        let mut points = Vec::new();
        for (mass, group) in groups {
            let example = group.quantile(0.5);
            if is_averaged && example.is_number() {
                let means = self.means(&group, mass / weight(values)).into_iter();
                points.extend(means.map(|(mean, p)| (mean, example.clone(), p * mass)));
            } else {
                let outcomes = group.outcomes().iter();
                points.extend(outcomes.map(|(value, p)| (value.clone(), value.clone(), p * mass)));
            }
        }
        points
    }

    /// The means of slices of `group`, which gets its `share` of a distribution's points.
    fn means(&self, group: &Distribution, share: f64) -> Vec<(Scalar, f64)> {
        let slices = (Distribution::MAX_POINTS as f64 * share).round().max(1.0) as usize;
        let offsets = group.outcomes().iter().map(|(x, p)| (Scalar::Number(self.offset(x)), *p));
        let Some(offsets) = Distribution::in_full(offsets) else { return Vec::new() };
        let means = offsets.summarised(slices);
        means.outcomes().iter().map(|(mean, p)| (self.at(mean.number()), *p)).collect()
    }

    /// Groups `values` by the conditions that they meet. A model holds no NaN or infinity, so such
    /// a value joins the finite ones that are most like it.
    fn by_conditions(&self, values: &[(Scalar, f64)]) -> BTreeMap<Vec<bool>, Vec<(Scalar, f64)>> {
        let met = |value: &Scalar| -> Vec<bool> {
            let conditions = self.decisions.iter().filter(|d| d.role == Role::Condition);
            conditions.map(|decision| outcome(decision, value) != 0.0).collect()
        };
        let (finite, undefined): (Vec<_>, Vec<_>) =
            values.iter().cloned().partition(|(value, _)| value.number().is_finite());
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for point in finite {
            groups.entry(met(&point.0)).or_default().push(point);
        }
        for point in undefined {
            let own = met(&point.0);
            let differences = |other: &[bool]| -> Vec<bool> {
                own.iter().zip(other).map(|(a, b)| a != b).collect()
            };
            if let Some((_, group)) = groups.iter_mut().min_by_key(|(other, _)| differences(other))
            {
                group.push(point);
            }
        }
        groups
    }

    /// A replacement for `value` that meets the same conditions as `example`.
    fn replacement(&self, value: &Scalar, example: &Scalar, extra_digits: i32) -> Scalar {
        let Analysis { decisions, surrogates, .. } = self.analysis;
        let digits = match self.sensitivity {
            _ if value.is_fingerprint() => {
                let rank = self.ranks.get(value);
                return if rank == Ranks::RARE { self.rare.clone() } else { rank };
            }
            Sensitivity::Fingerprint if *value == Ranks::RARE => return self.rare.clone(),
            Sensitivity::Fingerprint => return value.clone(),
            Sensitivity::Text if decisions.mention(value.category()) => return value.clone(),
            Sensitivity::Text => return surrogates.text(value),
            _ if !value.is_number() || !value.number().is_finite() => return value.clone(),
            Sensitivity::Unused => return Scalar::Number(least_of_size(value.number())),
            // A surrogate would not stay on its side of a threshold, which only short ids have.
            Sensitivity::Id if self.decisions.iter().any(Decision::is_threshold) => 1,
            Sensitivity::Id => return self.with_remainders_of(value, surrogates.id(value)),
            Sensitivity::Public if value == example => return value.clone(),
            Sensitivity::Public => f64::DIGITS as i32,
            Sensitivity::Amount => self.digits + extra_digits,
            Sensitivity::Time => TIME_DIGITS,
        };
        let wanted =
            |d: &Decision| outcome(d, if d.role == Role::Condition { example } else { value });
        let wanted: Vec<_> = self.decisions.iter().map(|d| (d, wanted(d))).collect();
        let errs = |candidate: &Scalar, in_gaps: bool| {
            let mut asked = wanted.iter().filter(|(d, _)| (d.role == Role::Gap) == in_gaps);
            asked.any(|(d, wanted)| d.error(outcome(d, candidate), *wanted) > 0.0)
        };
        let offset = self.offset(value);
        let rounded = |from: i32, to: i32| {
            (from..=to).flat_map(|digits| neighbours(offset, digits)).map(|x| self.at(x))
        };
        let nudges = (1..=if offset.fract() == 0.0 { MAX_NUDGE } else { 0 }).map(f64::from);
        let nudged =
            nudges.map(|nudge| self.at(neighbours(offset, digits)[0] + nudge.copysign(offset)));

        // The best candidates also avoid the gaps around thresholds, and keep the encoded size.
        let is_as_long =
            |candidate: &Scalar| least_of_size(candidate.number()) == least_of_size(value.number());
        let best = rounded(digits, digits + 1)
            .filter(|candidate| !errs(candidate, true) && is_as_long(candidate));
        let others = rounded(digits, digits + 2)
            .chain(nudged)
            .chain(rounded(digits + 3, f64::DIGITS as i32));
        match best.chain(others).find(|candidate| !errs(candidate, false)) {
            Some(found) => found,
            None if value == example || !errs(value, false) => value.clone(),
            None => self.value(example),
        }
    }

    /// The surrogate for `id`, moved so that it falls into the same shard, as in `id % 4`.
    fn with_remainders_of(&self, id: &Scalar, surrogate: Scalar) -> Scalar {
        let remainders = self.decisions.iter().filter(|decision| {
            decision.role == Role::Count && matches!(decision.expr, Expr::Binary(Binary::Mod, ..))
        });
        let moved = |by| Binary::Add.apply_exactly(&surrogate, &Scalar::Number(f64::from(by)));
        let agrees =
            |moved: &Scalar| remainders.clone().all(|d| outcome(d, moved) == outcome(d, id));
        (0..=MAX_NUDGE).map(moved).find(agrees).unwrap_or(surrogate)
    }

    fn offset(&self, value: &Scalar) -> f64 {
        Binary::Sub.apply_exactly(value, &self.origin).number()
    }

    fn at(&self, offset: f64) -> Scalar {
        Binary::Add.apply_exactly(&self.origin, &Scalar::Number(offset))
    }
}

fn outcome(decision: &Decision, value: &Scalar) -> f64 {
    decision.outcome(&|_: &Variable| value.clone())
}
