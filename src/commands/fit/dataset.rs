//! The target and the features that are chosen from a table, without its incomplete rows.

use anyhow::{Result, ensure};
use rayon::prelude::*;
use seffer_gp::{self as gp, Values};
use seffer_model::Expr;
use seffer_model::units::count;
use seffer_proto::{Scalar, Variable};

use super::Args;
use super::csv_table::{Column, ColumnType, CsvTable};

const MAX_FEATURES: usize = 1000;

pub(super) struct Dataset {
    pub target: Series,
    features: Vec<Series>,
    /// How many rows were left out because they lack a cell.
    pub rows_left_out: usize,
    pub warnings: Vec<String>,
}

/// A parsed column.
pub(super) struct Series {
    pub name: String,
    /// The variable by which a formula reads this column.
    pub source: Expr,
    pub kind: ColumnType,
    pub cells: Vec<Scalar>,
}

impl Dataset {
    pub(super) fn read(args: &Args) -> Result<Self> {
        let mut table = CsvTable::read(&args.table, Some(&args.target), args.decimal)?;
        let mut warnings = Vec::new();
        if let Some(line) = table.remove_totals() {
            warnings.push(format!("left out the totals in line {line}"));
        }
        let target = table.column(&args.target)?;
        let categories = args.categories.iter().map(|name| Ok(table.column(name)?.index));
        let categories: Vec<_> = categories.collect::<Result<_>>()?;

        let mut columns = Vec::new();
        for column in feature_columns(&table, target, &args.columns)?.into_iter().chain([target]) {
            if categories.contains(&column.index) {
                columns.push((column, ColumnType::Category));
                continue;
            }
            let name = column.name;
            let kind = column.infer_type();
            if kind == ColumnType::Category
                && let Some(cell) = column.example_quantity()
            {
                ensure!(
                    column.index != target.index,
                    "{}, column `{name}`: {cell} is not a number; remove the units, or name the \
                     column in --categories",
                    table.name
                );
                warnings.push(format!("`{name}` is read as categories, as {cell} is not a number"));
            }
            columns.push((column, kind));
        }
        // Collecting in two steps reports the first bad column, whichever thread finishes first.
        let parsed: Vec<_> =
            columns.into_par_iter().map(|(column, kind)| Series::parse(column, kind)).collect();
        let mut features: Vec<_> = parsed.into_iter().collect::<Result<_>>()?;
        let target = features.pop().expect("the target is the last column");

        let mut data = Self { target, features, rows_left_out: 0, warnings };
        if args.columns.is_empty() {
            data.drop_sparse_features();
        }
        data.drop_incomplete_rows(&table);
        ensure!(data.rows() > 0, "{}: no row has a value in every column used", table.name);
        Ok(data)
    }

    pub(super) fn rows(&self) -> usize {
        self.target.cells.len()
    }

    /// The table that the formula search takes.
    pub(super) fn feature_table(&self) -> Result<gp::Table> {
        let column = |feature: &Series| gp::Column::new(feature.source.clone(), feature.values());
        let columns = self.features.par_iter().map(column).collect();
        // The name seeds the search, so it must not depend on how the user spells anything.
        Ok(gp::Table::new("fit", columns, self.target.values())?)
    }

    /// The features that `expr` reads.
    pub(super) fn features_read_by(&self, expr: &Expr) -> Vec<&Series> {
        let variables = expr.variables();
        self.features.iter().filter(|feature| variables.iter().any(|v| feature.is(v))).collect()
    }

    /// Drops mostly empty columns, such as one of remarks, which would make most rows incomplete.
    fn drop_sparse_features(&mut self) {
        let is_sparse =
            |series: &mut Series| 2 * series.missing_rows().count() > series.cells.len();
        for Series { name, .. } in self.features.extract_if(.., is_sparse) {
            self.warnings.push(format!("left out `{name}`, as most of its cells are missing"));
        }
    }

    fn drop_incomplete_rows(&mut self, table: &CsvTable) {
        let mut is_complete = vec![true; self.rows()];
        for row in self.features.iter().chain([&self.target]).flat_map(Series::missing_rows) {
            is_complete[row] = false;
        }
        let Some(first) = is_complete.iter().position(|complete| !complete) else { return };
        for series in self.features.iter_mut().chain([&mut self.target]) {
            let mut is_complete = is_complete.iter();
            series.cells.retain(|_| is_complete.next() == Some(&true));
        }
        self.rows_left_out = is_complete.len() - self.rows();
        let rows = count(self.rows_left_out as u64, "row");
        let line = table.line(first);
        self.warnings.push(format!("left out {rows} with missing cells, the first in line {line}"));
    }
}

/// The columns in `wanted`, or else all columns that have a name, apart from the target.
fn feature_columns<'a>(
    table: &'a CsvTable,
    target: Column,
    wanted: &[String],
) -> Result<Vec<Column<'a>>> {
    let mut names: Vec<_> = wanted.iter().map(String::as_str).collect();
    if names.is_empty() {
        let others = table.columns().filter(|column| column.index != target.index);
        names.extend(others.map(|column| column.name).filter(|name| !name.is_empty()));
    }
    let file = &table.name;
    ensure!(
        !names.is_empty(),
        "{file} has no column but the target; separate cells by commas, semicolons or tabs"
    );
    ensure!(
        names.len() <= MAX_FEATURES,
        "{file} has more than {MAX_FEATURES} features; choose some with --columns"
    );
    let columns: Vec<_> = names.iter().map(|name| table.column(name)).collect::<Result<_>>()?;
    ensure!(
        columns.iter().all(|column| column.index != target.index),
        "the target cannot also be a feature; take it out of --columns"
    );
    Ok(columns)
}

impl Series {
    pub(super) fn parse(column: Column, kind: ColumnType) -> Result<Self> {
        let name = column.name;
        Ok(Self { name: name.into(), source: Expr::named(name), kind, cells: column.parse(kind)? })
    }

    pub(super) fn is(&self, variable: &Variable) -> bool {
        matches!(&self.source, Expr::Variable(own) if own == variable)
    }

    fn missing_rows(&self) -> impl Iterator<Item = usize> {
        (0..self.cells.len()).filter(|row| self.cells[*row] == Scalar::Unset)
    }

    fn values(&self) -> Values {
        // The search treats large integers exactly, even where floats happen to hold all of them.
        if self.cells.iter().any(|cell| cell.number().abs() >= Scalar::FLOAT_INTEGERS)
            && let Some(integers) = self.cells.iter().map(Scalar::integer).collect()
        {
            return Values::Integers(integers);
        }
        Values::of(&self.cells)
    }
}

/// The value of `expr` in one row of `features`.
pub(super) fn evaluate(expr: &Expr, features: &[&Series], row: usize) -> Scalar {
    expr.evaluate(&|variable: &Variable| {
        let feature = features.iter().find(|feature| feature.is(variable));
        feature.map_or(Scalar::Unset, |feature| feature.cells[row].clone())
    })
}
