//! Writes own time, its spread, and its warm-up and stalls.

use crate::units::{number, percent, seconds};
use crate::{Expr, Rule, Stalls, WarmUp};

/// A step of own time: `work 2 ms`, or `stall 500 ms in 2% of cases`.
pub(super) fn caption(time: &Rule) -> String {
    let Some(chance) = time.stall_chance() else { return format!("work {}", time.as_time()) };
    let length = match time {
        Rule::Noisy { typical, ratio } => {
            format!("{} * ({typical}) s", number(ratio.mean() / chance))
        }
        Rule::Random(delays) => seconds(delays.mean() / chance),
        _ => time.as_time(),
    };
    format!("stall {length} in {} of cases", percent(chance))
}

impl Rule {
    /// The rule as `show` writes a time, with its unit.
    pub fn as_time(&self) -> String {
        match self {
            Self::Random(values) => seconds(values.mean()),
            Self::Noisy { typical: Expr::Number(typical), ratio } => {
                seconds(typical * ratio.mean())
            }
            Self::Exact(Expr::Number(exact)) => seconds(*exact),
            _ => format!("{self} s"),
        }
    }
}

/// The spread of a random time. That of a noisy time is among the remarks on its formula.
pub(super) fn spread(time: &Rule) -> Option<String> {
    let Rule::Random(values) = time else { return None };
    let [low, high] = [0.05, 0.95].map(|q| seconds(values.quantile(q).number()));
    (low != high).then(|| format!("90% within {low} to {high}"))
}

pub(super) fn warm_up(WarmUp { executions, seconds: extra }: WarmUp) -> String {
    let extra = seconds(extra);
    match executions {
        1 => format!("(warm-up, left out: the first execution took {extra} longer)"),
        _ => format!(
            "(warm-up, left out: the first {executions} executions took {extra} longer each)"
        ),
    }
}

pub(super) fn stalls(Stalls { share, seconds: lost, overhead }: Stalls) -> String {
    let [share, overhead] = [share, overhead].map(percent);
    let lost = seconds(lost);
    format!("(stalls: {share} of executions lost {lost}, or {overhead} on top of own time)")
}
