//! The thread that appends the recorder's bytes to the trace file and to the export queue.

use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::{Recorder, URGENT_BACKLOG};
use crate::Error;
use crate::exporter::QueueWriter;
use crate::name_schedule::NAMING_PERIOD;
use crate::options::Warn;

/// How often events are written, and how often a failed write is tried again.
const WRITE_INTERVAL: Duration = Duration::from_millis(200);

/// The running thread. It completes the trace when this is finished or dropped.
pub(crate) struct Writer {
    recorder: Arc<Recorder>,
    thread: Option<JoinHandle<Result<(), Error>>>,
}

pub(crate) struct Output {
    pub(crate) file: Box<dyn Write + Send>,
    /// The file's path, for messages.
    pub(crate) path: PathBuf,
    pub(crate) queue: Option<QueueWriter>,
    pub(crate) warn: Warn,
}

impl Writer {
    pub(crate) fn spawn(recorder: Arc<Recorder>, output: Output) -> Self {
        let source = recorder.clone();
        Self { recorder, thread: Some(thread::spawn(move || output.run(&source))) }
    }

    /// Closes the recorder, and blocks until all is written.
    pub(crate) fn finish(&mut self) -> Result<(), Error> {
        self.recorder.close();
        let Some(thread) = self.thread.take() else { return Ok(()) };
        thread.join().expect("the writer does not panic")
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        // The user has already had a warning about any error.
        let _ = self.finish();
    }
}

impl Output {
    fn run(mut self, recorder: &Recorder) -> Result<(), Error> {
        let mut saved_calls = 0;
        let mut spare = Vec::new();
        let mut named_at = Instant::now();
        loop {
            recorder.wait(WRITE_INTERVAL, |state| {
                state.encoder.backlog() >= URGENT_BACKLOG
                    || state.flushes_requested > state.flushes_done
            });
            if named_at.elapsed() >= NAMING_PERIOD {
                recorder.write_names(false);
                named_at = Instant::now();
            }
            let chunk = recorder.take(spare);
            if let Some(queue) = &mut self.queue {
                queue.push(&chunk.bytes);
            }
            if let Err(cause) = self.append(recorder, &chunk.bytes) {
                let calls: u64 = recorder.counts().iter().map(|counts| counts.calls).sum();
                return Err(Error::Write { path: self.path, cause, missing: calls - saved_calls });
            }
            recorder.lock().flushes_done = chunk.flushes;
            if chunk.is_last {
                return Ok(());
            }
            saved_calls = chunk.ended_calls;
            spare = chunk.bytes;
            spare.clear();
            spare.shrink_to(2 * URGENT_BACKLOG);
        }
    }

    /// Retries until the recorder is closed. No byte is skipped, so the file stays readable.
    fn append(&mut self, recorder: &Recorder, mut bytes: &[u8]) -> io::Result<()> {
        let mut has_warned = false;
        while !bytes.is_empty() {
            let is_last_try = recorder.lock().is_closed();
            let cause = match self.file.write(bytes) {
                Ok(0) => ErrorKind::WriteZero.into(),
                Ok(written) => {
                    bytes = &bytes[written..];
                    continue;
                }
                Err(cause) if cause.kind() == ErrorKind::Interrupted => continue,
                Err(cause) => cause,
            };
            if !has_warned {
                has_warned = true;
                let path = self.path.display();
                (self.warn)(&format!(
                    "cannot write {path}: {cause}; calls go on, and recording resumes when it can"
                ));
            }
            if is_last_try {
                return Err(cause);
            }
            recorder.wait(WRITE_INTERVAL, |_| false);
        }
        Ok(())
    }
}
