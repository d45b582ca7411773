//! Infers the type of a column, and parses its cells.

use std::cmp::Ordering;
use std::collections::HashMap;

use anyhow::{Result, anyhow, bail, ensure};
use seffer_proto::Scalar;

use super::unit::split_unit;
use super::{CsvTable, DecimalMark, Scale, Unit, excerpt};

/// What people write for a missing number or flag. Among categories, these are ordinary names.
const MISSING: [&str; 10] = ["", "na", "n/a", "#n/a", "null", "none", "\\n", "-", "–", "?"];
/// How programs and spreadsheets write a number that is not finite, without its sign.
const NOT_FINITE: [&str; 8] =
    ["nan", "inf", "infinity", "∞", "#div/0!", "#num!", "1.#inf", "1.#ind"];
/// The type of a column is inferred from this many cells.
const SAMPLED_CELLS: usize = 1000;

/// The type of a column's cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ColumnType {
    Number,
    Flag,
    Category,
}

#[derive(Clone, Copy)]
pub(crate) struct Column<'a> {
    pub(super) table: &'a CsvTable,
    pub index: usize,
    pub name: &'a str,
    /// Whether [`Column::cell`] leaves off the unit after a number.
    hides_units: bool,
}

/// The values of a column.
pub(crate) struct Parsed {
    /// A missing cell is [`Scalar::Unset`].
    pub cells: Vec<Scalar>,
    /// The unit of the numbers, if they were written with units.
    pub scale: Option<Scale>,
}

impl<'a> Column<'a> {
    pub(super) fn new(table: &'a CsvTable, index: usize, name: &'a str) -> Self {
        Self { table, index, name, hides_units: false }
    }

    fn without_units(self) -> Self {
        Self { hides_units: true, ..self }
    }

    pub(crate) fn cell(self, row: usize) -> &'a str {
        let cell = self.table.cell(row, self.index);
        if self.hides_units { split_unit(cell).0 } else { cell }
    }

    pub(crate) fn cells(self) -> impl Iterator<Item = &'a str> {
        (0..self.table.row_count()).map(move |row| self.cell(row))
    }

    /// The first cells that are not missing, from which the kind of the column is judged.
    pub(crate) fn sample(self) -> Vec<&'a str> {
        self.cells().filter(|cell| !is_missing(cell)).take(SAMPLED_CELLS).collect()
    }

    /// A cell's number and unit, read with either decimal mark. This is good enough to judge what
    /// a column is about.
    pub(crate) fn estimate(self, row: usize) -> Option<(f64, Unit)> {
        let (number, unit) = split_unit(self.cell(row));
        let number = DecimalMark::BOTH.iter().find_map(|mark| mark.parse(number))?;
        Some((number, Unit::parse(unit)))
    }

    /// The type that at least half of the cells have, so that one bad cell cannot change it.
    pub(crate) fn infer_type(self) -> ColumnType {
        let sample = self.sample();
        let mostly = |test: fn(&str) -> bool| {
            2 * sample.iter().filter(|cell| test(cell)).count() >= sample.len()
        };
        // `4K` may as well be a name, so it is a number only if all other cells are numbers too.
        if mostly(|cell| is_number(cell) || has_dimension(cell))
            || sample.iter().all(|cell| is_number(split_unit(cell).0))
        {
            ColumnType::Number
        } else if mostly(|cell| parse_flag(cell).is_some()) {
            ColumnType::Flag
        } else {
            ColumnType::Category
        }
    }

    /// Quotes the first cell if every cell starts like a number, as `12 kg` and `$5` do.
    pub(crate) fn example_quantity(self) -> Option<String> {
        let starts_like_number = |cell: &str| {
            let digits = cell.trim_start_matches(['-', '$', '€', '£', ' ']);
            digits.starts_with(|first: char| first.is_ascii_digit())
        };
        let mut cells = self.cells().filter(|cell| !is_missing(cell)).peekable();
        let first = excerpt(cells.peek()?);
        cells.all(starts_like_number).then_some(first)
    }

    /// Parses each cell as a value of `kind`. Numbers with units are converted to `scale`, or else
    /// to the smallest of their units.
    pub(crate) fn parse(self, kind: ColumnType, scale: Option<&Scale>) -> Result<Parsed> {
        let cells = match kind {
            ColumnType::Number => match self.numbers(self.decimal_mark()?) {
                Ok(numbers) => numbers,
                Err(_) => return self.quantities(scale),
            },
            ColumnType::Flag => {
                self.parse_with(parse_flag).map_err(|row| self.odd_cell(row, "true or false"))?
            }
            ColumnType::Category => self.categories(),
        };
        Ok(Parsed { cells, scale: None })
    }

    fn quantities(self, given: Option<&Scale>) -> Result<Parsed> {
        let bare = self.without_units();
        let mut cells =
            bare.numbers(bare.decimal_mark()?).map_err(|row| self.odd_cell(row, "a number"))?;
        let filled_rows: Vec<_> =
            (0..cells.len()).filter(|row| cells[*row] != Scalar::Unset).collect();
        let unit = |row: usize| split_unit(self.cell(row)).1;
        let mut scale = match given {
            Some(scale) => scale.clone(),
            None => Scale::choose(filled_rows.iter().map(|&row| (cells[row].number(), unit(row)))),
        };
        for row in filled_rows {
            let number = cells[row].number();
            // 0 needs no unit, and neither does a number whose unit is known already.
            if unit(row).is_empty() && (number == 0.0 || given.is_some()) {
                continue;
            }
            cells[row] = match scale.convert(number, unit(row)) {
                Some(converted) => Scalar::Number(converted),
                None if scale.unit.is_empty() => bail!(self.odd_cell(row, "a plain number")),
                None => bail!(self.odd_cell(row, &format!("convertible to {}", scale.unit))),
            };
        }
        Ok(Parsed { cells, scale: Some(scale) })
    }

    fn odd_cell(self, row: usize, expected: &str) -> anyhow::Error {
        anyhow!(
            "{} is not {expected} like the rest of its column; correct or empty the cell, or name \
             the column in --categories",
            self.describe_cell(row)
        )
    }

    /// The error is the first row whose cell neither parses nor is missing.
    fn parse_with(self, parse: impl Fn(&str) -> Option<Scalar>) -> Result<Vec<Scalar>, usize> {
        let value = |(row, cell)| match parse(cell) {
            Some(value) => Ok(value),
            None if is_missing(cell) => Ok(Scalar::Unset),
            None => Err(row),
        };
        self.cells().enumerate().map(value).collect()
    }

    fn numbers(self, mark: DecimalMark) -> Result<Vec<Scalar>, usize> {
        let floats = self.parse_with(|cell| mark.parse(cell).map(Scalar::Number))?;
        if floats.iter().all(|float| float.number().abs() < Scalar::FLOAT_INTEGERS) {
            return Ok(floats);
        }
        // Floats round ids and times in nanoseconds, so a column of whole numbers is read exactly.
        let integers = self.parse_with(|cell| mark.parse_integer(cell).map(Scalar::from_integer));
        Ok(integers.unwrap_or(floats))
    }

    fn categories(self) -> Vec<Scalar> {
        // Equal names share one allocation.
        let mut known = HashMap::from([("", Scalar::Unset)]);
        let value =
            |cell| known.entry(cell).or_insert_with(|| Scalar::Category(cell.into())).clone();
        self.cells().map(value).collect()
    }

    /// The mark that the user gave, or that this column shows, or that all other columns agree on.
    fn decimal_mark(self) -> Result<DecimalMark> {
        let is_ambiguous = |cell| {
            has_mark(cell) && DecimalMark::Point.parse(cell) != DecimalMark::Comma.parse(cell)
        };
        if !self.cells().any(has_mark) {
            return Ok(DecimalMark::Point);
        }
        if let Some(mark) = self.given_mark().or_else(|| self.evident_mark()) {
            return Ok(mark);
        }
        let Some(row) = self.cells().position(is_ambiguous) else { return Ok(DecimalMark::Point) };
        let numeric = self.table.columns().filter(|column| {
            column.given_mark().is_none() && column.infer_type() == ColumnType::Number
        });
        let mut marks: Vec<_> = numeric
            .filter_map(|column| Column { hides_units: self.hides_units, ..column }.evident_mark())
            .collect();
        marks.dedup();
        if let [agreed] = marks[..] {
            return Ok(agreed);
        }
        // Where commas separate the cells, `1.234` is a fraction.
        ensure!(
            self.table.delimiter == b',' && self.cell(row).contains('.'),
            "{} may hold a decimal mark or a thousands separator; give --decimal point or \
             --decimal comma",
            self.describe_cell(row)
        );
        Ok(DecimalMark::Point)
    }

    pub(super) fn given_mark(self) -> Option<DecimalMark> {
        self.table.columns[self.index].decimal_mark
    }

    /// The mark with which more of the column's cells are numbers, if there is one.
    fn evident_mark(self) -> Option<DecimalMark> {
        let marked = || self.cells().filter(|cell| has_mark(cell));
        let numbers = |mark: DecimalMark| marked().filter_map(|cell| mark.parse(cell)).count();
        match numbers(DecimalMark::Point).cmp(&numbers(DecimalMark::Comma)) {
            Ordering::Greater => Some(DecimalMark::Point),
            Ordering::Less => Some(DecimalMark::Comma),
            Ordering::Equal => None,
        }
    }

    pub(super) fn describe_cell(self, row: usize) -> String {
        let [name, cell] = [self.name, self.table.cell(row, self.index)].map(excerpt);
        format!("{}, line {}, column {name}: {cell}", self.table.name, self.table.line(row))
    }
}

fn has_mark(cell: &str) -> bool {
    cell.contains(['.', ','])
}

pub(super) fn is_number(cell: &str) -> bool {
    DecimalMark::BOTH.iter().any(|mark| mark.parse(cell).is_some())
}

/// Whether `cell` is a number with a unit such as `ms`, and not just with a prefix such as `k`.
fn has_dimension(cell: &str) -> bool {
    let (number, unit) = split_unit(cell);
    !Unit::parse(unit).dimension.is_empty() && is_number(number)
}

pub(super) fn is_missing(cell: &str) -> bool {
    let unsigned = cell.strip_prefix(['+', '-', '−']).unwrap_or(cell);
    MISSING.iter().any(|word| cell.eq_ignore_ascii_case(word))
        || NOT_FINITE.iter().any(|word| unsigned.eq_ignore_ascii_case(word))
        || unsigned.contains(['e', 'E']) && unsigned.parse() == Ok(f64::INFINITY)
}

pub(super) fn parse_flag(cell: &str) -> Option<Scalar> {
    cell.to_ascii_lowercase().parse().ok().map(Scalar::Bool)
}
