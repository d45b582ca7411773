//! Writes own time, its spread, and its warm-up and stalls.

use super::rule;
use super::units::{number, percent, seconds};
use crate::{Behaviour, Expr, Rule, Stalls, WarmUp};

/// A step of own time: `work 2 ms`, or `stall 500 ms in 2% of cases`.
pub(super) fn caption(time: &Rule) -> String {
    let Some(chance) = time.stall_chance() else { return format!("work {}", text(time)) };
    let length = match time {
        Rule::Noisy { typical, ratio } => {
            format!("{} * ({typical}) s", number(ratio.mean() / chance))
        }
        Rule::Random(delays) => seconds(delays.mean() / chance),
        _ => text(time),
    };
    format!("stall {length} in {} of cases", percent(chance))
}

/// A time, with its unit.
pub(super) fn text(time: &Rule) -> String {
    match time {
        Rule::Random(values) => seconds(values.mean()),
        Rule::Noisy { typical: Expr::Number(typical), ratio } => seconds(typical * ratio.mean()),
        Rule::Exact(Expr::Number(exact)) => seconds(*exact),
        _ => format!("{} s", rule::text(time)),
    }
}

/// The spread of a time that is written as its mean. A formula's is among its own remarks.
pub(super) fn spread(time: &Rule) -> Option<String> {
    let Rule::Random(values) = time else { return None };
    let [low, high] = [0.05, 0.95].map(|q| seconds(values.quantile(q).number()));
    (low != high).then(|| format!("90% within {low} to {high}"))
}

/// A remark each on the warm-up and the stalls, if there were any.
pub(super) fn slowdowns(behaviour: &Behaviour) -> impl Iterator<Item = String> {
    let warm_up = behaviour.warm_up.map(|WarmUp { executions, seconds: extra }| match executions {
        1 => format!("(warm-up, left out: the first execution took {} longer)", seconds(extra)),
        _ => format!(
            "(warm-up, left out: the first {executions} executions took {} longer each)",
            seconds(extra)
        ),
    });
    let stalls = behaviour.stalls.map(|Stalls { share, seconds: lost, overhead }| {
        let (share, lost, overhead) = (percent(share), seconds(lost), percent(overhead));
        format!("(stalls: {share} of executions lost {lost}, or {overhead} on top of own time)")
    });
    warm_up.into_iter().chain(stalls)
}
