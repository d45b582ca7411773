//! Generates a random program from a weighted grammar of constructs, such as branches, loops,
//! retries and forks. This file has the control flow, and `calls` has the constructs around a call.
//! `selections`, `carried` and `replies` have those that only [`Kind::Lists`] uses.
//!
//! ```text
//! for each items[]
//!   if items[].quantity > 20
//!     Put3(first = len(items[].body))
//! ```

mod calls;
mod carried;
mod replies;
pub(super) mod schema;
mod scope;
mod selections;

use seffer_model::{
    Action, Behaviour, Concurrency, Formula, ListExpr, Loop, Model, Partition, Parts, Step,
};
use seffer_proto::{OperationId, Status};

use super::domain::{Domain, Field};
use super::random::Random;
use super::steps::{bind, branch, chance, fail_if, formula, path, reply, work};
use super::{Kind, State};
use calls::CallSite;
use schema::SchemaBuilder;
use scope::{ListGroup, Operand, Scope};

/// With this many call sites, a program gets only those that complete its open constructs.
const MAX_SITES: usize = 9;
/// How deeply loops, branches and services nest.
const MAX_DEPTH: u32 = 3;
/// How often a step may run for one recorded request.
const MAX_RUNS: u64 = 100;

struct Generator {
    random: Random,
    kind: Kind,
    state: State,
    schema: SchemaBuilder,
    behaviours: Vec<Behaviour>,
    /// The operations that only accept their request, and so may be called from a second site.
    sinks: Vec<(OperationId, Vec<Field>)>,
    call_sites: usize,
    list_constructs: usize,
    /// How many names have been made.
    names: usize,
}

/// The position in a program for which steps are generated.
#[derive(Clone)]
struct Context {
    scope: Scope,
    depth: u32,
    /// The most times that a step here runs for one recorded request.
    runs: u64,
    may_return: bool,
}

/// Generates one construct, or returns `None` if the context lacks what the construct needs.
type Construct = fn(&mut Generator, &mut Context) -> Option<Vec<Step>>;

pub(super) fn generate(random: Random, kind: Kind, state: State, request: &[Field]) -> Model {
    let (schema, behaviours, sinks, call_sites, list_constructs, names) = Default::default();
    let mut generator = Generator {
        random,
        kind,
        state,
        schema,
        behaviours,
        sinks,
        call_sites,
        list_constructs,
        names,
    };
    let context = Context { scope: Scope::of(request), depth: 0, runs: 1, may_return: true };
    let length = generator.random.within(if kind == Kind::Lists { 1..=3 } else { 2..=4 });
    let mut steps = generator.sequence(context.clone(), length);
    while kind == Kind::Lists && generator.list_constructs == 0 {
        steps.extend(generator.list_construct(&mut context.clone()).into_iter().flatten());
    }
    steps.extend([work(100), reply(Vec::new())]);
    let operation = OperationId::new("Front", "made.Front/Run");
    generator.schema.add(&operation, request, &[]);
    let mut entry = Behaviour::new(operation, steps);
    entry.outside_rate = 1.0;
    generator.behaviours.push(entry);
    Model::new(generator.schema.build(), generator.behaviours)
}

impl Context {
    fn inner(&self) -> Self {
        Self { depth: self.depth + 1, ..self.clone() }
    }

    /// The context of a loop's body, unless it would run too often.
    fn loop_body(&self, most: u64, concurrency: Concurrency) -> Option<Self> {
        let runs = self.runs * most;
        let may_return = self.may_return && concurrency == Concurrency::Sequential;
        (runs <= MAX_RUNS).then(|| Self { runs, may_return, ..self.inner() })
    }

    /// The context of the body of a loop over `lists`.
    fn element_body(&self, lists: &ListGroup, concurrency: Concurrency) -> Option<Self> {
        Some(Self { scope: self.scope.inside(lists), ..self.loop_body(lists.most, concurrency)? })
    }
}

impl Generator {
    fn name(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    /// Draws whether hidden state decides the next guard or reply.
    fn is_hidden(&mut self, probability: f64) -> bool {
        self.state == State::Hidden && self.random.chance(probability)
    }

    /// Generates one or two constructs, with at least one call.
    fn block(&mut self, context: Context) -> Vec<Step> {
        let length = self.random.weighted([(3, 1), (2, 2)]);
        self.sequence(context, length)
    }

    fn sequence(&mut self, mut context: Context, length: u64) -> Vec<Step> {
        let before = self.call_sites;
        let mut steps = Vec::new();
        let mut generated = 0;
        while self.call_sites == before || (generated < length && self.call_sites < MAX_SITES) {
            let nests = u64::from(context.depth < MAX_DEPTH && self.call_sites < MAX_SITES);
            let construct = self.random.weighted::<Construct, 16>([
                (6 + 12 * u64::from(context.depth), Self::plain_call),
                (6 * nests, Self::call_and_react),
                (8 * nests, Self::branch),
                (2 * nests, Self::switch),
                (nests, Self::convert),
                (3 * nests, Self::early_exit),
                (10 * nests, Self::for_each),
                (4 * nests, Self::counted),
                (3 * nests, Self::batches),
                (2 * nests, Self::retry),
                (2 * nests, Self::pages),
                (2 * nests, Self::fork),
                (nests, Self::detach),
                (3 * nests, Self::nested_service),
                (u64::from(context.depth == 0), Self::recursion),
                (nests * self.weight_of_lists(&context), Self::list_construct),
            ]);
            if let Some(more) = construct(self, &mut context) {
                steps.extend(more);
                generated += 1;
            }
        }
        steps
    }

    fn weight_of_lists(&self, context: &Context) -> u64 {
        match (self.kind, context.depth) {
            (Kind::Basic, _) => 0,
            (Kind::Lists, 0) => 110,
            (Kind::Lists, _) => 30,
        }
    }

    fn list_construct(&mut self, context: &mut Context) -> Option<Vec<Step>> {
        let construct = self.random.weighted::<Construct, 12>([
            (10, Self::for_each_selected),
            (6, Self::hand_on),
            (6, Self::groups),
            (8, Self::limited_batches),
            (3, Self::first_match),
            (3, Self::search),
            (4, Self::running_total),
            (1, Self::chain),
            (1, Self::cursor_pages),
            (3, Self::scatter_gather),
            (2, Self::multi_get),
            (2, Self::consume_stream),
        ]);
        let steps = construct(self, context)?;
        self.list_constructs += 1;
        Some(steps)
    }

    fn guard(&mut self, context: &Context) -> Option<Formula> {
        let guard = formula(&context.scope.guard(&mut self.random)?);
        Some(if self.is_hidden(0.25) { chance(self.random.one_of([0.2, 0.5, 0.7])) } else { guard })
    }

    fn branch(&mut self, context: &mut Context) -> Option<Vec<Step>> {
        let guard = self.guard(context)?;
        let then = self.block(context.inner());
        let otherwise =
            if self.random.chance(0.4) { self.block(context.inner()) } else { Vec::new() };
        Some(vec![branch(guard, then, otherwise)])
    }

    /// Generates an arm for each value of an enum or case of a oneof.
    fn switch(&mut self, context: &mut Context) -> Option<Vec<Step>> {
        let has_cases = |domain: &Domain| domain.cases().is_some_and(|cases| cases.len() > 2);
        let Operand { expr, domain } = context.scope.operand(&mut self.random, has_cases)?;
        let mut steps = self.sequence(context.inner(), 1);
        for case in domain.cases()?.into_iter().skip(1) {
            let then = self.sequence(context.inner(), 1);
            steps = vec![branch(formula(&format!("{expr} == \"{case}\"")), then, steps)];
        }
        Some(steps)
    }

    /// Generates a branch that converts data in one arm only, and a call that sends the result.
    fn convert(&mut self, context: &mut Context) -> Option<Vec<Step>> {
        let data =
            context.scope.operand(&mut self.random, |domain| matches!(domain, Domain::Bytes(_)))?;
        let guard = self.guard(context)?;
        let name = self.name("size");
        let CallSite { name: call, steps: mut then, .. } = self.shrink(&data);
        then.push(bind(&name, &format!("len({call}.reply.data)")));
        let steps = vec![branch(guard, then, vec![bind(&name, &data.expr)])];
        let converted = Operand { expr: name.clone(), domain: data.domain.clone() };
        context.scope.add_operand(name, data.domain);
        Some([steps, self.sink(vec![converted], 1000)].concat())
    }

    fn early_exit(&mut self, context: &mut Context) -> Option<Vec<Step>> {
        let guard = context.scope.rare_guard(&mut self.random)?;
        if !context.may_return {
            return None;
        }
        let status = self.random.one_of([
            Status::INVALID_ARGUMENT,
            Status::NOT_FOUND,
            Status::PERMISSION_DENIED,
            Status::OK,
        ]);
        Some(vec![fail_if(formula(&guard), status)])
    }

    fn concurrency(&mut self) -> Concurrency {
        let limit = self.random.within(2..=3) as u32;
        self.random.weighted([
            (8, Concurrency::Sequential),
            (1, Concurrency::Parallel),
            (1, Concurrency::AtMost(limit)),
        ])
    }

    fn for_each(&mut self, context: &mut Context) -> Option<Vec<Step>> {
        let lists = context.scope.list(&mut self.random)?;
        let concurrency = self.concurrency();
        let inside = context.element_body(&lists, concurrency)?;
        let index = self.name("i");
        let body = self.block(inside);
        let lists = lists.members.iter().map(|(list, _)| path(list)).collect();
        Some(vec![
            Loop::new(
                index,
                seffer_model::Domain::Elements(ListExpr::all(lists)),
                concurrency,
                body,
            )
            .into(),
        ])
    }

    fn counted(&mut self, context: &mut Context) -> Option<Vec<Step>> {
        let (count, most) = context.scope.count(&mut self.random)?;
        let concurrency = self.concurrency();
        let body = self.block(context.loop_body(most, concurrency)?);
        let index = self.name("i");
        let count = formula(&count);
        Some(vec![Loop::new(index, seffer_model::Domain::Count(count), concurrency, body).into()])
    }

    fn batches(&mut self, context: &mut Context) -> Option<Vec<Step>> {
        let ListGroup { most, members, .. } = context.scope.list(&mut self.random)?;
        let size = self.random.within(2..=most / 3);
        let concurrency = self.concurrency();
        let inside = context.loop_body(most.div_ceil(size), concurrency)?;
        let batch = self.name("batch");
        let (list, element) = &members[0];
        let mut body = self.store(&batch, size, element);
        if self.random.chance(0.3) {
            body.extend(self.sequence(inside, 1));
        }
        let index = format!("{batch}_index");
        let parts = Parts {
            name: batch.into(),
            of: ListExpr::all(vec![path(list)]),
            partition: Partition::batches_of(formula(&size.to_string())),
        };
        Some(vec![Loop::new(index, seffer_model::Domain::Parts(parts), concurrency, body).into()])
    }

    fn fork(&mut self, context: &mut Context) -> Option<Vec<Step>> {
        let inside = Context { may_return: false, ..context.inner() };
        let threads = self.random.weighted([(3, 2), (1, 3)]);
        let joined = (0..threads).map(|_| self.block(inside.clone())).collect();
        Some(vec![Action::Fork { joined, detached: Vec::new() }.into()])
    }

    fn detach(&mut self, context: &mut Context) -> Option<Vec<Step>> {
        let arguments = self.arguments(context);
        let time = self.random.one_of([20_000, 200_000]);
        let detached = vec![self.sink(arguments, time)];
        Some(vec![Action::Fork { joined: Vec::new(), detached }.into(), work(200)])
    }
}
