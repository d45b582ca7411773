//! Makes the export of a benchmark harness into a table of inputs and one result.
//!
//! No step knows a particular harness, and a plain table passes through all of them unchanged.
//!
//! ```text
//! name           iterations   real_time   time_unit          name   arg1   real_time
//! sort/8         900000       770         ns          gives  sort   8      770 ns
//! sort/64        80000        8.4         us                 sort   64     8.4 us
//! sort/64_mean   1            8.4         us
//! ```

mod heading;
mod name;
mod name_column;
mod parameters;
mod results;
mod summaries;
mod unit_columns;

use seffer_model::units::count;

use self::heading::Heading;
use self::name_column::NameColumn;
use self::parameters::OptionalParameter;
use self::unit_columns::UnitColumn;
use super::csv_table::{Column, CsvTable, excerpt, same_name};
use super::{Args, Remarks, quoted_names};

/// What has been found out about a table, and how it has been rewritten.
pub(super) struct Export {
    unit_columns: Vec<UnitColumn>,
    name_columns: Vec<NameColumn>,
    optional_parameters: Vec<OptionalParameter>,
    /// The columns that are results of the same measurement as the target.
    pub results: Vec<usize>,
    /// The arguments that only repeat another column, and the units that inputs have taken over.
    pub redundant: Vec<usize>,
    /// The column of iterations, if the target is the total over that many.
    pub iterations: Option<usize>,
}

impl Export {
    /// Removes the rows of `table` that are no measurements, and rewrites its units and names.
    pub(super) fn prepare(
        table: &mut CsvTable,
        target: usize,
        args: &Args,
        remarks: &mut Remarks,
    ) -> Self {
        remove_summaries(table, remarks);
        let unit_columns = attach_units(table, target, args, remarks);
        let optional_parameters = fill_parameters(table, target, remarks);
        let written_columns = table.columns().count();
        let name_columns = split_names(table, target, args);
        let mut export = Self {
            unit_columns,
            name_columns,
            optional_parameters,
            results: Vec::new(),
            redundant: Vec::new(),
            iterations: None,
        };

        let target = table.column_at(target);
        let is_other = |column: &Column| column.index != target.index && !column.name.is_empty();
        let mut others: Vec<_> = table.columns().take(written_columns).filter(is_other).collect();
        export.find_results(table, target, &others, args);
        others.retain(|column| !export.results.contains(&column.index));
        for argument in table.columns().skip(written_columns) {
            if others.iter().any(|input| is_copy(table, argument, *input)) {
                export.redundant.push(argument.index);
            }
        }
        export.describe_arguments(table, remarks);
        export
    }

    fn find_results(&mut self, table: &CsvTable, target: Column, others: &[Column], args: &Args) {
        let mut units_of_results = Vec::new();
        for units in &self.unit_columns {
            let Ok(column) = table.column(&units.name) else { continue };
            if units.owners.iter().any(|it| it == target.name || Heading::new(it).is_clock()) {
                units_of_results.push(column.index);
            } else {
                self.redundant.push(column.index);
            }
        }
        let has_arguments = !self.name_columns.is_empty();
        let context = results::Context { target, unit_columns: &units_of_results, has_arguments };
        self.results = results::find(table, others, &context);
        if self.results.len() == others.len() {
            // A table of nothing but `min`, `max` and `mean` asks how these depend on each other.
            self.results = units_of_results;
        } else if !self.results.is_empty() {
            self.iterations = iterations_of_total(target, others, args);
            self.results.extend(self.iterations);
        }
    }

    fn describe_arguments(&self, table: &CsvTable, remarks: &mut Remarks) {
        for column in self.split_columns() {
            let names = self.new_arguments(table, column);
            if !names.is_empty() {
                remarks.notes.push(format!(
                    "the numbers in `{column}` are read as {}; to keep it whole, name it in --categories",
                    quoted_names(names)
                ));
            }
        }
    }

    /// Rewrites another table in the same way. Returns its summary rows, in ascending order.
    pub(super) fn prepare_alike(&self, table: &mut CsvTable) -> Vec<usize> {
        let summary_rows = summaries::find(table);
        for units in &self.unit_columns {
            units.attach(table);
        }
        for parameter in &self.optional_parameters {
            parameter.fill(table);
        }
        for names in &self.name_columns {
            names.split(table);
        }
        summary_rows
    }

    /// The arguments that were found in the column `name`, without those that repeat a column.
    pub(super) fn new_arguments(&self, table: &CsvTable, name: &str) -> Vec<&str> {
        let is_new =
            |name: &&str| table.column(name).is_ok_and(|it| !self.redundant.contains(&it.index));
        let columns = self.name_columns.iter().filter(|column| column.name == name);
        let arguments = columns.flat_map(|column| &column.arguments);
        arguments.map(|argument| &*argument.name).filter(is_new).collect()
    }

    /// The columns in which arguments were found.
    pub(super) fn split_columns(&self) -> impl Iterator<Item = &str> {
        self.name_columns.iter().map(|column| &*column.name)
    }
}

fn is_among(names: &[String], column: Column) -> bool {
    names.iter().any(|name| same_name(column.name, name))
}

fn remove_summaries(table: &mut CsvTable, remarks: &mut Remarks) {
    let summary_rows = summaries::find(table);
    let Some(&first) = summary_rows.first() else { return };
    let rows = count(summary_rows.len() as u64, "row");
    let line = table.line(first);
    remarks.notes.push(format!(
        "left out {rows} of summaries or secondary results, the first in line {line}"
    ));
    table.remove_rows(&summary_rows);
}

/// A column of units that the user has named is an ordinary category.
fn attach_units(
    table: &mut CsvTable,
    target: usize,
    args: &Args,
    remarks: &mut Remarks,
) -> Vec<UnitColumn> {
    let unnamed = table
        .columns()
        .filter(|it| !is_among(&args.columns, *it) && !is_among(&args.categories, *it));
    let found: Vec<_> = unnamed
        .filter_map(|column| UnitColumn::detect(table, column, table.column_at(target)))
        .collect();
    for units in &found {
        let target = table.column_at(target);
        if units.owners.iter().any(|owner| owner == target.name) {
            let odd_rows = units.odd_rows(table, target);
            if let (Some(&first), Ok(column)) = (odd_rows.first(), table.column(&units.name)) {
                remarks.warnings.push(format!(
                    "left out {} whose unit cannot be converted to that of the others, the first \
                     with {} in line {}; fit such rows from a table of their own",
                    count(odd_rows.len() as u64, "row"),
                    excerpt(column.cell(first)),
                    table.line(first)
                ));
                table.remove_rows(&odd_rows);
            }
        }
        units.attach(table);
    }
    found
}

fn fill_parameters(
    table: &mut CsvTable,
    target: usize,
    remarks: &mut Remarks,
) -> Vec<OptionalParameter> {
    let others = table.columns().filter(|column| column.index != target);
    let found: Vec<_> =
        others.filter_map(|column| OptionalParameter::detect(table, column)).collect();
    for parameter in &found {
        let OptionalParameter { name, default } = parameter;
        remarks
            .notes
            .push(format!("`{name}` counts as {default} for the benchmarks that do not take it"));
        parameter.fill(table);
    }
    found
}

fn split_names(table: &mut CsvTable, target: usize, args: &Args) -> Vec<NameColumn> {
    let mut found = Vec::new();
    for index in 0..table.columns().count() {
        let column = table.column_at(index);
        if index != target
            && !column.name.is_empty()
            && !is_among(&args.categories, column)
            && let Some(names) = NameColumn::detect(table, column)
        {
            names.split(table);
            found.push(names);
        }
    }
    found
}

/// Whether `argument` has the number of `input` in every row.
fn is_copy(table: &CsvTable, argument: Column, input: Column) -> bool {
    let number =
        |column: Column, row| column.estimate(row).map(|(number, unit)| number * unit.size);
    (0..table.row_count())
        .all(|row| number(input, row).is_some() && number(input, row) == number(argument, row))
}

/// Some harnesses time a whole sample of iterations at once, and write their number after the total.
fn iterations_of_total(target: Column, others: &[Column], args: &Args) -> Option<usize> {
    let heading = Heading::new(target.name);
    if !heading.has_word("sample") && !heading.has_word("total") {
        return None;
    }
    let iterations = others.iter().find(|column| {
        let heading = Heading::new(column.name);
        column.index > target.index && heading.is_repetitions() && heading.is_iterations()
    })?;
    (!is_among(&args.columns, *iterations)).then_some(iterations.index)
}
