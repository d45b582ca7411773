//! The complete rows of the chosen columns.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use seffer_gp::{Column, Table};
use seffer_model::units::count;
use seffer_model::{Expr, Rule};
use seffer_proto::{Scalar, Variable};

use super::Args;
use super::sheet::{Cells, Kind, Sheet};

const MAX_COLUMNS: usize = 1000;

pub(super) struct Data {
    pub target: Series,
    pub inputs: Vec<Series>,
    /// How many rows lack a cell.
    pub left_out: usize,
    pub warnings: Vec<String>,
    /// As many as `--threads` allows.
    pub threads: Arc<ThreadPool>,
}

/// A column with its name.
pub(super) struct Series {
    pub name: String,
    /// How formulas write it.
    pub source: Expr,
    pub kind: Kind,
    pub cells: Cells,
}

impl Data {
    pub(super) fn read(args: &Args) -> Result<Self> {
        let threads = ThreadPoolBuilder::new().num_threads(args.threads.map_or(0, usize::from));
        let threads = Arc::new(threads.build().context("cannot start the threads")?);
        threads.install(|| Self::read_on(Arc::clone(&threads), args))
    }

    fn read_on(threads: Arc<ThreadPool>, args: &Args) -> Result<Self> {
        let mut sheet = Sheet::read(&args.table, Some(&args.target), args.decimal)?;
        let totals = sheet.remove_totals();
        let mut warnings: Vec<_> =
            totals.iter().map(|line| format!("left out the totals in line {line}")).collect();
        let target = sheet.find(&args.target)?;
        let categories: Vec<_> =
            args.categories.iter().map(|name| sheet.find(name)).collect::<Result<_>>()?;
        let with_kind = |column: usize| {
            let (name, told) = (sheet.header.cell(column), categories.contains(&column));
            let kind = if told { Kind::Category } else { sheet.kind(column) };
            if let Some(cell) =
                (kind == Kind::Category && !told).then(|| sheet.quantity(column)).flatten()
            {
                ensure!(
                    column != target,
                    "{}, column `{name}`: {cell} is not a number; remove the units, or name the \
                     column in --categories",
                    sheet.name
                );
                warnings.push(format!("`{name}` is read as categories, as {cell} is no number"));
            }
            Ok((column, kind))
        };
        let inputs = input_columns(&sheet, target, &args.columns)?;
        let wanted: Vec<_> =
            inputs.into_iter().chain([target]).map(with_kind).collect::<Result<_>>()?;
        let mut inputs: Vec<_> = (wanted.iter().zip(sheet.columns(&wanted)?))
            .map(|(&(column, kind), cells)| Series::new(sheet.header.cell(column), kind, cells))
            .collect();
        let target = inputs.pop().expect("the target was read last");
        let mut data = Self { target, inputs, left_out: 0, warnings, threads };
        if args.columns.is_empty() {
            data.drop_sparse_inputs();
        }
        data.drop_incomplete_rows(&sheet);
        ensure!(data.rows() > 0, "{}: no row has a value in every column used", sheet.name);
        Ok(data)
    }

    pub(super) fn rows(&self) -> usize {
        self.target.cells.len()
    }

    /// The table for the engine. Its name is fixed, so that no spelling changes the search.
    pub(super) fn table(&self) -> Result<Table> {
        let column = |input: &Series| Column::new(input.source.clone(), input.cells.values());
        let columns = self.threads.install(|| self.inputs.par_iter().map(column).collect());
        Ok(Table::new("fit", columns, self.target.cells.values())?)
    }

    /// The inputs that `expr` reads.
    pub(super) fn read_by(&self, expr: &Expr) -> Vec<&Series> {
        let variables = expr.variables();
        self.inputs.iter().filter(|input| variables.iter().any(|v| input.is(v))).collect()
    }

    /// A column of remarks would otherwise take most rows with it.
    fn drop_sparse_inputs(&mut self) {
        let is_sparse = |input: &mut Series| 2 * input.cells.missing().count() > input.cells.len();
        for Series { name, .. } in self.inputs.extract_if(.., is_sparse) {
            self.warnings.push(format!("left out `{name}`, as most of its cells are missing"));
        }
    }

    fn drop_incomplete_rows(&mut self, sheet: &Sheet) {
        let mut complete = vec![true; self.rows()];
        for series in self.inputs.iter().chain([&self.target]) {
            series.cells.missing().for_each(|row| complete[row] = false);
        }
        let Some(first) = complete.iter().position(|complete| !complete) else { return };
        for series in self.inputs.iter_mut().chain([&mut self.target]) {
            series.cells.retain(&complete);
        }
        self.left_out = complete.len() - self.rows();
        let (rows, line) = (count(self.left_out as u64, "row"), sheet.rows.row(first).line);
        self.warnings.push(format!("left out {rows} with missing cells, the first in line {line}"));
    }
}

/// The columns in `wanted`, or else all that have a name.
fn input_columns(sheet: &Sheet, target: usize, wanted: &[String]) -> Result<Vec<usize>> {
    let mut names: Vec<_> = wanted.iter().map(String::as_str).collect();
    if names.is_empty() {
        let others = sheet.header.cells().enumerate().filter(|(at, _)| *at != target);
        names.extend(others.map(|(_, name)| name).filter(|name| !name.is_empty()));
    }
    let file = &sheet.name;
    ensure!(
        !names.is_empty(),
        "{file} has no column but the target; separate cells by commas, semicolons or tabs"
    );
    ensure!(
        names.len() <= MAX_COLUMNS,
        "{file} has more than {MAX_COLUMNS} inputs; choose some with --columns"
    );
    let columns: Vec<_> = names.iter().map(|name| sheet.find(name)).collect::<Result<_>>()?;
    ensure!(!columns.contains(&target), "the target cannot be an input; take it out of --columns");
    Ok(columns)
}

impl Series {
    pub(super) fn new(name: &str, kind: Kind, cells: Cells) -> Self {
        Self { name: name.to_owned(), source: Expr::named(name), kind, cells }
    }

    fn is(&self, variable: &Variable) -> bool {
        matches!(&self.source, Expr::Variable(own) if own == variable)
    }
}

/// The value of `expr` in one row of `inputs`.
pub(super) fn evaluate(expr: &Expr, inputs: &[&Series], row: usize) -> Scalar {
    expr.evaluate(&|variable: &Variable| {
        let input = inputs.iter().find(|input| input.is(variable));
        input.map_or(Scalar::Unset, |input| input.cells.scalar(row))
    })
}

/// The expression of a rule. Where nothing explains the target, it is the median or the mode.
pub(super) fn expression(rule: &Rule) -> Expr {
    let Rule::Random(values) = rule else {
        return rule.expr().cloned().unwrap_or(Expr::Number(0.0));
    };
    let commonest = values.outcomes().iter().max_by(|a, b| a.1.total_cmp(&b.1));
    match commonest {
        Some((name @ Scalar::Category(_), _)) => name.clone().into(),
        _ => match *values.quantile(0.5) {
            // A summary's value is a mean of neighbours, with digits that no row had.
            Scalar::Number(median) if median.fract() != 0.0 => {
                Expr::Number(format!("{median:.4e}").parse().unwrap_or(median))
            }
            ref other => other.clone().into(),
        },
    }
}
