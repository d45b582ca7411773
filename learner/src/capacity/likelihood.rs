//! Finds the likeliest limit of one discipline.
//!
//! The likelihood of a limit is the density of the own work that it implies.

use std::collections::BTreeMap;
use std::iter::{successors, zip};

use itertools::Itertools;

use super::density::{self, Point};
use super::discipline::{Delay, Discipline, Job};
use super::limit::Limit;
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
/// The percentages of own time that may be serial. A smaller one looks like any busy machine.
const SERIAL_PERCENTS: std::ops::RangeInclusive<u8> = 10..=90;

/// The jobs of one discipline, ready to be scored under any size.
pub(super) struct Search {
    discipline: Discipline,
    /// The jobs of each timeline. Elsewhere they are numbered one timeline after another.
    jobs: Vec<Vec<Job>>,
    /// The jobs that are evidence, in order.
    pub(super) rows: Vec<Row>,
    /// The positions of the rows in each stratum.
    pub(super) strata: Vec<Vec<usize>>,
    pub(super) resolution: f64,
    /// The nanoseconds of all visits together.
    pub(super) response_times: f64,
    /// The point of each row without a limit.
    pub(super) unlimited: Vec<Point>,
}

pub(super) struct Row {
    job: usize,
    pub(super) nanoseconds: f64,
    /// How long it holds its worker or core, with any waiting.
    pub(super) held: f64,
    /// How many other jobs it met at its start.
    pub(super) crowd: u32,
}

impl Search {
    /// Returns none if too few jobs met another.
    pub(super) fn new(discipline: Discipline, timelines: &[Timeline]) -> Option<Self> {
        let jobs: Vec<_> = timelines.iter().map(|timeline| discipline.jobs(timeline)).collect();
        let mut all: Vec<(Row, Option<Stratum>)> = Vec::new();
        let mut resolution = 0;
        for (jobs, timeline) in zip(&jobs, timelines) {
            let crowds = crowds(jobs.iter().map(|job| job.start..job.release));
            let met = zip(jobs, crowds).collect_vec();
            for together in met.chunk_by(|(a, _), (b, _)| a.start == b.start) {
                // The clock does not tell which of them came first, and so not which had to wait.
                let has_order = together.len() == 1 || discipline.is_shared();
                let crowd = together[together.len() - 1].1;
                for (job, _) in together {
                    let interval = &timeline.intervals[job.interval];
                    resolution = greatest_common_divisor(job.end - job.start, resolution);
                    let [nanoseconds, held] =
                        [job.end, job.release].map(|to| (to - job.start) as f64);
                    let row = Row { job: all.len(), nanoseconds, held, crowd };
                    all.push((
                        row,
                        (interval.is_evidence && has_order).then_some(interval.stratum),
                    ));
                }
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
    pub(super) fn likeliest(&self) -> Option<Limit> {
        let of_size = |size: u32| self.gain(&Limit::new(self.discipline, size));
        let crowds = self.rows.iter().map(|row| row.crowd).sorted_unstable();
        let largest = crowds.rev().nth(MIN_WAITED - 1)?;
        let mut gains: BTreeMap<u32, f64> = BTreeMap::new();
        let mut size = 1;
        for tried in successors(Some(1), |size| Some(size + 1 + size / 10)) {
            if tried > largest {
                break;
            }
            gains.insert(tried, of_size(tried));
            size = if gains[&tried] > gains[&size] { tried } else { size };
        }
        let mut step = 1 + size / 10;
        while step > 0 {
            let from = size;
            for tried in [from - step.min(from - 1), from + step] {
                let gain = *gains.entry(tried).or_insert_with(|| of_size(tried));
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
        let limit = Limit { gain, runner_up, ..Limit::new(self.discipline, size) };
        Some(Limit { latency: self.latency(&limit), ..limit })
    }

    /// Finds the likeliest serial share by a ternary search. The jobs must be those of shared cores.
    pub(super) fn likeliest_serial_share(&self) -> Option<Limit> {
        let limit = |percent: u8| Limit::new(Discipline::PartlySerial(percent), 1);
        let mut gains: BTreeMap<u8, f64> = BTreeMap::new();
        let mut gain =
            |percent| *gains.entry(percent).or_insert_with(|| self.gain(&limit(percent)));
        let (mut low, mut high) = SERIAL_PERCENTS.into_inner();
        while low < high {
            let third = (high - low) / 3;
            if gain(low + third) < gain(high - third) {
                low += third + 1;
            } else {
                high -= third + 1;
            }
        }
        let is_inside =
            SERIAL_PERCENTS.contains(&(low - 1)) && SERIAL_PERCENTS.contains(&(low + 1));
        (is_inside && gain(low) >= MIN_GAIN).then(|| Limit { gain: gain(low), ..limit(low) })
    }

    /// A job that waits has already crossed the network, so it seems to work less than the others.
    fn latency(&self, limit: &Limit) -> u64 {
        let unhindered = || self.rows.iter().filter(|row| row.crowd < limit.size);
        if self.discipline != Discipline::Workers || unhindered().count() < MIN_WAITED {
            return 0;
        }
        let most = quantile(unhindered().map(|row| row.nanoseconds), 0.25)
            .min(median(unhindered().map(|row| row.held)) / 2.0);
        let delays = self.delays(limit);
        let waited = zip(&self.rows, &delays).filter(|(_, delay)| delay.lost > most);
        let work_after_waiting = median(waited.map(|(row, delay)| row.nanoseconds - delay.lost));
        let difference = median(unhindered().map(|row| row.nanoseconds)) - work_after_waiting;
        let latency = difference.clamp(0.0, most) as u64;
        let is_likelier = || self.gain(&Limit { latency, ..*limit }) > limit.gain + CLEAR_GAIN;
        if latency > 0 && is_likelier() { latency } else { 0 }
    }

    /// The delay of each row.
    pub(super) fn delays(&self, limit: &Limit) -> Vec<Delay> {
        let all = self.jobs.iter().flat_map(|jobs| limit.delays(jobs));
        let all: Vec<Delay> = all.collect();
        self.rows.iter().map(|row| all[row.job]).collect()
    }

    /// The own work of each row. It is negative if the row has ended before its turn.
    pub(super) fn work(&self, delays: &[Delay]) -> Vec<f64> {
        zip(&self.rows, delays).map(|(row, delay)| row.nanoseconds - delay.lost).collect()
    }

    /// The point of each row's `work` within its stratum. Negative work has no density.
    pub(super) fn points(&self, work: &[f64]) -> Vec<Point> {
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
    fn gain(&self, limit: &Limit) -> f64 {
        let delays = self.delays(limit);
        let points = self.points(&self.work(&delays));
        let gain = |((point, delay), unlimited): ((&Point, &Delay), &Point)| {
            // The speed is the Jacobian: so much more work would a later end have meant.
            let ratio = point.density * delay.speed / unlimited.density;
            libm::log((1.0 - OUTLIERS) * ratio + OUTLIERS)
        };
        zip(&points, &delays).zip(&self.unlimited).map(gain).sum()
    }
}

fn greatest_common_divisor(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}
