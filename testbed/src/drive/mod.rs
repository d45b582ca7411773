//! The load generator sends the workloads of a config, and measures how they are answered.

mod open_loop;
mod ramp;
mod report;
mod requests;

use std::io::ErrorKind::{ConnectionRefused, NotFound};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytes::Bytes;
use seffer_agent::Endpoint;
use tokio::task::JoinSet;

pub use open_loop::Spacing;
pub use ramp::{Ramp, Stage};
pub use report::{Report, Statistics};

use crate::channel::{Channel, RequestHead};
use crate::setup::Workload;
use crate::{Error, Setup, lock};
use requests::RequestGenerator;

/// The number of calls in a load that has no limit of its own and is not wholly replayed.
const DEFAULT_CALLS: usize = 100;

/// How requests are sent.
#[derive(Clone, Debug)]
pub struct Load {
    /// The requests per second of an open loop, which does not wait for replies.
    pub rate: Option<f64>,
    /// How its calls are spaced.
    pub spacing: Spacing,
    /// Without a rate the loop is closed, and each of these callers waits for its reply.
    pub callers: usize,
    /// The number of connections to each service.
    pub connections: usize,
    /// Calls that begin within this time from the start are not measured.
    pub warm_up: Duration,
    /// The load ends after this many measured calls, or after `duration` if that comes first. With
    /// neither limit, it sends each replayed request once, or else 100 requests.
    pub calls: Option<u64>,
    /// The longest time for which calls are measured.
    pub duration: Option<Duration>,
    /// Seeds the requests, their content and their spacing.
    pub seed: u64,
}

/// A load that is connected and ready to be sent.
pub struct Driver {
    load: Load,
    timeout: Duration,
    /// Each workload has one route.
    routes: Arc<[Route]>,
    requests: Arc<Mutex<RequestGenerator>>,
    report: Mutex<Report>,
    /// The number of calls that began after the warm-up.
    measured: AtomicU64,
    /// The size of the requests of all open calls.
    open_bytes: AtomicUsize,
    /// The number of all calls that began. It spreads them over the connections.
    begun: AtomicUsize,
}

struct Route {
    channels: Arc<[Channel]>,
    head: RequestHead,
}

impl Driver {
    /// Connects to the services, and tells `note` where requests will go. Fails without a workload.
    pub async fn connect(setup: Setup, mut load: Load, note: impl Fn(&str)) -> Result<Self, Error> {
        setup.require_workloads()?;
        let metadata = setup.client.metadata()?;
        let mut routes: Vec<Route> = Vec::new();
        for workload in &setup.workloads {
            let mut earlier = setup.workloads.iter().zip(&routes);
            let is_alike = |other: &Workload| {
                other.tap == workload.tap
                    && other.template().is_some() == workload.template().is_some()
            };
            let channels = match earlier.find(|(other, _)| is_alike(other)) {
                Some((_, route)) => route.channels.clone(),
                None => {
                    let (first, remark) = first_channel(&setup, workload).await?;
                    note(&format!("sending to {}{remark}", first.endpoint));
                    let mut channels = vec![first];
                    while channels.len() < load.connections {
                        channels
                            .push(Channel::connect(&channels[0].endpoint, &workload.method).await?);
                    }
                    channels.into()
                }
            };
            routes.push(Route { head: channels[0].head(&workload.method, &metadata)?, channels });
        }
        if load.calls.is_none() && load.duration.is_none() {
            let replayed = setup.workloads.iter().map(|w| w.replayed.as_ref().map(Vec::len));
            load.calls = Some(replayed.sum::<Option<usize>>().unwrap_or(DEFAULT_CALLS) as u64);
        }
        let timeout = setup.client.timeout;
        let report = Report::new(setup.workloads.iter().map(|workload| workload.method.clone()));
        let requests = Arc::new(Mutex::new(RequestGenerator::new(setup, load.seed)));
        Ok(Self::new(load, timeout, routes.into(), requests, report))
    }

    fn new(
        load: Load,
        timeout: Duration,
        routes: Arc<[Route]>,
        requests: Arc<Mutex<RequestGenerator>>,
        report: Report,
    ) -> Self {
        let (measured, open_bytes, begun) = Default::default();
        let report = Mutex::new(report);
        Self { load, timeout, routes, requests, report, measured, open_bytes, begun }
    }

    /// A driver for another `load`, which goes on with the same connections and requests.
    fn followed_by(&self, load: Load) -> Self {
        let report = Report::new(self.report().workloads.into_iter().map(|it| it.method));
        Self::new(load, self.timeout, self.routes.clone(), self.requests.clone(), report)
    }

    /// Sends the load on the current tokio runtime. Dropping the future ends it.
    pub async fn run(self: &Arc<Self>) {
        let start = Instant::now();
        if let Some(rate) = self.load.rate {
            return open_loop::run(self, start, rate).await;
        }
        let mut callers = JoinSet::new();
        for _ in 0..self.load.callers {
            let driver = self.clone();
            callers.spawn(async move {
                while let Some(is_measured) = driver.admit(start.elapsed()) {
                    driver.call(start, None, is_measured, driver.next_request()).await;
                }
            });
        }
        callers.join_all().await;
    }

    /// The statistics of the calls that have ended so far.
    pub fn report(&self) -> Report {
        lock(&self.report).clone()
    }

    /// Counts a call that is due this long after the start, and returns whether it is measured.
    /// Returns `None` if the load is over.
    fn admit(&self, due: Duration) -> Option<bool> {
        let Some(time) = due.checked_sub(self.load.warm_up) else { return Some(false) };
        let is_in_time = self.load.duration.is_none_or(|duration| time < duration);
        let nth = self.measured.fetch_add(1, Ordering::Relaxed);
        (is_in_time && self.load.calls.is_none_or(|calls| nth < calls)).then_some(true)
    }

    /// Makes the next request, which counts as open until it is passed to [`Self::call`].
    fn next_request(&self) -> (usize, Bytes) {
        let (workload, body) = lock(&self.requests).next();
        self.open_bytes.fetch_add(body.len(), Ordering::Relaxed);
        (workload, body)
    }

    /// Makes a call, and times it from when it was `due`, or else from when it is sent.
    async fn call(
        &self,
        start: Instant,
        due: Option<Instant>,
        is_measured: bool,
        (workload, body): (usize, Bytes),
    ) {
        let size = body.len();
        let began = due.unwrap_or_else(Instant::now);
        let Route { channels, head } = &self.routes[workload];
        let channel = &channels[self.begun.fetch_add(1, Ordering::Relaxed) % channels.len()];
        let result = channel.call(head, body, self.timeout).await;
        let end = Instant::now();
        self.open_bytes.fetch_sub(size, Ordering::Relaxed);
        let mut report = lock(&self.report);
        if let Some(time) = (end - start).checked_sub(self.load.warm_up) {
            let is_in_time = self.load.duration.is_none_or(|duration| time < duration);
            report.served += u64::from(is_in_time && !ramp::is_overload(result.status));
            if is_measured {
                report.workloads[workload].add(result, end - began);
                report.elapsed = time;
            }
        }
    }
}

/// Connects to the config's `target`, or else to the workload's tap if that is running, or else to
/// the service behind the tap. Also returns a remark for the user, which may be empty.
async fn first_channel(
    setup: &Setup,
    workload: &Workload,
) -> Result<(Channel, &'static str), Error> {
    if let Some(target) = &setup.client.target {
        return Ok((Channel::connect(target, &workload.method).await?, ""));
    }
    let edge = workload.tap.map(|tap| &setup.edges[tap]);
    let upstream = edge.and_then(|edge| edge.upstream.as_ref());
    let mut remark = "";
    if let Some(edge) = edge
        && let Some(listen) = &edge.listen
    {
        let tls = if edge.has_tls { setup.client.tls.as_ref() } else { None };
        let folder = setup.path.parent().unwrap_or(&setup.path);
        let tap = Endpoint::new(listen, tls, folder).map_err(|cause| setup.error(&cause))?;
        match Channel::connect(&tap, &workload.method).await {
            Err(Error::Unreachable(_, cause))
                if upstream.is_some() && matches!(cause.kind(), ConnectionRefused | NotFound) => {}
            connected => return Ok((connected?, "")),
        }
        remark = "; its tap is not running, so nothing is recorded";
    }
    let advice = "add a [[tap]] without a `caller`, a `target` under [drive], or --to";
    let nowhere = || workload.error(&format!("there is no address to send this to; {advice}"));
    Ok((Channel::connect(upstream.ok_or_else(nowhere)?, &workload.method).await?, remark))
}
