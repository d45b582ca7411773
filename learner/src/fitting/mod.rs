//! Fills each hole of a skeleton with a formula, which turns its nodes into steps.

mod overfit;

use rayon::prelude::*;
use seffer_model::{
    Action, Binary, Call, Distribution, Domain, Expr, Formula, Loop, Payload, Rule, Step, Unary,
    Walk,
};
use seffer_proto::{Scalar, Schema};

use crate::features::{Effort, FeatureTable, Fitter, Hole, MessageHole, Purpose, exact_formula};
use crate::structure::{Node, Over};
use crate::timing::CalleeTimes;

/// The steps of a whole behaviour.
pub(crate) fn fit_steps(
    nodes: &[Node],
    schema: &Schema,
    callees: &CalleeTimes,
    fitter: &Fitter,
) -> Vec<Step> {
    let mut steps = block(nodes, schema, callees, fitter);
    if overfit::are_a_lookup_table(decisions(&steps, nodes).into_iter()) {
        mark_decisions(&mut steps);
    }
    steps
}

/// Each guard, count and status of `steps`, with its hole in the `nodes` that those were made from.
pub(crate) fn decisions<'a>(steps: &'a [Step], nodes: &'a [Node]) -> Vec<(&'a Formula, &'a Hole)> {
    let fitted = Walk::new(steps).filter(|step| step.action.list().is_none());
    let holes = Node::walk(nodes).into_iter().filter_map(Node::decision);
    fitted.flat_map(|step| step.action.decisions()).zip(holes).collect()
}

fn block(nodes: &[Node], schema: &Schema, callees: &CalleeTimes, fitter: &Fitter) -> Vec<Step> {
    nodes.par_iter().map(|node| action(node, schema, callees, fitter).into()).collect()
}

fn action(node: &Node, schema: &Schema, callees: &CalleeTimes, fitter: &Fitter) -> Action {
    let block = |nodes: &Vec<Node>| block(nodes, schema, callees, fitter);
    let fit = |hole: &Hole| {
        let mut formula = hole.with_plot(hole.fit(fitter, Effort::Full));
        formula.evidence.is_overfit = overfit::is_overfit(&formula, hole, fitter);
        formula
    };
    let time =
        |hole: &Hole| hole.with_plot(weighted_by_time(hole.fit(fitter, Effort::Timed), hole));
    match node {
        Node::Call { name, operation, arguments, transit, callee_times } => {
            let mut call =
                Call::new(name.clone(), operation.clone(), payload(arguments, schema, fitter));
            call.transit = transit.as_deref().map(time);
            if callees.are_unusual(operation, callee_times) {
                let features = arguments.context.features(Purpose::Time);
                let table = FeatureTable::new(features, arguments.rows.clone());
                let target = callee_times.iter().copied().map(Scalar::Number).collect();
                call.callee_time = Some(Box::new(time(&Hole { table, target })));
            }
            Action::Call(call)
        }
        Node::Work(hole) => Action::Work { seconds: time(hole) },
        Node::Stall(seconds) => Action::Work { seconds: seconds.clone() },
        Node::Let { name, value, rows } => {
            Action::Let { name: name.clone(), value: exact_formula(value.clone(), *rows) }
        }
        Node::Update { name, value, rows } => {
            Action::Update { name: name.clone(), value: exact_formula(value.clone(), *rows) }
        }
        Node::List { name, value } => {
            Action::List { name: name.clone(), value: Box::new(value.clone()) }
        }
        Node::Loop { index, over, concurrency, body, replies } => {
            let domain = match over {
                Over::Count(count) => Domain::Count(with_roundings(fit(count))),
                Over::Known(domain) => domain.clone(),
                Over::Until { done, at_most } => {
                    Domain::Until { condition: fit(done), at_most: *at_most }
                }
            };
            let repeated = Loop::new(index.clone(), domain, *concurrency, block(body));
            Action::Loop(Box::new(Loop { replies: replies.clone(), ..repeated }))
        }
        Node::Break => Action::Break {},
        Node::Branch { guard, then, otherwise } => {
            let (guard, (then, otherwise)) =
                rayon::join(|| fit(guard), || (block(then), block(otherwise)));
            Action::Branch { guard, then, otherwise }
        }
        Node::Fork { joined, detached } => Action::Fork {
            joined: joined.iter().map(block).collect(),
            detached: detached.iter().map(block).collect(),
        },
        Node::Return { status, reply } => {
            Action::Return { status: fit(status), reply: payload(reply, schema, fitter) }
        }
    }
}

/// Weights each row of a time's scatter by its typical time. Otherwise a millisecond of scheduling
/// makes a brief row ten times as long, and that factor is then drawn for long rows too.
fn weighted_by_time(mut time: Formula, hole: &Hole) -> Formula {
    if let Rule::Noisy { typical, ratio } = &mut time.rule {
        let rows = hole.observed().map(|(row, seen)| {
            let typical = row.value(typical).number();
            (Scalar::Number(seen.number() / typical), row.weight * typical)
        });
        if let Some(weighted) = Distribution::of(rows) {
            *ratio = weighted;
        }
    }
    time
}

/// Adds `ceil` and `floor` of a quotient as alternatives to it. `n / 25` fits if only multiples of
/// 25 were recorded, and then either rounding fits as well.
fn with_roundings(mut count: Formula) -> Formula {
    fn divides(expr: &Expr) -> bool {
        match expr {
            Expr::Unary(Unary::Ceil | Unary::Floor, _) => false,
            Expr::Binary(Binary::Div, ..) => true,
            Expr::Number(factor) => factor.fract() != 0.0,
            Expr::If(_, then, otherwise) => divides(then) || divides(otherwise),
            _ => expr.children().into_iter().any(divides),
        }
    }
    if let Rule::Exact(expr) = &count.rule
        && divides(expr)
    {
        let rounded = [Unary::Ceil, Unary::Floor].map(|op| Expr::unary(op, expr.clone()));
        count.evidence.alternatives.splice(0..0, rounded);
    }
    count
}

fn payload(messages: &MessageHole, schema: &Schema, fitter: &Fitter) -> Payload {
    let mut payload = messages.fit(schema, fitter);
    for field in payload.fields.iter_mut().filter(|field| overfit::is_suspect(&field.value)) {
        let mut variables = messages.variables(schema).into_iter();
        if let Some(typed) = variables.find(|typed| typed.variable == field.target) {
            let hole = messages.hole(&typed);
            field.value.evidence.is_overfit = overfit::is_overfit(&field.value, &hole, fitter);
        }
    }
    payload
}

/// Marks each guard, count and status that has a fitted constant as overfit.
fn mark_decisions(steps: &mut [Step]) {
    for Step { action, .. } in steps {
        let decisions = action.decisions().len();
        for decision in action.formulas_mut().into_iter().take(decisions) {
            decision.evidence.is_overfit |= overfit::tuned_constants(decision) > 0;
        }
        for block in action.blocks_mut() {
            mark_decisions(block);
        }
    }
}
