//! Splits classes greedily: first to keep relations, then where the dependence is strongest.

use std::cmp::Reverse;

use itertools::Itertools;
use seffer_proto::{Scalar, Value, Variable};

use super::class::{Class, Column, Cut, Member, Test};
use super::dependence::{Dependence, Tested, strongest};
use super::fields::Workload;
use super::relation::{Relation, mean};
use super::term::Term;
use crate::hash::{splitmix64, thinned};
use crate::postprocess::Role;

/// Each level adds at most this many classes.
pub(super) const MAX_CUTS: usize = 7;
/// Only this many of the variables that matter are compared.
const MAX_COLUMNS: usize = 40;
/// About this many elements of a list are compared at most.
const MAX_ELEMENTS: usize = 4000;

/// Relations split the requests into at most this many classes.
const MAX_RELATED: usize = 32;
/// A class is not split by an anchor's size or by its elements if a part would have fewer members than this.
pub(super) const LEAST_MEMBERS: usize = 5;

/// What is split.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Level {
    /// Whole requests, by a variable outside lists that depends on any other.
    Requests,
    /// The elements of a list, by one of their variables that depends on another.
    Elements,
}

/// Classes in which the anchors of `relations` can be fixed: they meet the same conditions in all
/// members, and vary little.
pub(super) fn for_relations(workload: &Workload, relations: &[Relation]) -> Vec<Class> {
    let mut classes = vec![Class::of_all(workload.requests)];
    for relation in relations {
        let last = &relation.terms[relation.anchors().len()];
        for condition in
            relation.decisions.iter().filter(|decision| decision.role == Role::Condition)
        {
            let variables = condition.variables();
            let reads_last = variables.contains(last.variable());
            // Terms in a list come last.
            let Some(innermost) =
                relation.terms.iter().rfind(|term| variables.contains(term.variable()))
            else {
                continue;
            };
            // The last term's own distribution preserves these conditions. The others split whole
            // requests, so that the fields that go with a condition stay with it.
            if reads_last && (variables.len() == 1 || last.column.list.is_some()) {
                continue;
            }
            let holds = |request: &Value, position| {
                let read = |variable: &Variable| {
                    let term = relation.terms.iter().find(|term| term.variable() == variable);
                    term.and_then(|term| term.column.read(request, position))
                        .unwrap_or(Scalar::Unset)
                };
                condition.outcome(&read) != 0.0
            };
            let parts = classes
                .iter()
                .flat_map(|class| class.split_by(innermost.column, workload.requests, holds));
            let parts: Vec<_> = parts.filter(|part| part.weight() > 0.0).collect();
            if (1..=MAX_RELATED).contains(&parts.len()) {
                classes = parts;
            }
        }
    }
    let anchors = relations.iter().flat_map(Relation::anchors);
    let is_amount =
        |term: &&Term| term.column.list.is_none() && !term.anonymiser.sensitivity.is_relative();
    let anchors: Vec<_> = anchors.filter(is_amount).collect();
    while classes.len() < MAX_RELATED {
        let pairs = (0..classes.len()).flat_map(|at| anchors.iter().map(move |term| (at, term)));
        let cuts =
            pairs.filter_map(|(at, term)| Some((at, at_mean(&classes[at], term, workload)?)));
        let Some((at, (parts, _))) = cuts.max_by(|(_, a), (_, b)| a.1.total_cmp(&b.1)) else {
            break;
        };
        classes.splice(at..=at, parts);
    }
    // A prediction takes its evidence from the first class, so that should be the largest.
    classes.sort_by_key(|class| Reverse(class.members.len()));
    classes
}

/// Splits `class` at the mean of an anchor. Also returns how much the anchor varies in the class.
fn at_mean(
    class: &Class,
    Term { column, range: [min, max], .. }: &Term,
    workload: &Workload,
) -> Option<([Class; 2], f64)> {
    let value = |(request, at, weight)| Some((column.read(request, at)?.number(), weight));
    let occurrences = class.occurrences(*column, workload.requests);
    let values: Vec<_> = occurrences.into_iter().filter_map(value).collect();
    let middle = mean(values.iter().copied());
    let variance =
        mean(values.iter().map(|(x, weight)| (((x - middle) / (max - min)).powi(2), *weight)));
    let parts = class.part(&Cut { column: *column, test: Test::Above(middle) }, workload.requests);
    let are_large = parts.iter().all(|part| part.members.len() >= LEAST_MEMBERS);
    are_large.then(|| (parts, variance * class.weight()))
}

/// Splits the class with the strongest dependence among `columns`, again and again.
pub(super) fn refine(
    classes: Vec<Class>,
    workload: &Workload,
    columns: &[Column],
    level: Level,
) -> Vec<Class> {
    let columns = &columns[..columns.len().min(MAX_COLUMNS)];
    let examine = |class: Class| {
        let best = match level {
            Level::Requests => among_requests(&class, workload, columns),
            Level::Elements => among_elements(&class, workload, columns),
        };
        (class, best)
    };
    let mut classes: Vec<_> = classes.into_iter().map(examine).collect();
    for _ in 0..MAX_CUTS {
        let open =
            classes.iter().enumerate().filter_map(|(at, (_, best))| Some((at, best.as_ref()?)));
        let Some((at, (cut, _))) = open.max_by(|(_, a), (_, b)| a.1.total_cmp(&b.1)) else { break };
        let parts = classes[at].0.part(cut, workload.requests);
        classes.splice(at..=at, parts.map(examine));
    }
    classes.into_iter().map(|(class, _)| class).collect()
}

/// The best cut, and the strength of the dependence behind it.
fn among_requests<'w>(
    class: &Class,
    workload: &Workload,
    columns: &[Column<'w>],
) -> Option<(Cut<'w>, f64)> {
    // One element is drawn from each request, so that the rows are independent.
    let cells = |column: &Column<'w>| {
        let cell = |member: &Member| {
            let request = &workload.requests.values[member.index];
            let positions = column.positions(member, request);
            let drawn = splitmix64(0, member.index as u64) % positions.len().max(1) as u64;
            let position = positions.get(drawn as usize).copied();
            column.read(request, position.or(column.list.is_none().then_some(0))?)
        };
        Tested::new(*column, &class.members.iter().map(cell).collect_vec())
    };
    let table = columns.iter().map(cells).collect();
    let Dependence { cuts, strength } =
        strongest(table, |a, b| a.list.is_none() || b.list.is_none())?;
    Some((cuts.into_iter().find(|cut| cut.column.list.is_none())?, strength))
}

fn among_elements<'w>(
    class: &Class,
    workload: &Workload,
    columns: &[Column<'w>],
) -> Option<(Cut<'w>, f64)> {
    let in_list = |list: usize| {
        let columns: Vec<_> = columns.iter().filter(|column| column.list == Some(list)).collect();
        let mut elements = Vec::new();
        for member in &class.members {
            let request = &*workload.requests.values[member.index];
            let positions = columns[0].positions(member, request);
            elements.extend(positions.into_iter().map(|position| (request, position)));
        }
        let elements: Vec<_> = thinned(elements.into_iter(), MAX_ELEMENTS).collect();
        let cells = |column: &&Column<'w>| {
            let values = elements.iter().map(|(request, at)| column.read(request, *at));
            Tested::new(**column, &values.collect_vec())
        };
        strongest(columns.iter().map(cells).collect(), |_, _| true)
    };
    let found =
        columns.iter().filter_map(|column| column.list).sorted().dedup().filter_map(in_list);
    let Dependence { cuts: [cut, _], strength } =
        found.max_by(|a, b| a.strength.total_cmp(&b.strength))?;
    Some((cut, strength))
}
