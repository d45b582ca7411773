//! Describes the requests that an operation was recorded with.

use seffer_model::{
    Assignment, Distribution, Evidence, Expr, Formula, Frame, InputRange, Payload, Rule,
};
use seffer_proto::{Aspect, OperationId, Scalar, Schema, Variable};

use crate::execution::{Execution, scramble};
use crate::tables::{Context, Kind, MessageSlot, Point};

const MAX_REQUESTS: usize = 4000;

/// An even sample of the requests of `executions`.
pub(crate) fn recorded_requests(
    schema: &Schema,
    operation: &OperationId,
    mut executions: Vec<&Execution>,
    seed: u64,
) -> MessageSlot {
    executions.sort_by_key(|execution| scramble(seed, execution.number.into()));
    executions.truncate(MAX_REQUESTS);
    let point = |execution: &&Execution| Point {
        frame: Frame::new(execution.call.request.clone()),
        positions: Vec::new(),
        execution: execution.number,
        weight: 1.0,
        certain: true,
    };
    MessageSlot {
        context: Context::empty(),
        message: schema
            .methods
            .get(&operation.method)
            .map_or("".into(), |method| method.request.clone()),
        points: executions.iter().map(point).collect(),
        values: executions.iter().map(|execution| execution.call.request.clone()).collect(),
    }
}

/// Each field's distribution; or the earlier field that it always equals, as the lengths of lists
/// side by side do.
pub(super) fn describe(schema: &Schema, requests: &MessageSlot) -> Payload {
    let mut lengths: Vec<(Variable, Vec<Scalar>)> = Vec::new();
    let mut fields = Vec::new();
    for figure in requests.figures(schema) {
        let (target, values) = (figure.variable.clone(), requests.slot(&figure).target);
        let Some(distribution) = Distribution::of(values.iter().map(|value| (value.clone(), 1.0)))
        else {
            continue;
        };
        let mut evidence = Evidence::default();
        evidence.rows = values.len() as u64;
        let outermost = target.path.lists().next().is_none();
        let field = schema.field_at(&requests.message, target.path.segments());
        let is_list = outermost && field.is_some_and(|field| field.label.is_list());
        if is_list {
            let numbers = || values.iter().map(Scalar::number);
            let (min, max) = (numbers().fold(f64::MAX, f64::min), numbers().fold(0.0, f64::max));
            evidence.ranges.push(InputRange::new(Expr::Variable(target.clone()), min, max));
        }
        let twin = lengths
            .iter()
            .find(|(_, earlier)| *earlier == values && values.len() == requests.values.len());
        let rule = match (distribution.outcomes(), twin) {
            ([(only, _)], _) => Rule::Exact(only.clone().into()),
            (_, Some((twin, _))) if outermost => Rule::Exact(Expr::Variable(twin.clone())),
            _ => Rule::Random(distribution),
        };
        if outermost && target.aspect == Aspect::Len && figure.kind == Kind::Number {
            lengths.push((target.clone(), values));
        }
        fields.push(Assignment::new(target, Formula::new(rule, evidence)));
    }
    Payload::new(fields)
}
