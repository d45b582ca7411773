//! The engine's input: a target, and the features that might explain it.

use seffer_model::Expr;
use seffer_proto::{Name, Scalar};

/// The cells of a column or target, one per row.
#[derive(Clone, Debug, PartialEq)]
pub enum Values {
    /// Numbers.
    Numbers(Vec<f64>),
    /// Whole numbers, of which some may be too large for a float. They are compared, copied and
    /// subtracted exactly.
    Integers(Vec<i128>),
    /// Bool values.
    Flags(Vec<bool>),
    /// Names from a small set.
    Categories(Vec<Name>),
    /// The fingerprints of strings, with 0 for an empty one. [`fit`](crate::fit) only copies them,
    /// counts the distinct ones and compares them with each other.
    Fingerprints(Vec<i128>),
}

/// One feature: a column that a formula may read.
#[derive(Clone, Debug)]
pub struct Column {
    /// How a formula reads it.
    pub source: Expr,
    /// One for each row.
    pub values: Values,
    /// See [`Column::identifier`].
    pub identifier: bool,
    /// The bits that it costs to read, beyond those that tell it from the table's other columns.
    pub extra_bits: f64,
}

/// A list that each row has, with the columns of its elements.
#[derive(Clone, Debug)]
pub struct List {
    /// The number of elements in each row.
    pub lengths: Vec<usize>,
    /// Each has a cell for every element: first those of the first row, then those of the second.
    /// Its source reads one element, as `items[].price` does.
    pub columns: Vec<Column>,
}

/// A target and the columns that might explain it. Earlier columns are preferred to later ones.
#[derive(Clone, Debug)]
pub struct Table {
    pub(crate) name: String,
    pub(crate) columns: Vec<Column>,
    pub(crate) lists: Vec<List>,
    pub(crate) target: Values,
    pub(crate) weights: Vec<f64>,
    pub(crate) groups: Vec<u32>,
    pub(crate) measured: bool,
}

/// Observations that make no table.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("table `{table}`: {cause}")]
pub struct TableError {
    table: String,
    cause: String,
}

impl Values {
    /// The cells for values of one type, which is that of the first.
    pub fn of(values: &[Scalar]) -> Self {
        let name = |value: &Scalar| match value {
            Scalar::Category(name) => name.clone(),
            _ => "".into(),
        };
        match values.first() {
            Some(Scalar::Bool(_)) => Self::Flags(values.iter().map(Scalar::is_true).collect()),
            Some(Scalar::Category(_)) => Self::Categories(values.iter().map(name).collect()),
            _ if values.iter().any(Scalar::is_fingerprint) => {
                Self::Fingerprints(values.iter().map(|it| it.integer().unwrap_or(0)).collect())
            }
            _ if values.iter().any(|value| matches!(value, Scalar::Integer(_)))
                && let Some(integers) = values.iter().map(Scalar::integer).collect() =>
            {
                Self::Integers(integers)
            }
            _ => Self::Numbers(values.iter().map(Scalar::number).collect()),
        }
    }

    pub(crate) fn scalar(&self, row: usize) -> Scalar {
        match self {
            Self::Numbers(cells) => Scalar::Number(cells[row]),
            Self::Integers(cells) | Self::Fingerprints(cells) => Scalar::from_integer(cells[row]),
            Self::Flags(cells) => Scalar::Bool(cells[row]),
            Self::Categories(cells) => Scalar::Category(cells[row].clone()),
        }
    }

    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Numbers(cells) => cells.len(),
            Self::Integers(cells) | Self::Fingerprints(cells) => cells.len(),
            Self::Flags(cells) => cells.len(),
            Self::Categories(cells) => cells.len(),
        }
    }

    pub(crate) fn first_undefined(&self) -> Option<usize> {
        let Self::Numbers(cells) = self else { return None };
        cells.iter().position(|cell| !cell.is_finite())
    }
}

impl Column {
    /// A column that formulas write as `source`. One with a non-finite cell is never used.
    pub fn new(source: Expr, values: Values) -> Self {
        Self { source, values, identifier: false, extra_bits: 0.0 }
    }

    /// Marks an id, counter or timestamp. It may be copied, subtracted, or compared for equality
    /// with another column, but is never scaled, fitted or given a threshold. Categories that are
    /// marked so are never named.
    #[must_use]
    pub fn identifier(self) -> Self {
        Self { identifier: true, ..self }
    }
}

impl Table {
    /// A table whose `name` goes into the seed of its search.
    ///
    /// # Errors
    /// If there is no row, a target is not finite, or a column has another length than the target.
    pub fn new(
        name: impl Into<String>,
        columns: Vec<Column>,
        target: Values,
    ) -> Result<Self, TableError> {
        let rows = target.len();
        let table = Self {
            name: name.into(),
            columns,
            lists: Vec::new(),
            target,
            weights: vec![1.0; rows],
            groups: (0..).take(rows).collect(),
            measured: false,
        };
        if rows == 0 {
            return Err(table.error("there are no rows".into()));
        }
        if let Some(row) = table.target.first_undefined() {
            return Err(table.error(format!("the target in row {} is not finite", row + 1)));
        }
        for column in &table.columns {
            table.check_length(column.values.len(), || format!("column `{}`", column.source))?;
        }
        Ok(table)
    }

    /// Adds lists, which formulas read through aggregates such as `max(items[].price)`.
    ///
    /// # Errors
    /// Unless each list has a length per row, and each of its columns a cell per element.
    pub fn with_lists(self, lists: Vec<List>) -> Result<Self, TableError> {
        for list in &lists {
            self.check_length(list.lengths.len(), || "a list".into())?;
            let elements: usize = list.lengths.iter().sum();
            if let Some(column) = list.columns.iter().find(|c| c.values.len() != elements) {
                let (source, cells) = (&column.source, column.values.len());
                let cause = format!("`{source}` has {cells} cells for {elements} elements");
                return Err(self.error(cause));
            }
        }
        Ok(Self { lists, ..self })
    }

    /// Says how many observations each row stands for. Weights decide probabilities and
    /// distributions; as evidence for a formula, a row counts once whatever its weight.
    ///
    /// # Errors
    /// Unless there is a finite, non-negative weight per row, and one of them is positive.
    pub fn with_weights(self, weights: Vec<f64>) -> Result<Self, TableError> {
        self.check_length(weights.len(), || "the list of weights".into())?;
        let total: f64 = weights.iter().sum();
        if weights.iter().any(|weight| *weight < 0.0) || !total.is_normal() {
            return Err(self.error("weights must be finite, not negative and not all 0".into()));
        }
        Ok(Self { weights, ..self })
    }

    /// Says which rows come from one execution. They are held out together, and count for less
    /// the more their targets agree.
    ///
    /// # Errors
    /// Unless there is a group per row.
    pub fn with_groups(self, groups: Vec<u32>) -> Result<Self, TableError> {
        self.check_length(groups.len(), || "the list of groups".into())?;
        Ok(Self { groups, ..self })
    }

    /// Marks the target as a clock reading, which no formula gives exactly.
    #[must_use]
    pub fn measured(self) -> Self {
        Self { measured: true, ..self }
    }

    fn check_length(&self, length: usize, what: impl Fn() -> String) -> Result<(), TableError> {
        let rows = self.target.len();
        if length == rows {
            return Ok(());
        }
        Err(self.error(format!("{} has {length} rows, but the target has {rows}", what())))
    }

    fn error(&self, cause: String) -> TableError {
        TableError { table: self.name.clone(), cause }
    }
}
