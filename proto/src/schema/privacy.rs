//! Decides which fields are recorded, and which strings keep their text.
//!
//! By default a string is recorded by its length and fingerprint, and a number by its value. If it
//! is [named like a secret](super::secrets), a string has only its length and a number is dropped.
//! Users override this field by field.

use std::collections::HashSet;

use super::any::TYPE_ONEOF;
use super::secrets::{
    completes_secret, is_attribute, names_secret, names_secret_text, sounds_secret,
    text_sounds_secret,
};
use super::{ANY, Field, Label, MessageShape, Schema, SchemaError, Shape};
use crate::{Name, did_you_mean};

impl Schema {
    /// Keeps the string field `pkg.Message.field` as a category, or records a dropped field again.
    pub fn keep_text(&mut self, path: &str) -> Result<(), SchemaError> {
        let field = self.field_mut(path)?;
        match (&field.shape, field.label) {
            (Shape::Text | Shape::KeptText, _) => field.shape = Shape::KeptText,
            _ if field.dropped => {}
            (Shape::Message(entry), Label::Map) => {
                let advice = format!("name `{entry}.key` or `{entry}.value`");
                return Err(SchemaError(format!("`{path}` is a map; {advice}")));
            }
            _ => return Err(SchemaError(format!("`{path}` is not a string, so it has no text"))),
        }
        field.dropped = false;
        Ok(())
    }

    /// Drops the field `pkg.Message.field`.
    pub fn ignore(&mut self, path: &str) -> Result<(), SchemaError> {
        self.field_mut(path)?.dropped = true;
        Ok(())
    }

    /// The paths of the fields that are not recorded.
    pub fn dropped_fields(&self) -> impl Iterator<Item = String> {
        self.fields().filter(|(_, field)| field.dropped).map(|(path, _)| path)
    }

    /// The paths of the fields whose values are recorded. That excludes messages, and the strings
    /// and bytes of which only the length and a fingerprint are kept.
    pub fn kept_values(&self) -> Vec<String> {
        let roots = self.methods.values().flat_map(|method| [&method.request, &method.reply]);
        let reached = self.reachable_types(roots);
        let is_kept =
            |field: &&Field| !matches!(field.shape, Shape::Text | Shape::Bytes | Shape::Message(_));
        let messages = self.messages.iter().filter(|(name, _)| reached.contains(&***name));
        let paths = messages.flat_map(|(message, shape)| {
            let fields = recorded_fields(shape).filter(is_kept).map(|field| &*field.name);
            let names = shape.records_type().then_some(TYPE_ONEOF).into_iter().chain(fields);
            names.map(move |name| format!("{message}.{name}"))
        });
        paths.collect()
    }

    /// Drops the numbers that are named like secrets or personal data, and marks such strings.
    pub(super) fn protect_secrets(&mut self) {
        let drop = |field: &mut Field| field.dropped = true;
        self.change_where(drop, |_, message, field| {
            // A single number `tokens` is a count, but a list `tokens` holds the tokens themselves.
            let is_list_of_secrets =
                field.label.is_list() && names_secret(field.name.trim_end_matches('s'));
            is_number(&field.shape) && (sounds_secret(message, &field.name) || is_list_of_secrets)
        });
        // In `Money salary`, the whole field is dropped, because `Money` is harmless elsewhere.
        self.change_where(drop, |schema, _, field| schema.holds_secret(field));
        self.change_where(|field| field.secret = true, Self::holds_secret_text);
    }

    /// Changes each field for which `is_secret` holds. Its second argument is the name of the
    /// field's message, without the package.
    fn change_where(
        &mut self,
        change: fn(&mut Field),
        is_secret: impl Fn(&Self, &str, &Field) -> bool,
    ) {
        let mut found = Vec::new();
        for (name, shape) in self.messages.iter().filter(|(name, _)| !self.is_stream(name)) {
            let message = name.rsplit('.').next().unwrap_or(name);
            let fields = shape.split_cases().0.iter().enumerate();
            let secrets = fields.filter(|(_, field)| is_secret(self, message, field));
            found.extend(secrets.map(|(at, _)| (name.clone(), at)));
        }
        for (name, at) in found {
            self.messages.entry(name).and_modify(|shape| change(&mut shape.fields[at]));
        }
    }

    /// Whether `field` is a message that holds a number which is secret because of the name of
    /// `field`, as in `salary.units` or `card.number`.
    fn holds_secret(&self, field: &Field) -> bool {
        let Shape::Message(inner) = &field.shape else { return false };
        let numbers = |name: &str| {
            let fields = self.messages.get(name).into_iter().flat_map(recorded_fields);
            fields.filter(|field| is_number(&field.shape) && !is_attribute(&field.name))
        };
        if names_secret(&field.name) {
            self.reachable_types([inner]).into_iter().any(|name| numbers(name).next().is_some())
        } else {
            numbers(inner).any(|number| completes_secret(&field.name, &number.name))
        }
    }

    /// Whether `field` is a secret string, or a message whose name makes its strings secret, as in
    /// `credentials.user` or `card.number`.
    fn holds_secret_text(&self, message: &str, field: &Field) -> bool {
        let is_text = |field: &Field| matches!(field.shape, Shape::Text | Shape::Bytes);
        let Shape::Message(inner) = &field.shape else {
            return is_text(field) && text_sounds_secret(message, &field.name);
        };
        let is_wrapper = inner.starts_with("google.protobuf.");
        let inside = self.messages.get(inner).into_iter().flat_map(|shape| &shape.fields);
        names_secret_text(&field.name)
            || is_wrapper && text_sounds_secret(message, &field.name)
            || inside.filter(|it| is_text(it)).any(|text| completes_secret(&field.name, &text.name))
    }

    /// `roots`, and the types that they reach without passing a dropped field.
    fn reachable_types<'a>(
        &'a self,
        roots: impl IntoIterator<Item = &'a Name>,
    ) -> HashSet<&'a str> {
        let mut pending = Vec::from_iter(roots);
        let mut reached = HashSet::new();
        while let Some(name) = pending.pop() {
            let Some(shape) = self.messages.get(name) else { continue };
            if reached.insert(&**name) {
                pending.extend(recorded_fields(shape).filter_map(|field| match &field.shape {
                    Shape::Message(inner) => Some(inner),
                    _ => None,
                }));
            }
        }
        reached
    }

    fn fields(&self) -> impl Iterator<Item = (String, &Field)> {
        let messages = self.messages.iter().filter(|(name, _)| !self.is_stream(name));
        messages.flat_map(|(message, shape)| {
            shape.fields.iter().map(move |field| (format!("{message}.{}", field.name), field))
        })
    }

    fn field_mut(&mut self, path: &str) -> Result<&mut Field, SchemaError> {
        let paths: Vec<String> = self.fields().map(|(path, _)| path).collect();
        let field = path.rsplit_once('.').and_then(|(message, name)| {
            self.messages.get_mut(message)?.fields.iter_mut().find(|field| *field.name == *name)
        });
        field.ok_or_else(|| {
            let advice = did_you_mean(path, &paths, "write it as `package.Message.field`");
            SchemaError(format!("no method uses a field `{path}`; {advice}"))
        })
    }
}

fn recorded_fields(shape: &MessageShape) -> impl Iterator<Item = &Field> {
    let fields = if shape.records_payload() { &shape.fields } else { shape.split_cases().0 };
    fields.iter().filter(|field| !field.dropped)
}

/// Whether the type holds a number. Wrappers such as `Int32Value` do, and an `Any` may.
fn is_number(shape: &Shape) -> bool {
    match shape {
        Shape::Message(name) if **name == *ANY => true,
        Shape::Message(wrapper) => matches!(
            wrapper.strip_prefix("google.protobuf.").and_then(|name| name.strip_suffix("Value")),
            Some("Int32" | "Int64" | "UInt32" | "UInt64" | "Float" | "Double")
        ),
        _ => matches!(shape, Shape::Int(_) | Shape::Float | Shape::Double | Shape::Timestamp),
    }
}
