//! Lowers list expressions to a pass that draws each element and applies the clauses to it.
//!
//! PCM draws the variables of an element independently. So those that no clause reads are, in the
//! result, as they were in the source, and the pass keeps only a count and a [`Sample`] of the rest:
//!
//! ```text
//! let long = files where len(files[].data) > 99
//!
//! len(long)            the draws that passed
//! len(long[].data)     one of the lengths that passed
//! long[].kind          files.INNER.kind.VALUE
//! ```

mod keys;
mod parts;
mod replies;
mod sample;

use seffer_model::{Binary, Formula, ListExpr};
use seffer_proto::{Aspect, Name, Path};

pub(super) use keys::KeySet;
pub(super) use parts::DividedList;
pub(super) use replies::ReplyCollector;
pub(super) use sample::Sample;
use sample::{Layout, Slots};

use super::elements::SideBySide;
use super::formulas::Place;
use super::{Binding, SeffBuilder};
use crate::palladio::MAX_KEPT;
use crate::palladio::assumption::Assumption;
use crate::palladio::stoex::{NUMBER, PcmVariable, Term};

/// A list that a step has bound.
#[derive(Clone)]
pub(super) struct DerivedList<'m> {
    /// Where the variables that the sample lacks are drawn from.
    pub(super) element: Place<'m>,
    pub(super) len: Term,
    pub(super) sample: Sample,
}

/// The result of a list expression.
pub(super) struct Selection {
    pub(super) len: Term,
    /// Its lists, after any around them that it flattens.
    pub(super) lists: SideBySide,
}

/// The state with which a pass applies the clauses `where`, `distinct` and `first`.
pub(super) struct Selector<'m> {
    list: &'m ListExpr,
    /// The number of elements that were taken before the current one.
    pub(super) taken: PcmVariable,
    keys: Option<KeySet>,
    limit: Option<Term>,
}

impl<'m> SeffBuilder<'_, 'm> {
    pub(super) fn lower_list(&mut self, name: &Name, list: &'m ListExpr) {
        let selection = self.select(name, list);
        let derived = self.first_list(list, selection);
        self.bind(name, Binding::List(derived));
    }

    /// The list that a name for `selection` stands for.
    fn first_list(&self, list: &ListExpr, Selection { len, lists }: Selection) -> DerivedList<'m> {
        let first = &list.lists[0];
        let sample = lists.into_iter().find(|(path, _)| path == first).unwrap_or_default().1;
        DerivedList { element: self.resolve(&first.each()), len, sample }
    }

    /// The length of the shortest of `lists`.
    pub(super) fn shortest(&mut self, lists: &[Path]) -> Term {
        let lengths = lists.iter().map(|list| self.read(list, Aspect::Len));
        lengths.reduce(|a, b| a.binary(Binary::Min, b)).unwrap_or(0.0.into())
    }

    /// The lists around those of `list` that have no current element, the outermost first.
    pub(super) fn flattened(&self, list: &ListExpr) -> Vec<Path> {
        let mut outer = Vec::new();
        for around in list.lists.iter().flat_map(Path::lists).map(Path::from) {
            if self.element_of(around.segments()).is_none() && !outer.contains(&around) {
                outer.push(around);
            }
        }
        outer
    }

    /// Appends the actions that evaluate `list`. Their variables are named after `name`.
    pub(super) fn select(&mut self, name: &str, list: &'m ListExpr) -> Selection {
        let limit = list.first.as_ref().map(|first| self.lower_count("first", first));
        let keeps_all =
            list.filter.is_none() && list.distinct.is_none() && self.flattened(list).is_empty();
        let at_most =
            |len: Term| limit.iter().fold(len, |len, k| len.binary(Binary::Min, k.clone()));
        if keeps_all && list.sort.is_none() {
            let len = at_most(self.shortest(&list.lists));
            return Selection { len, lists: self.side_by_side(&list.lists) };
        }

        let capacity = match &limit {
            Some(Term::Constant(limit)) => (limit.number() as usize).clamp(1, MAX_KEPT),
            _ => MAX_KEPT,
        };
        let slots = Slots { root: self.fresh_root(name), capacity };
        let selector = self.start_selecting(list, limit.clone().filter(|_| list.sort.is_none()));
        let (outer, mut kept) = (self.elements.len(), Vec::new());
        self.emit_selecting_pass(&selector, &mut |b| {
            let key = list.sort.as_ref().map(|sort| {
                let key = b.lower_formula(&sort.key);
                if sort.descending { key * -1.0 } else { key }
            });
            let elements = outer..b.elements.len();
            kept = elements.map(|nth| (b.elements[nth].list.clone(), b.conditioned(nth))).collect();
            let copies = kept.iter().flat_map(|(_, copies)| copies);
            let values = copies.map(|(_, copy)| (copy.clone(), copy.into())).collect();
            match key {
                Some(key) => b.emit_insert(&slots, values, key, &selector.taken, limit.as_ref()),
                None => b.emit_append(&slots, &values, &selector.taken),
            }
        });

        // Where the length does not depend on the pass, dead code elimination can remove that.
        let taken =
            if keeps_all { self.shortest(&list.lists) } else { Term::from(&selector.taken) };
        let len = self.evaluate_count_once(&format!("{name}_len"), at_most(taken));
        let layout = if list.sort.is_some() { Layout::Spread } else { Layout::Cyclic };
        let sample = |(list, copies)| (list, self.emit_sample(&slots, layout, &len, copies));
        Selection { lists: kept.into_iter().map(sample).collect(), len }
    }

    pub(super) fn lower_count(&mut self, name: &str, count: &Formula) -> Term {
        let count = self.lower_formula(count);
        self.evaluate_count_once(name, count)
    }

    /// Appends the actions that come before a pass which takes up to `limit` elements of `list`.
    pub(super) fn start_selecting(
        &mut self,
        list: &'m ListExpr,
        limit: Option<Term>,
    ) -> Selector<'m> {
        let taken = self.fresh_variable("taken", NUMBER);
        self.emit_set(&taken, 0.0);
        let keys = list.distinct.as_ref().map(|_| self.start_key_set("distinct"));
        Selector { list, taken, keys, limit }
    }

    /// Appends the actions that run `build` if the clauses take the current element.
    pub(super) fn emit_if_selected(&mut self, selector: &Selector, build: impl FnOnce(&mut Self)) {
        let Selector { list, taken, keys, limit } = selector;
        let take = |b: &mut Self| {
            let actions = b.block(build);
            b.actions.extend(actions);
            b.emit_increment(taken);
        };
        let has_room = limit.clone().map_or(true.into(), |limit| limit.exceeds(taken));
        let passes = list.filter.as_ref().map_or(true.into(), |filter| self.lower_formula(filter));
        self.emit_if("if taken", has_room.and(passes), |b| {
            match keys.as_ref().zip(list.distinct.as_ref()) {
                Some((keys, key)) => {
                    let key = b.lower_formula(key);
                    b.emit_if_new(keys, key, true.into(), take);
                }
                None => take(b),
            }
        });
    }

    /// Appends the nested loops that run `build` for each element that `selector` takes.
    fn emit_selecting_pass(&mut self, selector: &Selector, build: &mut dyn FnMut(&mut Self)) {
        self.assume(Assumption::SelectionOfOwnDraws);
        let outer = self.flattened(selector.list).into_iter().next();
        let lists = outer.as_ref().map_or(&selector.list.lists[..], std::slice::from_ref);
        let (count, elements) = (self.shortest(lists), self.side_by_side(lists));
        self.emit_for_each(
            &format!("select from {}", lists[0]),
            &elements,
            count,
            |b| match outer {
                Some(_) => b.emit_selecting_pass(selector, build),
                None => b.emit_if_selected(selector, build),
            },
        );
    }

    /// Appends the actions that run `build` for each element of `list`, in its order.
    fn emit_for_each_selected(&mut self, list: &'m ListExpr, build: &mut dyn FnMut(&mut Self)) {
        if list.sort.is_some() {
            let Selection { len, lists } = self.select("sorted", list);
            return self.emit_for_each("in order", &lists, len, build);
        }
        let limit = list.first.as_ref().map(|first| self.lower_count("first", first));
        let selector = self.start_selecting(list, limit);
        self.emit_selecting_pass(&selector, build);
    }
}
