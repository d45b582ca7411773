//! From the batches of agents to calls: each once, and all on one clock.
//!
//! A run is one recording of one agent. `intake` puts each run's batches in order, `links` finds the
//! calls that name a parent in another run, `clocks` what that says of the runs' clocks, and
//! `rewrite` puts the calls on the timeline.

mod clocks;
mod intake;
mod links;
mod rewrite;
mod run;

use std::collections::BTreeMap;
use std::io;

use super::Joined;
use super::sorter::Sorter;
use super::timeline::Timeline;
use crate::batch::Head;

#[derive(Default)]
pub(super) struct Runs {
    /// By run and number.
    batches: Sorter,
    /// By run, the longest that came: each holds all earlier ones.
    declarations: BTreeMap<u64, Vec<u8>>,
}

impl Runs {
    pub(super) fn add(&mut self, head: Head, records: &[u8]) -> io::Result<()> {
        let declarations = self.declarations.entry(head.run).or_default();
        if head.number > 0 {
            return self.batches.push([head.run, head.number, 0], |out| {
                head.write(out);
                out.extend_from_slice(records);
            });
        }
        if records.len() > declarations.len() {
            *declarations = records.to_vec();
        }
        Ok(())
    }

    pub(super) fn write(self, timeline: &mut Timeline, joined: &mut Joined) -> io::Result<()> {
        let mut runs = run::all(&self.declarations, timeline, &mut joined.problems);
        let (briefs, mut calls) = intake::sort(self.batches, &mut runs, joined)?;
        let links = links::find(briefs, &runs, &mut calls)?;
        joined.problems.extend(links.doubts(&runs));
        rewrite::all(calls, &runs, &links, timeline)
    }
}
