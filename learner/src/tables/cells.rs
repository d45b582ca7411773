//! The values of a sheet's inputs, read once.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::OnceLock;

use seffer_model::Rule;
use seffer_proto::Scalar;

use super::screen::Screen;
use super::sheet::pick;
use super::{Input, Kind, Sheet};
use seffer_gp::{Column, Table, Values};

/// The values of a sheet's inputs in some of its rows.
#[derive(Clone, Debug)]
pub(super) struct Cells {
    pub(super) rows: Vec<usize>,
    /// Only those that vary.
    pub(super) columns: Vec<(Input, Vec<Scalar>)>,
    digest: OnceLock<u64>,
    screen: OnceLock<Screen>,
}

impl Cells {
    pub(super) fn new(rows: Vec<usize>, columns: Vec<(Input, Vec<Scalar>)>) -> Self {
        Self { rows, columns, digest: OnceLock::new(), screen: OnceLock::new() }
    }

    /// Those of the rows whose positions here are `wanted`.
    pub(super) fn select(&self, wanted: impl Fn(usize) -> bool) -> Self {
        let kept = Vec::from_iter((0..self.rows.len()).filter(|&at| wanted(at)));
        let columns =
            self.columns.iter().map(|(input, values)| (input.clone(), pick(values, &kept)));
        Self::new(pick(&self.rows, &kept), columns.collect())
    }

    /// The positions of the columns that `rule` reads.
    pub(super) fn read_by(&self, rule: &Rule) -> Vec<usize> {
        let parts = rule.expr().map(|expr| expr.parts()).unwrap_or_default();
        (0..self.columns.len()).filter(|&at| parts.contains(&&self.columns[at].0.source)).collect()
    }

    pub(super) fn screen(&self) -> &Screen {
        self.screen.get_or_init(|| Screen::new(self))
    }

    /// `target` has a value for every row of `sheet`.
    pub(super) fn table(&self, name: &str, sheet: &Sheet, target: &[Scalar]) -> Option<Table> {
        let columns = self.columns.iter().map(|(input, values)| Column {
            identifier: input.kind == Kind::Identifier,
            extra_bits: input.extra_bits,
            ..Column::new(input.source.clone(), Values::of(values))
        });
        let points = || self.rows.iter().map(|&row| &sheet.points[row]);
        let target = Values::of(&pick(target, &self.rows));
        let table = Table::new(name, columns.collect(), target).ok()?;
        let table = table.with_weights(points().map(|point| point.weight).collect()).ok()?;
        table.with_groups(points().map(|point| point.execution).collect()).ok()
    }

    /// Equal for tables that differ in their columns' names at most.
    pub(super) fn digest(&self, sheet: &Sheet, target: &[Scalar]) -> u64 {
        let mut hasher = DefaultHasher::new();
        let columns = self.digest.get_or_init(|| hash(self.columns.iter().flat_map(|(_, v)| v)));
        (columns, hash(target)).hash(&mut hasher);
        sheet.points.iter().for_each(|point| (point.execution, point.certain).hash(&mut hasher));
        hasher.finish()
    }
}

/// The same for the same values in the same order.
pub(super) fn hash<'v>(values: impl IntoIterator<Item = &'v Scalar>) -> u64 {
    let mut hasher = DefaultHasher::new();
    for value in values {
        match value {
            Scalar::Category(name) => name.hash(&mut hasher),
            Scalar::Integer(integer) => integer.get().hash(&mut hasher),
            other => (other.number().to_bits() ^ u64::from(other.is_true())).hash(&mut hasher),
        }
    }
    hasher.finish()
}
