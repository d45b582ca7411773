//! Moves the units from a column of their own to the numbers that they belong to.
//!
//! ```text
//! real_time   time_unit          real_time
//! 950         ns          gives  950 ns
//! 1.2         us                 1.2 us
//! ```

use super::heading::Heading;
use crate::commands::fit::csv_table::{Column, ColumnType, CsvTable, Unit, main_dimension};

/// A column of units. It is known by its name, so that it can be found in another table too.
pub(super) struct UnitColumn {
    pub name: String,
    /// The columns whose numbers have these units.
    pub owners: Vec<String>,
}

impl UnitColumn {
    /// Takes `column` as one of units if its name and most of its cells say so.
    pub(super) fn detect(table: &CsvTable, column: Column, target: Column) -> Option<Self> {
        let heading = Heading::new(column.name);
        let owner_words = heading.owner_of_units()?;
        let units: Vec<_> = column.sample().into_iter().map(Unit::parse).collect();
        let known = units.iter().filter(|unit| unit.is_known).count();
        if column.index == target.index || known == 0 || 2 * known < units.len() {
            return None;
        }
        let is_numeric = |other: &Column| other.infer_type() == ColumnType::Number;
        let is_named = |other: &Column| {
            let heading = Heading::new(other.name);
            !owner_words.is_empty() && owner_words.iter().all(|word| heading.has_word(word))
        };
        let mut owners: Vec<_> = table.columns().filter(is_named).filter(is_numeric).collect();
        if owners.is_empty() {
            let are_timings = units.iter().any(|unit| unit.is_time() || unit.is_rate());
            owners = owners_by_position(table, column, target, are_timings);
            owners.retain(is_numeric);
        }
        let owners = owners.iter().map(|owner| owner.name.to_owned()).collect();
        Some(Self { name: column.name.into(), owners })
    }

    /// The rows whose unit cannot be converted to that of most rows, in ascending order.
    pub(super) fn odd_rows(&self, table: &CsvTable, target: Column) -> Vec<usize> {
        let Ok(units) = table.column(&self.name) else { return Vec::new() };
        let measured_rows = || (0..table.row_count()).filter(|row| target.estimate(*row).is_some());
        let dimension = main_dimension(measured_rows().map(|row| units.cell(row)));
        measured_rows().filter(|row| Unit::parse(units.cell(*row)).dimension != dimension).collect()
    }

    /// Writes each unit after its numbers, as far as `table` has the columns.
    pub(super) fn attach(&self, table: &mut CsvTable) {
        for owner in &self.owners {
            let (Ok(numbers), Ok(units)) = (table.column(owner), table.column(&self.name)) else {
                continue;
            };
            let quantity = |row: usize| match numbers.estimate(row) {
                Some((_, own)) if own.dimension.is_empty() => {
                    format!("{} {}", numbers.cell(row), units.cell(row)).trim_end().to_owned()
                }
                _ => numbers.cell(row).to_owned(),
            };
            let cells = (0..table.row_count()).map(quantity).collect();
            table.rewrite_column(numbers.index, cells);
        }
    }
}

/// A unit follows its number, and any statistics of that number may stand between them.
fn owners_by_position<'a>(
    table: &'a CsvTable,
    units: Column,
    target: Column<'a>,
    are_timings: bool,
) -> Vec<Column<'a>> {
    let is_statistic = |column: &Column| Heading::new(column.name).statistic.is_some();
    let mut before = (0..units.index).rev().map(|index| table.column_at(index)).peekable();
    let mut owners: Vec<_> = std::iter::from_fn(|| before.next_if(is_statistic)).collect();
    if owners.iter().any(|owner| owner.index == target.index) {
        return owners;
    }
    let heading = Heading::new(target.name);
    let is_target_a_timing = are_timings
        && !heading.has_time_unit()
        && (heading.is_time()
            || heading.statistic.is_some()
            || heading.has_word("value")
            || heading.has_word("score"));
    match before.next() {
        Some(neighbour) if !is_target_a_timing && neighbour.infer_type() == ColumnType::Number => {
            owners.push(neighbour);
        }
        _ => owners.push(target),
    }
    owners
}
