//! Subtracts large integers exactly, before the search, which could not do that in floats.
//!
//! ```text
//! start                 end                   end - start   start - 1.7e18
//! 1700000000000000001   1700000000000000004   3             1
//! 1700000000000000520   1700000000000000527   7             520
//! ```

use std::borrow::Cow;

use seffer_model::{Binary, Expr};
use seffer_proto::Scalar;

use super::FLOAT_INTEGERS;
use crate::data::evenly_spaced;
use crate::{Column, List, Values};

/// Only this many pairs of features, the closest ones, get a difference.
const MAX_DIFFERENCES: usize = 32;
/// The distance of two columns is estimated from this many rows.
const SAMPLED_ROWS: usize = 64;
/// What a difference costs beyond naming its second feature. It is a little less than the search
/// pays for a subtraction, so that the exact difference is preferred to one of floats.
const DIFFERENCE_BITS: f64 = 4.0;
/// At most this many features are tried as the base of the target.
const MAX_BASES: usize = 4;

/// A feature of whole numbers, of which some are beyond 2^53.
#[derive(Clone)]
pub(super) struct LargeFeature<'t> {
    pub column: &'t Column,
    pub cells: Cow<'t, [i128]>,
}

/// A target, split into something close to it and what remains.
pub(super) struct Remainder {
    pub base: Expr,
    /// The target minus the base.
    pub values: Values,
}

impl<'t> LargeFeature<'t> {
    pub(super) fn all_in(columns: &'t [Column]) -> Vec<Self> {
        let large =
            |column: &'t Column| Some(Self { column, cells: large_integers(&column.values)? });
        columns.iter().filter_map(large).collect()
    }

    /// This feature with each row's cell repeated for each element of `list`.
    fn repeated_for(&self, list: &List) -> Self {
        let rows = self.cells.iter().zip(&list.lengths);
        let cells = rows.flat_map(|(cell, length)| std::iter::repeat_n(*cell, *length));
        Self { column: self.column, cells: cells.collect() }
    }
}

/// The cells, if all are whole and some are beyond 2^53. Such a column may have come as floats, if
/// those happened to hold all its cells.
pub(super) fn large_integers(values: &Values) -> Option<Cow<'_, [i128]>> {
    let cells = match values {
        Values::Integers(cells) => Cow::Borrowed(&cells[..]),
        Values::Numbers(cells) if cells.iter().any(|cell| cell.abs() > Scalar::FLOAT_INTEGERS) => {
            cells.iter().map(|cell| Scalar::Number(*cell).integer()).collect::<Option<_>>()?
        }
        _ => return None,
    };
    let is_large = cells.iter().any(|cell| cell.abs() > FLOAT_INTEGERS);
    is_large.then_some(cells)
}

/// The differences of the `large` features, and their offsets. The table has `feature_count`
/// features in all.
pub(super) fn derived_features(large: &[LargeFeature], feature_count: usize) -> Vec<Column> {
    let mut derived = differences(large, &[], feature_count);
    derived.extend(large.iter().filter_map(offset));
    derived
}

/// The same for the `large` features of a list. These also get differences from the `scalars`.
pub(super) fn derived_list_features(
    list: &List,
    large: &[LargeFeature],
    scalars: &[LargeFeature],
    feature_count: usize,
) -> Vec<Column> {
    if large.is_empty() {
        return Vec::new();
    }
    let scalars: Vec<_> = scalars.iter().map(|scalar| scalar.repeated_for(list)).collect();
    let mut derived = differences(large, &scalars, feature_count + list.columns.len());
    derived.extend(large.iter().filter_map(offset));
    derived
}

/// The differences of the closest pairs that have one of `features`, and another or one of `others`.
fn differences(
    features: &[LargeFeature],
    others: &[LargeFeature],
    feature_count: usize,
) -> Vec<Column> {
    let mut pairs = Vec::new();
    for (position, later) in features.iter().enumerate() {
        for earlier in others.iter().chain(&features[..position]) {
            if let Some(distance) = distance(&earlier.cells, &later.cells) {
                pairs.push((distance, [earlier, later]));
            }
        }
    }
    pairs.sort_by_key(|(distance, _)| *distance);
    let bits = DIFFERENCE_BITS + libm::log2(feature_count as f64);
    let closest = pairs.into_iter().take(MAX_DIFFERENCES);
    closest.map(|(_, [earlier, later])| difference(earlier, later, bits)).collect()
}

/// `a - b` or `b - a`, whichever is more often positive.
fn difference(a: &LargeFeature, b: &LargeFeature, bits: f64) -> Column {
    let balance: i128 = a.cells.iter().zip(&*b.cells).map(|(a, b)| (a - b).signum()).sum();
    let (greater, lesser) = if balance > 0 { (a, b) } else { (b, a) };
    let source =
        Expr::binary(Binary::Sub, greater.column.source.clone(), lesser.column.source.clone());
    let mut column = Column::new(source, subtract(&greater.cells, |row| lesser.cells[row]));
    column.extra_bits = bits + greater.column.extra_bits + lesser.column.extra_bits;
    column
}

/// The feature minus its origin, which gives thresholds and factors all their digits. An
/// identifier needs neither.
fn offset(feature: &LargeFeature) -> Option<Column> {
    if feature.column.identifier {
        return None;
    }
    let origin = origin(&feature.cells)?;
    let source = Expr::binary(Binary::Sub, feature.column.source.clone(), literal(origin));
    Some(Column::new(source, subtract(&feature.cells, |_| origin)))
}

/// A round number that no cell is below, if floats can hold each cell's distance from it.
pub(super) fn origin(cells: &[i128]) -> Option<i128> {
    let least = *cells.iter().min()?;
    let greatest = *cells.iter().max()?;
    let step = 10i128.pow((greatest - least).max(1).ilog10() + 1);
    let origin = least.div_euclid(step) * step;
    (greatest - origin <= FLOAT_INTEGERS).then_some(origin)
}

/// What remains of `target` beyond each of the closest features. If none is close, the base is the
/// target's origin.
pub(super) fn remainders(target: &[i128], features: &[LargeFeature]) -> Vec<Remainder> {
    let mut close: Vec<_> = features
        .iter()
        .filter_map(|feature| Some((distance(target, &feature.cells)?, feature)))
        .collect();
    if close.is_empty() {
        let Some(origin) = origin(target) else { return Vec::new() };
        return vec![Remainder { base: literal(origin), values: subtract(target, |_| origin) }];
    }
    close.sort_by_key(|(distance, _)| *distance);
    let remainder = |(_, feature): (i128, &LargeFeature)| Remainder {
        base: feature.column.source.clone(),
        values: subtract(target, |row| feature.cells[row]),
    };
    close.into_iter().take(MAX_BASES).map(remainder).collect()
}

/// The lower quartile of the gaps between two columns, among the rows in which they differ. Columns
/// have no distance if they are equal, or too far apart for floats to hold their difference.
fn distance(a: &[i128], b: &[i128]) -> Option<i128> {
    let gaps = evenly_spaced(a.len(), SAMPLED_ROWS).map(|row| (a[row] - b[row]).abs());
    let mut gaps: Vec<_> = gaps.filter(|gap| *gap != 0).collect();
    gaps.sort_unstable();
    let quartile = *gaps.get(gaps.len() / 4)?;
    (quartile < FLOAT_INTEGERS).then_some(quartile)
}

fn subtract(cells: &[i128], subtrahend: impl Fn(usize) -> i128) -> Values {
    let differences = cells.iter().enumerate().map(|(row, cell)| cell - subtrahend(row));
    Values::Numbers(differences.map(|difference| difference as f64).collect())
}

fn literal(integer: i128) -> Expr {
    Scalar::from_integer(integer).into()
}
