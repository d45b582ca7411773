//! Compares what a model predicts with what was recorded.
//!
//! Each [`Quantity`], such as the calls of one operation, gets a [`Deviation`], and one test says
//! whether chance can explain it. `learn` turns what fails the test into doubts, and `check` into
//! changes. There are two kinds of evidence:
//!
//! - [`executions`] replays single executions with the replies that they really got. That tests
//!   the steps, whatever the workload is.
//! - [`totals`] sets the prediction for the recorded workload against the means and percentiles of
//!   the whole recording. That tests the request classes, the callees and the times as well.

mod deviation;
mod executions;
mod overlap;
mod replay;
pub(crate) mod sites;
mod totals;

use std::collections::{BTreeMap, BTreeSet};

use seffer_model::{Expr, Load, Model};
use seffer_proto::{OperationId, Status, Variable};

use deviation::TOLERANCE;
pub(crate) use deviation::{Deviation, Trace};
pub(crate) use executions::Replays;
pub(crate) use totals::{Recorded, Totals};

/// Something that a model predicts of one execution.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Quantity {
    Calls(OperationId),
    /// Whether it ends with this error.
    Status(Status),
    /// A value or the length of a list, in its calls of an operation.
    Argument(OperationId, Variable),
    /// Likewise in its reply.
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
        match self {
            Self::Calls(callee) => format!("calls of {}", model.label(callee)),
            Self::Status(status) => format!("the status {status}"),
            Self::Argument(callee, target) => {
                format!("{} sent to {}", field(target), model.label(callee))
            }
            Self::Reply(target) => format!("{} in its reply", field(target)),
            Self::RequestBytes(callee) => format!("bytes sent to {}", model.label(callee)),
            Self::ReplyBytes => "bytes in its reply".to_owned(),
            Self::Overlap(callee, None) => format!("waiting for {}", model.label(callee)),
            Self::Overlap(callee, Some(other)) if callee == other => {
                format!("concurrency of {}", model.label(callee))
            }
            Self::Overlap(callee, Some(other)) => {
                format!("concurrency of {} and {}", model.label(callee), model.label(other))
            }
            Self::MeanTime => "the mean response time".to_owned(),
            Self::Percentile(percent) => format!("the response time's p{percent}"),
        }
    }
}

/// How the executions of one operation compare with its behaviour.
#[derive(Default)]
pub(crate) struct Comparison(BTreeMap<Quantity, Deviation>);

impl Comparison {
    /// Of the mean calls and bytes of two predictions, the second of which is taken as right.
    pub(crate) fn of_loads(
        expected: &BTreeMap<OperationId, Load>,
        seen: &BTreeMap<OperationId, Load>,
    ) -> Self {
        let mut deviations = BTreeMap::new();
        for (callee, seen) in seen {
            let expected = expected.get(callee).copied().unwrap_or_default();
            for (quantity, expected, seen) in [
                (Quantity::Calls(callee.clone()), expected.calls, seen.calls),
                (
                    Quantity::RequestBytes(callee.clone()),
                    expected.request_bytes,
                    seen.request_bytes,
                ),
            ] {
                deviations
                    .insert(quantity, Deviation::of_means(expected, seen, 0.0, TOLERANCE * seen));
            }
        }
        Self(deviations)
    }

    /// The sum of the relative differences, to rank two models of one recording.
    pub(crate) fn distance(&self) -> f64 {
        let relative = |&Deviation { expected, seen, .. }: &Deviation| {
            (expected - seen).abs() / expected.max(seen).max(f64::MIN_POSITIVE)
        };
        self.0.values().map(relative).sum()
    }

    pub(crate) fn get(&self, quantity: &Quantity) -> Option<&Deviation> {
        self.0.get(quantity)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&Quantity, &Deviation)> {
        self.0.iter()
    }

    /// The deviations that chance cannot explain, without those that follow from another: more
    /// calls of an operation also send it other arguments and more bytes.
    pub(crate) fn significant(&self) -> Vec<(&Quantity, &Deviation)> {
        let (mut recounted, mut reported) = (BTreeSet::new(), BTreeSet::new());
        let mut significant: Vec<_> = self.iter().collect();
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
}
