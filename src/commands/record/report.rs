//! The messages of `record` about its taps: at the start, while they run and afterwards.

use seffer_agent::{Agent, Counts, StoredRoutes, Summary, TapSummary};
use seffer_model::units::{count, duration};

use super::quiet::QuietTaps;
use crate::commands::import::list_routes;
use crate::commands::inspect::connections;
use crate::console::{note, warn};
use crate::table::Table;

/// `outputs` names the file and the receiver that get the calls.
pub(super) fn print_start(agent: &Agent, outputs: &str) {
    for tap in agent.summary().taps {
        note(format_args!("listening on {} for {tap} at {}", tap.listen, tap.upstream));
    }
    if let Some(address) = agent.metrics_address() {
        note(format_args!("serving /healthz and /metrics on {address}"));
    }
    note(format_args!("recording to {outputs}; stop with Ctrl-C"));
}

/// One line per tap, with its counts so far.
pub(super) fn status(summary: &Summary) -> String {
    let line = |tap: &TapSummary| {
        let Counts { calls, errors, lost, .. } = tap.counts;
        format!("{tap}: {}, {}, {lost} unrecorded", count(calls, "call"), count(errors, "error"))
    };
    summary.taps.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// Says what the agent will wait for before it stops.
pub(super) fn print_pending(summary: &Summary) {
    let open: u64 = summary.taps.iter().map(|tap| tap.counts.open).sum();
    if open > 0 {
        note(format_args!("waiting up to 5 s for {}", count(open, "open call")));
    }
    if let Some(waiting @ 1..) = summary.sending.as_ref().map(|sending| sending.waiting) {
        note(format_args!("waiting up to 10 s to send {}", count(waiting, "call")));
    }
}

pub(super) fn print_summary(
    summary: &Summary,
    quiet_taps: QuietTaps,
    outputs: &str,
    has_file: bool,
) {
    let mut table = Table::new(1);
    table.row(["tap", "calls", "errors", "unfinished", "unrecorded", "connections"]);
    for tap @ TapSummary { counts, .. } in &summary.taps {
        let cells = [counts.calls, counts.errors, counts.open, counts.lost].map(|n| n.to_string());
        let connections = connections(counts.connections, counts.unrecorded_connections);
        table.row([tap.to_string()].into_iter().chain(cells).chain([connections]));
    }
    let total = |of: fn(&Counts) -> u64| summary.taps.iter().map(|tap| of(&tap.counts)).sum();
    let calls = count(total(|counts| counts.calls - counts.lost - counts.dropped), "call");
    let elapsed = duration(summary.elapsed.as_nanos() as u64);
    let sampling = match total(|counts| counts.dropped) {
        0 => String::new(),
        dropped => format!("; sampling dropped {dropped}"),
    };
    note(format_args!("\n{table}\nrecorded {calls} in {elapsed} to {outputs}{sampling}"));
    let StoredRoutes { routes, hiding_words } = &summary.stored_routes;
    let routes = routes.iter().map(|(component, route)| format!("{component}: {route}"));
    list_routes(routes, hiding_words, "`routes` in the config");
    summary.taps.iter().filter(|tap| tap.counts.calls == 0).for_each(warn_of_silence);
    quiet_taps.warnings(&summary.taps).into_iter().for_each(warn);
    if let Some(unsent @ 1..) = summary.sending.as_ref().map(|it| it.waiting + it.lost) {
        let kept = if has_file { "the trace has them" } else { "with -o, a file would keep them" };
        warn(format_args!("{} did not reach the OTLP receiver; {kept}", count(unsent, "call")));
    }
}

fn warn_of_silence(tap: &TapSummary) {
    let advice = match (tap.counts.failed_handshakes, tap.counts.unrecorded_connections) {
        (0, 0) => format!("check that its caller uses this address and not {}", tap.upstream),
        (0, unread) => format!("it passed on {} unread", count(unread, "connection")),
        (refused, _) => {
            format!("TLS failed on {}; check `listen_tls`", count(refused, "connection"))
        }
    };
    warn(format_args!("the tap {tap} on {} stayed silent; {advice}", tap.listen));
}
