//! An agent's health, and its counts in Prometheus's text format.

use http::{Response, StatusCode};
use tonic::body::Body;

use crate::net::server::{response, text};
use crate::{Counts, ExportCounts, Summary, TapSummary};

/// Answers a request for `path`. The agent is healthy while it forwards, even if recording fails.
pub(crate) fn answer(path: &str, summary: &Summary) -> Response<Body> {
    match path {
        "/healthz" => text(StatusCode::OK, "ok"),
        "/metrics" => {
            response(StatusCode::OK, "text/plain; version=0.0.4; charset=utf-8", page(summary))
        }
        _ => text(StatusCode::NOT_FOUND, "there are /healthz and /metrics"),
    }
}

fn page(summary: &Summary) -> String {
    let per_tap = |name, help, count: fn(&Counts) -> u64| {
        family(name, help, summary.taps.iter().map(|tap| (labels(tap), count(&tap.counts))))
    };
    let single = |name, help, value| family(name, help, [(String::new(), value)]);
    let mut families = vec![
        per_tap("calls_total", "Calls that passed the tap.", |n| n.calls),
        per_tap("errors_total", "Calls that ended with a status other than OK.", |n| n.errors),
        per_tap("open_calls", "Calls that have not ended.", |n| n.open),
        per_tap(
            "unrecorded_calls_total",
            "Calls that are lost because writing fell behind.",
            |n| n.lost,
        ),
        per_tap("unsampled_calls_total", "Calls that sampling dropped.", |n| n.dropped),
        per_tap("connections_total", "Connections of callers.", |n| n.connections),
        per_tap("unread_connections_total", "Connections that were passed on unread.", |n| {
            n.unrecorded_connections
        }),
        per_tap("failed_handshakes_total", "Connections whose TLS handshake failed.", |n| {
            n.failed_handshakes
        }),
        single(
            "trace_full",
            "1 once the trace has reached its size limit.",
            summary.is_full.into(),
        ),
    ];
    if let Some(ExportCounts { sent, waiting, lost }) = summary.sending {
        families.extend([
            single("otlp_sent_calls_total", "Calls that the receiver has acknowledged.", sent),
            single("otlp_waiting_calls", "Calls that wait to be sent.", waiting),
            single(
                "otlp_lost_calls_total",
                "Calls that were refused, or fell out of the full buffer.",
                lost,
            ),
        ]);
    }
    families.concat()
}

/// The lines of one metric family. Each sample is given by its labels and its value.
fn family(name: &str, help: &str, samples: impl IntoIterator<Item = (String, u64)>) -> String {
    let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
    let mut lines = format!("# HELP seffer_{name} {help}\n# TYPE seffer_{name} {kind}\n");
    for (labels, value) in samples {
        lines += &format!("seffer_{name}{labels} {value}\n");
    }
    lines
}

fn labels(tap: &TapSummary) -> String {
    let [caller, callee, listen] =
        [tap.caller.as_deref().unwrap_or_default(), &tap.callee, &tap.listen]
            .map(|text| text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"));
    format!(r#"{{caller="{caller}",callee="{callee}",listen="{listen}"}}"#)
}
