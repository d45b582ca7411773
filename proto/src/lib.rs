//! Message schemas, and the characterisations of messages that seffer stores.
//!
//! A [`Schema`] says which fields a message has. A [`Message`] is what is kept of one: numbers by
//! value, text by length and [`Fingerprint`]. A [`Variable`] names one value in it, such as `len(files)`.
//! The [`wire`] module makes characterisations from protobuf bytes, and [`JsonEncoder`] from JSON.
//! A message without a schema is stored as a [`document`], which describes itself.
//! This crate knows nothing of calls, sockets or models.

pub mod binary;
pub mod document;
mod encode;
mod fingerprint;
mod json;
mod native_status;
mod operation;
mod path;
mod printable;
mod protocol;
pub mod query;
pub mod route;
mod scalar;
mod schema;
mod status;
mod value;
pub mod wire;
mod wording;

pub use fingerprint::{Fingerprint, FingerprintKey, KeyId, MAX_FINGERPRINTED_BYTES, TextDigest};
pub use json::{JsonEncoder, RequestError};
pub use native_status::NativeStatus;
pub use operation::{OperationId, Side};
pub use path::{Aspect, Path, Segment, Variable};
pub use printable::{is_unprintable, printable};
pub use protocol::Protocol;
pub use scalar::{Integer, Scalar};
pub use schema::{
    EnumShape, Field, IntEncoding, Label, LoadedSchema, MessageShape, MethodShape, Schema,
    SchemaError, Sensitivity, Shape, sounds_secret, text_sounds_secret,
};
pub use status::Status;
pub use value::{List, Message, Overflow, STREAM_FIELD, Value};
pub use wording::{count, did_you_mean, nearest};

/// The name of a field, type, component or category. It is cheap to clone.
pub type Name = std::sync::Arc<str>;
