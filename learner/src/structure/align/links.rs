//! Ties calls to the iterations whose values they carry.

use std::collections::BTreeSet;

use seffer_proto::Schema;

use super::{Column, Grid, Matching, lens};
use crate::features::ValueKind;
use crate::structure::order::sites;
use crate::structure::subtrace::CallEvent;
use crate::structure::values::{ByTrace, Relation, Sent};

/// This many sub-traces vote on how a variable is made from a column.
const VOTING_TRACES: usize = 48;

/// A variable of a site's requests that always stems from one column.
pub(super) struct Link<'g> {
    /// The column's value for each call; NaN where the call does not tell.
    pub(super) wanted: ByTrace<f64>,
    held: &'g ByTrace<(f64, usize)>,
}

impl Link<'_> {
    /// The iterations that hold a call's value, in order, each as often as it holds it.
    pub(super) fn locations(&self, trace: usize, call: usize) -> &[(f64, usize)] {
        let (cells, wanted) = (&self.held[trace], self.wanted[trace][call]);
        let from = cells.partition_point(|(value, _)| *value < wanted);
        &cells[from..from + cells[from..].partition_point(|(value, _)| *value == wanted)]
    }

    pub(super) fn allows(&self, trace: usize, call: usize, iteration: usize) -> bool {
        self.wanted[trace][call].is_nan()
            || self.locations(trace, call).binary_search_by_key(&iteration, |cell| cell.1).is_ok()
    }
}

impl Grid<'_, '_> {
    /// The links of the calls of one site, the most telling first.
    pub(super) fn links(&self, schema: &Schema, calls: &ByTrace<CallEvent>) -> Vec<Link<'_>> {
        let link = |sent: &Sent| {
            // Any small argument is among the indices of a long list, but does not have them all.
            let subtraces =
                sent.values.iter().enumerate().filter(|(trace, _)| self.is_whole(*trace));
            let is_everywhere = subtraces.into_iter().all(|(trace, values)| {
                let different = BTreeSet::from_iter(values.iter().map(|value| value.to_bits()));
                values.is_empty() || different.len() == self.frames[trace].len()
            });
            let mut columns = self.columns.iter().filter(|c| !c.is_index || is_everywhere);
            columns.find_map(|column| self.link(sent, column))
        };
        let mut links: Vec<Link> = Sent::all(schema, calls).iter().filter_map(link).collect();
        links.sort_by_cached_key(|link| -> usize {
            let places = link.wanted.iter().enumerate().filter(|(_, calls)| !calls.is_empty());
            places.map(|(trace, _)| link.locations(trace, 0).len()).sum()
        });
        links
    }

    /// How many variables of the calls' requests stem from the iterations.
    pub(in crate::structure) fn copies(&self, schema: &Schema) -> usize {
        let links = |site| self.links(schema, &self.calls_of(&[site])).len();
        sites(self.subtraces).into_iter().map(links).sum()
    }

    /// Whether the calls copy the values of the iterations that `matchings` give them; `None` if
    /// they copy none.
    pub(in crate::structure) fn do_copies_allow(
        &self,
        schema: &Schema,
        matchings: &[Matching],
    ) -> Option<bool> {
        let mut verdict = None;
        for site in sites(self.subtraces) {
            let links = self.links(schema, &self.calls_of(&[site]));
            let Some(link) = links.first() else { continue };
            let allows =
                self.subtraces.iter().zip(matchings).enumerate().all(|(at, (trace, matching))| {
                    let own = trace
                        .calls
                        .iter()
                        .zip(&matching.iterations)
                        .filter(|(it, _)| it.site == site);
                    own.enumerate().all(|(call, (_, &iteration))| link.allows(at, call, iteration))
                });
            verdict = verdict.max(Some(allows));
        }
        verdict
    }

    /// A link by rank, for a site with one call in each iteration and a variable that is about
    /// proportional to a number of the iteration, as a compressed size is.
    pub(super) fn ranked_link(
        &self,
        schema: &Schema,
        calls: &ByTrace<CallEvent>,
    ) -> Option<Link<'_>> {
        let is_paired = lens(calls) == lens(&self.frames);
        let sent = is_paired.then(|| Sent::all(schema, calls))?;
        let total = |values: &Vec<f64>| values.iter().sum::<f64>();
        let columns =
            self.columns.iter().filter(|c| c.feature.kind == ValueKind::Number && !c.is_index);
        let mut pairs =
            columns.flat_map(|column| sent.iter().map(move |sent| (column, &sent.values)));
        let (column, sent) = pairs.find(|(column, sent)| {
            column.single.as_ref().is_some_and(|held| {
                let subtraces = || held.iter().zip(*sent).filter(|(held, _)| total(held) > 0.0);
                let ratios = spread(subtraces().map(|(held, sent)| total(sent) / total(held)));
                4.0 * ratios < spread(subtraces().map(|(held, _)| total(held) / held.len() as f64))
            })
        })?;
        let by_rank = |(sent, cells): (&Vec<f64>, &Vec<(f64, usize)>)| {
            let (mut order, mut wanted) = (Vec::from_iter(0..sent.len()), sent.clone());
            order.sort_by(|&a, &b| sent[a].total_cmp(&sent[b]));
            order.into_iter().zip(cells).for_each(|(call, cell)| wanted[call] = cell.0);
            wanted
        };
        let wanted = sent.iter().zip(&column.sorted).map(by_rank).collect();
        Some(Link { wanted, held: &column.sorted })
    }

    fn link<'g>(&self, sent: &Sent, column: &'g Column) -> Option<Link<'g>> {
        let first_calls = sent.values.iter().zip(&column.sorted).filter_map(|(sent, cells)| {
            Some((*sent.first()?, Vec::from_iter(cells.iter().map(|cell| cell.0))))
        });
        let voters: Vec<_> = first_calls.take(VOTING_TRACES).collect();
        let voters = voters.iter().map(|(sent, held)| (*sent, &held[..]));
        let holds = |relation: &Relation| {
            let subtraces = sent.values.iter().zip(&column.sorted).zip(&self.beyond);
            subtraces.into_iter().all(|((sent, cells), &beyond)| {
                let told = if beyond > 0 { sent.len().min(1) } else { sent.len() };
                sent[..told].iter().filter(|sent| !sent.is_nan()).all(|&sent| {
                    cells.binary_search_by(|cell| cell.0.total_cmp(&relation.undo(sent))).is_ok()
                })
            })
        };
        let relation =
            Relation::likely([&sent.kind, &column.feature.kind], voters).into_iter().find(holds)?;
        let undo = |sent: &Vec<f64>| sent.iter().map(|&sent| relation.undo(sent)).collect();
        Some(Link { wanted: sent.values.iter().map(undo).collect(), held: &column.sorted })
    }
}

/// The iterations that all `links` allow for a call, with how often each holds the first's value.
pub(super) fn options<'l>(
    links: &'l [Link],
    trace: usize,
    call: usize,
) -> impl Iterator<Item = (usize, usize)> + 'l {
    let telling = links.iter().find(|link| !link.wanted[trace][call].is_nan());
    let locations = telling.map_or(&[][..], |link| link.locations(trace, call));
    let iterations = locations.chunk_by(|a, b| a.1 == b.1).map(|same| (same[0].1, same.len()));
    iterations
        .filter(move |&(iteration, _)| links.iter().all(|link| link.allows(trace, call, iteration)))
}

/// How far the greatest tenth of some values lies above the least, as a logarithm; NaN for a few.
fn spread(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    match values.len() / 10 {
        0 => f64::NAN,
        tenth => libm::log(values[values.len() - 1 - tenth] / values[tenth]),
    }
}
