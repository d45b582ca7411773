//! Keeps the sizes that go with each kind of element, where a list mixes several kinds.
//!
//! A filter on the kind then passes on as many bytes as were recorded:
//!
//! ```text
//! records[].level        random("DEBUG" 67%, "ERROR" 33%)
//! len(records[].text)    about (if records[].level == "ERROR" then 400 else 50)
//! ```

use itertools::Itertools;
use seffer_gp::rounded;
use seffer_model::{Binary, Distribution, Expr, Payload, Rule};
use seffer_proto::{Aspect, Scalar, Variable};

use super::relation::mean;
use crate::features::{MessageHole, TypedVariable, ValueKind};

/// A kind is used if it explains this share of a size's variance.
const MIN_EXPLAINED: f64 = 0.2;
/// It may have this many values, each of which needs this many elements on average.
const MAX_KINDS: usize = 8;
const MIN_ELEMENTS: usize = 10;

/// An element's kind, its size and its weight.
type Element = (Scalar, f64, f64);

/// Makes each random size in an element of `request` depend on the one of `kinds` that explains it.
pub(super) fn by_kind(request: &mut Payload, requests: &MessageHole, kinds: &[&TypedVariable]) {
    let sizes = request
        .fields
        .iter()
        .filter(|it| it.target.aspect == Aspect::Len && matches!(it.value.rule, Rule::Random(_)));
    let sizes: Vec<Variable> = sizes.map(|field| field.target.clone()).collect();
    for size in sizes {
        let place =
            |variable: &Variable| request.fields.iter().position(|it| it.target == *variable);
        let is_beside = |kind: &&&TypedVariable| {
            let list = size.path.lists().next_back();
            list.is_some()
                && list == kind.variable.path.lists().next_back()
                && place(&kind.variable).is_some()
        };
        let rules = kinds
            .iter()
            .filter(is_beside)
            .filter_map(|kind| Some((rule(&size, kind, requests)?, kind)));
        let Some(((rule, _), kind)) = rules.max_by(|a, b| a.0.1.total_cmp(&b.0.1)) else {
            continue;
        };
        let Some((own, source)) = place(&size).zip(place(&kind.variable)) else { continue };
        // A formula reads only earlier fields, and nothing inside the size may come before it.
        request.fields[own].value.rule = rule;
        if source > own {
            request.fields[own..=source].rotate_right(1);
        }
    }
}

/// The rule for `size` given `kind`, and the share of the variance that it explains.
fn rule(size: &Variable, kind: &TypedVariable, requests: &MessageHole) -> Option<(Rule, f64)> {
    let found =
        requests.occurrences(&TypedVariable { variable: size.clone(), kind: ValueKind::Number });
    let source = Expr::from(kind.variable.clone());
    let elements = found.rows.iter().zip(&found.values);
    let elements: Vec<Element> = elements
        .map(|(row, size)| (kind.kind.coerce(row.value(&source)), size.number(), row.weight))
        .collect();
    let sorted = elements.iter().sorted_by(|a, b| a.0.total_cmp(&b.0)).collect_vec();
    let groups: Vec<&[&Element]> = sorted.chunk_by(|a, b| a.0 == b.0).collect();
    ((2..=MAX_KINDS).contains(&groups.len()) && elements.len() >= MIN_ELEMENTS * groups.len())
        .then_some(())?;

    let mean_size = |group: &[&Element]| mean(group.iter().map(|it| (it.1, it.2)));
    let typical: Vec<f64> = groups.iter().map(|group| rounded(mean_size(group), 3)).collect();
    let with_typical = || {
        groups
            .iter()
            .zip(&typical)
            .flat_map(|(group, size)| group.iter().map(move |it| (it, *size)))
    };
    let overall = mean_size(&sorted);
    let variance = mean(elements.iter().map(|it| ((it.1 - overall).powi(2), it.2)));
    let explained =
        1.0 - mean(with_typical().map(|(it, size)| ((it.1 - size).powi(2), it.2))) / variance;
    (explained >= MIN_EXPLAINED).then_some(())?;

    let ratios = with_typical()
        .filter(|(_, size)| *size > 0.0)
        .map(|(it, size)| (Scalar::Number(it.1 / size), it.2));
    let cases = groups.iter().zip(&typical).map(|(group, size)| (&group[0].0, Expr::Number(*size)));
    let mut cases = cases.rev();
    let last = cases.next()?.1;
    let typical = cases.fold(last, |otherwise, (value, size)| {
        Expr::if_then_else(
            Expr::binary(Binary::Equal, source.clone(), value.clone().into()),
            size,
            otherwise,
        )
    });
    Some((Rule::Noisy { typical, ratio: Distribution::of(ratios)? }, explained))
}
