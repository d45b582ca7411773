//! Tells which elements of a list some calls have passed on, by the values that they copy.

use std::collections::HashMap;

use itertools::Itertools;
use seffer_model::{Expr, Frame};
use seffer_proto::{Path, Schema, Value};

use crate::features::{Feature, FeatureScope, TypedVariable};
use crate::hash::splitmix64;
use crate::structure::subtrace::{CallEvent, Site, SubTrace};
use crate::structure::values::{ByTrace, carried_lists, key, request_variables};

/// Nearly any expression fits fewer sub-traces than this.
const MIN_PASSES: usize = 8;
/// Copies are looked for in this many sub-traces, and then checked in all.
const PROBES: usize = 32;
/// At most this many variables of what is sent are traced.
const MAX_VARIABLES: usize = 12;
/// A list is not taken for the source if it has this many elements for each that is sent.
const MAX_ELEMENTS_PER_ITEM: usize = 200;

/// Some items that were sent, beside a list that has them all. An item is a call's request, or an
/// element of a list in it.
pub(super) struct Selection<'t, 'a> {
    /// The list, and those that are always as long.
    pub(super) lists: Vec<Path>,
    /// The variables of an element that the items copy. Without any, only their number is known.
    pub(super) copied: Vec<Expr>,
    /// Whether each item is a request of its own.
    pub(super) is_one_by_one: bool,
    /// Whether some sub-trace has several calls.
    pub(super) repeats: bool,
    pub(super) passes: Vec<Pass<'t, 'a>>,
}

/// The selection in one sub-trace.
pub(super) struct Pass<'t, 'a> {
    pub(super) trace: &'t SubTrace<'a>,
    pub(super) elements: Vec<Frame>,
    /// For each element, a hash of the variables that are copied.
    pub(super) held: Vec<u64>,
    /// The same for each item.
    pub(super) sent: Vec<u64>,
}

/// The items that one site sends in each sub-trace.
struct Items<'v> {
    /// The list in the request, unless the requests themselves are the items.
    list: Option<Path>,
    items: ByTrace<&'v Value>,
    variables: Vec<TypedVariable>,
}

impl<'t, 'a> Selection<'t, 'a> {
    /// For each kind of item that `site` sends, its selections from the lists in scope. Those with
    /// more copies come first, and then those from shorter lists.
    pub(super) fn all(
        schema: &Schema,
        context: &FeatureScope,
        subtraces: &'t [SubTrace<'a>],
        site: Site,
    ) -> Vec<Vec<Self>> {
        // A sub-trace without calls may have been kept out by a guard, and one that fails cut short.
        let telling =
            subtraces.iter().filter(|it| !it.fails()).map(|it| (it, it.calls_of(&[site])));
        let (traces, calls): (Vec<_>, ByTrace<CallEvent>) = telling
            .filter(|(_, calls)| {
                !calls.is_empty() && !calls.iter().any(|it| it.call.request.is_capped())
            })
            .unzip();
        if traces.len() < MIN_PASSES {
            return Vec::new();
        }
        let repeats = calls.iter().any(|calls| calls.len() > 1);
        let lists = carried_lists(schema, &calls.concat()).into_iter().map(Some);
        let kinds =
            lists.chain(repeats.then_some(None)).map(|list| Items::new(schema, &calls, list));
        let selections = |items: Items| {
            let sources = context.sources().into_iter();
            let found =
                sources.filter_map(|list| Self::of(context, &traces, &items, list, repeats));
            found.sorted_by_key(|it| (std::cmp::Reverse(it.copied.len()), it.size())).collect()
        };
        kinds.map(selections).collect()
    }

    fn of(
        context: &FeatureScope,
        traces: &[&'t SubTrace<'a>],
        items: &Items,
        list: Path,
        repeats: bool,
    ) -> Option<Self> {
        let whole = (0..traces.len()).filter(|&at| !traces[at].frame.is_cut_short(&list));
        let whole: Vec<usize> = whole.collect();
        let len = |at: usize, list: &Path| traces[at].frame.total_len(list) as usize;
        let (mut held, mut sent) = (0, 0);
        for &at in &whole {
            let (elements, items) = (len(at, &list), items.items[at].len());
            (items <= elements).then_some(())?;
            (held, sent) = (held + elements, sent + items);
        }
        (whole.len() >= MIN_PASSES && held <= MAX_ELEMENTS_PER_ITEM * sent).then_some(())?;

        let is_beside = |other: &Path| {
            *other != list && whole.iter().all(|&at| len(at, other) == len(at, &list))
        };
        let open = context.lists();
        let beside = open.iter().filter(|other| open.contains(&list) && is_beside(other));
        let lists: Vec<Path> = [&list].into_iter().chain(beside).cloned().collect();
        let elements = |at: usize| Vec::from_iter(traces[at].frame.elements(&lists));
        let probes: Vec<_> =
            whole.iter().take(PROBES).map(|&at| (elements(at), &items.items[at])).collect();
        let links = items.links(&context.features_of(&list), &probes);
        (!links.is_empty() || items.list.is_some()).then_some(())?;

        // A variable with few values may seem a copy by chance, and then contradicts the others.
        let mut subsets = (links.len().min(1)..=links.len()).rev().map(|count| &links[..count]);
        let (links, passes) = subsets.find_map(|links| {
            let pass = |&at: &usize| {
                let elements = elements(at);
                let held = Vec::from_iter(
                    elements.iter().map(|it| mark(links.iter().map(|link| &link.1), it)),
                );
                let sent = items.items[at]
                    .iter()
                    .map(|item| hash(links.iter().map(|link| items.read(link.0, item))));
                let sent = Vec::from_iter(sent);
                includes(&held, &sent).then_some(Pass { trace: traces[at], elements, held, sent })
            };
            Some((links, whole.iter().map(pass).collect::<Option<Vec<_>>>()?))
        })?;
        let copied = links.iter().map(|link| link.1.clone()).collect();
        Some(Self { lists, copied, is_one_by_one: items.list.is_none(), repeats, passes })
    }

    /// The number of elements.
    pub(super) fn size(&self) -> usize {
        self.passes.iter().map(|pass| pass.elements.len()).sum()
    }

    /// Whether the items are all of a list that loops and arguments can read as it is.
    pub(super) fn is_a_list_in_scope(&self, context: &FeatureScope) -> bool {
        // The calls of a loop find their elements in any order, and so do those for groups.
        let may_differ = self.repeats || self.copied.is_empty();
        let is_all = |pass: &Pass| {
            pass.sent == pass.held || may_differ && pass.sent.len() == pass.held.len()
        };
        context.lists().contains(&self.lists[0]) && self.passes.iter().all(is_all)
    }
}

impl<'v> Items<'v> {
    fn new(schema: &Schema, calls: &ByTrace<CallEvent<'v>>, list: Option<Path>) -> Self {
        let in_call = |event: &CallEvent<'v>| -> &'v [Value] {
            let request: &'v Value = &event.call.request;
            let Some(list) = &list else { return std::slice::from_ref(request) };
            request.descend(list.segments(), 0, &|_| None).as_list().map_or(&[], |it| &it.items)
        };
        let items = calls.iter().map(|calls| calls.iter().flat_map(in_call).collect()).collect();
        let mut variables = request_variables(schema, &calls.concat());
        variables.retain(|it| it.variable.path.lists().eq(list.iter().map(Path::segments)));
        variables.truncate(MAX_VARIABLES);
        Self { list, items, variables }
    }

    /// The value of the variable `nth` in `item`.
    fn read(&self, nth: usize, item: &Value) -> f64 {
        let variable = &self.variables[nth].variable;
        let from = self.list.as_ref().map_or(0, |list| list.segments().len() + 1);
        key(&item.descend(variable.path.segments(), from, &|_| None).aspect(variable.aspect))
    }

    /// Each variable that varies, with the one of `fields` that it always copies. Those with the
    /// most values come first.
    fn links(
        &self,
        fields: &[Feature],
        probes: &[(Vec<Frame>, &Vec<&Value>)],
    ) -> Vec<(usize, Expr)> {
        let mut links = Vec::new();
        for (nth, own) in self.variables.iter().enumerate() {
            let sent: ByTrace<u64> = probes
                .iter()
                .map(|(_, items)| items.iter().map(|it| hash([self.read(nth, it)])).collect())
                .collect();
            let values = sent.iter().flatten().unique().count();
            let is_source = |field: &&Feature| {
                let held = |elements: &[Frame]| {
                    Vec::from_iter(elements.iter().map(|it| mark([&field.source], it)))
                };
                probes
                    .iter()
                    .zip(&sent)
                    .all(|((elements, _), sent)| includes(&held(elements), sent))
            };
            let namesakes_first =
                fields.iter().sorted_by_key(|it| own.shared_suffix(&it.source) == 0);
            let source = namesakes_first.filter(|_| values > 1).find(is_source);
            links.extend(source.map(|field| (values, nth, field.source.clone())));
        }
        links.sort_by_key(|(values, ..)| std::cmp::Reverse(*values));
        links.into_iter().map(|(_, nth, source)| (nth, source)).collect()
    }
}

/// A hash of the values of `variables` in an element.
pub(super) fn mark<'e>(variables: impl IntoIterator<Item = &'e Expr>, element: &Frame) -> u64 {
    hash(variables.into_iter().map(|variable| key(&variable.evaluate(element))))
}

fn hash(values: impl IntoIterator<Item = f64>) -> u64 {
    values.into_iter().fold(0, |hash, value| splitmix64(hash, value.to_bits()))
}

/// Whether `all` has each of `some` at least as often.
pub(super) fn includes(all: &[u64], some: &[u64]) -> bool {
    let held: HashMap<&u64, usize> = all.iter().counts();
    some.iter().counts().iter().all(|(value, count)| held.get(value) >= Some(count))
}
