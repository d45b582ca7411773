//! The bytes of a message that its modelled fields do not account for.

use std::sync::Arc;

use seffer_model::{Expr, Formula, Frame, Payload, Rule};
use seffer_proto::{Aspect, Name, Scalar, Schema, Value};
use serde::{Deserialize, Serialize};

use super::cells::Cells;
use super::{Effort, Fitter, Input, Kind, MessageSlot, Point, Purpose, Sheet, Slot};

/// The most rows of a [`Remainder`].
const MAX_ROWS: usize = 2000;

/// What it takes to fit the other bytes later, once it is known which fields a model may hold.
#[derive(Serialize, Deserialize)]
pub(crate) struct Remainder {
    message: Name,
    /// Each message, with its execution and its weight.
    rows: Vec<(Arc<Value>, u32, f64)>,
    columns: Vec<(Expr, Vec<Scalar>)>,
}

impl MessageSlot {
    /// The formula for the bytes that `payload`'s fields do not account for, if there are any.
    pub(crate) fn other_bytes(
        &self,
        schema: &Schema,
        payload: &Payload,
        fitter: &Fitter,
    ) -> Option<Formula> {
        let whole = self.whole_rows();
        let target =
            rests(schema, &self.message, payload, whole.iter().map(|&at| &*self.values[at]))?;
        let points = whole.iter().map(|&at| self.points[at].clone()).collect();
        if schema.explains_size(&self.message) {
            let sheet = Sheet::new(self.context.inputs(Purpose::Bytes), points);
            return Some(unbounded(Slot { sheet, target }.fit(fitter, Effort::Quick)));
        }
        // A span's size may follow from any attribute in scope.
        let purpose = if self.message.is_empty() { Purpose::Bytes } else { Purpose::Logic };
        let slot = Slot { sheet: Sheet::new(self.context.inputs(purpose), points), target };
        let formula = slot.fit(fitter, Effort::Full);
        Some(if matches!(formula.rule, Rule::Random(_)) {
            unbounded(formula)
        } else {
            slot.illustrated(formula)
        })
    }

    pub(crate) fn remainder(&self) -> Remainder {
        let whole = self.whole_rows();
        let points = whole.iter().map(|&at| self.points[at].clone()).collect();
        let Cells { rows, columns, .. } =
            Sheet::new(self.context.inputs(Purpose::Bytes), points).cells(MAX_ROWS);
        let row = |at: usize| {
            (self.values[at].clone(), self.points[at].execution, self.points[at].weight)
        };
        Remainder {
            message: self.message.clone(),
            rows: rows.into_iter().map(|at| row(whole[at])).collect(),
            columns: columns.into_iter().map(|(input, values)| (input.source, values)).collect(),
        }
    }

    /// A list past its cap holds fewer elements than its size covers.
    fn whole_rows(&self) -> Vec<usize> {
        (0..self.values.len()).filter(|&at| !overflows(&self.values[at])).collect()
    }
}

impl Remainder {
    /// As [`MessageSlot::other_bytes`].
    pub(crate) fn fit(
        self,
        schema: &Schema,
        payload: &Payload,
        fitter: &Fitter,
    ) -> Option<Formula> {
        let target = rests(schema, &self.message, payload, self.rows.iter().map(|row| &*row.0))?;
        let point = |(message, execution, weight)| Point {
            frame: Frame::new(message),
            positions: Vec::new(),
            execution,
            weight,
            certain: true,
        };
        let sheet = Sheet::new(Vec::new(), self.rows.into_iter().map(point).collect());
        let columns = self
            .columns
            .into_iter()
            .map(|(source, values)| (Input::new(source, Kind::Number), values));
        let cells = Cells::new((0..target.len()).collect(), columns.collect());
        Some(unbounded(fitter.fit_cells(&cells, &sheet, &target, Effort::Quick).0))
    }
}

/// The bytes that are left of each message; none if there are none.
fn rests<'a>(
    schema: &Schema,
    name: &str,
    payload: &Payload,
    messages: impl Iterator<Item = &'a Value>,
) -> Option<Vec<Scalar>> {
    let rest = |message: &Value| {
        let assigned = payload.assigned_bytes(schema, name, message) as f64;
        Scalar::Number((message.aspect(Aspect::Size).number() - assigned).max(0.0))
    };
    Some(Vec::from_iter(messages.map(rest)))
        .filter(|all| all.iter().any(|bytes| bytes.number() > 0.0))
}

/// What is left over may be any number of bytes without a behaviour being stretched.
fn unbounded(mut formula: Formula) -> Formula {
    formula.evidence.ranges.clear();
    formula.evidence.thresholds.clear();
    formula
}

fn overflows(value: &Value) -> bool {
    match value {
        Value::Message(message) => message.fields.iter().any(|(_, value)| overflows(value)),
        Value::List(list) => list.overflow.is_some() || list.items.iter().any(overflows),
        _ => false,
    }
}
