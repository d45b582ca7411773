//! Runs loops: finds their iterations, schedules them, and carries values from one to the next.

#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use seffer_proto::{Name, Scalar, Value};

use super::message::to_count;
use super::{Chance, Exit, Frame, Interpreter, Observer, Thread, TooLarge};
use crate::{Concurrency, Domain, ListExpr, Loop, Partition, Parts};

impl<'a, C: Chance, O: Observer> Interpreter<'a, C, O> {
    /// Runs each iteration on the worker that is free first.
    pub(super) fn run_loop(&mut self, run: &'a Loop, thread: &mut Thread) -> Result<(), TooLarge> {
        let workers = match run.concurrency {
            Concurrency::Sequential => 1,
            Concurrency::Parallel => usize::MAX,
            Concurrency::AtMost(limit) => limit.max(1) as usize,
        };
        let updated: Vec<&Name> = run.updated_names().collect();
        let mut replies: Vec<Vec<Value>> = vec![Vec::new(); run.replies.len()];
        let start = thread.seconds;
        // The heap holds the bits of times, which sort like the times as those are never negative.
        let mut busy_until = BinaryHeap::new();
        let mut latest = thread.frame.clone();
        let is_concurrent = workers > 1;
        let forked = is_concurrent.then(|| self.begin_threads(workers, thread));

        for (nth, frame) in self.iterations(&run.domain, thread.frame.with_memo())?.enumerate() {
            self.effort.spend(1)?;
            self.has_joined |= is_concurrent && nth > 0;
            let freed = if busy_until.len() < workers { None } else { busy_until.pop() };
            let frame = frame.with_scalar(&run.index, Scalar::Number(nth as f64));
            let mut worker = Thread {
                frame: frame.with_values_of(&latest, &updated),
                seconds: freed.map_or(start, |Reverse(bits)| f64::from_bits(bits)),
                exit: None,
                ..*thread
            };
            if is_concurrent {
                self.observer.thread_began();
                self.block(&run.body, &mut worker)?;
                self.observer.thread_ended(false);
            } else {
                self.block(&run.body, &mut worker)?;
            }
            busy_until.push(Reverse(worker.seconds.to_bits()));
            thread.seconds = thread.seconds.max(worker.seconds);
            latest = worker.frame;
            for (wanted, list) in run.replies.iter().zip(&mut replies) {
                list.extend(latest.successful_reply_since(&frame, &wanted.of).cloned());
            }

            let leaves = worker.exit.is_some();
            if thread.exit.is_none() && !matches!(worker.exit, Some(Exit::Break)) {
                thread.exit = worker.exit;
            }
            // Nothing can stop iterations that have all started together.
            if leaves && run.concurrency != Concurrency::Parallel {
                break;
            }
            if let Domain::Until { condition, at_most } = &run.domain
                && (*at_most == Some(nth as u64 + 1) || self.draw(condition, &latest).is_true())
            {
                break;
            }
        }

        if let Some(forked) = forked {
            self.join_threads(forked, thread);
        }
        thread.frame = match run.domain {
            Domain::Until { .. } => latest,
            _ => thread.frame.with_values_of(&latest, &updated),
        };
        for (wanted, list) in run.replies.iter().zip(replies) {
            thread.frame = thread.frame.with_list(&wanted.name, list);
        }
        Ok(())
    }

    /// The frame in which each iteration starts.
    fn iterations(
        &mut self,
        domain: &'a Domain,
        frame: Frame,
    ) -> Result<Box<dyn Iterator<Item = Frame> + 'a>, TooLarge> {
        Ok(match domain {
            Domain::Count(count) => {
                let count = to_count(&self.draw(count, &frame));
                self.effort.check(count)?;
                Box::new(std::iter::repeat_n(frame, count as usize))
            }
            Domain::Until { .. } => Box::new(std::iter::repeat(frame)),
            Domain::Elements(list) if list.is_plain() => frame.elements(&list.lists),
            Domain::Elements(list) => Box::new(self.elements(list, &frame)?.into_iter()),
            Domain::Parts(Parts { name, of, partition }) => {
                let elements = self.elements(of, &frame)?;
                let mut totals = Vec::new();
                let draw = &mut |formula: &_, frame: &Frame| self.draw(formula, frame);
                let parts =
                    partition.parts_and_totals(&elements, &frame, draw, |it| totals.push(it));
                if let Partition::Batches { total: Some(limit), .. } = partition {
                    totals.into_iter().for_each(|total| self.observer.weighing(limit, total));
                }
                let frames = parts.into_iter().map(|part| frame.with_list(name, of.values(part)));
                Box::new(frames.collect::<Vec<_>>().into_iter())
            }
        })
    }

    pub(super) fn elements(
        &mut self,
        list: &ListExpr,
        frame: &Frame,
    ) -> Result<Vec<Frame>, TooLarge> {
        for source in &list.lists {
            self.effort.spend(frame.total_len(source))?;
        }
        let (elements, has_ties) = list.elements_and_ties(frame, &mut |it, at| self.draw(it, at));
        if has_ties {
            self.observer.tied();
        }
        Ok(elements)
    }
}
