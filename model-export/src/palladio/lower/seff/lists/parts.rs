//! Divides a list into batches or groups.
//!
//! Batches of a fixed size are windows of their list. For groups, and for batches up to a total, a
//! pass assigns each element to its part. It keeps the lengths of the first few parts, and of each
//! a random element that stands for all of them. That keeps the mean of any total over a part.

use seffer_model::{Binary, Formula, ListExpr, Partition, Parts, TotalLimit, Unary};

use super::sample::{Layout, Slots, Values};
use super::{DerivedList, KeySet, Sample};
use crate::palladio::MAX_KEPT;
use crate::palladio::assumption::Assumption;
use crate::palladio::lower::seff::SeffBuilder;
use crate::palladio::lower::seff::formulas::Place;
use crate::palladio::stoex::{FLAG, NUMBER, PcmVariable, Term};

pub(crate) struct DividedList<'m> {
    /// The number of parts.
    pub(crate) count: Term,
    division: Division<'m>,
}

enum Division<'m> {
    Windows { whole: DerivedList<'m>, size: Term },
    Groups(Tally<'m>),
    Batches(Tally<'m>),
}

/// What a pass has kept of the parts.
struct Tally<'m> {
    slots: Slots,
    element: Place<'m>,
    /// Each variable of the message that is kept, with the variable that names its slots.
    kept: Vec<(PcmVariable, PcmVariable)>,
}

/// Where an element goes: the slot of its part, and whether it is the first one there.
struct Placement {
    slot: Term,
    is_first: Term,
}

/// The variable that names the slots for the parts' lengths.
fn length() -> PcmVariable {
    NUMBER.of(&["_len"])
}

impl<'m> SeffBuilder<'_, 'm> {
    pub(crate) fn divide(&mut self, Parts { name, of, partition }: &'m Parts) -> DividedList<'m> {
        let (size, total) = match partition {
            Partition::Groups { key } => {
                let keys = self.start_key_set("groups");
                let tally = self.tally(name, of, &mut |b| b.assign_to_group(&keys, key));
                return DividedList {
                    count: Term::from(&keys.count),
                    division: Division::Groups(tally),
                };
            }
            Partition::Batches { size, total } => (size, total),
        };
        let size =
            size.as_ref().map(|size| self.lower_count("size", size).binary(Binary::Max, 1.0));
        let Some(total) = total else {
            let size = size.expect("a valid batch has a size or a total");
            let selection = self.select(&format!("{name}_source"), of);
            let whole = self.first_list(of, selection);
            let count = (whole.len.clone() / size.clone()).unary(Unary::Ceil);
            return DividedList { count, division: Division::Windows { whole, size } };
        };
        let limit = self.lower_formula(&total.limit);
        let limit = self.evaluate_once("limit", limit);
        let count = self.fresh_variable("batches", NUMBER);
        self.emit_set(&count, 0.0);
        let tally = self.tally(name, of, &mut |b| b.assign_to_batch(&count, &size, total, &limit));
        DividedList { count: Term::from(&count), division: Division::Batches(tally) }
    }

    fn assign_to_group(&mut self, keys: &KeySet, key: &Formula) -> Placement {
        let is_first = FLAG.of(&[keys.count.root(), "is_first"]);
        self.emit_set(&is_first, false);
        let key = self.lower_formula(key);
        let slot = self.emit_if_new(keys, key, true.into(), |b| {
            b.emit_set(&is_first, !Term::from(&keys.count).exceeds(MAX_KEPT as f64));
        });
        Placement { slot, is_first: Term::Read(is_first) }
    }

    /// `count` is the number of batches that have begun.
    fn assign_to_batch(
        &mut self,
        count: &PcmVariable,
        size: &Option<Term>,
        total: &TotalLimit,
        limit: &Term,
    ) -> Placement {
        let [elements, so_far] = ["elements", "total"].map(|it| NUMBER.of(&[count.root(), it]));
        let weight = self.lower_formula(&total.weight);
        let weight = self.evaluate_once("weight", weight);
        let is_over = if total.overshoots {
            !limit.clone().exceeds(&so_far)
        } else {
            (Term::from(&so_far) + weight.clone()).exceeds(limit.clone())
        };
        let is_full = size.clone().map_or(false.into(), |size| !size.exceeds(&elements));
        let is_first = FLAG.of(&[count.root(), "is_first"]);
        let is_open = Term::from(count).exceeds(0.0).and(!is_over).and(!is_full);
        self.emit_set(&is_first, !is_open);
        let is_first = Term::Read(is_first);
        self.emit_set(count, Term::from(count) + is_first.clone().into_number());
        self.emit_set(&elements, is_first.clone().if_else(0.0, &elements) + 1.0);
        self.emit_set(&so_far, is_first.clone().if_else(0.0, &so_far) + weight);
        let slot = Term::from(count).binary(Binary::Min, MAX_KEPT as f64) - 1.0;
        Placement { slot, is_first }
    }

    /// Appends a pass over `list`, in which `assign` says where each element goes.
    fn tally(
        &mut self,
        name: &str,
        list: &'m ListExpr,
        assign: &mut dyn FnMut(&mut Self) -> Placement,
    ) -> Tally<'m> {
        self.assume(Assumption::PartsFromOneElement);
        let slots = Slots { root: self.fresh_root(&format!("{name}_all")), capacity: MAX_KEPT };
        let [slot, len] = ["_slot", "_len"].map(|it| NUMBER.of(&[&slots.root, it]));
        let first = &list.lists[0];
        let mut kept = Vec::new();
        self.emit_for_each_selected(list, &mut |b| {
            let placement = assign(b);
            b.emit_set(&slot, placement.slot);
            b.emit_set(&len, placement.is_first.if_else(0.0, slots.at(&length(), &slot)) + 1.0);
            b.emit_store(&slots, &vec![(length(), Term::from(&len))], &slot);
            let element = b.element_of(first.segments()).expect("the pass holds an element");
            kept = b.conditioned(element);
            let values: Values = kept.iter().map(|(_, copy)| (copy.clone(), copy.into())).collect();
            // This is reservoir sampling of one element.
            let replaces = Term::bernoulli(Term::from(1.0) / &len);
            b.emit_if("if kept", replaces, |b| b.emit_store(&slots, &values, &slot));
        });
        Tally { slots, element: self.resolve(&first.each()), kept }
    }

    /// Appends the actions that give the part with the number `index`.
    pub(in crate::palladio::lower::seff) fn part(
        &mut self,
        name: &str,
        list: &DividedList<'m>,
        index: Term,
    ) -> DerivedList<'m> {
        let slot = self.fresh_variable(&format!("{name}_slot"), NUMBER);
        let (tally, len) = match &list.division {
            Division::Windows { whole, size } => {
                let offset = index * size.clone();
                let len = (whole.len.clone() - offset.clone()).binary(Binary::Min, size.clone());
                let len = self.evaluate_count_once(name, len);
                return DerivedList {
                    len,
                    sample: whole.sample.clone().skip(offset),
                    ..whole.clone()
                };
            }
            Division::Batches(tally) => {
                self.emit_set(&slot, Layout::Cyclic.slot(index, list.count.clone(), MAX_KEPT));
                (tally, tally.slots.at(&length(), &slot))
            }
            // The last slot has the elements of all later groups, which share them evenly.
            Division::Groups(tally) => {
                let last = tally.slots.last();
                self.emit_set(&slot, index.clone().binary(Binary::Min, last));
                let sharers =
                    Term::from(last).exceeds(index.clone()).if_else(1.0, list.count.clone() - last);
                let len = tally.slots.at(&length(), &slot) + (index - &slot);
                (tally, (len.count() / sharers).unary(Unary::Floor))
            }
        };
        let len = self.evaluate_count_once(name, len);
        let root = self.fresh_root(&format!("{name}_element"));
        let mut values = Vec::new();
        for (variable, like) in &tally.kept {
            let copy = variable.moved_to(&root);
            self.emit_set(&copy, tally.slots.at(like, &slot));
            values.push((variable.clone(), Term::Read(copy)));
        }
        DerivedList { element: tally.element.clone(), len, sample: Sample::alike(values) }
    }
}
