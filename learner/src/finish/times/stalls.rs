//! Finds the few times that a gap parts from all others, and describes them.

use seffer_model::{Distribution, Formula, Rule};
use seffer_proto::Scalar;

use super::tail::Tail;
use super::{LEAST_DELAY, Stretch, executions, total_weight};
use crate::tables::Slot;

/// With fewer rows, nothing is known to be rare.
const FEW_ROWS: usize = 50;
/// Slow rows in a greater share of the executions are part of the step's spread.
const RARE: f64 = 0.03;
/// A stall is at least so many times the usual, and so many times the slowest other row.
const FAR: f64 = 4.0;
const GAP: f64 = 2.0;
/// How often a step with a regular heavy tail is said to stall.
const FALSE_ALARMS: f64 = 0.002;
/// Stalls are taken to grow with their step if that makes them so much likelier, in nats.
const GROWTH_EVIDENCE: f64 = 2.0;

/// The stalls among `stretches`, in the order of the rows.
pub(super) fn find(stretches: &[Stretch]) -> Vec<Stretch> {
    if stretches.len() < FEW_ROWS {
        return Vec::new();
    }
    // A pause adds to a time, so it is no greater for hitting a short one.
    let mean = stretches.iter().map(|stretch| stretch.usual).sum::<f64>() / stretches.len() as f64;
    let slowness = |stretch: &Stretch| 1.0 + stretch.delay() / stretch.usual.max(mean);
    let mut slowest = stretches.to_vec();
    slowest.sort_by(|a, b| slowness(b).total_cmp(&slowness(a)));
    let factors: Vec<f64> = slowest.iter().map(|s| slowness(s).max(f64::EPSILON)).collect();

    let all = total_weight(stretches);
    let stand_apart = |&count: &usize| {
        let (least, rest, stalls) = (factors[count - 1], &factors[count..], &slowest[..count]);
        // These levels add up to `FALSE_ALARMS` over all counts.
        let level = FALSE_ALARMS / (count * (count + 1)) as f64;
        least >= FAR.max(GAP * rest[0])
            && Tail(rest).surprise_of_gap(count, least) > -libm::log(level)
            && (executions(stalls).len() == 1 || total_weight(stalls) <= RARE * all)
    };
    let count = (1..=stretches.len() / 20).rev().find(stand_apart).unwrap_or(0);
    slowest.truncate(count);
    slowest.retain(|stretch| stretch.delay() >= LEAST_DELAY);
    slowest.sort_by_key(|stretch| stretch.row);
    slowest
}

/// The time that stalls add to a step whose usual time is `rough`: mostly none.
///
/// A miss in a local cache costs the same whatever the request, while a garbage collection hits long
/// steps more often. So the time grows with the step only if the stalled rows are the long ones.
pub(super) fn formula(
    slot: &Slot,
    rough: &Formula,
    stalled: &[Stretch],
    steady: &[Stretch],
) -> Option<Formula> {
    let all = || stalled.iter().chain(steady);
    let mean = |of: &dyn Fn(&Stretch) -> f64| {
        all().map(|row| row.weight * of(row)).sum::<f64>()
            / all().map(|row| row.weight).sum::<f64>()
    };
    let delays = Distribution::of(stalled.iter().map(|s| (Scalar::Number(s.delay()), s.weight)))?;
    let weight = |rows: &[Stretch]| rows.iter().map(|row| row.weight).sum::<f64>();
    let chance = weight(stalled) / (weight(stalled) + weight(steady));
    let rare = |unit: f64| {
        let outcomes = delays.outcomes().iter();
        let outcomes =
            outcomes.map(|(delay, p)| (Scalar::Number(delay.number() / unit), p * chance));
        let none = (Scalar::Number(0.0), 1.0 - chance);
        Distribution::try_from(Vec::from_iter([none].into_iter().chain(outcomes))).ok()
    };

    let usual = mean(&|row| row.usual);
    let growth: f64 = stalled.iter().map(|row| libm::log(row.usual / usual)).sum();
    let rule = match rough.rule.expr() {
        Some(typical) if growth > GROWTH_EVIDENCE => {
            let unit = mean(&|row| slot.sheet.points[row.row].value(typical).number().max(0.0));
            Rule::Noisy { typical: typical.clone(), ratio: rare(unit)? }
        }
        _ => Rule::Random(rare(1.0)?),
    };
    let mut formula = Formula::from(rule);
    formula.evidence.rows = all().count() as u64;
    Some(formula)
}
