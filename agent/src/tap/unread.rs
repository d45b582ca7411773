//! Counts the connections that a tap passes on without reading them, and says how to change that.

use seffer_decoders::Unreadable;
use seffer_proto::Protocol;

use super::Tap;
use crate::lock;

impl Tap {
    /// Notes that the rest of a connection is not read. Each cause gets one warning, which the trace
    /// stores too, as it lacks those calls.
    pub(super) fn note_unread(&self, cause: Unreadable) {
        self.recorder.count(self.number, |counts| &mut counts.unrecorded_connections);
        let Some(advice) = advice(cause, self.config.protocol) else { return };
        if lock(&self.unread_causes).insert(cause) {
            let caller = self.config.caller.as_deref().unwrap_or("(outside)");
            let callee = &self.config.callee;
            let warning =
                format!("the tap {caller} -> {callee} passes on a connection unread, as {advice}");
            (self.warn)(&warning);
            self.recorder.note_problem(warning);
        }
    }
}

/// The cause and its cure. A connection that carries no more calls needs none.
fn advice(cause: Unreadable, protocol: Option<Protocol>) -> Option<String> {
    let own_certificate = "set `listen_tls` and `upstream_tls`";
    Some(match (cause, protocol) {
        (Unreadable::Switched, _) => return None,
        (Unreadable::Encrypted, Some(Protocol::Postgres)) => {
            format!("it is encrypted; give the client `sslmode=disable`, or {own_certificate}")
        }
        (Unreadable::Encrypted, Some(Protocol::Mysql)) => format!(
            "it is encrypted; give the client `ssl-mode=DISABLED` or `--skip-ssl`, or {own_certificate}"
        ),
        (Unreadable::Encrypted, _) => format!("it is encrypted; {own_certificate}"),
        (Unreadable::Compressed, _) => "it is compressed; turn off the client's `compress`".into(),
        (Unreadable::Unanswered, _) => {
            "its client has sent `CLIENT REPLY`, so replies may be off".into()
        }
        (Unreadable::OutOfMemory, _) => "decoding it would take too much memory".into(),
        (Unreadable::Malformed, Some(protocol)) => {
            format!("it is not in the protocol \"{protocol}\"; check `protocol`")
        }
        (Unreadable::Malformed, None) => {
            "it is neither gRPC nor HTTP; for a database, set `protocol`".into()
        }
    })
}
