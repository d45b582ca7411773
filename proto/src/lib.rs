//! Schemas, message characterisations and the trace file of seffer.
//!
//! A [`Schema`] says which fields a message has. A [`Message`] is what is kept of one: numbers by
//! value, text by length. A [`Variable`] names one figure in it. A [`Call`] joins a request and its
//! reply, and a [`Recording`] holds the calls of one trace. This crate knows nothing of sockets or
//! models.
//!
//! ```no_run
//! let recording = seffer_proto::Recording::read("calls.trace".as_ref())?;
//! for call in &recording.calls {
//!     println!("{} took {} ns", call.operation, call.end - call.start);
//! }
//! # Ok::<(), seffer_proto::TraceError>(())
//! ```

mod binary;
mod call;
mod fill;
mod json;
mod path;
mod scalar;
mod schema;
mod status;
mod suggest;
mod text;
pub mod trace;
mod value;
pub mod wire;

pub use call::{Call, CallId, CpuUse, Gap, OperationId, Recording};
pub use json::RequestError;
pub use path::{Aspect, Path, Segment, Variable};
pub use scalar::{Integer, Scalar};
pub use schema::{
    EnumShape, Field, FieldError, IntEncoding, Label, Loaded, MessageShape, MethodShape, Schema,
    SchemaError, Shape, sounds_secret,
};
pub use status::Status;
pub use suggest::{did_you_mean, nearest};
pub use text::{is_unprintable, printable};
pub use trace::TraceError;
pub use value::{List, Message, Overflow, Value};

/// A name that is cheap to clone: of a field, type, component or category.
pub type Name = std::sync::Arc<str>;
