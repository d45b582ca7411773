//! What the user wants kept of spans.

use seffer_proto::{FingerprintKey, Name, Side, sounds_secret, text_sounds_secret};
use seffer_trace::SampleRate;
use seffer_trace::naming::Template;

/// What is kept of spans beyond their names, times, statuses and sizes.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct SpanOptions {
    pub(crate) attributes: Vec<WantedAttribute>,
    /// The share of traces that sampling kept. It overrides what the spans say.
    pub sampled: Option<SampleRate>,
    /// Paths, destinations and hosts that match one of these are named by that template.
    pub routes: Vec<Template>,
    /// Keeps every segment of a path that does not look like an id, user names included.
    pub keeps_paths: bool,
    /// With a key, the short strings in a list get fingerprints beside their lengths.
    pub fingerprint_key: Option<FingerprintKey>,
}

#[derive(Clone, Debug)]
pub(crate) struct WantedAttribute {
    pub(crate) side: Side,
    pub(crate) key: String,
    pub(crate) field: Name,
    /// It is named like a secret or like personal data, so its value is not stored.
    pub(crate) is_private: bool,
    /// Its name allows the strings in it to have fingerprints.
    pub(crate) is_fingerprinted: bool,
}

impl SpanOptions {
    /// Keeps an attribute as a field of the request or the reply: `cart.items` as `cart_items`.
    pub fn attribute(mut self, side: Side, key: &str) -> Self {
        let field = key.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let lead = if field.starts_with(|c: char| c.is_ascii_alphabetic()) { "" } else { "a_" };
        let mut field = format!("{lead}{field}");
        while self.attributes.iter().any(|other| other.key != key && *other.field == field) {
            field.push('_');
        }
        let is_private = sounds_secret("", key);
        self.attributes.push(WantedAttribute {
            side,
            key: key.to_owned(),
            field: field.into(),
            is_private,
            is_fingerprinted: !text_sounds_secret("", key),
        });
        self
    }

    /// Stores an attribute's value even if it is named like a secret or like personal data. If the
    /// attribute has not been asked for yet, it becomes a field of the request.
    pub fn keep_text(mut self, key: &str) -> Self {
        if self.attributes.iter().all(|wanted| wanted.key != key) {
            self = self.attribute(Side::Request, key);
        }
        for wanted in &mut self.attributes {
            wanted.is_private &= wanted.key != key;
        }
        self
    }
}
