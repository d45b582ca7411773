//! The target and the features that are chosen from a table, without its incomplete rows.

use anyhow::{Result, ensure};
use rayon::prelude::*;
use seffer_gp as gp;
use seffer_model::units::count;
use seffer_model::{Binary, Expr};
use seffer_proto::Scalar;

use super::benchmark::Export;
use super::csv_table::{Column, ColumnType, CsvTable};
pub(super) use super::series::{Series, evaluate};
use super::{Args, Remarks, features, quoted_names};

pub(super) struct Dataset {
    pub target: Series,
    /// The fields of a list follow its length.
    features: Vec<Series>,
    pub export: Export,
    /// How many rows were left out because they lack a cell.
    pub rows_left_out: usize,
    pub remarks: Remarks,
}

impl Dataset {
    pub(super) fn read(args: &Args) -> Result<Self> {
        let mut table = CsvTable::read(&args.table, &[&args.target], args.decimal)?;
        let mut remarks = Remarks::default();
        if let Some(line) = table.remove_totals() {
            remarks.warnings.push(format!("left out the totals in line {line}"));
        }
        let target = match table.list_by_header(&args.target) {
            Some(list) if !table.has_column(&args.target) => list.first_column().index,
            _ => table.column(&args.target)?.index,
        };
        let export = Export::prepare(&mut table, target, args, &mut remarks);
        let target = table.column_at(target);
        let mut features =
            features::parse_with_target(&table, target, &export, args, &mut remarks)?;
        let target = features.pop().expect("the target comes last");
        let iterations = export.iterations;

        let mut data = Self { target, features, export, rows_left_out: 0, remarks };
        data.describe_units();
        if let Some(iterations) = iterations {
            data.divide_target(table.column_at(iterations))?;
        }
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
        let scalars = self.features.par_iter().filter(|feature| !feature.is_field());
        let columns = scalars.map(Series::to_feature).collect();
        let lists = self.features.iter().filter_map(|length| self.list_with_length(length));
        // The name seeds the search, so it must not depend on how the user spells anything.
        Ok(gp::Table::new("fit", columns, self.target.values())?.with_lists(lists.collect())?)
    }

    /// The list of which `length` is the length, if it is one and its elements have any field.
    fn list_with_length(&self, length: &Series) -> Option<gp::List> {
        let path = length.list();
        if path.is_none() || length.is_field() {
            return None;
        }
        let is_field = |it: &&Series| it.is_field() && it.list() == path && !it.cells.is_empty();
        let columns: Vec<_> =
            self.features.iter().filter(is_field).map(Series::to_feature).collect();
        let lengths = length.cells.iter().map(|cell| cell.number() as usize).collect();
        (!columns.is_empty()).then_some(gp::List { lengths, columns })
    }

    /// The features that `expr` reads.
    pub(super) fn features_read_by(&self, expr: &Expr) -> Vec<&Series> {
        let variables = expr.variables();
        self.features.iter().filter(|feature| variables.iter().any(|v| feature.is(v))).collect()
    }

    fn describe_units(&mut self) {
        for series in [&self.target].into_iter().chain(&self.features) {
            self.remarks.notes.extend(series.scale.as_ref().map(|it| it.describe(&series.name)));
        }
    }

    /// Makes a target that is the total over some iterations into the share of each.
    fn divide_target(&mut self, iterations: Column) -> Result<()> {
        if self.target.kind != ColumnType::Number {
            return Ok(());
        }
        let iterations = Series::of_column(iterations, ColumnType::Number, None)?;
        for (total, count) in self.target.cells.iter_mut().zip(&iterations.cells) {
            let share = total.number() / count.number();
            let is_known = total.is_number() && share.is_finite();
            *total = if is_known { Scalar::Number(share) } else { Scalar::Unset };
        }
        let Series { name, source, .. } = &mut self.target;
        self.remarks.notes.push(format!(
            "`{name}` is a total, and is divided by `{0}`; to fit the total, name `{0}` in --columns",
            iterations.name
        ));
        *name = format!("{name} / {}", iterations.name);
        *source = Expr::binary(Binary::Div, source.clone(), iterations.source);
        Ok(())
    }

    /// Drops mostly empty columns, such as one of remarks, which would make most rows incomplete.
    fn drop_sparse_features(&mut self) {
        let is_sparse =
            |series: &mut Series| 2 * series.missing_rows().count() > series.row_count();
        let sparse: Vec<_> = self.features.extract_if(.., is_sparse).collect();
        if !sparse.is_empty() {
            let names = quoted_names(sparse.iter().map(|series| &*series.name));
            let whose = if sparse.len() == 1 { "its" } else { "their" };
            let warning = format!("left out {names}, as most of {whose} cells are missing");
            self.remarks.warnings.push(warning);
        }
    }

    fn drop_incomplete_rows(&mut self, table: &CsvTable) {
        let mut is_complete = vec![true; self.rows()];
        for row in self.features.iter().chain([&self.target]).flat_map(Series::missing_rows) {
            is_complete[row] = false;
        }
        let Some(first) = is_complete.iter().position(|complete| !complete) else { return };
        for series in self.features.iter_mut().chain([&mut self.target]) {
            series.retain_rows(&is_complete);
        }
        self.rows_left_out = is_complete.len() - self.rows();
        let rows = count(self.rows_left_out as u64, "row");
        let line = table.line(first);
        let warning = format!("left out {rows} with missing cells, the first in line {line}");
        self.remarks.warnings.push(warning);
    }
}
