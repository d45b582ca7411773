//! Recorded calls, and the trace file that holds them.
//!
//! An [`Encoder`] turns [`Event`]s into the bytes of a trace, and a [`Reader`] turns those bytes
//! into whole [`Call`]s. A [`Batcher`] cuts a trace into [`RecordBatch`]es that can travel to a
//! collector, and [`merge`] makes one trace of the recordings of several agents. [`naming`] keeps
//! private values out of the names of routes and SQL statements.

mod batch;
mod call;
mod error;
mod event;
pub mod file;
pub mod merge;
pub mod naming;
mod problem;
mod reader;
mod sample_rate;
#[cfg(test)]
mod tests;

pub use self::batch::{BatchRecords, BatchedCall, Batcher, RecordBatch};
pub use self::call::{Call, CallId, CpuUse, Gap, Recording};
pub use self::error::TraceError;
pub use self::event::{Clock, Connections, Event, Route, Start, Tap};
pub use self::file::{Encoder, Form};
pub use self::problem::Problem;
pub use self::reader::{Detail, Entry, Reader};
pub use self::sample_rate::SampleRate;
