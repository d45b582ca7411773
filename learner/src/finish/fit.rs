//! Fits a formula to each table of a skeleton.

mod overfit;

use rayon::prelude::*;
use seffer_model::{
    Action, Binary, Call, Distribution, Expr, Formula, Payload, Rule, Step, Unary, Walk,
};
use seffer_proto::{Scalar, Schema};

use crate::structure::{Node, Over};
use crate::tables::{Effort, Fitter, MessageSlot, Slot};

/// The steps of a whole behaviour.
pub(super) fn steps(nodes: &[Node], schema: &Schema, fitter: &Fitter) -> Vec<Step> {
    let mut steps = block(nodes, schema, fitter);
    let mut tables = Vec::new();
    collect_decisions(nodes, &mut tables);
    let formulas = Walk::new(&steps).filter_map(|step| step.action.decision());
    if overfit::are_a_table(&Vec::from_iter(formulas.zip(tables))) {
        mark_decisions(&mut steps);
    }
    steps
}

fn block(nodes: &[Node], schema: &Schema, fitter: &Fitter) -> Vec<Step> {
    nodes.par_iter().map(|node| action(node, schema, fitter).into()).collect()
}

fn action(node: &Node, schema: &Schema, fitter: &Fitter) -> Action {
    let block = |nodes: &Vec<Node>| block(nodes, schema, fitter);
    let fit = |slot: &Slot| {
        let mut formula = slot.illustrated(slot.fit(fitter, Effort::Full));
        formula.evidence.is_overfit = overfit::is_overfit(&formula, slot, fitter);
        formula
    };
    let time =
        |slot: &Slot| slot.illustrated(weighted_by_time(slot.fit(fitter, Effort::Timed), slot));
    match node {
        Node::Call { name, operation, arguments, transit } => {
            let mut call =
                Call::new(name.clone(), operation.clone(), payload(arguments, schema, fitter));
            call.transit = transit.as_deref().map(time);
            Action::Call(call)
        }
        Node::Work(slot) => Action::Work { seconds: time(slot) },
        Node::Stall(seconds) => Action::Work { seconds: seconds.clone() },
        Node::Let { name, value, rows } => {
            let mut value = Formula::from(value.clone());
            (value.evidence.rows, value.evidence.explained) = (*rows, 1.0);
            Action::Let { name: name.clone(), value }
        }
        Node::Loop { name, over, turns, body } => {
            let (index, turns, body) = (name.clone(), *turns, block(body));
            match over {
                Over::Count(count) => {
                    Action::Loop { index, count: with_roundings(fit(count)), turns, body }
                }
                Over::Elements(lists) => {
                    Action::ForEach { index, lists: lists.clone(), turns, body }
                }
                Over::Batches { list, size } => Action::ForEachBatch {
                    batch: index,
                    list: list.clone(),
                    size: *size,
                    turns,
                    body,
                },
                Over::Until { done, at_most } => {
                    Action::Repeat { index, body, until: fit(done), at_most: *at_most }
                }
            }
        }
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

/// Gives each row of a time's scatter the weight of its typical time. Otherwise a millisecond of
/// scheduling makes a brief row ten times as long, and that factor is then drawn for long ones too.
fn weighted_by_time(mut time: Formula, slot: &Slot) -> Formula {
    if let Rule::Noisy { typical, ratio } = &mut time.rule {
        let rows = slot.sheet.points.iter().zip(&slot.target).map(|(point, seen)| {
            let typical = point.value(typical).number();
            (Scalar::Number(seen.number() / typical), point.weight * typical)
        });
        if let Some(weighted) = Distribution::of(rows) {
            *ratio = weighted;
        }
    }
    time
}

/// `n / 25` fits if only multiples of 25 were recorded, and then either rounding fits as well.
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
        count.evidence.rivals.splice(0..0, rounded);
    }
    count
}

fn payload(messages: &MessageSlot, schema: &Schema, fitter: &Fitter) -> Payload {
    let mut payload = messages.fit(schema, fitter);
    for field in payload.fields.iter_mut().filter(|field| overfit::is_suspect(&field.value)) {
        let mut figures = messages.figures(schema).into_iter();
        if let Some(figure) = figures.find(|figure| figure.variable == field.target) {
            let slot = messages.slot(&figure);
            field.value.evidence.is_overfit = overfit::is_overfit(&field.value, &slot, fitter);
        }
    }
    payload
}

/// The tables of the guards, counts and statuses, in the order of the text.
fn collect_decisions<'a>(nodes: &'a [Node], tables: &mut Vec<&'a Slot>) {
    for node in nodes {
        let blocks = match node {
            Node::Call { .. } | Node::Work(_) | Node::Stall(_) | Node::Let { .. } => continue,
            Node::Return { status, .. } => {
                tables.push(status);
                continue;
            }
            Node::Loop { over, body, .. } => {
                if let Over::Count(table) | Over::Until { done: table, .. } = over {
                    tables.push(table);
                }
                vec![body]
            }
            Node::Branch { guard, then, otherwise } => {
                tables.push(guard);
                vec![then, otherwise]
            }
            Node::Fork { joined, detached } => joined.iter().chain(detached).collect(),
        };
        blocks.into_iter().for_each(|block| collect_decisions(block, tables));
    }
}

/// Marks the decisions with a fitted constant as overfit.
fn mark_decisions(steps: &mut [Step]) {
    for Step { action, .. } in steps {
        if action.decision().is_some_and(|formula| overfit::tuned_constants(formula) > 0) {
            // A step's decision is the first of its formulas.
            action.formulas_mut()[0].evidence.is_overfit = true;
        }
        action.blocks_mut().into_iter().for_each(|block| mark_decisions(block));
    }
}

/// The recorded messages of each call and return, in the order of the text.
pub(super) fn collect_messages(nodes: Vec<Node>, messages: &mut Vec<MessageSlot>) {
    for node in nodes {
        let blocks = match node {
            Node::Call { arguments: slot, .. } | Node::Return { reply: slot, .. } => {
                messages.push(slot);
                continue;
            }
            Node::Work(_) | Node::Stall(_) | Node::Let { .. } => continue,
            Node::Loop { body, .. } => vec![body],
            Node::Branch { then, otherwise, .. } => vec![then, otherwise],
            Node::Fork { joined, detached } => joined.into_iter().chain(detached).collect(),
        };
        blocks.into_iter().for_each(|block| collect_messages(block, messages));
    }
}
