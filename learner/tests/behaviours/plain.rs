//! Records a service whose messages have whatever fields a test names.

use std::collections::BTreeMap;

use rand::SeedableRng;
use rand_pcg::Pcg64;
use seffer_model::{Detail, Model, Prediction, Question};
use seffer_proto::{List, Message, Schema, Status, Value};
use seffer_trace::{Call, CallId, Recording};
use serde_json::json;

use crate::rig::{calls, entry, model_of, operation, predict_with};

/// A message, as its fields that are set.
pub(crate) type Fields = Vec<(String, Value)>;

pub(crate) fn fields<const N: usize>(named: [(&str, Value); N]) -> Fields {
    named.map(|(name, value)| (name.to_owned(), value)).into()
}

pub(crate) fn list(elements: impl IntoIterator<Item = Fields>) -> Value {
    Value::List(List::new(elements.into_iter().map(|fields| message(&fields)).collect()))
}

fn message(fields: &Fields) -> Value {
    let fields = fields.iter().map(|(name, value)| (name.as_str().into(), value.clone()));
    Value::Message(Message::new(0, fields.collect()))
}

/// One execution: its request, and each call with its request and its reply.
#[derive(Default)]
pub(crate) struct Run {
    pub(crate) request: Fields,
    calls: Vec<(&'static str, Fields, Fields)>,
}

impl Run {
    pub(crate) fn call(&mut self, method: &'static str, request: Fields) {
        self.ask(method, request, Fields::new());
    }

    pub(crate) fn ask(&mut self, method: &'static str, request: Fields, reply: Fields) {
        self.calls.push((method, request, reply));
    }

    pub(crate) fn call_if(&mut self, holds: bool, method: &'static str) {
        self.call_times(i64::from(holds), method);
    }

    pub(crate) fn call_times(&mut self, times: i64, method: &'static str) {
        (0..times).for_each(|_| self.call(method, Fields::new()));
    }
}

/// The model of some executions, and how often they called each method on average.
pub(crate) struct Plain {
    pub(crate) model: Model,
    recorded: BTreeMap<&'static str, f64>,
}

pub(crate) fn learn(executions: usize, service: impl Fn(&mut Pcg64, &mut Run)) -> Plain {
    let (mut rng, mut recording) = (Pcg64::seed_from_u64(3), Recording::default());
    let (mut recorded, mut now) = (BTreeMap::new(), 0);
    for _ in 0..executions {
        let mut run = Run::default();
        service(&mut rng, &mut run);
        let (parent, end) =
            (recording.calls.len() as u64, now + 1000 * (2 * run.calls.len() as u64 + 1));
        let mut add = |method, request, reply, start, end| {
            let mut call =
                Call::new(CallId(recording.calls.len() as u64), operation(method), start, end);
            (call.request, call.reply, call.status) =
                (message(request), message(reply), Some(Status::OK));
            if method != "Run" {
                (call.caller, call.parent) = (Some("Front".into()), Some(CallId(parent)));
            }
            recording.calls.push(call);
        };
        let none = Fields::new();
        add("Run", &run.request, &none, now, end);
        for ((method, request, reply), start) in run.calls.iter().zip((now + 1000..).step_by(2000))
        {
            add(method, request, reply, start, start + 1000);
            *recorded.entry(*method).or_default() += 1.0 / executions as f64;
        }
        now = end + 1000;
    }
    recording.schema = schema(&recording.calls);
    let model = model_of(recording);
    Plain { model: Model::from_json(&model.to_json()).unwrap(), recorded }
}

/// One type for all messages and elements, with each field that some call has.
fn schema(calls: &[Call]) -> Schema {
    let mut shapes = BTreeMap::new();
    let mut open = Vec::from_iter(calls.iter().flat_map(|call| [&call.request, &call.reply]));
    while let Some(message) = open.pop() {
        for (name, value) in &message.as_message().unwrap().fields {
            open.extend(value.as_list().into_iter().flat_map(|list| &list.items));
            shapes.entry(name).or_insert_with(|| match value {
                Value::Int(_) => (json!({"int": "int64"}), "single"),
                Value::Uint(_) => (json!({"int": "uint64"}), "single"),
                Value::Float(_) => (json!("double"), "single"),
                Value::Bool(_) => (json!("bool"), "single"),
                Value::Category(_) => (json!("kept_text"), "single"),
                Value::Length(_) => (json!("bytes"), "single"),
                _ => (json!({"message": "t.M"}), "repeated"),
            });
        }
    }
    let fields = shapes.iter().zip(1..).map(|((name, (shape, label)), number)| {
        json!({"name": name, "number": number, "shape": shape, "label": label})
    });
    let types = json!({"request": "t.M", "reply": "t.M"});
    let methods = calls.iter().map(|call| (&call.operation.method, &types));
    let messages = json!({"t.M": {"fields": Vec::from_iter(fields)}});
    serde_json::from_value(
        json!({"methods": BTreeMap::from_iter(methods), "messages": messages, "enums": {}}),
    )
    .unwrap()
}

impl Plain {
    /// The entry's steps with their margins, on one line with single spaces.
    pub(crate) fn text(&self) -> String {
        let text = self.model.show_behaviour(entry(&self.model), Detail::Outline);
        Vec::from_iter(text.split_whitespace()).join(" ")
    }

    #[track_caller]
    pub(crate) fn shows(&self, part: &str) -> &Self {
        assert!(self.text().contains(part), "no `{part}` in\n{}", self.model.show(Detail::All));
        self
    }

    pub(crate) fn predict(&self, request: &Fields) -> Prediction {
        self.model.predict(&Question::new(operation("Run")).with_request(message(request))).unwrap()
    }

    pub(crate) fn calls(&self, request: &Fields, method: &str) -> f64 {
        calls(&self.predict(request), method)
    }

    /// Checks that requests as recorded make the recorded calls, inside the recorded ranges.
    #[track_caller]
    pub(crate) fn reproduces_its_calls(&self) -> &Self {
        let prediction = predict_with(&self.model, &[]);
        for (method, recorded) in &self.recorded {
            let (predicted, all) = (calls(&prediction, method), self.model.show(Detail::All));
            assert!(
                (predicted / recorded - 1.0).abs() < 0.05,
                "{method}: {predicted}, not {recorded}\n{all}"
            );
        }
        let is_beyond = |warning: &&String| warning.contains("extrapolation");
        assert_eq!(prediction.warnings.iter().find(is_beyond), None);
        self
    }
}
