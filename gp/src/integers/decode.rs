//! Rewrites a formula that was found on the floats, so that it reads the integers.
//!
//! ```text
//! id == 9007199254740994       id == 9007199254740993, if that integer was encoded so
//! time - 1.7e18 > 500          time > 1700000000000000500
//! end - start > 0              end > start
//! 1000 * n, with base start    start + 1000 * n
//! ```

use seffer_model::{Binary, Distribution, Expr, Formula, Rule, Unary};
use seffer_proto::Scalar;

use super::encoding::Encoding;

pub(crate) struct Decoder<'e> {
    pub(super) encoding: &'e Encoding,
    /// What was subtracted from the target before the search.
    pub(super) base: Option<Expr>,
}

impl Decoder<'_> {
    /// The ranges and thresholds of the evidence stay those of `time - 1.7e18`, as they are floats
    /// and could not hold those of `time`.
    pub(super) fn formula(&self, formula: &mut Formula) {
        self.rule(&mut formula.rule);
        for alternative in &mut formula.evidence.alternatives {
            *alternative = self.result(alternative);
        }
    }

    pub(crate) fn rule(&self, rule: &mut Rule) {
        if let Rule::Random(values) | Rule::Mostly { otherwise: values, .. } = rule {
            let outcomes = values.outcomes().iter();
            let decoded = outcomes.map(|(value, probability)| (self.value(value), *probability));
            *values = Distribution::in_full(decoded).expect("a distribution has an outcome");
        }
        if let Rule::Exact(expr)
        | Rule::Mostly { usually: expr, .. }
        | Rule::Noisy { typical: expr, .. }
        | Rule::Chance(expr) = rule
        {
            *expr = self.result(expr);
        }
    }

    /// Decodes an expression for the searched target into one for the table's own target.
    pub(crate) fn result(&self, expr: &Expr) -> Expr {
        let decoded = expr.rewrite(&mut |part| self.decode_part(part));
        match &self.base {
            Some(base) => add(base.clone(), decoded),
            None => decoded,
        }
    }

    fn value(&self, value: &Scalar) -> Scalar {
        match self.encoding.decode(value.number()) {
            Some(integer) => Scalar::from_integer(integer),
            None => value.clone(),
        }
    }

    /// The replacement for `part`, or `None` if only its operands need decoding.
    fn decode_part(&self, part: &Expr) -> Option<Expr> {
        match part {
            Expr::Number(number) => Some(self.value(&Scalar::Number(*number)).into()),
            Expr::Binary(op, left, right) if op.is_comparison() => {
                compare_without_difference(*op, left, right)
            }
            // An origin was never encoded, even if it happens to equal some integer's float.
            _ if difference_operands(part).is_some() => Some(part.clone()),
            _ => None,
        }
    }
}

/// Simplifies the comparison of a derived feature with a threshold, where that is possible.
fn compare_without_difference(op: Binary, feature: &Expr, threshold: &Expr) -> Option<Expr> {
    let (minuend, subtrahend) = difference_operands(feature)?;
    let threshold = threshold.literal()?;
    let right = match subtrahend.literal() {
        Some(origin) if threshold.integer().is_some() => {
            Binary::Add.apply_exactly(&origin, &threshold).into()
        }
        None if threshold.number() == 0.0 => subtrahend.clone(),
        _ => return None,
    };
    Some(Expr::binary(op, minuend.clone(), right))
}

/// The operands of `expr` if it has the form of a derived feature: `end - start` or `time - 1.7e18`.
fn difference_operands(expr: &Expr) -> Option<(&Expr, &Expr)> {
    match expr {
        Expr::Binary(Binary::Sub, minuend, subtrahend)
            if matches!(**minuend, Expr::Variable(_)) && subtrahend.children().is_empty() =>
        {
            Some((minuend, subtrahend))
        }
        _ => None,
    }
}

/// `base + rest`, written without `+ 0` and `+ -x`.
fn add(base: Expr, rest: Expr) -> Expr {
    match rest {
        Expr::Number(0.0) => base,
        Expr::Number(number) if number < 0.0 => {
            Expr::binary(Binary::Sub, base, Expr::Number(-number))
        }
        Expr::Unary(Unary::Neg, rest) => Expr::binary(Binary::Sub, base, *rest),
        rest => Expr::binary(Binary::Add, base, rest),
    }
}
