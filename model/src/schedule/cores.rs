//! Processor sharing: all jobs on a replica's cores advance at the same speed.
//!
//! So one virtual clock counts the progress of all, and a job's end on it is known at its start.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

#[derive(Default)]
pub(super) struct Cores {
    /// Counts the changes to the jobs.
    pub(super) version: u64,
    /// The job that ends first is on top.
    jobs: BinaryHeap<Reverse<Job>>,
    /// The cores that all jobs would keep busy.
    wanted: f64,
    /// The virtual clock, and the real time at which it was last advanced.
    progress: f64,
    updated: f64,
}

/// The numbers are stored as their bits, which sort like them as none is negative.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Job {
    /// On the virtual clock.
    end: u64,
    thread: usize,
    cores: u64,
    /// The real time at which it would end if it had the cores to itself.
    unhindered_end: u64,
}

impl Cores {
    /// Starts a job that alone would keep `cores` of the `size` cores busy for `seconds`.
    pub(super) fn add(&mut self, now: f64, size: f64, thread: usize, seconds: f64, cores: f64) {
        self.advance(now, size);
        self.wanted += cores;
        self.jobs.push(Reverse(Job {
            end: (self.progress + seconds).to_bits(),
            thread,
            cores: cores.to_bits(),
            unhindered_end: (now + seconds).to_bits(),
        }));
    }

    /// Ends the first job. Returns its thread, and the seconds that it lost to the others.
    pub(super) fn remove_first(&mut self, now: f64, size: f64) -> Option<(usize, f64)> {
        self.advance(now, size);
        let Reverse(job) = self.jobs.pop()?;
        self.wanted -= f64::from_bits(job.cores);
        Some((job.thread, (now - f64::from_bits(job.unhindered_end)).max(0.0)))
    }

    /// The seconds from the last change until the first job ends, if no other job comes.
    pub(super) fn time_to_first_end(&self, size: f64) -> Option<f64> {
        let Reverse(job) = self.jobs.peek()?;
        Some((f64::from_bits(job.end) - self.progress).max(0.0) / self.speed(size))
    }

    fn advance(&mut self, now: f64, size: f64) {
        if self.jobs.is_empty() {
            (self.progress, self.wanted) = (0.0, 0.0);
        } else {
            self.progress += (now - self.updated) * self.speed(size);
        }
        self.updated = now;
        self.version += 1;
    }

    fn speed(&self, size: f64) -> f64 {
        (size / self.wanted).min(1.0)
    }
}
