//! Fills the cells of a parameter that only some benchmarks take, so that the others keep their rows.

use std::collections::HashMap;

use super::heading::Heading;
use super::name_column::ABSENT;
use crate::commands::fit::csv_table::{Column, ColumnType, CsvTable};

pub(super) struct OptionalParameter {
    pub name: String,
    /// The text for its empty cells.
    pub default: &'static str,
}

impl OptionalParameter {
    /// Takes `column` as such a parameter if each benchmark has it either in all rows or in none.
    pub(super) fn detect(table: &CsvTable, column: Column) -> Option<Self> {
        if !Heading::new(column.name).is_parameter() {
            return None;
        }
        let names = table.columns().find(|it| Heading::new(it.name).is_benchmark_name())?;
        let mut is_taken_by = HashMap::new();
        for (benchmark, cell) in names.cells().zip(column.cells()) {
            let is_taken = !cell.is_empty();
            if *is_taken_by.entry(benchmark).or_insert(is_taken) != is_taken {
                return None;
            }
        }
        let takers = is_taken_by.values().filter(|is_taken| **is_taken).count();
        if takers == 0 || takers == is_taken_by.len() {
            return None;
        }
        let default = match column.infer_type() {
            ColumnType::Number => ABSENT,
            ColumnType::Flag => "false",
            ColumnType::Category => "none",
        };
        Some(Self { name: column.name.into(), default })
    }

    /// Fills the empty cells, if `table` has the column.
    pub(super) fn fill(&self, table: &mut CsvTable) {
        let Ok(column) = table.column(&self.name) else { return };
        let cells = column.cells().map(|cell| if cell.is_empty() { self.default } else { cell });
        table.rewrite_column(column.index, cells.collect());
    }
}
