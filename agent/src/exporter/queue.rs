//! The record batches that wait to be exported. When the queue is full, it drops the oldest.

use std::collections::VecDeque;
use std::sync::Arc;

use seffer_trace::{Batcher, RecordBatch};
use tokio::sync::watch;

use crate::ExportCounts;

const MAX_QUEUED_BYTES: usize = 64 << 20;
/// An export request takes no more batches once it has this size. Many receivers stop at 4 MiB.
const REQUEST_BYTES: usize = 512 << 10;
/// What a batch takes beyond its bytes, in memory and as a span.
const BATCH_OVERHEAD: usize = 256;

#[derive(Default)]
pub(crate) struct ExportQueue(watch::Sender<State>);

#[derive(Default)]
struct State {
    batches: VecDeque<RecordBatch>,
    bytes: usize,
    /// The latest declarations, after their revision. They are never dropped.
    declarations: Option<(usize, RecordBatch)>,
    counts: ExportCounts,
    is_closed: bool,
}

/// Cuts a trace's bytes into record batches and queues them. Dropping it closes the queue.
pub(crate) struct QueueWriter {
    pub(crate) queue: Arc<ExportQueue>,
    batcher: Batcher,
    capacity: usize,
}

impl QueueWriter {
    pub(super) fn new() -> Self {
        Self { queue: Arc::default(), batcher: Batcher::default(), capacity: MAX_QUEUED_BYTES }
    }

    pub(crate) fn push(&mut self, bytes: &[u8]) {
        let batches = self.batcher.feed(bytes);
        let revision = self.batcher.revision();
        self.queue.0.send_modify(|state| {
            if state.declarations.as_ref().is_none_or(|(known, _)| *known != revision) {
                state.declarations = Some((revision, self.batcher.declarations()));
            }
            state.counts.waiting += calls(&batches);
            state.bytes += batches.iter().map(size).sum::<usize>();
            state.batches.extend(batches);
            while state.bytes > self.capacity {
                let lost = calls(state.pop().as_slice());
                state.counts.waiting -= lost;
                state.counts.lost += lost;
            }
        });
    }
}

impl Drop for QueueWriter {
    fn drop(&mut self) {
        self.queue.0.send_modify(|state| state.is_closed = true);
    }
}

impl ExportQueue {
    pub(crate) fn counts(&self) -> ExportCounts {
        self.0.borrow().counts
    }

    pub(super) fn declarations(&self) -> Option<(usize, RecordBatch)> {
        self.0.borrow().declarations.clone()
    }

    /// Waits for the batches of the next export request. Returns none once the queue is closed and
    /// empty. Their calls count as waiting until they are passed to [`Self::complete`].
    pub(super) async fn next_request(&self) -> Option<Vec<RecordBatch>> {
        let is_ready = |state: &State| state.is_closed || !state.batches.is_empty();
        let _ = self.0.subscribe().wait_for(is_ready).await;
        let mut batches = Vec::new();
        self.0.send_modify(|state| {
            let bytes_before = state.bytes;
            while bytes_before - state.bytes < REQUEST_BYTES
                && let Some(batch) = state.pop()
            {
                batches.push(batch);
            }
        });
        (!batches.is_empty()).then_some(batches)
    }

    /// Counts the calls of an export request as sent or as lost.
    pub(super) fn complete(&self, batches: &[RecordBatch], is_accepted: bool) {
        self.0.send_modify(|State { counts, .. }| {
            let outcome = if is_accepted { &mut counts.sent } else { &mut counts.lost };
            *outcome += calls(batches);
            counts.waiting -= calls(batches);
        });
    }

    pub(super) async fn closed(&self) {
        let _ = self.0.subscribe().wait_for(|state| state.is_closed).await;
    }
}

impl State {
    fn pop(&mut self) -> Option<RecordBatch> {
        let batch = self.batches.pop_front()?;
        self.bytes -= size(&batch);
        Some(batch)
    }
}

fn size(batch: &RecordBatch) -> usize {
    batch.bytes.len() + BATCH_OVERHEAD
}

fn calls(batches: &[RecordBatch]) -> u64 {
    batches.iter().filter(|batch| batch.call.is_some()).count() as u64
}

#[cfg(test)]
mod tests {
    use seffer_proto::Status;
    use seffer_trace::{CallId, Clock, Encoder, Event, Route, Start, Tap};

    use super::*;

    #[tokio::test]
    async fn a_full_queue_keeps_the_newest_and_counts_the_rest() {
        let mut encoder = Encoder::default();
        encoder.push(&Event::Clock(Clock::new("a".into(), 1)));
        encoder.push(&Event::Tap(Tap::new(None, "A".into())));
        encoder.push(&Event::Route(Route::new(0, "a.A/Get".into())));
        for id in 1..=100 {
            encoder.push(&Event::Start(Start::new(CallId(id), id, 0)));
            encoder.push(&Event::End { call: CallId(id), time: id, status: Status::OK });
        }
        let mut writer = QueueWriter::new();
        let queue = writer.queue.clone();
        writer.capacity = 10 * BATCH_OVERHEAD;
        writer.push(&encoder.take());
        drop(writer);

        let batches = queue.next_request().await.unwrap();
        assert!((5..10).contains(&batches.len()));
        assert_eq!(batches.last().unwrap().number, 100);
        queue.complete(&batches, true);
        let ExportCounts { sent, waiting, lost } = queue.counts();
        assert_eq!((sent, waiting, lost), (batches.len() as u64, 0, 100 - sent));
        assert!(queue.next_request().await.is_none());
    }
}
