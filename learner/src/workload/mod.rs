//! Describes the requests that an operation was recorded with, as a mixture of a few classes.
//!
//! Within a class each field is drawn independently. So the requests are split, as by a decision
//! tree, wherever fields that a behaviour reads depend on each other:
//!
//! ```text
//! 80% of requests   flag = false   len(files) from 0 to 1
//! 20% of requests   flag = true    len(files) from 10 to 20
//! ```

mod class;
mod clusters;
mod dependence;
mod describe;
mod fields;
mod relation;
mod sizes;
mod split;
mod term;
mod validate;

use std::sync::Arc;

use seffer_model::{Distribution, Location, Model, RequestClass, Rule};
use seffer_proto::{Aspect, OperationId, Shape, Value};
use serde::{Deserialize, Serialize};

use crate::execution::Execution;
use crate::features::{FeatureScope, Fitter, MessageHole, Row, TypedVariable};
use crate::hash::splitmix64;
use crate::postprocess::Analysis;
use class::Class;
use fields::Workload;
use relation::Relation;
use split::Level;

/// A recorded request.
#[derive(Serialize, Deserialize)]
pub(crate) struct Request {
    pub(crate) value: Arc<Value>,
    /// How many requests it stands for, by the sampling that its trace states.
    pub(crate) weight: f64,
}

/// The requests of `executions`, in random order.
pub(crate) fn recorded_requests(mut executions: Vec<&Execution>, seed: u64) -> Vec<Request> {
    executions.sort_by_key(|execution| splitmix64(seed, execution.number.into()));
    let request = |e: &Execution| Request { value: e.call.request.clone(), weight: e.weight };
    executions.into_iter().map(request).collect()
}

/// The classes of `requests`. They hold only live values, and those are anonymised.
pub(crate) fn classes(
    operation: &OperationId,
    requests: Vec<Request>,
    analysis: &Analysis,
    fitter: &Fitter,
) -> Vec<RequestClass> {
    let Analysis { schema, liveness, .. } = analysis;
    let location = &Location::Request(operation.clone());
    let row = |(request, nth): (&Request, u32)| {
        Row::of_message(request.value.clone(), nth, request.weight)
    };
    let method = schema.methods.get(&operation.method);
    let requests = &MessageHole {
        context: FeatureScope::default(),
        message: method.map_or("".into(), |method| method.request.clone()),
        rows: requests.iter().zip(0..).map(row).collect(),
        values: requests.into_iter().map(|request| request.value).collect(),
    };
    let workload = Workload::new(requests, analysis, location);
    let relations = Relation::all(&workload);
    let mut read = workload.free_variables(|variable| liveness.depends_on(location, variable));
    let anchors = || relations.iter().flat_map(Relation::anchors);
    read.retain(|column| anchors().all(|anchor| *anchor.variable() != column.typed.variable));
    let related = split::for_relations(&workload, &relations);
    let refined = split::refine(related, &workload, &read, Level::Requests);
    let mut classes = clusters::split(refined, &workload);
    // Flags and enums are public, unlike kept text.
    let is_kind = |it: &&TypedVariable| {
        let field = schema.field_at(&requests.message, it.variable.path.segments());
        it.variable.aspect == Aspect::Value
            && field.is_some_and(|it| matches!(it.shape, Shape::Bool | Shape::Enum(_)))
    };
    let kinds: Vec<&TypedVariable> =
        read.iter().map(|column| column.typed).filter(is_kind).collect();
    let describe = |classes: &[Class]| {
        let mut described = workload.describe(classes, &relations);
        for (own, class) in described.iter_mut().zip(classes).filter(|(_, it)| !it.is_narrowed()) {
            sizes::by_kind(&mut own.request, &class.select(requests), &kinds);
        }
        described
    };

    // A class of elements makes requests of such elements alone. That keeps the totals of a loop
    // over them, but not the chance that a list contains one, so a prediction has to decide.
    let by_elements = split::refine(classes.clone(), &workload, &read, Level::Elements);
    if by_elements.len() > classes.len() {
        let model = Model::new((*schema).clone(), analysis.behaviours.clone());
        let descriptions = [describe(&by_elements), describe(&classes)];
        if validate::prefers(model, operation, requests, descriptions) {
            classes = by_elements;
        }
    }

    let mut described = describe(&classes);
    for (RequestClass { request, is_of_one_kind, .. }, class) in described.iter_mut().zip(&classes)
    {
        *is_of_one_kind = class.is_narrowed();
        liveness.prune_fields(location, request);
        request.other_bytes = class.select(requests).other_bytes(schema, request, fitter);
    }
    described
}

/// The rule that draws from `values`.
pub(super) fn rule_of(values: Distribution) -> Rule {
    match values.outcomes() {
        [(only, _)] => Rule::Exact(only.clone().into()),
        _ => Rule::Random(values),
    }
}

#[cfg(test)]
mod tests {
    use seffer_model::{Action, Behaviour, Concurrency, Domain, Expr, Loop, Rule};
    use seffer_proto::{Message, Schema};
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
        let analysis = Analysis::of(&schema, vec![behaviour.clone()]);
        let classes =
            classes(&behaviour.operation, requests, &analysis, &Fitter::new(String::new(), 1));
        let Rule::Random(lengths) = &classes[0].request.fields[0].value.rule else {
            panic!("{classes:?}")
        };
        assert_eq!(lengths.mean(), 20.0);
    }

    #[test]
    fn the_surrogate_of_an_id_keeps_its_shard() {
        let id = json!({"name": "id", "number": 1, "shape": {"int": "int64"}, "label": "single"});
        let schema = json!({
            "methods": {"t.S/M": {"request": "t.M", "reply": "t.M"}},
            "messages": {"t.M": {"fields": [id]}},
            "enums": {},
        });
        let schema: Schema = serde_json::from_value(schema).unwrap();
        let count = Domain::Count("id % 4".parse::<Expr>().unwrap().into());
        let repeat = Loop::new("i", count, Concurrency::Sequential, Vec::new());
        let steps = vec![Action::Loop(Box::new(repeat)).into()];
        let behaviour = Behaviour::new(OperationId::new("S", "t.S/M"), steps);
        let recorded = [7_351_201, 9_120_443];
        let request = |id| {
            let message = Message::new(5, vec![("id".into(), Value::Int(id))]);
            Request { value: Arc::new(Value::Message(message)), weight: 1.0 }
        };
        let analysis = Analysis::of(&schema, vec![behaviour.clone()]);
        let fitter = Fitter::new(String::new(), 1);
        let classes =
            classes(&behaviour.operation, recorded.map(request).into(), &analysis, &fitter);
        let Rule::Random(ids) = &classes[0].request.fields[0].value.rule else {
            panic!("{classes:?}")
        };
        let ids: Vec<_> = ids.outcomes().iter().map(|(id, _)| id.number() as i64).collect();
        assert_eq!(Vec::from_iter(ids.iter().map(|id| id % 4)), [1, 3]);
        assert!(ids.iter().all(|id| !recorded.contains(id)));
    }
}
