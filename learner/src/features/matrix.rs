//! The evaluated features of a table, in the form that the formula engine takes.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::OnceLock;

use seffer_gp::{Column, Table, Values};
use seffer_model::Rule;
use seffer_proto::Scalar;

use super::screening::Screening;
use super::{Feature, Row, ValueKind, hash, pick};

/// The values of a table's features in some of its rows.
#[derive(Clone, Debug)]
pub(super) struct FeatureMatrix {
    /// The index of each of these rows in the table.
    pub(super) indices: Vec<usize>,
    /// The features that vary, with their values.
    pub(super) columns: Vec<(Feature, Vec<Scalar>)>,
    digest: OnceLock<u64>,
    screening: OnceLock<Screening>,
}

impl FeatureMatrix {
    pub(super) fn new(indices: Vec<usize>, columns: Vec<(Feature, Vec<Scalar>)>) -> Self {
        Self { indices, columns, digest: OnceLock::new(), screening: OnceLock::new() }
    }

    /// Keeps the rows whose positions in this matrix are `wanted`.
    pub(super) fn select(&self, wanted: impl Fn(usize) -> bool) -> Self {
        let kept: Vec<usize> = (0..self.indices.len()).filter(|&at| wanted(at)).collect();
        let columns =
            self.columns.iter().map(|(feature, values)| (feature.clone(), pick(values, &kept)));
        Self::new(pick(&self.indices, &kept), columns.collect())
    }

    /// The positions of the columns that `rule` reads.
    pub(super) fn features_read_by(&self, rule: &Rule) -> Vec<usize> {
        let parts = rule.expr().map(|expr| expr.subexpressions()).unwrap_or_default();
        (0..self.columns.len()).filter(|&at| parts.contains(&&self.columns[at].0.source)).collect()
    }

    pub(super) fn screening(&self) -> &Screening {
        self.screening.get_or_init(|| Screening::new(&self.columns, self.indices.len()))
    }

    /// The engine's table. `rows` and `target` cover the whole feature table.
    pub(super) fn for_engine(&self, name: &str, rows: &[Row], target: &[Scalar]) -> Option<Table> {
        let columns = self.columns.iter().map(|(feature, values)| Column {
            identifier: feature.kind == ValueKind::Identifier,
            extra_bits: feature.extra_bits,
            ..Column::new(feature.source.clone(), Values::of(values))
        });
        let rows = || self.indices.iter().map(|&index| &rows[index]);
        let target = Values::of(&pick(target, &self.indices));
        let table = Table::new(name, columns.collect(), target).ok()?;
        let table = table.with_weights(rows().map(|row| row.weight).collect()).ok()?;
        table.with_groups(rows().map(|row| row.execution).collect()).ok()
    }

    /// A cache key, which is equal for tables that differ at most in the names of their columns.
    pub(super) fn digest(&self, rows: &[Row], target: &[Scalar]) -> u64 {
        let mut hasher = DefaultHasher::new();
        let columns = self.digest.get_or_init(|| hash(self.columns.iter().flat_map(|(_, v)| v)));
        (columns, hash(target)).hash(&mut hasher);
        for row in rows {
            (row.execution, row.certain).hash(&mut hasher);
        }
        hasher.finish()
    }
}
