//! Lowers loops.
//!
//! A PCM loop only has a count, which it evaluates at its start. The index is therefore a local
//! variable, and a repeat is a loop whose body is skipped once the condition has held:
//!
//! ```text
//! repeat { a } until c   →   again = true; loop cap times { if again { a; again = not c } }
//! ```

use std::collections::BTreeMap;

use seffer_model::{Binary, Concurrency, Formula, Step, StepId, Unary};
use seffer_proto::{Aspect, Name, Path, Segment};

use super::{Binding, ElementAccess, ElementBinding, SeffBuilder, has_returned, may_return};
use crate::palladio::MAX_ITERATIONS;
use crate::palladio::assumption::Assumption;
use crate::palladio::ir::{ActionKind, SeffAction, reads, substitute};
use crate::palladio::lower::intrinsics::{as_hold, hold};
use crate::palladio::stoex::{CharacterisationType, NUMBER, PcmVariable, Term, Type, identifier};

/// A long repeat is a nest of loops with this count, so that few idle iterations follow the last.
const ITERATIONS_PER_LEVEL: u64 = 10;

/// What a loop iterates over.
#[derive(Clone, Copy)]
pub(super) enum Domain<'m> {
    Count(&'m Formula),
    /// The elements of several lists side by side, until the shortest ends.
    Elements(&'m [Path]),
    /// A list in batches of the given size.
    Batches(&'m Path, u64),
}

/// A loop whose number of iterations is known at its start.
pub(super) struct CountedLoop<'m> {
    /// The name of its action.
    pub(super) name: String,
    pub(super) count: Term,
    pub(super) index: PcmVariable,
    pub(super) body: &'m [Step],
    /// The name by which the body reads the index or the batch.
    binds: &'m Name,
    domain: Domain<'m>,
}

impl<'m> SeffBuilder<'_, 'm> {
    pub(super) fn lower_loop(
        &mut self,
        step: &StepId,
        binds: &'m Name,
        domain: Domain<'m>,
        concurrency: Concurrency,
        body: &'m [Step],
    ) {
        let mut index = binds.to_string();
        let (name, count) = match domain {
            Domain::Count(count) => {
                let name = count.rule.expr().map_or("loop".to_owned(), |n| format!("{n} times"));
                (name, self.lower_formula(count))
            }
            Domain::Elements(lists) => {
                let names: Vec<_> = lists.iter().map(|list| list.each().to_string()).collect();
                let lengths = lists.iter().map(|list| self.read(list, Aspect::Len));
                let shortest = lengths.reduce(|a, b| a.binary(Binary::Min, b));
                (format!("for each {}", names.join(", ")), shortest.unwrap_or(0.0.into()))
            }
            Domain::Batches(list, size) => {
                index += "_index";
                let count = (self.read(list, Aspect::Len) / size as f64).unary(Unary::Ceil);
                (format!("for each {size} of {list}"), count)
            }
        };
        let index = self.fresh_variable(&index, NUMBER);
        let counted = CountedLoop { name, count, index, body, binds, domain };
        match concurrency {
            _ if self.mode.replaying => self.lower_sequential(&counted),
            Concurrency::Sequential | Concurrency::AtMost(0 | 1) => self.lower_sequential(&counted),
            Concurrency::AtMost(_) if may_return(body) => {
                self.assume(Assumption::SerialisedIterations);
                self.lower_sequential(&counted);
            }
            Concurrency::AtMost(limit) => self.lower_parallel(step, counted, Some(limit.into())),
            Concurrency::Parallel => self.lower_parallel(step, counted, None),
        }
    }

    pub(super) fn lower_sequential(&mut self, counted: &CountedLoop<'m>) {
        let body = self.block(|b| {
            if may_return(counted.body) {
                b.emit_if("turn", !Term::Read(has_returned()), |b| b.lower_iteration(counted));
            } else {
                b.lower_iteration(counted);
            }
        });
        if let Some(parameter) = self.iterable_parameter(counted)
            && let Some(body) = as_iterator_body(&body, &parameter, &counted.index)
        {
            return self.emit(&counted.name, ActionKind::Iterate { parameter, body });
        }
        self.emit_set(&counted.index, 0.0);
        self.emit_loop(counted, counted.count.clone(), 1.0, body);
    }

    /// Appends a loop that adds `stride` to the index after each iteration.
    pub(super) fn emit_loop(
        &mut self,
        counted: &CountedLoop,
        count: Term,
        stride: f64,
        mut body: Vec<SeffAction>,
    ) {
        let next = Term::from(&counted.index) + stride;
        body.push(hold(&self.component, &self.step, &counted.index, next));
        self.emit(&counted.name, ActionKind::Loop { count, body });
    }

    pub(super) fn lower_iteration(&mut self, counted: &CountedLoop<'m>) {
        let lists = if let Domain::Elements(lists) = counted.domain { lists } else { &[] };
        self.in_scope(|b| {
            b.with_held_elements(lists, |b| {
                let index = Term::from(&counted.index);
                match counted.domain {
                    Domain::Batches(list, size) => {
                        b.bind_batch(counted.binds, list, size as f64, index)
                    }
                    Domain::Count(_) | Domain::Elements(_) => {
                        b.bind(counted.binds, Binding::Value(index))
                    }
                }
                b.lower_steps(counted.body);
            });
        });
    }

    fn bind_batch(&mut self, name: &Name, list: &Path, size: f64, index: Term) {
        let remaining = self.read(list, Aspect::Len) - index * size;
        let len = self.evaluate_count_once(name, remaining.binary(Binary::Min, size));
        // A batch of a batch has the elements of the original list.
        let list = match self.binding(list) {
            Some(Binding::Batch { list: original, .. }) => original.join(&list.segments()[1..]),
            _ => list.clone(),
        };
        self.bind(name, Binding::Batch { list, len });
    }

    /// Draws the variables that `build` reads of each list's element, and then appends its actions.
    pub(super) fn with_held_elements(&mut self, lists: &[Path], build: impl FnOnce(&mut Self)) {
        let outer = self.elements.len();
        for list in lists {
            let root = self.fresh_root(&format!("{}_item", list.leaf().map_or("", |name| name)));
            let access = ElementAccess::Held { root, copies: BTreeMap::new() };
            self.elements.push(ElementBinding { list: list.clone(), access });
        }
        let actions = self.block(build);
        for element in self.elements.split_off(outer) {
            let ElementAccess::Held { copies, .. } = element.access else { continue };
            for (copy, source) in copies {
                self.emit_set(&copy, source);
            }
        }
        self.actions.extend(actions);
    }

    /// Returns the parameter that the loop runs over, if PCM's collection iterator could do that.
    fn iterable_parameter(&self, counted: &CountedLoop) -> Option<String> {
        let Domain::Elements([list]) = counted.domain else { return None };
        let [Segment::Field(name)] = list.segments() else { return None };
        let is_internal = self.mode.replaying || self.mode.in_parallel_loop;
        let is_parameter = self.request_type.field(list.segments()).is_some() && !is_internal;
        (is_parameter && !may_return(counted.body)).then(|| identifier(name))
    }

    pub(super) fn lower_repeat(
        &mut self,
        name: &Name,
        body: &'m [Step],
        until: &Formula,
        cap: Option<u64>,
    ) {
        if cap.is_none_or(|cap| cap > MAX_ITERATIONS) {
            self.assume(Assumption::CappedRepeat);
        }
        let cap = cap.map_or(MAX_ITERATIONS, |cap| cap.min(MAX_ITERATIONS));
        let again = self.fresh_variable("again", CharacterisationType::Value(Type::Flag));
        let index = NUMBER.of(&[&self.local_root(name)]);
        self.emit_set(&again, true);
        self.emit_set(&index, -1.0);
        let iteration = |b: &mut Self| {
            b.emit_set(&index, Term::from(&index) + 1.0);
            b.bind(name, Binding::Value(Term::from(&index)));
            let steps = b.block(|b| b.lower_steps(body));
            b.actions.extend(steps);
            let mut goes_on = !b.lower_formula(until);
            if cap > ITERATIONS_PER_LEVEL {
                goes_on = goes_on.and(Term::from((cap - 1) as f64).exceeds(&index));
            }
            if may_return(body) {
                goes_on = Term::Read(has_returned()).if_else(false, goes_on);
            }
            b.emit_set(&again, goes_on);
        };
        let mut body = self.block(|b| b.emit_if("turn", Term::from(&again), iteration));
        let mut covered = 1;
        while covered * ITERATIONS_PER_LEVEL < cap {
            covered *= ITERATIONS_PER_LEVEL;
            let count = Term::from(&again).if_else(ITERATIONS_PER_LEVEL as f64, 0.0);
            let inner = ActionKind::Loop { count, body };
            body = self.block(|b| b.emit_auxiliary(&format!("next {covered} turns"), inner));
        }
        self.emit(
            "repeat",
            ActionKind::Loop { count: (cap.div_ceil(covered) as f64).into(), body },
        );
    }
}

/// Rewrites `body` for the collection iterator, which holds one draw of the element by itself.
///
/// Returns `None` if the body reads the index or needs further draws from the same parameter.
fn as_iterator_body(
    body: &[SeffAction],
    parameter: &str,
    index: &PcmVariable,
) -> Option<Vec<SeffAction>> {
    let is_in_element = |variable: &PcmVariable| variable.root() == parameter && variable.is_lazy();
    let is_copy = |(_, source): &(_, &Term)| matches!(source, Term::Read(v) if is_in_element(v));
    let copies: Vec<_> = body.iter().map_while(as_hold).take_while(is_copy).collect();
    let mut rest = body[copies.len()..].to_vec();
    if reads(&rest).any(|variable| variable == index || is_in_element(variable)) {
        return None;
    }
    for (copy, source) in copies {
        substitute(&mut rest, copy, source);
    }
    Some(rest)
}
