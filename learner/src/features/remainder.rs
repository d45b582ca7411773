//! Fits the bytes of a message that its modelled fields do not account for.

use std::sync::Arc;

use seffer_model::{Expr, Formula, Payload, Rule};
use seffer_proto::{Aspect, Name, Scalar, Schema, Value};
use serde::{Deserialize, Serialize};

use super::fitter::FormulaSearch;
use super::matrix::FeatureMatrix;
use super::{
    Effort, Feature, FeatureTable, Fitter, Hole, MessageHole, Purpose, Row, ValueKind, pick,
};

/// The most rows of a [`Remainder`].
const MAX_ROWS: usize = 2000;

/// The data for fitting the other bytes later, once it is known which fields the model keeps.
#[derive(Serialize, Deserialize)]
pub(crate) struct Remainder {
    message: Name,
    /// Each message, with its execution and its weight.
    messages: Vec<(Arc<Value>, u32, f64)>,
    columns: Vec<(Expr, Vec<Scalar>)>,
}

impl MessageHole {
    /// The formula for the bytes that `payload`'s fields do not account for, if there are any.
    pub(crate) fn other_bytes(
        &self,
        schema: &Schema,
        payload: &Payload,
        fitter: &Fitter,
    ) -> Option<Formula> {
        let whole = self.uncapped();
        let messages = whole.iter().map(|&at| &*self.values[at]);
        let target = leftover_bytes(schema, &self.message, payload, messages)?;
        let explains_size = schema.explains_size(&self.message);
        // A span's size may follow from any attribute in scope.
        let purpose =
            if explains_size || self.message.is_empty() { Purpose::Bytes } else { Purpose::Logic };
        let table = FeatureTable::new(self.context.features(purpose), pick(&self.rows, &whole));
        let hole = Hole { table, target };
        let formula = hole.fit(fitter, if explains_size { Effort::Quick } else { Effort::Full });
        if explains_size || matches!(formula.rule, Rule::Random(_)) {
            Some(without_ranges(formula))
        } else {
            Some(hole.with_plot(formula))
        }
    }

    pub(crate) fn remainder(&self) -> Remainder {
        let whole = self.uncapped();
        let table =
            FeatureTable::new(self.context.features(Purpose::Bytes), pick(&self.rows, &whole));
        let FeatureMatrix { indices, columns, .. } = table.matrix(MAX_ROWS);
        let message =
            |at: usize| (self.values[at].clone(), self.rows[at].execution, self.rows[at].weight);
        let messages = indices.into_iter().map(|at| message(whole[at])).collect();
        let columns = columns.into_iter().map(|(feature, values)| (feature.source, values));
        Remainder { message: self.message.clone(), messages, columns: columns.collect() }
    }

    /// The indices of the messages without a capped list, whose size covers unrecorded elements.
    fn uncapped(&self) -> Vec<usize> {
        (0..self.values.len()).filter(|&at| !self.values[at].is_capped()).collect()
    }
}

impl Remainder {
    /// The deferred form of [`MessageHole::other_bytes`].
    pub(crate) fn fit(
        self,
        schema: &Schema,
        payload: &Payload,
        fitter: &Fitter,
    ) -> Option<Formula> {
        let messages = self.messages.iter().map(|(message, ..)| &**message);
        let target = &leftover_bytes(schema, &self.message, payload, messages)?;
        let row = |(message, execution, weight)| Row::of_message(message, execution, weight);
        let table = &FeatureTable::new(Vec::new(), self.messages.into_iter().map(row).collect());
        let column = |(source, values)| (Feature::new(source, ValueKind::Number), values);
        let columns = self.columns.into_iter().map(column).collect();
        let matrix = FeatureMatrix::new((0..target.len()).collect(), columns);
        let search = FormulaSearch { fitter, table, target, effort: Effort::Quick, elements: &[] };
        Some(without_ranges(search.among_all(&matrix).formula))
    }
}

/// The bytes of each message beyond the fields of `payload`, unless they are all 0.
fn leftover_bytes<'a>(
    schema: &Schema,
    name: &str,
    payload: &Payload,
    messages: impl Iterator<Item = &'a Value>,
) -> Option<Vec<Scalar>> {
    let rest = |message: &Value| {
        let assigned = payload.assigned_bytes(schema, name, message) as f64;
        Scalar::Number((message.aspect(Aspect::Size).number() - assigned).max(0.0))
    };
    let all: Vec<Scalar> = messages.map(rest).collect();
    all.iter().any(|bytes| bytes.number() > 0.0).then_some(all)
}

/// Removes the recorded ranges, as no number of leftover bytes should count as an extrapolation.
fn without_ranges(mut formula: Formula) -> Formula {
    formula.evidence.ranges.clear();
    formula.evidence.thresholds.clear();
    formula
}
