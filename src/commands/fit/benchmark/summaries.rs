//! Finds the rows that say something about other rows, and so are no measurements of their own.
//!
//! ```text
//! sort/8           a measurement
//! sort/8_mean      a summary; it stands in for `sort/8` if the table has no such row
//! sort/8_stddev    a summary
//! sort_BigO        a summary of all sizes
//! sort:gc.count    another quantity that was measured during `sort`
//! reduce_max       a measurement, as nothing shows that `reduce` is a benchmark
//! ```

use std::collections::{HashMap, HashSet};

use super::heading::{Heading, Statistic};
use crate::commands::fit::csv_table::{Column, ColumnType, CsvTable};

/// The summaries that can stand in for the measurements, in order of preference.
const STAND_INS: [&str; 2] = ["mean", "median"];
/// The suffixes of the rows that give a fitted order of growth, and its error.
const COMPLEXITIES: [&str; 2] = ["BigO", "RMS"];

/// Returns the summary rows in ascending order. A summary that stands in for measurements is not
/// among them, and gets their name instead.
pub(super) fn find(table: &mut CsvTable) -> Vec<usize> {
    let headings: Vec<_> = table.columns().map(|column| Heading::new(column.name)).collect();
    let has_units = headings.iter().any(|heading| heading.owner_of_units().is_some());
    let mut rows = Vec::new();
    for (index, heading) in headings.iter().enumerate() {
        if index > 0 && !heading.is_benchmark_name() {
            continue;
        }
        let column = table.column_at(index);
        if column.infer_type() == ColumnType::Number {
            rows.extend(labelled_rows(column));
            continue;
        }
        if !column
            .cells()
            .any(|name| split_suffix(name).is_some() || (has_units && name.contains(':')))
        {
            continue;
        }
        let names = Names::new(column);
        let mut measured = csv::StringRecord::new();
        for (row, name) in column.cells().enumerate() {
            let benchmark = names.benchmark_measured_by(name);
            if benchmark.is_none() || (has_units && names.is_secondary(name)) {
                rows.push(row);
            }
            measured.push_field(benchmark.unwrap_or(name));
        }
        table.rewrite_column(index, measured);
    }
    rows.sort_unstable();
    rows.dedup();
    rows
}

/// The rows that have a word such as `Average` in a column of numbers.
fn labelled_rows(column: Column) -> Vec<usize> {
    let is_label = |cell: &str| {
        cell.starts_with(char::is_alphabetic) && {
            let heading = Heading::new(cell);
            heading.statistic.is_some() && heading.subject.is_empty() && !heading.has_word("error")
        }
    };
    column.cells().enumerate().filter(|(_, cell)| is_label(cell)).map(|(row, _)| row).collect()
}

/// Splits `sort/8_mean` into `sort/8` and `mean`, if the name ends in a statistic.
fn split_suffix(name: &str) -> Option<(&str, &str)> {
    let (base, suffix) = name.rsplit_once('_')?;
    (COMPLEXITIES.contains(&suffix) || Statistic::named(suffix).is_some()).then_some((base, suffix))
}

/// The names in a column.
struct Names<'a> {
    all: HashSet<&'a str>,
    /// The statistics that follow each base name.
    suffixes: HashMap<&'a str, Vec<&'a str>>,
}

impl<'a> Names<'a> {
    fn new(column: Column<'a>) -> Self {
        let all: HashSet<_> = column.cells().collect();
        let mut suffixes: HashMap<_, Vec<_>> = HashMap::new();
        for (base, suffix) in all.iter().copied().filter_map(split_suffix) {
            suffixes.entry(base).or_default().push(suffix);
        }
        Self { all, suffixes }
    }

    /// The benchmark for which a row of this name is a measurement, unless the row is a summary.
    fn benchmark_measured_by(&self, name: &'a str) -> Option<&'a str> {
        let Some((base, suffix)) = split_suffix(name) else { return Some(name) };
        let has = |suffix: &str| self.suffixes[base].contains(&suffix);
        if COMPLEXITIES.contains(&suffix) {
            return if has(COMPLEXITIES[0]) { None } else { Some(name) };
        }
        let is_measured = self.all.contains(base);
        let stand_in = STAND_INS.into_iter().find(|suffix| has(suffix));
        let has_arguments = base.contains('/') && base.ends_with(|c: char| c.is_ascii_digit());
        let is_summarised = if stand_in.is_some() {
            is_measured || has_arguments || has("stddev")
        } else {
            is_measured && (has_arguments || has("stddev"))
        };
        if !is_summarised {
            Some(name)
        } else if !is_measured && stand_in == Some(suffix) {
            Some(base)
        } else {
            None
        }
    }

    /// Whether `name` is that of another row, followed by a colon and a quantity.
    fn is_secondary(&self, name: &str) -> bool {
        name.split_once(':').is_some_and(|(base, quantity)| {
            self.all.contains(base)
                && !quantity.starts_with(|c: char| c == ':' || c.is_ascii_digit())
        })
    }
}
