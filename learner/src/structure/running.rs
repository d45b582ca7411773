//! Running values: what a loop carries from one iteration to the next.
//!
//! Each changes right after the calls of some operation. Its value in every iteration is therefore
//! known before the loop's body is learned, and formulas can read it like any other feature.
//!
//! ```text
//! let total = 0
//! for each bids[]
//!   if total + bids[] > budget
//!     break
//!   Exchange/Place(cents = bids[])
//!   total = total + bids[]
//! ```

use itertools::Itertools;
use seffer_model::{Binary, Expr, Frame};
use seffer_proto::{Aspect, Name, OperationId, Path, Schema, Shape, Variable};

use super::call::{reply_layout, types};
use super::region::Region;
use super::subtrace::CallEvent;
use crate::execution::RecordedCall;
use crate::features::{FeatureScope, RunningValue, ValueKind, renamed};

/// Each is one more column in every table of the loop.
const MAX_VALUES: usize = 14;
/// In the formula of an update, this stands for the call that it follows.
const CALL: &str = "#call";

/// The running values of a loop over `region`, whose iterations have these `numbers` of their own.
pub(super) fn candidates(region: &Region, numbers: &[Expr]) -> Vec<RunningValue> {
    let events =
        || region.subtraces.iter().flat_map(|trace| &trace.calls).filter(|it| !it.detached);
    let operations: Vec<&OperationId> = events().map(|it| &it.call.operation).unique().collect();
    let mut values: Vec<RunningValue> = Vec::new();
    let mut add =
        |kind: ValueKind, after: &OperationId, change: Change, reset: Option<&OperationId>| {
            let name = region.name(&format!("running{}.", values.len()));
            let (value, next) = match change {
                Change::Add(term) => {
                    let sum = Expr::binary(Binary::Add, Expr::named(name.clone()), term.clone());
                    (sum.clone(), numbers.contains(&term).then_some(sum))
                }
                Change::Set(value) => (value, None),
            };
            let resets = reset.map(|operation| (operation.clone(), Expr::Number(0.0)));
            let updates = [(after.clone(), value)].into_iter().chain(resets).collect();
            values.push(RunningValue { name, kind, updates, next });
        };
    for &operation in &operations {
        for term in numbers {
            add(ValueKind::Number, operation, Change::Add(term.clone()), None);
        }
    }
    for &operation in &operations {
        let calls: Vec<_> =
            events().map(|it| it.call).filter(|it| it.operation == *operation).collect();
        for (value, kind) in reply_values(region.schema, &calls) {
            let one_if = || Expr::if_then_else(value.clone(), Expr::Number(1.0), Expr::Number(0.0));
            match kind {
                ValueKind::Number => add(kind.clone(), operation, Change::Add(value.clone()), None),
                ValueKind::Flag => add(ValueKind::Number, operation, Change::Add(one_if()), None),
                _ => {}
            }
            if matches!(kind, ValueKind::Number | ValueKind::Identifier | ValueKind::Flag) {
                add(kind, operation, Change::Set(value), None);
            }
        }
        add(ValueKind::Number, operation, Change::Add(Expr::Number(1.0)), None);
    }
    for pair in operations.iter().permutations(2) {
        for term in numbers {
            add(ValueKind::Number, pair[0], Change::Add(term.clone()), Some(pair[1]));
        }
    }
    values.truncate(MAX_VALUES);
    values
}

enum Change {
    Add(Expr),
    Set(Expr),
}

/// The variables outside lists in the replies to `calls`, but for strings, which have no start value.
fn reply_values(schema: &Schema, calls: &[&RecordedCall]) -> Vec<(Expr, ValueKind)> {
    let layout = reply_layout(schema, &Path::named(CALL).field("reply"), calls);
    let is_text = |variable: &Variable| {
        let message = types(schema, &calls[0].operation).1;
        let field = schema.field_at(&message, &variable.path.segments()[2..]);
        variable.aspect == Aspect::Value
            && field.is_some_and(|it| matches!(it.shape, Shape::Text | Shape::Bytes))
    };
    let is_single =
        |variable: &Variable| variable.path.lists().next().is_none() && !is_text(variable);
    let singles = layout.variables.into_iter().filter(|typed| is_single(&typed.variable));
    singles.map(|typed| (typed.variable.into(), typed.kind)).collect()
}

/// The new value of each running value that changes after `call`, which is one of `operation`.
pub(super) fn updates(
    context: &FeatureScope,
    operation: &OperationId,
    call: &Name,
) -> Vec<(Name, Expr)> {
    let mut updates = Vec::new();
    for RunningValue { name, updates: all, .. } in context.running() {
        let due = all.iter().filter(|(after, _)| after == operation);
        let path = Path::named(call.clone());
        updates.extend(
            due.map(|(_, value)| (name.clone(), renamed(value, &Path::named(CALL), &path))),
        );
    }
    updates
}

pub(super) fn apply(updates: &[(Name, Expr)], frame: Frame) -> Frame {
    updates
        .iter()
        .fold(frame, |frame, (name, value)| frame.with_scalar(name, value.evaluate(&frame)))
}

/// `frame` with the running values as they are after `calls`.
pub(super) fn after(context: &FeatureScope, frame: &Frame, calls: &[CallEvent]) -> Frame {
    let name = Name::from(CALL);
    let calls = calls.iter().filter(|event| !event.detached && !context.running().is_empty());
    calls.fold(frame.clone(), |frame, CallEvent { call, .. }| {
        let frame = frame.with_call(&name, call.status, call.reply.clone());
        apply(&updates(context, &call.operation, &name), frame)
    })
}
