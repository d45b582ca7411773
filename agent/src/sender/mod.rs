//! Sends a recording to an OTLP receiver, from a thread of its own. No call waits for it.

mod destination;
mod link;
mod outbox;
mod spans;

use std::io;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use seffer_trace::RecordBatch;
use tokio::time::{Instant, sleep, timeout};

pub use self::destination::Destination;
use self::link::{Link, Setback};
pub(crate) use self::outbox::{Feed, Outbox};
use crate::options::Warn;

pub(crate) const EXPORT_METHOD: &str =
    "/opentelemetry.proto.collector.trace.v1.TraceService/Export";
pub(crate) const EXPORT_PATH: &str = "/v1/traces";
pub(crate) const PROTOBUF: &str = "application/x-protobuf";

/// How long the last records get, once the recording has ended.
const LAST_CHANCE: Duration = Duration::from_secs(10);
/// How long a receiver may take to answer.
const PATIENCE: Duration = Duration::from_secs(20);
/// The pauses between tries grow from the first to the second.
const PAUSES: [Duration; 2] = [Duration::from_millis(100), Duration::from_secs(2)];
/// Declarations are repeated so often, as a pipeline may lose them or begin a new file.
const REMINDER: Duration = Duration::from_secs(60);

/// The running thread. It ends by itself after the recording.
pub(crate) struct Sender(JoinHandle<()>);

impl Sender {
    pub(crate) fn spawn(
        destination: Destination,
        outbox: Arc<Outbox>,
        warn: Warn,
    ) -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let mut courier = Courier {
            destination,
            outbox: outbox.clone(),
            warn,
            link: None,
            declared: None,
            trouble: None,
        };
        let work = move || {
            runtime.block_on(async {
                tokio::select! {
                    () = courier.run() => {}
                    () = async { outbox.closed().await; sleep(LAST_CHANCE).await } => {}
                }
            });
            // A name look-up that hangs must not hold up the end.
            runtime.shutdown_background();
        };
        thread::Builder::new().name("otlp".into()).spawn(work).map(Self)
    }

    /// Blocks until all is sent, or the last chance has passed.
    pub(crate) fn finish(self) {
        self.0.join().expect("the sender does not panic");
    }
}

struct Courier {
    destination: Destination,
    outbox: Arc<Outbox>,
    warn: Warn,
    link: Option<Link>,
    /// The revision of the declarations that this link has carried, and when.
    declared: Option<(usize, Instant)>,
    /// What was last warned of.
    trouble: Option<String>,
}

impl Courier {
    async fn run(&mut self) {
        while let Some(batch) = self.outbox.next_batch().await {
            let mut pause = PAUSES[0];
            let is_taken = loop {
                let sent = timeout(PATIENCE, self.send(&batch)).await;
                match sent.unwrap_or_else(|_| Err(Setback::Passing("it does not answer".into()))) {
                    Ok(()) => break true,
                    Err(Setback::Final(cause)) => {
                        self.complain(format!(
                            "{} refuses calls, which are lost: {cause}",
                            self.destination
                        ));
                        break false;
                    }
                    Err(Setback::Passing(cause)) => {
                        let to = &self.destination;
                        self.complain(format!("cannot send to {to}: {cause}; calls go on, and sending resumes when it can"));
                    }
                }
                (self.link, self.declared) = (None, None);
                sleep(pause).await;
                pause = PAUSES[1].min(2 * pause);
            };
            self.trouble.take_if(|_| is_taken);
            self.outbox.settle(&batch, is_taken);
        }
    }

    async fn send(&mut self, batch: &[RecordBatch]) -> Result<(), Setback> {
        if self.link.as_ref().is_none_or(Link::is_closed) {
            (self.link, self.declared) = (Some(Link::connect(&self.destination).await?), None);
        }
        let link = self.link.as_mut().expect("it was just connected");
        if let Some((revision, declarations)) = self.outbox.declarations()
            && self.declared.is_none_or(|(known, at)| known != revision || at.elapsed() > REMINDER)
        {
            link.export(&self.destination, &spans::request(&[declarations])).await?;
            self.declared = Some((revision, Instant::now()));
        }
        link.export(&self.destination, &spans::request(batch)).await
    }

    fn complain(&mut self, trouble: String) {
        if self.trouble.as_ref() != Some(&trouble) {
            (self.warn)(self.trouble.insert(trouble));
        }
    }
}
