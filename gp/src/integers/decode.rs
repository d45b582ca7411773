//! Turns what was found on floats into formulas over the integers.

use seffer_model::{Binary, Distribution, Expr, Formula, Rule, Unary};
use seffer_proto::Scalar;

use super::Code;

pub(crate) struct Decoder<'c> {
    pub(super) code: &'c Code,
    /// What was subtracted from the target.
    pub(super) base: Option<Expr>,
}

impl Decoder<'_> {
    pub(super) fn formula(&self, formula: &mut Formula) {
        self.rule(&mut formula.rule);
        // Ranges and gaps stay those of an offset, as floats hold only these exactly.
        formula.evidence.alternatives.iter_mut().for_each(|rival| *rival = self.result(rival));
    }

    pub(crate) fn rule(&self, rule: &mut Rule) {
        if let Rule::Random(values) | Rule::Mostly { otherwise: values, .. } = rule {
            let outcomes = values.outcomes().iter().map(|(value, p)| (self.value(value), *p));
            *values = Distribution::in_full(outcomes).expect("a distribution has an outcome");
        }
        if let Rule::Exact(expr)
        | Rule::Mostly { usually: expr, .. }
        | Rule::Noisy { typical: expr, .. }
        | Rule::Chance(expr) = rule
        {
            *expr = self.result(expr);
        }
    }

    /// An expression that gives the target.
    pub(crate) fn result(&self, expr: &Expr) -> Expr {
        match (self.base.clone(), self.expr(expr)) {
            (None, expr) => expr,
            (Some(base), rest) => sum(base, rest),
        }
    }

    fn value(&self, value: &Scalar) -> Scalar {
        self.code.integer(value.number()).map_or_else(|| value.clone(), Scalar::from_integer)
    }

    fn expr(&self, expr: &Expr) -> Expr {
        expr.rewrite(&mut |part| match part {
            Expr::Number(number) => Some(self.value(&Scalar::Number(*number)).into()),
            Expr::Binary(op, left, right) if op.is_comparison() => {
                let (a, b) = difference(left)?;
                let (limit, origin) = (right.literal()?, b.literal());
                match origin {
                    // `t - 1.7e18 > 500` is `t > 1700000000000000500`.
                    Some(origin) if limit.integer().is_some() => {
                        let limit = Binary::Add.apply_exactly(&origin, &limit);
                        Some(Expr::binary(*op, a.clone(), limit.into()))
                    }
                    None if limit.number() == 0.0 => Some(Expr::binary(*op, a.clone(), b.clone())),
                    _ => None,
                }
            }
            // An origin is exact already, and may happen to be another integer's float.
            _ => difference(part).map(|_| part.clone()),
        })
    }
}

/// The operands of a column that is a difference or an offset.
fn difference(expr: &Expr) -> Option<(&Expr, &Expr)> {
    match expr {
        Expr::Binary(Binary::Sub, a, b)
            if matches!(**a, Expr::Variable(_)) && b.children().is_empty() =>
        {
            Some((a, b))
        }
        _ => None,
    }
}

/// `base + rest`, without a sign after the plus.
fn sum(base: Expr, rest: Expr) -> Expr {
    match rest {
        Expr::Number(0.0) => base,
        Expr::Number(number @ ..0.0) => Expr::binary(Binary::Sub, base, Expr::Number(-number)),
        Expr::Unary(Unary::Neg, rest) => Expr::binary(Binary::Sub, base, *rest),
        rest => Expr::binary(Binary::Add, base, rest),
    }
}
