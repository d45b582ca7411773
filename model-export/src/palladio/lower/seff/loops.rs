//! Lowers loops whose number of iterations is known at their start.
//!
//! A PCM loop only has a count. The index is therefore a local variable, and a `break` sets a flag
//! under which the remaining iterations do nothing:
//!
//! ```text
//! for each x[] where c { a; if d { break } }   →   loop len(x) times { if not left and c { … } }
//! ```

use std::mem;

use seffer_model::{
    Action, Concurrency, Domain, Expr, Formula, ListExpr, Loop, Rule, Step, StepId, Unary, Walk,
};
use seffer_proto::{Aspect, Name, Segment, Shape};

use super::elements::SideBySide;
use super::lists::{DividedList, Selection, Selector};
use super::{Binding, SeffBuilder, has_returned, may_return};
use crate::palladio::assumption::Assumption;
use crate::palladio::ir::{ActionKind, SeffAction, reads, substitute};
use crate::palladio::lower::intrinsics::{as_hold, hold};
use crate::palladio::stoex::{FLAG, NUMBER, PcmVariable, Term, identifier};

/// What an iteration gets besides its index.
enum Iteration<'m> {
    Bare,
    Element(SideBySide),
    /// An element of the source, to which the iteration itself applies the clauses.
    Candidate(SideBySide, Selector<'m>),
    Part(&'m Name, DividedList<'m>),
}

pub(super) struct CountedLoop<'m> {
    /// The name of its action.
    pub(super) name: String,
    pub(super) count: Term,
    pub(super) index: PcmVariable,
    pub(super) source: &'m Loop,
    iteration: Iteration<'m>,
    has_left: PcmVariable,
}

impl<'m> SeffBuilder<'_, 'm> {
    pub(super) fn lower_loop(&mut self, step: &StepId, source: &'m Loop) {
        self.hoist_aggregates(source);
        let collectors = self.start_collecting(source);
        let outer = mem::replace(&mut self.collectors, collectors);
        self.lower_iterations(step, source);
        for collector in mem::replace(&mut self.collectors, outer) {
            self.bind_replies(&collector);
        }
    }

    fn lower_iterations(&mut self, step: &StepId, source: &'m Loop) {
        let is_in_order = self.runs_in_order(source);
        let (count, iteration) = match &source.domain {
            Domain::Until { condition, at_most } => {
                return self.lower_repeat(&source.index, &source.body, condition, *at_most);
            }
            Domain::Count(count) => (self.lower_iteration_count(count), Iteration::Bare),
            Domain::Elements(list) => self.elements_to_iterate(list, is_in_order),
            Domain::Parts(parts) => {
                let divided = self.divide(parts);
                (divided.count.clone(), Iteration::Part(&parts.name, divided))
            }
        };
        let index = self.fresh_variable(&source.index, NUMBER);
        let has_left = FLAG.of(&[index.root(), "left"]);
        let name = source.domain.to_string();
        let counted = CountedLoop { name, count, index, source, iteration, has_left };
        match source.concurrency {
            _ if is_in_order => self.lower_sequential(&counted),
            Concurrency::AtMost(limit) => self.lower_parallel(step, counted, Some(limit.into())),
            _ => self.lower_parallel(step, counted, None),
        }
    }

    /// An integer field is rounded up, which changes nothing and is the shortest rounding in StoEx.
    fn lower_iteration_count(&mut self, count: &Formula) -> Term {
        let term = self.lower_formula(count);
        if let Rule::Exact(Expr::Variable(read)) = &count.rule
            && read.aspect == Aspect::Value
            && matches!(self.shape_at(&read.path), Some(Shape::Int(_)))
        {
            return term.unary(Unary::Ceil);
        }
        term
    }

    /// Whether the iterations run one after the other, as they must if one can affect the next.
    fn runs_in_order(&mut self, source: &Loop) -> bool {
        let is_single =
            matches!(source.concurrency, Concurrency::Sequential | Concurrency::AtMost(0 | 1));
        if is_single || self.mode.replaying {
            return true;
        }
        let carried: Vec<_> =
            source.updated_names().filter(|it| self.names.contains_key(*it)).collect();
        let steps =
            Walk::new(&source.body).filter(|it| !matches!(it.action, Action::Update { .. }));
        let reads_carried =
            steps.flat_map(|it| it.action.names_read()).any(|it| carried.contains(&it));
        let may_stop = source.concurrency != Concurrency::Parallel
            && (may_return(&source.body) || Step::any_breaks(&source.body));
        if reads_carried || may_stop {
            self.assume(Assumption::SerialisedIterations);
        }
        reads_carried || may_stop
    }

    /// Iterations that run in order can select their own elements, and so need no pass before them.
    fn elements_to_iterate(
        &mut self,
        list: &'m ListExpr,
        is_in_order: bool,
    ) -> (Term, Iteration<'m>) {
        let selects = list.filter.is_some() || list.distinct.is_some();
        if selects && is_in_order && list.sort.is_none() && self.flattened(list).is_empty() {
            let limit = list.first.as_ref().map(|first| self.lower_count("first", first));
            let selector = self.start_selecting(list, limit);
            let iteration = Iteration::Candidate(self.side_by_side(&list.lists), selector);
            return (self.shortest(&list.lists), iteration);
        }
        let Selection { len, lists } = self.select("selected", list);
        (len, Iteration::Element(lists))
    }

    pub(super) fn lower_sequential(&mut self, counted: &CountedLoop<'m>) {
        let Loop { body, concurrency, .. } = counted.source;
        if *concurrency == Concurrency::Parallel && (Step::any_breaks(body) || may_return(body)) {
            return self.lower_unstoppable(counted);
        }
        let goes_on = goes_on(body, &counted.has_left);
        let body =
            self.block(|b| b.emit_if("unless ended", goes_on, |b| b.lower_iteration(counted)));
        if let Some(parameter) = self.iterable_parameter(counted)
            && let Some(body) = as_iterator_body(&body, &parameter, &counted.index)
        {
            return self.emit(&counted.name, ActionKind::Iterate { parameter, body });
        }
        self.emit_set(&counted.has_left, false);
        self.emit_set(&counted.index, 0.0);
        self.emit_loop(counted, counted.count.clone(), 1.0, body);
    }

    /// Lowers iterations that the model starts together, so that none can keep another from running.
    fn lower_unstoppable(&mut self, counted: &CountedLoop<'m>) {
        let any_returned = FLAG.of(&[counted.index.root(), "returned"]);
        let body = self.block(|b| {
            b.emit_set(&counted.has_left, false);
            b.emit_set(&has_returned(), false);
            // A replay gives only the first return its effect, and nothing else has one after that.
            let runs = if b.mode.replaying { !Term::from(&any_returned) } else { true.into() };
            b.emit_if("unless ended", runs, |b| b.lower_iteration(counted));
            b.emit_set(&any_returned, Term::from(&any_returned).if_else(true, &has_returned()));
        });
        self.emit_set(&any_returned, false);
        self.emit_set(&counted.index, 0.0);
        self.emit_loop(counted, counted.count.clone(), 1.0, body);
        self.emit_set(&has_returned(), &any_returned);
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
        body.push(hold(&self.key.component, &self.step, &counted.index, next));
        self.emit(&counted.name, ActionKind::Loop { count, body });
    }

    pub(super) fn lower_iteration(&mut self, counted: &CountedLoop<'m>) {
        let CountedLoop { index, source, .. } = counted;
        let body = |b: &mut Self, index: &PcmVariable| {
            b.bind(&source.index, Binding::Value(index.into()));
            b.lower_steps(&source.body);
        };
        let outer = mem::replace(&mut self.has_left, counted.has_left.clone());
        self.in_scope(|b| match &counted.iteration {
            Iteration::Bare => body(b, index),
            Iteration::Element(lists) => b.with_held_elements(lists, index, |b| body(b, index)),
            Iteration::Candidate(lists, selector) => b.with_held_elements(lists, index, |b| {
                b.emit_if_selected(selector, |b| body(b, &selector.taken));
            }),
            Iteration::Part(name, divided) => {
                let part = b.part(name, divided, index.into());
                b.bind(name, Binding::List(part));
                body(b, index);
            }
        });
        self.has_left = outer;
    }

    /// Returns the parameter that the loop runs over, if PCM's collection iterator could do that.
    /// The variables that its iterations set end with them.
    fn iterable_parameter(&self, counted: &CountedLoop) -> Option<String> {
        let Loop { domain: Domain::Elements(list), index, body, replies, .. } = counted.source
        else {
            return None;
        };
        let [path] = &list.lists[..] else { return None };
        let [Segment::Field(name)] = path.segments() else { return None };
        let reads_index = Walk::new(body).any(|it| it.action.names_read().any(|it| it == index));
        let carries_values = may_return(body)
            || Step::any_breaks(body)
            || reads_index
            || !replies.is_empty()
            || counted.source.updated_names().next().is_some();
        let only_filters = list.distinct.is_none() && list.sort.is_none() && list.first.is_none();
        let is_internal = self.mode.replaying || self.mode.in_parallel_loop;
        let is_parameter = self.request_type.field(path.segments()).is_some() && !is_internal;
        (is_parameter && only_filters && !carries_values).then(|| identifier(name))
    }
}

/// Whether the steps after `steps` run. A `break` among those sets `has_left`.
pub(super) fn goes_on(steps: &[Step], has_left: &PcmVariable) -> Term {
    let unless = |may_exit, flag| if may_exit { !Term::Read(flag) } else { true.into() };
    unless(may_return(steps), has_returned()).and(unless(Step::any_breaks(steps), has_left.clone()))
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
