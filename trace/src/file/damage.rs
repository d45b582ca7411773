//! Counts the damaged bytes that were skipped in a trace.

use std::ops::Range;
use std::path::Path;

#[derive(Default)]
pub(crate) struct Damage {
    first: Option<u64>,
    places: u64,
    bytes: u64,
}

impl Damage {
    /// Counts the `skipped` bytes, and returns whether there are any.
    pub(crate) fn add(&mut self, skipped: &Range<u64>) -> bool {
        if skipped.is_empty() {
            return false;
        }
        self.first.get_or_insert(skipped.start);
        self.places += 1;
        self.bytes += skipped.end - skipped.start;
        true
    }

    pub(crate) fn was_found(&self) -> bool {
        self.first.is_some()
    }

    pub(crate) fn problem(&self, path: &Path) -> Option<String> {
        let first = self.first?;
        let others = match self.places {
            1 => String::new(),
            places => format!(" (the first of {places} places)"),
        };
        Some(format!(
            "{} is damaged at byte {first}{others}; {} bytes are skipped, and the executions around them are left out",
            path.display(),
            self.bytes
        ))
    }
}
