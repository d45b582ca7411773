//! Queries, and forms in the same encoding. A parameter that repeats is a list.
//!
//! ```text
//! q=pear&limit=5&id=1&id=2     {q: #text(4), limit: 5, id: [#text(1), #text(1)]}
//! ```

use seffer_proto::document::Writer;
use seffer_proto::wire::MAX_ELEMENTS;
use seffer_proto::{FingerprintKey, query};
use seffer_trace::naming::{FieldNamer, Place, ValueKind};

use super::values::Slot;

/// Whether a body that is said to be a form can begin like this. `curl` says that of any data.
pub(super) fn can_be_form(start: &[u8]) -> bool {
    let first = start.split(|byte| *byte == b'&').next().unwrap_or_default();
    let name = first.split(|byte| *byte == b'=').next().unwrap_or_default();
    name.len() < first.len()
        && name.iter().all(u8::is_ascii_graphic)
        && !start.trim_ascii_end().iter().any(u8::is_ascii_control)
}

/// Writes the parameters in `text` as an object at `place`.
pub(super) fn write(
    text: &[u8],
    place: Place,
    fields: &mut FieldNamer,
    key: &FingerprintKey,
    out: &mut Writer,
) {
    fields.begin_object(place);
    out.begin_object();
    for parameter in query::parameters(text) {
        let kind = if parameter.is_bare { ValueKind::BareParameter } else { ValueKind::Parameter };
        let (stored, place) = fields.enter(place, parameter.name.as_bytes(), Some(kind));
        if place.is_ignored {
            continue;
        }
        let is_id = place.sensitivity.is_id;
        let slot = Slot { place, is_in_list: parameter.is_list(is_id), key };
        let mut values = parameter.values(is_id);
        out.key(stored);
        if slot.is_in_list {
            out.begin_list();
        }
        for value in values.by_ref().take(MAX_ELEMENTS) {
            slot.write_untyped(value, out);
        }
        if slot.is_in_list {
            out.end_list(values.count() as u64);
        }
    }
    out.end_object(text.len() as u64);
}
