//! Chooses the features of a table, by `--columns` or by default, and parses them.

use anyhow::{Result, bail, ensure};
use rayon::prelude::*;

use super::benchmark::Export;
use super::csv_table::{Column, ColumnType, CsvTable, ListColumns, list_name, same_name};
use super::series::Series;
use super::{Args, Remarks, quoted_names};

const MAX_FEATURES: usize = 1000;

/// A part of the table that gives features.
enum Choice<'a> {
    Column(Column<'a>),
    /// A list, with the names by which it has been chosen, such as `items` or `items[].price`.
    List(ListColumns<'a>, Vec<&'a str>),
}

/// Parses the features, and then the target, which comes last in the result.
pub(super) fn parse_with_target<'a>(
    table: &'a CsvTable,
    target: Column<'a>,
    export: &'a Export,
    args: &'a Args,
    remarks: &mut Remarks,
) -> Result<Vec<Series>> {
    for name in &args.categories {
        if table.list(list_name(name)).is_err() {
            table.column(name)?;
        }
    }
    let reader = Reader { table, target, categories: &args.categories };
    ensure!(
        reader.list_of(target).is_none(),
        "{}: the target `{}` is a list, but a formula gives one value per row; add a column with \
         that value, such as the list's sum",
        table.name,
        target.name
    );
    let names = if args.columns.is_empty() {
        default_names(table, target, export, remarks)
    } else {
        given_names(table, export, &args.columns)
    };
    let mut choices = reader.choose(&names)?;
    choices.push(Choice::Column(target));

    // Collecting in two steps reports the first bad column, whichever thread finishes first.
    let parsed: Vec<_> = choices.par_iter().map(|choice| reader.parse(choice)).collect();
    let mut all_series = Vec::new();
    for result in parsed {
        let (series, own_remarks) = result?;
        all_series.extend(series);
        remarks.warnings.extend(own_remarks.warnings);
    }
    Ok(all_series)
}

/// All columns that have a name, apart from the target and what was measured with it.
fn default_names<'a>(
    table: &'a CsvTable,
    target: Column,
    export: &Export,
    remarks: &mut Remarks,
) -> Vec<&'a str> {
    let is_used = |column: &Column| {
        column.index != target.index
            && !column.name.is_empty()
            && !export.redundant.contains(&column.index)
    };
    let (results, inputs): (Vec<_>, Vec<_>) =
        table.columns().filter(is_used).partition(|column| export.results.contains(&column.index));
    if !results.is_empty() {
        remarks.notes.push(format!(
            "left out what was measured together with `{}`: {}; to use such a column, list all \
             features in --columns",
            target.name,
            quoted_names(results.iter().map(|column| column.name))
        ));
    }
    inputs.iter().map(|column| column.name).collect()
}

/// The names in `--columns`. A column of benchmark names brings its arguments, unless some of
/// these are named too.
fn given_names<'a>(table: &CsvTable, export: &'a Export, given: &'a [String]) -> Vec<&'a str> {
    let is_given = |name: &&str| given.iter().any(|it| same_name(name, it));
    let mut names = Vec::new();
    for name in given {
        names.push(name.trim());
        let arguments =
            table.column(name).map_or(Vec::new(), |it| export.new_arguments(table, it.name));
        if !arguments.iter().any(is_given) {
            names.extend(arguments);
        }
    }
    names
}

struct Reader<'a> {
    table: &'a CsvTable,
    target: Column<'a>,
    categories: &'a [String],
}

impl<'a> Reader<'a> {
    fn is_named_category(&self, column: Column) -> bool {
        let names_it = |name: &String| match self.table.column(name) {
            Ok(named) => named.name == column.name,
            Err(_) => same_name(column.name, name),
        };
        self.categories.iter().any(names_it)
    }

    /// The list of which `column` is a part. `--categories days` takes each cell as one name, while
    /// `--categories days[]` speaks of the elements.
    fn list_of(&self, column: Column<'a>) -> Option<ListColumns<'a>> {
        let list = column.list()?;
        let is_one_name = list.name == column.name && self.is_named_category(column);
        (!is_one_name).then_some(list)
    }

    fn choose(&self, names: &[&'a str]) -> Result<Vec<Choice<'a>>> {
        let file = &self.table.name;
        ensure!(
            !names.is_empty(),
            "{file} has no column but the target; separate cells by commas, semicolons or tabs"
        );
        ensure!(
            names.len() <= MAX_FEATURES,
            "{file} has more than {MAX_FEATURES} features; choose some with --columns"
        );
        let mut choices = Vec::new();
        for &name in names {
            let list = match self.table.column(name) {
                Ok(column) => {
                    ensure!(
                        column.index != self.target.index,
                        "the target cannot also be a feature; take it out of --columns"
                    );
                    let Some(list) = self.list_of(column) else {
                        choices.push(Choice::Column(column));
                        continue;
                    };
                    list
                }
                Err(unknown) => self.table.list(list_name(name)).or(Err(unknown))?,
            };
            let earlier_names = choices.iter_mut().find_map(|choice| match choice {
                Choice::List(earlier, names) if earlier.name == list.name => Some(names),
                _ => None,
            });
            match earlier_names {
                Some(names) => names.push(name),
                None => choices.push(Choice::List(list, vec![name])),
            }
        }
        Ok(choices)
    }

    fn parse(&self, choice: &Choice) -> Result<(Vec<Series>, Remarks)> {
        let mut remarks = Remarks::default();
        let series = match choice {
            Choice::Column(column) => {
                vec![Series::of_column(*column, self.kind_of(*column, &mut remarks)?, None)?]
            }
            Choice::List(columns, names) => self.parse_list(columns, names, &mut remarks)?,
        };
        Ok((series, remarks))
    }

    /// The length of a list, and those of its fields that `names` choose.
    fn parse_list(
        &self,
        columns: &ListColumns,
        names: &[&str],
        remarks: &mut Remarks,
    ) -> Result<Vec<Series>> {
        let list = columns.read(&columns.path(), &[])?;
        let mut all_series = vec![Series::of_lengths(&list, columns.path())];
        let fields: Vec<_> = list.fields().map(|field| field.column.name).collect();
        let categories = self.categories.iter().map(String::as_str);
        for name in names.iter().copied().chain(categories) {
            let names_a_part = name.contains("[].") && same_name(columns.name, list_name(name));
            let is_header = self.table.has_column(name);
            if names_a_part && !is_header && !fields.iter().any(|field| is_within(field, name)) {
                bail!(
                    "{}: there is no `{name}`; the list has {}",
                    self.table.name,
                    quoted_names([&*all_series[0].name].into_iter().chain(fields))
                );
            }
        }
        for field in list.fields() {
            if names.iter().any(|name| is_within(field.column.name, name)) {
                let kind = self.kind_of(field.column, remarks)?;
                all_series.push(Series::of_field(&list, &field, kind, None, remarks)?);
            }
        }
        Ok(all_series)
    }

    fn kind_of(&self, column: Column, remarks: &mut Remarks) -> Result<ColumnType> {
        if self.is_named_category(column) {
            return Ok(ColumnType::Category);
        }
        let name = column.name;
        let kind = column.infer_type();
        if kind == ColumnType::Category
            && let Some(cell) = column.example_quantity()
        {
            ensure!(
                name != self.target.name,
                "{}, column `{name}`: {cell} is not a number; remove the units, or name the \
                 column in --categories",
                self.table.name
            );
            // No formula reads a column that never changes.
            if column.cells().any(|cell| cell != column.cell(0)) {
                let warning = format!("`{name}` is read as categories, as {cell} is not a number");
                remarks.warnings.push(warning);
            }
        }
        Ok(kind)
    }
}

/// Whether `name` chooses `field`: `items`, `items[]` and `items[].to` all choose `items[].to.zone`.
fn is_within(field: &str, name: &str) -> bool {
    let field = field.to_lowercase();
    let name = name.to_lowercase();
    let path = field.strip_prefix("len(").and_then(|it| it.strip_suffix(')')).unwrap_or(&field);
    let rest = path.strip_prefix(name.trim_end_matches("[]"));
    field == name || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}
