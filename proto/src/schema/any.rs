//! `google.protobuf.Any`, described as a message with one case for each type that it may hold.
//!
//! Its fields are `type_url`, `value`, and the cases of the oneof `type`. Code that walks a schema
//! can thus treat a payload like any nested message: a `shop.Order` in the field `detail` has the
//! path `detail.shop_Order`.

use std::collections::HashSet;

use super::{Field, Label, MAX_FIELD_NUMBER, MessageShape, Shape};
use crate::Name;

/// The name of the oneof that holds the cases.
pub(crate) const TYPE_ONEOF: &str = "type";
/// The field number of `value`, under which every case is sent.
pub(super) const PAYLOAD_NUMBER: u32 = 2;
/// This bit is set in the number of every case, so that no tag on the wire can match it.
const CASE_BIT: u32 = 1 << 31;

impl Field {
    /// The full name of the type, if this is a case of an `Any`.
    pub(crate) fn payload_type(&self) -> Option<&str> {
        if self.number > MAX_FIELD_NUMBER { self.shape.message_type() } else { None }
    }
}

impl MessageShape {
    /// Splits the fields into the declared ones and the cases of an `Any` that follow them.
    pub(crate) fn split_cases(&self) -> (&[Field], &[Field]) {
        let declared = self.fields.iter().take_while(|field| field.payload_type().is_none());
        self.fields.split_at(declared.count())
    }

    /// Whether this is an `Any` whose type is recorded.
    pub(crate) fn records_type(&self) -> bool {
        let (declared, cases) = self.split_cases();
        !cases.is_empty() && are_url_and_payload(declared) && !declared[0].dropped
    }

    /// Whether this is an `Any` whose payload is recorded too.
    pub(crate) fn records_payload(&self) -> bool {
        self.records_type() && !self.fields[1].dropped
    }

    /// Gives an `Any` a case for each type, unless its fields differ from the standard definition.
    pub(super) fn add_cases(&mut self, types: Vec<(&str, Shape)>) {
        if !are_url_and_payload(&self.fields) {
            return;
        }
        let declared = self.fields.iter().map(|field| field.name.to_string());
        let mut names: HashSet<String> = declared.chain([TYPE_ONEOF.to_owned()]).collect();
        let mut numbers = HashSet::new();
        let oneof = Name::from(TYPE_ONEOF);
        for (type_name, shape) in types {
            let mut name = type_name.replace('.', "_");
            while !names.insert(name.clone()) {
                name.push('_');
            }
            // The number is a hash, so that schemas with different sets of types agree on it.
            let mut number = crc32fast::hash(name.as_bytes()) | CASE_BIT;
            while !numbers.insert(number) {
                number = number.wrapping_add(1) | CASE_BIT;
            }
            let case = Field::new(&name, number, shape, Label::Optional);
            self.fields.push(Field { oneof: Some(oneof.clone()), ..case });
        }
    }
}

fn are_url_and_payload(fields: &[Field]) -> bool {
    let [url, payload] = fields else { return false };
    matches!((url.number, &url.shape), (1, Shape::Text | Shape::KeptText))
        && matches!((payload.number, &payload.shape), (PAYLOAD_NUMBER, Shape::Bytes))
        && fields.iter().all(|field| !field.label.is_list() && field.oneof.is_none())
}

/// Whether `name` consists of identifiers that are joined by dots.
pub(crate) fn is_full_name(name: &str) -> bool {
    name.split('.').all(|word| {
        word.starts_with(|first: char| !first.is_ascii_digit())
            && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    })
}
