//! Sends the workloads of a config, and measures how they are answered.

mod pace;
mod report;
mod source;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use seffer_agent::Dialer;
use tokio::task::JoinSet;

pub use report::{Figures, Report};

use crate::grpc::{Channel, Head};
use crate::setup::Workload;
use crate::{Error, Setup};
use source::Source;

/// How requests are sent.
#[derive(Clone, Debug)]
pub struct Load {
    /// An open loop: so many a second, whether or not earlier ones are answered.
    pub rate: Option<f64>,
    /// Without a rate, a closed loop: so many callers, each of which waits for its answer.
    pub callers: usize,
    /// To each service.
    pub connections: usize,
    /// What is sent in this time at the start is not measured.
    pub warm_up: Duration,
    /// It ends after so many measured calls, or after so long, whichever comes first. With neither,
    /// it sends each replayed request once, or else 100 requests.
    pub calls: Option<u64>,
    /// See `calls`.
    pub duration: Option<Duration>,
    /// Seeds the requests and their content.
    pub seed: u64,
}

impl Default for Load {
    fn default() -> Self {
        Self {
            rate: None,
            callers: 1,
            connections: 1,
            warm_up: Duration::ZERO,
            calls: None,
            duration: None,
            seed: 1,
        }
    }
}

/// A load that is connected, and ready to be sent.
pub struct Driver {
    load: Load,
    timeout: Duration,
    /// For each workload.
    routes: Vec<Route>,
    source: Mutex<Source>,
    report: Mutex<Report>,
    /// The calls that were begun after the warm-up, and all that were.
    measured: AtomicU64,
    begun: AtomicU64,
}

struct Route {
    channels: Arc<[Channel]>,
    head: Head,
}

impl Driver {
    /// Connects to the services. `note` is told where requests go.
    ///
    /// # Errors
    /// If there is no workload, or a service cannot be reached.
    pub async fn connect(
        setup: Setup,
        mut load: Load,
        mut note: impl FnMut(&str),
    ) -> Result<Arc<Self>, Error> {
        setup.need_workloads()?;
        let (metadata, mut routes) = (setup.client.metadata()?, Vec::<Route>::new());
        for (at, workload) in setup.workloads.iter().enumerate() {
            let channels =
                match setup.workloads[..at].iter().position(|other| other.tap == workload.tap) {
                    Some(earlier) => routes[earlier].channels.clone(),
                    None => channels(&setup, workload, load.connections, &mut note).await?,
                };
            routes.push(Route { head: channels[0].head(&workload.method, &metadata)?, channels });
        }
        if load.calls.is_none() && load.duration.is_none() {
            let replayed: Option<usize> =
                setup.workloads.iter().map(|w| Some(w.replayed.as_ref()?.len())).sum();
            load.calls = Some(replayed.unwrap_or(100) as u64);
        }
        let (timeout, (measured, begun)) = (setup.client.timeout, Default::default());
        let report =
            Mutex::new(Report::new(setup.workloads.iter().map(|workload| &workload.method)));
        let source = Mutex::new(Source::new(setup, load.seed));
        Ok(Arc::new(Self { load, timeout, routes, source, report, measured, begun }))
    }

    /// Sends the load on the current tokio runtime. Dropping the future ends it.
    pub async fn run(self: &Arc<Self>) {
        let (start, mut calls) = (Instant::now(), JoinSet::new());
        if let Some(rate) = self.load.rate {
            return pace::open_loop(self, start, rate).await;
        }
        for _ in 0..self.load.callers {
            let driver = self.clone();
            calls.spawn(async move {
                while let Some(is_measured) = driver.admit(start.elapsed()) {
                    driver.call(start, None, is_measured).await;
                }
            });
        }
        calls.join_all().await;
    }

    /// Of the calls that have ended so far.
    pub fn report(&self) -> Report {
        lock(&self.report).clone()
    }

    /// Whether a call that is due so long after the start is measured; none if the load is over.
    fn admit(&self, due: Duration) -> Option<bool> {
        let Some(time) = due.checked_sub(self.load.warm_up) else { return Some(false) };
        let is_in_time = self.load.duration.is_none_or(|duration| time < duration);
        let nth = self.measured.fetch_add(1, Ordering::Relaxed);
        (is_in_time && self.load.calls.is_none_or(|calls| nth < calls)).then_some(true)
    }

    /// Makes the next call. It is timed from when it was `due`, so that a delay in sending counts.
    async fn call(&self, start: Instant, due: Option<Instant>, is_measured: bool) {
        let (workload, body) = lock(&self.source).next();
        let (Route { channels, head }, began) =
            (&self.routes[workload], due.unwrap_or_else(Instant::now));
        let channel =
            &channels[self.begun.fetch_add(1, Ordering::Relaxed) as usize % channels.len()];
        let ending = channel.call(head, body, self.timeout).await;
        let end = Instant::now();
        if is_measured {
            lock(&self.report).add(
                workload,
                ending,
                end - began,
                (end - start).saturating_sub(self.load.warm_up),
            );
        }
    }
}

/// To the target, or to the workload's tap if that is running, or else to the service behind it.
async fn channels(
    setup: &Setup,
    workload: &Workload,
    count: usize,
    note: &mut impl FnMut(&str),
) -> Result<Arc<[Channel]>, Error> {
    let edge = workload.tap.map(|tap| &setup.edges[tap]).filter(|_| setup.client.target.is_none());
    let folder = setup.path.parent().unwrap_or(&setup.path);
    let tap = edge.and_then(|edge| {
        Some((edge.listen.as_ref()?, setup.client.tls.as_ref().filter(|_| edge.has_tls)))
    });
    let tap = tap
        .map(|(listen, tls)| Dialer::new(listen, tls, folder).map_err(|cause| setup.fault(&cause)))
        .transpose()?;
    let behind = edge.and_then(|edge| edge.upstream.as_ref()).or(setup.client.target.as_ref());
    let is_down = |error: &Error| {
        matches!(error, Error::Unreachable { cause, .. }
        if matches!(cause.kind(), std::io::ErrorKind::ConnectionRefused | std::io::ErrorKind::NotFound))
    };
    let first = match &tap {
        Some(tap) => Some(Channel::connect(tap).await),
        None => None,
    };
    let (dialer, first) = match (tap.as_ref().zip(first), behind) {
        (Some((tap, first)), _) if behind.is_none() || !first.as_ref().is_err_and(is_down) => {
            (tap, first?)
        }
        (_, Some(behind)) => (behind, Channel::connect(behind).await?),
        _ => {
            let advice = "add a [[tap]] without a `caller`, a `target` under [drive], or --to";
            return Err(Error::Input(format!(
                "{}: there is no address to send this to; {advice}",
                workload.place
            )));
        }
    };
    let is_past_tap = tap.as_ref().is_some_and(|tap| !std::ptr::eq(tap, dialer));
    note(&format!(
        "sending to {dialer}{}",
        if is_past_tap { "; its tap is not running, so nothing is recorded" } else { "" }
    ));
    let mut channels = vec![first];
    while channels.len() < count {
        channels.push(Channel::connect(dialer).await?);
    }
    Ok(channels.into())
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
