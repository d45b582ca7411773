//! Message schemas, and the characterisations of messages that seffer stores.
//!
//! A [`Schema`] says which fields a message has. A [`Message`] is what is kept of one: numbers by
//! value, text by length. A [`Variable`] names one number or category in it, such as `len(files)`.
//! This crate knows nothing of calls, sockets or models.

pub mod binary;
mod fill;
mod json;
mod operation;
mod path;
mod scalar;
mod schema;
mod status;
mod suggest;
mod text;
mod value;
pub mod wire;

pub use json::RequestError;
pub use operation::{OperationId, Side};
pub use path::{Aspect, Path, Segment, Variable};
pub use scalar::{Integer, Scalar};
pub use schema::{
    EnumShape, Field, FieldError, IntEncoding, Label, Loaded, MessageShape, MethodShape,
    STREAM_FIELD, Schema, SchemaError, Shape, sounds_secret,
};
pub use status::Status;
pub use suggest::{did_you_mean, nearest};
pub use text::{is_unprintable, printable};
pub use value::{List, Message, Overflow, Value};

/// A name that is cheap to clone: of a field, type, component or category.
pub type Name = std::sync::Arc<str>;
