//! Compares what a model predicts with what was recorded.
//!
//! Each [`Quantity`], such as the calls of one operation, gets a [`Deviation`], and one test says
//! whether chance can explain it. There are two kinds of evidence:
//!
//! - [`executions`] replays single executions with the replies that they really got. That tests
//!   the steps, whatever the workload is.
//! - [`totals`] sets the prediction for the recorded workload against the means and percentiles of
//!   the whole recording. That tests the request classes, the callees and the times as well.

mod deviation;
mod executions;
mod overlap;
mod replay;
mod sites;
mod totals;

use std::collections::{BTreeMap, BTreeSet};

use seffer_model::{Expr, Model};
use seffer_proto::{Aspect, OperationId, Status, Value, Variable};

pub(super) use deviation::{Deviation, TraceKind};
pub(super) use executions::Replays;
pub(super) use sites::{CallSites, listed};
pub(crate) use totals::{RecordedTotals, Totals};

/// A message may differ by this many bytes beyond the usual tolerance, as names and ids do.
const FEW_BYTES: f64 = 16.0;

/// Something that a model predicts of one execution.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Quantity {
    Calls(OperationId),
    /// Whether it ends with this error.
    Status(Status),
    /// A value or the length of a list, in its calls of an operation.
    Argument(OperationId, Variable),
    /// A value or the length of a list in its reply.
    Reply(Variable),
    RequestBytes(OperationId),
    ReplyBytes,
    /// Whether calls of two operations overlap; or a call and its reply, if there is no second.
    Overlap(OperationId, Option<OperationId>),
    MeanTime,
    /// The response time that this percentage of executions stays under.
    Percentile(u8),
}

impl Quantity {
    /// Its name in a message, such as `calls of db.Store/Put`.
    pub(crate) fn describe(&self, model: &Model) -> String {
        let field = |target: &Variable| Expr::Variable(target.clone());
        let label = |callee: &OperationId| model.abbreviated_label(callee);
        match self {
            Self::Calls(callee) => format!("calls of {}", label(callee)),
            Self::Status(status) => format!("the status {status}"),
            Self::Argument(callee, target) => {
                format!("{} sent to {}", field(target), label(callee))
            }
            Self::Reply(target) => format!("{} in its reply", field(target)),
            Self::RequestBytes(callee) => format!("bytes sent to {}", label(callee)),
            Self::ReplyBytes => "bytes in its reply".to_owned(),
            Self::Overlap(callee, None) => format!("waiting for {}", label(callee)),
            Self::Overlap(callee, Some(other)) if callee == other => {
                format!("concurrency of {}", label(callee))
            }
            Self::Overlap(callee, Some(other)) => {
                format!("concurrency of {} and {}", label(callee), label(other))
            }
            Self::MeanTime => "the mean response time".to_owned(),
            Self::Percentile(percent) => format!("the response time's p{percent}"),
        }
    }
}

/// How the executions of one operation compare with its behaviour.
pub(super) type Comparison = BTreeMap<Quantity, Deviation>;

/// The deviations that chance cannot explain, without those that follow from another: more
/// calls of an operation also send it other arguments and more bytes.
pub(super) fn significant(comparison: &Comparison) -> Vec<(&Quantity, &Deviation)> {
    let (mut recounted, mut reported) = (BTreeSet::new(), BTreeSet::new());
    let mut significant = Vec::from_iter(comparison);
    significant.retain(|(_, deviation)| deviation.is_significant());
    significant.retain(|(quantity, _)| match quantity {
        Quantity::Calls(callee) => {
            recounted.insert(callee);
            reported.insert(callee)
        }
        Quantity::Argument(callee, _) => {
            reported.insert(callee);
            !recounted.contains(callee)
        }
        Quantity::RequestBytes(callee) => !reported.contains(callee),
        Quantity::Status(_)
        | Quantity::Reply(_)
        | Quantity::ReplyBytes
        | Quantity::Overlap(..)
        | Quantity::MeanTime
        | Quantity::Percentile(_) => true,
    });
    significant
}

/// The number and total size of some messages of one execution.
#[derive(Clone, Copy, Default)]
struct Sent {
    messages: f64,
    bytes: f64,
}

impl Sent {
    fn of<'v>(messages: impl IntoIterator<Item = &'v Value>) -> Self {
        let mut sent = Self::default();
        for message in messages {
            sent.add(message);
        }
        sent
    }

    fn add(&mut self, message: &Value) {
        self.messages += 1.0;
        self.bytes += message.aspect(Aspect::Size).number();
    }
}
