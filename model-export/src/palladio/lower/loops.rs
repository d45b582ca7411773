//! Loops of all kinds.

use std::collections::BTreeMap;

use seffer_model::{Binary, Formula, Step, Turns, Unary};
use seffer_proto::{Aspect, Name, Path, Segment};

use super::builder::{Binding, Builder, Cursor, Element, returned};
use super::helpers::as_hold;
use super::steps::may_return;
use super::tidy::substitute;
use crate::palladio::assumption::Assumption;
use crate::palladio::stoex::{Characterisation, Key, Term, Type, identifier};
use crate::palladio::tree::{Action, Kind, reads};

/// Where a repeat without a cap ends.
pub(crate) const MAX_TURNS: u64 = 1_000_000;
/// A repeat is nested loops of this many turns, so that few idle ones follow the last.
const TURNS_PER_LEVEL: u64 = 10;

/// A loop whose number of turns is known at its start.
pub(super) struct Pass<'m, 'e> {
    pub(super) step: &'m Step,
    pub(super) name: String,
    pub(super) count: Term,
    /// The turn's number.
    pub(super) index: Key,
    pub(super) lists: &'m [Path],
    pub(super) body: &'m [Step],
    /// Binds the loop's own names, given the turn's number.
    pub(super) enter: &'e dyn Fn(&mut Builder<'_, 'm>, Term),
}

impl<'m> Builder<'_, 'm> {
    pub(super) fn counted(
        &mut self,
        step: &'m Step,
        index: &Name,
        count: &Formula,
        turns: Turns,
        body: &'m [Step],
    ) {
        let name = count.rule.expr().map_or("loop".to_owned(), |count| format!("{count} times"));
        let count = self.formula(count);
        let enter = &|b: &mut Builder<'_, 'm>, turn| b.bind(index, Binding::Value(turn));
        let index = self.index(index);
        self.pass(Pass { step, name, count, index, lists: &[], body, enter }, turns);
    }

    pub(super) fn for_each(
        &mut self,
        step: &'m Step,
        index: &Name,
        lists: &'m [Path],
        turns: Turns,
        body: &'m [Step],
    ) {
        let names: Vec<_> = lists.iter().map(|list| list.each().to_string()).collect();
        let name = format!("for each {}", names.join(", "));
        let lengths = lists.iter().map(|list| self.read(list, Aspect::Len));
        let count = lengths.reduce(|a, b| a.binary(Binary::Min, b)).unwrap_or(0.0.into());
        let enter = &|b: &mut Builder<'_, 'm>, turn| b.bind(index, Binding::Value(turn));
        let index = self.index(index);
        self.pass(Pass { step, name, count, index, lists, body, enter }, turns);
    }

    pub(super) fn batches(
        &mut self,
        step: &'m Step,
        (batch, list, size): (&Name, &Path, u64),
        turns: Turns,
        body: &'m [Step],
    ) {
        let name = format!("for each {size} of {list}");
        let (total, size) = (self.read(list, Aspect::Len), size as f64);
        let count = (total.clone() / size).unary(Unary::Ceil);
        let enter = &|b: &mut Builder<'_, 'm>, turn: Term| {
            let len = (total.clone() - turn * size).binary(Binary::Min, size);
            let len = b.steady_count(batch, len);
            let list = b.unbatched(list);
            b.bind(batch, Binding::Batch { list, len });
        };
        let index = self.index(&format!("{batch}_index"));
        self.pass(Pass { step, name, count, index, lists: &[], body, enter }, turns);
    }

    /// `list`, with the list that a batch is taken from in the place of that batch.
    fn unbatched(&self, list: &Path) -> Path {
        match list.root().and_then(|root| self.scope.names.get(root)) {
            Some(Binding::Batch { list: whole, .. }) => whole.join(&list.segments()[1..]),
            _ => list.clone(),
        }
    }

    fn index(&mut self, name: &str) -> Key {
        self.fresh_key(name, Characterisation::Value(Type::Number))
    }

    fn pass(&mut self, pass: Pass<'m, '_>, turns: Turns) {
        match turns {
            _ if self.mode.replaying => self.in_order(&pass),
            Turns::InOrder | Turns::AtMost(0 | 1) => self.in_order(&pass),
            Turns::AtMost(_) if may_return(pass.body) => {
                self.assume(Assumption::ReturnAmongTurns);
                self.in_order(&pass);
            }
            Turns::AtMost(limit) => self.at_once(pass, Some(limit)),
            Turns::AtOnce => self.at_once(pass, None),
            _ => drop(self.refuse_unknown("how the turns of one of its loops overlap")),
        }
    }

    pub(super) fn in_order(&mut self, pass: &Pass<'m, '_>) {
        let mut body = self.nested(|b| {
            if may_return(pass.body) {
                b.when("turn", !Term::from(&returned()), |b| b.turn(pass));
            } else {
                b.turn(pass);
            }
        });
        if let Some(parameter) = self.iterable(pass)
            && let Some(body) = on_fixed_element(&body, &parameter, &pass.index)
        {
            return self.emit(&pass.name, Kind::Iterate { parameter, body });
        }
        self.set(&pass.index, 0.0);
        body.push(self.setting(&pass.index, Term::from(&pass.index) + 1.0));
        self.emit(&pass.name, Kind::Loop { count: pass.count.clone(), body });
    }

    /// Adds one turn.
    pub(super) fn turn(&mut self, pass: &Pass<'m, '_>) {
        self.scoped(|b| {
            b.on_elements(pass.lists, |b| {
                (pass.enter)(b, Term::from(&pass.index));
                b.block(pass.body);
            });
        });
    }

    /// Adds the actions of `build`, after those that draw one element of each list for them.
    pub(super) fn on_elements(&mut self, lists: &[Path], build: impl FnOnce(&mut Self)) {
        let outer = self.cursors.len();
        for list in lists {
            let root = self.fresh_root(&format!("{}_item", list.leaf().map_or("", |name| name)));
            let element = Element::Held { root, sources: BTreeMap::new() };
            self.cursors.push(Cursor { list: list.clone(), element });
        }
        let actions = self.nested(build);
        for cursor in self.cursors.split_off(outer) {
            if let Element::Held { sources, .. } = cursor.element {
                sources.into_iter().for_each(|(key, source)| self.set(&key, source));
            }
        }
        actions.into_iter().for_each(|action| self.push(action));
    }

    /// The parameter, if PCM's own iterator could pass over the loop's lists.
    fn iterable(&self, pass: &Pass) -> Option<String> {
        let [list] = pass.lists else { return None };
        let [Segment::Field(name)] = list.segments() else { return None };
        let internal = self.mode.replaying || self.mode.in_turn;
        let is_parameter = self.request_type().field(list.segments()).is_some() && !internal;
        (is_parameter && !may_return(pass.body)).then(|| identifier(name))
    }

    pub(super) fn repeat(
        &mut self,
        index: &Name,
        body: &'m [Step],
        until: &Formula,
        at_most: Option<u64>,
    ) {
        if at_most.is_none_or(|cap| cap > MAX_TURNS) {
            self.assume(Assumption::CappedRepeat);
        }
        let cap = at_most.map_or(MAX_TURNS, |cap| cap.min(MAX_TURNS));
        let again = self.fresh_key("again", Characterisation::Value(Type::Bool));
        let turn = Key::new(&[&self.local_root(index)], Characterisation::Value(Type::Number));
        self.set(&again, true);
        self.set(&turn, -1.0);
        let mut actions = self.nested(|b| {
            b.when("turn", Term::from(&again), |b| {
                b.set(&turn, Term::from(&turn) + 1.0);
                b.bind(index, Binding::Value(Term::from(&turn)));
                b.nested(|b| b.block(body)).into_iter().for_each(|action| b.push(action));
                b.ask_again(&again, &turn, until, cap, may_return(body));
            });
        });
        let mut covered = TURNS_PER_LEVEL;
        while covered < cap {
            let count = Term::from(&again).choose(TURNS_PER_LEVEL as f64, 0.0);
            let kind = Kind::Loop { count, body: actions };
            actions = self.nested(|b| b.assist(&format!("next {covered} turns"), kind));
            covered *= TURNS_PER_LEVEL;
        }
        let count = cap.div_ceil(covered / TURNS_PER_LEVEL) as f64;
        self.emit("repeat", Kind::Loop { count: count.into(), body: actions });
    }

    fn ask_again(&mut self, again: &Key, turn: &Key, until: &Formula, cap: u64, returns: bool) {
        let mut goes_on = !self.formula(until);
        if cap > TURNS_PER_LEVEL {
            goes_on = goes_on.and(Term::from((cap - 1) as f64).exceeds(turn));
        }
        if returns {
            goes_on = Term::from(&returned()).choose(false, goes_on);
        }
        self.set(again, goes_on);
    }
}

/// `body` as it reads in PCM's iterator, which draws the element itself.
///
/// None if it needs what the iterator lacks: an index, or further draws from the same parameter.
fn on_fixed_element(body: &[Action], parameter: &str, index: &Key) -> Option<Vec<Action>> {
    let is_drawn = |key: &Key| key.root() == parameter && key.is_lazy();
    let draws = body.iter().map_while(|action| {
        as_hold(action).filter(|(_, source)| matches!(source, Term::Read(key) if is_drawn(key)))
    });
    let draws: Vec<_> = draws.collect();
    let mut rest = body[draws.len()..].to_vec();
    if reads(&rest).any(|key| key == index || is_drawn(key)) {
        return None;
    }
    for (key, source) in draws {
        substitute(&mut rest, key, source);
    }
    Some(rest)
}
