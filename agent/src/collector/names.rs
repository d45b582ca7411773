//! Decides when the final names of routes go into a collector's trace.
//!
//! What is written cannot be taken back, and the first requests may all be one user's. So while
//! the collector runs, a name is written only once it is frequent and has stood for a whole period.

use std::collections::{BTreeMap, HashMap};

use seffer_proto::Name;
use seffer_trace::naming::Verdict;

/// A name that has occurred less often waits until the collector stops.
const FREQUENT: u64 = 20;

#[derive(Default)]
pub(super) struct Names {
    /// The verdicts at the end of the last period.
    previous: BTreeMap<u64, Verdict>,
    written: HashMap<u64, Name>,
}

impl Names {
    /// The names to write at the end of a period, by their numbers. One that has been written is
    /// corrected at once.
    pub(super) fn due(
        &mut self,
        verdicts: BTreeMap<u64, Verdict>,
        is_last: bool,
    ) -> Vec<(u64, Name)> {
        let is_due = |(number, verdict): &(&u64, &Verdict)| {
            let has_stood = self.previous.get(number).is_some_and(|last| last.name == verdict.name);
            match self.written.get(number) {
                Some(written) => *written != verdict.name,
                None => is_last || has_stood && verdict.count >= FREQUENT,
            }
        };
        let due =
            verdicts.iter().filter(is_due).map(|(number, verdict)| (*number, verdict.name.clone()));
        let due = due.collect();
        self.previous = verdicts;
        due
    }

    pub(super) fn note_written(&mut self, names: Vec<(u64, Name)>) {
        self.written.extend(names);
    }

    pub(super) fn written(&self) -> impl Iterator<Item = &Name> {
        self.written.values()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_written_once_it_is_frequent_and_has_stood_for_a_period() {
        let mut names = Names::default();
        let mut period = |first: &str, is_last| {
            let verdicts = [(1, first, FREQUENT), (2, "/rare", 1)];
            let verdicts = verdicts
                .map(|(number, name, count)| (number, Verdict { name: name.into(), count }));
            let due = names.due(verdicts.into(), is_last);
            names.note_written(due.clone());
            Vec::from_iter(due.into_iter().map(|(_, name)| name.to_string()))
        };
        assert_eq!(period("/hangar", false), [""; 0]);
        assert_eq!(period("/hangar", false), ["/hangar"]);
        assert_eq!(period("/hangar", false), [""; 0]);
        assert_eq!(period("/*", false), ["/*"]);
        assert_eq!(period("/*", true), ["/rare"]);
    }
}
