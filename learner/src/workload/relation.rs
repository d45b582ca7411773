//! Preserves what behaviours compute from several fields together, such as `from_id != to_id`.
//!
//! Fields are drawn independently, which would lose that. So within a class, all fields of a
//! relation but the last are fixed; these are its anchors. The last one is then placed relative to
//! them as it was in each recorded request:
//!
//! ```text
//! recorded (first, last)   (100, 103)  (500, 501)  (900, 903)
//! stored                   first = 500; last is 503 twice as often as 501
//! ```

use std::collections::BTreeSet;

use seffer_model::Rule;
use seffer_proto::{Scalar, Variable};

use super::class::Class;
use super::fields::Workload;
use super::rule_of;
use super::term::{Term, magnitude};
use crate::hash::{splitmix64, thinned};
use crate::postprocess::{Anonymiser, Decision, Role, Sensitivity};

/// Fields may be drawn independently if that moves no outcome by more than this share.
const TOLERANCE: f64 = 0.05;
/// Each row is combined with other rows this many times, to simulate independent draws.
const SHUFFLES: u64 = 8;
/// About this many elements are read at most.
const MAX_ROWS: usize = 8000;

/// Fields that decide something together.
pub(super) struct Relation<'w> {
    /// The anchors, and then the term that is drawn.
    pub(super) terms: Vec<Term<'w>>,
    /// The decisions that read these fields and no others.
    pub(super) decisions: Vec<Decision>,
}

/// The values of the terms in one request or element, with `None` where a field is not sent.
struct TermValues {
    values: Vec<Option<Scalar>>,
    weight: f64,
}

impl<'w> Relation<'w> {
    /// The relations that drawing each field alone would lose.
    pub(super) fn all(workload: &'w Workload) -> Vec<Self> {
        let whole = Class::of_all(workload.requests);
        let mut decisions = workload.decisions();
        // No single element settles these.
        decisions.retain(|decision| !matches!(decision.role, Role::Distinct | Role::Occurrence));
        let mut groups: Vec<BTreeSet<&Variable>> = Vec::new();
        for decision in decisions.iter().filter(|d| d.role != Role::Gap && d.variables().len() > 1)
        {
            let mut group = decision.variables();
            if Self::new(workload, &group, &[])
                .is_some_and(|pair| pair.loses(decision, &whole, workload))
            {
                let variables = decision.variables();
                group.extend(
                    groups.extract_if(.., |other| !other.is_disjoint(&variables)).flatten(),
                );
                groups.push(group);
            }
        }
        groups.iter().filter_map(|group| Self::new(workload, group, &decisions)).collect()
    }

    /// Returns `None` if the variables lie in lists that are not parallel.
    fn new(
        workload: &'w Workload,
        variables: &BTreeSet<&Variable>,
        decisions: &[Decision],
    ) -> Option<Self> {
        let mut terms: Vec<Term> =
            variables.iter().map(|typed| workload.term(typed)).collect::<Option<_>>()?;
        let lists: BTreeSet<_> = terms.iter().filter_map(|term| term.column.list).collect();
        if lists.len() > 1 {
            return None;
        }
        // A number that is compared with an id is an id too.
        if terms.iter().any(|term| term.anonymiser.sensitivity == Sensitivity::Id) {
            for Term { anonymiser, .. } in &mut terms {
                if matches!(anonymiser.sensitivity, Sensitivity::Amount | Sensitivity::Time) {
                    anonymiser.sensitivity = Sensitivity::Id;
                }
            }
        }
        // Elements, and fields that decide something alone, lose most by being fixed, so they go
        // last.
        let rank = |term: &Term| {
            let is_own = |d: &&Decision| d.variables() == BTreeSet::from([term.variable()]);
            let varies = term.range[0] < term.range[1];
            (varies, term.column.list.is_some(), decisions.iter().filter(is_own).count())
        };
        terms.sort_by(|a, b| rank(a).cmp(&rank(b)).then(a.range[1].total_cmp(&b.range[1])));
        let decisions =
            decisions.iter().filter(|decision| decision.variables().is_subset(variables));
        Some(Self { terms, decisions: decisions.cloned().collect() })
    }

    /// The terms that are fixed within a class.
    pub(super) fn anchors(&self) -> &[Term<'w>] {
        &self.terms[..self.terms.len() - 1]
    }

    /// Whether `decision` comes out differently when the values of different rows are put together.
    fn loses(&self, decision: &Decision, class: &Class, workload: &Workload) -> bool {
        let rows = self.rows(class, workload);
        let anonymised = |row: &TermValues| -> Vec<_> {
            let cells = self.terms.iter().zip(&row.values);
            cells.map(|(term, value)| value.as_ref().map(|v| term.anonymiser.value(v))).collect()
        };
        let anonymised: Vec<_> = rows.iter().map(anonymised).collect();
        let size = |values: &[Option<Scalar>]| self.outcome(decision, values).abs();
        let recorded = mean(rows.iter().map(|row| (size(&row.values), 1.0)));
        let shuffled = (0..SHUFFLES * rows.len() as u64).map(|nth| {
            let cell = |term: usize| {
                let row = if term == 0 { nth } else { splitmix64(term as u64, nth) };
                anonymised[(row % rows.len() as u64) as usize][term].clone()
            };
            (size(&(0..self.terms.len()).map(cell).collect::<Vec<_>>()), 1.0)
        });
        let scale =
            if decision.role == Role::Condition { recorded.min(1.0 - recorded) } else { recorded };
        (mean(shuffled) - recorded).abs() > TOLERANCE * scale
    }

    /// The rule of each term in `class`, whose members agree on the conditions among the anchors.
    pub(super) fn rules(&self, class: &Class, workload: &Workload) -> Vec<(&Variable, Rule)> {
        let rows = self.rows(class, workload);
        let Some(centre) = self.centre(&rows) else { return Vec::new() };
        let mut fixed: Vec<Option<Scalar>> = Vec::new();
        for _ in self.anchors() {
            let value =
                self.place(centre, &fixed).map(|value| self.anonymiser(&fixed).value(&value));
            fixed.push(value);
        }
        let last: Vec<_> =
            rows.iter().filter_map(|row| Some((self.place(row, &fixed)?, row.weight))).collect();
        let last = self.anonymiser(&fixed).distribution(&last).map(rule_of);
        let rules = fixed.into_iter().map(|value| Some(Rule::Exact(value?.into()))).chain([last]);
        let rules = self.terms.iter().zip(rules);
        rules.filter_map(|(term, rule)| Some((term.variable(), rule?))).collect()
    }

    fn rows(&self, class: &Class, workload: &Workload) -> Vec<TermValues> {
        let listed = self.terms.iter().map(|term| term.column).find(|column| column.list.is_some());
        let occurrences =
            class.occurrences(listed.unwrap_or(self.terms[0].column), workload.requests);
        let row = |(request, position, weight)| TermValues {
            values: self.terms.iter().map(|term| term.column.read(request, position)).collect(),
            weight,
        };
        thinned(occurrences.into_iter(), MAX_ROWS).map(row).collect()
    }

    /// The row whose anchors lie nearest to their means.
    fn centre<'r>(&self, rows: &'r [TermValues]) -> Option<&'r TermValues> {
        let number =
            |row: &TermValues, term: usize| row.values[term].as_ref().map_or(0.0, magnitude);
        let mean_of = |term| mean(rows.iter().map(|row| (number(row, term), row.weight)));
        let means: Vec<f64> = (0..self.anchors().len()).map(mean_of).collect();
        let distance = |row: &TermValues| -> f64 {
            let off = |(term, mean): (usize, &f64)| {
                let [min, max] = self.terms[term].range;
                let is_unsent = row.values[term].is_none();
                (number(row, term) - mean).abs() / (max - min).max(f64::MIN_POSITIVE)
                    + f64::from(is_unsent)
            };
            // Without `abs`, a NaN with its sign bit set would sort before every distance.
            means.iter().enumerate().map(off).sum::<f64>().abs()
        };
        rows.iter().min_by(|a, b| distance(a).total_cmp(&distance(b)))
    }

    /// The outcome of `decision` if the first terms have these `values`.
    fn outcome(&self, decision: &Decision, values: &[Option<Scalar>]) -> f64 {
        decision
            .outcome(&|variable: &Variable| self.value(variable, values).unwrap_or(Scalar::Unset))
    }

    /// The value of `variable`, if it is one of the first terms, which have these `values`.
    fn value(&self, variable: &Variable, values: &[Option<Scalar>]) -> Option<Scalar> {
        let (_, value) =
            self.terms.iter().zip(values).find(|(term, _)| term.variable() == variable)?;
        Some(value.clone().unwrap_or(Scalar::Unset))
    }

    /// The decisions whose last term is the one at `at`.
    fn settled_by(&self, at: usize) -> impl Iterator<Item = &Decision> {
        self.decisions.iter().filter(move |decision| {
            let variables = decision.variables();
            self.terms.iter().rposition(|term| variables.contains(term.variable())) == Some(at)
        })
    }

    /// The anonymiser of the next term after those that are `fixed`.
    fn anonymiser(&self, fixed: &[Option<Scalar>]) -> Anonymiser<'w> {
        let term = &self.terms[fixed.len()];
        let decisions = self.settled_by(fixed.len());
        let decisions = decisions.map(|d| d.with(|v| self.value(v, fixed).map(Into::into)));
        let earlier = self
            .terms
            .iter()
            .zip(fixed)
            .filter(|(term, _)| term.anonymiser.sensitivity.is_relative());
        match earlier.filter_map(|(_, value)| value.as_ref()).next() {
            // `place` has given it a surrogate, and there is nothing to round it against.
            None if term.anonymiser.sensitivity.is_relative() => term.anonymiser.exact(),
            origin => {
                term.anonymiser.relative_to(origin.unwrap_or(&Scalar::Unset), decisions.collect())
            }
        }
    }

    /// A value for the next term after the `fixed` ones that keeps the decisions of `row`.
    fn place(&self, row: &TermValues, fixed: &[Option<Scalar>]) -> Option<Scalar> {
        let at = fixed.len();
        let term = &self.terms[at];
        let own = row.values[at].as_ref()?;
        let wanted: Vec<_> =
            self.settled_by(at).map(|d| (d, self.outcome(d, &row.values))).collect();
        // Conditions matter most, then counts and differences, and last what would raise a doubt.
        let faults = |candidate: &Scalar| {
            let values = [fixed, &[Some(candidate.clone())]].concat();
            let mut faults = [0.0; 3];
            for (decision, wanted) in &wanted {
                let rank = match decision.role {
                    Role::Condition => 0,
                    Role::Count | Role::Difference => 1,
                    Role::Rank | Role::Distinct | Role::Occurrence | Role::Gap => 2,
                };
                faults[rank] += decision.error(self.outcome(decision, &values), *wanted);
            }
            let is_outside = !(term.range[0]..=term.range[1]).contains(&candidate.number());
            faults[2] += f64::from(is_outside && !term.anonymiser.sensitivity.is_relative());
            faults
        };
        let anchors =
            row.values.iter().zip(fixed).filter_map(|(old, new)| old.as_ref().zip(new.as_ref()));
        let mut best: Option<([f64; 3], Scalar)> = None;
        for candidate in term.candidates(own, &anchors.collect::<Vec<_>>()) {
            let faults = faults(&candidate);
            if faults == [0.0; 3] {
                return Some(candidate);
            } else if best.as_ref().is_none_or(|(least, _)| faults < *least) {
                best = Some((faults, candidate));
            }
        }
        best.map(|(_, candidate)| candidate)
    }
}

/// The weighted mean of the finite values.
pub(super) fn mean(values: impl Iterator<Item = (f64, f64)>) -> f64 {
    let finite = values.filter(|(value, _)| value.is_finite());
    let (sum, total) =
        finite.fold((0.0, 0.0), |(sum, total), (x, weight)| (sum + x * weight, total + weight));
    sum / total
}
