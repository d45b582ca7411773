//! An agent's counts of calls and connections.

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

use seffer_proto::Name;

/// What the taps have seen so far.
#[derive(Clone, Debug)]
pub struct Summary {
    /// How long the taps have run.
    pub elapsed: Duration,
    /// Whether the trace has reached its [size limit](crate::Options::max_size). Counting stops then.
    pub is_full: bool,
    /// The taps, in the config's order.
    pub taps: Vec<TapSummary>,
    /// The state of exporting, if the agent [exports](crate::Options::send_to) its calls.
    pub sending: Option<ExportCounts>,
    /// The routes of HTTP in the trace. They are known once the agent has stopped.
    pub stored_routes: StoredRoutes,
}

/// The routes that a trace holds, for the user to check.
#[derive(Clone, Debug, Default)]
pub struct StoredRoutes {
    /// Each route, after the component that serves it.
    pub routes: BTreeSet<(Name, String)>,
    /// The patterns, such as `/reports/*`, whose last `*` stands for something that looks like a word.
    pub hiding_words: BTreeSet<String>,
}

/// What has become of the calls that are to be exported.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ExportCounts {
    /// Calls that the receiver has acknowledged.
    pub sent: u64,
    /// Calls that are queued or on their way.
    pub waiting: u64,
    /// Calls that the receiver refused, or that were dropped from the full queue.
    pub lost: u64,
}

/// One tap and its counts. It prints as `Checkout -> Cart`, or with replicas as `Checkout[a] -> Cart[b]`.
#[derive(Clone, Debug)]
pub struct TapSummary {
    /// The calling component; none for calls from outside.
    pub caller: Option<Name>,
    /// The called component.
    pub callee: Name,
    /// The replica of the caller, if the config names it.
    pub caller_instance: Option<Name>,
    /// The replica of the callee, if the config names it.
    pub instance: Option<Name>,
    /// Where the tap listens.
    pub listen: String,
    /// Where the tap forwards to.
    pub upstream: String,
    /// The calls and connections that passed the tap.
    pub counts: Counts,
}

/// The calls and connections that passed a tap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// All calls.
    pub calls: u64,
    /// Calls that ended with a status other than OK.
    pub errors: u64,
    /// Calls that have not ended.
    pub open: u64,
    /// Calls that the trace lacks, because writing fell behind.
    pub lost: u64,
    /// Calls that [sampling](crate::Options::sample) dropped.
    pub dropped: u64,
    /// All connections of callers.
    pub connections: u64,
    /// Connections that were passed on unread, from their start or from some point on.
    pub unrecorded_connections: u64,
    /// Connections whose TLS handshake failed.
    pub failed_handshakes: u64,
}

impl fmt::Display for TapSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [from, to] = [&self.caller_instance, &self.instance]
            .map(|instance| instance.as_ref().map(|name| format!("[{name}]")).unwrap_or_default());
        write!(f, "{}{from} -> {}{to}", self.caller.as_deref().unwrap_or("(outside)"), self.callee)
    }
}
