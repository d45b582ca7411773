//! The last word on a number that scatters: the curve is tuned, grown and checked for singularities.

mod autodiff;
mod distillation;
mod gaussian_process;
mod grow;
mod moves;
mod noise_model;
mod singularities;
mod sums;

use distillation::Distiller;
use grow::Grower;
use moves::Style;
use noise_model::{Curve, NoiseModel};
pub(super) use singularities::Singularities;
pub(super) use sums::curves;

use super::Stop;
use super::data::{Data, Loss};
use super::front::Candidate;
use super::polish::without_single_row_conditions;
use super::run::{Outcome, Search};
use super::search::Depth;
use super::tree::{Kind, Tree};

/// Curves are grown on so many rows, and their constants finally tuned on so many.
const GROWTH_ROWS: usize = 400;
const TUNING_ROWS: usize = 4096;
/// With fewer rows, a curve is only checked for singularities.
const MIN_ROWS: usize = 5;
/// With fewer rows, it stays short.
const LONG_ROWS: usize = 12;
const FEW_ROWS_PRICE: f64 = 0.4;
/// So many of the trees that other searches found are tuned.
const STARTS: usize = 8;
/// The bits that a curve must save against a constant where the other searches found none.
const DISCOVERY: f64 = 10.0;
/// The bits by which noise must look added rather than multiplied.
const ADDITIVE: f64 = 10.0;
/// What a bit of length costs in a long formula, and in the search that tells whether one is due.
const LONG_PRICE: f64 = 0.2;
const PROBE_PRICE: f64 = 0.3;
/// The bits that this search must save against the short curve, or else the Gaussian process.
const LAWLESS: f64 = 12.0;
const LEAD: f64 = 4.0;
/// What a bit of length costs on the Gaussian process's rows, which are more than were measured.
const LESSON_PRICE: f64 = 0.5;
/// A digit is charged this share of its bits: at full price, constants stray beyond their errors.
const DIGIT_PRICE: f64 = 0.6;

/// What a curve is for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    /// To be read and extrapolated as part of a model.
    Explaining,
    /// To be close to new rows, with a long formula where no short one is.
    Predicting,
}

/// The outcome of `search`, with the best curve in place of anything but a rule that mostly holds.
pub(super) fn rule_or_curve(
    search: Search,
    data: &Data,
    starts: &[Tree],
    purpose: Purpose,
) -> Outcome {
    let (depth, is_directed) = (search.settings.depth, search.settings.seeding);
    let mut outcome = search.run(data, starts);
    // A rule that misses most rows may be the shortest description, but says nothing of those rows.
    let is_rule = |Candidate { score, .. }: &Candidate| {
        score.is_exact() || score.loss != Loss::Scatter && 2 * score.misses <= data.rows()
    };
    if data.target.kind != Kind::Number
        || data.columns.is_empty()
        || outcome.best.as_ref().is_some_and(is_rule)
    {
        return outcome;
    }
    let known = outcome.best.as_ref().filter(|winner| winner.score.loss == Loss::Scatter);
    let may_grow = is_directed
        && data.rows() >= MIN_ROWS
        && outcome.stop != Stop::Interrupted
        && (depth == Depth::Deep || purpose == Purpose::Predicting);
    if !may_grow && known.is_none_or(|known| Singularities::of(&known.tree, data).are_mild()) {
        return outcome;
    }
    let margin = if known.is_some() { 0.0 } else { DISCOVERY };
    let mut starts: Vec<_> = outcome.trees().into_iter().take(STARTS).collect();
    if known.is_none() {
        starts.extend(curves(&data.thinned(GROWTH_ROWS).as_curve(), Depth::Quick));
    }
    let rounds = if may_grow { 24 } else { 0 };
    match best_curve(data, &starts, rounds, margin, purpose) {
        Some(curve) => {
            outcome.stop = if curve.score.is_exact() { Stop::ExactFit } else { outcome.stop };
            outcome.best = Some(curve);
        }
        None => outcome.best = None,
    }
    outcome
}

/// The curve that grows from `starts`, if it beats a constant by `margin`.
fn best_curve(
    data: &Data,
    starts: &[Tree],
    rounds: usize,
    margin: f64,
    purpose: Purpose,
) -> Option<Candidate> {
    let (sample, constant) = (data.thinned(GROWTH_ROWS), Tree::number(data.target.median()));
    let short = |scatter| Grower {
        scatter,
        price: 1.0,
        max_nodes: 60,
        rounds,
        width: 1,
        style: Style::Law,
    };
    let scales = scales(&sample);
    let mut scatter = &scales[0];
    let mut best = short(scatter).grow_twice(starts)?;
    let misfit = |scale: &NoiseModel| {
        scale.tuned(best.curve.tree.clone(), 8).map_or(f64::INFINITY, |curve| curve.misfit)
    };
    let other = scales[1..].iter().map(|scale| (misfit(scale), scale));
    if let Some((least, other)) = other.min_by(|a, b| a.0.total_cmp(&b.0))
        && least < best.curve.misfit - ADDITIVE
    {
        scatter = other;
        best = short(scatter).grow_twice(&[starts, &[best.curve.tree]].concat())?;
    }
    let flat = short(scatter).priced(scatter.tuned(constant, 8)?);
    let mut grower = short(scatter);
    if best.cost >= flat.cost - margin {
        best = flat;
    } else if rounds > 0 && data.rows() < LONG_ROWS {
        // So few rows can show that there is a law, but hardly pay for its constants.
        (grower.price, grower.width) = (FEW_ROWS_PRICE, 4);
        best = grower.grow_twice(&[best.curve.tree])?;
    }
    if purpose == Purpose::Predicting
        && data.rows() >= LONG_ROWS
        && rounds > 0
        && let Some(long) = long_curve(&best.curve, &grower, margin, data)
    {
        return Some(long);
    }
    finished(&best.curve.tree, &grower, &data.thinned(TUNING_ROWS), data)
}

/// A long formula, if the rows clearly hold more than the `short` curve does.
fn long_curve(short: &Curve, grower: &Grower, margin: f64, data: &Data) -> Option<Candidate> {
    let probe = Grower { price: PROBE_PRICE, max_nodes: 100, style: Style::Cases, ..*grower };
    let (distiller, mut start) = (Distiller::new(grower.scatter), short.tree.clone());
    if !distiller.as_ref().is_some_and(|distiller| distiller.lead_over(short) > LEAD + margin) {
        let bar = probe.priced(short.clone()).cost - LAWLESS - margin;
        let longer = probe.grow_twice(&[start])?;
        // Among many features some fit by luck, so choosing a new one gets no discount.
        let (known, features) = (short.tree.features(), &data.catalog.features);
        let new =
            longer.curve.tree.features().into_iter().filter(|feature| !known.contains(feature));
        let choice: f64 =
            new.map(|feature| features[feature].bits + features[feature].threshold_bits).sum();
        (longer.cost + (1.0 - PROBE_PRICE) * choice < bar).then_some(())?;
        start = longer.curve.tree;
    }
    let Some(distiller) = distiller else {
        let grower = Grower { price: LONG_PRICE, width: 2, ..probe };
        let tree = grower.grow_twice(&[start])?.curve.tree;
        return finished(&tree, &grower, &data.thinned(TUNING_ROWS), data);
    };
    let augmented = distiller.augmented_data(GROWTH_ROWS)?;
    let scatter = NoiseModel::new(&augmented, grower.scatter.knee);
    let pupil = Grower { scatter: &scatter, price: LESSON_PRICE, rounds: 40, ..probe };
    finished(
        &pupil.grow_twice(std::slice::from_ref(&short.tree))?.curve.tree,
        &pupil,
        &augmented,
        data,
    )
}

/// The scales that noise may be even on, the likeliest first: as ratios, as ratios only for large
/// values, and as differences.
fn scales(data: &Data) -> [NoiseModel<'_>; 3] {
    let (values, ratios) = (&data.target.values, data.target.scale.knee);
    let typical =
        ratios + values.iter().map(|value| value.abs()).sum::<f64>() / values.len() as f64;
    let mut knees = [ratios, typical / 2.0, 100.0 * typical];
    if values.iter().any(|value| *value < 0.0) && values.iter().any(|value| *value > 0.0) {
        knees.reverse();
    }
    knees.map(|knee| NoiseModel::new(data, knee))
}

/// `tree` with thresholds and round constants that suit `rows`, scored on `data`.
fn finished(tree: &Tree, grower: &Grower, rows: &Data, data: &Data) -> Option<Candidate> {
    let scatter = NoiseModel::new(rows, grower.scatter.knee);
    let curve = scatter.tuned(without_single_row_conditions(tree, data), 8)?;
    let curve = Grower { scatter: &scatter, ..*grower }.placed(curve);
    let tree = scatter.rounded(curve, DIGIT_PRICE * grower.price).tree.simplified();
    let mut scorer = data.scorer();
    let exact = Some(scorer.score(&tree)).filter(|score| score.is_exact());
    let score = exact.unwrap_or_else(|| scorer.score_among(&tree, &[Loss::Scatter]));
    (score.misfit.is_finite() && !tree.features().is_empty()).then_some(Candidate { tree, score })
}
