//! The features and categories that trees refer to by number.

use std::collections::HashMap;

use rayon::prelude::*;
use seffer_model::Expr;
use seffer_proto::Name;

use super::{distinct, evenly_spaced, varies};
use crate::kind::Kind;
use crate::{Column, Table, Values};

/// How many rows are looked at to estimate a column's number of different values.
const PROBE: usize = 128;
/// From so many rows on, columns are copied side by side.
const MANY_ROWS: usize = 50_000;

#[derive(Default)]
pub(crate) struct Catalog {
    pub features: Vec<Feature>,
    pub categories: Vec<Name>,
    /// What it costs to name a category.
    pub category_bits: f64,
    /// See [`Table::programmed`].
    pub programmed: bool,
}

pub(crate) struct Feature {
    pub source: Expr,
    /// Later columns with the same cells.
    pub duplicates: Vec<Expr>,
    pub kind: Kind,
    /// What it costs to name this feature among those of its kind.
    pub bits: f64,
    /// What it costs to name a place between two of its values.
    pub threshold_bits: f64,
}

impl Catalog {
    /// The catalog, the cells of its features, and the target's kind and cells.
    pub(super) fn encode(table: &Table) -> (Self, Vec<Vec<f64>>, Kind, Vec<f64>) {
        let (mut catalog, mut codes) = (Self::default(), HashMap::new());
        catalog.programmed = table.programmed;
        let (target_kind, target) =
            catalog.cells(&table.target, uncoded(&table.target), &mut codes);
        catalog.category_bits = libm::log2(catalog.categories.len() as f64 + 1.0);
        let mut columns: Vec<Vec<f64>> = Vec::new();
        let copy = |column: &Column| {
            column.values.first_undefined().is_none().then(|| uncoded(&column.values))
        };
        let copies: Vec<_> = match target.len() {
            ..MANY_ROWS => table.columns.iter().map(copy).collect(),
            _ => table.columns.par_iter().map(copy).collect(),
        };
        for (column, copy) in table.columns.iter().zip(copies) {
            let Some(copy) = copy else { continue };
            let (kind, cells) = match catalog.cells(&column.values, copy, &mut codes) {
                (Kind::Number, cells) if column.identifier => (Kind::Identifier, cells),
                plain => plain,
            };
            let source = column.source.clone();
            let mut known = catalog.features.iter_mut().zip(&columns);
            if let Some((twin, _)) = known.find(|(a, same)| a.kind == kind && **same == cells) {
                twin.duplicates.push(source);
            } else if varies(&cells) {
                let threshold_bits = threshold_bits(&cells);
                catalog.features.push(Feature {
                    source,
                    duplicates: Vec::new(),
                    kind,
                    bits: column.extra_bits,
                    threshold_bits,
                });
                columns.push(cells);
            }
        }
        [Kind::Number, Kind::Flag, Kind::Category].into_iter().for_each(|kind| catalog.price(kind));
        (catalog, columns, target_kind, target)
    }

    fn cells<'a>(
        &mut self,
        values: &'a Values,
        uncoded: Vec<f64>,
        codes: &mut HashMap<&'a str, usize>,
    ) -> (Kind, Vec<f64>) {
        let code = |name: &'a Name| {
            *codes.entry(name).or_insert_with(|| {
                self.categories.push(name.clone());
                self.categories.len() - 1
            }) as f64
        };
        match values {
            Values::Numbers(_) | Values::Integers(_) => (Kind::Number, uncoded),
            Values::Flags(_) => (Kind::Flag, uncoded),
            Values::Categories(cells) => (Kind::Category, cells.iter().map(code).collect()),
        }
    }

    /// Half of the prior is spread evenly and half by rank, so that the preferred features stay
    /// cheap however many others there are.
    fn price(&mut self, kind: Kind) {
        let peers: Vec<_> = self.features.iter_mut().filter(|i| i.kind.general() == kind).collect();
        let count = peers.len() as f64;
        let harmonic: f64 = (1..=peers.len()).map(|rank| 1.0 / rank as f64).sum();
        for (rank, feature) in (1..).zip(peers) {
            let prior = 0.5 / count + 0.5 / (f64::from(rank) * harmonic);
            feature.bits += 0.25 * (feature.source.node_count() - 1) as f64 - libm::log2(prior);
        }
    }
}

/// The cells that need no catalog.
fn uncoded(values: &Values) -> Vec<f64> {
    match values {
        // Adding 0 turns -0 into 0, so that equal cells also sort together.
        Values::Numbers(cells) => cells.iter().map(|x| x + 0.0).collect(),
        Values::Integers(cells) => cells.iter().map(|x| *x as f64).collect(),
        Values::Flags(cells) => cells.iter().map(|x| f64::from(*x)).collect(),
        Values::Categories(_) => Vec::new(),
    }
}

fn threshold_bits(cells: &[f64]) -> f64 {
    let seen = distinct(evenly_spaced(cells.len(), PROBE).map(|row| cells[row])).len();
    let values = if seen > PROBE * 3 / 4 { seen * cells.len() / PROBE } else { seen };
    libm::log2(values.max(2) as f64 - 1.0)
}
