//! Decides when the final names of routes go into a trace.
//!
//! What is written cannot be erased, and the first requests may all come from one user. So while
//! a recording runs, a name is written only once it is frequent and unchanged for a whole period.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use seffer_proto::Name;
use seffer_trace::naming::FinalName;

/// How often final names are written while a recording runs.
pub(crate) const NAMING_PERIOD: Duration = Duration::from_secs(20);
/// A name that has occurred less often waits until the recording ends.
pub(crate) const FREQUENT: u64 = 20;

#[derive(Default)]
pub(crate) struct NameSchedule {
    /// The final names as they were at the end of the previous period.
    previous: BTreeMap<u64, FinalName>,
    pub(crate) written: HashMap<u64, Name>,
}

impl NameSchedule {
    /// Returns the names to write at the end of a period, with their numbers. A name that has been
    /// written is corrected as soon as it changes.
    pub(crate) fn due(
        &mut self,
        final_names: BTreeMap<u64, FinalName>,
        is_last: bool,
    ) -> Vec<(u64, Name)> {
        let is_due = |(number, latest): &(&u64, &FinalName)| {
            let is_stable = self.previous.get(number).is_some_and(|last| last.name == latest.name);
            match self.written.get(number) {
                Some(written) => *written != latest.name,
                None => is_last || is_stable && latest.count >= FREQUENT,
            }
        };
        let due = final_names.iter().filter(is_due);
        let due = due.map(|(number, latest)| (*number, latest.name.clone())).collect();
        self.previous = final_names;
        due
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_written_once_it_is_frequent_and_stable() {
        let mut names = NameSchedule::default();
        let mut period = |first: &str, is_last| {
            let final_names = [(1, first, FREQUENT), (2, "/rare", 1)];
            let final_names = final_names
                .map(|(number, name, count)| (number, FinalName { name: name.into(), count }));
            let due = names.due(final_names.into(), is_last);
            names.written.extend(due.clone());
            Vec::from_iter(due.into_iter().map(|(_, name)| name.to_string()))
        };
        assert_eq!(period("/hangar", false), [""; 0]);
        assert_eq!(period("/hangar", false), ["/hangar"]);
        assert_eq!(period("/hangar", false), [""; 0]);
        assert_eq!(period("/*", false), ["/*"]);
        assert_eq!(period("/*", true), ["/rare"]);
    }
}
