//! Finds the calls whose parent is in another recording, with a sort-merge join on the parent's id.
//!
//! Some of those calls *are* their parent. A call that passes the caller's sidecar and then the
//! callee's is recorded twice, and the second tap finds the first one's id in `baggage`:
//!
//! ```text
//! agent 1:  call 7   Shop -> Cart   Get                discarded
//! agent 2:  call 90  ?    -> Cart   Get   parent 7     kept, with Shop as its caller
//! ```

use std::collections::BTreeSet;
use std::io;

use super::clocks::Clocks;
use super::recording::RecordingInfo;
use super::sorter::Sorter;
use super::summary::{CallSummary, Link, decode, encode};

/// The second part of a summary's key. It sorts each call right before its children.
const AS_PARENT: u64 = 0;
const AS_CHILD: u64 = 1;

#[derive(Default)]
pub(super) struct Links {
    pub(super) clocks: Clocks,
    /// The recordings and routes of the calls that another tap saw again.
    pub(super) seen_twice: BTreeSet<(usize, u32)>,
}

/// Adds `call` to `summaries` under its own id, and again under that of its parent.
pub(super) fn index(call: &CallSummary, summaries: &mut Sorter) -> io::Result<()> {
    summaries.push([call.id.0, AS_PARENT, 0], |out| encode(call, out))?;
    if let Some(parent) = call.parent {
        summaries.push([parent.0, AS_CHILD, call.start], |out| encode(call, out))?;
    }
    Ok(())
}

/// Attaches a [`Link`] to each call in `calls` that is related to a call of another recording.
pub(super) fn find(
    summaries: Sorter,
    recordings: &[RecordingInfo],
    calls: &mut Sorter,
) -> io::Result<Links> {
    let mut links = Links::default();
    let mut last_parent = None;
    let mut is_parent_replaced = false;
    summaries.drain(|[id, role, _], record| {
        let call: CallSummary = decode(record)?;
        if role == AS_PARENT {
            last_parent = Some(call);
            is_parent_replaced = false;
        }
        let parent = match last_parent {
            Some(parent) if parent.id.0 == id && parent.recording != call.recording => parent,
            _ => return Ok(()),
        };
        links.clocks.add(&parent, &call);
        if !is_same_call(&parent, &call, recordings) {
            return Link::ChildOf(parent).attach(call.recording, call.id, calls);
        }
        links.seen_twice.insert((parent.recording, parent.route));
        if call.is_dropped {
            return Link::Discard.attach(call.recording, call.id, calls);
        }
        // A proxy between the taps may retry without the caller's knowledge. Retries stay calls.
        if is_parent_replaced {
            return Ok(());
        }
        is_parent_replaced = true;
        Link::Discard.attach(parent.recording, parent.id, calls)?;
        Link::SameAs(parent).attach(call.recording, call.id, calls)
    })?;
    links.clocks.estimate_offsets(recordings.len());
    Ok(links)
}

/// Whether both calls go to the same operation, and `child` is not a call of the callee to itself.
fn is_same_call(parent: &CallSummary, child: &CallSummary, recordings: &[RecordingInfo]) -> bool {
    let tap = |call: &CallSummary| recordings[call.recording].tap_of(call.route);
    let method =
        |call: &CallSummary| &recordings[call.recording].routes[call.route as usize].method;
    let callee = &tap(parent).callee;
    tap(child).callee == *callee
        && method(child) == method(parent)
        && tap(child).caller.as_ref() != Some(callee)
}

impl Links {
    /// What the merge may have got wrong, worded for the user.
    pub(super) fn warnings(&self, recordings: &[RecordingInfo]) -> BTreeSet<String> {
        let linked_callees: BTreeSet<_> = self
            .seen_twice
            .iter()
            .map(|&(at, route)| &recordings[at].tap_of(route).callee)
            .collect();
        let mut warnings = BTreeSet::new();
        for recording in recordings {
            for tap in recording.used_taps().filter(|tap| tap.caller.is_some()) {
                let others = recordings.iter().filter(|other| other.id != recording.id);
                let is_tapped_twice = others
                    .flat_map(RecordingInfo::used_taps)
                    .any(|other| other.caller.is_none() && other.callee == tap.callee);
                if is_tapped_twice && !linked_callees.contains(&tap.callee) {
                    warnings.insert(format!(
                        "two agents have taps to {}, and no call names another in `baggage`; a call that passes both counts twice unless `baggage` is on",
                        tap.callee
                    ));
                }
            }
        }
        let is_sampled = recordings.iter().any(|recording| recording.sample_rate.is_some());
        if is_sampled && !self.clocks.is_empty() {
            warnings.insert("agents that call each other sample on their own, which leaves executions incomplete; record without --sample".into());
        }
        warnings
    }
}
