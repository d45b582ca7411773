//! What a model holds in place of the recorded values of one figure.

use std::collections::BTreeMap;

use seffer_model::{Binary, Distribution, Expr, Holder};
use seffer_proto::{Aspect, Scalar, Shape, Variable};

use super::StandIns;
use super::rounding::{DIGITS, digits_within, neighbours};
use super::stand_ins::least_of_size;
use crate::finish::decisions::{Decision, Decisions, Role};
use crate::finish::needs::Needs;
use crate::tables::is_identifier;
use crate::tables::naming::{may_name_time, names_count, names_id};

/// A time since 1970 keeps so many digits, which tell it to about three hours.
const TIME_DIGITS: i32 = 6;
/// A distribution gets more digits while its mean, or its chance of a tie, moves by this much.
const MAX_DRIFT: f64 = 0.01;
/// A whole number is moved by up to this much to keep a remainder, as in `n % 2 == 0`.
const MAX_NUDGE: u32 = 1024;

/// What the values of a figure may give away.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::finish) enum Nature {
    /// Nothing: they are lengths, counts, flags or the cases of an enum.
    Public,
    /// A number that nothing depends on. Only its encoded size is kept.
    Unused,
    /// A number that may be one person's, such as a salary. It is rounded.
    Amount,
    /// A point in time. It is rounded less.
    Time,
    /// A number that names something. It gets a stand-in.
    Id,
    /// Text that was kept. It gets a stand-in, unless a condition spells it out.
    Text,
}

impl Nature {
    /// Of a figure that has such `values`.
    pub(in crate::finish) fn of(
        needs: &Needs,
        holder: &Holder,
        figure: &Variable,
        values: &[Scalar],
    ) -> Self {
        if figure.aspect != Aspect::Value {
            return Self::Public;
        }
        let is_count = || {
            let count = Decision { expr: Expr::Variable(figure.clone()), role: Role::Count };
            needs.decisions.on(holder, figure).contains(&count)
        };
        let Some(field) = needs.field(holder, figure) else {
            let is_bound = matches!(holder, Holder::Local(_));
            return if is_bound && !is_count() { Self::Amount } else { Self::Public };
        };
        let numbers = values.iter().map(Scalar::number).filter(|number| number.is_finite());
        match field.shape {
            Shape::Bool | Shape::Enum(_) => Self::Public,
            Shape::KeptText => Self::Text,
            _ if !needs.is_decisive(holder, figure) => Self::Unused,
            _ if names_id(&field.name) => Self::Id,
            _ if names_count(&field.name) || is_count() => Self::Public,
            _ if !is_identifier(field, &Vec::from_iter(numbers)) => Self::Amount,
            _ if field.shape == Shape::Timestamp || may_name_time(&field.name) => Self::Time,
            _ => Self::Id,
        }
    }

    /// Whether values mean something only next to others.
    pub(in crate::finish) fn is_relative(self) -> bool {
        matches!(self, Self::Id | Self::Time)
    }
}

/// Replaces values by ones that give less away, and for which the behaviours decide the same.
#[derive(Clone)]
pub(in crate::finish) struct Disguise<'n> {
    pub(in crate::finish) nature: Nature,
    /// They read this figure and no other.
    decisions: Vec<Decision>,
    /// Numbers are rounded as distances from this one.
    origin: Scalar,
    /// The significant digits of an amount.
    digits: i32,
    all: &'n Decisions,
    stand_ins: &'n StandIns,
}

impl<'n> Disguise<'n> {
    pub(in crate::finish) fn new(
        needs: &'n Needs,
        holder: &Holder,
        figure: &Variable,
        values: &[Scalar],
    ) -> Self {
        let decisions = needs.decisions.on(holder, figure).iter();
        let numbers = || values.iter().map(Scalar::number).filter(|number| number.is_finite());
        let (min, max) = (numbers().reduce(f64::min), numbers().reduce(f64::max));
        Self {
            digits: min.zip(max).map_or(DIGITS, |(min, max)| digits_within(min, max)),
            nature: Nature::of(needs, holder, figure, values),
            decisions: decisions.filter(|d| d.variables().len() == 1).cloned().collect(),
            origin: Scalar::Number(0.0),
            all: &needs.decisions,
            stand_ins: &needs.stand_ins,
        }
    }

    /// For values that have been set off from those of other figures, to keep these `decisions`.
    /// Ids, times and texts are then disguised already, but for their distances from `origin`.
    pub(in crate::finish) fn beside(&self, origin: &Scalar, decisions: Vec<Decision>) -> Self {
        let (nature, origin) = match self.nature {
            Nature::Id | Nature::Time => (Nature::Amount, origin),
            Nature::Text => (Nature::Public, &self.origin),
            nature => (nature, &self.origin),
        };
        let digits = if self.nature.is_relative() { DIGITS } else { self.digits };
        Self { nature, decisions, origin: origin.clone(), digits, ..*self }
    }

    /// For values that are disguised already.
    pub(in crate::finish) fn exact(&self) -> Self {
        Self { nature: Nature::Public, ..self.clone() }
    }

    pub(in crate::finish) fn value(&self, value: &Scalar) -> Scalar {
        self.like(value, value, 0)
    }

    /// The distribution of weighted values; none if there are none.
    pub(in crate::finish) fn distribution(&self, values: &[(Scalar, f64)]) -> Option<Distribution> {
        let points = self.summary(values);
        let disguised = |extra_digits| {
            let point = |(value, example, p): &(Scalar, Scalar, f64)| {
                (self.like(value, example, extra_digits), *p)
            };
            Distribution::in_full(points.iter().map(point))
        };
        let exact = Distribution::in_full(points.iter().map(|(value, _, p)| (value.clone(), *p)))?;
        // Only means of several values may have four digits.
        let are_means = points.iter().any(|(value, example, _)| value != example);
        let most = if self.nature == Nature::Amount { 1 + i32::from(are_means) } else { 0 };
        let mut rough = (0..most).filter_map(disguised);
        rough.find(|rounded| self.is_close(rounded, &exact)).or_else(|| disguised(most))
    }

    /// Whether rounding has left the mean, and the chance of a tie if it matters, as they were.
    fn is_close(&self, rounded: &Distribution, exact: &Distribution) -> bool {
        let mean = |values: &Distribution, of: fn(f64) -> f64| -> f64 {
            values.outcomes().iter().map(|(value, p)| p * of(self.offset(value))).sum()
        };
        let ties =
            |values: &Distribution| -> f64 { values.outcomes().iter().map(|(_, p)| p * p).sum() };
        let is_ranked = self.decisions.iter().any(|decision| decision.role == Role::Rank);
        (mean(rounded, |x| x) - mean(exact, |x| x)).abs() <= MAX_DRIFT * mean(exact, f64::abs)
            && (!is_ranked || ties(rounded) - ties(exact) <= MAX_DRIFT)
    }

    /// Few enough values, each with a recorded one that meets the same conditions, and its weight.
    ///
    /// No mean is taken across a threshold, so each condition keeps its chance.
    fn summary(&self, values: &[(Scalar, f64)]) -> Vec<(Scalar, Scalar, f64)> {
        let weight = |values: &[(Scalar, f64)]| -> f64 { values.iter().map(|(_, w)| w).sum() };
        let weighed = |group: Vec<_>| Some((weight(&group), Distribution::in_full(group)?));
        let groups = Vec::from_iter(self.by_conditions(values).into_values().filter_map(weighed));
        let different: usize = groups.iter().map(|(_, group)| group.outcomes().len()).sum();
        let is_averaged = different > Distribution::MAX_POINTS
            && matches!(self.nature, Nature::Public | Nature::Amount | Nature::Time);

        let mut points = Vec::new();
        for (mass, group) in groups {
            let (outcomes, example) = (group.outcomes().iter(), group.quantile(0.5));
            if is_averaged && example.is_number() {
                let means = self.means(&group, mass / weight(values)).into_iter();
                points.extend(means.map(|(mean, p)| (mean, example.clone(), p * mass)));
            } else {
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

    /// `values` by the conditions that they meet. A model holds no NaN or infinity, so one of those
    /// goes with the finite values that are most like it.
    fn by_conditions(&self, values: &[(Scalar, f64)]) -> BTreeMap<Vec<bool>, Vec<(Scalar, f64)>> {
        let met = |value: &Scalar| {
            let conditions = self.decisions.iter().filter(|d| d.role == Role::Condition);
            Vec::from_iter(conditions.map(|decision| outcome(decision, value) != 0.0))
        };
        let (finite, undefined): (Vec<_>, Vec<_>) =
            values.iter().cloned().partition(|(value, _)| value.number().is_finite());
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        finite.into_iter().for_each(|point| groups.entry(met(&point.0)).or_default().push(point));
        for point in undefined {
            let own = met(&point.0);
            let differences =
                |other: &[bool]| Vec::from_iter(own.iter().zip(other).map(|(a, b)| a != b));
            if let Some((_, group)) = groups.iter_mut().min_by_key(|(other, _)| differences(other))
            {
                group.push(point);
            }
        }
        groups
    }

    /// A disguise for `value` that meets the conditions that `example` meets.
    fn like(&self, value: &Scalar, example: &Scalar, extra_digits: i32) -> Scalar {
        let digits = match self.nature {
            Nature::Text if self.all.mention(value.category()) => return value.clone(),
            Nature::Text => return self.stand_ins.text(value),
            _ if !value.is_number() || !value.number().is_finite() => return value.clone(),
            Nature::Unused => return Scalar::Number(least_of_size(value.number())),
            Nature::Id => return self.stand_ins.id(value),
            Nature::Public if value == example => return value.clone(),
            Nature::Public => f64::DIGITS as i32,
            Nature::Amount => self.digits + extra_digits,
            Nature::Time => TIME_DIGITS,
        };
        let wanted =
            |d: &Decision| outcome(d, if d.role == Role::Condition { example } else { value });
        let wanted =
            Vec::from_iter(self.decisions.iter().map(|decision| (decision, wanted(decision))));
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
