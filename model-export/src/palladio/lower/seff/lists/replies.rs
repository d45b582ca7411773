//! Collects the replies that a call site gets in a loop.
//!
//! The list has a [`Sample`](super::Sample) of all that is read of a reply outside its lists. Inside
//! those, the elements are drawn as one reply gives them. It is chosen with a chance in proportion to
//! the length of its list, which keeps the mean of a total over all elements.

use std::collections::{BTreeMap, BTreeSet};

use seffer_model::{Binary, Loop, Replies, Walk};
use seffer_proto::{Name, Path, Status};

use super::DerivedList;
use super::sample::{Layout, Slots};
use crate::palladio::MAX_KEPT;
use crate::palladio::assumption::Assumption;
use crate::palladio::lower::intrinsics::hold_lazily;
use crate::palladio::lower::seff::formulas::Place;
use crate::palladio::lower::seff::{Binding, Reply, SeffBuilder};
use crate::palladio::lower::variable::MessageVariable;
use crate::palladio::stoex::{NUMBER, PcmVariable, Term};

#[derive(Clone)]
pub(crate) struct ReplyCollector<'m> {
    wanted: &'m Replies,
    /// Stands for any reply in the list.
    element: Reply<'m>,
}

impl ReplyCollector<'_> {
    fn count(&self) -> PcmVariable {
        NUMBER.of(&[&self.element.root, "_count"])
    }

    /// The number of elements that the replies so far have had in `list`.
    fn elements_in(&self, list: &Path) -> PcmVariable {
        let len = MessageVariable::Len(list.clone()).to_pcm(Some(&self.element.root));
        PcmVariable {
            segments: [len.segments, vec!["_count".to_owned()]].concat(),
            characterisation: NUMBER,
        }
    }

    fn slots(&self) -> Slots {
        Slots { root: self.element.root.clone(), capacity: MAX_KEPT }
    }

    /// A variable of any reply in the list.
    fn in_element(&self, variable: &MessageVariable) -> PcmVariable {
        variable.to_pcm(Some(&self.element.root))
    }

    /// The variable after which the slots for `variable` are named.
    fn in_slot(&self, variable: &MessageVariable) -> PcmVariable {
        self.in_element(variable).moved_to("reply")
    }

    fn in_last(&self, variable: &MessageVariable) -> PcmVariable {
        self.slots().variable("last", &self.in_slot(variable))
    }
}

impl<'m> SeffBuilder<'_, 'm> {
    /// Appends the actions that come before a loop, for each list of replies that it keeps.
    pub(crate) fn start_collecting(&mut self, repeated: &'m Loop) -> Vec<ReplyCollector<'m>> {
        let start = |wanted: &'m Replies| {
            let mut calls = Walk::new(&repeated.body).filter_map(|step| step.action.as_call());
            let call = calls.find(|call| call.name == wanted.of).expect("the model is valid");
            let element = Reply { callee: &call.operation, root: self.fresh_root(&wanted.name) };
            let collector = ReplyCollector { wanted, element };
            self.emit_set(&collector.count(), 0.0);
            for list in self.read_in_lists(&collector.element).keys() {
                self.emit_set(&collector.elements_in(list), 0.0);
            }
            for variable in self.read_outside_lists(&collector.element) {
                let last = collector.in_last(&variable);
                self.emit_set(&last, last.unset());
            }
            collector
        };
        repeated.replies.iter().map(start).collect()
    }

    /// Appends the actions that add the `reply` to the call `name` to the lists that want it.
    pub(in crate::palladio::lower::seff) fn collect_reply(&mut self, name: &Name, reply: &Reply) {
        for collector in self.collectors.clone().iter().filter(|it| it.wanted.of == *name) {
            let variables = self.read_outside_lists(&collector.element);
            for variable in &variables {
                self.emit_set(&collector.in_last(variable), copied(reply, variable));
            }
            let is_ok =
                self.require(Some(reply), &MessageVariable::Status).equals(&Status::OK.name());
            self.emit_if("keep reply", is_ok, |b| {
                for (list, variables) in b.read_in_lists(&collector.element) {
                    b.collect_elements(collector, reply, &list, &variables);
                }
                let value = |it| (collector.in_slot(it), copied(reply, it));
                let values = variables.iter().map(value).collect();
                b.emit_append(&collector.slots(), &values, &collector.count());
                b.emit_increment(&collector.count());
            });
        }
    }

    /// Appends a step of weighted reservoir sampling, which may take the elements of `list` in `reply`.
    fn collect_elements(
        &mut self,
        collector: &ReplyCollector,
        reply: &Reply,
        list: &Path,
        variables: &[MessageVariable],
    ) {
        self.assume(Assumption::ElementsOfOneReply);
        let len = self.require(Some(reply), &MessageVariable::Len(list.clone()));
        let so_far = collector.elements_in(list);
        self.emit_set(&so_far, Term::from(&so_far) + len.clone());
        let share = len / Term::from(&so_far).binary(Binary::Max, 1.0);
        self.emit_if("keep elements", Term::bernoulli(share), |b| {
            for variable in variables {
                let (own, value) = (collector.in_element(variable), copied(reply, variable));
                b.actions.push(hold_lazily(&b.key.component, &b.step, &own, value));
            }
        });
    }

    /// Binds the list of replies after its loop.
    pub(crate) fn bind_replies(&mut self, collector: &ReplyCollector<'m>) {
        let name = &collector.wanted.name;
        let len = self.evaluate_count_once(&format!("{name}_len"), Term::Read(collector.count()));
        let variables = self.read_outside_lists(&collector.element);
        let kept = variables.iter().map(|it| (collector.in_element(it), collector.in_slot(it)));
        let last = variables.iter().map(|it| (collector.in_element(it), collector.in_last(it)));
        let sample = self.emit_sample(&collector.slots(), Layout::Cyclic, &len, kept.collect());
        let sample = sample.with_last(last.collect());
        let element = Place::of_reply(&self.lowering.model.schema, collector.element.clone());
        self.bind(name, Binding::List(DerivedList { element, len, sample }));
    }

    /// The variables inside lists that are read of such a reply, under the outermost list of each.
    fn read_in_lists(&mut self, reply: &Reply) -> BTreeMap<Path, Vec<MessageVariable>> {
        let mut lists: BTreeMap<Path, Vec<_>> = BTreeMap::new();
        for variable in self.read_of(reply) {
            if let Some(list) = Path::from(variable.path()).lists().next() {
                lists.entry(list.into()).or_default().push(variable);
            }
        }
        lists
    }

    fn read_outside_lists(&mut self, reply: &Reply) -> BTreeSet<MessageVariable> {
        let mut variables = self.read_of(reply);
        variables.retain(|variable| !variable.to_pcm(None).is_lazy());
        variables
    }

    /// The variables that any formula reads in such a reply. They grow with each round of lowering.
    fn read_of(&mut self, reply: &Reply) -> BTreeSet<MessageVariable> {
        self.lowering.in_reply.get(reply.callee, &self.key)
    }
}

/// Reads a variable that is already required. A copy needs no more precision than its readers do.
fn copied(reply: &Reply, variable: &MessageVariable) -> Term {
    Term::Read(variable.to_pcm(Some(&reply.root)))
}
