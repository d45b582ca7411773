//! Exports a recording to an OTLP receiver. This has a thread of its own, so no call waits for it.
//!
//! ```text
//! trace bytes -> QueueWriter -> record batches -> ExportQueue -> Exporter -> export requests
//! ```
//!
//! Each record batch travels as one span, and an export request carries many of them. No batch can
//! be read without the recording's declarations (its clock, schemas, taps and routes), so those go
//! first on every connection.

mod connection;
mod destination;
mod queue;
mod spans;
mod throttling;

use std::io;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use seffer_trace::RecordBatch;
use tokio::time::{Instant, sleep, timeout};

use self::connection::{Connection, ExportError, retryable};
pub use self::destination::Destination;
pub(crate) use self::queue::{ExportQueue, QueueWriter};
use crate::options::Warn;

pub(crate) const EXPORT_METHOD: &str =
    "/opentelemetry.proto.collector.trace.v1.TraceService/Export";
pub(crate) const EXPORT_PATH: &str = "/v1/traces";
pub(crate) const PROTOBUF: &str = "application/x-protobuf";

/// How long exporting goes on after the recording has ended.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(10);
/// How long one attempt may take, connecting included.
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(20);
/// The pause between attempts starts here, and doubles up to [`MAX_BACKOFF`].
const MIN_BACKOFF: Duration = Duration::from_millis(100);
const MAX_BACKOFF: Duration = Duration::from_secs(2);
/// How often declarations are repeated, because a pipeline may lose them or begin a new file.
const REDECLARE_INTERVAL: Duration = Duration::from_secs(60);

/// Starts the exporter's thread, and returns the writer that fills its queue. Once that writer is
/// dropped, the thread ends as soon as it has sent everything, or after [`SHUTDOWN_TIMEOUT`].
pub(crate) fn spawn_exporter(
    destination: Destination,
    warn: Warn,
) -> io::Result<(QueueWriter, JoinHandle<()>)> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let mut exporter =
        Exporter { destination, warn, connection: None, declared: None, last_warning: None };
    let writer = QueueWriter::new();
    let queue = writer.queue.clone();
    let thread = thread::Builder::new().name("otlp".into()).spawn(move || {
        runtime.block_on(async {
            tokio::select! {
                () = exporter.run(&queue) => {}
                () = async { queue.closed().await; sleep(SHUTDOWN_TIMEOUT).await } => {}
            }
        });
        // A name look-up that hangs must not keep the thread from ending.
        runtime.shutdown_background();
    })?;
    Ok((writer, thread))
}

struct Exporter {
    destination: Destination,
    warn: Warn,
    connection: Option<Connection>,
    /// The revision of the declarations that this connection has carried, and when it did so.
    declared: Option<(usize, Instant)>,
    /// The last warning since an export succeeded, which is not repeated.
    last_warning: Option<String>,
}

impl Exporter {
    async fn run(&mut self, queue: &ExportQueue) {
        while let Some(batches) = queue.next_request().await {
            let is_accepted = self.export_with_retries(queue, &batches).await;
            queue.complete(&batches, is_accepted);
        }
    }

    /// Tries until the receiver accepts the batches or refuses them for good, and returns which.
    async fn export_with_retries(&mut self, queue: &ExportQueue, batches: &[RecordBatch]) -> bool {
        let mut backoff = MIN_BACKOFF;
        loop {
            let result = timeout(ATTEMPT_TIMEOUT, self.export(queue, batches)).await;
            let receiver = &self.destination;
            let delay = match result.unwrap_or_else(|_| Err(retryable("it does not answer"))) {
                Ok(()) => {
                    self.last_warning = None;
                    return true;
                }
                Err(ExportError::Permanent(cause)) => {
                    self.warn_once(format!("{receiver} refuses calls, which are lost: {cause}"));
                    return false;
                }
                Err(ExportError::Retryable { cause, delay }) => {
                    self.warn_once(format!(
                        "cannot send to {receiver}: {cause}; calls go on, and sending resumes when it can"
                    ));
                    delay.unwrap_or_default()
                }
            };
            self.connection = None;
            sleep(backoff.max(delay)).await;
            backoff = MAX_BACKOFF.min(2 * backoff);
        }
    }

    async fn export(
        &mut self,
        queue: &ExportQueue,
        batches: &[RecordBatch],
    ) -> Result<(), ExportError> {
        self.connect().await?;
        if let Some((revision, declarations)) = queue.declarations()
            && self
                .declared
                .is_none_or(|(sent, at)| sent != revision || at.elapsed() > REDECLARE_INTERVAL)
        {
            self.send(&[declarations]).await?;
            self.declared = Some((revision, Instant::now()));
        }
        self.send(batches).await
    }

    /// Sends one request. An HTTP receiver may close the connection after each of them.
    async fn send(&mut self, batches: &[RecordBatch]) -> Result<(), ExportError> {
        self.connect().await?;
        let connection = self.connection.as_mut().expect("it has just been opened");
        connection.export(&self.destination, batches).await
    }

    /// Opens a connection, unless the present one can take a request.
    async fn connect(&mut self) -> Result<(), ExportError> {
        if let Some(connection) = &mut self.connection
            && connection.is_ready().await
        {
            return Ok(());
        }
        self.declared = None;
        self.connection = Some(Connection::open(&self.destination).await?);
        Ok(())
    }

    fn warn_once(&mut self, warning: String) {
        if self.last_warning.as_ref() != Some(&warning) {
            (self.warn)(self.last_warning.insert(warning));
        }
    }
}
