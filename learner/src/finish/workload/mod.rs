//! Describes the requests that an operation was recorded with, as a few classes.
//!
//! Within a class each field is drawn on its own, so classes part the requests where fields that
//! a behaviour reads go together.

mod candidates;
mod class;
mod dependence;
mod describe;
mod rehearsal;
mod relation;
mod split;

use std::sync::Arc;

use seffer_model::{Frame, Holder, RequestClass};
use seffer_proto::{OperationId, Schema, Value};
use serde::{Deserialize, Serialize};

use super::needs::Needs;
use crate::execution::{Execution, scramble};
use crate::tables::{Context, Fitter, MessageSlot, Point};
use class::Class;
use describe::Workload;
use rehearsal::Rehearsal;
use relation::Relation;
use split::Level;

const MAX_REQUESTS: usize = 4000;

/// A recorded request.
#[derive(Serialize, Deserialize)]
pub(crate) struct Request {
    value: Arc<Value>,
    /// How many requests it stands for, by the sampling that its trace states.
    weight: f64,
}

/// An even sample of the requests of `executions`, in random order.
pub(crate) fn recorded_requests(mut executions: Vec<&Execution>, seed: u64) -> Vec<Request> {
    executions.sort_by_key(|execution| scramble(seed, execution.number.into()));
    let request = |Execution { call, weight, .. }: &Execution| Request {
        value: call.request.clone(),
        weight: *weight,
    };
    executions.into_iter().take(MAX_REQUESTS).map(request).collect()
}

fn slot(schema: &Schema, operation: &OperationId, requests: Vec<Request>) -> MessageSlot {
    let point = |(request, row): (&Request, u32)| Point {
        frame: Frame::new(request.value.clone()),
        positions: Vec::new(),
        execution: row,
        weight: request.weight,
        certain: true,
    };
    MessageSlot {
        context: Context::empty(),
        message: schema
            .methods
            .get(&operation.method)
            .map_or("".into(), |method| method.request.clone()),
        points: requests.iter().zip(0..).map(point).collect(),
        values: requests.into_iter().map(|request| request.value).collect(),
    }
}

/// The classes of `requests`, with only the values that `needs` asks for, and those disguised.
pub(super) fn classes(
    schema: &Schema,
    operation: &OperationId,
    requests: Vec<Request>,
    needs: &Needs,
    fitter: &Fitter,
) -> Vec<RequestClass> {
    let requests = &slot(schema, operation, requests);
    let workload = Workload::new(schema, requests, needs, Holder::Request(operation.clone()));
    let relations = Relation::all(&workload);
    let mut read = workload.free_figures(|variable| needs.depends_on(operation, variable));
    let anchors = || relations.iter().flat_map(Relation::anchors);
    read.retain(|column| anchors().all(|anchor| *anchor.variable() != column.figure.variable));
    let related = split::for_relations(&workload, &relations);
    let mut classes = split::refine(related, &workload, &read, Level::Requests);
    let describe = |classes: &[Class]| workload.describe(classes, &relations);

    // A class of elements makes requests of such elements alone. That keeps the totals of a loop
    // over them, but not the chance that a list has one, so the behaviour has to decide.
    let by_elements = split::refine(classes.clone(), &workload, &read, Level::Elements);
    if by_elements.len() > classes.len() {
        let mut rehearsal = Rehearsal::new(needs.drafts(), operation, requests);
        if rehearsal.prefers(describe(&by_elements), describe(&classes)) {
            classes = by_elements;
        }
    }

    let mut described = describe(&classes);
    for (RequestClass { request, is_of_one_kind, .. }, class) in described.iter_mut().zip(&classes)
    {
        *is_of_one_kind = class.is_narrowed();
        needs.prune_request(operation, request);
        request.other_bytes = class.select(requests).other_bytes(schema, request, fitter);
    }
    described
}

#[cfg(test)]
mod tests {
    use seffer_model::{Behaviour, Rule};
    use seffer_proto::Message;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_request_counts_as_often_as_its_sampling_says() {
        let data = json!({"name": "data", "number": 1, "shape": "bytes", "label": "single"});
        let schema = json!({
            "methods": {"t.S/M": {"request": "t.M", "reply": "t.M"}},
            "messages": {"t.M": {"fields": [data]}},
            "enums": {},
        });
        let schema: Schema = serde_json::from_value(schema).unwrap();
        let behaviour = Behaviour::new(OperationId::new("S", "t.S/M"), Vec::new());
        let request = |(len, weight)| {
            let message = Message::new(2 + len, vec![("data".into(), Value::Length(len))]);
            Request { value: Arc::new(Value::Message(message)), weight }
        };
        let requests = [(10, 9.0), (110, 1.0)].map(request).into();
        let (needs, fitter) =
            (Needs::of(&schema, [&behaviour].into_iter()), Fitter::new(String::new(), 1));
        let classes = classes(&schema, &behaviour.operation, requests, &needs, &fitter);
        let Rule::Random(lengths) = &classes[0].request.fields[0].value.rule else {
            panic!("{classes:?}")
        };
        assert_eq!(lengths.mean(), 20.0);
    }
}
