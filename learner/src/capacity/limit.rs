//! Chooses a component's workers or cores: the likeliest limit that the recording does not refute.

use std::iter::zip;

use super::discipline::{Delay, Discipline, Job};
use super::likelihood::Search;
use super::plausibility::Fit;
use super::pool::Pool;
use super::timeline::Timeline;

/// Crowding is worth a doubt if it seems to cost this share of the response time.
const MUCH_LOST: f64 = 0.1;
/// Work that competes for cores uses a share of a core within these bounds.
const CPU_SHARES: std::ops::Range<f64> = 0.5..1.5;

/// The workers or cores of one replica.
#[derive(Clone, Copy)]
pub(super) struct Limit {
    pub(super) discipline: Discipline,
    pub(super) size: u32,
    /// The nanoseconds of each execution that hold no worker.
    pub(super) latency: u64,
    /// Its log-likelihood, less that of no limit.
    pub(super) gain: f64,
    /// Another size that is nearly as likely.
    pub(super) runner_up: Option<u32>,
    /// Whether it leaves some of the crowding unexplained.
    pub(super) is_rough: bool,
}

/// What a search for a limit ends with.
pub(super) enum Verdict {
    Found(Limit),
    /// Executions lose much time in crowds, but not as any limit would have it.
    Unexplained,
    NoQueueing,
}

impl Limit {
    pub(super) fn new(discipline: Discipline, size: u32) -> Self {
        Self { discipline, size, latency: 0, gain: 0.0, runner_up: None, is_rough: false }
    }

    /// `cpu_seconds` has the CPU time of one execution of each operation, where that was read.
    pub(super) fn find(timelines: &[Timeline], cpu_seconds: &[Option<f64>]) -> Verdict {
        let mut visits = timelines.iter().flat_map(|timeline| timeline.visits);
        let makes_calls = visits.any(|visit| !visit.calls.is_empty());
        // Without calls, cores that are taken in turn are workers.
        let disciplines = [Discipline::Workers, Discipline::SharedCores].into_iter();
        let disciplines = disciplines.chain(makes_calls.then_some(Discipline::CoresInTurn));
        let mut best: Option<Self> = None;
        let (mut greatest_gain, mut greatest_loss) = (0.0_f64, 0.0_f64);
        let mut is_slower_in_crowds = false;
        for discipline in disciplines {
            let Some(search) = Search::new(discipline, timelines) else { continue };
            let mut candidates = Vec::from_iter(search.likeliest());
            if discipline.is_shared() {
                is_slower_in_crowds = search.is_slower_in_crowds();
                candidates.extend(search.likeliest_serial_share());
            }
            for limit in candidates {
                greatest_gain = greatest_gain.max(limit.gain);
                greatest_loss = greatest_loss.max(search.share_lost(&limit));
                let fit = search.fit(&limit);
                if best.is_none_or(|best| best.gain < limit.gain)
                    && fit != Fit::Refuted
                    && limit.fits_cpu_time(timelines, cpu_seconds)
                {
                    best = Some(Self { is_rough: fit == Fit::Rough, ..limit });
                }
            }
        }
        // What is far less likely than a refuted limit does not explain the crowding either.
        match best.filter(|limit| 2.0 * limit.gain >= greatest_gain) {
            Some(limit) => {
                let is_rough = limit.is_rough || limit.gain < greatest_gain;
                Verdict::Found(Self { is_rough, ..limit })
            }
            None if greatest_loss >= MUCH_LOST || is_slower_in_crowds => Verdict::Unexplained,
            None => Verdict::NoQueueing,
        }
    }

    pub(super) fn delays(&self, jobs: &[Job]) -> Vec<Delay> {
        self.discipline.delays(jobs, self.size, self.latency)
    }

    /// Whether it alone keeps the calls within the size of `pool`.
    pub(super) fn implies(&self, pool: &Pool) -> bool {
        self.discipline == Discipline::Workers && self.size <= pool.size
    }

    pub(super) fn doubt(&self) -> Option<String> {
        let what = if self.discipline == Discipline::Workers { "workers" } else { "cores" };
        if self.is_rough {
            return Some(format!(
                "its {what} explain its queueing only roughly, and may stand for a lock or another \
                 limit; test a rate that matters with `seffer drive --rate`"
            ));
        }
        let other = self.runner_up?;
        Some(format!(
            "the number of its {what} may be {other} and not {}; record for longer, or at a higher \
             rate",
            self.size
        ))
    }

    /// A machine that stalls looks like shared cores, but the component then uses little of them.
    fn fits_cpu_time(&self, timelines: &[Timeline], cpu_seconds: &[Option<f64>]) -> bool {
        if self.discipline == Discipline::Workers {
            return true;
        }
        let (mut used, mut worked) = (0.0, 0.0);
        for timeline in timelines {
            for (interval, lost) in zip(&timeline.intervals, losses(Some(self), timeline)) {
                if let Some(seconds) = cpu_seconds[interval.visit.operation as usize] {
                    used += if interval.is_first() { seconds * 1e9 } else { 0.0 };
                    worked += (interval.nanoseconds() - lost) as f64;
                }
            }
        }
        worked == 0.0 || CPU_SHARES.contains(&(used / worked / self.discipline.share()))
    }
}

/// The nanoseconds that each interval of `timeline` lost to `limit`.
pub(super) fn losses(limit: Option<&Limit>, timeline: &Timeline) -> Vec<u64> {
    let mut losses = vec![0; timeline.intervals.len()];
    if let Some(limit) = limit {
        let jobs = limit.discipline.jobs(timeline);
        for (job, delay) in zip(&jobs, limit.delays(&jobs)) {
            losses[job.interval] = (delay.lost as u64).min(job.end - job.start);
        }
    }
    losses
}
