//! Chooses a component's workers or cores by maximum likelihood, and tests the choice.
//!
//! The likelihood of a limit is the density of the own work that it implies. Any crowding makes some
//! limit likelier than none, so the best must also leave work that looks like work.

use std::collections::BTreeMap;
use std::iter::{successors, zip};

use itertools::Itertools;

use super::density::{self, Point};
use super::discipline::{Delay, Discipline, Job};
use super::pool::Pool;
use super::timeline::{Stratum, Timeline, crowds};
use super::{MIN_WAITED, median, quantile};

/// A limit must be likelier than none by this many nats.
const MIN_GAIN: f64 = 15.0;
/// A latency must add this many, and a size must beat its neighbours by as many to leave no doubt.
const CLEAR_GAIN: f64 = 4.0;
/// The likelihood lets this share of jobs behave as if there were no limit.
const OUTLIERS: f64 = 0.01;
/// A stratum with fewer jobs has no density.
const MIN_STRATUM: usize = 20;
/// No clock is trusted to fewer nanoseconds than this.
const LEAST_RESOLUTION: u64 = 5000;
/// A job has waited if it lost at least this share of its time.
const NOTICEABLE: f64 = 0.1;
/// At most this share of the jobs that waited may end before their turn has come.
const MAX_OVERTAKING: f64 = 0.1;
/// The work of jobs that met a crowd and that of the others differ by at most this factor.
const ALIKE: f64 = 1.35;
/// A limit may leave this share of the covariance of neighbours' times.
const UNEXPLAINED: f64 = 0.25;
/// Workers that gain this many nats for each job that waited have timed its start too well for that
/// to matter.
const EXACT_GAIN: f64 = 2.0;
/// Crowding is worth a doubt if it seems to cost this share of the response time.
const MUCH_LOST: f64 = 0.2;
/// Work that competes for cores uses a share of a core within these bounds.
const CPU_SHARES: std::ops::Range<f64> = 0.5..1.5;

/// The workers or cores of one replica.
pub(super) struct Limit {
    pub(super) discipline: Discipline,
    pub(super) size: u32,
    /// The nanoseconds of each execution that hold no worker.
    pub(super) latency: u64,
    /// Its log-likelihood, less that of no limit.
    gain: f64,
    /// Another size that is nearly as likely.
    runner_up: Option<u32>,
}

/// What a search for a limit ends with.
pub(super) enum Verdict {
    Found(Limit),
    /// Executions lose much time in crowds, but not as any limit would have it.
    Unexplained,
    NoQueueing,
}

impl Limit {
    /// `cpu_seconds` has the CPU time of one execution of each operation, where that was read.
    pub(super) fn find(timelines: &[Timeline], cpu_seconds: &[Option<f64>]) -> Verdict {
        let mut visits = timelines.iter().flat_map(|timeline| timeline.visits);
        let makes_calls = visits.any(|visit| !visit.calls.is_empty());
        // Without calls, cores that are taken in turn are workers.
        let disciplines = [Discipline::Workers, Discipline::SharedCores].into_iter();
        let disciplines = disciplines.chain(makes_calls.then_some(Discipline::CoresInTurn));
        let mut best: Option<Self> = None;
        let (mut greatest_gain, mut greatest_loss) = (0.0_f64, 0.0_f64);
        for discipline in disciplines {
            let Some(search) = Search::new(discipline, timelines) else { continue };
            let Some(limit) = search.likeliest() else { continue };
            greatest_gain = greatest_gain.max(limit.gain);
            greatest_loss = greatest_loss.max(search.share_lost(&limit));
            if best.as_ref().is_none_or(|best| best.gain < limit.gain)
                && search.is_plausible(&limit)
                && limit.fits_cpu_time(timelines, cpu_seconds)
            {
                best = Some(limit);
            }
        }
        // What is far less likely than a refuted limit does not explain the crowding either.
        match best.filter(|limit| 2.0 * limit.gain >= greatest_gain) {
            Some(limit) => Verdict::Found(limit),
            None if greatest_loss >= MUCH_LOST => Verdict::Unexplained,
            None => Verdict::NoQueueing,
        }
    }

    /// Whether it alone keeps the calls within the size of `pool`.
    pub(super) fn implies(&self, pool: &Pool) -> bool {
        self.discipline == Discipline::Workers && self.size <= pool.size
    }

    pub(super) fn doubt(&self) -> Option<String> {
        let what = if self.discipline == Discipline::Workers { "workers" } else { "cores" };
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
        worked == 0.0 || CPU_SHARES.contains(&(used / worked))
    }
}

/// The nanoseconds that each interval of `timeline` lost to `limit`.
pub(super) fn losses(limit: Option<&Limit>, timeline: &Timeline) -> Vec<u64> {
    let mut losses = vec![0; timeline.intervals.len()];
    if let Some(&Limit { discipline, size, latency, .. }) = limit {
        let jobs = discipline.jobs(timeline);
        for (job, delay) in zip(&jobs, discipline.delays(&jobs, size, latency)) {
            losses[job.interval] = (delay.lost as u64).min(job.end - job.start);
        }
    }
    losses
}

/// The jobs of one discipline, ready to be scored under any size.
struct Search {
    discipline: Discipline,
    /// The jobs of each timeline. Elsewhere they are numbered one timeline after another.
    jobs: Vec<Vec<Job>>,
    /// The jobs that are evidence, in order.
    rows: Vec<Row>,
    /// The positions of the rows in each stratum.
    strata: Vec<Vec<usize>>,
    resolution: f64,
    /// The nanoseconds of all visits together.
    response_times: f64,
    /// The point of each row without a limit.
    unlimited: Vec<Point>,
}

struct Row {
    job: usize,
    nanoseconds: f64,
    /// How long it holds its worker or core, with any waiting.
    held: f64,
    /// How many other jobs it met at its start.
    crowd: u32,
}

impl Search {
    /// Returns none if too few jobs met another.
    fn new(discipline: Discipline, timelines: &[Timeline]) -> Option<Self> {
        let jobs: Vec<_> = timelines.iter().map(|timeline| discipline.jobs(timeline)).collect();
        let mut all: Vec<(Row, Option<Stratum>)> = Vec::new();
        let mut resolution = 0;
        for (jobs, timeline) in zip(&jobs, timelines) {
            for (job, crowd) in zip(jobs, crowds(jobs.iter().map(|job| job.start..job.release))) {
                let interval = &timeline.intervals[job.interval];
                resolution = greatest_common_divisor(job.end - job.start, resolution);
                let [nanoseconds, held] = [job.end, job.release].map(|to| (to - job.start) as f64);
                let row = Row { job: all.len(), nanoseconds, held, crowd };
                all.push((row, interval.visit.is_evidence.then_some(interval.stratum)));
            }
        }
        let counts = all.iter().filter_map(|(_, stratum)| *stratum).counts();
        let mut rows = Vec::new();
        let mut strata: BTreeMap<Stratum, Vec<usize>> = BTreeMap::new();
        for (row, stratum) in all {
            if let Some(stratum) = stratum.filter(|stratum| counts[stratum] >= MIN_STRATUM) {
                strata.entry(stratum).or_default().push(rows.len());
                rows.push(row);
            }
        }
        if rows.iter().filter(|row| row.crowd > 0).count() < MIN_WAITED {
            return None;
        }
        let resolution = resolution.max(LEAST_RESOLUTION) as f64;
        let strata = strata.into_values().collect();
        let visits = timelines.iter().flat_map(|timeline| timeline.visits);
        let response_times =
            visits.map(|it| it.time.end.saturating_sub(it.time.start) as f64).sum();
        let mut search = Self {
            discipline,
            jobs,
            rows,
            strata,
            resolution,
            response_times,
            unlimited: Vec::new(),
        };
        search.unlimited =
            search.points(&search.rows.iter().map(|it| it.nanoseconds).collect_vec());
        Some(search)
    }

    /// Tries every small size and a ladder of large ones, and then all around the best.
    fn likeliest(&self) -> Option<Limit> {
        let crowds = self.rows.iter().map(|row| row.crowd).sorted_unstable();
        let largest = crowds.rev().nth(MIN_WAITED - 1)?;
        let mut gains: BTreeMap<u32, f64> = BTreeMap::new();
        let mut size = 1;
        for tried in successors(Some(1), |size| Some(size + 1 + size / 10)) {
            if tried > largest {
                break;
            }
            gains.insert(tried, self.gain(tried, 0));
            size = if gains[&tried] > gains[&size] { tried } else { size };
        }
        let mut step = 1 + size / 10;
        while step > 0 {
            let from = size;
            for tried in [from - step.min(from - 1), from + step] {
                let gain = *gains.entry(tried).or_insert_with(|| self.gain(tried, 0));
                size = if gain > gains[&size] { tried } else { size };
            }
            step = if size == from { step / 2 } else { step };
        }
        let gain = gains.remove(&size)?;
        if gain < MIN_GAIN {
            return None;
        }
        let second = gains.into_iter().max_by(|a, b| a.1.total_cmp(&b.1));
        let runner_up = second.filter(|(_, other)| gain - other < CLEAR_GAIN).map(|(size, _)| size);
        let latency = self.latency(size, gain);
        Some(Limit { discipline: self.discipline, size, latency, gain, runner_up })
    }

    /// A job that waits has already crossed the network, so it seems to work less than the others.
    /// `gain` is that of `size` workers without a latency.
    fn latency(&self, size: u32, gain: f64) -> u64 {
        let unhindered = || self.rows.iter().filter(|row| row.crowd < size);
        if self.discipline != Discipline::Workers || unhindered().count() < MIN_WAITED {
            return 0;
        }
        let most = quantile(unhindered().map(|row| row.nanoseconds), 0.25)
            .min(median(unhindered().map(|row| row.held)) / 2.0);
        let delays = self.delays(size, 0);
        let waited = zip(&self.rows, &delays).filter(|(_, delay)| delay.lost > most);
        let work_after_waiting = median(waited.map(|(row, delay)| row.nanoseconds - delay.lost));
        let difference = median(unhindered().map(|row| row.nanoseconds)) - work_after_waiting;
        let latency = difference.clamp(0.0, most) as u64;
        if latency > 0 && self.gain(size, latency) > gain + CLEAR_GAIN { latency } else { 0 }
    }

    /// The delay of each row.
    fn delays(&self, size: u32, latency: u64) -> Vec<Delay> {
        let all = self.jobs.iter().flat_map(|jobs| self.discipline.delays(jobs, size, latency));
        let all: Vec<Delay> = all.collect();
        self.rows.iter().map(|row| all[row.job]).collect()
    }

    /// The own work of each row. It is negative if the row has ended before its turn.
    fn work(&self, delays: &[Delay]) -> Vec<f64> {
        zip(&self.rows, delays).map(|(row, delay)| row.nanoseconds - delay.lost).collect()
    }

    /// The point of each row's `work` within its stratum. Negative work has no density.
    fn points(&self, work: &[f64]) -> Vec<Point> {
        let mut points = vec![Point::default(); work.len()];
        for stratum in &self.strata {
            let possible = stratum.iter().copied().filter(|&row| work[row] >= 0.0).collect_vec();
            let times = possible.iter().map(|&row| work[row]).collect_vec();
            if !times.is_empty() {
                for (row, point) in zip(possible, density::estimate(&times, self.resolution)) {
                    points[row] = point;
                }
            }
        }
        points
    }

    /// The log-likelihood of a limit, less that of none.
    fn gain(&self, size: u32, latency: u64) -> f64 {
        let delays = self.delays(size, latency);
        let points = self.points(&self.work(&delays));
        let gain = |((point, delay), unlimited): ((&Point, &Delay), &Point)| {
            // The speed is the Jacobian: so much more work would a later end have meant.
            let ratio = point.density * delay.speed / unlimited.density;
            libm::log((1.0 - OUTLIERS) * ratio + OUTLIERS)
        };
        zip(&points, &delays).zip(&self.unlimited).map(gain).sum()
    }

    /// The share of the response times that `limit` takes to be waiting.
    fn share_lost(&self, limit: &Limit) -> f64 {
        let lost = zip(&self.rows, self.delays(limit.size, limit.latency));
        lost.map(|(row, delay)| delay.lost.min(row.nanoseconds)).sum::<f64>() / self.response_times
    }

    fn is_plausible(&self, limit: &Limit) -> bool {
        let delays = self.delays(limit.size, limit.latency);
        let work = self.work(&delays);
        let waited = zip(&self.rows, &delays).filter(|(row, it)| it.lost > NOTICEABLE * row.held);
        let waited = waited.count();
        let overtaking = work.iter().filter(|work| **work < 0.0).count();
        if waited < MIN_WAITED || overtaking as f64 > MAX_OVERTAKING * waited as f64 {
            return false;
        }
        let effect = self.effect_of_crowds(limit, &delays, &work);
        let is_exact =
            self.discipline == Discipline::Workers && limit.gain >= EXACT_GAIN * waited as f64;
        effect.is_some_and(|factor| (1.0 / ALIKE..ALIKE).contains(&factor))
            && (is_exact || self.explains_slow_periods(&work))
    }

    /// Neighbours are slow together in a queue, but also on a machine that is slow for a while.
    /// Only in the first case is their `work` free of that.
    fn explains_slow_periods(&self, work: &[f64]) -> bool {
        let points = self.points(work);
        let noise = 2.0 * autocovariance(&points, 0) / (points.len() as f64).sqrt();
        autocovariance(&points, 1) < UNEXPLAINED * autocovariance(&self.unlimited, 1) + noise
    }

    /// The mean work of the rows that met the largest crowds, over that of the rows that met none.
    /// Returns none if that cannot be told.
    fn effect_of_crowds(&self, limit: &Limit, delays: &[Delay], work: &[f64]) -> Option<f64> {
        /// No row counts as more than this many times its stratum's mean.
        const MOST: f64 = 10.0;
        // A job's work must not decide its group. On shared cores, a long job loses more.
        let is_shared = self.discipline == Discipline::SharedCores;
        let pressure = |row: usize| {
            if is_shared { f64::from(self.rows[row].crowd) } else { delays[row].lost }
        };
        let is_free = |row: &usize| self.rows[*row].crowd < limit.size;
        let (mut free, mut hindered): (Vec<_>, Vec<_>) = (0..work.len()).partition(is_free);
        hindered.sort_by(|&a, &b| pressure(a).total_cmp(&pressure(b)));
        if free.len() < MIN_WAITED {
            // Cores that are always crowded have no certain number: twice as many would do as well.
            if is_shared {
                return None;
            }
            free.extend(&hindered[..hindered.len() / 4]);
        }
        let mut relative = vec![0.0; work.len()];
        for stratum in &self.strata {
            let mean = mean(stratum.iter().map(|&row| work[row].max(0.0))) + self.resolution;
            for &row in stratum {
                relative[row] = ((work[row].max(0.0) + self.resolution) / mean).min(MOST);
            }
        }
        let of = |rows: &[usize]| mean(rows.iter().map(|&row| relative[row]));
        Some(of(&hindered[hindered.len() / 2..]) / of(&free))
    }
}

/// The covariance of each point's deviation with that of the point `lag` places later.
fn autocovariance(points: &[Point], lag: usize) -> f64 {
    let centre = mean(points.iter().map(|point| point.deviation));
    let product = |(a, b): (&Point, &Point)| (a.deviation - centre) * (b.deviation - centre);
    mean(zip(points, &points[lag..]).map(product))
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len();
    values.sum::<f64>() / count as f64
}

fn greatest_common_divisor(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}
