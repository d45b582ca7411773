//! Checks a formula against the table's own integers, as a model would evaluate it.

use seffer_model::Expr;
use seffer_proto::Scalar;

use crate::{Column, Row, Table};

/// A target that is not whole may be off by this share.
const TOLERANCE: f64 = 1e-9;

/// Whether `expr` gives the target in every row of `table`.
pub(super) fn holds(expr: &Expr, table: &Table) -> bool {
    let features = FeaturesRead::new(expr, table);
    (0..table.target.len()).all(|row| {
        let predicted = TableRow { features: &features, row }.evaluate(expr);
        let observed = table.target.scalar(row);
        if observed.is_number() && observed.integer().is_none() {
            (predicted.number() / observed.number() - 1.0).abs() < TOLERANCE
        } else {
            predicted.loosely_equals(&observed)
        }
    })
}

/// The features of a table that one formula reads.
struct FeaturesRead<'t> {
    columns: Vec<&'t Column>,
    list_columns: Vec<ListColumn<'t>>,
}

struct ListColumn<'t> {
    column: &'t Column,
    /// Where the elements of each row start, and where the last ones end.
    starts: Vec<usize>,
}

impl<'t> FeaturesRead<'t> {
    fn new(expr: &Expr, table: &'t Table) -> Self {
        let parts = expr.subexpressions();
        let is_read = |column: &&Column| parts.contains(&&column.source);
        let mut list_columns = Vec::new();
        for list in &table.lists {
            let mut starts = vec![0];
            for (row, length) in list.lengths.iter().enumerate() {
                starts.push(starts[row] + length);
            }
            for column in list.columns.iter().filter(is_read) {
                list_columns.push(ListColumn { column, starts: starts.clone() });
            }
        }
        Self { columns: table.columns.iter().filter(is_read).collect(), list_columns }
    }
}

struct TableRow<'t> {
    features: &'t FeaturesRead<'t>,
    row: usize,
}

impl Row for TableRow<'_> {
    fn cell(&self, source: &Expr) -> Option<Scalar> {
        let column = self.features.columns.iter().find(|column| column.source == *source)?;
        Some(column.values.scalar(self.row))
    }

    fn elements(&self, source: &Expr) -> Option<Vec<Scalar>> {
        let mut list_columns = self.features.list_columns.iter();
        let ListColumn { column, starts } = list_columns.find(|it| it.column.source == *source)?;
        let elements = starts[self.row]..starts[self.row + 1];
        Some(elements.map(|element| column.values.scalar(element)).collect())
    }
}
