//! Generates loops in which an iteration depends on the earlier ones: they stop early, keep a total,
//! or pass on a reply.
//!
//! ```text
//! let spent1 = 0
//! for each amounts[]
//!   if spent1 + amounts[] > budget
//!     break
//!   Put2(first = amounts[])
//!   spent1 = spent1 + amounts[]
//! ```

use seffer_model::Concurrency::Sequential;
use seffer_model::{self as model, ListExpr, Loop, Step};
use seffer_proto::Status;

use super::calls::{CallSite, MessageSpec, compare_with_ok};
use super::scope::{Operand, Scope, rounded};
use super::{Context, Generator};
use crate::programs::domain::Domain;
use crate::programs::steps::{bind, branch, break_if, chance, fail_if, formula, repeat, update};

impl Generator {
    fn in_order(&mut self, list: ListExpr, body: Vec<Step>) -> Step {
        Loop::new(self.name("i"), model::Domain::Elements(list), Sequential, body).into()
    }

    /// Stops at the first element that meets a condition, before or after the call for it.
    pub(super) fn first_match(&mut self, context: &mut Context) -> Option<Vec<Step>> {
        let selection = self.selection(context, 0.3)?;
        let inside = context.element_body(&selection.lists, Sequential)?;
        let own = Scope::of_element(&selection.lists);
        let is_match = context.scope.filter(&mut self.random, &own)?;
        let mut body = self.sink(vec![selection.reference()?], 100);
        let last = if self.random.chance(0.3) { self.sequence(inside, 1) } else { Vec::new() };
        let at = if self.random.chance(0.35) { 0 } else { body.len() };
        body.insert(at, break_if(formula(&is_match), last));
        Some(vec![self.in_order(selection.expr, body)])
    }

    /// Asks about one element after another, until a call fails or enough replies say yes.
    pub(super) fn search(&mut self, context: &mut Context) -> Option<Vec<Step>> {
        let selection = self.selection(context, 0.3)?;
        let inside = context.element_body(&selection.lists, Sequential)?;
        let (amount, most) = Scope::of_element(&selection.lists).amount(&mut self.random)?;
        let request = MessageSpec::default().with("key", Domain::Number(most), &amount);
        let limit = self.random.within(most / 2..=most * 4 / 5);
        let is_hit =
            if self.is_hidden(0.7) { chance(0.3) } else { formula(&format!("key > {limit}")) };
        if self.random.chance(0.3) {
            let fails = vec![fail_if(is_hit, Status::RESOURCE_EXHAUSTED)];
            let CallSite { name, steps: mut body, .. } =
                self.call_new("Try", request, fails, MessageSpec::default());
            body.push(break_if(compare_with_ok(&name, "!="), Vec::new()));
            return Some(vec![self.in_order(selection.expr, body)]);
        }
        let answer = MessageSpec::default().with_formula("found", Domain::Flag, is_hit);
        let CallSite { name, steps: mut body, .. } =
            self.call_new("Ask", request, Vec::new(), answer);
        let found = formula(&format!("{name}.reply.found"));
        let mut then = if self.random.chance(0.4) { self.sequence(inside, 1) } else { Vec::new() };
        if self.random.chance(0.6) {
            body.push(break_if(found, then));
            return Some(vec![self.in_order(selection.expr, body)]);
        }
        let hits = self.name("hits");
        let is_enough = formula(&format!("{hits} >= {}", self.random.within(2..=3)));
        then.push(update(&hits, &format!("{hits} + 1")));
        body.extend([branch(found, then, Vec::new()), break_if(is_enough, Vec::new())]);
        Some(vec![bind(&hits, "0"), self.in_order(selection.expr, body)])
    }

    /// Keeps a total over the elements: as an offset, or against a budget.
    pub(super) fn running_total(&mut self, context: &mut Context) -> Option<Vec<Step>> {
        let selection = self.selection(context, 0.3)?;
        context.element_body(&selection.lists, Sequential)?;
        let (weight, heaviest) = Scope::of_element(&selection.lists).amount(&mut self.random)?;
        let typical = (heaviest * selection.lists.most / 5).max(heaviest);
        let given = context.scope.alike(&mut self.random, typical);
        let budget = given.unwrap_or_else(|| rounded(typical * 2 / 3).to_string());
        let total = self.name("spent");
        let so_far = Operand { expr: total.clone(), domain: Domain::Number(typical) };
        let sum = format!("{total} + {weight}");
        let form =
            self.random.weighted([(4, "stop"), (2, "overshoot"), (1, "skip"), (2, "offset")]);

        let mut arguments = vec![Operand { expr: weight, domain: Domain::Number(heaviest) }];
        arguments.extend((form == "offset").then(|| so_far.clone()));
        let mut body = self.sink(arguments, 100);
        body.push(update(&total, &sum));
        match form {
            "stop" => body.insert(0, break_if(formula(&format!("{sum} > {budget}")), Vec::new())),
            "overshoot" => {
                body.push(break_if(formula(&format!("{total} >= {budget}")), Vec::new()))
            }
            "skip" => body = vec![branch(formula(&format!("{sum} <= {budget}")), body, Vec::new())],
            _ => {}
        }
        let mut steps = vec![bind(&total, "0"), self.in_order(selection.expr, body)];
        if self.random.chance(0.5) {
            steps.extend(self.sink(vec![so_far], 100));
        }
        Some(steps)
    }

    /// Sends with each element what the previous one's reply held, as an append does its position.
    pub(super) fn chain(&mut self, context: &mut Context) -> Option<Vec<Step>> {
        let selection = self.selection(context, 0.3)?;
        let mut inside = context.element_body(&selection.lists, Sequential)?;
        let (amount, most) = Scope::of_element(&selection.lists).amount(&mut self.random)?;
        let end = Domain::Number(most * selection.lists.most / 3);
        let position = self.name("position");
        let request = MessageSpec::default().with("at", end.clone(), &position);
        let request = request.with("amount", Domain::Number(most), &amount);
        let next = format!("at + amount + {}", self.random.within(1..=16));
        let answer = MessageSpec::default().with("next", end, &next);
        let CallSite { name, steps: mut body, reply } =
            self.call_new("Append", request, Vec::new(), answer);
        body.push(update(&position, &format!("{name}.reply.next")));
        if self.random.chance(0.4) {
            inside.scope.add_reply(&name, &reply);
            body.extend(self.branch(&mut inside).into_iter().flatten());
        }
        Some(vec![bind(&position, "0"), self.in_order(selection.expr, body)])
    }

    /// Pages with the cursor of the previous reply, whose steps are uneven.
    pub(super) fn cursor_pages(&mut self, context: &mut Context) -> Option<Vec<Step>> {
        let (total, most) = context.scope.amount(&mut self.random)?;
        let step = (most / self.random.within(3..=6)).max(2);
        let mut inside = context.loop_body(most.div_ceil(step), Sequential)?;
        let cursor = self.name("cursor");
        let request = MessageSpec::default().with("cursor", Domain::Number(most), &cursor);
        let request = request.with("total", Domain::Number(most), &total);
        let next = format!("cursor + {step} + total % 3");
        let answer = MessageSpec::default().with("next", Domain::Number(most), &next);
        let answer = answer.with("more", Domain::Flag, &format!("{next} < total"));
        let CallSite { name, steps: mut body, .. } =
            self.call_new("Scan", request, Vec::new(), answer);
        body.push(update(&cursor, &format!("{name}.reply.next")));
        if self.random.chance(0.4) {
            body.extend(self.plain_call(&mut inside).into_iter().flatten());
        }
        let until = formula(&format!("not {name}.reply.more"));
        Some(vec![bind(&cursor, "0"), repeat(&self.name("i"), body, until, None)])
    }
}
