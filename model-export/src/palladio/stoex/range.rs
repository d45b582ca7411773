//! Bounds on a term, which spare it the safeguards that it cannot need.

use seffer_model::{Binary, Unary};

use super::Term;
use super::term::MAX_COUNT;

/// Beyond any 64-bit integer, and far from overflow in a product.
const MAX_VARIABLE: f64 = 1e30;

type Range = (f64, f64);

impl Term {
    /// Whether the value is sure to lie from `low` to `high`.
    pub(crate) fn is_within(&self, low: f64, high: f64) -> bool {
        self.range().is_some_and(|range| low <= range.0 && range.1 <= high)
    }

    /// Whether the value is sure to be neither infinite nor undefined.
    pub(crate) fn is_finite(&self) -> bool {
        self.range().is_some()
    }

    fn range(&self) -> Option<Range> {
        match self {
            Self::Constant(value) => span([value.number()]),
            Self::Draw(outcomes) => span(outcomes.iter().map(|(value, _)| value.number())),
            Self::Read(key) if !key.is_count() => Some((-MAX_VARIABLE, MAX_VARIABLE)),
            Self::Read(_) | Self::Count(_) => Some((0.0, MAX_COUNT)),
            Self::Septets(_) => Some((0.0, 147.0)),
            Self::Chance(_) => None,
            Self::Unary(op, a) => unary(*op, a.range()?),
            Self::Binary(op, a, b) => binary(*op, a.range()?, b.range()?),
            Self::If(_, a, b) => {
                let (a, b) = (a.range()?, b.range()?);
                span([a.0, a.1, b.0, b.1])
            }
        }
    }
}

fn unary(op: Unary, (low, high): Range) -> Option<Range> {
    span([low, high, 0.0_f64.clamp(low, high)].map(|x| op.apply(x)))
}

fn binary(op: Binary, a: Range, b: Range) -> Option<Range> {
    match op {
        Binary::Div | Binary::Mod if b.0 <= 0.0 && 0.0 <= b.1 => None,
        Binary::Mod => span([0.0, b.0, b.1]),
        Binary::Pow if a.0 < 0.0 => None,
        _ => span([(a.0, b.0), (a.0, b.1), (a.1, b.0), (a.1, b.1)].map(|(x, y)| op.apply(x, y))),
    }
}

fn span(values: impl IntoIterator<Item = f64>) -> Option<Range> {
    values.into_iter().try_fold((f64::MAX, f64::MIN), |(low, high), x| {
        x.is_finite().then(|| (low.min(x), high.max(x)))
    })
}
