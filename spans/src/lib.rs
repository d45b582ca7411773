//! Turns the spans of OpenTelemetry, Jaeger and Zipkin into traces of calls.
//!
//! ```text
//! bytes ─ formats ─▶ RawSpan ─ convention ─▶ Span ─ assemble ─▶ calls
//!                                              └─▶ a collector's trace, assembled when opened
//! ```
//!
//! An [`Importer`] goes all the way from files to a trace. A collector stores what a [`SpanReader`]
//! makes of each request. [`open()`] reads traces of either form.

mod assemble;
mod collected;
mod convention;
mod formats;
mod import;
mod open;
mod options;
mod pipeline;
mod raw;
mod reader;
mod span;
mod statistics;
#[cfg(test)]
mod tests;

pub use self::collected::name_blocks;
pub use self::formats::ReadError;
pub use self::import::{Imported, Importer};
pub use self::open::{OpenError, groups, open, open_file};
pub use self::options::SpanOptions;
pub use self::raw::RECORDS_ATTRIBUTE;
pub use self::reader::{Encoding, SpanReader};
pub use self::statistics::SpanStatistics;
