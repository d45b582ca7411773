//! Lowers forks and parallel loops.
//!
//! A PCM fork has a fixed number of threads. A parallel loop therefore becomes a SEFF of its own
//! (outlining), which halves its range of threads recursively:
//!
//! ```text
//! run(first, count) = if count > 1 { fork run(first, half), run(first + half, count - half) }
//!                     else { the iterations of thread number `first` }
//! ```
//!
//! The variables that a thread sets end with it. Where later steps need them, the thread's steps
//! are replayed after the fork, without their time and their calls.

use std::collections::BTreeSet;

use seffer_model::{Binary, Step, StepId, Unary};

use super::loops::CountedLoop;
use super::{SeffBuilder, may_return};
use crate::palladio::assumption::Assumption;
use crate::palladio::ir::{ActionKind, SeffKind, VariableUsage, reads, writes};
use crate::palladio::lower::passes;
use crate::palladio::stoex::{CharacterisationType, NUMBER, PcmVariable, Term};

impl<'m> SeffBuilder<'_, 'm> {
    pub(super) fn lower_fork(&mut self, joined: &'m [Vec<Step>], detached: &'m [Vec<Step>]) {
        if !self.mode.replaying {
            let mut thread = |steps: &'m Vec<_>, earlier: &'m [Vec<Step>]| {
                // A sequence may read the stream that an earlier one receives.
                let receivers = earlier.iter().filter(|other| Step::any_reads_reply(steps, other));
                self.block(|b| {
                    b.in_scope(|b| {
                        receivers.for_each(|receiver| b.replay(|b| b.lower_steps(receiver)));
                        b.lower_steps(steps);
                    });
                })
            };
            let joined =
                (0..joined.len()).map(|nth| thread(&joined[nth], &joined[..nth])).collect();
            let detached = detached.iter().map(|steps| thread(steps, &[])).collect();
            self.emit("fork", ActionKind::Fork { joined, detached });
        }
        for steps in joined {
            self.replay(|b| b.lower_steps(steps));
        }
    }

    /// Dead code elimination removes a replay unless something reads what it binds.
    fn replay(&mut self, build: impl FnOnce(&mut Self)) {
        let outer = (self.step.clone(), self.mode);
        self.mode.replaying = true;
        build(self);
        (self.step, self.mode) = outer;
    }

    /// Runs each iteration in a thread of its own, or shares them among at most `limit` threads.
    pub(super) fn lower_parallel(
        &mut self,
        step: &StepId,
        mut counted: CountedLoop<'m>,
        limit: Option<f64>,
    ) {
        counted.count = self.evaluate_count_once("iterations", counted.count);
        let root = self.fresh_root("threads");
        let first = NUMBER.of(&[&root, "first"]);
        let count = CharacterisationType::NumberOfElements.of(&[&root]);
        let thread = self.block(|b| b.lower_thread(&counted, &first, limit));
        let thread = passes::complete(&self.key.component, thread);

        // The outlined SEFF gets the variables that it reads from around the loop as parameters.
        let locals: BTreeSet<_> = writes(&thread).chain([&first]).collect();
        let captured: BTreeSet<_> =
            reads(&thread).filter(|v| !locals.contains(v)).cloned().collect();
        let kind = SeffKind::ParallelLoop(self.behaviour.operation.clone(), step.clone());
        let outlined = self.key.component.seff(kind);
        let run = |first_thread: Term, threads: Term| {
            let mut inputs = vec![
                VariableUsage::new(first.clone(), first_thread),
                VariableUsage::new(count.clone(), threads),
            ];
            inputs.extend(captured.iter().map(|v| VariableUsage::new(v.clone(), v)));
            ActionKind::Call { callee: outlined.clone(), inputs, outputs: Vec::new() }
        };
        let then = self.block(|b| b.emit_halves(Term::from(&first), Term::from(&count), run));
        let split =
            ActionKind::Branch { guard: Term::from(&count).exceeds(1.0), then, otherwise: thread };
        let seff = self.block(|b| b.emit_auxiliary("split", split));
        self.lowering.add_seff(outlined.clone(), seff);

        let threads = match limit {
            Some(limit) => counted.count.clone().binary(Binary::Min, limit),
            None => counted.count.clone(),
        };
        let has_threads = counted.count.clone().exceeds(0.0);
        self.emit_if("if any", has_threads, |b| b.emit(&counted.name, run(0.0.into(), threads)));
        let source = counted.source;
        let has_results = !source.replies.is_empty() || source.updated_names().next().is_some();
        if has_results || may_return(&source.body) {
            self.replay(|b| b.lower_sequential(&counted));
        }
    }

    /// Lowers the iteration `first`, and under a limit of n threads every nth after it.
    fn lower_thread(&mut self, counted: &CountedLoop<'m>, first: &PcmVariable, limit: Option<f64>) {
        self.mode.in_parallel_loop = true;
        self.emit_set(&counted.index, first);
        let Some(stride) = limit else { return self.lower_iteration(counted) };
        self.assume(Assumption::StaticSchedule);
        let body = self.block(|b| b.lower_iteration(counted));
        let remaining = counted.count.clone() - first;
        self.emit_loop(counted, (remaining / stride).unary(Unary::Ceil), stride, body);
    }

    /// Appends a fork that calls `run` with the first thread and the count of each half.
    fn emit_halves(&mut self, first: Term, count: Term, run: impl Fn(Term, Term) -> ActionKind) {
        let [half, rest] = [Unary::Floor, Unary::Ceil].map(|op| (count.clone() / 2.0).unary(op));
        let joined = vec![
            self.block(|b| b.emit_auxiliary("first half", run(first.clone(), half.clone()))),
            self.block(|b| b.emit_auxiliary("second half", run(first + half.clone(), rest))),
        ];
        self.emit_auxiliary("halves", ActionKind::Fork { joined, detached: Vec::new() });
    }
}
