//! Forks and concurrent turns.
//!
//! A PCM fork has a fixed number of threads, and what they set ends with them. Any number of
//! turns is reached by forking recursively, and values needed afterwards come from a replay.

use std::collections::BTreeSet;

use seffer_model::{Binary, Step, Unary};

use super::builder::{Builder, Mode};
use super::loops::Pass;
use super::steps::may_return;
use super::tidy::tidy;
use crate::palladio::assumption::Assumption;
use crate::palladio::routine::{Purpose, Routine};
use crate::palladio::stoex::{Characterisation, Key, Term, Type};
use crate::palladio::tree::{Action, Kind, Usage, reads, writes};

/// A run of threads: the parameters of a [`Purpose::Turns`].
struct Lanes {
    routine: Routine,
    first: Key,
    count: Key,
}

impl<'m> Builder<'_, 'm> {
    pub(super) fn fork(&mut self, joined: &'m [Vec<Step>], detached: &'m [Vec<Step>]) {
        if !self.mode.replaying {
            let [joined, detached] = [joined, detached].map(|threads| {
                threads.iter().map(|steps| self.nested(|b| b.scoped(|b| b.block(steps)))).collect()
            });
            self.emit("fork", Kind::Fork { joined, detached });
        }
        // Tidying drops the replay unless something reads what it binds.
        self.replay(|b| joined.iter().for_each(|steps| b.block(steps)));
    }

    fn replay(&mut self, build: impl FnOnce(&mut Self)) {
        let step = self.step.clone();
        self.in_mode(Mode { replaying: true, ..self.mode }, build);
        self.step = step;
    }

    /// Runs the turns in a thread each, or in at most `limit` threads.
    pub(super) fn at_once(&mut self, mut pass: Pass<'m, '_>, limit: Option<u32>) {
        pass.count = self.steady_count("turns", pass.count);
        let purpose = Purpose::Turns(self.behaviour.operation.clone(), pass.step.id.clone());
        let root = self.fresh_root("lanes");
        let lanes = Lanes {
            routine: Routine::new(&self.routine.host, purpose),
            first: Key::new(&[&root, "first"], Characterisation::Value(Type::Number)),
            count: Key::new(&[&root], Characterisation::NumberOfElements),
        };
        let lane = self.nested(|b| {
            b.mode.in_turn = true;
            b.lane(&pass, &lanes.first, limit);
        });
        let lane = tidy(&self.routine.host, lane);
        let shared = lanes.shared_by(&lane);
        let seff = self.nested(|b| b.split(&lanes, &shared, lane));
        self.lowering.seffs.insert(lanes.routine.clone(), seff);

        let count = limit.map_or(pass.count.clone(), |limit| {
            pass.count.clone().binary(Binary::Min, f64::from(limit))
        });
        self.when("if any", count.clone().exceeds(0.0), |b| {
            b.emit(&pass.name, lanes.call(0.0.into(), count, &shared));
        });
        if may_return(pass.body) {
            self.replay(|b| b.in_order(&pass));
        }
    }

    /// Adds the turns of one thread: number `first`, and then every `stride`th.
    fn lane(&mut self, pass: &Pass<'m, '_>, first: &Key, stride: Option<u32>) {
        self.set(&pass.index, first);
        let Some(stride) = stride.map(f64::from) else { return self.turn(pass) };
        self.assume(Assumption::FixedLanes);
        let mut body = self.nested(|b| b.turn(pass));
        body.push(self.setting(&pass.index, Term::from(&pass.index) + stride));
        let left = (pass.count.clone() - first).count();
        self.emit(&pass.name, Kind::Loop { count: (left / stride).unary(Unary::Ceil), body });
    }

    fn split(&mut self, lanes: &Lanes, shared: &BTreeSet<Key>, lane: Vec<Action>) {
        let (first, count) = (Term::from(&lanes.first), Term::from(&lanes.count));
        let half = (count.clone() / 2.0).unary(Unary::Floor);
        let halves = [
            ("first half", first.clone(), half.clone()),
            ("second half", first + half.clone(), count.clone() - half),
        ];
        let joined = halves.map(|(name, first, count)| {
            self.nested(|b| b.assist(name, lanes.call(first, count, shared)))
        });
        let fork = Kind::Fork { joined: joined.into(), detached: Vec::new() };
        let then = self.nested(|b| b.assist("halves", fork));
        self.assist("split", Kind::Branch { guard: count.exceeds(1.0), then, otherwise: lane });
    }
}

impl Lanes {
    /// The variables that a lane takes from the SEFF around its loop.
    fn shared_by(&self, lane: &[Action]) -> BTreeSet<Key> {
        let own: BTreeSet<_> = writes(lane).chain([&self.first]).collect();
        reads(lane).filter(|key| !own.contains(key)).cloned().collect()
    }

    fn call(&self, first: Term, count: Term, shared: &BTreeSet<Key>) -> Kind {
        let run = [Usage::new(self.first.clone(), first), Usage::new(self.count.clone(), count)];
        let handed_on = shared.iter().map(|key| Usage::new(key.clone(), key.into()));
        let inputs = run.into_iter().chain(handed_on).collect();
        Kind::Call { routine: self.routine.clone(), inputs, outputs: Vec::new() }
    }
}
