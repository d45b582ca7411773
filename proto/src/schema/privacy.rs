//! Which fields are recorded, and which text is kept.

use std::collections::HashSet;

use super::any::{ANY, TYPE_ONEOF};
use super::{Field, Label, MessageShape, Schema, Shape};
use crate::suggest::did_you_mean;

/// How the name of a secret number ends. `pin_count` and `pinned` are thus no secrets.
const SECRET_ENDINGS: &[&str] = &[
    "access code",
    "access token",
    "account number",
    "api key",
    "auth code",
    "auth token",
    "card code",
    "card no",
    "card number",
    "cvc",
    "cvv",
    "expiration month",
    "expiration year",
    "expiry month",
    "expiry year",
    "mfa code",
    "otp",
    "passcode",
    "passwd",
    "password",
    "pin",
    "pincode",
    "private key",
    "secret",
    "secret key",
    "security code",
    "security number",
    "session token",
    "ssn",
    "totp",
    "verification code",
];

/// Words that may follow such an ending, as in `pin_code`.
const FILLERS: &[&str] = &["code", "number", "value"];

/// A path such as `shop.Order.user` names no field that can be treated as asked.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct FieldError(String);

impl Schema {
    /// Keeps the string field `pkg.Message.field` as a category, or records a dropped field again.
    pub fn keep_text(&mut self, path: &str) -> Result<(), FieldError> {
        let field = self.field_mut(path)?;
        match (&field.shape, field.label) {
            (Shape::Text | Shape::KeptText, _) => field.shape = Shape::KeptText,
            _ if field.dropped => {}
            (Shape::Message(entry), Label::Map) => {
                let advice = format!("name `{entry}.key` or `{entry}.value`");
                return Err(FieldError(format!("`{path}` is a map; {advice}")));
            }
            _ => return Err(FieldError(format!("`{path}` is not a string, so it has no text"))),
        }
        field.dropped = false;
        Ok(())
    }

    /// Drops the field `pkg.Message.field`.
    pub fn ignore(&mut self, path: &str) -> Result<(), FieldError> {
        self.field_mut(path).map(|field| field.dropped = true)
    }

    /// The paths of the fields that are not recorded.
    pub fn dropped_fields(&self) -> impl Iterator<Item = String> {
        self.fields().filter(|(_, field)| field.dropped).map(|(path, _)| path)
    }

    /// The paths of the fields whose values are recorded: all but messages and mere lengths.
    pub fn kept_values(&self) -> Vec<String> {
        let reached = self.recorded_types();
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

    /// The message types that some method reaches without passing a dropped field.
    fn recorded_types(&self) -> HashSet<&str> {
        let bodies = self.methods.values().flat_map(|method| [&method.request, &method.reply]);
        let (mut pending, mut reached) = (bodies.collect::<Vec<_>>(), HashSet::new());
        while let Some(name) = pending.pop() {
            let unseen = self.messages.get(name).filter(|_| reached.insert(&**name));
            for field in unseen.into_iter().flat_map(recorded_fields) {
                if let Shape::Message(inner) = &field.shape {
                    pending.push(inner);
                }
            }
        }
        reached
    }

    fn fields(&self) -> impl Iterator<Item = (String, &Field)> {
        let messages = self.messages.iter().filter(|(_, shape)| shape.streamed_type().is_none());
        messages.flat_map(|(message, shape)| {
            shape.fields.iter().map(move |field| (format!("{message}.{}", field.name), field))
        })
    }

    fn field_mut(&mut self, path: &str) -> Result<&mut Field, FieldError> {
        let paths: Vec<String> = self.fields().map(|(path, _)| path).collect();
        let field = path.rsplit_once('.').and_then(|(message, name)| {
            self.messages.get_mut(message)?.fields.iter_mut().find(|field| *field.name == *name)
        });
        field.ok_or_else(|| {
            let advice = did_you_mean(path, &paths, "write it as `package.Message.field`");
            FieldError(format!("no method uses a field `{path}`; {advice}"))
        })
    }
}

fn recorded_fields(shape: &MessageShape) -> impl Iterator<Item = &Field> {
    let fields = if shape.records_payload() { &shape.fields } else { shape.split_cases().0 };
    fields.iter().filter(|field| !field.dropped)
}

/// Whether a field of `message` is named like a secret, and is an integer or may pack one.
pub(super) fn is_secret(message: &str, field: &Field) -> bool {
    let is_integer = match &field.shape {
        Shape::Message(name) if **name == *ANY => true,
        Shape::Message(wrapper) => matches!(
            wrapper.strip_prefix("google.protobuf."),
            Some("Int32Value" | "Int64Value" | "UInt32Value" | "UInt64Value")
        ),
        shape => matches!(shape, Shape::Int(_)),
    };
    is_integer && sounds_secret(message, &field.name)
}

/// The message's name counts too, for `Card.number`.
pub(super) fn sounds_secret(message: &str, field: &str) -> bool {
    let is_listed = |words: &[String]| {
        let name = format!(" {}", words.join(" "));
        let before = |ending| name.strip_suffix(ending);
        SECRET_ENDINGS.iter().copied().filter_map(before).any(|rest| rest.ends_with(' '))
    };
    let words = [words(message), words(field)].concat();
    is_listed(&words)
        || words
            .split_last()
            .is_some_and(|(last, rest)| FILLERS.contains(&&**last) && is_listed(rest))
}

/// The lower-case words of a name in snake or camel case, without digits.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for (before, letter) in " ".chars().chain(name.chars()).zip(name.chars()) {
        if before.is_lowercase() && letter.is_uppercase() {
            spaced.push(' ');
        }
        spaced.push(if letter.is_alphabetic() { letter.to_ascii_lowercase() } else { ' ' });
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}
