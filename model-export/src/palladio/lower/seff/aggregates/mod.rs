//! Lowers aggregates, for which StoEx has no form, to a loop that draws each element.
//!
//! The result has the distribution that it has in the model: `any(c)` holds with the chance
//! 1 - (1 - p)^n. Aggregates over one list share a loop (loop fusion), so that they see the same
//! elements. Where only the mean matters, a sum needs no loop.
//!
//! ```text
//! any(x[] < 3), max(x[])  →   loop len(x) times { any = any or x[] < 3; max = max(max, x[]) }
//! sum(x[]) in a time      →   len(x) * x[]
//! ```

mod accumulator;
mod estimate;

use seffer_model::{Aggregate, Aggregation, Binary, Expr, Loop, Walk};
use seffer_proto::{Aspect, Path, Segment, Shape};

use super::elements::ElementAccess;
use super::{Binding, Precision, SeffBuilder};
use crate::palladio::assumption::Assumption;
use crate::palladio::lower::variable::MessageVariable;
use crate::palladio::stoex::Term;

/// The lists of each of an aggregate's nested loops, as [`Aggregate::loops`] gives them.
type Loops = Vec<Vec<Path>>;

impl<'m> SeffBuilder<'_, 'm> {
    /// Lowers the expression of a formula, after the loops that its aggregates need.
    pub(super) fn lower_with_aggregates(&mut self, expr: &Expr) -> Term {
        let inputs = match self.mode.precision {
            Precision::Mean if !self.correlates_variables(expr) => estimate::needed_exactly(expr),
            Precision::Magnitude => estimate::without_totals(expr),
            _ => expr.inputs(),
        };
        self.compute_aggregates(&inputs);
        let term = self.lower_expr(expr);
        let mut known = std::mem::take(&mut self.aggregates);
        known.retain(|(aggregate, _)| self.is_constant_in_loops(aggregate));
        self.aggregates = known;
        term
    }

    /// Whether an aggregate in `expr` reads a kind and its size, or several variables of a list that
    /// has a sample. An estimate would draw each from another element, and lose how they go together.
    fn correlates_variables(&self, expr: &Expr) -> bool {
        let is_sampled = |path: &Path| match self.binding(path) {
            Some(Binding::List(list)) => !list.sample.variables().is_empty(),
            _ => false,
        };
        let mut aggregates = expr.inputs().into_iter().filter(|input| input.has_aggregate());
        aggregates.any(|it| {
            let sampled = it.variables().into_iter().filter(|read| is_sampled(&read.path));
            sampled.count() > 1 || self.reads_size_and_kind(it)
        })
    }

    /// Computes the aggregates of the request that decide something in `repeated`. Inside the loop,
    /// each iteration would draw other elements for them.
    pub(super) fn hoist_aggregates(&mut self, repeated: &Loop) {
        let inner = Walk::new(&repeated.body).flat_map(|step| step.action.decisions());
        let formulas = repeated.domain.formulas().into_iter().chain(inner);
        let mut inputs: Vec<_> =
            formulas.filter_map(|it| it.rule.expr()).flat_map(Expr::inputs).collect();
        let of_request = self.aggregates_of_request();
        inputs.retain(|input| of_request.contains(input));
        self.compute_aggregates(&inputs);
    }

    /// Reads an aggregate that has been computed, or else estimates it.
    pub(super) fn lower_aggregate(&mut self, aggregate: Aggregate) -> Term {
        if let Some(value) = self.computed(aggregate) {
            return value.clone();
        }
        let Some((list, case, is_counted)) = self.counted_by_caller(aggregate) else {
            return self.estimate(aggregate);
        };
        self.assume(Assumption::ExtraVariables);
        let count = self.require(None, &MessageVariable::Occurrences(list.clone(), case.into()));
        if is_counted { count } else { self.read(&list, Aspect::Len) - count }
    }

    fn computed(&self, aggregate: Aggregate) -> Option<&Term> {
        let mut known = self.aggregates.iter();
        known.find(|(known, _)| known.as_aggregate() == Some(aggregate)).map(|(_, value)| value)
    }

    /// Whether no loop can change an outer list's element, a `let`, an index or a list in `expr`.
    fn is_constant_in_loops(&self, expr: &Expr) -> bool {
        let mut bindings = expr.variables().into_iter().filter_map(|v| self.binding(&v.path));
        expr.element_lists().is_empty() && bindings.all(|it| matches!(it, Binding::Reply(_)))
    }

    /// Recognises `count(types[] == "TEXT")` and its opposite, which the callers pass as a variable
    /// if the list is in the request and in no other list. Returns the list, the case, and whether
    /// that case is counted rather than the others.
    fn counted_by_caller<'a>(&self, aggregate: Aggregate<'a>) -> Option<(Path, &'a str, bool)> {
        let Aggregate { op: Aggregation::Count, term, filter: None } = aggregate else {
            return None;
        };
        let Expr::Binary(op @ (Binary::Equal | Binary::NotEqual), a, b) = term else { return None };
        let ((Expr::Variable(element), Expr::Category(case))
        | (Expr::Category(case), Expr::Variable(element))) = (&**a, &**b)
        else {
            return None;
        };
        let list = Path::from(aggregate.list()?);
        let Shape::Enum(name) = &self.request_type.field(list.segments())?.shape else {
            return None;
        };
        let is_known =
            self.lowering.model.schema.enums.get(name)?.values.iter().any(|v| v.0 == *case);
        let is_top_level = self.binding(&list).is_none() && list.lists().next().is_none();
        if element.path != list.each() || !is_known || !is_top_level {
            return None;
        }
        Some((list, case, *op == Binary::Equal))
    }

    /// The aggregate that `input` is, if it has yet to be computed by a loop.
    fn pending<'a>(&self, input: &'a Expr) -> Option<Aggregate<'a>> {
        let aggregate = input.as_aggregate()?;
        if self.computed(aggregate).is_some() || self.counted_by_caller(aggregate).is_some() {
            return None;
        }
        Some(aggregate)
    }

    /// Appends the loops that compute the aggregates among `inputs`.
    fn compute_aggregates(&mut self, inputs: &[&Expr]) {
        for &input in inputs {
            let Some(aggregate) = self.pending(input) else { continue };
            let loops = self.loops_of(aggregate);
            let mut invariants = aggregate.inputs();
            invariants.retain(|inner| !varies_in(inner, &loops));
            self.compute_aggregates(&invariants);

            // Dead code elimination removes those of later steps that are not read in the end.
            let mut fused = vec![input];
            for other in inputs.iter().copied().chain(self.aggregates_of_request()) {
                if let Some(aggregate) = self.pending(other)
                    && !aggregate.inputs().iter().any(|inner| inner.has_aggregate())
                    && self.loops_of(aggregate) == loops
                    && !fused.contains(&other)
                {
                    fused.push(other);
                }
            }
            self.emit_pass(&fused, &loops);
        }
    }

    /// The aggregates in all steps that are the same throughout an execution.
    fn aggregates_of_request(&self) -> Vec<&'m Expr> {
        let is_in_request = |expr: &Expr| {
            let mut roots = expr.variables().into_iter().map(|v| v.path.segments().get(..1));
            roots.all(|root| root.is_some_and(|root| self.request_type.field(root).is_some()))
        };
        let formulas = self.behaviour.walk().flat_map(|step| step.action.formulas());
        let inputs = formulas.filter_map(|formula| formula.rule.expr()).flat_map(Expr::inputs);
        inputs.filter(|input| input.element_lists().is_empty() && is_in_request(input)).collect()
    }

    /// Appends one pass over the elements, which computes all of `aggregates`.
    fn emit_pass(&mut self, aggregates: &[&Expr], loops: &[Vec<Path>]) {
        self.assume(Assumption::AggregateOfOwnDraws);
        let mut accumulators = Vec::new();
        let pass = self.block(|b| {
            b.mode.precision = Precision::Distribution;
            b.aggregates.retain(|(known, _)| !varies_in(known, loops));
            b.for_each_element(loops, &mut |b| {
                let aggregates = aggregates.iter().filter_map(|expr| expr.as_aggregate());
                for aggregate in aggregates {
                    b.compute_aggregates(&aggregate.inputs());
                    let value = b.lower_expr(aggregate.term);
                    let is_taken = aggregate.filter.map_or(true.into(), |it| b.lower_expr(it));
                    accumulators.push(b.emit_update(aggregate.op, value, is_taken));
                }
            });
        });
        for (&aggregate, accumulator) in aggregates.iter().zip(accumulators) {
            for (variable, value) in accumulator.start {
                self.emit_set(&variable, value);
            }
            self.aggregates.push((aggregate.clone(), Term::Read(accumulator.result)));
        }
        self.actions.extend(pass);
    }

    fn for_each_element(&mut self, loops: &[Vec<Path>], build: &mut dyn FnMut(&mut Self)) {
        let Some((lists, inner)) = loops.split_first() else { return build(self) };
        let count = self.read(&lists[0], Aspect::Len);
        let (name, elements) = (format!("aggregate {}", lists[0]), self.side_by_side(lists));
        self.emit_for_each(&name, &elements, count, |b| b.for_each_element(inner, build));
    }

    fn loops_of(&self, aggregate: Aggregate) -> Loops {
        // An aggregate does not follow the position in the message that its formula fills.
        let has_current_element = |list: &[Segment]| {
            let mut elements = self.elements.iter().rev();
            let innermost = elements.find(|element| {
                !matches!(element.access, ElementAccess::Forwarded)
                    && list.starts_with(element.list.segments())
            });
            innermost.is_some_and(|element| element.list.segments() == list)
        };
        let loops = aggregate.loops(has_current_element).into_iter();
        loops.map(|lists| lists.into_iter().map(Path::from).collect()).collect()
    }
}

/// Whether `input` reads the current element of one of `loops`.
fn varies_in(input: &Expr, loops: &[Vec<Path>]) -> bool {
    let read = input.element_lists();
    loops.iter().flatten().any(|list| read.contains(&list.segments()))
}
