//! Keeps a formula from singling out an id, as `customer == 83749274` would.
//!
//! If the best formula does so, the search is repeated with that feature restricted or removed.

use seffer_gp::rounded;
use seffer_model::{Binary, Expr, Threshold};
use seffer_proto::{Aspect, Scalar};

use super::fitter::{Fit, FormulaSearch};
use super::matrix::FeatureMatrix;
use super::naming::{may_name_time, names_count, names_id};
use super::{Feature, ValueKind};

/// Whole numbers below this are codes, ports and years as often as they are ids.
pub(super) const SHORT: u128 = 10_000;
/// Two ids are unrelated if they differ by more than this share of their size.
const FAR: f64 = 0.1;

/// Whether a constant looks like one that a programmer chose: 404, 0.25, 150000, 65536 or 99999.
pub(crate) fn is_round(constant: &Scalar) -> bool {
    let Some(size) = constant.integer().map(i128::unsigned_abs) else {
        return rounded(constant.number(), 3) == constant.number();
    };
    size < SHORT
        || size.is_power_of_two()
        || size.to_string().trim_end_matches('0').len() <= 3
        || (size + 1).is_power_of_two()
        || 10u128.pow(size.ilog10() + 1) == size + 1
}

impl FormulaSearch<'_> {
    /// The best formula that spells out no id. A number that looks like an id may still be copied.
    pub(super) fn without_ids(&self, matrix: &FeatureMatrix) -> Fit {
        let mut fit = self.on_finite_rows(matrix);
        let Some(expr) = fit.formula.rule.expr() else { return fit };
        let mut exposed = exposed_ids(expr, matrix);
        let thresholds = &fit.formula.evidence.thresholds;
        exposed.extend(
            (0..matrix.columns.len())
                .filter(|&at| encloses_one_value(thresholds, &matrix.columns[at].0)),
        );
        if exposed.is_empty() {
            fit.formula.evidence.alternatives.retain(|other| exposed_ids(other, matrix).is_empty());
            return fit;
        }
        let mut columns = Vec::new();
        for (at, (mut feature, values)) in matrix.columns.iter().cloned().enumerate() {
            if exposed.contains(&at) {
                // Only a number has a stricter kind. Any other feature is removed.
                if feature.kind != ValueKind::Number {
                    continue;
                }
                feature.kind = ValueKind::Identifier;
            }
            columns.push((feature, values));
        }
        self.without_ids(&FeatureMatrix::new(matrix.indices.clone(), columns))
    }
}

/// The positions of the columns of which `expr` gives an id away.
fn exposed_ids(expr: &Expr, matrix: &FeatureMatrix) -> Vec<usize> {
    let compared = (0..matrix.columns.len()).filter(|&at| singles_out(expr, &matrix.columns[at].0));
    let thresholded =
        expr.subexpressions().into_iter().filter_map(|part| thresholded_id(part, matrix));
    compared.chain(thresholded).collect()
}

/// Whether `expr` gives away an id among the elements of a list, in a filter or through an aggregate
/// that picks one element.
pub(super) fn exposes_element(expr: &Expr, element: &Feature) -> bool {
    let picked = expr.for_one_element();
    let is_thresholded = |part: &&Expr| match part {
        Expr::Binary(op, difference, limit) if op.is_comparison() => {
            matches!(&**difference, Expr::Binary(Binary::Sub, a, b) if [a, b].iter().any(|id| ***id == element.source))
                && limit.literal().is_some_and(|limit| limit.number().abs() >= SHORT as f64)
        }
        _ => false,
    };
    let name = element.source.variables().first().and_then(|variable| variable.path.leaf());
    let is_id =
        element.kind == ValueKind::Identifier && !name.is_some_and(|name| may_name_time(name));
    singles_out(expr, element)
        || singles_out(&picked, element)
        || is_id && picked.subexpressions().iter().any(is_thresholded)
}

/// The column of an id that gets a threshold through an unrelated id, as `phone` does in
/// `phone - user_id > 4916000000000`.
fn thresholded_id(part: &Expr, matrix: &FeatureMatrix) -> Option<usize> {
    let Expr::Binary(op, difference, limit) = part else { return None };
    let Expr::Binary(Binary::Sub, a, b) = &**difference else { return None };
    let identifier = |source: &Expr| {
        let is_id =
            |feature: &Feature| feature.source == *source && feature.kind == ValueKind::Identifier;
        let at = matrix.columns.iter().position(|(feature, _)| is_id(feature))?;
        let sizes = matrix.columns[at].1.iter().map(|value| value.number().abs());
        let is_time =
            source.variables().first()?.path.leaf().is_some_and(|name| may_name_time(name));
        Some((sizes.fold(0.0, f64::max), at, is_time))
    };
    let (size_a, at_a, is_time_a) = identifier(a)?;
    let (size_b, at_b, is_time_b) = identifier(b)?;
    let (size, larger) = if size_a > size_b { (size_a, at_a) } else { (size_b, at_b) };
    let limit = limit.literal()?.number().abs();
    let are_unrelated = !(is_time_a && is_time_b) && limit >= SHORT as f64 && limit > FAR * size;
    (op.is_comparison() && are_unrelated).then_some(larger)
}

/// Whether two of the `thresholds` have a single recorded value of `feature` between them, and so
/// ask for that value as `==` would.
pub(super) fn encloses_one_value(thresholds: &[Threshold], feature: &Feature) -> bool {
    let own = || thresholds.iter().filter(|it| it.input.for_one_element() == feature.source);
    let mut enclosed = own().filter(|lower| own().any(|upper| upper.below == lower.above));
    enclosed.any(|lower| {
        singles_out(
            &Expr::binary(Binary::Equal, feature.source.clone(), Expr::Number(lower.above)),
            feature,
        )
    })
}

/// Whether `expr` asks if `feature` is one particular id.
fn singles_out(expr: &Expr, feature: &Feature) -> bool {
    let Expr::Variable(variable) = &feature.source else { return false };
    let is_named_id = variable.path.leaf().is_some_and(|name| names_id(name));
    let is_id = |constant: Scalar| match &feature.kind {
        ValueKind::Number => {
            variable.aspect == Aspect::Value
                && !variable.path.leaf().is_some_and(|name| names_count(name))
                && (!is_round(&constant) || is_named_id && constant.number() != 0.0)
        }
        ValueKind::Category(names) => names.is_empty() && !constant.category().is_empty(),
        ValueKind::Identifier | ValueKind::Flag => false,
    };
    expr.subexpressions().into_iter().any(|part| match part {
        Expr::Binary(Binary::Equal | Binary::NotEqual, a, b) => [(a, b), (b, a)]
            .into_iter()
            .any(|(own, other)| **own == feature.source && other.literal().is_some_and(is_id)),
        _ => false,
    })
}
