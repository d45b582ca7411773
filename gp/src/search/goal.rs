//! What a formula, or one of its subtrees, must give: an interval for each row.
//!
//! The goal of a subtree follows from that of the whole tree by inverting the operations above it.
//! This is semantic backpropagation (Pawlak, Wieloch and Krawiec, 2015). Intervals let it pass
//! through `ceil`, `min` and `max`, which have no inverse:
//!
//! ```text
//! min(ceil(? / 25), 4)     target 2: ? is from 26 to 50
//!                          target 4: ? is 76 or more
//!                          target 5: no value helps, so the row allows any
//! ```

use std::borrow::Cow;

use seffer_model::{Binary, Unary};

use crate::data::{Data, evenly_spaced};
use crate::number;
use crate::tree::{Kind, Node, Tree};

/// The numbers from `low` to `high`, both included.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Interval {
    pub low: f64,
    pub high: f64,
}

/// The values that are allowed in each row of `data`.
#[derive(Clone)]
pub(crate) struct Goal<'a> {
    pub data: Cow<'a, Data>,
    pub kind: Kind,
    /// Whether only whole numbers are sought. The ends of each interval are then whole too.
    pub is_whole: bool,
    pub intervals: Vec<Interval>,
}

impl Interval {
    pub(crate) const ANY: Self = Self { low: f64::NEG_INFINITY, high: f64::INFINITY };

    pub(crate) fn between(a: f64, b: f64) -> Self {
        if a <= b { Self { low: a, high: b } } else { Self { low: b, high: a } }
    }

    pub(crate) fn contains(self, value: f64) -> bool {
        self.low <= value && value <= self.high
    }

    pub(crate) fn is_bounded(self) -> bool {
        self.low.is_finite() && self.high.is_finite()
    }

    pub(crate) fn intersection(self, other: Self) -> Option<Self> {
        let (low, high) = (self.low.max(other.low), self.high.min(other.high));
        (low <= high).then_some(Self { low, high })
    }

    pub(crate) fn middle(self) -> f64 {
        f64::midpoint(self.low, self.high)
    }

    /// The image under a function that only rises or only falls.
    pub(crate) fn map(self, function: impl Fn(f64) -> f64) -> Self {
        Self::between(function(self.low), function(self.high))
    }

    /// The number in the interval that costs the fewest bits.
    pub(crate) fn simplest(self) -> f64 {
        let reach = |end: f64| 2.0 * end.abs() + 1.0;
        match (self.low.is_finite(), self.high.is_finite()) {
            (true, true) => number::simplest(self.low, self.high.next_up()),
            (true, false) => number::simplest(self.low, reach(self.low)),
            (false, true) => number::simplest(-reach(self.high), self.high.next_up()),
            (false, false) => 0.0,
        }
    }

    /// The interval that lies within most of `intervals`, and within how many.
    pub(crate) fn consensus(intervals: impl Iterator<Item = Self>) -> Option<(Self, usize)> {
        let (mut lows, mut highs): (Vec<f64>, Vec<f64>) =
            intervals.filter(|i| i.low <= i.high).map(|i| (i.low, i.high)).unzip();
        lows.sort_unstable_by(f64::total_cmp);
        highs.sort_unstable_by(f64::total_cmp);
        let mut best = None;
        let mut ended = 0;
        for (at, &low) in lows.iter().enumerate() {
            ended += highs[ended..].iter().take_while(|high| **high < low).count();
            let count = at + 1 - ended;
            if best.is_none_or(|(_, most)| count > most) {
                best = Some((Self { low, high: highs[ended] }, count));
            }
        }
        best
    }
}

impl<'a> Goal<'a> {
    /// The goal of giving the target of `data`.
    pub(crate) fn of(data: &'a Data) -> Self {
        let target = &data.target;
        let around = |&value: &f64| {
            Interval::between(value - target.tolerance(value), value + target.tolerance(value))
        };
        let intervals = target.values.iter().map(around).collect();
        Self {
            data: Cow::Borrowed(data),
            kind: target.kind,
            is_whole: target.scale.whole,
            intervals,
        }
    }

    /// The goal of the subtree at `place` of `tree`, if `tree` is to meet this goal. There is none
    /// below a condition or an operator that cannot be inverted.
    pub(crate) fn inside(&self, tree: &Tree, place: usize) -> Option<Goal<'_>> {
        let data = &*self.data;
        let kind = tree.kind(place, &data.catalog)?.general();
        if kind == Kind::Flag && place > 0 {
            let intervals = self.condition_intervals(tree, place);
            return Some(Goal { data: Cow::Borrowed(data), kind, is_whole: true, intervals });
        }
        let mut intervals = self.intervals.clone();
        let mut at = 0;
        while at != place {
            let operands: Vec<usize> = tree.operands(at).collect();
            let nth = operands.iter().rposition(|&start| start <= place)?;
            let sibling = operands[if nth == 0 { operands.len() - 1 } else { 0 }];
            for (interval, other) in intervals.iter_mut().zip(data.values(&tree.subtree(sibling))) {
                *interval = invert(tree[at], nth, *interval, other)?;
            }
            at = operands[nth];
        }
        let is_whole =
            self.is_whole && data.values(&tree.subtree(place)).into_iter().all(number::is_whole);
        for interval in &mut intervals {
            if is_whole {
                *interval = Interval { low: interval.low.ceil(), high: interval.high.floor() };
            }
            if interval.low > interval.high || interval.low.is_nan() || interval.high.is_nan() {
                *interval = Interval::ANY;
            }
        }
        Some(Goal { data: Cow::Borrowed(data), kind, is_whole, intervals })
    }

    /// A condition is bound in the rows where only one of its outcomes meets the goal.
    fn condition_intervals(&self, tree: &Tree, place: usize) -> Vec<Interval> {
        let [if_false, if_true] = self.data.outcomes(tree, place);
        let wanted = |(row, interval): (usize, &Interval)| {
            let holds = interval.contains(if_true[row]);
            if holds == interval.contains(if_false[row]) {
                Interval::ANY
            } else {
                Interval::between(f64::from(holds), f64::from(holds))
            }
        };
        self.intervals.iter().enumerate().map(wanted).collect()
    }

    pub(crate) fn rows(&self) -> usize {
        self.intervals.len()
    }

    /// The rows that confine the value on both sides.
    pub(crate) fn bounded_rows(&self) -> Vec<usize> {
        (0..self.rows()).filter(|&row| self.intervals[row].is_bounded()).collect()
    }

    /// At most `limit` of `rows`, evenly spaced, as a goal of their own.
    pub(crate) fn select(&self, rows: &[usize], limit: usize) -> Goal<'static> {
        let rows: Vec<usize> = evenly_spaced(rows.len(), limit).map(|at| rows[at]).collect();
        Goal {
            data: Cow::Owned(self.data.select(&rows)),
            kind: self.kind,
            is_whole: self.is_whole,
            intervals: rows.iter().map(|&row| self.intervals[row]).collect(),
        }
    }

    pub(crate) fn middles(&self) -> Vec<f64> {
        self.intervals.iter().map(|interval| interval.middle()).collect()
    }

    /// Whether each row allows one whole number alone.
    pub(crate) fn is_whole_points(&self) -> bool {
        self.is_whole && self.intervals.iter().all(|interval| interval.low == interval.high)
    }

    pub(crate) fn misses(&self, values: &[f64]) -> usize {
        self.intervals.iter().zip(values).filter(|(allowed, x)| !allowed.contains(**x)).count()
    }

    /// The simplest constant that suits the most rows.
    pub(crate) fn constant(&self) -> Tree {
        let consensus = Interval::consensus(self.intervals.iter().copied());
        let value = consensus.map_or(0.0, |(interval, _)| interval.simplest());
        Node::constant(self.kind, value).into()
    }
}

/// What operand `nth` of `node` must be for the node to give `result`. `other` is the other operand
/// of two, or the condition of an `if`.
fn invert(node: Node, nth: usize, result: Interval, other: f64) -> Option<Interval> {
    let Interval { low, high } = result;
    // The open end of an interval moves by more than a rounding error, and by less than any step.
    let gap = |end: f64| if end.is_finite() { 1e-9 + 1e-14 * end.abs() } else { 0.0 };
    let at_least = |bound: f64| match bound {
        _ if bound > high => Interval::ANY,
        _ if bound >= low => Interval { low: f64::NEG_INFINITY, high },
        _ => result,
    };
    Some(match (node, nth) {
        (Node::If, 1 | 2) if (other != 0.0) == (nth == 1) => result,
        (Node::If, 1 | 2) => Interval::ANY,
        (Node::Binary(Binary::Add), _) => result.map(|y| y - other),
        (Node::Binary(Binary::Sub), 0) => result.map(|y| y + other),
        (Node::Binary(Binary::Sub), _) => result.map(|y| other - y),
        (Node::Binary(Binary::Mul | Binary::Div), _) if other == 0.0 => Interval::ANY,
        (Node::Binary(Binary::Mul), _) => result.map(|y| y / other),
        (Node::Binary(Binary::Div), 0) => result.map(|y| y * other),
        (Node::Binary(Binary::Div), _) if low < 0.0 && high >= 0.0 => Interval::ANY,
        (Node::Binary(Binary::Div), _) => result.map(|y| other / (y + 0.0)),
        (Node::Binary(Binary::Max), _) => at_least(other),
        (Node::Binary(Binary::Min), _) if other < low => Interval::ANY,
        (Node::Binary(Binary::Min), _) if other <= high => Interval { low, high: f64::INFINITY },
        (Node::Binary(Binary::Min), _) => result,
        (Node::Unary(Unary::Hinge), _) => at_least(0.0),
        (Node::Unary(Unary::Neg), _) => result.map(|y| -y),
        (Node::Unary(Unary::Ceil), _) => {
            Interval { low: low.ceil() - 1.0 + gap(low), high: high.floor() }
        }
        (Node::Unary(Unary::Floor), _) => {
            Interval { low: low.ceil(), high: high.floor() + 1.0 - gap(high) }
        }
        (Node::Binary(Binary::Pow), 1) if other > 1.0 && high > 0.0 => {
            let exponents = result.map(|y| libm::log2(y.max(0.0)) / libm::log2(other));
            Interval { low: exponents.low - gap(1.0), high: exponents.high + gap(1.0) }
        }
        (Node::Binary(Binary::Pow), 1) if other > 1.0 => Interval::ANY,
        (Node::Unary(Unary::Log2), _) => result.map(libm::exp2),
        (Node::Unary(Unary::Ln), _) => result.map(libm::exp),
        (Node::Unary(Unary::Sqrt), _) => result.map(|y| y.max(0.0) * y.max(0.0)),
        _ => return None,
    })
}
