//! Protobuf's well-known types: the messages of the package `google.protobuf`.

use super::{Field, IntEncoding, Label, MessageShape, Shape};

pub(crate) const ANY: &str = "google.protobuf.Any";
pub(crate) const DURATION: &str = "google.protobuf.Duration";
pub(crate) const TIMESTAMP: &str = "google.protobuf.Timestamp";
pub(super) const PREFIX: &str = "google.protobuf.";

/// The well-known types that hold data and have a JSON form of their own. The rest describe schemas.
const DATA_TYPES: [&str; 17] = [
    "Any",
    "BoolValue",
    "BytesValue",
    "DoubleValue",
    "Duration",
    "Empty",
    "FieldMask",
    "FloatValue",
    "Int32Value",
    "Int64Value",
    "ListValue",
    "StringValue",
    "Struct",
    "Timestamp",
    "UInt32Value",
    "UInt64Value",
    "Value",
];

pub(crate) fn is_well_known_data(type_name: &str) -> bool {
    type_name.strip_prefix(PREFIX).is_some_and(|name| DATA_TYPES.contains(&name))
}

impl MessageShape {
    /// The fields of a `Timestamp` or `Duration`. A schema has a [`Shape`] for each instead.
    pub(crate) fn seconds_and_nanos() -> Self {
        Self::new(vec![
            Field::new("seconds", 1, Shape::Int(IntEncoding::Int64), Label::Single),
            Field::new("nanos", 2, Shape::Int(IntEncoding::Int32), Label::Single),
        ])
    }
}
