//! The only interpreter of behaviours. It walks the tree of steps, and follows calls into callees.
//!
//! A [`Chance`] makes its random choices, and an [`Observer`] is told what happens. Concurrent
//! steps are run one after the other, each on a thread with a simulated clock of its own:
//!
//! ```text
//! work 1 s                        the clock goes from 0 to 1
//! repeat 3 times, 2 at a time     the iterations run from 1 to 3, from 1 to 3, and from 3 to 5
//!   Store/Put()                   which takes 2 s
//! return OK                       the response time is 5 s
//! ```

mod chance;
mod contention;
mod frame;
mod layout;
mod lists;
mod loops;
mod message;
mod observer;
#[cfg(test)]
mod tests;
mod values;

use std::sync::Arc;

use seffer_proto::{OperationId, Status, Value};

pub(crate) use chance::{Chance, ChoicePoint, Enumeration, Sampling};
use contention::Contention;
pub use frame::Frame;
pub(crate) use layout::Layouts;
pub use layout::MessageLayout;
pub use observer::{Observer, Outcome};

use crate::{Action, Behaviour, Call, Formula, Model, Step};

/// How many executions of one operation may be nested before its calls are cut off.
pub const MAX_RECURSION: usize = 8;
/// How many executions may be nested in all.
const MAX_DEPTH: usize = 64;
/// The limit on the [`Effort`] of one run.
pub(crate) const MAX_EFFORT: u64 = 20_000_000;

/// How the interpreter evaluates times.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Times {
    /// Each time is its mean. No step depends on a time, so totals are right and scatter less.
    Mean,
    /// Each time is drawn from its distribution.
    Drawn,
    /// Each time is drawn, and the recorded waiting is left out, for the scheduler to add its own.
    WithoutWaiting,
}

/// Counts the steps, iterations and list elements of a run, up to a limit.
#[derive(Clone, Copy)]
pub(crate) struct Effort {
    pub(crate) spent: u64,
    pub(crate) limit: u64,
}

/// A run took more effort than its limit.
#[derive(Debug)]
pub(crate) struct TooLarge;

impl Effort {
    fn spend(&mut self, effort: u64) -> Result<(), TooLarge> {
        self.spent = self.spent.saturating_add(effort);
        self.check(0)
    }

    /// Fails at once if so much more effort would pass the limit.
    fn check(&self, effort: u64) -> Result<(), TooLarge> {
        if self.spent.saturating_add(effort) > self.limit { Err(TooLarge) } else { Ok(()) }
    }
}

/// The state of one run, which follows one request through a model.
pub(crate) struct Interpreter<'a, C, O> {
    model: &'a Model,
    pub(crate) chance: &'a mut C,
    times: Times,
    observer: &'a mut O,
    /// The operations that are running, the innermost last.
    stack: Vec<&'a OperationId>,
    contention: Contention<'a>,
    /// The own time of the innermost execution so far.
    worked: f64,
    pub(crate) layouts: Layouts,
    pub(crate) effort: Effort,
    /// Whether the run has waited for the slowest of several threads.
    pub(crate) has_joined: bool,
}

/// One thread of an execution.
#[derive(Clone)]
struct Thread {
    frame: Frame,
    /// The thread's clock, which counts from the start of the execution.
    seconds: f64,
    /// The seconds that it loses on shared cores, per second of own time.
    slowdown: f64,
    /// Whether its steps of work take time. They do not if its call site gives the time.
    works: bool,
    exit: Option<Exit>,
}

/// Why a thread skips its remaining steps.
#[derive(Clone)]
enum Exit {
    Break,
    Return(Status, Value),
}

impl<'a, C: Chance, O: Observer> Interpreter<'a, C, O> {
    pub(crate) fn new(
        model: &'a Model,
        chance: &'a mut C,
        times: Times,
        observer: &'a mut O,
    ) -> Self {
        let effort = Effort { spent: 0, limit: MAX_EFFORT };
        let (stack, contention, layouts) = Default::default();
        Self {
            model,
            chance,
            times,
            observer,
            stack,
            contention,
            worked: 0.0,
            layouts,
            effort,
            has_joined: false,
        }
    }

    /// Runs `behaviour` on `request`. An execution that is nested too deeply succeeds at once.
    pub(crate) fn execute(
        &mut self,
        behaviour: &'a Behaviour,
        request: Arc<Value>,
    ) -> Result<Outcome, TooLarge> {
        self.execute_taking(behaviour, request, None)
    }

    /// Works like [`Self::execute`]. `own_time` is a formula and its value, which replace all work.
    fn execute_taking(
        &mut self,
        behaviour: &'a Behaviour,
        request: Arc<Value>,
        own_time: Option<(&Formula, f64)>,
    ) -> Result<Outcome, TooLarge> {
        let (frame, works) = (Frame::new(request), own_time.is_none());
        let mut thread = Thread { frame, seconds: 0.0, slowdown: 0.0, works, exit: None };
        let operation = &behaviour.operation;
        let nested = self.stack.iter().filter(|running| **running == operation).count();
        if nested >= MAX_RECURSION || self.stack.len() >= MAX_DEPTH {
            self.observer.cut_off(operation);
        } else {
            self.observer.entered(behaviour, &thread.frame);
            self.stack.push(operation);
            let [queued, slowdown] = self.recorded_waiting(behaviour);
            thread.slowdown = slowdown;
            self.wait(queued, &mut thread);
            let of_caller = std::mem::take(&mut self.worked);
            if let Some((time, seconds)) = own_time {
                self.work(time, seconds, &mut thread);
            }
            self.block(&behaviour.steps, &mut thread)?;
            let worked = std::mem::replace(&mut self.worked, of_caller);
            self.stack.pop();
            self.note_execution(behaviour, queued, thread.seconds - queued, worked);
        }
        let (status, reply) = match thread.exit {
            Some(Exit::Return(status, reply)) => (status, reply),
            _ => (Status::OK, Value::Unset),
        };
        Ok(Outcome { status, reply: Arc::new(reply), seconds: thread.seconds })
    }

    /// The operation whose step is being run.
    fn current(&self) -> &'a OperationId {
        self.stack.last().expect("steps run inside an execution")
    }

    fn work(&mut self, time: &Formula, seconds: f64, thread: &mut Thread) {
        self.observer.worked(self.current(), time, seconds);
        self.worked += seconds;
        thread.seconds += seconds;
        self.wait(thread.slowdown * seconds, thread);
    }

    fn wait(&mut self, seconds: f64, thread: &mut Thread) {
        if seconds > 0.0 {
            self.observer.waited(self.current(), seconds);
            thread.seconds += seconds;
        }
    }

    fn block(&mut self, steps: &'a [Step], thread: &mut Thread) -> Result<(), TooLarge> {
        for step in steps {
            if thread.exit.is_none() {
                self.effort.spend(1)?;
                let start = thread.seconds;
                self.step(&step.action, thread)?;
                self.observer.ran(step, start..thread.seconds);
            }
        }
        Ok(())
    }

    fn step(&mut self, action: &'a Action, thread: &mut Thread) -> Result<(), TooLarge> {
        let frame = &thread.frame;
        match action {
            Action::Call(call) => self.call(call, thread)?,
            Action::Work { seconds: time } if thread.works => {
                let seconds = self.seconds(time, frame);
                self.work(time, seconds, thread);
            }
            Action::Work { .. } => {}
            Action::Let { name, value } | Action::Update { name, value } => {
                thread.frame = frame.with_scalar(name, self.draw(value, frame));
            }
            Action::List { name, value } => {
                let elements = self.elements(value, &frame.with_memo())?;
                thread.frame = frame.with_list(name, value.values(&elements));
            }
            Action::Loop(repeated) => self.run_loop(repeated, thread)?,
            Action::Break {} => thread.exit = Some(Exit::Break),
            Action::Branch { guard, then, otherwise } => {
                let arm = if self.draw(guard, frame).is_true() { then } else { otherwise };
                self.block(arm, thread)?;
            }
            Action::Fork { joined, detached } => self.fork(joined, detached, thread)?,
            Action::Return { status, reply } => {
                let status = Status::from_scalar(&self.draw(status, frame));
                let reply = if status.is_ok() {
                    self.message(self.model.types(self.current()).1, reply, frame)?
                } else {
                    Value::Unset
                };
                thread.exit = Some(Exit::Return(status, reply));
            }
        }
        Ok(())
    }

    fn call(&mut self, call: &'a Call, thread: &mut Thread) -> Result<(), TooLarge> {
        let Some(callee) = self.model.behaviour(&call.operation) else { return Ok(()) };
        let request_type = self.model.types(&call.operation).0;
        let request = Arc::new(self.message(request_type, &call.arguments, &thread.frame)?);
        let transit = call.transit.as_ref().map_or(0.0, |time| self.seconds(time, &thread.frame));
        self.observer.in_transit(transit);
        let own_time =
            call.callee_time.as_deref().map(|time| (time, self.seconds(time, &thread.frame)));
        let outcome = match self.observer.calling(call, &request, thread.seconds + transit / 2.0) {
            Some(answered) => answered,
            None => self.execute_taking(callee, request.clone(), own_time)?,
        };
        self.observer.returned(&call.operation, &request, &outcome);
        self.note_call(&call.operation.component, transit + outcome.seconds);
        thread.seconds += transit + outcome.seconds;
        thread.frame = thread.frame.with_call(&call.name, outcome.status, outcome.reply);
        Ok(())
    }

    fn fork(
        &mut self,
        joined: &'a [Vec<Step>],
        detached: &'a [Vec<Step>],
        thread: &mut Thread,
    ) -> Result<(), TooLarge> {
        for steps in detached {
            self.observer.thread_began();
            self.without_contention(|it| it.block(steps, &mut thread.clone()))?;
            self.observer.thread_ended(true);
        }
        let forked = self.begin_threads(usize::MAX, thread);
        self.has_joined |= joined.len() > 1;
        // No sequence reads what a later one binds, so they can share one growing frame.
        let start = thread.seconds;
        let mut end = start;
        for steps in joined {
            thread.seconds = start;
            self.observer.thread_began();
            self.block(steps, thread)?;
            self.observer.thread_ended(false);
            end = end.max(thread.seconds);
        }
        thread.seconds = end;
        self.join_threads(forked, thread);
        Ok(())
    }
}
