//! Starts and stops the taps of a config, and the threads that write and export what they record.

use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::config::TapConfig;
use crate::cpu::CpuMonitor;
use crate::exporter::{ExportQueue, spawn_exporter};
use crate::net::server::Server;
use crate::recorder::{Output, Recorder, Writer, create_trace};
use crate::reflection::Reflector;
use crate::tap::{self, Phase, Tap};
use crate::{Acceptor, Config, Counts, Error, Options, StoredRoutes, Summary, TapSummary, metrics};

/// How long connections get to send their last frames, once no call is open.
const LINGER: Duration = Duration::from_millis(250);

/// Running taps, and the trace that they write. Dropping the agent ends both at once.
pub struct Agent {
    cpu_monitor: Option<CpuMonitor>,
    // The writer is dropped before the listeners, so that the calls which are cut with them are
    // recorded as unfinished and not as failed.
    writer: Writer,
    listeners: JoinSet<()>,
    discoveries: JoinSet<()>,
    reflector: Option<Arc<Reflector>>,
    recorder: Arc<Recorder>,
    phase: watch::Sender<Phase>,
    statistics: Statistics,
    exporter: Option<JoinHandle<()>>,
    metrics: Option<Server>,
    grace: Duration,
}

/// The sources of a [`Summary`], which the agent shares with the server of the metrics.
#[derive(Clone)]
struct Statistics {
    recorder: Arc<Recorder>,
    taps: Vec<TapSummary>,
    queue: Option<Arc<ExportQueue>>,
}

impl Agent {
    /// Starts the taps on the current tokio runtime. If this fails, no file has changed.
    pub async fn start(config: Config, trace: &Path, options: Options) -> Result<Self, Error> {
        Self::launch(config, Some(trace), options).await
    }

    /// Starts an agent that writes no trace, and only [exports](Options::send_to) its calls.
    pub async fn start_without_file(config: Config, options: Options) -> Result<Self, Error> {
        Self::launch(config, None, options).await
    }

    async fn launch(config: Config, trace: Option<&Path>, options: Options) -> Result<Self, Error> {
        if let Some(tap) = config.taps.iter().find(|tap| tap.is_stub) {
            return Err(Error::Stub { place: tap.place.clone() });
        }
        let mut acceptors = Vec::new();
        for tap in &config.taps {
            // A tap starts TLS itself, as each protocol has its own way to do that.
            acceptors.push(Acceptor::bind(&tap.listen, None, &tap.place).await?);
        }
        let metrics = match &options.metrics {
            Some(address) => Some(Acceptor::bind_flag(address, None, "--metrics").await?),
            None => None,
        };

        let warn = &options.warn;
        let recorder = Arc::new(Recorder::new(&config, &options));
        let export = options.destination.clone().map(|to| spawn_exporter(to, warn.clone()));
        let (mut queue, exporter) = export
            .transpose()
            .map_err(|cause| Error::Setting(format!("cannot start to send: {cause}")))?
            .unzip();
        // Creating the file is the last step that can fail.
        let header = recorder.take(Vec::new()).bytes;
        let file: Box<dyn Write + Send> = match trace {
            Some(path) => Box::new(create_trace(path, &header, options.overwrite)?),
            None => Box::new(io::sink()),
        };
        if let Some(queue) = &mut queue {
            queue.push(&header);
        }
        let statistics = Statistics {
            recorder: recorder.clone(),
            taps: config.taps.iter().zip(&acceptors).map(empty_summary).collect(),
            queue: queue.as_ref().map(|writer| writer.queue.clone()),
        };
        let path = trace.unwrap_or(Path::new("")).to_owned();
        let output = Output { file, path, queue, warn: warn.clone() };
        let writer = Writer::spawn(recorder.clone(), output);
        for warning in &config.warnings {
            warn(warning);
        }

        let mut agent = Self {
            cpu_monitor: CpuMonitor::spawn(&config.taps, &recorder, warn),
            writer,
            listeners: JoinSet::new(),
            discoveries: JoinSet::new(),
            reflector: Reflector::new(&config, warn).map(Arc::new),
            recorder,
            phase: watch::Sender::new(Phase::Open),
            metrics: metrics.map(|acceptor| statistics.clone().serve(acceptor)),
            statistics,
            exporter,
            grace: options.grace,
        };
        for (tap, acceptor) in Tap::all(config, &agent.recorder, warn).into_iter().zip(acceptors) {
            if let Some(reflector) = &agent.reflector
                && tap.may_be_grpc()
            {
                agent.discoveries.spawn(tap::discover(tap.clone(), reflector.clone()));
            }
            agent.listeners.spawn(tap::listen(tap, acceptor, agent.phase.subscribe()));
        }
        Ok(agent)
    }

    /// The addresses of the TCP taps, in the config's order, with the ports that the system chose.
    pub fn addresses(&self) -> Vec<SocketAddr> {
        self.statistics.taps.iter().filter_map(|tap| tap.listen.parse().ok()).collect()
    }

    /// Where the [metrics](Options::metrics) are served.
    pub fn metrics_address(&self) -> Option<&str> {
        self.metrics.as_ref()?.addresses.first().map(String::as_str)
    }

    /// What the taps have seen so far.
    pub fn summary(&self) -> Summary {
        self.statistics.summary()
    }

    /// Waits until no call is open, but no longer than the [grace period](Options::grace).
    pub async fn wait_until_idle(&self) {
        self.poll_until(Duration::from_millis(5), || !self.recorder.is_busy()).await;
    }

    /// Names the routes and the keys by the evidence so far, as the end of the recording would.
    pub fn settle_names(&self) {
        self.recorder.write_names(true);
    }

    /// Waits until all events so far are in the trace, but no longer than the grace period.
    pub async fn flush(&self) {
        let flush = self.recorder.request_flush();
        self.poll_until(Duration::from_millis(1), || self.recorder.is_flushed(flush)).await;
    }

    /// Takes no more calls from outside, waits for the open ones, and completes the trace.
    ///
    /// Calls that outlast the [grace period](Options::grace) are cut, and recorded as unfinished.
    /// Calls that are still to be exported get ten seconds more.
    pub async fn stop(mut self) -> Result<Summary, Error> {
        self.phase.send_replace(Phase::Draining);
        self.wait_until_idle().await;
        self.phase.send_replace(Phase::Closing);
        let connections_end = async { while self.listeners.join_next().await.is_some() {} };
        let _ = timeout(LINGER, connections_end).await;

        self.discoveries.shutdown().await;
        if let Some(reflector) = &self.reflector {
            reflector.warn_of_mismatches();
        }
        self.cpu_monitor = None;
        self.recorder.close();
        let summary =
            Summary { stored_routes: self.recorder.naming.stored_routes(), ..self.summary() };
        self.listeners.shutdown().await;
        let written = tokio::task::spawn_blocking(move || {
            let written = self.writer.finish();
            if let Some(exporter) = self.exporter {
                exporter.join().expect("the exporter does not panic");
            }
            written
        });
        written.await.expect("the writer does not panic")?;
        Ok(Summary { sending: self.statistics.summary().sending, ..summary })
    }

    async fn poll_until(&self, interval: Duration, is_done: impl Fn() -> bool) {
        let done = async {
            while !is_done() {
                sleep(interval).await;
            }
        };
        let _ = timeout(self.grace, done).await;
    }
}

impl Statistics {
    fn summary(&self) -> Summary {
        let taps = self.taps.iter().zip(self.recorder.counts());
        Summary {
            elapsed: Duration::from_nanos(self.recorder.now()),
            is_full: self.recorder.is_full(),
            taps: taps.map(|(tap, counts)| TapSummary { counts, ..tap.clone() }).collect(),
            sending: self.queue.as_deref().map(ExportQueue::counts),
            stored_routes: StoredRoutes::default(),
        }
    }

    fn serve(self, acceptor: Acceptor) -> Server {
        let mut server = Server::default();
        server.serve(acceptor, move |request| {
            std::future::ready(metrics::answer(request.uri().path(), &self.summary()))
        });
        server
    }
}

fn empty_summary((tap, acceptor): (&TapConfig, &Acceptor)) -> TapSummary {
    TapSummary {
        caller: tap.caller.clone(),
        callee: tap.callee.clone(),
        caller_instance: tap.caller_instance.clone(),
        instance: tap.instance.clone(),
        listen: acceptor.address().to_owned(),
        upstream: tap.upstream.to_string(),
        counts: Counts::default(),
    }
}
