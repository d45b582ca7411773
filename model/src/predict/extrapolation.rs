//! Notices where one run of a prediction goes beyond the model's evidence.

use std::collections::{BTreeMap, HashSet};

use seffer_proto::{OperationId, Scalar, Variable};

use crate::interpret::MAX_RECURSION;
use crate::units::{apart, count};
use crate::{
    Aggregation, Behaviour, Expr, FeatureRange, Formula, Rule, Scope, Threshold, TotalLimit,
};

/// A value may lie outside a recorded range by this share of its width without a warning.
const SLACK: f64 = 0.05;

#[derive(Default)]
pub(super) struct Extrapolations {
    /// The first warning on each subject.
    pub(super) warnings: BTreeMap<String, String>,
    /// The addresses of the parts of the evidence that have raised a warning. They save a long loop
    /// from formatting the same text again and again.
    reported: HashSet<usize>,
}

impl Extrapolations {
    /// Whether `part` of the evidence raises its first warning.
    fn is_first<T>(&mut self, part: &T) -> bool {
        self.reported.insert(std::ptr::from_ref(part).addr())
    }

    /// Warns of thin evidence, and of values outside a recorded range or in a threshold's gap.
    pub(super) fn check(&mut self, formula: &Formula, scope: &dyn Scope) {
        let evidence = &formula.evidence;
        if evidence.is_thin() && self.is_first(evidence) {
            self.warnings.entry("thin evidence".to_owned()).or_insert(format!(
                "a step on this request's path was seen in only {}; record more such requests",
                count(evidence.rows, "case")
            ));
        }
        for range @ FeatureRange { input, min, max } in &evidence.ranges {
            let slack = SLACK * (max - min);
            if let Some(value) = formula.value_outside(input, [min - slack, max + slack], scope)
                && self.is_first(range)
            {
                let [value, min, max] = apart([value, *min, *max]);
                self.warnings.entry(format!("range of {input}")).or_insert(format!(
                    "{input} = {value} lies outside the recorded {min} to {max}, so this is an \
                     extrapolation; record such requests to be sure"
                ));
            }
        }
        for threshold in &evidence.thresholds {
            if let Some(value) = formula.value_in_gap(threshold, scope) {
                self.warn_of_gap("", threshold, value);
            }
        }
    }

    /// Warns if the `total` of a batch could be on either side of its limit.
    pub(super) fn check_total(&mut self, limit: &TotalLimit, total: f64) {
        if let Some(gap) = limit.gap_around(total) {
            self.warn_of_gap("a batch's ", gap, total);
        }
    }

    fn warn_of_gap(&mut self, prefix: &str, gap: &Threshold, value: f64) {
        if self.is_first(gap) {
            let input = &gap.input;
            let [value, below, above] = apart([value, gap.below, gap.above]);
            self.warnings.entry(format!("threshold on {prefix}{input}")).or_insert(format!(
                "{prefix}{input} = {value} could be on either side of a threshold that lies between \
                 {below} and {above}; record requests in between to narrow it"
            ));
        }
    }

    /// Warns if an expression that fits the recording equally well gives another value here.
    /// `is_entry` says that the formula belongs to the operation that is asked about.
    pub(super) fn check_alternatives(
        &mut self,
        formula: &Formula,
        scope: &dyn Scope,
        is_entry: bool,
    ) {
        let Rule::Exact(expr) = &formula.rule else { return };
        // A model lacks the variables that only an alternative reads, but a question may give them.
        let is_known = |variable| {
            expr.variables().contains(&variable) || is_entry && is_given(variable, scope)
        };
        for other in &formula.evidence.alternatives {
            if !other.evaluate(scope).loosely_equals(&expr.evaluate(scope))
                && other.variables().into_iter().all(is_known)
                && self.is_first(&formula.rule)
            {
                self.warnings.entry(format!("two formulas {expr}")).or_insert(format!(
                    "`{expr}` and `{other}` both fit the recording, and differ for this request; \
                     record such requests to tell them apart"
                ));
            }
        }
    }

    /// Checks the request in `scope` against the ranges of the behaviour's recorded requests.
    pub(super) fn check_request(&mut self, behaviour: &Behaviour, scope: &dyn Scope) {
        // One class will do, as each has the ranges of all.
        for formula in behaviour.requests.iter().take(1).flat_map(|class| class.request.formulas())
        {
            self.check(formula, scope);
        }
    }

    pub(super) fn cut_off(&mut self, operation: &OperationId) {
        let text = format!(
            "{} calls itself; calls more than {MAX_RECURSION} levels deep are not counted",
            operation.method
        );
        self.warnings.insert(text.clone(), text);
    }
}

/// Whether `variable` is set in `scope`, either there or in the first element of its list.
fn is_given(variable: &Variable, scope: &dyn Scope) -> bool {
    let first = || Expr::aggregate(Aggregation::First, variable.clone().into(), None);
    scope.read(variable) != Scalar::Unset || first().evaluate(scope) != Scalar::Unset
}
