//! The trace file: a header, then checksummed blocks of [`Event`]s.
//!
//! An [`Encoder`] turns events into the file's bytes. A [`Reader`] joins them into whole calls
//! again. `docs/trace-format.md` has the layout.
//!
//! Calls also come as [`Span`]s, and from other machines as [`RecordBatch`]s. A collector stores both as
//! a [`Delivery`], and a [`Joiner`] makes one trace of them.

mod assemble;
mod attribute;
mod batch;
mod block;
mod call;
mod delivery;
mod encoder;
mod event;
mod header;
mod join;
pub mod naming;
mod reader;
mod record;
mod sample_rate;
mod span;
#[cfg(test)]
mod tests;

use seffer_proto::Side;

pub use self::attribute::{Attribute, Number};
pub use self::batch::{Batcher, Contents, RecordBatch};
pub use self::call::{Call, CallId, CpuUse, Gap, Recording};
pub use self::delivery::{Delivery, Resumption};
pub use self::encoder::Encoder;
pub use self::event::{Clock, Event, Route, Start, Tap};
pub use self::header::{Form, TraceError};
pub use self::join::{Joined, Joiner, groups};
pub use self::reader::{Detail, Entry, Reader};
pub use self::sample_rate::SampleRate;
pub use self::span::{Protocol, Sampling, Span, SpanKind};
