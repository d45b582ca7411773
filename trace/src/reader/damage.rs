//! The tally of the bytes that were skipped in a trace.

use std::ops::Range;
use std::path::Path;

#[derive(Default)]
pub(super) struct Damage {
    first: Option<u64>,
    places: u64,
    bytes: u64,
}

impl Damage {
    /// Counts `skipped`, and says whether it holds any byte.
    pub(super) fn add(&mut self, skipped: &Range<u64>) -> bool {
        if skipped.is_empty() {
            return false;
        }
        self.first.get_or_insert(skipped.start);
        self.places += 1;
        self.bytes += skipped.end - skipped.start;
        true
    }

    pub(super) fn is_any(&self) -> bool {
        self.first.is_some()
    }

    pub(super) fn problem(&self, path: &Path) -> Option<String> {
        let (name, first, bytes) = (path.display(), self.first?, self.bytes);
        let others = match self.places {
            1 => String::new(),
            places => format!(" (the first of {places} places)"),
        };
        Some(format!(
            "{name} is damaged at byte {first}{others}; {bytes} bytes are skipped, and the executions \
             around them are left out"
        ))
    }
}
