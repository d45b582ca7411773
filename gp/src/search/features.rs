//! Chooses the features that terms are built from.

use seffer_model::Binary;

use crate::data::Data;
use crate::number;
use crate::regression::Selection;
use crate::tree::{Kind, Tree};

/// At most this many differences of identifiers are offered.
const MAX_DIFFERENCES: usize = 64;

/// Every number that varies, and every difference of two identifiers.
pub(crate) fn numbers(data: &Data) -> Vec<Tree> {
    let mut numbers: Vec<Tree> =
        data.features(Kind::Number).into_iter().map(Tree::feature).collect();
    let identifiers = data.features(Kind::Identifier);
    let pairs = (0..identifiers.len()).flat_map(|b| (0..b).map(move |a| [a, b]));
    for pair in pairs.take(if data.target.measured { 0 } else { MAX_DIFFERENCES }) {
        let [a, b] = pair.map(|at| Tree::feature(identifiers[at]));
        numbers.push(Tree::binary(Binary::Sub, &a, &b));
    }
    numbers
}

/// The `limit` numeric features that seem to bear most on `values`, in that order: those that a
/// linear fit takes first, then those that are correlated with the values on their own.
pub(crate) fn relevant(data: &Data, values: &[f64], limit: usize) -> Vec<Tree> {
    let features = data.features(Kind::Number);
    let columns: Vec<&[f64]> = features.iter().map(|&at| &data.columns[at][..]).collect();
    let mut absolute = Selection::new(&columns, values, &vec![1.0; values.len()]);
    let correlated = absolute.ranking();
    let mut chosen = absolute.choose_best(limit / 2);
    // Values far above the median would otherwise decide alone.
    let typical = number::median(values).abs() + data.target.scale.knee;
    let scales: Vec<f64> = values.iter().map(|value| 1.0 / value.abs().max(typical)).collect();
    for at in Selection::new(&columns, values, &scales).choose_best(2).into_iter().chain(correlated)
    {
        if chosen.len() < limit && !chosen.contains(&at) {
            chosen.push(at);
        }
    }
    chosen.into_iter().map(|at| Tree::feature(features[at])).collect()
}
