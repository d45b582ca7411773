//! Turns the text of columns into values.

use std::collections::HashMap;

use anyhow::{Context, Result};
use rayon::prelude::*;
use seffer_proto::Scalar;

use super::{Cells, Decimal, Kind, PROBE, Row, Sheet, flag, is_missing};

/// So many rows are read by one thread at a time.
const BLOCK: usize = 4096;

/// A column of numbers, read with the decimal mark that its first rows suggest.
struct Draft {
    column: usize,
    decimal: Decimal,
    /// NaN where a cell is no number.
    numbers: Vec<f64>,
    notes: Notes,
}

/// A draft's column, its mark, and its numbers in one block of rows.
type Part<'a> = (usize, Decimal, &'a mut [f64]);

#[derive(Clone, Copy, Default)]
struct Notes {
    /// Whether some cell has a point or a comma.
    marked: bool,
    /// Whether some cell is neither a number nor missing.
    failed: bool,
}

impl Sheet {
    /// The cells of a column.
    pub(crate) fn cells(&self, column: usize, kind: Kind) -> Result<Cells> {
        Ok(self.columns(&[(column, kind)])?.remove(0))
    }

    /// The cells of several columns, or the fault of the first that has one.
    pub(crate) fn columns(&self, wanted: &[(usize, Kind)]) -> Result<Vec<Cells>> {
        let numeric = wanted.iter().filter(|(_, kind)| *kind == Kind::Number);
        let mut drafts = self.drafts(numeric.map(|(column, _)| *column)).into_iter();
        let jobs: Vec<_> = (wanted.iter())
            .map(|&(column, kind)| {
                (column, kind, (kind == Kind::Number).then(|| drafts.next()).flatten())
            })
            .collect();
        let read = |(column, kind, draft): (usize, Kind, Option<Draft>)| -> Result<Cells> {
            let codes = match (kind, draft) {
                (_, Some(draft)) => return self.numbers(draft),
                (Kind::Flag, _) => {
                    self.codes(column, "true or false", |c| flag(c).map(f64::from))?
                }
                _ => return Ok(self.categories(column)),
            };
            Ok(Cells::new(kind, codes, Vec::new()))
        };
        jobs.into_par_iter().map(read).collect::<Vec<_>>().into_iter().collect()
    }

    /// Goes through the text once for all columns, as a long one does not stay in the cache.
    fn drafts(&self, columns: impl Iterator<Item = usize>) -> Vec<Draft> {
        let draft = |column| {
            let decimal = self.decimal.or_else(|| self.shown_decimal(column, PROBE));
            let (decimal, numbers) =
                (decimal.unwrap_or(Decimal::Point), vec![0.0; self.rows.len()]);
            Draft { column, decimal, numbers, notes: Notes::default() }
        };
        let mut drafts: Vec<_> = columns.map(draft).collect();
        let mut blocks: Vec<_> = (0..self.rows.len()).step_by(BLOCK).map(|_| Vec::new()).collect();
        for Draft { column, decimal, numbers, .. } in &mut drafts {
            for (block, numbers) in blocks.iter_mut().zip(numbers.chunks_mut(BLOCK)) {
                block.push((*column, *decimal, numbers));
            }
        }
        let read = |(block, parts): (usize, Vec<Part>)| {
            let rows = block * BLOCK..self.rows.len().min((block + 1) * BLOCK);
            let rows: Vec<_> = rows.map(|row| self.rows.row(row)).collect();
            let notes = parts.into_iter().map(|(at, decimal, out)| fill(out, &rows, at, decimal));
            notes.collect::<Vec<_>>()
        };
        for block in blocks.into_par_iter().enumerate().map(read).collect::<Vec<_>>() {
            for (Draft { notes, .. }, more) in drafts.iter_mut().zip(block) {
                notes.marked |= more.marked;
                notes.failed |= more.failed;
            }
        }
        drafts
    }

    /// The draft's numbers if all rows bear it out, or else those of another reading.
    fn numbers(&self, Draft { column, decimal: guess, numbers, notes }: Draft) -> Result<Cells> {
        let shows_mark = |cell: &str| {
            Decimal::BOTH.iter().any(|decimal| decimal.parse(cell).is_none()) && !is_missing(cell)
        };
        let is_sure = !notes.failed && (!notes.marked || self.texts(column).any(shows_mark));
        let decimal = if is_sure { guess } else { self.decimal(column)? };
        let numbers = if decimal == guess && !notes.failed {
            numbers
        } else {
            self.codes(column, "a number", |cell| decimal.parse(cell))?
        };
        let is_rounded = numbers.iter().any(|number| number.abs() >= Scalar::FLOAT_INTEGERS);
        let cells = Cells::new(Kind::Number, numbers, Vec::new());
        let integer = |cell| if is_missing(cell) { Some(0) } else { decimal.parse_integer(cell) };
        if is_rounded && let Some(integers) = self.texts(column).map(integer).collect() {
            return Ok(cells.with_integers(integers));
        }
        Ok(cells)
    }

    fn codes(
        &self,
        column: usize,
        wanted: &str,
        parse: impl Fn(&str) -> Option<f64>,
    ) -> Result<Vec<f64>> {
        let read = |row: Row| {
            let cell = row.cell(column);
            parse(cell).or_else(|| is_missing(cell).then_some(f64::NAN)).with_context(|| {
                let place = self.place(row, column);
                format!(
                    "{place} is not {wanted} like the rest of its column; correct or empty the \
                     cell, or name the column in --categories"
                )
            })
        };
        self.rows.iter().map(read).collect()
    }

    fn categories(&self, column: usize) -> Cells {
        let (mut names, mut known) = (Vec::new(), HashMap::from([("", f64::NAN)]));
        let code = |cell| {
            *known.entry(cell).or_insert_with(|| {
                names.push(cell.into());
                (names.len() - 1) as f64
            })
        };
        let codes = self.texts(column).map(code).collect();
        Cells::new(Kind::Category, codes, names)
    }
}

fn fill(numbers: &mut [f64], rows: &[Row], column: usize, decimal: Decimal) -> Notes {
    let mut notes = Notes::default();
    for (number, row) in numbers.iter_mut().zip(rows) {
        let (value, marked) = decimal.parse_short(row.raw(column)).unwrap_or_else(|| {
            let cell = row.cell(column);
            let value = decimal.parse(cell);
            notes.failed |= value.is_none() && !is_missing(cell);
            (value.unwrap_or(f64::NAN), notes.marked || cell.contains(['.', ',']))
        });
        notes.marked |= marked;
        *number = value;
    }
    notes
}
