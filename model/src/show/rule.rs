//! Writes a formula, and what a reader should know of its evidence.

use seffer_proto::Scalar;

use super::units::{apart, count, number, percent};
use crate::{Assignment, Distribution, Expr, Formula, Rule, Threshold};

/// The rule in the formula language, with `chance(…)` and `random(…)` for what is unexplained.
pub(super) fn text(rule: &Rule) -> String {
    match rule {
        Rule::Exact(expr) | Rule::Mostly { usually: expr, .. } => expr.to_string(),
        Rule::Noisy { typical, .. } => format!("about {typical}"),
        Rule::Chance(chance) => format!("chance({chance})"),
        Rule::Random(values) => random(values),
    }
}

impl std::fmt::Display for Rule {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&text(self))
    }
}

fn random(values: &Distribution) -> String {
    let mut outcomes = values.outcomes().to_vec();
    let (least, most) = (values.quantile(0.0), values.quantile(1.0));
    match least {
        _ if outcomes.len() == 1 => Expr::from(least.clone()).to_string(),
        Scalar::Bool(_) => format!("chance({})", number(values.mean())),
        _ if least.is_number() && outcomes.len() > 3 => {
            let [least, most, mean] = apart([least.number(), most.number(), values.mean()]);
            format!("random({least} to {most}, mean {mean})")
        }
        _ => {
            outcomes.sort_by(|a, b| b.1.total_cmp(&a.1));
            let shown = outcomes.iter().take(4);
            let shown: Vec<_> = shown
                .map(|(value, p)| format!("{} {}", Expr::from(value.clone()), percent(*p)))
                .collect();
            format!("random({}{})", shown.join(", "), if outcomes.len() > 4 { ", …" } else { "" })
        }
    }
}

pub(super) fn assignment(assignment: &Assignment) -> String {
    let value = match &assignment.value.rule {
        rule if assignment.stand_in && rule.is_independent() => "(not kept)".into(),
        Rule::Exact(expr) if assignment.stand_in => format!("about {expr}"),
        rule => text(rule),
    };
    format!("{} = {value}", Expr::Variable(assignment.target.clone()))
}

/// The ends of the gap around a threshold, told apart from each other and from the threshold.
fn ends(gap: &Threshold, rule: &Rule) -> [String; 2] {
    let literals = rule.expr().into_iter().flat_map(Expr::parts).filter_map(Expr::literal);
    let limit = literals.map(|limit| limit.number()).find(|x| (gap.below..gap.above).contains(x));
    let [below, _, above] = apart([gap.below, limit.unwrap_or(gap.below), gap.above]);
    [below, above]
}

/// The remarks for the margin.
pub(super) fn notes(formula: &Formula) -> Vec<String> {
    let Formula { rule, evidence } = formula;
    let mut notes = Vec::new();
    for threshold in &evidence.thresholds {
        let [below, above] = ends(threshold, rule);
        let about = if evidence.thresholds.len() > 1 {
            format!("{} ", threshold.input)
        } else {
            String::new()
        };
        // Between two neighbouring whole numbers there is nothing left to know.
        if threshold.above - threshold.below != 1.0 || threshold.below.fract() != 0.0 {
            notes.push(format!("{about}between {below} and {above}"));
        }
    }
    match rule {
        Rule::Mostly { share, .. } => {
            notes.push(format!("in {} of {}", percent(*share), count(evidence.rows, "case")));
        }
        Rule::Noisy { ratio, .. } => {
            let [low, high] = [0.05, 0.95].map(|q| number(ratio.quantile(q).number()));
            notes.push(format!("90% within {low} to {high} times that"));
        }
        _ => {}
    }
    notes
}
