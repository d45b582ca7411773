//! Works out what each interval of own time would have lost under a limit.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::timeline::Timeline;

/// How a limit is shared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Discipline {
    /// An execution waits for a worker, and holds it until its end.
    Workers,
    /// Each interval of own time waits for a core and keeps it, as in an event loop.
    CoresInTurn,
    /// All intervals of own time share the cores evenly, as threads do.
    SharedCores,
    /// Only this percentage of own time needs the one core or lock that there is. The rest passes
    /// freely, as a wait for an untapped database does.
    PartlySerial(u8),
}

/// An interval of own time that needs a worker or a core.
#[derive(Clone, Copy)]
pub(super) struct Job {
    /// Its position in the timeline.
    pub(super) interval: usize,
    pub(super) start: u64,
    pub(super) end: u64,
    /// When it gives up what it needed.
    pub(super) release: u64,
}

/// What a limit does to a job.
#[derive(Clone, Copy)]
pub(super) struct Delay {
    /// The nanoseconds that it loses. Under a wrong limit, they may be more than it took.
    pub(super) lost: f64,
    /// Its speed when it ends.
    pub(super) speed: f64,
}

impl Discipline {
    /// Whether jobs slow each other down, and do not wait in turn.
    pub(super) fn is_shared(self) -> bool {
        matches!(self, Self::SharedCores | Self::PartlySerial(_))
    }

    /// The share of own time that needs a core.
    pub(super) fn share(self) -> f64 {
        if let Self::PartlySerial(percent) = self { f64::from(percent) / 100.0 } else { 1.0 }
    }

    /// The jobs in `timeline`, sorted by their starts.
    pub(super) fn jobs(self, timeline: &Timeline) -> Vec<Job> {
        let mut jobs = Vec::new();
        for (position, interval) in timeline.intervals.iter().enumerate() {
            let (start, end) = (interval.time.start, interval.time.end);
            let release = match self {
                Self::Workers if interval.is_first() => interval.visit.time.end,
                _ if self != Self::Workers && start < end => end,
                _ => continue,
            };
            jobs.push(Job { interval: position, start, end, release });
        }
        jobs.sort_by_key(|job| (job.start, job.end));
        jobs
    }

    /// The delay of each job if there are `size` workers or cores, which a job reaches `latency`
    /// nanoseconds after its start.
    pub(super) fn delays(self, jobs: &[Job], size: u32, latency: u64) -> Vec<Delay> {
        if self == Self::SharedCores {
            return shared(jobs, |running| (f64::from(size) / running as f64).min(1.0));
        } else if self.is_shared() {
            let speeds = partly_serial_speeds(self.share(), jobs.len());
            return shared(jobs, |running| speeds[running]);
        }
        let free = free_times(jobs.iter().map(|job| job.release), size);
        let delay = |(job, free): (&Job, u64)| Delay {
            lost: free.saturating_sub(job.start.saturating_add(latency)) as f64,
            speed: 1.0,
        };
        jobs.iter().zip(free).map(delay).collect()
    }
}

/// When one of `size` servers is free for each job, first come, first served. That is the `size`th
/// latest of the earlier jobs' `releases`.
pub(super) fn free_times(
    releases: impl Iterator<Item = u64>,
    size: u32,
) -> impl Iterator<Item = u64> {
    let mut latest = BinaryHeap::from(vec![Reverse(0); size as usize]);
    releases.map(move |release| {
        let Some(mut earliest) = latest.peek_mut() else { return 0 };
        let free = earliest.0;
        earliest.0 = free.max(release);
        free
    })
}

/// The mean speed of each of 0 to `most` jobs, if a `share` of their time needs the same core. This
/// is the mean value analysis of a closed network with one queue and one delay.
fn partly_serial_speeds(share: f64, most: usize) -> Vec<f64> {
    let mut on_core = 0.0;
    let speed = |jobs: usize| {
        let residence = share * (1.0 + on_core);
        let speed = 1.0 / (residence + 1.0 - share);
        on_core = jobs as f64 * speed * residence;
        speed
    };
    (0..=most).map(speed).collect()
}

/// Processor sharing, with the `speed` of so many running jobs. One clock adds up the time that any
/// of them loses.
fn shared(jobs: &[Job], speed: impl Fn(usize) -> f64) -> Vec<Delay> {
    let mut delays = vec![Delay { lost: 0.0, speed: 1.0 }; jobs.len()];
    let mut running = BinaryHeap::new();
    let mut arrivals = jobs.iter().enumerate().peekable();
    let (mut now, mut lost) = (0, 0.0);
    loop {
        let speed = speed(running.len());
        let next_end = running.peek().map_or(u64::MAX, |&Reverse((end, _))| end);
        if let Some((position, job)) = arrivals.next_if(|(_, job)| job.start < next_end) {
            lost += (job.start - now) as f64 * (1.0 - speed);
            now = job.start;
            delays[position].lost = -lost;
            running.push(Reverse((job.end, position)));
        } else if let Some(Reverse((end, position))) = running.pop() {
            lost += (end - now) as f64 * (1.0 - speed);
            now = end;
            delays[position] = Delay { lost: delays[position].lost + lost, speed };
        } else {
            return delays;
        }
    }
}
