//! Writes the control flow of a program.

use seffer_model::{Action, Behaviour, Formula, Model, Step, Turns};
use seffer_proto::OperationId;

use super::State;
use super::dice::Dice;
use super::domain::{Domain, Field};
use super::scope::{Fact, Lists, Scope, cases};
use super::steps::{branch, chance, fail_if, formula, path, reply, work};
use super::types::Types;

/// With this many call sites, a program gets only those that complete its open constructs.
const MAX_SITES: usize = 9;
/// How deeply loops, branches and tiers nest.
const MAX_DEPTH: u32 = 3;
/// How often a step may run for one recorded request.
const MAX_RUNS: u64 = 100;

pub(super) struct Writer {
    pub(super) dice: Dice,
    pub(super) state: State,
    pub(super) types: Types,
    pub(super) behaviours: Vec<Behaviour>,
    /// The operations that only accept their request, and may be called from another place.
    pub(super) sinks: Vec<(OperationId, Vec<Field>)>,
    pub(super) sites: usize,
    pub(super) names: usize,
}

/// Where a block stands.
#[derive(Clone)]
pub(super) struct Place {
    pub(super) scope: Scope,
    pub(super) depth: u32,
    /// The most times that it runs for one recorded request.
    pub(super) runs: u64,
    pub(super) may_return: bool,
}

/// Writes one construct, unless the place lacks what it needs.
type Construct = fn(&mut Writer, &mut Place) -> Option<Vec<Step>>;

pub(super) fn write(dice: Dice, state: State, request: &[Field]) -> Model {
    let (types, behaviours, sinks, sites, names) = Default::default();
    let mut writer = Writer { dice, state, types, behaviours, sinks, sites, names };
    let place = Place { scope: Scope::of(request), depth: 0, runs: 1, may_return: true };
    let length = writer.dice.within(2..=4);
    let steps = [writer.sequence(place, length), vec![work(100), reply(Vec::new())]].concat();
    let operation = OperationId::new("Front", "made.Front/Run");
    writer.types.add(&operation, request, &[]);
    let mut entry = Behaviour::new(operation, steps);
    entry.outside_rate = 1.0;
    writer.behaviours.push(entry);
    Model::new(writer.types.schema(), writer.behaviours)
}

impl Place {
    fn inner(&self) -> Self {
        Self { depth: self.depth + 1, ..self.clone() }
    }

    /// The place of a loop's body, unless it would run too often.
    pub(super) fn turn(&self, most: u64, turns: Turns) -> Option<Self> {
        let (runs, may_return) = (self.runs * most, self.may_return && turns == Turns::InOrder);
        (runs <= MAX_RUNS).then(|| Self { runs, may_return, ..self.inner() })
    }
}

impl Writer {
    pub(super) fn name(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    /// Whether hidden state decides the next thing.
    pub(super) fn is_hidden(&mut self, probability: f64) -> bool {
        self.state == State::Hidden && self.dice.chance(probability)
    }

    /// Steps with at least one call.
    pub(super) fn block(&mut self, place: Place) -> Vec<Step> {
        let length = self.dice.weighted([(3, 1), (2, 2)]);
        self.sequence(place, length)
    }

    fn sequence(&mut self, mut place: Place, length: u64) -> Vec<Step> {
        let (mut steps, before) = (Vec::new(), self.sites);
        let mut written = 0;
        while self.sites == before || (written < length && self.sites < MAX_SITES) {
            let nests = u64::from(place.depth < MAX_DEPTH && self.sites < MAX_SITES);
            let construct = self.dice.weighted::<Construct, 15>([
                (6 + 12 * u64::from(place.depth), Self::tell),
                (6 * nests, Self::ask),
                (8 * nests, Self::branch),
                (2 * nests, Self::switch),
                (nests, Self::convert),
                (3 * nests, Self::leave),
                (10 * nests, Self::for_each),
                (4 * nests, Self::counted),
                (3 * nests, Self::batches),
                (2 * nests, Self::retry),
                (2 * nests, Self::pages),
                (2 * nests, Self::fork),
                (nests, Self::detach),
                (3 * nests, Self::tier),
                (u64::from(place.depth == 0), Self::recursion),
            ]);
            if let Some(more) = construct(self, &mut place) {
                steps.extend(more);
                written += 1;
            }
        }
        steps
    }

    fn guard(&mut self, place: &Place) -> Option<Formula> {
        let guard = formula(&place.scope.guard(&mut self.dice)?);
        Some(if self.is_hidden(0.25) { chance(self.dice.one_of([0.2, 0.5, 0.7])) } else { guard })
    }

    pub(super) fn branch(&mut self, place: &mut Place) -> Option<Vec<Step>> {
        let (guard, then) = (self.guard(place)?, self.block(place.inner()));
        let otherwise = if self.dice.chance(0.4) { self.block(place.inner()) } else { Vec::new() };
        Some(vec![branch(guard, then, otherwise)])
    }

    /// An arm for each value of an enum or case of a oneof.
    fn switch(&mut self, place: &mut Place) -> Option<Vec<Step>> {
        let has_cases = |domain: &Domain| cases(domain).is_some_and(|cases| cases.len() > 2);
        let Fact { expr, domain } = place.scope.fact(&mut self.dice, has_cases)?;
        let mut steps = self.sequence(place.inner(), 1);
        for case in cases(&domain)?.into_iter().skip(1) {
            let then = self.sequence(place.inner(), 1);
            steps = vec![branch(formula(&format!("{expr} == \"{case}\"")), then, steps)];
        }
        Some(steps)
    }

    /// Data that one arm has converted and the other has not.
    fn convert(&mut self, place: &mut Place) -> Option<Vec<Step>> {
        let data = place.scope.fact(&mut self.dice, |domain| matches!(domain, Domain::Bytes(_)))?;
        let (guard, name) = (self.guard(place)?, self.name("size"));
        let bind = |value: &str| Action::Let { name: name.as_str().into(), value: formula(value) };
        let (call, mut then, _) = self.shrink(&data);
        then.push(bind(&format!("len({call}.reply.data)")).into());
        let steps = vec![branch(guard, then, vec![bind(&data.expr).into()])];
        let converted = Fact { expr: name.clone(), domain: data.domain.clone() };
        place.scope.know(name, data.domain);
        Some([steps, self.sink(vec![converted], 1000)].concat())
    }

    fn leave(&mut self, place: &mut Place) -> Option<Vec<Step>> {
        let guard = place.scope.exception(&mut self.dice).filter(|_| place.may_return)?;
        let status = self.dice.one_of(["INVALID_ARGUMENT", "NOT_FOUND", "PERMISSION_DENIED", "OK"]);
        Some(vec![fail_if(formula(&guard), status)])
    }

    fn turns(&mut self) -> Turns {
        let limit = self.dice.within(2..=3) as u32;
        self.dice.weighted([(8, Turns::InOrder), (1, Turns::AtOnce), (1, Turns::AtMost(limit))])
    }

    pub(super) fn for_each(&mut self, place: &mut Place) -> Option<Vec<Step>> {
        let (lists, turns) = (place.scope.list(&mut self.dice)?, self.turns());
        let inside = Place { scope: place.scope.inside(&lists), ..place.turn(lists.most, turns)? };
        let (index, body) = (self.name("i").into(), self.block(inside));
        let lists = lists.sides.iter().map(|(list, _)| path(list)).collect();
        Some(vec![Action::ForEach { index, lists, turns, body }.into()])
    }

    fn counted(&mut self, place: &mut Place) -> Option<Vec<Step>> {
        let ((count, most), turns) = (place.scope.count(&mut self.dice)?, self.turns());
        let body = self.block(place.turn(most, turns)?);
        let (index, count) = (self.name("i").into(), formula(&count));
        Some(vec![Action::Loop { index, count, turns, body }.into()])
    }

    fn batches(&mut self, place: &mut Place) -> Option<Vec<Step>> {
        let Lists { most, sides } = place.scope.list(&mut self.dice)?;
        let (size, turns) = (self.dice.within(2..=most / 3), self.turns());
        let inside = place.turn(most.div_ceil(size), turns)?;
        let (batch, (list, element)) = (self.name("batch"), &sides[0]);
        let mut body = self.store(&batch, size, element);
        if self.dice.chance(0.3) {
            body.extend(self.sequence(inside, 1));
        }
        let (batch, list) = (batch.into(), path(list));
        Some(vec![Action::ForEachBatch { batch, list, size, turns, body }.into()])
    }

    fn fork(&mut self, place: &mut Place) -> Option<Vec<Step>> {
        let inside = Place { may_return: false, ..place.inner() };
        let threads = self.dice.weighted([(3, 2), (1, 3)]);
        let joined = (0..threads).map(|_| self.block(inside.clone())).collect();
        Some(vec![Action::Fork { joined, detached: Vec::new() }.into()])
    }

    fn detach(&mut self, place: &mut Place) -> Option<Vec<Step>> {
        let (arguments, time) = (self.arguments(place), self.dice.one_of([20_000, 200_000]));
        let detached = vec![self.sink(arguments, time)];
        Some(vec![Action::Fork { joined: Vec::new(), detached }.into(), work(200)])
    }
}
