//! Matches the calls of iterations that may overlap, one site at a time.

use std::collections::BTreeMap;

use itertools::Itertools;
use seffer_proto::Schema;

use super::chains::{self, Role};
use super::links::{Link, options};
use super::{Frequencies, Grid, Matching, lens};
use crate::features::Fitter;
use crate::hash::splitmix64;
use crate::structure::loops::{Signal, repetitions};
use crate::structure::order::by_first_start;
use crate::structure::subtrace::{CallEvent, Site};
use crate::structure::values::{ByTrace, fingerprint};

/// A call chooses among this many iterations that hold its values.
const MAX_OPTIONS: usize = 256;

/// The matching of one site's calls.
struct Assignment {
    matchings: Vec<Matching>,
    /// Calls with the same mark could change places.
    marks: ByTrace<u64>,
}

/// The state of a concurrent alignment.
struct Aligner<'c, 'a> {
    schema: &'c Schema,
    grid: &'c Grid<'c, 'a>,
    /// For each call that has been assigned.
    roles: ByTrace<Option<Role>>,
    certain: Vec<bool>,
    /// The frequencies of the sites that have been assigned.
    known: Vec<Frequencies>,
}

impl Grid<'_, '_> {
    /// Gives each call an iteration; none if more than `most_guessed` sites have no evidence.
    pub(in crate::structure) fn align_concurrent(
        &self,
        schema: &Schema,
        fitter: &mut Fitter,
        most_guessed: usize,
    ) -> Option<Vec<Matching>> {
        let (subtraces, mut guessed_sites) = (self.subtraces, 0);
        let order = by_first_start(subtraces);
        let mut aligner = Aligner {
            schema,
            grid: self,
            roles: subtraces.iter().map(|trace| vec![None; trace.calls.len()]).collect(),
            certain: vec![true; subtraces.len()],
            known: Vec::new(),
        };
        fitter.spend(subtraces.iter().map(|trace| trace.calls.len()).sum());
        let mut pending = order.clone();
        while let Some(&first) = pending.first() {
            let before = pending.len();
            pending.retain(|&site| {
                let assigned = aligner.by_evidence(site, fitter);
                assigned.map(|assigned| aligner.enter(site, assigned)).is_none()
            });
            if pending.len() == before {
                let assigned = aligner.by_links(first).or_else(|| {
                    guessed_sites += 1;
                    (guessed_sites <= most_guessed).then(|| aligner.by_clock(first))
                })?;
                aligner.enter(pending.remove(0), assigned);
            }
        }
        let matching = |((trace, roles), certain): ((_, Vec<Option<Role>>), bool)| {
            let roles: Vec<Role> = roles.into_iter().flatten().collect();
            Matching { iterations: chains::reassign(trace, &roles, &order), certain }
        };
        Some(subtraces.iter().zip(aligner.roles).zip(aligner.certain).map(matching).collect())
    }
}

impl<'a> Aligner<'_, 'a> {
    /// The roles of a site's calls in one sub-trace.
    fn roles_of(&mut self, trace: usize, site: Site) -> Vec<(&CallEvent<'a>, &mut Option<Role>)> {
        let calls = self.grid.subtraces[trace].calls.iter().zip(&mut self.roles[trace]);
        calls.filter(|(event, _)| event.site == site).collect()
    }

    fn enter(&mut self, site: Site, Assignment { matchings, marks }: Assignment) {
        let mut frequencies = self.grid.tabulate(|_, _| 0);
        for (trace, (matching, marks)) in matchings.iter().zip(marks).enumerate() {
            let assigned = matching.iterations.iter().zip(marks);
            for ((_, role), (&iteration, mark)) in
                self.roles_of(trace, site).into_iter().zip(assigned)
            {
                *role = Some(Role { iteration, mark: splitmix64(mark, site.into()) });
                if let Some(frequency) = frequencies[trace].get_mut(iteration) {
                    *frequency += 1;
                }
            }
            self.certain[trace] &= matching.certain;
        }
        self.known.push(frequencies);
    }

    /// By links that leave no choice, or by frequencies.
    fn by_evidence(&self, site: Site, fitter: &mut Fitter) -> Option<Assignment> {
        let calls = self.grid.calls_of(&[site]);
        let (mut links, counts) = (self.grid.links(self.schema, &calls), lens(&calls));
        if links.is_empty() {
            links.extend(self.grid.ranked_link(self.schema, &calls));
        }
        let linked = (!links.is_empty()).then(|| self.assign(&calls, &links, None));
        if linked.as_ref().is_some_and(|linked| linked.matchings.iter().all(|m| m.certain)) {
            return linked;
        }
        let frequencies = self.grid.frequencies(&counts, &self.known, fitter)?;
        Some(self.assign(&calls, &links, Some(&frequencies)))
    }

    /// Gives each call the least used iteration that `links` and `frequencies` allow.
    fn assign(
        &self,
        calls: &ByTrace<CallEvent>,
        links: &[Link],
        frequencies: Option<&Frequencies>,
    ) -> Assignment {
        let assign_trace = |(trace, calls): (usize, &Vec<CallEvent>)| {
            let (held, count) = (self.grid.frames[trace].len(), calls.len());
            let quota =
                |iteration: usize| frequencies.map_or(usize::MAX, |all| all[trace][iteration]);
            let mut vacant: Vec<_> =
                frequencies.iter().flat_map(|all| vacancies(&all[trace])).collect();
            let requests = || calls.iter().map(|event| fingerprint(&event.call.request)).collect();
            let mut marks: Vec<u64> = if links.is_empty() { vec![0; count] } else { requests() };
            let mut order: Vec<usize> = (0..count).collect();
            order.sort_by_cached_key(|&call| options(links, trace, call).take(MAX_OPTIONS).count());
            // Where the iterations could all send the same requests, each gets one of every kind.
            let iterations = (0..held).filter(|&iteration| quota(iteration) > 0).count();
            if frequencies.is_some()
                && links.is_empty()
                && repetitions(calls).is_multiple_of(iterations)
            {
                marks = requests();
                order.sort_by_key(|&call| marks[call]);
            }
            let (mut used, mut matching) =
                (vec![0; held], Matching { iterations: vec![0; count], certain: true });
            let mut taken: BTreeMap<(usize, u64), usize> = BTreeMap::new();
            for call in order {
                let choices: Vec<_> = options(links, trace, call).take(MAX_OPTIONS).collect();
                let least_used = choices.iter().min_by_key(|&&(iteration, copies)| {
                    let alike = taken.get(&(iteration, marks[call])).copied().unwrap_or(0);
                    (used[iteration] >= quota(iteration), alike * 1000 / copies)
                });
                let has_room = |iteration: &usize| used[*iteration] < quota(*iteration);
                let linked = least_used.map(|choice| choice.0);
                let iteration = match self.grid.beyond[trace] {
                    0 => (linked.filter(has_room))
                        .or_else(|| std::iter::from_fn(|| vacant.pop()).find(has_room))
                        .or(linked),
                    _ if links.is_empty() => vacant.pop(),
                    _ => linked.filter(has_room),
                };
                matching.certain &= frequencies.is_some() || choices.len() == 1;
                if let Some(iteration) = iteration {
                    used[iteration] += 1;
                    *taken.entry((iteration, marks[call])).or_default() += 1;
                }
                let last = held.saturating_sub(usize::from(self.grid.beyond[trace] == 0));
                matching.iterations[call] = iteration.unwrap_or(last);
            }
            (matching, marks)
        };
        let (matchings, marks) = calls.iter().enumerate().map(assign_trace).unzip();
        Assignment { matchings, marks }
    }

    /// By links as far as they go.
    fn by_links(&self, site: Site) -> Option<Assignment> {
        let calls = self.grid.calls_of(&[site]);
        let links = self.grid.links(self.schema, &calls);
        (!links.is_empty()).then(|| self.assign(&calls, &links, None))
    }

    /// By when the calls start.
    fn by_clock(&self, site: Site) -> Assignment {
        let calls = self.grid.calls_of(&[site]);
        let signals = Signal::all(self.schema, self.grid.subtraces);
        let goes_on = |event: &CallEvent| signals.iter().any(|signal| signal.goes_on(event));
        let assign_trace = |(at, trace)| {
            let fresh = self.grid.shuffled_iterations(at);
            let certain = fresh.len() == 1 || calls[at].is_empty();
            let iterations = chains::follow(trace, &self.roles[at], site, fresh, &goes_on);
            let marks = calls[at].iter().map(|event| u64::from(goes_on(event))).collect();
            (Matching { iterations, certain }, marks)
        };
        let (matchings, marks) = self.grid.subtraces.iter().enumerate().map(assign_trace).unzip();
        Assignment { matchings, marks }
    }
}

/// Each iteration as often as it is called: all first calls, then all second ones, in reverse.
fn vacancies(frequencies: &[usize]) -> Vec<usize> {
    let each = frequencies.iter().zip(0..).flat_map(|(&n, at)| (0..n).map(move |nth| (nth, at)));
    each.sorted_unstable().rev().map(|(_, iteration)| iteration).collect()
}
