//! Writes to standard output and standard error. Unlike `println!`, it never panics on a closed pipe.
//!
//! Names come from traces, models and peers, so every control character except the line break is
//! escaped here. The escapes are those of JSON, so JSON output keeps its meaning.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};
use std::ops::Deref;
use std::time::Duration;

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

/// Writes a message about progress to standard error.
pub(crate) fn note(text: impl Display) {
    let _ = io::stderr().write_all(printable_lines(&format!("{text}\n")).as_bytes());
}

/// Writes a warning to standard error, on one line.
pub(crate) fn warn(text: impl Display) {
    note(format_args!("warning: {}", printable(&text.to_string())));
}

/// A progress bar. All bars are drawn only if standard error is a terminal, and vanish when dropped.
pub(crate) fn progress(activity: &'static str, total: u64) -> ProgressBar {
    bar("{msg} {wide_bar} {pos}/{len}", total).with_message(activity)
}

/// A progress bar as a callback, which takes the number of finished items and their total.
pub(crate) fn progress_callback(activity: &'static str) -> impl Fn(usize, usize) + Sync {
    let bar = progress(activity, 0);
    move |done, total| {
        bar.set_length(total as u64);
        bar.set_position(done as u64);
    }
}

/// A progress bar that counts bytes.
pub(crate) fn byte_progress(total: u64) -> ProgressLine {
    ProgressLine(bar("{msg} {wide_bar} {bytes}/{total_bytes}", total))
}

/// A message without a bar, which is redrawn in place.
pub(crate) fn status_line() -> ProgressLine {
    ProgressLine(bar("{msg}", 0))
}

/// A sign of life for work whose end is not known.
pub(crate) fn spinner(activity: &'static str) -> ProgressBar {
    let spinner = bar("{msg} {spinner} {elapsed}", 0).with_message(activity);
    spinner.enable_steady_tick(Duration::from_millis(200));
    spinner
}

fn bar(template: &str, total: u64) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the templates above are valid");
    ProgressBar::new(total).with_style(style).with_finish(ProgressFinish::AndClear)
}

/// A progress bar that escapes its message, which may therefore hold names.
#[derive(Clone)]
pub(crate) struct ProgressLine(ProgressBar);

impl ProgressLine {
    pub(crate) fn set_message(&self, message: impl AsRef<str>) {
        self.0.set_message(printable_lines(message.as_ref()));
    }

    pub(crate) fn with_message(self, message: impl AsRef<str>) -> Self {
        self.set_message(message);
        self
    }
}

impl Deref for ProgressLine {
    type Target = ProgressBar;

    fn deref(&self) -> &ProgressBar {
        &self.0
    }
}

fn printable_lines(text: &str) -> String {
    text.split('\n').map(printable).collect::<Vec<_>>().join("\n")
}

/// Escapes what is written. Each write must hold whole characters, as with `write!` and `serde_json`.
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
