//! Writes a formula, and what a reader should know about its evidence.

use std::fmt;

use seffer_proto::Scalar;

use crate::units::{apart, count, number, percent};
use crate::{Distribution, Expr, Formula, Rule, Threshold};

/// More distinct numbers than this are written as a range.
const MAX_NUMBERS: usize = 3;
/// Only this many of the most likely categories are listed.
const MAX_CATEGORIES: usize = 4;

/// The rule in the formula language, with `chance(…)` and `random(…)` for what is unexplained.
impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exact(expr) | Self::Mostly { usually: expr, .. } => write!(f, "{expr}"),
            Self::Noisy { typical, .. } => write!(f, "about {typical}"),
            Self::Chance(chance) => write!(f, "chance({chance})"),
            Self::Random(values) => f.write_str(&random(values)),
        }
    }
}

fn random(values: &Distribution) -> String {
    let mut outcomes = values.outcomes().to_vec();
    match values.quantile(0.0) {
        only if outcomes.len() == 1 => Expr::from(only.clone()).to_string(),
        Scalar::Bool(_) => format!("chance({})", number(values.mean())),
        least if least.is_number() && outcomes.len() > MAX_NUMBERS => {
            let most = values.quantile(1.0);
            let [least, most, mean] = apart([least.number(), most.number(), values.mean()]);
            format!("random({least} to {most}, mean {mean})")
        }
        _ => {
            let more = if outcomes.len() > MAX_CATEGORIES { ", …" } else { "" };
            outcomes.sort_by(|a, b| b.1.total_cmp(&a.1));
            let likeliest = outcomes.into_iter().take(MAX_CATEGORIES);
            let texts = likeliest.map(|(value, p)| format!("{} {}", Expr::from(value), percent(p)));
            format!("random({}{more})", texts.collect::<Vec<_>>().join(", "))
        }
    }
}

impl Formula {
    /// What `show` says about the formula's evidence in the margin.
    pub fn remarks(&self) -> Vec<String> {
        let Self { rule, evidence } = self;
        let mut remarks = Vec::new();
        if evidence.is_overfit {
            remarks.push("may only memorise the recording".to_owned());
        }
        for threshold in &evidence.thresholds {
            // Between two neighbouring whole numbers there is nothing left to know.
            if threshold.above - threshold.below != 1.0 || threshold.below.fract() != 0.0 {
                let gap = gap(threshold, rule);
                let is_only = evidence.thresholds.len() == 1;
                remarks.push(if is_only { gap } else { format!("{} {gap}", threshold.input) });
            }
        }
        match rule {
            Rule::Mostly { share, .. } => {
                remarks.push(format!("in {} of {}", percent(*share), count(evidence.rows, "case")));
            }
            Rule::Noisy { ratio, .. } => {
                let [low, high] = [0.05, 0.95].map(|q| number(ratio.quantile(q).number()));
                remarks.push(format!("90% within {low} to {high} times that"));
            }
            Rule::Exact(_) | Rule::Chance(_) | Rule::Random(_) => {}
        }
        remarks
    }
}

/// The gap around a threshold, with enough digits to tell its ends from the constant in `rule`.
fn gap(&Threshold { below, above, .. }: &Threshold, rule: &Rule) -> String {
    let literals = rule.expr().into_iter().flat_map(Expr::subexpressions).filter_map(Expr::literal);
    let constant = literals.map(|literal| literal.number()).find(|x| (below..above).contains(x));
    let [below, _, above] = apart([below, constant.unwrap_or(below), above]);
    format!("between {below} and {above}")
}
