//! How an agent runs, apart from what its config says.

use std::sync::Arc;
use std::time::Duration;

use seffer_proto::FingerprintKey;
use seffer_trace::SampleRate;

use crate::Destination;

/// Receives warnings, worded for the user.
pub(crate) type Warn = Arc<dyn Fn(&str) + Send + Sync>;

/// How an [`Agent`](crate::Agent) runs, apart from what its config says.
#[derive(Clone)]
#[must_use]
pub struct Options {
    pub(crate) overwrite: bool,
    pub(crate) grace: Duration,
    pub(crate) max_size: Option<u64>,
    pub(crate) sample: Option<SampleRate>,
    pub(crate) destination: Option<Destination>,
    pub(crate) metrics: Option<String>,
    pub(crate) fingerprint_key: Option<FingerprintKey>,
    pub(crate) warn: Warn,
}

impl Default for Options {
    /// No trace is overwritten, open calls get five seconds, and warnings are dropped.
    fn default() -> Self {
        Self {
            overwrite: false,
            grace: Duration::from_secs(5),
            max_size: None,
            sample: None,
            destination: None,
            metrics: None,
            fingerprint_key: None,
            warn: Arc::new(|_| {}),
        }
    }
}

impl Options {
    /// Sets whether a file at the trace's path is replaced. That happens only once all taps listen.
    pub fn overwrite(self, overwrite: bool) -> Self {
        Self { overwrite, ..self }
    }

    /// Sets how long [`Agent::stop`](crate::Agent::stop) waits for open calls.
    pub fn grace(self, grace: Duration) -> Self {
        Self { grace, ..self }
    }

    /// Ends the trace before it outgrows this many bytes. The taps go on forwarding.
    pub fn max_size(self, max_size: Option<u64>) -> Self {
        Self { max_size, ..self }
    }

    /// Keeps only this share of the executions, each with all the calls that it causes.
    pub fn sample(self, sample: Option<SampleRate>) -> Self {
        Self { sample, ..self }
    }

    /// Sends the calls to an OTLP receiver. While the receiver is down, up to 64 MiB are queued.
    pub fn send_to(self, destination: Option<Destination>) -> Self {
        Self { destination, ..self }
    }

    /// Serves `/healthz`, and `/metrics` for Prometheus, on this address.
    pub fn metrics(self, metrics: Option<String>) -> Self {
        Self { metrics, ..self }
    }

    /// Shares a key with other agents, so that copies of strings show across their recordings.
    /// Without one, each recording has a random key.
    pub fn fingerprint_key(self, fingerprint_key: Option<FingerprintKey>) -> Self {
        Self { fingerprint_key, ..self }
    }

    /// Sets the function that receives warnings. It may run on any thread, and may hold up a call.
    pub fn on_warning(self, warn: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { warn: Arc::new(warn), ..self }
    }
}
