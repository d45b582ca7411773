//! Turns the numbers inside a column of names into columns of their own.
//!
//! ```text
//! name                   name      arg1   threads
//! sort/8           gives sort      8      1
//! copy/64/threads:4      copy      64     4
//! ```

use std::collections::{BTreeMap, BTreeSet, HashMap};

use csv::StringRecord;

use super::heading::Heading;
use super::name::{Reach, SplitName};
use crate::commands::fit::csv_table::{Column, ColumnType, CsvTable, DecimalMark};

/// What a benchmark has for an argument that only others take. It leaves a product unchanged.
pub(super) const ABSENT: &str = "1";
/// Text with more different keys, or with longer cells, is no name of a benchmark.
const MAX_ARGUMENTS: usize = 32;
const MAX_NAME_BYTES: usize = 1000;
/// Where the notation leaves doubt, a name must occur with this many different numbers.
const MIN_DOUBTFUL_VARIANTS: usize = 3;

/// How a column of names is split. It holds for the table of `--predict` too.
pub(super) struct NameColumn {
    pub name: String,
    reach: Reach,
    pub arguments: Vec<Argument>,
}

pub(super) struct Argument {
    key: String,
    /// The name of its column.
    pub name: String,
    /// The benchmarks that occur without this argument.
    absent_in: BTreeSet<String>,
}

impl NameColumn {
    /// Takes `column` as one of names if the same name occurs with different numbers.
    pub(super) fn detect(table: &CsvTable, column: Column) -> Option<Self> {
        let sample = column.sample();
        let has_digit = |cell: &&str| cell.contains(|c: char| c.is_ascii_digit());
        let is_benchmark_name = Heading::new(column.name).is_benchmark_name();
        if !(is_benchmark_name || sample.iter().any(has_digit))
            || column.infer_type() != ColumnType::Category
            || column.list().is_some()
        {
            return None;
        }
        // Dates and times start with a digit.
        let has_marked_argument = |cell: &&&str| {
            !cell.starts_with(|c: char| c.is_ascii_digit())
                && cell.len() <= MAX_NAME_BYTES
                && !SplitName::new(cell, Reach::Marked).arguments.is_empty()
        };
        let attempts: &[_] = if is_benchmark_name {
            &[(Reach::Separate, 2), (Reach::All, MIN_DOUBTFUL_VARIANTS)]
        } else if 2 * sample.iter().filter(has_marked_argument).count() >= sample.len() {
            &[(Reach::Marked, MIN_DOUBTFUL_VARIANTS)]
        } else {
            return None;
        };
        let names: BTreeSet<_> = column.cells().filter(|name| !name.is_empty()).collect();
        if names.iter().any(|name| name.len() > MAX_NAME_BYTES) {
            return None;
        }
        attempts.iter().find_map(|&(reach, min_variants)| {
            let splits: Vec<_> = names.iter().map(|name| SplitName::new(name, reach)).collect();
            if most_variants(&splits) < min_variants || (reach == Reach::All && are_labels(&splits))
            {
                return None;
            }
            let arguments = varying_arguments(&splits, table, column.name)?;
            Some(Self { name: column.name.into(), reach, arguments })
        })
    }

    /// Splits the column, if `table` has it. An argument that has a column already keeps that one.
    pub(super) fn split(&self, table: &mut CsvTable) {
        let Ok(column) = table.column(&self.name) else { return };
        let mut splits = HashMap::new();
        let mut rests = StringRecord::new();
        let mut numbers = vec![StringRecord::new(); self.arguments.len()];
        for name in column.cells() {
            let split = splits.entry(name).or_insert_with(|| SplitName::new(name, self.reach));
            rests.push_field(&split.rest);
            for (argument, cells) in self.arguments.iter().zip(&mut numbers) {
                let default = if argument.absent_in.contains(&split.rest) { ABSENT } else { "" };
                cells.push_field(split.number(&argument.key).unwrap_or(default));
            }
        }
        table.rewrite_column(column.index, rests);
        for (argument, cells) in self.arguments.iter().zip(numbers) {
            if !table.has_column(&argument.name) {
                table.add_column(argument.name.clone(), cells, Some(DecimalMark::Point));
            }
        }
    }
}

/// The greatest number of names that differ only in their arguments.
fn most_variants(splits: &[SplitName]) -> usize {
    let mut variants: HashMap<_, usize> = HashMap::new();
    for split in splits {
        *variants.entry(&split.rest).or_default() += 1;
    }
    variants.into_values().max().unwrap_or(0)
}

/// Whether the numbers merely count through the names, as in `node1`, `node2` and `node3`.
fn are_labels(splits: &[SplitName]) -> bool {
    let mut numbers = splits.iter().flat_map(|split| &split.arguments).map(|(_, number)| number);
    numbers.all(|number| number.parse().is_ok_and(|number: usize| number <= splits.len()))
}

/// The arguments that do not have the same number in all names, unless there are none or too many.
fn varying_arguments(
    splits: &[SplitName],
    table: &CsvTable,
    column: &str,
) -> Option<Vec<Argument>> {
    // Each key has its earliest position in a name, so that the columns come in that order.
    let mut positions = BTreeMap::new();
    for (position, (key, _)) in splits.iter().flat_map(|split| split.arguments.iter().enumerate()) {
        let earliest = positions.entry(key).or_insert(position);
        *earliest = position.min(*earliest);
    }
    if positions.len() > MAX_ARGUMENTS {
        return None;
    }
    let mut keys: Vec<_> = positions.keys().copied().collect();
    keys.sort_by_key(|key| positions[key]);
    let mut arguments: Vec<Argument> = Vec::new();
    for key in keys {
        let numbers: BTreeSet<_> =
            splits.iter().map(|it| it.number(key).unwrap_or(ABSENT)).collect();
        if numbers.len() == 1 {
            continue;
        }
        let mut name = key.clone();
        while table.has_column(&name)
            || arguments.iter().any(|it| it.name.eq_ignore_ascii_case(&name))
        {
            name = format!("{column}_{name}");
        }
        let without = splits.iter().filter(|split| split.number(key).is_none());
        let absent_in = without.map(|split| split.rest.clone()).collect();
        arguments.push(Argument { key: key.clone(), name, absent_in });
    }
    (!arguments.is_empty()).then_some(arguments)
}
