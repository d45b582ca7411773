//! Looks for polynomial pieces in sets of rows that may lie within one piece.

use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};

use super::polynomial::Dictionary;
use crate::data::{Data, distinct, evenly_spaced, varies};
use crate::tree::{Kind, Tree};

/// A region has so many rows, if there are that many.
const ROWS: std::ops::RangeInclusive<usize> = 14..=64;
/// How often the worst quarter of a region's rows is given up.
const TRIMS: usize = 2;

/// The exact formulas of all rows, and of up to `attempts` random regions that those do not cover.
pub(crate) fn pieces(data: &Data, attempts: usize, rng: &mut impl Rng) -> Vec<Tree> {
    let dictionary = Dictionary::new(data);
    let (mut pieces, mut open) = (Vec::new(), Vec::from_iter(0..data.rows()));
    for attempt in 0..=attempts {
        if open.len() < *ROWS.start() || dictionary.features().is_empty() {
            break;
        }
        let rows = if attempt == 0 { open.clone() } else { region(&open, &dictionary, data, rng) };
        for piece in trimmed(rows, &dictionary, data) {
            let hits = data.hits(&piece);
            open.retain(|&row| !hits[row]);
            pieces.push(piece);
        }
    }
    pieces
}

/// The polynomial with whole factors that dominates the target, if there is one.
pub(crate) fn trend(data: &Data) -> Option<Tree> {
    let dictionary = Dictionary::new(data);
    let rows = Vec::from_iter(0..data.rows());
    (rows.len() >= *ROWS.start()).then(|| dictionary.whole_part(&dictionary.solve(&rows).0))?
}

fn trimmed(mut rows: Vec<usize>, dictionary: &Dictionary, data: &Data) -> Vec<Tree> {
    for _ in 0..=TRIMS {
        let goal: Vec<_> = rows.iter().map(|&row| data.target.values[row]).collect();
        if rows.len() < *ROWS.start() || !varies(&goal) {
            break;
        }
        let (sum, trees) = dictionary.solve(&rows);
        if !trees.is_empty() {
            return trees;
        }
        let mut by_error: Vec<_> =
            sum.residuals.iter().map(|error| error.abs()).zip(rows).collect();
        by_error.sort_by(|a, b| a.0.total_cmp(&b.0));
        rows = by_error[..by_error.len() * 3 / 4].iter().map(|(_, row)| *row).collect();
    }
    Vec::new()
}

/// Narrows `rows` by random conditions, until few are left.
fn region(rows: &[usize], dictionary: &Dictionary, data: &Data, rng: &mut impl Rng) -> Vec<usize> {
    let cases = [Kind::Flag, Kind::Category].map(|kind| data.features(kind)).concat();
    let (mut rows, enough) = (rows.to_vec(), rng.random_range(2 * ROWS.start()..2 * ROWS.end()));
    for _ in 0..4 {
        let mut narrower = rows.clone();
        match cases.choose(rng).filter(|_| rng.random_ratio(2, 5)) {
            Some(&feature) => {
                let case = data.columns[feature][rows[rng.random_range(0..rows.len())]];
                narrower.retain(|&row| data.columns[feature][row] == case);
            }
            None => {
                let key = direction(dictionary, data, rng);
                narrower.sort_by(|a, b| key[*a].total_cmp(&key[*b]));
                narrower.truncate(rows.len() * rng.random_range(3..7) / 10);
            }
        }
        if narrower.len() >= *ROWS.start() {
            rows = narrower;
        }
        if rows.len() <= enough {
            break;
        }
    }
    evenly_spaced(rows.len(), *ROWS.end()).map(|at| rows[at]).collect()
}

/// A number by which rows are cut: a feature, the target, or the ratio of two features, at which a
/// `min` or `max` changes sides. It has either sign.
fn direction(dictionary: &Dictionary, data: &Data, rng: &mut impl Rng) -> Vec<f64> {
    let features = dictionary.features();
    let [a, b] = [(); 2].map(|()| &features[rng.random_range(0..features.len())]);
    let sign = if rng.random() { 1.0 } else { -1.0 };
    let width = distinct(b.iter().map(|cell| cell.abs())).last().copied().unwrap_or(1.0);
    match rng.random_range(0..6) {
        0 => data.target.values.iter().map(|y| sign * y).collect(),
        1 => a.iter().zip(b).map(|(a, b)| a / (b.abs() + 0.05 * width)).collect(),
        _ => a.iter().map(|x| sign * x).collect(),
    }
}
