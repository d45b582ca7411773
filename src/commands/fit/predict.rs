//! `fit --predict`: evaluates the formula for the rows of another table.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;
use seffer_model::Expr;
use seffer_model::units::count;
use seffer_proto::Scalar;

use super::csv_table::{ColumnType, CsvTable, DecimalMark};
use super::dataset::{Dataset, Series, evaluate};
use crate::console::warn;

pub(super) struct Predictions {
    table: CsvTable,
    /// One value per row. It is `Unset` if a feature is missing or the result is not finite.
    pub values: Vec<Scalar>,
}

impl Predictions {
    /// The table at `path` needs only the columns that `expr` reads.
    pub(super) fn new(
        path: &Path,
        decimal_mark: Option<DecimalMark>,
        expr: &Expr,
        data: &Dataset,
    ) -> Result<Self> {
        let fitted = data.features_read_by(expr);
        let table = CsvTable::read(path, fitted.first().map(|it| &*it.name), decimal_mark)?;
        let mut features = Vec::new();
        for fitted @ Series { name, source, kind, .. } in fitted {
            let cells = table.column(name)?.parse(*kind)?;
            let problem = format!("`{name}` lies outside the fitted values");
            warn_of_rows(&table, &problem, cells.iter().map(is_outside(fitted)));
            features.push(Series {
                name: name.clone(),
                source: source.clone(),
                kind: *kind,
                cells,
            });
        }
        let features: Vec<_> = features.iter().collect();
        let predict = |row: usize| {
            let is_complete = features.iter().all(|feature| feature.cells[row] != Scalar::Unset);
            let value = evaluate(expr, &features, row);
            if is_complete && value.number().is_finite() { value } else { Scalar::Unset }
        };
        let values: Vec<_> = (0..table.row_count()).map(predict).collect();
        let problem = "a cell is missing or the formula has no value";
        warn_of_rows(&table, problem, values.iter().map(|value| *value == Scalar::Unset));
        Ok(Self { table, values })
    }

    /// The rows as they were given, with the prediction in a last column.
    pub(super) fn to_csv(&self, target: &str) -> Result<String> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        let names = self.table.columns().map(|column| column.name);
        writer.write_record(names.chain([&*format!("predicted {target}")]))?;
        for (row, value) in self.values.iter().enumerate() {
            let cells = self.table.columns().map(|column| self.table.cell(row, column.index));
            writer.write_record(cells.chain([&*cell_text(value)]))?;
        }
        Ok(String::from_utf8(writer.into_inner()?)?)
    }
}

fn cell_text(value: &Scalar) -> String {
    match (value, value.integer()) {
        (Scalar::Number(_) | Scalar::Integer(_), Some(integer)) => integer.to_string(),
        (Scalar::Number(number), None) => number.to_string(),
        (Scalar::Bool(flag), _) => flag.to_string(),
        _ => value.category().to_owned(),
    }
}

/// Returns a test for whether a cell is beyond the range, or none of the categories, of `fitted`.
fn is_outside(fitted: &Series) -> impl Fn(&Scalar) -> bool {
    let min = fitted.cells.iter().min_by(|a, b| a.total_cmp(b));
    let max = fitted.cells.iter().max_by(|a, b| a.total_cmp(b));
    let categories: HashSet<_> = fitted.cells.iter().map(Scalar::category).collect();
    move |cell| match fitted.kind {
        _ if *cell == Scalar::Unset => false,
        ColumnType::Number => {
            min.is_some_and(|min| cell.total_cmp(min).is_lt())
                || max.is_some_and(|max| cell.total_cmp(max).is_gt())
        }
        ColumnType::Flag | ColumnType::Category => !categories.contains(cell.category()),
    }
}

/// Warns once of all rows that have `problem`. `is_affected` has an entry for each row.
fn warn_of_rows(table: &CsvTable, problem: &str, is_affected: impl Iterator<Item = bool>) {
    let mut rows = is_affected.enumerate().filter(|(_, is_affected)| *is_affected);
    if let Some((first, _)) = rows.next() {
        let rows = count(1 + rows.count() as u64, "row");
        let line = table.line(first);
        warn(format_args!("{}: {problem} in {rows}, first in line {line}", table.name));
    }
}
