//! Offers the engine the elements of the lists in scope, so that a formula can read any aggregate.
//!
//! Most formulas need only the lengths and totals among a table's features, and elements are slow to
//! read. So they are tried only where those leave something unexplained, and on a few rows first:
//!
//! ```text
//! pieces[].kilos    target
//! 12, 31, 4         true
//! 30, 9             false       max(pieces[].kilos) > 30
//! ```

use itertools::Itertools;
use seffer_gp::{Column, List, Values};
use seffer_model::Expr;
use seffer_proto::{Aspect, Path, Scalar};

use super::fitter::{FULL_ROWS, Fit, FormulaSearch};
use super::identifiers::{encloses_one_value, exposes_element};
use super::matrix::FeatureMatrix;
use super::{Effort, Feature, FeatureTable, Row, ValueKind};
use crate::hash::thinned;

/// A first, quick search has this many rows.
const PROBE_ROWS: usize = 256;
/// This many rows show how long the lists are.
const TYPICAL_ROWS: usize = 16;
/// At most this many fields of elements are offered, and about this many of their values.
const MAX_FIELDS: usize = 48;
const MAX_CELLS: usize = 400_000;
/// An inexact formula must save this many bits for each row by its aggregates, as they make a model
/// harder to read and to export.
const MIN_GAIN: f64 = 0.1;

/// A value that each element of a list has.
#[derive(Clone, Debug)]
pub(super) struct ElementFeature {
    pub(super) feature: Feature,
    /// The lists around it that no loop runs over, outermost first.
    pub(super) lists: Vec<Path>,
}

impl ElementFeature {
    /// For each element, its position in each of the lists.
    fn positions(&self, row: &Row) -> Vec<Vec<usize>> {
        let mut all = vec![Vec::new()];
        for list in &self.lists {
            let length = Expr::read(list.clone(), Aspect::Len);
            let inside = |outer: Vec<usize>| {
                let count = length.evaluate(&row.frame.scope_at(&outer)).as_number() as usize;
                (0..count).map(move |at| [&outer[..], &[at]].concat())
            };
            all = all.into_iter().flat_map(inside).collect();
        }
        all
    }

    /// Whether the recording has all elements in `row`. It keeps only totals of a very long list.
    fn is_whole(&self, row: &Row) -> bool {
        self.lists.last().is_some_and(|list| !row.frame.is_cut_short(list))
    }
}

/// The engine's lists, for the rows of `table` at `indices`.
pub(super) fn for_engine(
    elements: &[ElementFeature],
    table: &FeatureTable,
    indices: &[usize],
) -> Vec<List> {
    let mut lists = Vec::new();
    for around in elements.iter().map(|element| &element.lists).dedup() {
        let fields: Vec<&ElementFeature> = elements.iter().filter(|e| e.lists == *around).collect();
        let mut counts = Vec::new();
        let mut cells: Vec<Vec<Scalar>> = vec![Vec::new(); fields.len()];
        for row in indices.iter().map(|&index| &table.rows[index]) {
            let positions = fields[0].positions(row);
            counts.push(positions.len());
            for position in &positions {
                let scope = row.frame.scope_at(position);
                for (ElementFeature { feature, .. }, cells) in
                    fields.iter().copied().zip(&mut cells)
                {
                    cells.push(feature.kind.coerce(feature.source.evaluate(&scope)));
                }
            }
        }
        let column = |(field, cells): (&&ElementFeature, &Vec<Scalar>)| Column {
            identifier: field.feature.kind == ValueKind::Identifier,
            ..Column::new(field.feature.source.clone(), Values::of(cells))
        };
        lists.push(List {
            lengths: counts,
            columns: fields.iter().zip(&cells).map(column).collect(),
        });
    }
    lists
}

impl FormulaSearch<'_> {
    /// The best formula for `matrix`, or one with further aggregates if that is clearly better.
    pub(super) fn with_or_without_aggregates(&self, matrix: &FeatureMatrix) -> Fit {
        let quick = FormulaSearch { effort: Effort::Ranking, ..*self };
        let needs_none = self.table.scope.list_variables().next().is_none()
            || !self.effort.is_timed() && quick.among_all(self.table.ranked()).is_exact();
        if needs_none || self.probe_aggregates().is_none() {
            return self.among_all(matrix);
        }
        let (elements, rows) = self.elements();
        match self.reading_elements(elements, self.effort, rows) {
            Some(fit) if fit.is_exact() => fit,
            found => {
                let plain = self.among_all(matrix);
                let most_bits = plain.bits - MIN_GAIN * self.target.len() as f64;
                found.filter(|fit| fit.bits < most_bits).unwrap_or(plain)
            }
        }
    }

    /// What the cheap searches find with aggregates on a few rows.
    pub(super) fn probe_aggregates(&self) -> Option<Fit> {
        let (elements, rows) = self.elements();
        if elements.is_empty() {
            return None;
        }
        let effort = if self.effort.is_timed() { Effort::QuickTimed } else { Effort::Quick };
        self.reading_elements(elements, effort, rows.min(PROBE_ROWS))
    }

    /// The fields to offer, and the number of rows that have as many values of them as the engine takes.
    fn elements(&self) -> (Vec<ElementFeature>, usize) {
        let typical: Vec<&Row> = thinned(self.table.rows.iter(), TYPICAL_ROWS).collect();
        let whole = |element: &ElementFeature| -> Vec<&Row> {
            typical.iter().copied().filter(|row| element.is_whole(row)).collect()
        };
        let mut elements = self.table.scope.element_features();
        elements.retain(|element| 2 * whole(element).len() > typical.len());
        elements.truncate(MAX_FIELDS);
        let cells = |element: &ElementFeature| -> usize {
            whole(element).iter().map(|row| element.positions(row).len()).sum()
        };
        let rows = MAX_CELLS * typical.len() / elements.iter().map(cells).sum::<usize>().max(1);
        (elements, rows.clamp(2 * TYPICAL_ROWS, FULL_ROWS))
    }

    /// The best formula for so many `rows`, if it has an aggregate that is no feature of the table.
    fn reading_elements(
        &self,
        mut elements: Vec<ElementFeature>,
        effort: Effort,
        rows: usize,
    ) -> Option<Fit> {
        let all = self.table.matrix(rows);
        let matrix =
            all.select(|at| elements.iter().all(|e| e.is_whole(&self.table.rows[all.indices[at]])));
        loop {
            let mut fit = FormulaSearch { elements: &elements, effort, ..*self }.among_all(&matrix);
            let expr = fit.formula.rule.expr()?;
            let count = elements.len();
            let exposes =
                |expr: &Expr, element: &ElementFeature| exposes_element(expr, &element.feature);
            let thresholds = &fit.formula.evidence.thresholds;
            elements.retain(|element| {
                !exposes(expr, element) && !encloses_one_value(thresholds, &element.feature)
            });
            if elements.len() == count {
                let is_feature =
                    |part: &Expr| self.table.features.iter().any(|f| f.source == *part);
                let is_new =
                    expr.inputs().iter().any(|part| part.has_aggregate() && !is_feature(part));
                let alternatives = &mut fit.formula.evidence.alternatives;
                alternatives
                    .retain(|other| !elements.iter().any(|element| exposes(other, element)));
                return is_new.then_some(fit);
            }
        }
    }
}
