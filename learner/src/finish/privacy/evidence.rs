//! Rounds the recorded values in the evidence of a formula.

use seffer_model::{Evidence, Expr, Formula, Rule, Threshold};

use super::rounding::{nearest, outwards, widened};
use crate::tables::is_round;

/// Rounds the values that a formula was seen to have.
pub(super) fn round_results(formula: &mut Formula) {
    for [_, seen, given] in formula.evidence.sample.iter_mut().flat_map(|plot| &mut plot.points) {
        (*seen, *given) = (nearest(*seen), nearest(*given));
    }
}

/// Rounds the values of the inputs, but for those that are public.
pub(super) fn round_inputs(formula: &mut Formula, is_public: &dyn Fn(&Expr) -> bool) {
    let Formula { rule, evidence: Evidence { ranges, thresholds, rivals, sample, .. }, .. } =
        formula;
    if let Some(plot) = sample {
        if !is_public(&plot.input) {
            let gaps = Vec::from_iter(thresholds.iter().filter(|gap| gap.input == plot.input));
            plot.points.iter_mut().for_each(|[input, ..]| *input = on_its_side(*input, &gaps));
        }
        // A curve gives its input away, to as many digits as it has.
        if matches!(rule, Rule::Noisy { typical, .. } if !is_public(typical)) {
            plot.points.iter_mut().for_each(|[.., given]| *given = nearest(*given));
        }
        plot.points.dedup();
    }
    sample.take_if(|plot| plot.points.iter().all(|point| point[0] == plot.points[0][0]));

    for range in ranges.iter_mut().filter(|range| !is_public(&range.input)) {
        (range.min, range.max) = outwards(range.min, range.max);
    }
    for gap in thresholds.iter_mut().filter(|gap| !is_public(&gap.input)) {
        (gap.below, gap.above) = widened(gap.below, gap.above);
    }
    // No behaviour needs a rival's own threshold, which may be a recorded value.
    let own = rule.expr().map(Expr::parts).unwrap_or_default();
    let is_harmless = |part: &Expr| {
        own.contains(&part)
            || part.literal().is_none_or(|value| !value.is_number() || is_round(&value))
    };
    rivals.retain(|rival| is_public(rival) || rival.parts().into_iter().all(is_harmless));
}

/// `input` rounded, but not into or across a gap.
fn on_its_side(input: f64, gaps: &[&Threshold]) -> f64 {
    gaps.iter().fold(nearest(input), |rounded, gap| match widened(gap.below, gap.above) {
        (below, _) if input <= gap.below => rounded.min(below),
        (_, above) if input >= gap.above => rounded.max(above),
        _ => rounded,
    })
}
