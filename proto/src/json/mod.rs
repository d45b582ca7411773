//! Encodes and characterises requests that are written in protobuf's JSON mapping (ProtoJSON).
//!
//! A request is [`normalise`]d, encoded by `prost-reflect` with the descriptors of [`pool`], and
//! then characterised from its wire bytes. Its sizes and defaults thus match a recording.

mod described;
mod normalise;
mod pool;
#[cfg(test)]
mod tests;

use prost::Message as _;
use prost_reflect::{DescriptorPool, DynamicMessage};
use serde_json::Value as Json;
use serde_path_to_error::{Deserializer, Track};

use crate::wire::{Limits, MAX_DEPTH, Plan};
use crate::{Message, STREAM_FIELD, Schema, Value, did_you_mean};

/// Errors quote no string that is longer than this.
const MAX_QUOTED_BYTES: usize = 40;

/// A JSON request does not fit its type. The text names the place in the request and the cause.
#[derive(Debug, thiserror::Error)]
#[error("{place}{}{cause}", if place.is_empty() { "" } else { ": " })]
pub struct RequestError {
    place: String,
    cause: String,
}

impl RequestError {
    fn new(cause: impl ToString) -> Self {
        Self { place: String::new(), cause: cause.to_string() }
    }

    fn expected(what: &str, found: &Json) -> Self {
        let found = match found {
            Json::Array(_) => "a list".to_owned(),
            Json::Object(_) => "an object".to_owned(),
            Json::String(text) if text.len() > MAX_QUOTED_BYTES => "a long string".to_owned(),
            _ => found.to_string(),
        };
        Self::new(format!("expected {what}, found {found}"))
    }

    fn unknown_type(schema: &Schema, name: &str) -> Self {
        let advice = did_you_mean(name, schema.messages.keys(), "record with its .proto file");
        Self::new(format!("the schema has no message type `{name}`; {advice}"))
    }

    /// Puts `step`, which is a field's name or an `[index]`, in front of the error's place.
    fn within(mut self, step: &str) -> Self {
        let dot = if self.place.is_empty() || self.place.starts_with('[') { "" } else { "." };
        self.place = format!("{step}{dot}{}", self.place);
        self
    }
}

/// Reads JSON requests of one message type. It is costly to create, so keep it for a whole file.
///
/// A field may have its declared name or its JSON name. A `stream T` is a list of messages, either
/// bare or as `{"messages": […]}`.
pub struct JsonEncoder<'a> {
    schema: &'a Schema,
    message_type: &'a str,
    descriptors: DescriptorPool,
    plan: Plan,
}

impl<'a> JsonEncoder<'a> {
    /// Prepares to read requests of the type `message_type`.
    pub fn new(schema: &'a Schema, message_type: &'a str) -> Result<Self, RequestError> {
        let descriptors = pool::describe(schema)
            .map_err(|cause| RequestError::new(format!("the schema is invalid: {cause}")))?;
        let plan = Plan::local(schema, message_type)
            .ok_or_else(|| RequestError::unknown_type(schema, message_type))?;
        Ok(Self { schema, message_type, descriptors, plan })
    }

    /// The encoded messages of a request: one message, or those of a stream.
    pub fn encode(&self, json: &str) -> Result<Vec<Vec<u8>>, RequestError> {
        let json = parse(json)?;
        let Some(element_type) = self.schema.streamed_type(self.message_type) else {
            return Ok(vec![self.encode_message(self.message_type, &json)?]);
        };
        let encode = |(index, json)| {
            let locate = |error: RequestError| error.within(&format!("{STREAM_FIELD}[{index}]"));
            self.encode_message(element_type, json).map_err(locate)
        };
        stream_messages(&json)?.iter().enumerate().map(encode).collect()
    }

    /// The characterisation of a request. Unlike a tap, this keeps every element of long lists,
    /// and has fingerprints of long strings too.
    pub fn characterise(&self, json: &str) -> Result<Value, RequestError> {
        if !self.schema.explains_size(self.message_type) {
            return described::characterise(self.schema, self.message_type, &parse(json)?);
        }
        let too_deep = |_| RequestError::new(format!("messages nest more than {MAX_DEPTH} deep"));
        let mut messages = Vec::new();
        for bytes in self.encode(json)? {
            messages.push(self.plan.characterise(&bytes, Limits::NONE).map_err(too_deep)?);
        }
        let is_stream = self.plan.is_stream();
        Ok(Value::Message(if is_stream { Message::stream(messages) } else { messages.remove(0) }))
    }

    fn encode_message(&self, type_name: &str, json: &Json) -> Result<Vec<u8>, RequestError> {
        let descriptor = (self.descriptors.get_message_by_name(pool::name_of(type_name)))
            .ok_or_else(|| RequestError::unknown_type(self.schema, type_name))?;
        let json = self.normalise_message(type_name, json)?;
        let mut track = Track::new();
        match DynamicMessage::deserialize(descriptor, Deserializer::new(json, &mut track)) {
            Ok(message) => Ok(message.encode_to_vec()),
            // The empty path prints as a dot.
            Err(cause) => {
                Err(RequestError::new(cause).within(track.path().to_string().trim_matches('.')))
            }
        }
    }
}

fn parse(json: &str) -> Result<Json, RequestError> {
    serde_json::from_str(json)
        .map_err(|cause| RequestError::new(format!("not valid JSON: {cause}")))
}

fn stream_messages(json: &Json) -> Result<&[Json], RequestError> {
    let list = match json {
        Json::Object(object) if object.is_empty() => return Ok(&[]),
        Json::Object(object) if object.len() == 1 => object.get(STREAM_FIELD),
        _ => Some(json),
    };
    let messages = list.and_then(Json::as_array).map(Vec::as_slice);
    messages.ok_or_else(|| RequestError::expected("a list of the stream's messages", json))
}
