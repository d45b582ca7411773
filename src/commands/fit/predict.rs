//! A formula's values for the rows of another table.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;
use seffer_model::Expr;
use seffer_model::units::count;
use seffer_proto::Scalar;

use super::data::{Data, Series, evaluate};
use super::sheet::{Decimal, Kind, Sheet};
use crate::console::warn;

pub(super) struct Predictions {
    sheet: Sheet,
    /// `Unset` where an input is missing or the formula has no finite value.
    pub values: Vec<Scalar>,
}

impl Predictions {
    /// Only the columns that `expr` reads need to be in the file.
    pub(super) fn new(
        path: &Path,
        decimal: Option<Decimal>,
        expr: &Expr,
        data: &Data,
    ) -> Result<Self> {
        let known = data.read_by(expr);
        let sheet = Sheet::read(path, known.first().map(|input| &*input.name), decimal)?;
        let read = |known: &&Series| {
            let cells = sheet.cells(sheet.find(&known.name)?, known.kind)?;
            let is_new = novelty(known);
            let problem = format!("`{}` lies outside the fitted values", known.name);
            warn_of(&sheet, &problem, cells.iter().map(|c| *c != Scalar::Unset && is_new(c)));
            Ok(Series::new(&known.name, known.kind, cells))
        };
        let inputs: Vec<_> = known.iter().map(read).collect::<Result<_>>()?;
        let inputs: Vec<_> = inputs.iter().collect();
        let value = |row: usize| {
            let complete = inputs.iter().all(|input| input.cells[row] != Scalar::Unset);
            let value = evaluate(expr, &inputs, row);
            if complete && value.number().is_finite() { value } else { Scalar::Unset }
        };
        let values: Vec<_> = (0..sheet.rows.len()).map(value).collect();
        let problem = "an input is missing or the formula has no value";
        warn_of(&sheet, problem, values.iter().map(|value| *value == Scalar::Unset));
        Ok(Self { sheet, values })
    }

    /// The rows as they were given, with the prediction in a last column.
    pub(super) fn to_csv(&self, target: &str) -> Result<String> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        let width = self.sheet.header.cells().count();
        writer.write_record(self.sheet.header.cells().chain([&*format!("predicted {target}")]))?;
        for (row, value) in self.sheet.rows.iter().zip(&self.values) {
            let text = match value {
                _ if value.is_number()
                    && let Some(integer) = value.integer() =>
                {
                    integer.to_string()
                }
                Scalar::Number(number) => (number + 0.0).to_string(),
                Scalar::Bool(flag) => flag.to_string(),
                other => other.category().to_owned(),
            };
            writer.write_record((0..width).map(|column| row.cell(column)).chain([&*text]))?;
        }
        Ok(String::from_utf8(writer.into_inner()?)?)
    }
}

/// A test for whether a cell lies beyond the range, or is none of the categories, of `known`.
fn novelty(known: &Series) -> impl Fn(&Scalar) -> bool {
    let least = known.cells.iter().min_by(|a, b| a.total_cmp(b));
    let most = known.cells.iter().max_by(|a, b| a.total_cmp(b));
    let names: HashSet<_> = known.cells.iter().map(Scalar::category).collect();
    move |cell| match known.kind {
        Kind::Number => {
            least.is_some_and(|least| cell.total_cmp(least).is_lt())
                || most.is_some_and(|most| cell.total_cmp(most).is_gt())
        }
        _ => !names.contains(cell.category()),
    }
}

fn warn_of(sheet: &Sheet, problem: &str, affected: impl Iterator<Item = bool>) {
    let mut rows = sheet.rows.iter().zip(affected).filter(|(_, affected)| *affected);
    if let Some((first, _)) = rows.next() {
        let rows = count(1 + rows.count() as u64, "row");
        warn(format_args!("{}: {problem} in {rows}, first in line {}", sheet.name, first.line));
    }
}
