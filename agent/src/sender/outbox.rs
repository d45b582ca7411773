//! The batches that wait to be sent. When it is full, the oldest go.

use std::collections::VecDeque;
use std::sync::Arc;

use seffer_trace::{Batcher, RecordBatch};
use tokio::sync::watch;

use crate::Sending;

/// The most that waits.
const MAX_BYTES: usize = 64 << 20;
/// A batch ends once it has this much, well below the 4 MiB at which many receivers stop.
const BATCH_BYTES: usize = 512 << 10;
/// What a batch takes beyond its bytes, in memory and as a span.
const OVERHEAD: usize = 256;

#[derive(Default)]
pub(crate) struct Outbox(watch::Sender<State>);

#[derive(Default)]
struct State {
    batches: VecDeque<RecordBatch>,
    bytes: usize,
    declarations: Option<(usize, RecordBatch)>,
    counts: Sending,
    is_closed: bool,
}

/// Fills an outbox from a trace's bytes, and closes it when dropped.
pub(crate) struct Feed {
    outbox: Arc<Outbox>,
    batcher: Batcher,
    capacity: usize,
}

impl Feed {
    pub(crate) fn new(outbox: Arc<Outbox>) -> Self {
        Self { outbox, batcher: Batcher::default(), capacity: MAX_BYTES }
    }

    pub(crate) fn push(&mut self, bytes: &[u8]) {
        let (batches, revision) = (self.batcher.feed(bytes), self.batcher.revision());
        self.outbox.0.send_modify(|state| {
            if state.declarations.as_ref().is_none_or(|(known, _)| *known != revision) {
                state.declarations = Some((revision, self.batcher.declarations()));
            }
            state.counts.waiting += calls(&batches);
            state.bytes += batches.iter().map(size).sum::<usize>();
            state.batches.extend(batches);
            while state.bytes > self.capacity {
                let lost = calls(state.pop().as_slice());
                (state.counts.waiting, state.counts.lost) =
                    (state.counts.waiting - lost, state.counts.lost + lost);
            }
        });
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.outbox.0.send_modify(|state| state.is_closed = true);
    }
}

impl Outbox {
    pub(crate) fn counts(&self) -> Sending {
        self.0.borrow().counts
    }

    /// With their revision.
    pub(super) fn declarations(&self) -> Option<(usize, RecordBatch)> {
        self.0.borrow().declarations.clone()
    }

    /// None once it is closed and empty.
    pub(super) async fn next_batch(&self) -> Option<Vec<RecordBatch>> {
        let _ =
            self.0.subscribe().wait_for(|state| state.is_closed || !state.batches.is_empty()).await;
        let (mut batch, mut bytes) = (Vec::new(), 0);
        self.0.send_modify(|state| {
            while bytes < BATCH_BYTES
                && let Some(records) = state.pop()
            {
                bytes += size(&records);
                batch.push(records);
            }
        });
        (!batch.is_empty()).then_some(batch)
    }

    pub(super) fn settle(&self, batch: &[RecordBatch], is_taken: bool) {
        self.0.send_modify(|State { counts, .. }| {
            counts.waiting -= calls(batch);
            *(if is_taken { &mut counts.sent } else { &mut counts.lost }) += calls(batch);
        });
    }

    pub(super) async fn closed(&self) {
        let _ = self.0.subscribe().wait_for(|state| state.is_closed).await;
    }
}

impl State {
    fn pop(&mut self) -> Option<RecordBatch> {
        self.batches.pop_front().inspect(|batch| self.bytes -= size(batch))
    }
}

fn size(batch: &RecordBatch) -> usize {
    batch.bytes.len() + OVERHEAD
}

fn calls(batches: &[RecordBatch]) -> u64 {
    batches.iter().filter(|batch| batch.call.is_some()).count() as u64
}

#[cfg(test)]
mod tests {
    use seffer_proto::Status;
    use seffer_trace::CallId;
    use seffer_trace::{Clock, Encoder, Event, Route, Start, Tap};

    use super::*;

    #[tokio::test]
    async fn a_full_outbox_keeps_the_newest_and_counts_the_rest() {
        let mut encoder = Encoder::default();
        encoder.push(&Event::Clock(Clock::new("a".into(), 1)));
        encoder.push(&Event::Tap(Tap::new(None, "A".into())));
        encoder.push(&Event::Route(Route::new(0, "a.A/Get".into())));
        for id in 1..=100 {
            encoder.push(&Event::Start(Start::new(CallId(id), id, 0)));
            encoder.push(&Event::End { call: CallId(id), time: id, status: Status::OK });
        }
        let outbox = Arc::new(Outbox::default());
        let mut feed = Feed::new(outbox.clone());
        feed.capacity = 10 * OVERHEAD;
        feed.push(&encoder.take());
        drop(feed);

        let batch = outbox.next_batch().await.unwrap();
        assert!((5..10).contains(&batch.len()));
        assert_eq!(batch.last().unwrap().number, 100);
        outbox.settle(&batch, true);
        let Sending { sent, waiting, lost } = outbox.counts();
        assert_eq!((sent, waiting, lost), (batch.len() as u64, 0, 100 - sent));
        assert!(outbox.next_batch().await.is_none());
    }
}
