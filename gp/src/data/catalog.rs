//! The features and categories that trees refer to by number.

use std::collections::HashMap;

use rayon::prelude::*;
use seffer_model::Expr;
use seffer_proto::Name;

use super::{distinct, evenly_spaced, varies};
use crate::kind::Kind;
use crate::{Column, Values};

/// This many rows are looked at to estimate a column's number of different values.
const PROBE_ROWS: usize = 128;
/// From this many rows on, columns are copied in parallel.
const MANY_ROWS: usize = 50_000;

#[derive(Clone, Default)]
pub(crate) struct Catalog {
    pub features: Vec<Feature>,
    pub categories: Vec<Name>,
    /// What it costs to name one of the target's categories.
    pub category_bits: f64,
    /// Whether the target is a flag, a category, or a whole number that is no clock reading.
    pub has_discrete_target: bool,
}

#[derive(Clone)]
pub(crate) struct Feature {
    pub source: Expr,
    /// Later columns with the same cells.
    pub duplicates: Vec<Expr>,
    pub kind: Kind,
    pub is_non_negative: bool,
    /// Whether the search has made it, as an aggregate of a list.
    pub is_constructed: bool,
    /// What it costs to name this feature among those of its kind.
    pub bits: f64,
    /// What it costs to name a place between two of its values.
    pub threshold_bits: f64,
}

impl Feature {
    fn new(source: Expr, kind: Kind, bits: f64, cells: &[f64]) -> Self {
        let seen = distinct(evenly_spaced(cells.len(), PROBE_ROWS).map(|row| cells[row])).len();
        let values = if seen > PROBE_ROWS * 3 / 4 { seen * cells.len() / PROBE_ROWS } else { seen };
        Self {
            source,
            duplicates: Vec::new(),
            kind,
            is_non_negative: cells.iter().all(|cell| *cell >= 0.0),
            is_constructed: false,
            bits,
            threshold_bits: libm::log2(values.max(2) as f64 - 1.0),
        }
    }
}

impl Catalog {
    /// Makes a feature of each column that is finite, varies and is no duplicate, and returns their
    /// cells. The catalog must have no features yet.
    pub(crate) fn add_columns(&mut self, columns: &[Column]) -> Vec<Vec<f64>> {
        let copy = |column: &Column| {
            column.values.first_undefined().is_none().then(|| as_floats(&column.values))
        };
        let copies: Vec<Option<Vec<f64>>> =
            if columns.first().is_some_and(|column| column.values.len() >= MANY_ROWS) {
                columns.par_iter().map(copy).collect()
            } else {
                columns.iter().map(copy).collect()
            };
        let mut kept: Vec<Vec<f64>> = Vec::new();
        for (column, copy) in columns.iter().zip(copies) {
            let Some(copy) = copy else { continue };
            let (kind, cells) = match self.encode_copy(&column.values, copy) {
                (Kind::Number, cells) if column.identifier => (Kind::Identifier, cells),
                (Kind::Category, cells) if column.identifier => (Kind::Fingerprint, cells),
                plain => plain,
            };
            let source = column.source.clone();
            let mut known = self.features.iter_mut().zip(&kept);
            if let Some((same, _)) = known.find(|(f, theirs)| f.kind == kind && **theirs == cells) {
                same.duplicates.push(source);
            } else if varies(&cells) {
                self.features.push(Feature::new(source, kind, column.extra_bits, &cells));
                kept.push(cells);
            }
        }
        for kind in [Kind::Number, Kind::Flag, Kind::Category] {
            self.price(kind);
        }
        kept
    }

    /// Adds a feature that costs its own description, rather than a choice among the columns.
    pub(crate) fn add_constructed(&mut self, source: Expr, kind: Kind, bits: f64, cells: &[f64]) {
        self.features
            .push(Feature { is_constructed: true, ..Feature::new(source, kind, bits, cells) });
    }

    /// The kind of `values`, and a number for each. New categories join the catalog.
    pub(super) fn encode(&mut self, values: &Values) -> (Kind, Vec<f64>) {
        self.encode_copy(values, as_floats(values))
    }

    fn encode_copy(&mut self, values: &Values, floats: Vec<f64>) -> (Kind, Vec<f64>) {
        let names = match values {
            Values::Numbers(_) | Values::Integers(_) | Values::Fingerprints(_) => {
                return (Kind::Number, floats);
            }
            Values::Flags(_) => return (Kind::Flag, floats),
            Values::Categories(names) => names,
        };
        let mut numbers: HashMap<Name, usize> = self.categories.iter().cloned().zip(0..).collect();
        let number = |name: &Name| {
            let known = numbers.get(name).copied();
            known.unwrap_or_else(|| {
                numbers.insert(name.clone(), self.categories.len());
                self.categories.push(name.clone());
                self.categories.len() - 1
            }) as f64
        };
        (Kind::Category, names.iter().map(number).collect())
    }

    /// Half of the prior is spread evenly and half by rank, so that the preferred features stay
    /// cheap however many others there are.
    fn price(&mut self, kind: Kind) {
        let peers: Vec<&mut Feature> =
            self.features.iter_mut().filter(|feature| feature.kind.general() == kind).collect();
        let count = peers.len() as f64;
        let harmonic: f64 = (1..=peers.len()).map(|rank| 1.0 / rank as f64).sum();
        for (rank, feature) in (1..).zip(peers) {
            let prior = 0.5 / count + 0.5 / (f64::from(rank) * harmonic);
            feature.bits += 0.25 * (feature.source.node_count() - 1) as f64 - libm::log2(prior);
        }
    }
}

/// The cells as floats, unless they are categories.
fn as_floats(values: &Values) -> Vec<f64> {
    match values {
        // Adding 0 turns -0 into 0, so that equal cells also sort together.
        Values::Numbers(cells) => cells.iter().map(|x| x + 0.0).collect(),
        Values::Integers(cells) | Values::Fingerprints(cells) => {
            cells.iter().map(|x| *x as f64).collect()
        }
        Values::Flags(cells) => cells.iter().map(|x| f64::from(*x)).collect(),
        Values::Categories(_) => Vec::new(),
    }
}
