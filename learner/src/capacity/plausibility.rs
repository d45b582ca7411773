//! Tests a limit. Any crowding makes some limit likelier than none, so the likeliest must also leave
//! work that looks like work.

use std::iter::zip;

use itertools::Itertools;

use super::density::Point;
use super::discipline::{Delay, Discipline};
use super::likelihood::Search;
use super::limit::Limit;
use super::{MIN_WAITED, mean, median, quantile};

/// A job has waited if it lost at least this share of its time.
const NOTICEABLE: f64 = 0.1;
/// At most this share of the jobs that waited may end before their turn has come.
const MAX_OVERTAKING: f64 = 0.1;
/// The work of jobs that met a crowd and that of the others differ by at most this factor.
const ALIKE: f64 = 1.35;
/// The same for a serial share, which can imitate any gradual slowdown.
const VERY_ALIKE: f64 = 1.12;
/// A limit may leave this share of the covariance of neighbours' times.
const UNEXPLAINED: f64 = 0.25;
/// Workers that gain this many nats for each job that waited have timed its start too well for that
/// to matter.
const EXACT_GAIN: f64 = 2.0;
/// A limit is only an approximation if more than this share of those jobs do.
const SOME_OVERTAKING: f64 = 0.03;
/// So it is if crowds still cost this share of the response times.
const SOME_COST: f64 = 0.02;
/// Without a limit, crowds are worth a doubt if they cost this share.
const COSTLY_CROWDS: f64 = 0.08;

/// How well a limit explains the times of jobs.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fit {
    Refuted,
    Rough,
    Close,
}

impl Search {
    /// The share of the response times that `limit` takes to be waiting.
    pub(super) fn share_lost(&self, limit: &Limit) -> f64 {
        let lost = zip(&self.rows, self.delays(limit));
        lost.map(|(row, delay)| delay.lost.min(row.nanoseconds)).sum::<f64>() / self.response_times
    }

    /// Whether jobs took much longer in a crowd than out of one, as behind a load balancer whose
    /// replicas are not known.
    pub(super) fn is_slower_in_crowds(&self) -> bool {
        self.cost_of_crowds(&self.rows.iter().map(|row| row.nanoseconds).collect_vec())
            >= COSTLY_CROWDS
    }

    /// The share of the response times that would be saved, if the typical row's `work` were like
    /// that of the rows with the smallest crowds. A sign test keeps chance out of it.
    fn cost_of_crowds(&self, work: &[f64]) -> f64 {
        let saving = |stratum: &Vec<usize>| {
            let crowd = |row: usize| f64::from(self.rows[row].crowd);
            let small = quantile(stratum.iter().map(|&row| crowd(row)), 0.25);
            let calm = stratum.iter().filter(|&&row| crowd(row) <= small);
            let calm = calm.map(|&row| work[row]).collect_vec();
            let typical = median(stratum.iter().map(|&row| work[row]));
            let surplus: f64 =
                calm.iter().map(|&work| f64::from(typical.total_cmp(&work) as i8)).sum();
            if surplus < 4.0 * (calm.len() as f64).sqrt() {
                return 0.0;
            }
            stratum.len() as f64 * (typical - median(calm))
        };
        self.strata.iter().map(saving).sum::<f64>() / self.response_times
    }

    pub(super) fn fit(&self, limit: &Limit) -> Fit {
        let delays = self.delays(limit);
        let work = self.work(&delays);
        let waited = zip(&self.rows, &delays).filter(|(row, it)| it.lost > NOTICEABLE * row.held);
        let waited = waited.count();
        let overtaking = work.iter().filter(|work| **work < 0.0).count();
        let overtaking = overtaking as f64 / waited as f64;
        if waited < MIN_WAITED || overtaking > MAX_OVERTAKING {
            return Fit::Refuted;
        }
        let effect = self.effect_of_crowds(limit, &delays, &work);
        let is_exact =
            limit.discipline == Discipline::Workers && limit.gain >= EXACT_GAIN * waited as f64;
        let alike = if limit.discipline.share() < 1.0 { VERY_ALIKE } else { ALIKE };
        let is_alike = effect.is_some_and(|factor| (1.0 / alike..alike).contains(&factor));
        if !is_alike || !is_exact && !self.explains_slow_periods(&work) {
            Fit::Refuted
        } else if overtaking > SOME_OVERTAKING || self.cost_of_crowds(&work) >= SOME_COST {
            Fit::Rough
        } else {
            Fit::Close
        }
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
        let is_shared = limit.discipline.is_shared();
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
