//! Rounds the recorded values in the evidence of a formula.

use seffer_model::{Evidence, Expr, Formula, Rule, Threshold};
use seffer_proto::{Aspect, Variable};

use super::rounding::{nearest, outwards, widened};
use crate::features::is_round;
use crate::features::naming::names_id;

/// Rounds the values that a formula was seen to have.
pub(super) fn round_results(formula: &mut Formula) {
    for [_, seen, given] in formula.evidence.sample.iter_mut().flat_map(|plot| &mut plot.points) {
        *seen = nearest(*seen);
        *given = nearest(*given);
    }
}

/// Rounds the recorded values of the inputs that are not public.
pub(super) fn round_inputs(formula: &mut Formula, is_public: &dyn Fn(&Expr) -> bool) {
    let Formula {
        rule, evidence: Evidence { ranges, thresholds, alternatives, sample, .. }, ..
    } = formula;
    if let Some(plot) = sample {
        if !is_public(&plot.input) {
            let gaps: Vec<_> = thresholds.iter().filter(|gap| gap.input == plot.input).collect();
            for [input, ..] in &mut plot.points {
                *input = on_its_side(*input, &gaps);
            }
        }
        // A curve's value would give its input away, to as many digits as it has.
        if matches!(rule, Rule::Noisy { typical, .. } if !is_public(typical)) {
            for [.., given] in &mut plot.points {
                *given = nearest(*given);
            }
        }
        plot.points.dedup();
    }
    sample.take_if(|plot| plot.points.iter().all(|point| point[0] == plot.points[0][0]));

    // Ids get surrogates, so their range would say nothing of the values that a model draws.
    let has_threshold = |input: &Expr| thresholds.iter().any(|gap| gap.input == *input);
    ranges.retain(|range| !is_named_id(&range.input) || has_threshold(&range.input));
    for range in ranges.iter_mut().filter(|range| !is_public(&range.input)) {
        (range.min, range.max) = outwards(range.min, range.max);
    }
    for gap in thresholds.iter_mut().filter(|gap| !is_public(&gap.input)) {
        (gap.below, gap.above) = widened(gap.below, gap.above);
    }
    // An alternative formula's own threshold may be a recorded value, and no behaviour needs it.
    let own = rule.expr().map(Expr::subexpressions).unwrap_or_default();
    let is_harmless = |part: &Expr| {
        own.contains(&part)
            || part.literal().is_none_or(|value| !value.is_number() || is_round(&value))
    };
    // A count is public, but a threshold inside it need not be, so each variable is judged alone.
    let reads_only_public =
        |other: &Expr| other.variables().into_iter().all(|it| is_public(&it.clone().into()));
    alternatives.retain(|other| {
        reads_only_public(other) || other.subexpressions().into_iter().all(is_harmless)
    });
}

fn is_named_id(input: &Expr) -> bool {
    matches!(input, Expr::Variable(Variable { path, aspect: Aspect::Value })
        if path.leaf().is_some_and(|name| names_id(name)))
}

/// Rounds `input`, but not into or across the gap around a threshold.
fn on_its_side(input: f64, gaps: &[&Threshold]) -> f64 {
    gaps.iter().fold(nearest(input), |rounded, gap| match widened(gap.below, gap.above) {
        (below, _) if input <= gap.below => rounded.min(below),
        (_, above) if input >= gap.above => rounded.max(above),
        _ => rounded,
    })
}
