//! What the taps have seen.

use std::fmt;
use std::time::Duration;

use seffer_proto::Name;

/// What the taps have seen so far.
#[derive(Clone, Debug)]
pub struct Summary {
    /// How long they have run.
    pub elapsed: Duration,
    /// Whether the trace has ended at its [size limit](crate::Options::max_size). Counts end there too.
    pub is_full: bool,
    /// In the config's order.
    pub taps: Vec<TapSummary>,
    /// If the agent [sends](crate::Options::send_to) its calls.
    pub sending: Option<Sending>,
}

/// What has become of the calls that are to be sent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sending {
    /// Those that the receiver has acknowledged.
    pub sent: u64,
    /// Those in the buffer.
    pub waiting: u64,
    /// Those that it refused, or that fell out of the full buffer.
    pub lost: u64,
}

/// One tap. It prints as `Checkout -> Cart`, or with replicas as `Checkout[a] -> Cart[b]`.
#[derive(Clone, Debug)]
pub struct TapSummary {
    /// The calling component; none for calls from outside.
    pub caller: Option<Name>,
    /// The called component.
    pub callee: Name,
    /// The replica of the caller, if the config names it.
    pub caller_instance: Option<Name>,
    /// The replica of the callee.
    pub instance: Option<Name>,
    /// Where the tap listens.
    pub listen: String,
    /// Where it forwards to.
    pub upstream: String,
    /// What passed it.
    pub counts: Counts,
}

/// What passed a tap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// All gRPC calls.
    pub calls: u64,
    /// Those that ended with a status other than OK.
    pub errors: u64,
    /// Those that have not ended.
    pub open: u64,
    /// Those that the trace lacks, because writing fell behind.
    pub lost: u64,
    /// Those that [sampling](crate::Options::sample) dropped.
    pub dropped: u64,
    /// Connections that were not readable as HTTP/2, and were passed on unread.
    pub piped: u64,
    /// Connections whose TLS handshake failed.
    pub refused: u64,
}

impl fmt::Display for TapSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [from, to] = [&self.caller_instance, &self.instance]
            .map(|instance| instance.as_ref().map(|name| format!("[{name}]")).unwrap_or_default());
        write!(f, "{}{from} -> {}{to}", self.caller.as_deref().unwrap_or("(outside)"), self.callee)
    }
}
