//! Begins calls at a fixed rate, whether or not the earlier ones have been answered.
//!
//! Each call is timed from when it was due. That avoids coordinated omission, in which a service
//! that stalls also holds up the requests that would have shown the stall.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::Driver;

/// Further calls wait until one of these ends, and the wait counts towards their time.
const MAX_OPEN_CALLS: usize = 10_000;
/// The same holds once the requests of the open calls have this many bytes.
const MAX_OPEN_BYTES: usize = 128 << 20;
/// During a long wait, the pacing thread checks this often whether the load was cancelled.
const CANCEL_CHECK: Duration = Duration::from_millis(100);

pub(super) async fn run(driver: &Arc<Driver>, start: Instant, rate: f64) {
    let (sender, mut ticks) = mpsc::channel(1024);
    let pacer = driver.clone();
    // A thread sets the pace, because the runtime's timers would add a millisecond to every time.
    std::thread::spawn(move || {
        for nth in 0_u64.. {
            let due = Duration::try_from_secs_f64(nth as f64 / rate).ok()?;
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
