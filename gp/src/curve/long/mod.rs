//! Long curves, for systems that follow no short law: the short curve times bounded corrections.
//!
//! The corrections are grown on the ratios of the target to the short curve. They read each number
//! only within its measured range, so beyond the rows the product has the short curve's trend.
//!
//! ```text
//! short    3.1 * size^0.9
//! long     3.1 * size^0.9 * (if level > 6 then 0.2 * min(size, 4096)^0.3 else 0.8)
//! ```

mod distillation;
mod gaussian_process;

use seffer_model::Binary;

use super::choice::comes_near;
use super::extensions::Repertoire;
use super::growth::Growth;
use super::noise::NoiseModel;
use super::shape::{continuous_nodes, length};
use super::{SEARCH_ROWS, TUNING_ROWS, candidate, sample};
use crate::data::Data;
use crate::front::Candidate;
use crate::number;
use crate::tree::{Kind, Node, Tree};
use distillation::Teacher;

/// With fewer rows, a curve stays short.
const MIN_ROWS: usize = 12;
/// A curve with a smaller mean relative error stays short.
const MIN_ERROR: f64 = 0.02;
/// The size of the corrections, before their numbers are clamped.
const MAX_NODES: usize = 90;
const ROUNDS: usize = 40;
/// What a bit of length costs in corrections, and in the test of whether any are needed.
const PRICE: f64 = 0.2;
const TEST_PRICE: f64 = 0.33;
/// What a bit of a constant's digits costs.
const DIGIT_PRICE: f64 = 0.3;
/// The bits that corrections must save in that test.
const MIN_BITS: f64 = 12.0;
/// The further bits that any evidence needs if not even a short curve was found.
const NO_SHORT_CURVE_BITS: f64 = 20.0;
/// By how many of its mean errors a long curve may stray from the true one.
const NOISE_ALLOWANCE: f64 = 0.75;

/// `short` times corrections, unless `short` comes near that. Without a short curve, the
/// corrections apply to a constant.
pub(crate) fn long_curve(short: Option<&Tree>, data: &Data) -> Option<Candidate> {
    let margin = if short.is_some() { 0.0 } else { NO_SHORT_CURVE_BITS };
    let constant = Tree::number(number::rounded(data.target.median(), 2));
    let short = short.unwrap_or(&constant);
    let rows = sample(data, SEARCH_ROWS);
    if NoiseModel::usual(&ratios(short, &rows)?).curve(Tree::number(1.0))?.error() < MIN_ERROR {
        return None;
    }
    let noise = NoiseModel::suited_to(short, &rows);
    let short_curve = noise.curve(short.clone())?;
    let (corrections, compared_rows) = match Teacher::new(&short_curve, &noise, margin) {
        Some(teacher) => {
            let augmented = teacher.augmented_rows()?;
            let taught = ratios(short, &augmented)?;
            let tree = grow(&taught, PRICE)?.tree;
            (finished(&tree, &taught)?, without_repeats(&augmented, rows.rows()))
        }
        None => {
            let ratios_searched = ratios(short, &rows)?;
            if !needs_corrections(short, &ratios_searched, margin) {
                return None;
            }
            let tree = grow(&ratios_searched, PRICE)?.tree;
            // Where noise is added, the ratios of small values vary widely and prove nothing.
            let corrected = noise.curve(Tree::binary(Binary::Mul, short, &tree))?;
            if short_curve.misfit - corrected.misfit < PRICE * length(&tree, &data.catalog) {
                return None;
            }
            (finished(&tree, &ratios(short, &sample(data, TUNING_ROWS))?)?, rows.clone())
        }
    };
    let long = Tree::binary(Binary::Mul, short, &clamped(&corrections, data));
    // So many constants also follow the noise, which must not count as a difference.
    let allowance = NOISE_ALLOWANCE * noise.curve(long.clone())?.error();
    if comes_near(short, &long, allowance, &NoiseModel::new(&compared_rows, noise.knee)) {
        return None;
    }
    candidate(long, data)
}

/// The first `measured` rows of `data`, and those of the others that repeat no earlier row.
fn without_repeats(data: &Data, measured: usize) -> Data {
    let repeats =
        |row: usize, earlier: usize| data.columns.iter().all(|cells| cells[row] == cells[earlier]);
    data.filter(|row| row < measured || !(0..row).any(|earlier| repeats(row, earlier)))
}

/// The rows in which the ratio of the target to `short` is positive, with that ratio as the target.
/// None if they are too few.
fn ratios(short: &Tree, data: &Data) -> Option<Data> {
    let ratio = |(observed, predicted): (&f64, f64)| {
        if observed / predicted > 0.0 { observed / predicted } else { f64::NAN }
    };
    let ratios: Vec<_> = data.target.values.iter().zip(data.values(short)).map(ratio).collect();
    data.with_target(Kind::Number, &ratios).filter(|ratios| ratios.rows() >= MIN_ROWS)
}

struct Corrections {
    tree: Tree,
    /// Against a constant.
    bits_saved: f64,
}

fn grow(ratios: &Data, price: f64) -> Option<Corrections> {
    let noise = &NoiseModel::usual(ratios);
    let repertoire = Repertoire::Corrections;
    let growth =
        Growth { noise, repertoire, price, max_nodes: MAX_NODES, rounds: ROUNDS, width: 1 };
    let flat = growth.tuned(Tree::number(ratios.target.median()))?;
    let best = growth.grow(vec![flat.curve.tree]).into_iter().next()?;
    Some(Corrections { tree: best.curve.tree, bits_saved: flat.score - best.score })
}

/// Whether corrections to `short` save more bits on measured `ratios` than luck would.
fn needs_corrections(short: &Tree, ratios: &Data, margin: f64) -> bool {
    let Some(Corrections { tree, bits_saved }) = grow(ratios, TEST_PRICE) else { return false };
    let known = short.features();
    let new_features = tree.features().into_iter().filter(|feature| !known.contains(feature));
    let features = new_features.map(|feature| &ratios.catalog.features[feature]);
    let choices: f64 = features.map(|feature| feature.bits + feature.threshold_bits).sum();
    bits_saved - choices > MIN_BITS + margin
}

fn finished(corrections: &Tree, ratios: &Data) -> Option<Tree> {
    let tree = NoiseModel::usual(ratios).finished(corrections, DIGIT_PRICE)?;
    (!tree.features().is_empty()).then_some(tree)
}

/// `tree` with each number that it computes with clamped to its range in `data`.
fn clamped(tree: &Tree, data: &Data) -> Tree {
    let mut result = tree.clone();
    // Splicing from the end keeps the earlier places valid.
    for at in continuous_nodes(tree).collect::<Vec<_>>().into_iter().rev() {
        let Node::Feature(feature) = tree[at] else { continue };
        let cells = &data.columns[feature];
        let low = cells.iter().copied().fold(f64::MAX, f64::min);
        let high = cells.iter().copied().fold(f64::MIN, f64::max);
        let mut number = Tree::feature(feature).with(Binary::Min, high);
        // A count that was measured down to 1 needs no lower bound.
        if !(0.0..=1.0).contains(&low) || !cells.iter().all(|cell| number::is_whole(*cell)) {
            number = number.with(Binary::Max, low);
        }
        result = result.splice(at, &number);
    }
    result
}
