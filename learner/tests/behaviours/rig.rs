//! Runs a service written as a closure on a made-up clock, and records it as the taps would.

use std::collections::BTreeMap;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use seffer_learner::Learner;
use seffer_model::{Behaviour, Detail, Model, Prediction, Question};
use seffer_proto::{List, Message, OperationId, Schema, Status, Value};
use seffer_trace::{Call, CallId, Recording};
use serde_json::json;

pub(crate) const KINDS: [&str; 3] = ["TEXT", "IMAGE", "VIDEO"];

/// The one message type of every method.
#[derive(Clone, Debug, Default)]
pub(crate) struct M {
    pub(crate) n: i64,
    pub(crate) m: i64,
    pub(crate) flag: bool,
    pub(crate) kind: Option<usize>,
    pub(crate) data: u64,
    pub(crate) id: i64,
    pub(crate) items: Vec<M>,
    pub(crate) files: Vec<u64>,
    pub(crate) kinds: Vec<usize>,
}

macro_rules! m {
    ($($field:ident $(: $value:expr)?),*) => { M { $($field $(: $value)?,)* ..M::default() } };
}

pub(crate) use m;

type Service = dyn Fn(&M, &mut Env) -> M;

fn schema() -> Schema {
    let (int, kind) = (json!({"int": "int64"}), json!({"enum": "t.Kind"}));
    let fields = [
        ("n", int.clone(), "single"),
        ("m", int.clone(), "single"),
        ("flag", json!("bool"), "single"),
        ("kind", kind.clone(), "optional"),
        ("data", json!("bytes"), "single"),
        ("id", int, "single"),
        ("items", json!({"message": "t.M"}), "repeated"),
        ("files", json!("bytes"), "repeated"),
        ("kinds", kind, "packed"),
    ];
    let fields = fields.iter().zip(1..).map(|((name, shape, label), number)| {
        json!({"name": name, "number": number, "shape": shape, "label": label})
    });
    let methods = ["Run", "A", "B", "C", "D", "E", "Read"].map(|method| {
        (operation(method).method.to_string(), json!({"request": "t.M", "reply": "t.M"}))
    });
    serde_json::from_value(json!({
        "methods": BTreeMap::from(methods),
        "messages": {"t.M": {"fields": Vec::from_iter(fields)}},
        "enums": {"t.Kind": {"values": Vec::from_iter(KINDS.iter().zip(0..))}},
    }))
    .unwrap()
}

pub(crate) fn operation(method: &str) -> OperationId {
    let service = match method {
        "Run" => "Front",
        "Read" => "Db",
        _ => "S",
    };
    OperationId::new(service, format!("t.{service}/{method}"))
}

impl M {
    fn value(&self, schema: &Schema) -> Value {
        let kind = |kind: &usize| Value::Category(KINDS[*kind].into());
        let list = |items: Vec<Value>| Value::List(List::new(items));
        let fields = [
            ("n", Value::Int(self.n)),
            ("m", Value::Int(self.m)),
            ("flag", Value::Bool(self.flag)),
            ("kind", self.kind.as_ref().map_or(Value::Unset, kind)),
            ("data", Value::Length(self.data)),
            ("id", Value::Int(self.id)),
            ("items", list(self.items.iter().map(|item| item.value(schema)).collect())),
            ("files", list(self.files.iter().copied().map(Value::Length).collect())),
            ("kinds", list(self.kinds.iter().map(kind).collect())),
        ];
        let fields = Vec::from(fields.map(|(name, value)| (name.into(), value)));
        Value::Message(Message::new(schema.encoded_size("t.M", &fields), fields))
    }
}

/// What a service can do.
pub(crate) struct Env {
    pub(crate) rng: Pcg64,
    recording: Recording,
    now: u64,
    parent: CallId,
    status: Status,
}

impl Env {
    fn new(seed: u64) -> Self {
        let recording = Recording { schema: schema(), ..Recording::default() };
        Self {
            rng: Pcg64::seed_from_u64(seed),
            recording,
            now: 0,
            parent: CallId(0),
            status: Status::OK,
        }
    }

    pub(crate) fn chance(&mut self, probability: f64) -> bool {
        self.rng.random_bool(probability)
    }

    /// Spends about this many milliseconds.
    pub(crate) fn work(&mut self, milliseconds: f64) {
        self.now += (milliseconds * 1e6 * self.rng.random_range(0.95..1.05)) as u64;
    }

    pub(crate) fn call(&mut self, method: &str, request: M) {
        self.ask(method, request, M::default());
    }

    pub(crate) fn ask(&mut self, method: &str, request: M, reply: M) -> M {
        self.exchange(method, &request, Some(&reply), 1.0);
        reply
    }

    /// Makes a call that fails with the probability `failing`. Returns whether it succeeded.
    pub(crate) fn attempt(&mut self, method: &str, request: M, failing: f64) -> bool {
        let reply = (!self.chance(failing)).then(M::default);
        self.exchange(method, &request, reply.as_ref(), 1.0);
        reply.is_some()
    }

    pub(crate) fn exchange(
        &mut self,
        method: &str,
        request: &M,
        reply: Option<&M>,
        milliseconds: f64,
    ) {
        self.work(0.05);
        let start = self.now;
        self.work(milliseconds);
        let mut call = Call::new(
            CallId(self.recording.calls.len() as u64),
            operation(method),
            start,
            self.now,
        );
        let caller = &self.recording.calls[self.parent.0 as usize].operation.component;
        (call.caller, call.parent) = (Some(caller.clone()), Some(self.parent));
        call.request = request.value(&self.recording.schema);
        call.reply = reply.map_or(Value::Unset, |reply| reply.value(&self.recording.schema));
        call.status = Some(if reply.is_some() { Status::OK } else { Status::NOT_FOUND });
        self.recording.calls.push(call);
    }

    /// Calls a method that runs `steps` of its own. Both return whether it succeeded.
    pub(crate) fn delegate(
        &mut self,
        method: &str,
        request: M,
        steps: impl FnOnce(&mut Self) -> bool,
    ) -> bool {
        let at = self.recording.calls.len();
        self.call(method, request);
        let caller = std::mem::replace(&mut self.parent, CallId(at as u64));
        let succeeds = steps(self);
        self.work(0.05);
        self.parent = caller;
        let call = &mut self.recording.calls[at];
        call.end = self.now;
        if !succeeds {
            (call.status, call.reply) = (Some(Status::NOT_FOUND), Value::Unset);
        }
        succeeds
    }

    /// Runs `each` for all of `items`, at most `limit` at a time, and waits for them.
    pub(crate) fn spread<T>(
        &mut self,
        limit: usize,
        items: impl IntoIterator<Item = T>,
        each: impl Fn(&mut Self, T),
    ) {
        let mut workers = vec![self.now; limit];
        for item in items {
            workers.sort_unstable();
            self.now = workers[0];
            each(self, item);
            workers[0] = self.now;
        }
        self.now = workers.into_iter().max().unwrap();
    }

    /// Runs `steps` without waiting for them.
    pub(crate) fn detach(&mut self, steps: impl Fn(&mut Self)) {
        let before = self.now;
        steps(self);
        self.now = before + 100_000;
    }

    /// Makes the last call seem to end later than it did, as a callee's clock may.
    pub(crate) fn delay_last_end(&mut self, milliseconds: f64) {
        self.recording.calls.last_mut().unwrap().end += (milliseconds * 1e6) as u64;
    }

    /// Makes the execution end with an error.
    pub(crate) fn fail(&mut self) -> M {
        self.fail_with(Status::NOT_FOUND)
    }

    pub(crate) fn fail_with(&mut self, status: Status) -> M {
        self.status = status;
        M::default()
    }

    pub(crate) fn change_last_status(&mut self, status: Status) {
        self.recording.calls.last_mut().unwrap().status = Some(status);
    }

    fn serve(&mut self, request: &M, service: &Service) {
        let at = self.recording.calls.len();
        (self.parent, self.status) = (CallId(at as u64), Status::OK);
        self.recording.calls.push(Call::new(self.parent, operation("Run"), self.now, self.now));
        let reply = service(request, self);
        self.work(0.05);
        let Recording { schema, calls, .. } = &mut self.recording;
        (calls[at].end, calls[at].status) = (self.now, Some(self.status));
        calls[at].request = request.value(schema);
        calls[at].reply =
            if self.status == Status::OK { reply.value(schema) } else { Value::Unset };
        self.work(20.0);
    }
}

/// A request with every field drawn, `scale` times as large as those that are recorded.
pub(crate) fn any_request(rng: &mut Pcg64, scale: i64) -> M {
    let flat = |rng: &mut Pcg64, most: i64| M {
        n: rng.random_range(0..=most),
        m: rng.random_range(0..=100 * scale),
        flag: rng.random_bool(0.4),
        kind: Some(rng.random_range(0..3)),
        data: rng.random_range(1..=5000 * scale as u64),
        id: rng.random_range(1..1 << 60),
        ..M::default()
    };
    let files = |rng: &mut Pcg64, most: i64| -> Vec<u64> {
        (0..rng.random_range(0..=most)).map(|_| rng.random_range(1..=6000)).collect()
    };
    let mut request = flat(rng, 8 * scale);
    for _ in 0..rng.random_range(0..=5 * scale) {
        request.items.push(M { files: files(rng, 3), ..flat(rng, 3) });
    }
    request.files = files(rng, 7 * scale);
    request.kinds = request.files.iter().map(|_| rng.random_range(0..2)).collect();
    request
}

/// A service, and the model that was learned from it.
pub(crate) struct Learned {
    pub(crate) model: Model,
    service: Box<Service>,
}

pub(crate) fn model_of(recording: Recording) -> Model {
    let mut learner = Learner::new(1);
    learner.add(recording);
    learner.learn(|_, _| {}).unwrap()
}

pub(crate) fn entry(model: &Model) -> &Behaviour {
    model.find("Front/Run").unwrap()
}

/// Predicts the recorded workload, with `settings` such as `n=500`.
pub(crate) fn predict_with(model: &Model, settings: &[&str]) -> Prediction {
    let mut question = Question::new(operation("Run"));
    question.settings.extend(settings.iter().map(|text| text.parse().unwrap()));
    model.predict(&question).unwrap()
}

pub(crate) fn calls(prediction: &Prediction, method: &str) -> f64 {
    prediction.operations.get(&operation(method)).map_or(0.0, |load| load.calls)
}

pub(crate) fn without_reply(service: impl Fn(&M, &mut Env)) -> impl Fn(&M, &mut Env) -> M {
    move |request, env| {
        service(request, env);
        M::default()
    }
}

/// Learns a service whose replies are empty.
pub(crate) fn learn(service: impl Fn(&M, &mut Env) + 'static) -> Learned {
    learn_replying(without_reply(service))
}

pub(crate) fn learn_replying(service: impl Fn(&M, &mut Env) -> M + 'static) -> Learned {
    learn_from(|rng| any_request(rng, 1), service)
}

pub(crate) fn learn_from(
    draw: impl FnMut(&mut Pcg64) -> M,
    service: impl Fn(&M, &mut Env) -> M + 'static,
) -> Learned {
    Learned { model: model_of(record_workload(7, 250, draw, &service)), service: Box::new(service) }
}

pub(crate) fn record(seed: u64, executions: usize, service: &Service) -> Recording {
    record_workload(seed, executions, |rng| any_request(rng, 1), service)
}

pub(crate) fn record_workload(
    seed: u64,
    executions: usize,
    mut draw: impl FnMut(&mut Pcg64) -> M,
    service: &Service,
) -> Recording {
    let mut env = Env::new(seed);
    for _ in 0..executions {
        let request = draw(&mut env.rng);
        env.serve(&request, service);
    }
    env.recording
}

impl Learned {
    /// The entry's steps as `show` prints them, without own time and the margin.
    pub(crate) fn text(&self) -> String {
        let text = self.model.show_behaviour(entry(&self.model), Detail::Outline);
        let lines = text.lines().skip(1).map(|line| &line[2..]);
        let lines =
            lines.filter(|line| !line.starts_with('(') && !line.trim_start().starts_with("work "));
        let without_margin = |line: &str| {
            let indent = line.len() - line.trim_start().len();
            line[..line[indent..].find("  ").map_or(line.len(), |at| indent + at)].to_owned()
        };
        lines.map(without_margin).collect::<Vec<_>>().join("\n")
    }

    pub(crate) fn predict(&self, request: &M) -> Prediction {
        let question =
            Question::new(operation("Run")).with_request(request.value(&self.model.schema));
        self.model.predict(&question).unwrap()
    }

    /// The predicted and the true calls of each operation, and seconds, for unseen requests up to
    /// five times as large.
    fn compare(&self, repeats: u32) -> Vec<[BTreeMap<String, f64>; 2]> {
        let mut env = Env::new(8);
        let one = |nth: i64| {
            let request = any_request(&mut env.rng, 1 + nth % 2 * 4);
            let mut truth = BTreeMap::new();
            for _ in 0..repeats {
                env.serve(&request, &self.service);
                for call in env.recording.calls.drain(..) {
                    let (name, amount) = match call.caller {
                        Some(_) => (call.operation.short_method(), 1.0),
                        None => ("seconds", (call.end - call.start) as f64 / 1e9),
                    };
                    *truth.entry(name.to_owned()).or_default() += amount / f64::from(repeats);
                }
            }
            let prediction = self.predict(&request);
            let calls = prediction
                .operations
                .iter()
                .map(|(op, load)| (op.short_method().to_owned(), load.calls));
            [calls.chain([("seconds".to_owned(), prediction.seconds)]).collect(), truth]
        };
        (0..40).map(one).collect()
    }

    /// The text, after checking that nearly all unseen requests get exactly their calls.
    #[track_caller]
    pub(crate) fn exact(&self) -> String {
        let mut pairs = self.compare(1);
        self.assert_means_agree(&pairs);
        for amounts in pairs.iter_mut().flatten() {
            amounts.remove("seconds");
        }
        pairs.retain(|[predicted, truth]| predicted != truth);
        assert!(pairs.len() <= 2, "{:?}\n{}", pairs[0], self.text());
        self.text()
    }

    /// The text, after checking that unseen requests get their calls on average.
    #[track_caller]
    pub(crate) fn on_average(&self) -> String {
        self.assert_means_agree(&self.compare(30));
        self.text()
    }

    #[track_caller]
    fn assert_means_agree(&self, pairs: &[[BTreeMap<String, f64>; 2]]) {
        for name in ["A", "B", "C", "D", "E", "seconds"] {
            let total =
                |side: usize| pairs.iter().filter_map(|pair| pair[side].get(name)).sum::<f64>();
            let (predicted, truth) = (total(0), total(1));
            let is_close = (predicted - truth).abs() <= 0.15 * truth;
            assert!(is_close, "{name}: {predicted}, not {truth}\n{}", self.model.show(Detail::All));
        }
    }
}
