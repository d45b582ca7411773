//! Reads repeated calls as a loop: over elements or parts of a list, counted, or until a condition.
//!
//! The proposers say which call belongs to which iteration. [`body`] then learns the steps of an
//! iteration, from a sub-trace for each.

mod body;
mod counted;
mod domain;
mod failure;
mod lists;
mod overlap;
mod partitions;
mod periods;
mod segments;
mod stop;
mod until;

use std::fmt;
use std::rc::Rc;

use seffer_model::{Domain, Expr, Frame};
use seffer_proto::{Name, Scalar};

pub(super) use counted::{counted, counted_by_aggregate, counted_concurrently, periodic};
pub(super) use domain::LoopDomain;
pub(super) use lists::{by_guess, over_lists, with_break};
pub(super) use overlap::overlaps_itself;
pub(super) use periods::repetitions;
pub(super) use segments::candidates as segmentations;
pub(super) use stop::Signal;
pub(super) use until::until;

use super::align::Matching;
use super::cost::Cost;
use super::region::{Candidate, Proposal, Region, Support};
use super::values::ByTrace;
use crate::features::{FeatureScope, Hole};
use failure::Failure;

/// For each sub-trace, the number of the segment that each of its calls belongs to.
pub(super) type Segmentation = Vec<Vec<usize>>;

/// A way to read a region's calls as the iterations of a loop.
#[derive(Clone)]
pub(super) struct LoopCandidate {
    head: Head,
    /// The cost of the head, as far as it is known before the body.
    cost: Cost,
    iterations: Rc<Iterations>,
    /// For each sub-trace, the iteration of each call.
    matchings: Rc<Vec<Matching>>,
    failure: Failure,
    early_exit: Option<EarlyExit>,
    /// Whether its formulas may read running values.
    carries_values: bool,
    /// Whether it is given up if a count or a guard in its body is unexplained.
    must_be_exact: bool,
}

/// What decides a loop's iterations.
#[derive(Clone)]
enum Head {
    Count(Rc<Hole>),
    /// The elements or parts of a list.
    Known(Rc<Domain>),
    /// A condition, which can be fitted only once the body is known.
    Until,
}

/// The iterations that a loop could have had in each sub-trace.
struct Iterations {
    index: Name,
    /// The scope of an iteration.
    inside: FeatureScope,
    frames: ByTrace<Frame>,
    /// The numbers that each iteration has of its own, which a running total could add up.
    numbers: Vec<Expr>,
    /// A name for the key of a group, and its value.
    key: Option<(Name, Expr)>,
}

/// How a loop ends before its last element, without an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum EarlyExit {
    /// It breaks in the iteration of its last call.
    BreakAfterCall,
    /// It breaks in the next iteration, before any call.
    BreakBeforeCall,
    /// The execution returns, if it makes no later call.
    Return,
}

/// The bits that say that a loop carries values.
const RUNNING_BITS: f64 = 14.0;

impl LoopCandidate {
    fn new(head: Head, cost: Cost, iterations: &Rc<Iterations>, matchings: Vec<Matching>) -> Self {
        Self {
            head,
            cost: Cost::STEP + cost,
            iterations: iterations.clone(),
            matchings: Rc::new(matchings),
            failure: Failure::default(),
            early_exit: None,
            carries_values: false,
            must_be_exact: false,
        }
    }

    /// This candidate, whose body needs at least so many `bits` beside its calls, and then the same
    /// with running values.
    fn proposals<'a>(self, bits: f64, support: Support) -> Vec<Proposal<'a>> {
        let bits = self.cost.control + bits;
        let cost = self.cost + Cost::bits(RUNNING_BITS);
        let carrying = Self { carries_values: true, cost, ..self.clone() };
        let mut all = vec![Candidate::Loop(Box::new(self)).proposal(bits, support)];
        if support <= Support::Likely {
            let weaker =
                if support == Support::Likely { Support::Possible } else { Support::Likely };
            all.push(Candidate::Loop(Box::new(carrying)).proposal(bits + RUNNING_BITS, weaker));
        }
        all
    }
}

impl fmt::Display for LoopCandidate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.head {
            Head::Count(_) => f.write_str("a counted loop")?,
            Head::Known(domain) => write!(f, "{domain}")?,
            Head::Until => f.write_str("a loop until a condition holds")?,
        }
        f.write_str(match self.early_exit {
            Some(EarlyExit::BreakAfterCall) => ", with a break after a call",
            Some(EarlyExit::BreakBeforeCall) => ", with a break before the calls",
            Some(EarlyExit::Return) => ", with an early return",
            None if self.failure.is_inside() => ", which an error ends",
            None => "",
        })?;
        f.write_str(if self.carries_values { ", with running values" } else { "" })
    }
}

impl Iterations {
    /// So many iterations in each sub-trace, which differ only in their number.
    fn numbered(region: &Region, counts: &[usize]) -> Rc<Self> {
        let index = region.name("index");
        let frames = region.subtraces.iter().zip(counts).map(|(trace, &count)| {
            (0..count)
                .map(|nth| trace.frame.with_scalar(&index, Scalar::Number(nth as f64)))
                .collect()
        });
        let (frames, inside) = (frames.collect(), region.context.with_index(&index));
        Rc::new(Self { index, inside, frames, numbers: Vec::new(), key: None })
    }
}

/// The matchings in which each segment is the next iteration.
fn in_turn(segments: &Segmentation) -> Vec<Matching> {
    segments.iter().map(|it| Matching { iterations: it.clone(), certain: true }).collect()
}

/// How many segments one sub-trace has.
pub(super) fn count(segments: &[usize]) -> usize {
    segments.iter().max().map_or(0, |last| last + 1)
}

/// How many segments each sub-trace has.
pub(super) fn counts(segments: &Segmentation) -> Vec<usize> {
    segments.iter().map(|segments| count(segments)).collect()
}
