//! The search for a short curve: a law that can be read, and that holds beyond the rows.
//!
//! ```text
//! regression    sums of a few terms under each link
//! growth        offsets, exponents and cases, with all constants tuned together
//! regression    again, with the features and cases that the best curve reads
//! growth        now also with thresholds, kinks and caps
//! choice        among all curves that came up on the way
//! ```

use seffer_model::Binary;

use super::choice::choose;
use super::extensions::Repertoire;
use super::growth::{Growth, Scored};
use super::least_squares::products;
use super::noise::{Curve, NoiseModel};
use super::regression::{Case, Link, Regression, chain};
use super::shape::breaks;
use super::staircase::staircase;
use super::terms::{cases, numbers_in, terms};
use super::{DIGIT_PRICE, PRICE, SEARCH_ROWS, TUNING_ROWS, candidate, sample};
use crate::data::Data;
use crate::front::Candidate;
use crate::regression::dot;
use crate::search::Depth;
use crate::search::enumerate::{Term, evaluate};
use crate::search::relevant;
use crate::tree::{Node, Tree};

/// Growth makes no curve longer than this. Regression may, if there are many cases.
const MAX_NODES: usize = 60;
const ROUNDS: usize = 24;
/// The rounds in which growth must find a first sign of a law.
const DISCOVERY_ROUNDS: usize = 2;
const BEAM_WIDTH: usize = 4;
/// Regression reads this many numbers, and divides the first few of them by the target.
const MAX_NUMBERS: usize = 8;
const MAX_NUMERATORS: usize = 2;
/// How many sums of each link are tuned.
const SUMS_PER_LINK: usize = 4;
/// This many features divide the rows into cases, one at a time.
const MAX_DIVISIONS: usize = 2;
const MAX_CASES: usize = 16;
const MIN_ROWS_PER_CASE: usize = 4;
/// A later starting point is grown only if its score is within this many bits of the best.
const REACH_BITS: f64 = 20.0;

/// The best short curve, if one saves `margin` bits against a constant.
pub(super) fn search(data: &Data, starts: &[Tree], margin: f64) -> Option<Candidate> {
    let rows = sample(data, SEARCH_ROWS);
    let mut noise = NoiseModel::usual(&rows);
    let mut curves = starting_points(&noise, starts)?;
    let suited = NoiseModel::suited_to(&curves[0].curve.tree, &rows);
    if suited.knee != noise.knee {
        noise = suited;
        curves = starting_points(&noise, &trees(&curves))?;
    }
    curves = grown(curves, &noise);
    // The residuals of a grown curve tell more about the noise.
    let suited = NoiseModel::suited_to(&curves[0].curve.tree, &rows);
    if suited.knee != noise.knee {
        noise = suited;
        curves = grown(starting_points(&noise, &[starts, &trees(&curves[..1])].concat())?, &noise);
    }
    let flat = growth(&noise).tuned(constant(&rows))?;
    if curves[0].score > flat.score - margin {
        return None;
    }
    finished(&choose(curves, &noise)?.tree, noise.knee, data)
}

/// The best of `starts` once they are tuned and pruned, which removes needless singularities.
pub(super) fn repair(data: &Data, starts: &[Tree]) -> Option<Candidate> {
    let rows = sample(data, SEARCH_ROWS);
    let noise = NoiseModel::usual(&rows);
    let growth = Growth { rounds: 0, price: 1.0, ..growth(&noise) };
    let best = growth.grow([starts, &[constant(&rows)]].concat()).into_iter().next()?;
    finished(&best.curve.tree, noise.knee, data)
}

fn finished(tree: &Tree, knee: f64, data: &Data) -> Option<Candidate> {
    let rows = sample(data, TUNING_ROWS);
    let tree = NoiseModel::new(&rows, knee).finished(tree, DIGIT_PRICE)?;
    candidate(tree.factored(&data.catalog), data)
}

fn constant(data: &Data) -> Tree {
    Tree::number(data.target.median())
}

fn growth<'a>(noise: &'a NoiseModel<'a>) -> Growth<'a> {
    let repertoire = Repertoire::Piecewise;
    Growth { noise, repertoire, price: PRICE, max_nodes: MAX_NODES, rounds: ROUNDS, width: 1 }
}

/// `starts`, regressions and a constant, all tuned and the best first. There are none unless one of
/// them or a little growth beats the constant, so noise without a law ends here.
fn starting_points(noise: &NoiseModel, starts: &[Tree]) -> Option<Vec<Scored>> {
    let data = noise.data;
    let growth = Growth { rounds: DISCOVERY_ROUNDS, ..growth(noise) };
    let flat = growth.tuned(constant(data))?;
    let terms = terms(&relevant(data, &data.target.values, MAX_NUMBERS), Depth::Deep, data);
    let mut trees = starts.to_vec();
    trees.extend(regressions(&terms, &[Case::all_rows(data)], noise));
    if let Some(cases) = clearest_division(&flat.curve, noise) {
        trees.extend(regressions(&terms, &cases, noise));
        trees.extend(law_for_each_case(&terms, &cases, noise));
    }
    trees.retain(|tree| !tree.features().is_empty());
    let mut curves: Vec<_> = trees.into_iter().filter_map(|tree| growth.tuned(tree)).collect();
    let is_law = |found: &Scored| found.score < flat.score - 1.0;
    if !curves.iter().any(is_law) {
        curves.push(growth.grow(vec![flat.curve.tree.clone()]).into_iter().find(is_law)?);
    }
    curves.push(flat);
    curves.sort_by(|a, b| a.score.total_cmp(&b.score));
    Some(curves)
}

/// The division into cases whose means explain most of the residuals of `flat`, if any explains
/// more than chance would. Such cases can hide a law that they all follow.
fn clearest_division(flat: &Curve, noise: &NoiseModel) -> Option<Vec<Case>> {
    let data = noise.data;
    let residuals = products(&flat.residuals, &flat.row_scales());
    let squares = dot(&residuals, &residuals);
    let bits_saved = |cases: &[Case]| {
        let explained = |Case { rows, .. }: &Case| {
            let sum: f64 = rows.iter().map(|&row| residuals[row]).sum();
            sum * sum / rows.len() as f64
        };
        noise.bits_saved(cases.iter().map(explained).sum::<f64>() / squares) - cases.len() as f64
    };
    let mut divisions: Vec<_> =
        (0..data.columns.len()).filter_map(|by| division(by, data)).collect();
    divisions.extend(crossed(&divisions));
    let (bits, cases) = divisions
        .into_iter()
        .map(|cases| (bits_saved(&cases), cases))
        .max_by(|a, b| a.0.total_cmp(&b.0))?;
    (bits > 0.0).then_some(cases)
}

/// `starts` and the curves that grow from them, the best first.
fn grown(starts: Vec<Scored>, noise: &NoiseModel) -> Vec<Scored> {
    let data = noise.data;
    let growth = growth(noise);
    let (mut curves, piecewise): (Vec<_>, Vec<_>) =
        starts.into_iter().partition(|start| breaks(&start.curve.tree, &data.catalog) == 0);
    // A plain curve shows a staircase best, since it has not begun to imitate the steps.
    let plainness = |scored: &Scored| scored.score + scored.formula_bits();
    if let Some(plain) = curves.iter().min_by(|a, b| plainness(a).total_cmp(&plainness(b))) {
        let staircases = staircases(plain, noise);
        curves.extend(staircases.into_iter().filter_map(|tree| growth.tuned(tree)));
    }
    grow_smooth(&mut curves, &growth);
    curves.sort_by(|a, b| a.score.total_cmp(&b.score));
    let starts = [trees(&curves[..1]), trees(&piecewise)].concat();
    // A constant shares none of the smooth curve's compromises.
    let (further, afresh) =
        rayon::join(|| growth.grow(starts), || growth.grow(vec![constant(data)]));
    curves.extend(piecewise.into_iter().chain(further).chain(afresh));
    curves.sort_by(|a, b| a.score.total_cmp(&b.score));
    curves
}

/// Adds what grows from `curves`, and from regressions on the features that the best one reads.
fn grow_smooth(curves: &mut Vec<Scored>, growth: &Growth) {
    let noise = growth.noise;
    let data = noise.data;
    let growth = Growth { repertoire: Repertoire::Smooth, width: BEAM_WIDTH, ..*growth };
    let grown = growth.grow(trees(curves));
    let Some(best) = grown.first().cloned() else { return };
    curves.extend(grown);

    let numbers: Vec<_> =
        numbers_in(&best.curve.tree, data).into_iter().map(Tree::feature).collect();
    let terms = terms(&numbers, Depth::Deep, data);
    let mut starts = regressions(&terms, &[Case::all_rows(data)], noise);
    let divisions = best.curve.tree.features().into_iter().filter_map(|by| division(by, data));
    for cases in divisions.take(MAX_DIVISIONS) {
        starts.extend(regressions(&terms, &cases, noise));
        starts.extend(law_for_each_case(&terms, &cases, noise));
    }
    let mut starts: Vec<_> = starts.into_iter().filter_map(|tree| growth.tuned(tree)).collect();
    starts.retain(|start| curves.iter().all(|known| (known.score - start.score).abs() > 0.1));
    // Pruning will shorten a curve whose cases can share constants, so its misfit counts as well.
    starts.retain(|start| {
        start.score < best.score + REACH_BITS || start.curve.misfit < best.curve.misfit
    });
    curves.extend(Growth { width: 2, ..growth }.grow(trees(&starts)));
    curves.extend(starts);
}

fn trees(curves: &[Scored]) -> Vec<Tree> {
    curves.iter().map(|scored| scored.curve.tree.clone()).collect()
}

/// The cases of `feature` that have enough rows for their own constants, if there are several.
fn division(feature: usize, data: &Data) -> Option<Vec<Case>> {
    let mut division = Vec::new();
    for condition in cases(feature, data) {
        let holds = data.values(&condition);
        let rows: Vec<_> = (0..data.rows()).filter(|&row| holds[row] != 0.0).collect();
        if rows.len() >= MIN_ROWS_PER_CASE {
            division.push(Case { condition, rows });
        }
    }
    (2..=MAX_CASES).contains(&division.len()).then_some(division)
}

/// A case for each combination of the cases of `divisions`, such as each operation on each kind of
/// list. None unless all have enough rows.
fn crossed(divisions: &[Vec<Case>]) -> Option<Vec<Case>> {
    let [first, others @ ..] = divisions else { return None };
    let mut cases: Vec<Case> = first.to_vec();
    for division in others {
        let both = |a: &Case, b: &Case| Case {
            condition: Tree::binary(Binary::And, &a.condition, &b.condition),
            rows: a.rows.iter().copied().filter(|row| b.rows.binary_search(row).is_ok()).collect(),
        };
        cases = cases.iter().flat_map(|a| division.iter().map(move |b| both(a, b))).collect();
        cases.retain(|case| !case.rows.is_empty());
        if cases.len() > MAX_CASES || cases.iter().any(|case| case.rows.len() < MIN_ROWS_PER_CASE) {
            return None;
        }
    }
    (cases.len() > first.len()).then_some(cases)
}

/// The links that suit the target. Rows of another sign, if they are few, are left to tuning.
fn links(terms: &[Term], data: &Data) -> Vec<Link> {
    let is_mostly_positive = |cells: &[f64]| {
        cells.iter().all(|cell| *cell >= 0.0)
            && 10 * cells.iter().filter(|cell| **cell == 0.0).count() <= cells.len()
    };
    if !is_mostly_positive(&data.target.values) {
        return vec![Link::Identity];
    }
    let mut links = vec![Link::Identity, Link::Logarithm, Link::Reciprocal(None)];
    for term in terms.iter().take(MAX_NUMERATORS) {
        if let [Node::Feature(feature)] = term.tree[..]
            && is_mostly_positive(&term.values)
        {
            links.push(Link::Reciprocal(Some(feature)));
        }
    }
    links
}

/// The best formulas under each link, with the same terms for all `cases`.
fn regressions(terms: &[Term], cases: &[Case], noise: &NoiseModel) -> Vec<Tree> {
    let mut formulas = Vec::new();
    for link in links(terms, noise.data) {
        let regression = Regression::new(link, terms, cases, noise.data, noise.knee);
        let sums = regression.sums(Depth::Deep);
        for (rank, sum) in sums.iter().take(SUMS_PER_LINK).enumerate() {
            let formula = regression.formula(sum);
            let is_leading = rank < SUMS_PER_LINK / 2 && !formula.features().is_empty();
            if cases.len() > 1 {
                if is_leading {
                    formulas.extend([formula, regression.formula_with_shared_shape(sum)]);
                }
                continue;
            }
            // Only the identity can express an offset, without which a law may fit badly.
            if is_leading && !matches!(link, Link::Identity) {
                formulas.push(formula.with(Binary::Add, 0.0));
            }
            formulas.push(formula);
        }
    }
    formulas
}

/// A formula in which each case has its own link and terms.
fn law_for_each_case(terms: &[Term], cases: &[Case], noise: &NoiseModel) -> Option<Tree> {
    let links = links(terms, noise.data);
    let mut laws = Vec::new();
    for case in cases {
        let best_under = |link: &Link| {
            let alone = std::slice::from_ref(case);
            let regression = Regression::new(*link, terms, alone, noise.data, noise.knee);
            regression.sums(Depth::Deep).first().map(|sum| (sum.bits, regression.formula(sum)))
        };
        let (_, law) = links.iter().filter_map(best_under).min_by(|a, b| a.0.total_cmp(&b.0))?;
        laws.push((case, law));
    }
    Some(chain(laws.into_iter().rev()))
}

/// Formulas with a staircase in place of a number, where the residuals of `smooth` show one.
fn staircases(smooth: &Scored, noise: &NoiseModel) -> Vec<Tree> {
    let data = noise.data;
    let numbers = numbers_in(&smooth.curve.tree, data);
    let steps: Vec<_> =
        numbers.iter().filter_map(|&x| staircase(&smooth.curve, x, noise)).collect();
    if steps.is_empty() {
        return Vec::new();
    }
    let terms = evaluate(steps.into_iter().chain(numbers.into_iter().map(Tree::feature)), data);
    regressions(&terms, &[Case::all_rows(data)], noise)
}
