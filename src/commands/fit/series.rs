//! Parsed columns, and the value of a formula in one of their rows.

use std::ops::Range;

use anyhow::Result;
use seffer_gp::{self as gp, Row, Values};
use seffer_model::units::count;
use seffer_model::{Expr, ValueType};
use seffer_proto::{Aspect, Path, Scalar, Variable};

use super::Remarks;
use super::csv_table::{Column, ColumnType, ListField, ListTable, Parsed, Scale};

/// A parsed column, or one field of the elements of a list.
pub(super) struct Series {
    pub name: String,
    /// The expression by which a formula reads it.
    pub source: Expr,
    pub kind: ColumnType,
    /// One for each row, or for each element. A missing cell is [`Scalar::Unset`].
    pub cells: Vec<Scalar>,
    /// The unit of the numbers, if they were written with units.
    pub scale: Option<Scale>,
    /// For a field: where the elements of each row start, and where the last ones end.
    starts: Option<Vec<usize>>,
}

impl Series {
    /// Parses `column`. Its numbers are converted to `scale`, if one is given.
    pub(super) fn of_column(
        column: Column,
        kind: ColumnType,
        scale: Option<&Scale>,
    ) -> Result<Self> {
        let Parsed { cells, scale } = column.parse(kind, scale)?;
        let name = column.name;
        Ok(Self { name: name.into(), source: Expr::named(name), kind, cells, scale, starts: None })
    }

    /// The number of elements that `list` has in each row.
    pub(super) fn of_lengths(list: &ListTable, path: Path) -> Self {
        let variable = Variable::new(path, Aspect::Len);
        Self {
            name: variable.to_string(),
            source: variable.into(),
            kind: ColumnType::Number,
            cells: list.lengths.clone(),
            scale: None,
            starts: None,
        }
    }

    /// Parses a field of `list`. Where it is not set, it has the default of its type, as in a message.
    pub(super) fn of_field(
        list: &ListTable,
        field: &ListField,
        kind: ColumnType,
        scale: Option<&Scale>,
        remarks: &mut Remarks,
    ) -> Result<Self> {
        let mut series = Self::of_column(field.column, kind, scale)?;
        series.source = field.variable.clone().into();
        series.starts = Some(list.starts.clone());
        let default = default_of(kind);
        for &element in field.unset {
            series.cells[element] = default.clone();
        }
        if let Some(&first) = field.unset.first() {
            remarks.warnings.push(format!(
                "`{}` counts as {} in {} without it, the first in line {}",
                series.name,
                Expr::from(default),
                count(field.unset.len() as u64, "element"),
                list.line(first)
            ));
        }
        Ok(series)
    }

    pub(super) fn unit(&self) -> Option<&str> {
        self.scale.as_ref().map(|scale| &*scale.unit).filter(|unit| !unit.is_empty())
    }

    pub(super) fn variable(&self) -> Option<&Variable> {
        if let Expr::Variable(variable) = &self.source { Some(variable) } else { None }
    }

    pub(super) fn is(&self, variable: &Variable) -> bool {
        self.variable() == Some(variable)
    }

    /// Whether this has a cell for each element of a list, and not for each row.
    pub(super) fn is_field(&self) -> bool {
        self.starts.is_some()
    }

    /// The list whose length or field this is.
    pub(super) fn list(&self) -> Option<Path> {
        let Variable { path, aspect } = self.variable()?;
        match path.lists().next() {
            Some(list) => Some(list.into()),
            None if *aspect == Aspect::Len => Some(path.clone()),
            None => None,
        }
    }

    pub(super) fn row_count(&self) -> usize {
        self.starts.as_ref().map_or(self.cells.len(), |starts| starts.len() - 1)
    }

    fn positions(&self, row: usize) -> Range<usize> {
        self.starts.as_ref().map_or(row..row + 1, |starts| starts[row]..starts[row + 1])
    }

    /// The cell of `row`, or the cells of its elements.
    pub(super) fn row(&self, row: usize) -> &[Scalar] {
        &self.cells[self.positions(row)]
    }

    pub(super) fn is_missing(&self, row: usize) -> bool {
        self.row(row).iter().any(|cell| matches!(cell, Scalar::Unset))
    }

    pub(super) fn missing_rows(&self) -> impl Iterator<Item = usize> {
        (0..self.row_count()).filter(|row| self.is_missing(*row))
    }

    /// Keeps the rows for which `is_kept` has true.
    pub(super) fn retain_rows(&mut self, is_kept: &[bool]) {
        if !self.is_field() {
            let mut is_kept = is_kept.iter();
            self.cells.retain(|_| is_kept.next() == Some(&true));
            return;
        }
        let mut cells = Vec::new();
        let mut starts = vec![0];
        for row in (0..self.row_count()).filter(|row| is_kept[*row]) {
            cells.extend_from_slice(self.row(row));
            starts.push(cells.len());
        }
        self.cells = cells;
        self.starts = Some(starts);
    }

    pub(super) fn values(&self) -> Values {
        // The search treats large integers exactly, even where floats happen to hold all of them.
        if self.cells.iter().any(|cell| cell.number().abs() >= Scalar::FLOAT_INTEGERS)
            && let Some(integers) = self.cells.iter().map(Scalar::integer).collect()
        {
            return Values::Integers(integers);
        }
        Values::of(&self.cells)
    }

    pub(super) fn to_feature(&self) -> gp::Column {
        gp::Column::new(self.source.clone(), self.values())
    }
}

fn default_of(kind: ColumnType) -> Scalar {
    match kind {
        ColumnType::Number => Scalar::Number(0.0),
        ColumnType::Flag => Scalar::Bool(false),
        ColumnType::Category => Scalar::Category("".into()),
    }
}

/// The value of `expr` in one row of `features`.
pub(super) fn evaluate(expr: &Expr, features: &[&Series], row: usize) -> Scalar {
    let find = |variable: &Variable| features.iter().find(|feature| feature.is(variable));
    if !features.iter().any(|feature| feature.is_field()) {
        // This is several times faster than the way through the interpreter of lists.
        let read =
            |variable: &Variable| find(variable).map_or(Scalar::Unset, |it| it.cells[row].clone());
        return expr.evaluate(&read);
    }
    let value = SeriesRow { features, row }.evaluate(expr);
    if value != Scalar::Unset {
        return value;
    }
    // The `first` or `last` of no elements is the default of its type.
    let type_of = |variable: &Variable| match find(variable).map(|feature| feature.kind) {
        Some(ColumnType::Flag) => Ok(ValueType::Flag),
        Some(ColumnType::Category) => Ok(ValueType::Category),
        _ => Ok(ValueType::Number),
    };
    if ValueType::Category.check(expr, &type_of).is_ok() {
        default_of(ColumnType::Category)
    } else if ValueType::Flag.check(expr, &type_of).is_ok() {
        default_of(ColumnType::Flag)
    } else {
        default_of(ColumnType::Number)
    }
}

struct SeriesRow<'a> {
    features: &'a [&'a Series],
    row: usize,
}

impl Row for SeriesRow<'_> {
    fn cell(&self, source: &Expr) -> Option<Scalar> {
        let feature = self.features.iter().find(|it| !it.is_field() && it.source == *source)?;
        Some(feature.cells[self.row].clone())
    }

    fn elements(&self, source: &Expr) -> Option<Vec<Scalar>> {
        let feature = self.features.iter().find(|it| it.is_field() && it.source == *source)?;
        Some(feature.row(self.row).to_vec())
    }
}

#[test]
fn formulas_read_the_lists_of_their_own_row() {
    use super::csv_table::CsvTable;

    let file = tempfile::NamedTempFile::new().unwrap();
    let text = "items[].price,items[].kind,limit\n5;40;7,a;b;b,6\n,,6\n9007199254740993,c,0\n";
    std::fs::write(&file, text).unwrap();
    let table = CsvTable::read(file.path(), &[], None).unwrap();
    let list = table.list("items").unwrap().read(&Path::named("items"), &[]).unwrap();
    let mut series = vec![Series::of_column(table.column_at(2), ColumnType::Number, None).unwrap()];
    for field in list.fields() {
        let kind = field.column.infer_type();
        series.push(Series::of_field(&list, &field, kind, None, &mut Remarks::default()).unwrap());
    }
    let features: Vec<_> = series.iter().collect();
    for (formula, expected) in [
        ("count(items[].price > limit)", ["2", "0", "1"]),
        ("max(items[].price where items[].kind != \"b\")", ["5", "0", "9007199254740993"]),
        ("first(items[].price) + limit", ["11", "6", "9007199254740993"]),
        ("last(items[].kind)", ["\"b\"", "\"\"", "\"c\""]),
        ("first(items[].price > limit)", ["false", "false", "true"]),
    ] {
        let expr = formula.parse().unwrap();
        let values = [0, 1, 2].map(|row| Expr::from(evaluate(&expr, &features, row)).to_string());
        assert_eq!(values, expected, "{formula}");
    }
}
