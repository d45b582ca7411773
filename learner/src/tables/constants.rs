//! Keeps a formula from singling out an id, as `customer == 83749274` would.

use seffer_model::{Binary, Expr, Formula};
use seffer_proto::{Aspect, Scalar};

use super::cells::Cells;
use super::fitter::Search;
use super::naming::{may_name_time, names_count};
use super::{Input, Kind};
use seffer_gp::rounded;

/// Whole numbers below this are codes, ports and years as often as they are ids.
const SHORT: u128 = 10_000;
/// Ids that differ by more than this share of their size have nothing to do with each other.
const FAR: f64 = 0.1;

/// Whether a constant looks like one that a programmer chose: 404, 0.25, 150000, 65536 or 99999.
pub(crate) fn is_round(constant: &Scalar) -> bool {
    let has_few_digits = |number: f64| rounded(number, 3) == number;
    let Some(size) = constant.integer().map(i128::unsigned_abs) else {
        return has_few_digits(constant.number());
    };
    let is_round =
        |size: u128| size.is_power_of_two() || size.to_string().trim_end_matches('0').len() <= 3;
    size < SHORT
        || is_round(size)
        || (size + 1).is_power_of_two()
        || 10u128.pow(size.ilog10() + 1) == size + 1
}

impl Search<'_> {
    /// The best formula that spells out no id. A number that it would single out is still copied.
    pub(super) fn without_ids(&self, cells: &Cells) -> (Formula, f64) {
        let mut fit = self.on_defined_rows(cells);
        let Some(expr) = fit.0.rule.expr() else { return fit };
        let singled_out = |expr: &Expr| {
            let compared =
                (0..cells.columns.len()).filter(|&at| singles_out(expr, &cells.columns[at].0));
            Vec::from_iter(
                compared
                    .chain(expr.parts().into_iter().filter_map(|part| thresholded_id(part, cells))),
            )
        };
        let found = singled_out(expr);
        if found.is_empty() {
            fit.0.evidence.rivals.retain(|rival| singled_out(rival).is_empty());
            return fit;
        }
        let columns = cells.columns.iter().enumerate().filter_map(|(at, (input, values))| {
            let mut input = input.clone();
            match input.kind {
                _ if !found.contains(&at) => {}
                Kind::Number => input.kind = Kind::Identifier,
                // The engine has no stricter kind for it.
                _ => return None,
            }
            Some((input, values.clone()))
        });
        self.without_ids(&Cells::new(cells.rows.clone(), columns.collect()))
    }
}

/// The id that gets a threshold by way of an unrelated one, as in `phone - user_id > 4916000000000`.
fn thresholded_id(part: &Expr, cells: &Cells) -> Option<usize> {
    let Expr::Binary(op, difference, limit) = part else { return None };
    let Expr::Binary(Binary::Sub, a, b) = &**difference else { return None };
    let identifier = |source: &Expr| {
        let at = cells
            .columns
            .iter()
            .position(|(input, _)| input.source == *source && input.kind == Kind::Identifier)?;
        let sizes = cells.columns[at].1.iter().map(|value| value.number().abs());
        let is_time =
            source.variables().first()?.path.leaf().is_some_and(|name| may_name_time(name));
        Some((sizes.fold(0.0, f64::max), at, is_time))
    };
    let (a, b) = (identifier(a)?, identifier(b)?);
    let (size, larger, _) = if a.0 > b.0 { a } else { b };
    let limit = limit.literal()?.number().abs();
    (op.is_comparison() && !(a.2 && b.2) && limit >= SHORT as f64 && limit > FAR * size)
        .then_some(larger)
}

/// Whether `expr` asks if `input` is one particular id.
fn singles_out(expr: &Expr, input: &Input) -> bool {
    let Expr::Variable(variable) = &input.source else { return false };
    let is_id = |constant: Scalar| match &input.kind {
        Kind::Number => {
            variable.aspect == Aspect::Value
                && !variable.path.leaf().is_some_and(|name| names_count(name))
                && !is_round(&constant)
        }
        Kind::Category(names) => names.is_empty() && !constant.category().is_empty(),
        Kind::Identifier | Kind::Flag => false,
    };
    expr.parts().into_iter().any(|part| match part {
        Expr::Binary(Binary::Equal | Binary::NotEqual, a, b) => [(a, b), (b, a)]
            .into_iter()
            .any(|(own, other)| **own == input.source && other.literal().is_some_and(is_id)),
        _ => false,
    })
}
