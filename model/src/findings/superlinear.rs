//! Finds calls and own time that grow faster than an input, also where only several tiers together
//! make them so.
//!
//! ```text
//! Front:  for each items[]  Back/Rank(n = len(items))
//! Back:   repeat n times    Db/Read()
//!
//! the calls of Db/Read grow as n in Back, and so as len(items) * len(items) in Front
//! ```

use std::collections::BTreeMap;

use seffer_proto::OperationId;

use super::cost::{Estimator, FACTOR, Input, seconds_of};
use super::growth::{self, in_callers_inputs, in_inputs, is_of_request, product, steepest};
use super::{Finding, FindingKind, with_loops};
use crate::units::count;
use crate::{Action, Expr, Step};

/// A behaviour hands on its steepest terms, up to this many.
const MAX_TERMS: usize = 8;
/// It hands on none with more nodes than this.
const MAX_NODES: usize = 64;
/// A fitted time may have a small term of a high degree by chance. It counts if ten times the input
/// takes this much longer than linear growth would, and is this share of the response time then.
const MIN_EXCESS: f64 = 1.2;
const MIN_SHARE: f64 = 0.05;

/// For each operation so far, what grows with its request and has no finding yet.
#[derive(Default)]
pub(super) struct Terms<'a>(BTreeMap<&'a OperationId, Vec<Term<'a>>>);

/// How the calls or the own time of one operation grow with the inputs of a caller.
#[derive(Clone)]
struct Term<'a> {
    operation: &'a OperationId,
    is_own_time: bool,
    growth: Expr,
    /// The number of operations between the caller and the step that it counts.
    tiers: usize,
}

impl Term<'_> {
    fn degree(&self) -> f64 {
        steepest(&self.growth).map_or(0.0, |(_, degree)| degree)
    }
}

impl<'a> Terms<'a> {
    /// The findings of one behaviour, whose callees have been seen.
    pub(super) fn find(&mut self, estimator: &Estimator<'a>) -> Vec<Finding> {
        let behaviour = estimator.behaviour;
        let mut handed_on = Vec::new();
        // The steepest term of each outermost loop, or of each step outside loops.
        let mut steep: Vec<(&Step, Term)> = Vec::new();
        for (step, loops) in with_loops(&behaviour.steps) {
            let counts = loops.iter().filter_map(|it| growth::iterations(it.action.as_loop()?));
            let runs = in_inputs(estimator.model, behaviour, &product(counts));
            let outermost = loops.first().copied().unwrap_or(step);
            for mut term in self.of_step(estimator, step) {
                term.growth = product([runs.clone(), term.growth]);
                if term.degree() <= 1.0 {
                    handed_on.push(term);
                } else if let Some((_, rival)) =
                    steep.last_mut().filter(|it| it.0.id == outermost.id)
                {
                    if (term.degree(), !term.is_own_time) > (rival.degree(), !rival.is_own_time) {
                        *rival = term;
                    }
                } else {
                    steep.push((outermost, term));
                }
            }
        }
        handed_on.retain(|term| {
            let reads_request =
                term.growth.variables().iter().any(|it| is_of_request(behaviour, it));
            reads_request && term.growth.node_count() <= MAX_NODES
        });
        handed_on.sort_by(|a, b| b.degree().total_cmp(&a.degree()));
        handed_on.truncate(MAX_TERMS);
        self.0.insert(&behaviour.operation, handed_on);
        steep.iter().filter_map(|(step, term)| describe(estimator, step, term)).collect()
    }

    /// The terms of one run of `step`.
    fn of_step(&self, estimator: &Estimator<'a>, step: &'a Step) -> Vec<Term<'a>> {
        let Estimator { model, behaviour, .. } = *estimator;
        let own =
            |operation, is_own_time, growth| Term { operation, is_own_time, growth, tiers: 0 };
        match &step.action {
            Action::Call(call) => {
                let inner = self.0.get(&call.operation).into_iter().flatten().map(|term| {
                    let growth = in_callers_inputs(model, behaviour, call, &term.growth);
                    Term { growth, tiers: term.tiers + 1, ..*term }
                });
                [own(&call.operation, false, Expr::Number(1.0))].into_iter().chain(inner).collect()
            }
            Action::Work { seconds } if seconds.rule.stall_chance().is_none() => {
                let time = seconds.rule.expr().map(|time| in_inputs(model, behaviour, time));
                let time = time.filter(|time| steepest(time).is_some());
                vec![own(&behaviour.operation, true, time.unwrap_or(Expr::Number(1.0)))]
            }
            _ => Vec::new(),
        }
    }
}

fn describe(estimator: &Estimator, step: &Step, term: &Term) -> Option<Finding> {
    let Estimator { model, behaviour, .. } = *estimator;
    let (input, degree) = steepest(&term.growth)?;
    let input = Expr::from(input.clone());
    let seconds = |breakdown: &_| seconds_of(&[step], breakdown);
    let inputs = [Input::variable(&input)];
    let mut finding =
        estimator.finding(FindingKind::SuperlinearGrowth, &[step], &inputs, seconds)?;
    if term.is_own_time {
        let then = finding.tenfold.as_ref()?.cost;
        if then.seconds < MIN_EXCESS * FACTOR * finding.now.seconds || then.share < MIN_SHARE {
            return None;
        }
        let text =
            "this rests on a formula that was fitted to times; record larger requests to be sure";
        finding.warnings.push(text.to_owned());
    }

    let name = model.short_label(term.operation);
    let subject = match (term.is_own_time, term.tiers) {
        (true, 0) => "its own time grows".to_owned(),
        (true, _) => format!("the own time of {name} grows"),
        (false, _) => format!("the calls of {name} grow"),
    };
    // A fitted power is seldom a whole number.
    let pace = match (10.0 * degree).round() / 10.0 {
        2.0 => "with the square of",
        3.0 => "with the cube of",
        _ => "faster than",
    };
    finding.title = format!("{subject} {pace} {input}");
    let quantity = if term.is_own_time { "seconds" } else { "calls" };
    finding.formula = format!("{quantity} grow as {}", term.growth);
    if term.is_own_time && term.tiers == 0 {
        finding.calls.clear();
    } else if *term.operation != behaviour.operation && !finding.calls.contains(term.operation) {
        finding.calls.push(term.operation.clone());
    }
    let executions = count(behaviour.executions, "execution");
    finding.evidence = match term.tiers {
        0 => format!("the formulas of its own steps, from {executions}"),
        tiers => format!("the formulas of {} tiers together, from {executions}", tiers + 1),
    };
    finding.advice = match term.tiers {
        0 => format!("do the inner work once and look its results up, or limit {input}"),
        _ => format!("hand each call only the part that it needs, or limit {input}"),
    };
    Some(finding)
}
