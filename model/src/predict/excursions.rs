//! Notices where one run of a prediction leaves the evidence behind.

use std::collections::{BTreeMap, HashSet};

use seffer_proto::{OperationId, Scalar};

use crate::interpret::{Die, MAX_RECURSION};
use crate::units::{apart, count};
use crate::{Behaviour, Formula, Rule, Scope};

/// A drawn value may stray this share of a range past its ends before that is worth a word.
const SLACK: f64 = 0.05;

/// Where one run leaves the evidence behind.
#[derive(Default)]
pub(super) struct Excursions {
    /// The warnings, by what they are about.
    pub(super) texts: BTreeMap<String, String>,
    /// The parts of the evidence that have been warned of, which a long loop need not repeat.
    stated: HashSet<Die>,
}

impl Excursions {
    pub(super) fn check(&mut self, formula: &Formula, scope: &dyn Scope) {
        if formula.evidence.is_thin() && self.stated.insert(Die::of(&formula.evidence)) {
            self.texts.entry("thin evidence".to_owned()).or_insert_with(|| {
                format!(
                    "a step on this request's way was seen in only {}; record more such requests",
                    count(formula.evidence.rows, "case")
                )
            });
        }
        for range in &formula.evidence.ranges {
            let value = range.input.evaluate(scope).number();
            let slack = SLACK * (range.max - range.min);
            if (value < range.min - slack || value > range.max + slack)
                && self.stated.insert(Die::of(range))
            {
                self.texts.entry(format!("range of {}", range.input)).or_insert_with(|| {
                    let [value, min, max] = apart([value, range.min, range.max]);
                    format!(
                        "{} = {value} lies outside the recorded {min} to {max}, so this is an \
                         extrapolation; record such requests to be sure",
                        range.input,
                    )
                });
            }
        }
        for threshold in &formula.evidence.thresholds {
            if let Some(value) = threshold.holds(scope)
                && self.stated.insert(Die::of(threshold))
            {
                self.texts.entry(format!("threshold on {}", threshold.input)).or_insert_with(
                    || {
                        let [value, below, above] =
                            apart([value, threshold.below, threshold.above]);
                        format!(
                            "{} = {value} could be on either side of a threshold that lies between \
                         {below} and {above}; record requests in between to narrow it",
                            threshold.input,
                        )
                    },
                );
            }
        }
    }

    /// Warns if a formula that fits the recording equally well gives another value here.
    pub(super) fn check_rivals(&mut self, formula: &Formula, scope: &dyn Scope, is_asked: bool) {
        let Rule::Exact(expr) = &formula.rule else { return };
        for rival in &formula.evidence.rivals {
            // A model does not hold the values that only a rival reads, but a question may.
            let is_known = || {
                let is_given = |read| is_asked && scope.read(read) != Scalar::Unset;
                rival.variables().into_iter().all(|v| expr.variables().contains(&v) || is_given(v))
            };
            if !rival.evaluate(scope).same(&expr.evaluate(scope))
                && is_known()
                && self.stated.insert(Die::of(&formula.rule))
            {
                self.texts.entry(format!("two formulas {expr}")).or_insert_with(|| {
                    format!(
                        "`{expr}` and `{rival}` both fit the recording, and differ for this \
                         request; record such requests to tell them apart"
                    )
                });
            }
        }
    }

    pub(super) fn enter(&mut self, behaviour: &Behaviour, scope: &dyn Scope) {
        // Each class has the ranges of all.
        if let Some(class) = behaviour.requests.first() {
            class.request.formulas().for_each(|formula| self.check(formula, scope));
        }
    }

    pub(super) fn cut_off(&mut self, operation: &OperationId) {
        let text = format!(
            "{} calls itself; calls more than {MAX_RECURSION} rounds deep are not counted",
            operation.method
        );
        self.texts.insert(text.clone(), text);
    }
}
