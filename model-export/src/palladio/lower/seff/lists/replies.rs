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

    /// A variable of a reply in the list, with the variable that names its slots.
    fn names(&self, variable: &MessageVariable) -> (PcmVariable, PcmVariable) {
        let own = variable.to_pcm(Some(&self.element.root));
        (own.clone(), own.moved_to("reply"))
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
            collector
        };
        repeated.replies.iter().map(start).collect()
    }

    /// Appends the actions that add the `reply` to the call `name` to the lists that want it.
    pub(in crate::palladio::lower::seff) fn collect_reply(&mut self, name: &Name, reply: &Reply) {
        for collector in self.collectors.clone().iter().filter(|it| it.wanted.of == *name) {
            let is_ok =
                self.require(Some(reply), &MessageVariable::Status).equals(&Status::OK.name());
            self.emit_if("keep reply", is_ok, |b| {
                for (list, variables) in b.read_in_lists(&collector.element) {
                    b.collect_elements(collector, reply, &list, &variables);
                }
                let mut values = Vec::new();
                for variable in b.read_of(&collector.element) {
                    let (own, like) = collector.names(&variable);
                    values.extend(
                        (!own.is_lazy()).then(|| (like, b.require(Some(reply), &variable))),
                    );
                }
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
                let value = b.require(Some(reply), variable);
                let (own, _) = collector.names(variable);
                b.actions.push(hold_lazily(&b.key.component, &b.step, &own, value));
            }
        });
    }

    /// Binds the list of replies after its loop.
    pub(crate) fn bind_replies(&mut self, collector: &ReplyCollector<'m>) {
        let name = &collector.wanted.name;
        let len = self.evaluate_count_once(&format!("{name}_len"), Term::Read(collector.count()));
        let variables = self.read_of(&collector.element);
        let kept = variables.iter().map(|it| collector.names(it)).filter(|(own, _)| !own.is_lazy());
        let sample = self.emit_sample(&collector.slots(), Layout::Cyclic, &len, kept.collect());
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

    /// The variables that any formula reads in such a reply. They grow with each round of lowering.
    fn read_of(&mut self, reply: &Reply) -> BTreeSet<MessageVariable> {
        self.lowering.in_reply.get(reply.callee, &self.key)
    }
}
