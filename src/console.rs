//! Standard output and standard error. Unlike `println!`, these do not panic on a closed pipe.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};

/// Standard output, for results. Flush it, or a failure to write goes unnoticed.
pub(crate) fn results() -> impl Write {
    BufWriter::with_capacity(1 << 16, io::stdout().lock())
}

/// Writes a line of progress to standard error.
pub(crate) fn note(text: impl Display) {
    let _ = writeln!(io::stderr(), "{text}");
}

/// Writes a warning to standard error.
pub(crate) fn warn(text: impl Display) {
    note(format_args!("warning: {text}"));
}
