//! Counts that rise in steps between a floor and a cap, such as `min(ceil(x / 25), 3)`.
//!
//! They have so few values that neither the stairs nor the plateaus stand out as pieces.

use seffer_model::{Binary, Unary};

use super::linear;
use super::terms::{self, Term};
use crate::data::{Data, distinct};
use crate::number;
use crate::tree::{Kind, Tree};

/// Differences are taken of so many features.
const SUBTRACTED: usize = 5;

/// Those that give every row of a programmed table.
pub(super) fn rules(data: &Data) -> Vec<Tree> {
    let Data { catalog, target, .. } = data;
    if !catalog.programmed || target.kind != Kind::Number || !target.scale.whole {
        return Vec::new();
    }
    let differences = terms::combinations(&terms::relevant(data, SUBTRACTED), &[Binary::Sub]);
    let terms = terms::evaluate(terms::plain(data).into_iter().chain(differences), data);
    let levels = distinct(target.values.iter().copied());
    let spans = |term: &Term| spans(term, &levels, &target.values);
    let rising = terms.iter().filter_map(|term| Some((term, spans(term)?)));
    let slopes = rising.flat_map(|(term, spans)| slopes(&term.tree, &levels, &spans));
    let (floor, cap) = (levels[0], levels[levels.len() - 1]);
    let clamp = |slope: Tree| {
        let values = data.values(&slope);
        let floored =
            if values.iter().any(|y| *y < floor) { slope.with(Binary::Max, floor) } else { slope };
        if values.iter().any(|y| *y > cap) { floored.with(Binary::Min, cap) } else { floored }
    };
    slopes.map(clamp).filter(|rule| !data.hits(rule).contains(&false)).collect()
}

/// The least and the greatest value of `term` at each level, if there are several levels and they
/// follow each other as it rises.
fn spans(term: &Term, levels: &[f64], target: &[f64]) -> Option<Vec<(f64, f64)>> {
    let mut spans = vec![(f64::INFINITY, f64::NEG_INFINITY); levels.len()];
    for (x, y) in term.values.iter().zip(target) {
        let span = spans.get_mut(levels.partition_point(|level| level < y))?;
        *span = (span.0.min(*x), span.1.max(*x));
    }
    (levels.len() > 2 && spans.windows(2).all(|pair| pair[0].1 < pair[1].0)).then_some(spans)
}

/// The lines and staircases that could lead from each level to the next.
fn slopes(term: &Tree, levels: &[f64], spans: &[(f64, f64)]) -> Vec<Tree> {
    let (x, y) = (spans[1].0, levels[1]);
    let unit = levels.iter().fold(0.0, |unit, level| number::gcd(unit, level - levels[0]));
    let mut found =
        Vec::from([1.0, unit, 2.0].map(|slope| linear::sum(&[(slope, term)], y - slope * x)));
    for (offset, rounding) in
        [0.0, 1.0, -1.0].into_iter().flat_map(|n| [(n, Unary::Ceil), (n, Unary::Floor)])
    {
        // The stairs step up at a multiple of the divisor, which lies between two spans.
        let lift = f64::from(rounding == Unary::Floor) - offset;
        let (mut low, mut high) = (1.0, f64::INFINITY);
        for (nth, pair) in spans.windows(2).enumerate() {
            let [from, to] = [levels[nth] + lift, levels[nth + 1] + lift - 1.0];
            low = if from > 0.0 { f64::max(low, pair[0].1 / from) } else { low };
            high = if to > 0.0 { f64::min(high, pair[1].0 / to) } else { high };
        }
        if low < high && high.is_finite() {
            let divisor = match rounding {
                Unary::Ceil => number::simplest(low, high),
                _ => number::simplest(low.next_up(), high.next_up()),
            };
            let stairs = Tree::unary(rounding, &term.with(Binary::Div, divisor));
            found.push(linear::sum(&[(1.0, &stairs)], offset));
        }
    }
    found
}
