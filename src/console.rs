//! Standard output and standard error. Unlike `println!`, these do not panic on a closed pipe.
//!
//! Names come from traces, models and peers, so every control character but the line break is
//! escaped here. The escapes are JSON's, which leaves the meaning of JSON output as it is.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};
use std::ops::Deref;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use seffer_proto::printable;

/// Standard output, for results. Flush it, or a failure to write goes unnoticed.
pub(crate) fn results() -> impl Write {
    Escaping(BufWriter::with_capacity(1 << 16, io::stdout().lock()))
}

/// Writes a result to standard output.
pub(crate) fn print(text: impl Display) -> io::Result<()> {
    let mut out = results();
    write!(out, "{text}")?;
    out.flush()
}

/// Writes lines of progress to standard error.
pub(crate) fn note(text: impl Display) {
    let _ = io::stderr().write_all(printable_lines(&format!("{text}\n")).as_bytes());
}

/// Writes a warning to standard error, on one line.
pub(crate) fn warn(text: impl Display) {
    note(format_args!("warning: {}", printable(&text.to_string())));
}

/// A bar on standard error, if that is a terminal, which goes away when it is done.
pub(crate) fn progress(what: &'static str, total: u64) -> ProgressBar {
    bar("{msg} {wide_bar} {pos}/{len}", total).with_message(what)
}

/// Likewise for the bytes of a file.
pub(crate) fn byte_progress(total: u64) -> Status {
    Status(bar("{msg} {wide_bar} {bytes}/{total_bytes}", total))
}

/// A message that is drawn anew in one place, likewise.
pub(crate) fn status_line() -> Status {
    Status(bar("{msg}", 0))
}

fn bar(template: &str, total: u64) -> ProgressBar {
    let style = ProgressStyle::with_template(template);
    let style = style.unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::new(total).with_style(style).with_finish(ProgressFinish::AndClear)
}

/// A bar whose message may hold names.
#[derive(Clone)]
pub(crate) struct Status(ProgressBar);

impl Status {
    pub(crate) fn hidden() -> Self {
        Self(ProgressBar::hidden())
    }

    pub(crate) fn set_message(&self, message: impl AsRef<str>) {
        self.0.set_message(printable_lines(message.as_ref()));
    }

    pub(crate) fn with_message(self, message: impl AsRef<str>) -> Self {
        self.set_message(message);
        self
    }
}

impl Deref for Status {
    type Target = ProgressBar;

    fn deref(&self) -> &ProgressBar {
        &self.0
    }
}

fn printable_lines(text: &str) -> String {
    Vec::from_iter(text.split('\n').map(printable)).join("\n")
}

/// Each write is of whole characters, as those of `write!` and of `serde_json` are.
struct Escaping<W>(W);

impl<W: Write> Write for Escaping<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.iter().all(|byte| matches!(byte, b' '..=b'~' | b'\n')) {
            self.0.write_all(bytes)?;
        } else {
            self.0.write_all(printable_lines(&String::from_utf8_lossy(bytes)).as_bytes())?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
