//! Keeps what behaviours work out from several fields together, as in `from_id != to_id`.
//!
//! Fields are drawn one by one. So within a class all fields of a relation but the last are fixed,
//! and the last is set off from them as each recorded request had it.

use std::collections::BTreeSet;

use seffer_model::Rule;
use seffer_proto::{Scalar, Variable};

use super::candidates::candidates;
use super::class::{Class, Column};
use super::describe::{Workload, rule_of};
use crate::execution::scramble;
use crate::finish::decisions::{Decision, Role};
use crate::finish::privacy::{Disguise, Nature};

/// Drawing fields alone will do if no outcome moves by more than this share.
const TOLERANCE: f64 = 0.05;
/// So many times each row is put together with others, to see what drawing alone gives.
const SHUFFLES: u64 = 8;
/// About the most elements that are read.
const MAX_ROWS: usize = 8000;

/// Fields that decide something together.
pub(super) struct Relation<'w> {
    /// The last is the one that is drawn.
    pub(super) terms: Vec<Term<'w>>,
    /// All that read these fields and no others.
    pub(super) decisions: Vec<Decision>,
}

#[derive(Clone)]
pub(super) struct Term<'w> {
    pub(super) column: Column<'w>,
    pub(super) disguise: Disguise<'w>,
    /// The least and the greatest recorded value.
    pub(super) range: [f64; 2],
}

/// The values of the terms in one request, or at one element; none where a field is not sent.
struct Row {
    values: Vec<Option<Scalar>>,
    weight: f64,
}

impl Term<'_> {
    pub(super) fn variable(&self) -> &Variable {
        &self.column.figure.variable
    }
}

impl<'w> Relation<'w> {
    /// The relations that drawing each field alone would lose.
    pub(super) fn all(workload: &'w Workload) -> Vec<Self> {
        let (whole, decisions) = (Class::of_all(workload.requests), workload.decisions());
        let mut groups: Vec<BTreeSet<&Variable>> = Vec::new();
        for decision in decisions.iter().filter(|d| d.role != Role::Gap && d.variables().len() > 1)
        {
            let mut group = decision.variables();
            if Self::new(workload, &group, &[])
                .is_some_and(|pair| pair.loses(decision, &whole, workload))
            {
                group.extend(
                    groups
                        .extract_if(.., |other| !other.is_disjoint(&decision.variables()))
                        .flatten(),
                );
                groups.push(group);
            }
        }
        groups.iter().filter_map(|group| Self::new(workload, group, &decisions)).collect()
    }

    /// None if the figures lie in lists that do not run side by side.
    fn new(
        workload: &'w Workload,
        figures: &BTreeSet<&Variable>,
        decisions: &[Decision],
    ) -> Option<Self> {
        let mut terms: Vec<Term> =
            figures.iter().map(|figure| workload.term(figure)).collect::<Option<_>>()?;
        if BTreeSet::from_iter(terms.iter().filter_map(|term| term.column.list)).len() > 1 {
            return None;
        }
        // What is compared with an id is one.
        if terms.iter().any(|term| term.disguise.nature == Nature::Id) {
            let amounts = terms
                .iter_mut()
                .filter(|term| matches!(term.disguise.nature, Nature::Amount | Nature::Time));
            amounts.for_each(|term| term.disguise.nature = Nature::Id);
        }
        // Elements, and fields that decide something alone, lose most by being fixed.
        let rank = |term: &Term| {
            let is_own = |d: &&Decision| d.variables() == BTreeSet::from([term.variable()]);
            (
                term.range[0] < term.range[1],
                term.column.list.is_some(),
                decisions.iter().filter(is_own).count(),
            )
        };
        terms.sort_by(|a, b| rank(a).cmp(&rank(b)).then(a.range[1].total_cmp(&b.range[1])));
        let decisions = decisions.iter().filter(|decision| decision.variables().is_subset(figures));
        Some(Self { terms, decisions: decisions.cloned().collect() })
    }

    /// The terms that are fixed within a class.
    pub(super) fn anchors(&self) -> &[Term<'w>] {
        &self.terms[..self.terms.len() - 1]
    }

    /// Whether `decision` comes out differently when the values of different rows are put together.
    fn loses(&self, decision: &Decision, class: &Class, workload: &Workload) -> bool {
        let rows = self.rows(class, workload);
        let disguised = |row: &Row| {
            let cells = self.terms.iter().zip(&row.values);
            Vec::from_iter(
                cells.map(|(term, value)| value.as_ref().map(|v| term.disguise.value(v))),
            )
        };
        let disguised = Vec::from_iter(rows.iter().map(disguised));
        let size = |values: &[Option<Scalar>]| self.outcome(decision, values).abs();
        let recorded = mean(rows.iter().map(|row| (size(&row.values), 1.0)));
        let shuffled = (0..SHUFFLES * rows.len() as u64).map(|nth| {
            let cell = |term: usize| {
                let row = if term == 0 { nth } else { scramble(term as u64, nth) };
                disguised[(row % rows.len() as u64) as usize][term].clone()
            };
            (size(&Vec::from_iter((0..self.terms.len()).map(cell))), 1.0)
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
                self.set_off(centre, &fixed).map(|value| self.disguise(&fixed).value(&value));
            fixed.push(value);
        }
        let last = Vec::from_iter(
            rows.iter().filter_map(|row| Some((self.set_off(row, &fixed)?, row.weight))),
        );
        let last = self.disguise(&fixed).distribution(&last).map(rule_of);
        let rules = fixed.into_iter().map(|value| Some(Rule::Exact(value?.into()))).chain([last]);
        self.terms
            .iter()
            .zip(rules)
            .filter_map(|(term, rule)| Some((term.variable(), rule?)))
            .collect()
    }

    fn rows(&self, class: &Class, workload: &Workload) -> Vec<Row> {
        let listed = self.terms.iter().map(|term| term.column).find(|column| column.list.is_some());
        let places = class.places(listed.unwrap_or(self.terms[0].column), workload.requests);
        let stride = places.len().div_ceil(MAX_ROWS).max(1) as u64;
        let kept =
            places.into_iter().zip(0..).filter(|(_, nth)| scramble(0, *nth).is_multiple_of(stride));
        let row = |((request, position, weight), _)| Row {
            values: self.terms.iter().map(|term| term.column.read(request, position)).collect(),
            weight,
        };
        kept.map(row).collect()
    }

    /// The row whose anchors lie nearest to their means.
    fn centre<'r>(&self, rows: &'r [Row]) -> Option<&'r Row> {
        let number = |row: &Row, term: usize| row.values[term].as_ref().map_or(0.0, Scalar::number);
        let means = (0..self.anchors().len())
            .map(|term| mean(rows.iter().map(|row| (number(row, term), row.weight))));
        let means = Vec::from_iter(means);
        let distance = |row: &Row| -> f64 {
            let off = |(term, mean): (usize, &f64)| {
                let [min, max] = self.terms[term].range;
                let is_unsent = row.values[term].is_none();
                (number(row, term) - mean).abs() / (max - min).max(f64::MIN_POSITIVE)
                    + f64::from(is_unsent)
            };
            // A NaN would be the least of all if it kept its sign.
            means.iter().enumerate().map(off).sum::<f64>().abs()
        };
        rows.iter().min_by(|a, b| distance(a).total_cmp(&distance(b)))
    }

    /// The outcome where the first terms have these values.
    fn outcome(&self, decision: &Decision, values: &[Option<Scalar>]) -> f64 {
        decision
            .outcome(&|variable: &Variable| self.value(variable, values).unwrap_or(Scalar::Unset))
    }

    /// None unless `variable` is one of the first terms, which have these values.
    fn value(&self, variable: &Variable, values: &[Option<Scalar>]) -> Option<Scalar> {
        let (_, value) =
            self.terms.iter().zip(values).find(|(term, _)| term.variable() == variable)?;
        Some(value.clone().unwrap_or(Scalar::Unset))
    }

    /// The decisions that the term at `at` is the last to have a say in.
    fn settled_by(&self, at: usize) -> impl Iterator<Item = &Decision> {
        self.decisions.iter().filter(move |decision| {
            let variables = decision.variables();
            self.terms.iter().rposition(|term| variables.contains(term.variable())) == Some(at)
        })
    }

    /// The disguise of the term after those that are `fixed`.
    fn disguise(&self, fixed: &[Option<Scalar>]) -> Disguise<'w> {
        let (at, term) = (fixed.len(), &self.terms[fixed.len()]);
        let decisions =
            self.settled_by(at).map(|d| d.with(|v| self.value(v, fixed).map(Into::into)));
        let earlier =
            self.terms.iter().zip(fixed).filter(|(term, _)| term.disguise.nature.is_relative());
        match earlier.filter_map(|(_, value)| value.as_ref()).next() {
            // `set_off` has given it a stand-in, and there is nothing to round it against.
            None if term.disguise.nature.is_relative() => term.disguise.exact(),
            origin => term.disguise.beside(origin.unwrap_or(&Scalar::Unset), decisions.collect()),
        }
    }

    /// A value for the term after those that are `fixed`, with which things are decided as in `row`.
    fn set_off(&self, row: &Row, fixed: &[Option<Scalar>]) -> Option<Scalar> {
        let (at, term) = (fixed.len(), &self.terms[fixed.len()]);
        let own = row.values[at].as_ref()?;
        let wanted = Vec::from_iter(self.settled_by(at).map(|d| (d, self.outcome(d, &row.values))));
        // Conditions matter most, then counts and differences, then not to raise a doubt.
        let faults = |candidate: &Scalar| {
            let (values, mut faults) = ([fixed, &[Some(candidate.clone())]].concat(), [0.0; 3]);
            for (decision, wanted) in &wanted {
                let rank = match decision.role {
                    Role::Condition => 0,
                    Role::Count | Role::Difference => 1,
                    Role::Rank | Role::Gap => 2,
                };
                faults[rank] += decision.error(self.outcome(decision, &values), *wanted);
            }
            let is_outside = !(term.range[0]..=term.range[1]).contains(&candidate.number());
            faults[2] += f64::from(is_outside && !term.disguise.nature.is_relative());
            faults
        };
        let anchors =
            row.values.iter().zip(fixed).filter_map(|(old, new)| old.as_ref().zip(new.as_ref()));
        let mut best = None::<([f64; 3], Scalar)>;
        for candidate in candidates(term, own, &Vec::from_iter(anchors)) {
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
