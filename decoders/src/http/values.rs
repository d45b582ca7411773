//! Writes single values as the rules for their places allow.

use seffer_proto::document::Writer;
use seffer_proto::{FingerprintKey, MAX_FINGERPRINTED_BYTES, TextDigest, query};
use seffer_trace::naming::Place;

/// Where a value is.
#[derive(Clone, Copy)]
pub(super) struct Slot<'a> {
    pub(super) place: Place,
    pub(super) is_in_list: bool,
    pub(super) key: &'a FingerprintKey,
}

impl Slot<'_> {
    pub(super) fn write_text(self, text: &[u8], out: &mut Writer) {
        if self.place.is_kept
            && text.len() as u64 <= MAX_FINGERPRINTED_BYTES
            && let Ok(text) = str::from_utf8(text)
        {
            return out.category(text);
        }
        let key = if self.place.sensitivity.hides_text { None } else { Some(self.key) };
        out.text(TextDigest::of(text, key));
    }

    /// Writes a number of JSON. Returns none if `text` is no number.
    pub(super) fn write_number(self, text: &str, out: &mut Writer) -> Option<()> {
        let digits = text.strip_prefix('-').unwrap_or(text);
        match text.parse::<i64>() {
            _ if self.hides_numbers() => out.null(),
            Ok(integer) if self.place.is_kept || !self.place.sensitivity.is_identifier(digits) => {
                out.integer(integer);
            }
            // An integer of more than 64 bits is surely an id too.
            _ if !text.contains(['.', 'e', 'E']) => self.write_text(text.as_bytes(), out),
            _ => out.float(text.parse().ok()?),
        }
        Some(())
    }

    /// Writes text that has no type, as a query has it. A short number or a truth value is taken for
    /// what it spells. A long number is more likely to be a card's or a phone's than a quantity.
    pub(super) fn write_untyped(self, text: &[u8], out: &mut Writer) {
        if self.hides_numbers() || !self.place.sensitivity.allows_quantities() {
            return self.write_text(text, out);
        }
        match (text, query::quantity(text)) {
            (b"true" | b"false", _) => out.flag(text == b"true"),
            (_, Some(number)) => drop(self.write_number(number, out)),
            _ => self.write_text(text, out),
        }
    }

    fn hides_numbers(self) -> bool {
        self.place.sensitivity.hides_numbers || self.is_in_list && self.place.hides_listed_numbers
    }
}
