//! Raises the rate in stages until the service falls behind.
//!
//! A service that is behind always has work, so what it answers per second is its greatest rate.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use seffer_proto::Status;

use super::{Driver, Load, Report};

/// Each stage has this many times the rate of the one before.
const GROWTH: f64 = 1.5;
/// The time that each stage is measured for, unless the load has a duration.
const STAGE: Duration = Duration::from_secs(5);
/// Each stage first fills the service for at least this long.
const WARM_UP: Duration = Duration::from_secs(1);
/// A service is behind if it answers less than this share of the calls.
const KEEPING_UP: f64 = 0.9;

/// The stages that have been sent, from the lowest rate up.
#[derive(Clone, Debug, Default)]
pub struct Ramp {
    /// Only the last one can be behind.
    pub stages: Vec<Stage>,
}

/// One rate of a ramp.
#[derive(Clone, Debug)]
pub struct Stage {
    /// The requests per second that were asked for.
    pub rate: f64,
    /// The answers per second, without those that say that the service is overloaded.
    pub served: f64,
    /// Whether it answered clearly fewer calls than it got.
    pub is_behind: bool,
    /// The response times and errors.
    pub report: Report,
}

impl Ramp {
    /// The most answers per second, if the service has fallen behind.
    pub fn greatest_rate(&self) -> Option<f64> {
        let served = self.stages.iter().map(|stage| stage.served);
        self.stages.last().filter(|last| last.is_behind).and(served.max_by(f64::total_cmp))
    }
}

impl Driver {
    /// Sends each of the `rates` for the load's duration, and hands on each stage when it has ended.
    pub async fn ramp(&self, rates: RangeInclusive<f64>, mut ended: impl FnMut(Stage)) {
        let duration = self.load.duration.unwrap_or(STAGE);
        let mut load = Load { duration: Some(duration), calls: None, ..self.load.clone() };
        load.warm_up = load.warm_up.max(WARM_UP.min(duration));
        let mut rate = *rates.start();
        loop {
            load.rate = Some(rate);
            load.seed = load.seed.wrapping_add(1);
            let driver = Arc::new(self.followed_by(load.clone()));
            driver.run().await;
            let report = driver.report();
            let (sent, served) = (report.total().calls() as f64, report.served as f64);
            // By Little's law so many are open, and their number varies like a Poisson count.
            let open = rate * report.total().mean().min(load.warm_up.as_secs_f64());
            let is_behind = served < KEEPING_UP * sent - 2.0 * open.sqrt().max(1.0);
            ended(Stage { rate, served: served / duration.as_secs_f64(), is_behind, report });
            if is_behind || rate >= *rates.end() {
                return;
            }
            let next = format!("{:.1e}", rate * GROWTH).parse().unwrap_or(rate * GROWTH);
            rate = rates.end().min(next);
        }
    }
}

/// Whether a call that ends with `status` was turned away or given up, and not answered.
pub(super) fn is_overload(status: Status) -> bool {
    matches!(status, Status::UNAVAILABLE | Status::DEADLINE_EXCEEDED | Status::RESOURCE_EXHAUSTED)
}
