//! Bounds a term by interval arithmetic, so that it is printed without needless safeguards.
//!
//! A length lies from 0 to 2³¹ - 1, so `ceil(len(docs) / 25)` needs no protection from overflow.

use seffer_model::{Binary, Unary};

use super::{MAX_COUNT, Term};

/// The bound on variables. It exceeds any 64-bit integer, and a product of several is still finite.
pub(crate) const MAX_VARIABLE: f64 = 1e30;
/// The septets of the greatest double, which has 1024 bits.
const MAX_SEPTETS: f64 = 147.0;

type Interval = (f64, f64);

impl Term {
    /// Whether the value is sure to lie from `low` to `high`.
    pub(crate) fn is_within(&self, low: f64, high: f64) -> bool {
        self.interval().is_some_and(|(min, max)| low <= min && max <= high)
    }

    /// Whether the value is sure to be neither infinite nor undefined.
    pub(crate) fn is_finite(&self) -> bool {
        self.interval().is_some()
    }

    /// Whether the value may be -0.0, given that no variable is. StoEx takes that to be below 0.0.
    pub(super) fn may_be_negative_zero(&self) -> bool {
        let is_positive = |term: &Self| term.is_within(f64::MIN_POSITIVE, f64::MAX);
        let has_no_sign =
            |term: &Self| term.is_within(0.0, f64::MAX) && !term.may_be_negative_zero();
        match self {
            Self::Constant(_) | Self::Pmf(_) | Self::Read(_) => false,
            Self::Bernoulli(_) | Self::Count(_) | Self::Septets(_) => false,
            Self::Unary(Unary::Neg, a) => !is_positive(a),
            Self::Unary(Unary::Sqrt | Unary::Floor | Unary::Ceil, a) => a.may_be_negative_zero(),
            Self::Unary(..) => false,
            Self::Binary(Binary::Add, a, b) => b.may_be_negative_zero() && a.may_be_negative_zero(),
            Self::Binary(Binary::Sub, a, _) => a.may_be_negative_zero(),
            Self::Binary(Binary::Mul | Binary::Div, a, b) if is_positive(b) => {
                a.may_be_negative_zero()
            }
            Self::Binary(Binary::Mul, a, b) if is_positive(a) => b.may_be_negative_zero(),
            Self::Binary(Binary::Mul | Binary::Div | Binary::Mod | Binary::Pow, a, b) => {
                !has_no_sign(a) || !has_no_sign(b)
            }
            Self::Binary(Binary::Min | Binary::Max, a, b) | Self::If(_, a, b) => {
                a.may_be_negative_zero() || b.may_be_negative_zero()
            }
            Self::Binary(..) => false,
        }
    }

    fn interval(&self) -> Option<Interval> {
        match self {
            Self::Constant(value) => hull([value.number()]),
            Self::Pmf(outcomes) => hull(outcomes.iter().map(|(value, _)| value.number())),
            Self::Read(variable) if !variable.is_count() => Some((-MAX_VARIABLE, MAX_VARIABLE)),
            Self::Read(_) | Self::Count(_) => Some((0.0, MAX_COUNT)),
            Self::Septets(n) => {
                let most = n.interval().map(|(_, high)| (high + 1.0).log(128.0).floor() + 1.0);
                Some((0.0, most.unwrap_or(MAX_SEPTETS)))
            }
            Self::Bernoulli(_) => None,
            Self::Unary(op, a) => unary(*op, a.interval()?),
            Self::Binary(op, a, b) => binary(*op, a.interval()?, b.interval()?),
            Self::If(_, a, b) => {
                let (a, b) = (a.interval()?, b.interval()?);
                hull([a.0, a.1, b.0, b.1])
            }
        }
    }
}

fn unary(op: Unary, (low, high): Interval) -> Option<Interval> {
    hull([low, high, 0.0_f64.clamp(low, high)].map(|x| op.apply(x)))
}

fn binary(op: Binary, a: Interval, b: Interval) -> Option<Interval> {
    match op {
        Binary::Div | Binary::Mod if b.0 <= 0.0 && 0.0 <= b.1 => None,
        Binary::Mod => hull([0.0, b.0, b.1]),
        Binary::Pow if a.0 < 0.0 => None,
        _ => hull([(a.0, b.0), (a.0, b.1), (a.1, b.0), (a.1, b.1)].map(|(x, y)| op.apply(x, y))),
    }
}

/// Returns the least interval that holds all `values`, if they are finite.
fn hull(values: impl IntoIterator<Item = f64>) -> Option<Interval> {
    values.into_iter().try_fold((f64::MAX, f64::MIN), |(low, high), x| {
        x.is_finite().then(|| (low.min(x), high.max(x)))
    })
}
