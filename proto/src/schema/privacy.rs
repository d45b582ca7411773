//! Which fields are recorded, and which text is kept.

use prost_reflect::{FieldDescriptor, Kind};

use super::{Field, Label, Schema, Shape};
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

/// Whether a field is marked `debug_redact`, or is an integer that is named like a secret.
pub(super) fn is_secret(field: &FieldDescriptor) -> bool {
    let redact = field.options().get_field_by_name("debug_redact").and_then(|flag| flag.as_bool());
    redact == Some(true)
        || (is_integer(&field.kind()) && sounds_secret(field.parent_message().name(), field.name()))
}

fn is_integer(kind: &Kind) -> bool {
    match kind {
        Kind::Bool | Kind::String | Kind::Bytes | Kind::Float | Kind::Double | Kind::Enum(_) => {
            false
        }
        Kind::Message(wrapper) => matches!(
            wrapper.full_name().strip_prefix("google.protobuf."),
            Some("Int32Value" | "Int64Value" | "UInt32Value" | "UInt64Value")
        ),
        _ => true,
    }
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
