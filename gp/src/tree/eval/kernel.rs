//! One operation on a block of rows. Each fills `out`, or else returns the value of all rows.

use seffer_model::{Binary, Unary};

/// An operand.
#[derive(Clone, Copy)]
pub(crate) enum Cells<'a> {
    Same(f64),
    Each(&'a [f64]),
}

/// Gives each operator a loop of its own, which the compiler can vectorise.
macro_rules! specialise {
    ($op:ident in $kind:ident::{$($name:ident),*} => $body:expr) => {
        match $op {
            $($kind::$name => { const OP: $kind = $kind::$name; $body })*
        }
    };
}

#[inline(always)]
pub(crate) fn unary(op: Unary, operand: Cells, out: &mut [f64]) -> Option<f64> {
    let cells = match operand {
        Cells::Same(value) => return Some(op.apply(value)),
        Cells::Each(cells) => cells,
    };
    specialise!(op in Unary::{Neg, Not, Abs, Floor, Ceil, Sqrt, Exp, Ln, Log2, Hinge} => {
        for (out, x) in out.iter_mut().zip(cells) {
            *out = OP.apply(*x);
        }
    });
    None
}

#[inline(always)]
pub(crate) fn binary(op: Binary, left: Cells, right: Cells, out: &mut [f64]) -> Option<f64> {
    match (op, left, right) {
        (_, Cells::Same(a), Cells::Same(b)) => return Some(op.apply(a, b)),
        (Binary::Pow, _, Cells::Same(2.0)) => pairs(left, left, out, |a, b| a * b),
        (Binary::Mod, ..) => {
            pairs(left, right, out, short_remainder);
            if out.iter().fold(false, |any, rest| any | !rest.is_finite()) {
                for (row, rest) in out.iter_mut().enumerate().filter(|(_, x)| !x.is_finite()) {
                    *rest = op.apply(left.at(row), right.at(row));
                }
            }
        }
        _ => specialise!(op in Binary::{
            Add, Sub, Mul, Div, Mod, Pow, Min, Max, Less, LessEqual, Greater, GreaterEqual, Equal,
            NotEqual, And, Or
        } => pairs(left, right, out, #[inline(always)] |a, b| OP.apply(a, b))),
    }
    None
}

#[inline(always)]
pub(crate) fn choose(condition: Cells, a: Cells, b: Cells, out: &mut [f64]) -> Option<f64> {
    let condition = match condition {
        Cells::Each(condition) => condition,
        Cells::Same(holds) => match if holds == 0.0 { b } else { a } {
            Cells::Same(value) => return Some(value),
            Cells::Each(cells) => {
                out.copy_from_slice(cells);
                return None;
            }
        },
    };
    let pick = |holds: f64, a: f64, b: f64| if holds == 0.0 { b } else { a };
    let rows = out.iter_mut().zip(condition);
    match (a, b) {
        (Cells::Same(a), Cells::Same(b)) => {
            for (out, holds) in rows {
                *out = pick(*holds, a, b);
            }
        }
        (Cells::Same(a), Cells::Each(b)) => {
            for ((out, holds), b) in rows.zip(b) {
                *out = pick(*holds, a, *b);
            }
        }
        (Cells::Each(a), Cells::Same(b)) => {
            for ((out, holds), a) in rows.zip(a) {
                *out = pick(*holds, *a, b);
            }
        }
        (Cells::Each(a), Cells::Each(b)) => {
            for (((out, holds), a), b) in rows.zip(a).zip(b) {
                *out = pick(*holds, *a, *b);
            }
        }
    }
    None
}

#[inline(always)]
fn pairs(left: Cells, right: Cells, out: &mut [f64], apply: impl Fn(f64, f64) -> f64) {
    match (left, right) {
        (Cells::Same(a), Cells::Same(b)) => out.fill(apply(a, b)),
        (Cells::Same(a), Cells::Each(b)) => {
            for (out, b) in out.iter_mut().zip(b) {
                *out = apply(a, *b);
            }
        }
        (Cells::Each(a), Cells::Same(b)) => {
            for (out, a) in out.iter_mut().zip(a) {
                *out = apply(*a, b);
            }
        }
        (Cells::Each(a), Cells::Each(b)) => {
            for ((out, a), b) in out.iter_mut().zip(a).zip(b) {
                *out = apply(*a, *b);
            }
        }
    }
}

/// `a % b` exactly, if the quotient is below 2^26; otherwise a value that is not finite.
#[inline(always)]
fn short_remainder(a: f64, b: f64) -> f64 {
    let (size, unit) = (a.abs(), b.abs());
    let times = (size / unit).floor();
    // Each half of the divisor is so short that its product with `times` is exact.
    let high = f64::from_bits(unit.to_bits() >> 27 << 27);
    let rest = size - times * high - times * (unit - high);
    // The division may have rounded up to a whole number.
    let rest = if rest < 0.0 { rest + unit } else { rest }.copysign(a);
    let rest = if (rest != 0.0) & ((rest < 0.0) != (b < 0.0)) { rest + b } else { rest };
    if times < f64::from(1 << 26) { rest } else { f64::NAN }
}

impl Cells<'_> {
    fn at(self, row: usize) -> f64 {
        match self {
            Self::Same(value) => value,
            Self::Each(values) => values[row],
        }
    }
}
