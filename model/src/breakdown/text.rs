//! A breakdown by components, in whole percentages.

use std::collections::BTreeMap;
use std::fmt;

use seffer_proto::Name;

use super::Breakdown;
use crate::units::seconds;

/// The text names this many components at most, and sums up the others.
const MAX_COMPONENTS: usize = 8;

/// One part of a response time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    /// The calls of one component.
    Callee(Name),
    /// The operation's own time.
    Own,
    /// The transit time of its calls.
    Transit,
    /// The time in queues.
    Waiting,
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Callee(component) => component,
            Self::Own => "own",
            Self::Transit => "transit",
            Self::Waiting => "waiting",
        })
    }
}

impl Breakdown {
    /// The parts that take any time, with their seconds, the longest first.
    pub fn parts(&self) -> Vec<(Part, f64)> {
        let mut components: BTreeMap<&Name, f64> = BTreeMap::new();
        for (callee, seconds) in &self.callees {
            *components.entry(&callee.component).or_default() += seconds;
        }
        let callees = components.into_iter().map(|(name, time)| (Part::Callee(name.clone()), time));
        let others =
            [(Part::Own, self.own), (Part::Transit, self.transit), (Part::Waiting, self.waiting)];
        let mut parts: Vec<_> = callees.chain(others).filter(|(_, time)| *time > 0.0).collect();
        parts.sort_by(|a, b| b.1.total_cmp(&a.1));
        parts
    }

    /// `Db 62%, Labels 24%, own 14%`. The percentages add up to 100, and none is 0.
    pub fn shares(&self) -> String {
        let mut named = Vec::new();
        let mut components = 0;
        let mut unnamed = 0.0;
        for (part, seconds) in self.parts() {
            components += usize::from(matches!(part, Part::Callee(_)));
            match part {
                Part::Callee(_) if components > MAX_COMPONENTS => unnamed += seconds,
                _ => named.push((part.to_string(), seconds)),
            }
        }
        if unnamed > 0.0 {
            named.push(("other callees".to_owned(), unnamed));
        }
        let percentages = whole_percentages(&Vec::from_iter(named.iter().map(|(_, time)| *time)));
        let shown = named.iter().zip(percentages).filter(|(_, percentage)| *percentage > 0);
        let texts = shown.map(|((name, _), percentage)| format!("{name} {percentage}%"));
        texts.collect::<Vec<_>>().join(", ")
    }
}

/// `41 ms: Db 62%, Labels 24%, own 14%`
impl fmt::Display for Breakdown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let total = seconds(self.seconds());
        match self.shares() {
            shares if shares.is_empty() => f.write_str(&total),
            shares => write!(f, "{total}: {shares}"),
        }
    }
}

/// Each value's share of their sum, rounded by the largest remainder method to add up to 100.
fn whole_percentages(values: &[f64]) -> Vec<usize> {
    let sum: f64 = values.iter().sum();
    let exact: Vec<f64> = values.iter().map(|value| 100.0 * value / sum).collect();
    let mut whole: Vec<usize> = exact.iter().map(|percentage| *percentage as usize).collect();
    let mut by_remainder: Vec<usize> = (0..values.len()).collect();
    by_remainder.sort_by(|a, b| exact[*b].fract().total_cmp(&exact[*a].fract()));
    let missing = 100usize.saturating_sub(whole.iter().sum());
    for at in by_remainder.into_iter().take(missing) {
        whole[at] += 1;
    }
    whole
}
