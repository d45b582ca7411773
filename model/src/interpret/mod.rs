//! The one interpreter of behaviours.

mod frame;
mod layout;
mod message;
#[cfg(test)]
mod tests;
mod values;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use seffer_proto::{Aspect, OperationId, Path, Scalar, Status, Value};

pub use frame::Frame;
pub use layout::Layout;
use message::whole;

use crate::{Action, Behaviour, Call, Formula, Model, Scope, Step, Turns};

/// How often one operation may be running inside itself before its calls are cut off.
pub(crate) const MAX_RECURSION: usize = 8;
/// How deeply calls may nest in all.
const MAX_DEPTH: usize = 64;
/// The most steps and list elements in one run.
pub(crate) const MAX_EFFORT: u64 = 20_000_000;

/// Tells apart the places in a model at which chance decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Die(usize);

impl Die {
    /// The die of a part of the model, which stays where it is while it is run.
    pub(crate) fn of<T>(part: &T) -> Self {
        Self(std::ptr::from_ref(part).addr())
    }
}

/// Decides what a model leaves to chance, and is told what happens.
pub(crate) trait World {
    /// The position of the outcome that comes true, among outcomes of these probabilities.
    fn choose(&mut self, die: Die, probabilities: impl Iterator<Item = f64> + Clone) -> usize;

    /// Whether times are drawn from their distributions. Otherwise each is its mean.
    fn draws_times(&self) -> bool;

    /// `operation` has spent own time.
    fn worked(&mut self, operation: &OperationId, seconds: f64);

    /// `formula` is about to be evaluated in `scope`.
    fn consult(&mut self, formula: &Formula, scope: &dyn Scope);

    /// An execution of `behaviour` begins.
    fn enter(&mut self, behaviour: &Behaviour, frame: &Frame);

    /// A call reaches its callee, so many seconds after the caller's execution began.
    fn send(&mut self, _seconds: f64) {}

    /// How a call ends, if the world knows. Otherwise the callee's behaviour is run.
    fn answer(&mut self, _call: &Call, _request: &Value) -> Option<Outcome> {
        None
    }

    /// One component has called another.
    fn called(&mut self, operation: &OperationId, request: &Value, outcome: &Outcome);

    /// A call was not followed, as calls nest too deeply there.
    fn cut_off(&mut self, operation: &OperationId);
}

/// How an execution ended.
#[derive(Debug)]
pub(crate) struct Outcome {
    pub(crate) status: Status,
    pub(crate) reply: Arc<Value>,
    pub(crate) seconds: f64,
}

/// A run took more than [`MAX_EFFORT`].
#[derive(Debug)]
pub(crate) struct TooLarge;

/// One request on its way through a model.
pub(crate) struct Run<'a, W> {
    model: &'a Model,
    world: &'a mut W,
    stack: Vec<&'a OperationId>,
    effort: u64,
    /// Whether it has waited for the slowest of several threads.
    pub(crate) has_joined: bool,
}

/// One thread of an execution.
#[derive(Clone)]
struct Thread {
    frame: Frame,
    seconds: f64,
    returned: Option<(Status, Value)>,
}

impl<'a, W: World> Run<'a, W> {
    pub(crate) fn new(model: &'a Model, world: &'a mut W) -> Self {
        Self { model, world, stack: Vec::new(), effort: 0, has_joined: false }
    }

    /// The steps and list elements so far.
    pub(crate) fn effort(&self) -> u64 {
        self.effort
    }

    pub(crate) fn execute(
        &mut self,
        behaviour: &'a Behaviour,
        request: Arc<Value>,
    ) -> Result<Outcome, TooLarge> {
        let mut thread = Thread { frame: Frame::new(request), seconds: 0.0, returned: None };
        let operation = &behaviour.operation;
        let nested = self.stack.iter().filter(|running| **running == operation).count();
        if nested >= MAX_RECURSION || self.stack.len() >= MAX_DEPTH {
            self.world.cut_off(operation);
        } else {
            self.world.enter(behaviour, &thread.frame);
            self.stack.push(operation);
            self.block(&behaviour.steps, &mut thread)?;
            self.stack.pop();
        }
        let (status, reply) = thread.returned.unwrap_or((Status::OK, Value::Unset));
        Ok(Outcome { status, reply: Arc::new(reply), seconds: thread.seconds })
    }

    fn spend(&mut self, effort: u64) -> Result<(), TooLarge> {
        self.effort = self.effort.saturating_add(effort);
        if self.effort > MAX_EFFORT { Err(TooLarge) } else { Ok(()) }
    }

    fn block(&mut self, steps: &'a [Step], thread: &mut Thread) -> Result<(), TooLarge> {
        for step in steps {
            if thread.returned.is_none() {
                self.spend(1)?;
                self.step(&step.action, thread)?;
            }
        }
        Ok(())
    }

    fn step(&mut self, action: &'a Action, thread: &mut Thread) -> Result<(), TooLarge> {
        let frame = thread.frame.clone();
        let numbered = |index, turn| frame.with_scalar(index, Scalar::Number(turn as f64));
        match action {
            Action::Call(call) => self.call(call, thread)?,
            Action::Work { seconds } => {
                let seconds = self.seconds(seconds, &frame);
                self.stack.last().inspect(|own| self.world.worked(own, seconds));
                thread.seconds += seconds;
            }
            Action::Let { name, value } => {
                thread.frame = frame.with_scalar(name, self.draw(value, &frame));
            }
            Action::Loop { index, count, turns, body } => {
                let count = whole(&self.draw(count, &frame));
                self.turns(count, *turns, body, thread, |turn| numbered(index, turn))?;
            }
            Action::ForEach { index, lists, turns, body } => {
                let len = |list: &Path| whole(&frame.value(list).aspect(Aspect::Len));
                let count = lists.iter().map(len).min().unwrap_or(0);
                self.turns(count, *turns, body, thread, |turn| {
                    // The recorded elements stand in for those past a list's cap.
                    lists.iter().fold(numbered(index, turn), |inside, list| {
                        inside.with_element(list, turn % held(&frame, list).len().max(1))
                    })
                })?;
            }
            Action::ForEachBatch { batch, list, size, turns, body } => {
                let (items, len) =
                    (held(&frame, list), whole(&frame.value(list).aspect(Aspect::Len)));
                let size = (*size).max(1);
                let bind = |turn: usize| {
                    let from = turn as u64 * size;
                    let taken = items.iter().cycle().skip(from as usize % items.len().max(1));
                    let taken = taken.take(size.min(len - from) as usize);
                    frame.with_batch(batch, &Vec::from_iter(taken.cloned()))
                };
                self.turns(len.div_ceil(size), *turns, body, thread, bind)?;
            }
            Action::Repeat { index, body, until, at_most } => {
                for turn in 0.. {
                    self.spend(1)?;
                    thread.frame = numbered(index, turn);
                    self.block(body, thread)?;
                    let last = thread.returned.is_some() || *at_most == Some(turn as u64 + 1);
                    if last || self.draw(until, &thread.frame).is_true() {
                        break;
                    }
                }
            }
            Action::Branch { guard, then, otherwise } => {
                let arm = if self.draw(guard, &frame).is_true() { then } else { otherwise };
                self.block(arm, thread)?;
            }
            Action::Fork { joined, detached } => self.fork(joined, detached, thread)?,
            Action::Return { status, reply } => {
                let status = Status::from_scalar(&self.draw(status, &frame));
                let reply = match self.stack.last().filter(|_| status.is_ok()) {
                    Some(own) => self.message(self.model.types(own).1, reply, &frame)?,
                    None => Value::Unset,
                };
                thread.returned = Some((status, reply));
            }
        }
        Ok(())
    }

    fn call(&mut self, call: &'a Call, thread: &mut Thread) -> Result<(), TooLarge> {
        let Some(callee) = self.model.behaviour(&call.operation) else { return Ok(()) };
        let request_type = self.model.types(&call.operation).0;
        let request = Arc::new(self.message(request_type, &call.arguments, &thread.frame)?);
        let transit = call.transit.as_ref().map_or(0.0, |time| self.seconds(time, &thread.frame));
        self.world.send(thread.seconds + transit / 2.0);
        let outcome = match self.world.answer(call, &request) {
            Some(known) => known,
            None => self.execute(callee, request.clone())?,
        };
        self.world.called(&call.operation, &request, &outcome);
        thread.seconds += transit + outcome.seconds;
        thread.frame = thread.frame.with_call(&call.name, outcome.status, outcome.reply);
        Ok(())
    }

    /// Each turn goes to the worker that is free first.
    fn turns(
        &mut self,
        count: u64,
        turns: Turns,
        body: &'a [Step],
        thread: &mut Thread,
        frame_of: impl Fn(usize) -> Frame,
    ) -> Result<(), TooLarge> {
        self.spend(count)?;
        let workers = match turns {
            Turns::InOrder => 1,
            Turns::AtOnce => usize::MAX,
            Turns::AtMost(limit) => limit.max(1) as usize,
        };
        self.has_joined |= workers > 1 && count > 1;
        let start = thread.seconds;
        // Times are never negative, so their bits are ordered as they are.
        let mut busy_until = BinaryHeap::new();
        for turn in 0..count as usize {
            let freed = if busy_until.len() < workers { None } else { busy_until.pop() };
            let seconds = freed.map_or(start, |Reverse(bits)| f64::from_bits(bits));
            let mut worker = Thread { frame: frame_of(turn), seconds, returned: None };
            self.block(body, &mut worker)?;
            busy_until.push(Reverse(worker.seconds.to_bits()));
            thread.seconds = thread.seconds.max(worker.seconds);
            thread.returned = thread.returned.take().or(worker.returned);
            if thread.returned.is_some() && turns != Turns::AtOnce {
                break;
            }
        }
        Ok(())
    }

    fn fork(
        &mut self,
        joined: &'a [Vec<Step>],
        detached: &'a [Vec<Step>],
        thread: &mut Thread,
    ) -> Result<(), TooLarge> {
        for steps in detached {
            self.block(steps, &mut thread.clone())?;
        }
        self.has_joined |= joined.len() > 1;
        // No branch reads what another binds, so they can share one growing frame.
        let (start, mut end) = (thread.seconds, thread.seconds);
        for steps in joined {
            thread.seconds = start;
            self.block(steps, thread)?;
            end = end.max(thread.seconds);
        }
        thread.seconds = end;
        Ok(())
    }
}

/// The elements of a list that were recorded.
fn held<'f>(frame: &'f Frame, list: &Path) -> &'f [Value] {
    frame.value(list).as_list().map_or(&[], |list| &list.items)
}
