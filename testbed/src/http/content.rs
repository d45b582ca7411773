//! Makes JSON that has a given characterisation, with random content for its strings.
//!
//! ```text
//! {limit: 3, name: 4 bytes}     {"limit": 3, "name": "k2xq"}
//! ```

use std::collections::HashMap;

use bytes::Bytes;
use rand::{Rng, RngExt};
use rand_pcg::Pcg64Mcg;
use seffer_proto::document::{ENTRY_KEY, ENTRY_VALUE, INNER_LIST, INNER_MAP};
use seffer_proto::route::{BODY_FIELD, PATH_FIELD};
use seffer_proto::{Field, Fingerprint, FingerprintKey, Label, Schema, Sensitivity, Shape, Value};
use serde_json::Value as Json;

pub(super) const JSON: &str = "application/json";
pub(super) const BINARY: &str = "application/octet-stream";

/// A recorded id of up to this many characters is taken for a number.
const MAX_DIGITS: u64 = 9;

/// Whether `field` is an id from a trace, which has a number only as the fingerprint of its digits.
pub(crate) fn may_hold_digits(field: &Field, is_in_path: bool) -> bool {
    let is_id = is_in_path || Sensitivity::default().of_field("", &field.name).is_id;
    field.is_inferred() && field.shape == Shape::Text && is_id
}

pub(super) struct Generator<'a> {
    schema: &'a Schema,
    rng: &'a mut Pcg64Mcg,
    /// Strings with equal fingerprints get equal content.
    contents: HashMap<Fingerprint, String>,
    /// Whether the variables of a path are being made.
    is_in_path: bool,
}

/// The body of a message.
pub(super) enum Body {
    None,
    Bytes(Bytes),
    Json(Json),
}

impl<'a> Generator<'a> {
    pub(super) fn new(schema: &'a Schema, rng: &'a mut Pcg64Mcg) -> Self {
        Self { schema, rng, contents: HashMap::new(), is_in_path: false }
    }

    /// Makes each copy of a string or a number in `request` get the same content.
    pub(super) fn remember(&mut self, request: &Json) {
        match request {
            Json::Array(items) => {
                for item in items {
                    self.remember(item);
                }
            }
            Json::Object(entries) => {
                for value in entries.values() {
                    self.remember(value);
                }
            }
            single => {
                let text = text_of(single);
                self.contents.insert(FingerprintKey::LOCAL.fingerprint(text.as_bytes()), text);
            }
        }
    }

    /// The field `name` of a `message` of the type `type_name`. It is null if the message lacks it.
    pub(super) fn part(&mut self, type_name: &str, message: &Value, name: &str) -> Json {
        self.find(type_name, message, name)
            .map_or(Json::Null, |(field, value)| self.field(field, value))
    }

    /// The variables of the path in a `request` of the type `type_name`.
    pub(super) fn path(&mut self, type_name: &str, request: &Value) -> Json {
        self.is_in_path = true;
        let variables = self.part(type_name, request, PATH_FIELD);
        self.is_in_path = false;
        variables
    }

    pub(super) fn body(&mut self, type_name: &str, message: &Value) -> Body {
        match self.find(type_name, message, BODY_FIELD) {
            None | Some((_, Value::Unset)) => Body::None,
            Some((field, &(Value::Length(length) | Value::Fingerprinted { length, .. })))
                if field.shape == Shape::Bytes =>
            {
                let mut content = vec![0; length as usize];
                self.rng.fill_bytes(&mut content);
                Body::Bytes(content.into())
            }
            Some((field, value)) => Body::Json(self.field(field, value)),
        }
    }

    fn find<'v>(
        &self,
        type_name: &str,
        message: &'v Value,
        name: &str,
    ) -> Option<(&'a Field, &'v Value)> {
        self.schema.messages.get(type_name)?.field(name).zip(message.as_message()?.field(name))
    }

    fn field(&mut self, field: &Field, value: &Value) -> Json {
        let Value::List(list) = value else { return self.single(field, value) };
        let items = list.items.iter().map(|item| self.single(field, item));
        if field.label == Label::Map {
            items.map(|mut entry| (text_of(&entry[ENTRY_KEY]), entry[ENTRY_VALUE].take())).collect()
        } else {
            items.collect()
        }
    }

    fn single(&mut self, field: &Field, value: &Value) -> Json {
        let is_id = may_hold_digits(field, self.is_in_path);
        let as_json = |text: &str| match text.parse::<u64>() {
            Ok(number) if is_id && number.to_string() == text => Json::from(number),
            _ => text.into(),
        };
        match (value, &field.shape) {
            (Value::Bool(flag), _) => (*flag).into(),
            (Value::Int(integer), _) => (*integer).into(),
            (Value::Uint(integer), _) => (*integer).into(),
            (Value::Float(number), _) => (*number).into(),
            (Value::Category(text), _) => (**text).into(),
            (Value::Length(length), _) => as_json(&self.text(*length, is_id)),
            (&Value::Fingerprinted { length, fingerprint }, _) => {
                if self.contents.get(&fingerprint).is_none_or(|known| known.len() as u64 != length)
                {
                    let text = self.text(length, is_id);
                    self.contents.insert(fingerprint, text);
                }
                as_json(&self.contents[&fingerprint])
            }
            (Value::Message(message), Shape::Message(type_name)) => {
                let mut object = serde_json::Map::new();
                for (name, _) in &message.fields {
                    match self.part(type_name, value, name) {
                        inner if [INNER_LIST, INNER_MAP].contains(&&**name) => return inner,
                        Json::Null => {}
                        inner => drop(object.insert(name.to_string(), inner)),
                    }
                }
                object.into()
            }
            (Value::Unset | Value::Message(_) | Value::List(_), _) => Json::Null,
        }
    }

    fn text(&mut self, length: u64, is_id: bool) -> String {
        if is_id && (1..=MAX_DIGITS).contains(&length) {
            let least = 10u64.pow(length as u32 - 1);
            return self.rng.random_range(least..10 * least).to_string();
        }
        (0..length).map(|_| self.rng.random_range('a'..='z')).collect()
    }
}

/// A value as a path or a query has it.
pub(super) fn text_of(json: &Json) -> String {
    json.as_str().map_or_else(|| json.to_string(), str::to_owned)
}
