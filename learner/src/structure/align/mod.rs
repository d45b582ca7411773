//! Matches the calls of a loop to its iterations.
//!
//! A site's calls find their iterations by the values that they copy (`links`), or by a formula for
//! their number in each iteration (`frequencies`). Calls that are made one iteration
//! after the other then follow those of their segment (`sequential`). Iterations that overlap are
//! pulled apart site by site (`concurrent`), and the clock settles what is left (`chains`).

mod chains;
mod concurrent;
mod frequencies;
mod links;
mod sequential;

use std::collections::BTreeSet;

use seffer_model::{Expr, Frame};
use seffer_proto::{Name, Path, Variable};

use super::subtrace::{CallEvent, Site, SubTrace};
use super::values::{ByTrace, Source};
use crate::features::{Feature, FeatureScope};

/// The iteration that each of some calls, or segments, of one sub-trace belongs to. Those of
/// iterations that were not [held](Grid::beyond) get the number after the last that was.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Matching {
    pub(super) iterations: Vec<usize>,
    /// No other matching fits as well.
    pub(super) certain: bool,
}

/// How often something happens in each iteration of each sub-trace.
type Frequencies = ByTrace<usize>;

/// The iterations that the sub-traces of a loop had.
pub(super) struct Grid<'c, 'a> {
    pub(super) subtraces: &'c [SubTrace<'a>],
    pub(super) frames: ByTrace<Frame>,
    /// For each sub-trace, the iterations whose elements lie past the cap of a recorded list.
    beyond: Vec<usize>,
    /// The variables that may change from iteration to iteration.
    columns: Vec<Column>,
    /// The other values in scope.
    outer: Vec<Feature>,
}

struct Column {
    feature: Feature,
    is_index: bool,
    /// Each iteration's value, unless the variable lies in a list.
    single: Option<ByTrace<f64>>,
    /// The values, ascending, each with its iteration.
    sorted: ByTrace<(f64, usize)>,
}

/// What a loop binds.
pub(super) struct Bound<'b> {
    /// Those of the index, or of a part and its key.
    pub(super) names: &'b [Name],
    pub(super) lists: &'b [Path],
}

impl<'c, 'a> Grid<'c, 'a> {
    pub(super) fn new(
        subtraces: &'c [SubTrace<'a>],
        inside: &FeatureScope,
        frames: ByTrace<Frame>,
        beyond: Vec<usize>,
        bound: &Bound,
    ) -> Self {
        let sources = Source::all(inside).into_iter();
        let (own, outer): (Vec<_>, Vec<_>) =
            sources.partition(|s| bound.changes(&s.feature.source));
        let is_plain = |it: &Source| it.list.is_none() && !it.feature.source.has_aggregate();
        let outer = outer.into_iter().filter(is_plain).map(|source| source.feature).collect();
        let column = |source| Column::new(source, subtraces, &frames, &bound.names[0]);
        let columns = own.into_iter().map(column).collect();
        Self { subtraces, frames, beyond, columns, outer }
    }

    fn calls_of(&self, sites: &[Site]) -> ByTrace<CallEvent<'a>> {
        self.subtraces.iter().map(|trace| trace.calls_of(sites)).collect()
    }

    /// Whether a sub-trace's count is that of all its held iterations, and of no others.
    fn is_whole(&self, trace: usize) -> bool {
        !self.subtraces[trace].fails() && self.beyond[trace] == 0
    }

    /// Whether each sub-trace's count is its number of iterations, or less because it failed.
    pub(super) fn has_one_each(&self, counts: &[usize]) -> bool {
        counts.iter().enumerate().all(|(trace, &count)| {
            let iterations = self.frames[trace].len() + self.beyond[trace];
            iterations == count || (iterations > count && self.subtraces[trace].fails())
        })
    }

    /// Whether every iteration has calls, for sure.
    pub(super) fn are_all_matched(&self, matchings: &[Matching]) -> bool {
        matchings.iter().enumerate().all(|(trace, Matching { iterations, certain })| {
            let matched = BTreeSet::from_iter(iterations).len();
            *certain && (matched >= self.frames[trace].len() || self.subtraces[trace].fails())
        })
    }
}

impl Column {
    fn new(source: Source, subtraces: &[SubTrace], frames: &ByTrace<Frame>, index: &Name) -> Self {
        let mut sorted: ByTrace<(f64, usize)> = Vec::new();
        for (trace, frames) in subtraces.iter().zip(frames) {
            let cells = frames.iter().zip(0..).flat_map(|(frame, iteration)| {
                let values = source.values(&trace.row_in(frame.clone()));
                values.into_iter().map(move |value| (value, iteration))
            });
            sorted.push(cells.collect());
        }
        let values = |cells: &Vec<(f64, usize)>| cells.iter().map(|cell| cell.0).collect();
        let single = source.list.is_none().then(|| sorted.iter().map(values).collect());
        for cells in &mut sorted {
            cells.sort_by(|a, b| a.0.total_cmp(&b.0));
        }
        let is_index = source.feature.source == Expr::named(index.clone());
        Self { feature: source.feature, is_index, single, sorted }
    }
}

impl Bound<'_> {
    /// Whether `expr` may differ between iterations. A total over the loop's own list does not.
    pub(super) fn changes(&self, expr: &Expr) -> bool {
        let summed = usize::from(!matches!(expr, Expr::Variable(_)));
        expr.variables().into_iter().any(|Variable { path, .. }| {
            let mut entered = path.lists().rev().skip(summed);
            path.root().is_some_and(|root| self.names.contains(root))
                || entered.any(|list| self.lists.iter().any(|own| own.segments() == list))
        })
    }
}

fn lens<T>(lists: &ByTrace<T>) -> Vec<usize> {
    lists.iter().map(Vec::len).collect()
}
