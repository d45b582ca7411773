//! Generates the calls of a program, and the operations that answer them.

use seffer_model::{Action, Behaviour, Call, Concurrency, Expr, Formula, Rule, Step};
use seffer_proto::{OperationId, Status};

use super::scope::{Operand, Scope, rounded};
use super::{Context, Generator};
use crate::programs::domain::{Domain, Field, field, list, stream};
use crate::programs::steps::{
    FieldFormula, branch, chance, evenly, fail_if, formula, payload, repeat, reply, set, work,
};

/// A generated call.
pub(super) struct CallSite {
    pub(super) name: String,
    /// The steps that make the call.
    pub(super) steps: Vec<Step>,
    /// The fields of its reply.
    pub(super) reply: Vec<Field>,
}

/// The fields of a message, and the formulas for them.
#[derive(Default)]
pub(super) struct MessageSpec {
    fields: Vec<Field>,
    pub(super) formulas: Vec<FieldFormula>,
}

impl MessageSpec {
    fn of(operands: Vec<Operand>) -> Self {
        let mut message = Self::default();
        for (Operand { expr, domain }, name) in
            operands.into_iter().zip(["first", "second", "third"])
        {
            let suffix = if domain == Domain::Id { "_id" } else { "" };
            message = message.with(&format!("{name}{suffix}"), domain, &expr);
        }
        message
    }

    pub(super) fn with(self, name: &str, domain: Domain, value: &str) -> Self {
        self.with_formula(name, domain, formula(value))
    }

    pub(super) fn with_formula(mut self, name: &str, domain: Domain, value: Formula) -> Self {
        self.formulas.push((domain.variables(name).remove(0), value));
        self.fields.push(field(name, domain));
        self
    }

    /// Adds a field that is a copy of the list at `source`.
    fn with_list(mut self, copy: Field, source: &str) -> Self {
        let pairs =
            copy.domain.variables(&copy.name).into_iter().zip(copy.domain.variables(source));
        self.formulas.extend(pairs.map(|(target, value)| set(&target, &value)));
        self.fields.push(copy);
        self
    }
}

/// A guard on the status of the call named `call`.
pub(super) fn compare_with_ok(call: &str, operator: &str) -> Formula {
    formula(&format!("{call}.status {operator} {}", Expr::from(Status::OK)))
}

fn can_be_sent(domain: &Domain) -> bool {
    !matches!(domain, Domain::Oneof(_))
}

impl Generator {
    fn operation(&mut self, stem: &str) -> OperationId {
        let method = self.name(stem);
        OperationId::new(format!("{method}Server"), format!("made.{method}Service/{method}"))
    }

    fn call(&mut self, operation: &OperationId, formulas: Vec<FieldFormula>) -> CallSite {
        self.call_sites += 1;
        let name = self.name("call");
        let call = Call::new(name.as_str(), operation.clone(), payload(formulas));
        let steps = vec![work(self.random.within(40..=200)), Action::Call(call).into()];
        CallSite { name, steps, reply: Vec::new() }
    }

    /// Calls a new operation that takes `steps` and then replies with `answer`.
    pub(super) fn call_new(
        &mut self,
        stem: &str,
        request: MessageSpec,
        steps: Vec<Step>,
        answer: MessageSpec,
    ) -> CallSite {
        let operation = self.operation(stem);
        let time = self.random.within(500..=3000);
        self.schema.add(&operation, &request.fields, &answer.fields);
        let steps = [steps, vec![work(time), reply(answer.formulas)]].concat();
        self.behaviours.push(Behaviour::new(operation.clone(), steps));
        CallSite { reply: answer.fields, ..self.call(&operation, request.formulas) }
    }

    pub(super) fn arguments(&mut self, context: &Context) -> Vec<Operand> {
        let count = self.random.weighted([(1, 0), (3, 1), (2, 2)]);
        (0..count).filter_map(|_| context.scope.argument(&mut self.random, can_be_sent)).collect()
    }

    /// Calls a new operation that only works, for at least `time` microseconds.
    pub(super) fn sink(&mut self, arguments: Vec<Operand>, time: u64) -> Vec<Step> {
        self.call_new("Put", MessageSpec::of(arguments), vec![work(time)], MessageSpec::default())
            .steps
    }

    /// Makes a call whose reply is empty. Sometimes its operation is called from another site too.
    pub(super) fn plain_call(&mut self, context: &mut Context) -> Option<Vec<Step>> {
        let known = match self.random.pick(&self.sinks) {
            Some(sink) if self.random.chance(0.2) => Some(sink.clone()),
            _ => None,
        };
        let Some((operation, fields)) = known else {
            let arguments = self.arguments(context);
            let fields = MessageSpec::of(arguments.clone()).fields;
            let steps = self.sink(arguments, 100);
            self.sinks.push((self.behaviours.last()?.operation.clone(), fields));
            return Some(steps);
        };
        let formulas = fields.iter().filter_map(|Field { name, domain }| {
            let kind = std::mem::discriminant(domain);
            let operand =
                context.scope.argument(&mut self.random, |d| std::mem::discriminant(d) == kind)?;
            Some(set(&domain.variables(name)[0], &operand.expr))
        });
        let formulas = formulas.collect();
        Some(self.call(&operation, formulas).steps)
    }

    /// Sends the list at `source`, in a field or as a stream.
    pub(super) fn store(&mut self, source: &str, most: u64, element: &Domain) -> Vec<Step> {
        let copy = match element {
            Domain::Message(fields) if self.random.chance(0.3) => stream(most, fields.clone()),
            _ => field("docs", list(most, element.clone())),
        };
        let request = MessageSpec::default().with_list(copy, source);
        self.call_new("Store", request, Vec::new(), MessageSpec::default()).steps
    }

    /// Sends the list at `source`, with a `label` that is the same for all its elements.
    pub(super) fn store_under(
        &mut self,
        label: Option<Operand>,
        source: &str,
        most: u64,
        element: &Domain,
    ) -> Vec<Step> {
        let request = MessageSpec::of(label.into_iter().collect());
        let request = request.with_list(field("docs", list(most, element.clone())), source);
        self.call_new("Store", request, Vec::new(), MessageSpec::default()).steps
    }

    /// Sends `data` to an operation that replies with a fraction of it.
    pub(super) fn shrink(&mut self, data: &Operand) -> CallSite {
        let request = MessageSpec::default().with("data", data.domain.clone(), &data.expr);
        let shrunk = format!("floor(len(data) / {})", self.random.within(2..=4));
        let size = Domain::Bytes(data.domain.max().unwrap_or_default() / 2);
        self.call_new(
            "Zip",
            request,
            Vec::new(),
            MessageSpec::default().with("data", size, &shrunk),
        )
    }

    /// Makes a call, and then takes steps that depend on its reply or status.
    pub(super) fn call_and_react(&mut self, context: &mut Context) -> Option<Vec<Step>> {
        let (amount, top) = context.scope.amount(&mut self.random)?;
        let request = MessageSpec::default().with("key", Domain::Number(top), &amount);
        let own = Scope::of(&request.fields);
        let (count, most) = own.count(&mut self.random)?;
        let test = if self.random.chance(0.3) {
            format!("key % {} == 0", self.random.within(2..=4))
        } else {
            own.guard(&mut self.random)?
        };
        let is_hidden = self.is_hidden(0.7);
        let ids = Rule::Random(evenly((1..=60).map(|nth| (3_u64 << 40 | (nth * 7919)) as f64)));
        let mut answer = match self.random.within(0..=5) {
            0 => return Some(self.fallible_call(context, request, is_hidden)),
            1 => MessageSpec::default().with("total", Domain::Number(most.max(1)), &count),
            2 => MessageSpec::default().with("hit_ids", list(most, Domain::Id), &count),
            3 => {
                let hits = stream(most, vec![field("id", Domain::Id)]);
                MessageSpec::default().with(&hits.name, hits.domain, &count)
            }
            _ => MessageSpec::default().with("found", Domain::Flag, &test),
        };
        let Field { name: target, domain } = answer.fields[0].clone();
        if let Some(element) = domain.variables(&target).pop().filter(|last| last.contains('[')) {
            answer.formulas.push((element, ids.into()));
        }
        if is_hidden {
            answer.formulas[0].1 = match domain {
                Domain::Flag => chance(self.random.one_of([0.3, 0.6])),
                _ => Rule::Random(evenly((0..=most).map(|count| count as f64))).into(),
            };
        }
        let CallSite { name, mut steps, reply: fields } =
            self.call_new("Get", request, Vec::new(), answer);
        context.scope.add_reply(&name, &fields);
        let is_list = matches!(domain, Domain::List { .. });
        let reaction = if is_list { self.for_each(context) } else { self.branch(context) };
        steps.extend(reaction.into_iter().flatten());
        Some(steps)
    }

    /// Makes a call that may fail. The caller then gives up, or does something else.
    fn fallible_call(
        &mut self,
        context: &Context,
        request: MessageSpec,
        is_hidden: bool,
    ) -> Vec<Step> {
        let guard = match Scope::of(&request.fields).rare_guard(&mut self.random) {
            Some(guard) if !is_hidden => formula(&guard),
            _ => chance(0.2),
        };
        let fails = fail_if(guard, Status::NOT_FOUND);
        let CallSite { name, mut steps, .. } =
            self.call_new("Try", request, vec![fails], MessageSpec::default());
        let failed = compare_with_ok(&name, "!=");
        if context.may_return && self.random.chance(0.6) {
            steps.push(fail_if(failed, Status::ABORTED));
        } else {
            steps.push(branch(failed, self.block(context.inner()), Vec::new()));
        }
        steps
    }

    /// Retries a call. Without hidden state, the request says how many attempts fail.
    pub(super) fn retry(&mut self, context: &mut Context) -> Option<Vec<Step>> {
        let cap = self.random.within(2..=4);
        let (down, most) = context.scope.count(&mut self.random)?;
        context.loop_body(cap, Concurrency::Sequential)?;
        let index = self.name("i");
        let (request, fails) = if self.is_hidden(0.9) {
            (MessageSpec::of(self.arguments(context)), chance(0.35))
        } else {
            let request = MessageSpec::default().with("attempt", Domain::Number(cap), &index);
            (request.with("down", Domain::Number(most), &down), formula("attempt < down"))
        };
        let fails = vec![fail_if(fails, Status::UNAVAILABLE)];
        let CallSite { name, steps: body, .. } =
            self.call_new("Send", request, fails, MessageSpec::default());
        let until = compare_with_ok(&name, "==");
        let mut steps = vec![repeat(&index, body, until, Some(cap))];
        if context.may_return && self.random.chance(0.5) {
            steps.push(fail_if(compare_with_ok(&name, "!="), Status::UNAVAILABLE));
        }
        Some(steps)
    }

    /// Fetches pages until a reply says that there are no more.
    pub(super) fn pages(&mut self, context: &mut Context) -> Option<Vec<Step>> {
        let (total, most) = context.scope.amount(&mut self.random)?;
        let size = rounded((most / self.random.within(2..=5)).max(2));
        let mut inside = context.loop_body(most.div_ceil(size), Concurrency::Sequential)?;
        let index = self.name("i");
        let request = MessageSpec::default()
            .with("offset", Domain::Number(most), &format!("{size} * {index}"))
            .with("total", Domain::Number(most), &total);
        let mut answer =
            MessageSpec::default().with("more", Domain::Flag, &format!("offset + {size} < total"));
        if self.is_hidden(0.7) {
            answer.formulas[0].1 = chance(0.6);
        } else if size <= 10 {
            let rows = format!("min({size}, total - offset)");
            answer = answer.with("rows", list(size, Domain::Bytes(40)), &rows);
            answer.formulas.push(set("len(rows[])", "40"));
        }
        let CallSite { name, steps: mut body, reply: fields } =
            self.call_new("List", request, Vec::new(), answer);
        inside.scope.add_reply(&name, &fields[1..]);
        match self.random.within(0..=2) {
            0 if fields.len() > 1 => body.extend(self.for_each(&mut inside).into_iter().flatten()),
            1 => body.extend(self.plain_call(&mut inside).into_iter().flatten()),
            _ => {}
        }
        let until = formula(&format!("not {name}.reply.more"));
        Some(vec![repeat(&index, body, until, None)])
    }

    /// Calls a service that calls others.
    pub(super) fn nested_service(&mut self, context: &mut Context) -> Option<Vec<Step>> {
        let operands = (0..3).filter_map(|_| context.scope.argument(&mut self.random, can_be_sent));
        let mut request = MessageSpec::of(operands.collect());
        if let Some(lists) = context.scope.list(&mut self.random)
            && self.random.chance(0.6)
        {
            let (source, element) = &lists.members[0];
            request = request.with_list(field("docs", list(lists.most, element.clone())), source);
        }
        let scope = Scope::of(&request.fields);
        let inside =
            Context { scope, depth: context.depth.max(1), runs: context.runs, may_return: true };
        let steps = self.block(inside);
        Some(self.call_new("Handle", request, steps, MessageSpec::default()).steps)
    }

    /// Calls a service that calls itself, at most four deep.
    pub(super) fn recursion(&mut self, context: &mut Context) -> Option<Vec<Step>> {
        let (count, _) = context.scope.count(&mut self.random)?;
        let request =
            MessageSpec::default().with("level", Domain::Number(4), &format!("min({count}, 4)"));
        let operation = self.operation("Walk");
        self.schema.add(&operation, &request.fields, &[]);
        let deeper = self.call(&operation, vec![set("level", "level - 1")]).steps;
        let mut steps = self.sink(Vec::new(), 100);
        steps.extend([
            branch(formula("level > 0"), deeper, Vec::new()),
            work(80),
            reply(Vec::new()),
        ]);
        self.behaviours.push(Behaviour::new(operation.clone(), steps));
        Some(self.call(&operation, request.formulas).steps)
    }
}
