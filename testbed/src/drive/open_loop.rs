//! Begins calls at a given rate, whether or not the earlier ones have been answered.
//!
//! Each call is timed from when it was due. That avoids coordinated omission, in which a service
//! that stalls also holds up the requests that would have shown the stall.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::Driver;

/// Further calls wait until one of these ends, and the wait counts towards their time.
const MAX_OPEN_CALLS: usize = 10_000;
/// The same holds once the requests of the open calls have this many bytes.
const MAX_OPEN_BYTES: usize = 128 << 20;
/// During a long wait, the pacing thread checks this often whether the load was cancelled.
const CANCEL_CHECK: Duration = Duration::from_millis(100);

/// How the calls of an open loop are spaced.
#[derive(Clone, Copy, Debug, Default)]
pub enum Spacing {
    /// At random, as independent users send them. Only that makes queues below the greatest rate.
    #[default]
    Poisson,
    /// At equal intervals.
    Even,
}

impl Spacing {
    /// The seconds from the start at which calls are due, without end. The first is due at once.
    pub(crate) fn arrivals(self, rate: f64, seed: u64) -> impl Iterator<Item = f64> {
        let mut rng = Pcg64::seed_from_u64(seed);
        let next = move |mean_gaps: &f64| {
            Some(match self {
                Self::Poisson => mean_gaps - libm::log(1.0 - rng.random::<f64>()),
                Self::Even => mean_gaps + 1.0,
            })
        };
        std::iter::successors(Some(0.0), next).map(move |mean_gaps| mean_gaps / rate)
    }
}

pub(super) async fn run(driver: &Arc<Driver>, start: Instant, rate: f64) {
    let (sender, mut ticks) = mpsc::channel(1024);
    let pacer = driver.clone();
    // A thread sets the pace, because the runtime's timers would add a millisecond to every time.
    std::thread::spawn(move || {
        for seconds in pacer.load.spacing.arrivals(rate, pacer.load.seed) {
            let due = Duration::try_from_secs_f64(seconds).ok()?;
            let is_measured = pacer.admit(due)?;
            while start.elapsed() < due && !sender.is_closed() {
                std::thread::sleep(due.saturating_sub(start.elapsed()).min(CANCEL_CHECK));
            }
            sender.blocking_send((start + due.min(start.elapsed()), is_measured)).ok()?;
        }
        Some(())
    });
    let mut calls = JoinSet::new();
    while let Some((due, is_measured)) = ticks.recv().await {
        while calls.try_join_next().is_some() {}
        while calls.len() >= MAX_OPEN_CALLS || driver.open_bytes.load(Relaxed) >= MAX_OPEN_BYTES {
            calls.join_next().await;
        }
        let request = driver.next_request();
        let driver = driver.clone();
        calls.spawn(async move { driver.call(start, Some(due), is_measured, request).await });
    }
    calls.join_all().await;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn poisson_arrivals_have_exponential_gaps() {
        let times: Vec<f64> = Spacing::Poisson.arrivals(50.0, 1).take(20_001).collect();
        let long = times.windows(2).filter(|pair| pair[1] - pair[0] > 0.02).count();
        assert!((times[20_000] / 400.0 - 1.0).abs() < 0.02, "{}", times[20_000]);
        assert!((long as f64 / 20_000.0 - libm::exp(-1.0)).abs() < 0.01, "{long}");
        assert_eq!(Spacing::Even.arrivals(4.0, 1).take(3).collect::<Vec<_>>(), [0.0, 0.25, 0.5]);
    }
}
