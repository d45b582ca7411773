//! The columns and rows of a feature table.

use std::sync::Arc;

use seffer_model::{Expr, Frame};
use seffer_proto::{Scalar, Value};

use super::{TypedVariable, ValueKind};

/// A column that a formula may read.
#[derive(Clone, Debug)]
pub(crate) struct Feature {
    pub(crate) source: Expr,
    pub(crate) kind: ValueKind,
    /// The extra cost of reading it, if it was chosen from more features than the engine takes.
    pub(super) extra_bits: f64,
    /// Its value in each execution, if the request alone decides it.
    pub(super) fixed: Option<Arc<[Scalar]>>,
}

impl Feature {
    pub(super) fn new(source: Expr, kind: ValueKind) -> Self {
        Self { source, kind, extra_bits: 0.0, fixed: None }
    }

    pub(crate) fn at(&self, row: &Row) -> Scalar {
        match &self.fixed {
            Some(values) => values[row.execution as usize].clone(),
            None => self.kind.coerce(row.value(&self.source)),
        }
    }
}

impl From<&TypedVariable> for Feature {
    fn from(typed: &TypedVariable) -> Self {
        Self::new(Expr::Variable(typed.variable.clone()), typed.kind.clone())
    }
}

/// One occasion on which a step was reached.
#[derive(Clone, Debug)]
pub(crate) struct Row {
    pub(crate) frame: Frame,
    /// For a target inside lists, the position of its element in each of them.
    pub(crate) positions: Vec<usize>,
    pub(crate) execution: u32,
    pub(crate) weight: f64,
    /// Whether the loop elements in `frame` were matched to the calls beyond doubt.
    pub(crate) certain: bool,
}

impl Row {
    /// A row with only one message in scope.
    pub(crate) fn of_message(message: Arc<Value>, execution: u32, weight: f64) -> Self {
        Self { frame: Frame::new(message), positions: Vec::new(), execution, weight, certain: true }
    }

    pub(crate) fn value(&self, expr: &Expr) -> Scalar {
        expr.evaluate(&self.frame.scope_at(&self.positions))
    }
}
