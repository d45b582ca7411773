//! Writes the calls of a program, and the operations that answer them.

use seffer_model::{Action, Behaviour, Call, Rule, Step, Turns};
use seffer_proto::OperationId;

use super::domain::{Domain, Field, field, list, stream};
use super::scope::{Fact, Scope, most, rounded};
use super::steps::{Setting, branch, chance, evenly, fail_if, formula, payload, reply, set, work};
use super::writer::{Place, Writer};

/// A call's name, the steps that make it, and the fields of its reply.
type Site = (String, Vec<Step>, Vec<Field>);

/// The fields of a message, and the formulas for them.
#[derive(Default)]
struct Message {
    fields: Vec<Field>,
    settings: Vec<Setting>,
}

impl Message {
    fn of(facts: Vec<Fact>) -> Self {
        facts.into_iter().zip(["first", "second", "third"]).fold(
            Self::default(),
            |all, (f, name)| {
                let name =
                    if f.domain == Domain::Id { format!("{name}_id") } else { name.to_owned() };
                all.with(&name, f.domain, &f.expr)
            },
        )
    }

    fn with(mut self, name: &str, domain: Domain, value: &str) -> Self {
        self.settings.push(set(&domain.figures(name)[0], value));
        self.fields.push(field(name, domain));
        self
    }

    /// With a copy of the list at `source`.
    fn with_list(mut self, copy: Field, source: &str) -> Self {
        let pairs = copy.domain.figures(&copy.name).into_iter().zip(copy.domain.figures(source));
        self.settings.extend(pairs.map(|(target, value)| set(&target, &value)));
        self.fields.push(copy);
        self
    }
}

fn can_be_sent(domain: &Domain) -> bool {
    !matches!(domain, Domain::Oneof(_))
}

impl Writer {
    fn operation(&mut self, stem: &str) -> OperationId {
        let method = self.name(stem);
        OperationId::new(format!("{method}Server"), format!("made.{method}Service/{method}"))
    }

    fn call(&mut self, operation: &OperationId, settings: Vec<Setting>) -> (String, Vec<Step>) {
        self.sites += 1;
        let name = self.name("call");
        let call = Call::new(name.as_str(), operation.clone(), payload(settings));
        (name, vec![work(self.dice.within(40..=200)), Action::Call(call).into()])
    }

    /// A call of a new operation that takes `steps` and then gives `answer`.
    fn serve(&mut self, stem: &str, request: Message, steps: Vec<Step>, answer: Message) -> Site {
        let (operation, time) = (self.operation(stem), self.dice.within(500..=3000));
        self.types.add(&operation, &request.fields, &answer.fields);
        let steps = [steps, vec![work(time), reply(answer.settings)]].concat();
        self.behaviours.push(Behaviour::new(operation.clone(), steps));
        let (name, steps) = self.call(&operation, request.settings);
        (name, steps, answer.fields)
    }

    pub(super) fn arguments(&mut self, place: &Place) -> Vec<Fact> {
        let count = self.dice.weighted([(1, 0), (3, 1), (2, 2)]);
        (0..count).filter_map(|_| place.scope.argument(&mut self.dice, can_be_sent)).collect()
    }

    /// A call of a new operation that only works, for at least so many microseconds.
    pub(super) fn sink(&mut self, arguments: Vec<Fact>, time: u64) -> Vec<Step> {
        self.serve("Put", Message::of(arguments), vec![work(time)], Message::default()).1
    }

    /// A call without a reply, at times of an operation that is called elsewhere too.
    pub(super) fn tell(&mut self, place: &mut Place) -> Option<Vec<Step>> {
        let known = self.dice.pick(&self.sinks).cloned().filter(|_| self.dice.chance(0.2));
        let Some((operation, fields)) = known else {
            let arguments = self.arguments(place);
            let fields = Message::of(arguments.clone()).fields;
            let steps = self.sink(arguments, 100);
            self.sinks.push((self.behaviours.last()?.operation.clone(), fields));
            return Some(steps);
        };
        let settings = fields.iter().filter_map(|Field { name, domain }| {
            let kind = std::mem::discriminant(domain);
            let fact =
                place.scope.argument(&mut self.dice, |d| std::mem::discriminant(d) == kind)?;
            Some(set(&domain.figures(name)[0], &fact.expr))
        });
        let settings = settings.collect();
        Some(self.call(&operation, settings).1)
    }

    /// Sends a list.
    pub(super) fn store(&mut self, source: &str, most: u64, element: &Domain) -> Vec<Step> {
        let copy = match element {
            Domain::Message(fields) if self.dice.chance(0.3) => stream(most, fields.clone()),
            _ => field("docs", list(most, element.clone())),
        };
        let request = Message::default().with_list(copy, source);
        self.serve("Store", request, Vec::new(), Message::default()).1
    }

    pub(super) fn shrink(&mut self, data: &Fact) -> Site {
        let request = Message::default().with("data", data.domain.clone(), &data.expr);
        let shrunk = format!("floor(len(data) / {})", self.dice.within(2..=4));
        let size = Domain::Bytes(most(&data.domain).unwrap_or_default() / 2);
        self.serve("Zip", request, Vec::new(), Message::default().with("data", size, &shrunk))
    }

    /// A call, and steps that depend on its reply or status.
    pub(super) fn ask(&mut self, place: &mut Place) -> Option<Vec<Step>> {
        let (amount, top) = place.scope.amount(&mut self.dice)?;
        let request = Message::default().with("key", Domain::Number(top), &amount);
        let own = Scope::of(&request.fields);
        let (count, most) = own.count(&mut self.dice)?;
        let test = match self.dice.chance(0.3) {
            true => format!("key % {} == 0", self.dice.within(2..=4)),
            false => own.guard(&mut self.dice)?,
        };
        let is_hidden = self.is_hidden(0.7);
        let id = || Rule::Random(evenly((1..=60).map(|nth| (3_u64 << 40 | (nth * 7919)) as f64)));
        let mut answer = match self.dice.within(0..=5) {
            0 => return Some(self.attempt(place, request, is_hidden)),
            1 => Message::default().with("total", Domain::Number(most.max(1)), &count),
            2 => Message::default().with("hit_ids", list(most, Domain::Id), &count),
            3 => {
                let hits = stream(most, vec![field("id", Domain::Id)]);
                Message::default().with(&hits.name, hits.domain, &count)
            }
            _ => Message::default().with("found", Domain::Flag, &test),
        };
        let Field { name: target, domain } = answer.fields[0].clone();
        answer.settings.extend(
            domain.figures(&target).pop().filter(|f| f.contains('[')).map(|f| (f, id().into())),
        );
        if is_hidden {
            answer.settings[0].1 = match domain {
                Domain::Flag => chance(self.dice.one_of([0.3, 0.6])),
                _ => Rule::Random(evenly((0..=most).map(|count| count as f64))).into(),
            };
        }
        let (name, mut steps, fields) = self.serve("Get", request, Vec::new(), answer);
        place.scope.receive(&name, &fields);
        let is_list = matches!(domain, Domain::List { .. });
        let reaction = if is_list { self.for_each(place) } else { self.branch(place) };
        steps.extend(reaction.into_iter().flatten());
        Some(steps)
    }

    /// A call that may fail, upon which the caller gives up or does something else.
    fn attempt(&mut self, place: &Place, request: Message, is_hidden: bool) -> Vec<Step> {
        let rule = Scope::of(&request.fields).exception(&mut self.dice).filter(|_| !is_hidden);
        let fails = fail_if(rule.map_or(chance(0.2), |rule| formula(&rule)), "NOT_FOUND");
        let (name, mut steps, _) = self.serve("Try", request, vec![fails], Message::default());
        let failed = formula(&format!("{name}.status != \"OK\""));
        steps.push(match place.may_return && self.dice.chance(0.6) {
            true => fail_if(failed, "ABORTED"),
            false => branch(
                failed,
                self.block(Place { depth: place.depth + 1, ..place.clone() }),
                vec![],
            ),
        });
        steps
    }

    /// Without hidden state, the request says how many attempts fail.
    pub(super) fn retry(&mut self, place: &mut Place) -> Option<Vec<Step>> {
        let (cap, (down, most)) = (self.dice.within(2..=4), place.scope.count(&mut self.dice)?);
        place.turn(cap, Turns::InOrder)?;
        let index = self.name("i");
        let (request, fails) = match self.is_hidden(0.9) {
            true => (Message::of(self.arguments(place)), chance(0.35)),
            false => {
                let request = Message::default().with("attempt", Domain::Number(cap), &index);
                (request.with("down", Domain::Number(most), &down), formula("attempt < down"))
            }
        };
        let fails = vec![fail_if(fails, "UNAVAILABLE")];
        let (name, body, _) = self.serve("Send", request, fails, Message::default());
        let (index, until) = (index.into(), formula(&format!("{name}.status == \"OK\"")));
        let mut steps = vec![Action::Repeat { index, body, until, at_most: Some(cap) }.into()];
        if place.may_return && self.dice.chance(0.5) {
            steps.push(fail_if(formula(&format!("{name}.status != \"OK\"")), "UNAVAILABLE"));
        }
        Some(steps)
    }

    pub(super) fn pages(&mut self, place: &mut Place) -> Option<Vec<Step>> {
        let (total, most) = place.scope.amount(&mut self.dice)?;
        let size = rounded((most / self.dice.within(2..=5)).max(2));
        let (mut inside, index) =
            (place.turn(most.div_ceil(size), Turns::InOrder)?, self.name("i"));
        let request = Message::default()
            .with("offset", Domain::Number(most), &format!("{size} * {index}"))
            .with("total", Domain::Number(most), &total);
        let mut answer =
            Message::default().with("more", Domain::Flag, &format!("offset + {size} < total"));
        if self.is_hidden(0.7) {
            answer.settings[0].1 = chance(0.6);
        } else if size <= 10 {
            let rows = format!("min({size}, total - offset)");
            answer = answer.with("rows", list(size, Domain::Bytes(40)), &rows);
            answer.settings.push(set("len(rows[])", "40"));
        }
        let (name, mut body, fields) = self.serve("List", request, Vec::new(), answer);
        inside.scope.receive(&name, &fields[1..]);
        match self.dice.within(0..=2) {
            0 if fields.len() > 1 => body.extend(self.for_each(&mut inside).into_iter().flatten()),
            1 => body.extend(self.tell(&mut inside).into_iter().flatten()),
            _ => {}
        }
        let (index, until) = (index.into(), formula(&format!("not {name}.reply.more")));
        Some(vec![Action::Repeat { index, body, until, at_most: None }.into()])
    }

    /// A call of a service that calls others.
    pub(super) fn tier(&mut self, place: &mut Place) -> Option<Vec<Step>> {
        let facts = (0..3).filter_map(|_| place.scope.argument(&mut self.dice, can_be_sent));
        let mut request = Message::of(facts.collect());
        if let Some(lists) = place.scope.list(&mut self.dice).filter(|_| self.dice.chance(0.6)) {
            let (source, element) = &lists.sides[0];
            request = request.with_list(field("docs", list(lists.most, element.clone())), source);
        }
        let scope = Scope::of(&request.fields);
        let inside = Place { scope, depth: place.depth.max(1), runs: place.runs, may_return: true };
        let steps = self.block(inside);
        Some(self.serve("Handle", request, steps, Message::default()).1)
    }

    /// A call of a service that calls itself, at most four deep.
    pub(super) fn recursion(&mut self, place: &mut Place) -> Option<Vec<Step>> {
        let (count, _) = place.scope.count(&mut self.dice)?;
        let request =
            Message::default().with("level", Domain::Number(4), &format!("min({count}, 4)"));
        let operation = self.operation("Walk");
        self.types.add(&operation, &request.fields, &[]);
        let deeper = self.call(&operation, vec![set("level", "level - 1")]).1;
        let mut steps = self.sink(Vec::new(), 100);
        steps.extend([
            branch(formula("level > 0"), deeper, Vec::new()),
            work(80),
            reply(Vec::new()),
        ]);
        self.behaviours.push(Behaviour::new(operation.clone(), steps));
        Some(self.call(&operation, request.settings).1)
    }
}
