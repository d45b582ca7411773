//! `fit --predict`: evaluates the formula for the rows of another table.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use anyhow::Result;
use seffer_model::Expr;
use seffer_model::units::count;
use seffer_proto::Scalar;

use super::Remarks;
use super::csv_table::{CsvTable, DecimalMark, Scale, list_name};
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
        let mut known_columns = Vec::new();
        if let Some(first) = fitted.first() {
            known_columns.extend([list_name(&first.name), &first.name]);
            known_columns.extend(data.export.split_columns());
        }
        let mut table = CsvTable::read(path, &known_columns, decimal_mark)?;
        let summary_rows = data.export.prepare_alike(&mut table);
        let features = read_alike(&table, &fitted)?;
        let features: Vec<_> = features.iter().collect();
        let is_complete: Vec<_> = (0..table.row_count())
            .map(|row| {
                summary_rows.binary_search(&row).is_err()
                    && !features.iter().any(|feature| feature.is_missing(row))
            })
            .collect();

        warn_of_extrapolation(&table, expr, data, &features, &is_complete);

        let predict = |row: usize| {
            let value =
                if is_complete[row] { evaluate(expr, &features, row) } else { Scalar::Unset };
            if value.number().is_finite() { value } else { Scalar::Unset }
        };
        let values: Vec<_> = (0..table.row_count()).map(predict).collect();
        let lacks_value =
            |row: usize| values[row] == Scalar::Unset && summary_rows.binary_search(&row).is_err();
        let problem = "a cell is missing or the formula has no value";
        warn_of_rows(&table, problem, (0..table.row_count()).map(lacks_value));
        Ok(Self { table, values })
    }

    /// The rows as they were given, with the prediction in a last column.
    pub(super) fn to_csv(&self, target: &Series) -> Result<String> {
        let mut heading = format!("predicted {}", target.name);
        if let Some(unit) = target.unit() {
            heading += &format!(" ({unit})");
        }
        let mut writer = csv::Writer::from_writer(Vec::new());
        writer.write_record(self.table.written_header().chain([&*heading]))?;
        for (row, value) in self.values.iter().enumerate() {
            writer.write_record(self.table.written_row(row).chain([&*cell_text(value)]))?;
        }
        Ok(String::from_utf8(writer.into_inner()?)?)
    }
}

/// Reads the `fitted` features from `table`, with the same types and in the same units.
fn read_alike(table: &CsvTable, fitted: &[&Series]) -> Result<Vec<Series>> {
    let plain = Scale::plain();
    let mut remarks = Remarks::default();
    let mut features = Vec::new();
    let mut lists: BTreeMap<_, Vec<&Series>> = BTreeMap::new();
    for &feature in fitted {
        match feature.list() {
            // The length of a list may also be given as a column of its own.
            Some(list) if feature.is_field() || !table.has_column(&feature.name) => {
                lists.entry(list).or_default().push(feature);
            }
            _ => {
                let scale = feature.scale.as_ref().unwrap_or(&plain);
                let mut series =
                    Series::of_column(table.column(&feature.name)?, feature.kind, Some(scale))?;
                series.source = feature.source.clone();
                features.push(series);
            }
        }
    }
    for (path, members) in lists {
        let fields = members.iter().filter(|member| member.is_field());
        let required: Vec<_> = fields.filter_map(|field| field.variable()).collect();
        let list = table.list(&path.to_string())?.read(&path, &required)?;
        for field in list.fields() {
            if let Some(member) = members.iter().find(|member| member.is(field.variable)) {
                let scale = member.scale.as_ref().unwrap_or(&plain);
                features.push(Series::of_field(
                    &list,
                    &field,
                    member.kind,
                    Some(scale),
                    &mut remarks,
                )?);
            }
        }
        if required.len() < members.len() {
            features.push(Series::of_lengths(&list, path));
        }
    }
    for feature in &features {
        remarks.notes.extend(feature.scale.as_ref().map(|scale| scale.describe(&feature.name)));
    }
    for remark in remarks.notes.iter_mut().chain(&mut remarks.warnings) {
        remark.insert_str(0, &format!("{}: ", table.name));
    }
    remarks.print();
    Ok(features)
}

/// Warns of the complete rows in which a feature or an aggregate lies outside its fitted values.
fn warn_of_extrapolation(
    table: &CsvTable,
    expr: &Expr,
    data: &Dataset,
    features: &[&Series],
    is_complete: &[bool],
) {
    let fitted = data.features_read_by(expr);
    // A longer list can take an aggregate beyond its range while each element stays in its own.
    let mut inputs: Vec<_> = fitted.iter().map(|feature| &feature.source).collect();
    for aggregate in expr.inputs().into_iter().filter(|it| it.as_aggregate().is_some()) {
        if !inputs.contains(&aggregate) {
            inputs.push(aggregate);
        }
    }
    for input in inputs {
        let seen = (0..data.rows()).flat_map(|row| values_in_row(input, &fitted, row));
        let range = FittedValues::new(seen);
        let is_outside = |row: usize| {
            is_complete[row] && values_in_row(input, features, row).iter().any(|it| !range.has(it))
        };
        let name = fitted.iter().find(|it| it.source == *input).map(|it| it.name.clone());
        let problem =
            format!("`{}` lies outside the fitted values", name.unwrap_or(input.to_string()));
        warn_of_rows(table, &problem, (0..table.row_count()).map(is_outside));
    }
}

/// The values that a feature or an aggregate has in `row`. A field has one for each element.
fn values_in_row(input: &Expr, features: &[&Series], row: usize) -> Vec<Scalar> {
    match features.iter().find(|feature| feature.source == *input) {
        Some(feature) => feature.row(row).to_vec(),
        None => vec![evaluate(input, features, row)],
    }
}

/// The range of the numbers, or the set of the categories, that the formula was fitted to.
struct FittedValues {
    range: Option<[Scalar; 2]>,
    categories: HashSet<String>,
}

impl FittedValues {
    fn new(values: impl Iterator<Item = Scalar>) -> Self {
        let mut fitted = Self { range: None, categories: HashSet::new() };
        for value in values {
            if let Scalar::Category(name) = &value {
                if !fitted.categories.contains(&**name) {
                    fitted.categories.insert(name.to_string());
                }
                continue;
            }
            let [least, greatest] =
                fitted.range.get_or_insert_with(|| [value.clone(), value.clone()]);
            if value.total_cmp(least).is_lt() {
                *least = value;
            } else if value.total_cmp(greatest).is_gt() {
                *greatest = value;
            }
        }
        fitted
    }

    fn has(&self, value: &Scalar) -> bool {
        match (value, &self.range) {
            (Scalar::Category(name), _) => self.categories.contains(&**name),
            (_, Some([least, greatest])) => {
                value.total_cmp(least).is_ge() && value.total_cmp(greatest).is_le()
            }
            (_, None) => false,
        }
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

/// Warns once of all rows that have `problem`. `is_affected` has an entry for each row.
fn warn_of_rows(table: &CsvTable, problem: &str, is_affected: impl Iterator<Item = bool>) {
    let mut rows = is_affected.enumerate().filter(|(_, is_affected)| *is_affected);
    if let Some((first, _)) = rows.next() {
        let rows = count(1 + rows.count() as u64, "row");
        let line = table.line(first);
        warn(format_args!("{}: {problem} in {rows}, first in line {line}", table.name));
    }
}
