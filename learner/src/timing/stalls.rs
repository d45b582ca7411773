//! Finds stalls: the few slowest rows, if a gap separates them from all others that even a heavy
//! tail would seldom leave.

use seffer_model::{Distribution, Formula, Rule};
use seffer_proto::Scalar;

use super::tail::surprise_of_gap;
use super::{LEAST_DELAY, OwnTime, executions, total_weight};
use crate::features::Hole;

/// With fewer rows than this, nothing is known to be rare.
const FEW_ROWS: usize = 50;
/// If a greater share of the executions is slow, that is the step's normal spread and no stall.
const RARE: f64 = 0.03;
/// A stall takes at least `FAR` times the usual time, and `GAP` times that of any other row.
const FAR: f64 = 4.0;
const GAP: f64 = 2.0;
/// The chance that a step with a regular heavy tail is said to stall.
const FALSE_ALARMS: f64 = 0.002;
/// Stalls are taken to grow with their step if that raises their log-likelihood by this many nats.
const GROWTH_EVIDENCE: f64 = 2.0;

/// The stalls among `times`, in the order of the rows.
pub(super) fn find(times: &[OwnTime]) -> Vec<OwnTime> {
    if times.len() < FEW_ROWS {
        return Vec::new();
    }
    // A pause adds to a time, so a short step's delay is measured against the mean step.
    let mean = times.iter().map(|time| time.usual).sum::<f64>() / times.len() as f64;
    let slowness = |time: &OwnTime| 1.0 + time.delay() / time.usual.max(mean);
    let mut slowest = times.to_vec();
    slowest.sort_by(|a, b| slowness(b).total_cmp(&slowness(a)));
    let factors: Vec<f64> = slowest.iter().map(|s| slowness(s).max(f64::EPSILON)).collect();

    let all = total_weight(times);
    let stand_apart = |&count: &usize| {
        let (least, rest) = (factors[count - 1], &factors[count..]);
        let stalls = &slowest[..count];
        // These significance levels add up to `FALSE_ALARMS` over all counts.
        let level = FALSE_ALARMS / (count * (count + 1)) as f64;
        least >= FAR.max(GAP * rest[0])
            && surprise_of_gap(rest, count, least) > -libm::log(level)
            && (executions(stalls).len() == 1 || total_weight(stalls) <= RARE * all)
    };
    let count = (1..=times.len() / 20).rev().find(stand_apart).unwrap_or(0);
    slowest.truncate(count);
    slowest.retain(|time| time.delay() >= LEAST_DELAY);
    slowest.sort_by_key(|time| time.index);
    slowest
}

/// The formula for the time, mostly 0, that stalls add to a step whose usual time is `rough`.
///
/// A miss in a local cache costs the same whatever the request, while a garbage collection hits
/// long steps more often. So the time grows with the step only if the stalled rows are the long
/// ones.
pub(super) fn formula(
    hole: &Hole,
    rough: &Formula,
    stalled: &[OwnTime],
    steady: &[OwnTime],
) -> Option<Formula> {
    let all = || stalled.iter().chain(steady);
    let mean = |of: &dyn Fn(&OwnTime) -> f64| {
        all().map(|time| time.weight * of(time)).sum::<f64>()
            / all().map(|time| time.weight).sum::<f64>()
    };
    let delays = Distribution::of(stalled.iter().map(|s| (Scalar::Number(s.delay()), s.weight)))?;
    let weight = |rows: &[OwnTime]| rows.iter().map(|time| time.weight).sum::<f64>();
    let chance = weight(stalled) / (weight(stalled) + weight(steady));
    let rare = |unit: f64| {
        let outcomes = delays.outcomes().iter();
        let outcomes =
            outcomes.map(|(delay, p)| (Scalar::Number(delay.number() / unit), p * chance));
        let none = (Scalar::Number(0.0), 1.0 - chance);
        Distribution::try_from([none].into_iter().chain(outcomes).collect::<Vec<_>>()).ok()
    };

    let usual = mean(&|time| time.usual);
    let growth: f64 = stalled.iter().map(|time| libm::log(time.usual / usual)).sum();
    let rule = match rough.rule.expr() {
        Some(typical) if growth > GROWTH_EVIDENCE => {
            let unit = mean(&|time| hole.table.rows[time.index].value(typical).number().max(0.0));
            Rule::Noisy { typical: typical.clone(), ratio: rare(unit)? }
        }
        _ => Rule::Random(rare(1.0)?),
    };
    let mut formula = Formula::from(rule);
    formula.evidence.rows = all().count() as u64;
    Some(formula)
}
