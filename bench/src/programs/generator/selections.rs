//! Generates list expressions, and the constructs that go through them or hand them on.
//!
//! ```text
//! for each group1 by items[].owner_id from items where items[].fresh
//!   for each batch2 of 3 from group1
//!     Store3(len(docs) = len(batch2))
//! ```

use seffer_model::{
    self as model, Action, ListExpr, Loop, Partition, Parts, Sort, Step, TotalLimit,
};

use super::scope::{ListGroup, Operand, Scope, rounded};
use super::{Context, Generator};
use crate::programs::domain::Domain;
use crate::programs::steps::{branch, formula, path};

/// A generated list expression.
pub(super) struct Selection {
    pub(super) expr: ListExpr,
    /// The lists that it reads, with the most elements that it keeps.
    pub(super) lists: ListGroup,
    /// The key by which its elements are distinct.
    key: Option<Operand>,
}

impl Selection {
    fn element(&self) -> &Domain {
        &self.lists.members[0].1
    }

    /// What a call sends to name the current element: the key, an id, or else any part of it.
    pub(super) fn reference(&self) -> Option<Operand> {
        let own = Scope::of_element(&self.lists);
        let first = |wanted| own.first_operand(wanted);
        self.key.clone().or_else(|| first(|it| *it == Domain::Id)).or_else(|| first(|_| true))
    }
}

impl Generator {
    /// Draws a list and some clauses. The chance of each clause is multiplied by `odds`.
    pub(super) fn selection(&mut self, context: &Context, odds: f64) -> Option<Selection> {
        let mut lists = context.scope.list(&mut self.random)?;
        if let Some(inner) = lists.flattened().filter(|_| self.random.chance(0.25)) {
            lists = inner;
        }
        let own = Scope::of_element(&lists);
        let mut expr = ListExpr::all(lists.members.iter().map(|(list, _)| path(list)).collect());
        if self.random.chance(0.55 * odds) {
            expr.filter = context.scope.filter(&mut self.random, &own).map(|it| formula(&it));
        }
        let key = lists.key().filter(|_| self.random.chance(0.35 * odds));
        expr.distinct = key.as_ref().map(|key| formula(&key.expr));
        if lists.most >= 6 && self.random.chance(0.25 * odds) {
            let rank = own.amount(&mut self.random).filter(|_| self.random.chance(0.8));
            let descending = self.random.chance(0.6);
            expr.sort = rank.map(|(rank, _)| Sort { key: formula(&rank), descending });
            lists.most = self.random.within(2..=(lists.most / 3).min(5));
            let mut first = lists.most.to_string();
            if let Some(asked) = self.small_number(context).filter(|_| self.random.chance(0.25)) {
                (first, lists.most) = asked;
            }
            expr.first = Some(formula(&first));
        }
        Some(Selection { expr, lists, key })
    }

    /// Draws a selection that is not simply a whole list.
    fn proper_selection(&mut self, context: &Context) -> Option<Selection> {
        let is_proper = |it: &Selection| !it.expr.is_plain() || it.lists.is_flattened;
        self.selection(context, 1.0).filter(is_proper)
    }

    /// A plain number that a caller could give as a page size, with its greatest value.
    fn small_number(&mut self, context: &Context) -> Option<(String, u64)> {
        let is_small = |domain: &Domain| matches!(domain, Domain::Number(..=10));
        let Operand { expr, domain } = context.scope.operand(&mut self.random, is_small)?;
        (!expr.contains('(')).then_some((expr, domain.max()?))
    }

    /// Generates a call for each selected element, and sometimes more.
    pub(super) fn for_each_selected(&mut self, context: &mut Context) -> Option<Vec<Step>> {
        let selection = self.proper_selection(context)?;
        let concurrency = self.concurrency();
        let inside = context.element_body(&selection.lists, concurrency)?;
        let mut body = self.sink(vec![selection.reference()?], 100);
        if self.random.chance(0.4) {
            body.extend(self.sequence(inside, 1));
        }
        let domain = model::Domain::Elements(selection.expr);
        Some(vec![Loop::new(self.name("i"), domain, concurrency, body).into()])
    }

    /// Names a selection and sends it, perhaps only if it is not empty. Later steps may read it.
    pub(super) fn hand_on(&mut self, context: &mut Context) -> Option<Vec<Step>> {
        let selection = self.proper_selection(context)?;
        let name = self.name("chosen");
        let mut send = self.store(&name, selection.lists.most, selection.element());
        if self.random.chance(0.5) {
            send = vec![branch(formula(&format!("len({name}) > 0")), send, Vec::new())];
        }
        context.scope.add_list(&name, selection.lists.most, selection.element());
        let bind = Action::List { name: name.into(), value: Box::new(selection.expr) };
        Some([vec![bind.into()], send].concat())
    }

    /// Groups by a repeating id, an enum or a shard. Each group is sent whole or in batches.
    pub(super) fn groups(&mut self, context: &mut Context) -> Option<Vec<Step>> {
        let selection = self.selection(context, 0.4)?;
        let ListGroup { most, members, .. } = &selection.lists;
        let own = Scope::of_element(&selection.lists);
        let shards = self.random.within(2..=5);
        let by_shard = own.first_operand(|it| *it == Domain::Id).map(|id| Operand {
            expr: format!("{} % {shards}", id.expr),
            domain: Domain::Number(shards - 1),
        });
        let by_kind = own.first_operand(|it| matches!(it, Domain::Enum(_)));
        let by_key = selection.lists.key().filter(|_| selection.key.is_none());
        let keys = Vec::from_iter([by_key, by_kind, by_shard].into_iter().flatten());
        let key = self.random.pick(&keys)?.clone();
        let count = if key.domain == Domain::Id { *most } else { shards };
        let concurrency = self.concurrency();
        let mut inside = context.loop_body(count, concurrency)?;

        let name = self.name("group");
        inside.scope.add_list(&name, most.div_ceil(2), selection.element());
        // A key in a list beside the first is not in the group.
        let (list, is_inside) = (&members[0].0, key.expr.starts_with(&members[0].0));
        let expr = format!("first({})", key.expr.replacen(list, &name, 1));
        let label = Some(Operand { expr, ..key.clone() }).filter(|_| is_inside);
        let mut body = if self.random.chance(0.25) {
            let size = self.random.within(2..=3);
            let of = ListExpr::all(vec![path(&name)]);
            let partition = Partition::batches_of(formula(&size.to_string()));
            let batch = self.name("batch");
            let send = self.store_under(label, &batch, size, selection.element());
            vec![self.parts(batch, of, partition, model::Concurrency::Sequential, send)]
        } else {
            self.store_under(label, &name, *most, selection.element())
        };
        if self.random.chance(0.25) {
            body.extend(self.sequence(inside, 1));
        }
        let partition = Partition::Groups { key: formula(&key.expr) };
        Some(vec![self.parts(name, selection.expr, partition, concurrency, body)])
    }

    /// Sends a selection in batches, which a count, a total or both limit.
    pub(super) fn limited_batches(&mut self, context: &mut Context) -> Option<Vec<Step>> {
        let selection = self.selection(context, 0.8)?;
        let most = Some(selection.lists.most).filter(|most| *most >= 6)?;
        let count = self.random.within(2..=(most / 3).min(6));
        let mut size = Some(formula(&count.to_string()));
        let mut total = None;
        if self.random.chance(0.5) {
            let (weight, heaviest) =
                Scope::of_element(&selection.lists).amount(&mut self.random)?;
            // A batch of `count` elements weighs this on average, so each limit is met at times.
            let limit = formula(&rounded((heaviest * count / 2).max(heaviest)).to_string());
            let overshoots = self.random.chance(0.4);
            total = Some(Box::new(TotalLimit { weight: formula(&weight), limit, overshoots }));
            size = size.filter(|_| count > 2 && self.random.chance(0.4));
        } else if selection.expr.is_plain() || self.random.chance(0.15) {
            size = Some(formula(&format!("max({}, 1)", self.small_number(context)?.0)));
        }
        let concurrency = self.concurrency();
        let mut inside = context.loop_body(most.div_ceil(2), concurrency)?;
        let name = self.name("batch");
        let mut body = self.store(&name, count, selection.element());
        if self.random.chance(0.25) {
            inside.scope.add_list(&name, count, selection.element());
            body.extend(self.sequence(inside, 1));
        }
        let partition = Partition::Batches { size, total };
        Some(vec![self.parts(name, selection.expr, partition, concurrency, body)])
    }

    fn parts(
        &mut self,
        name: String,
        of: ListExpr,
        partition: Partition,
        concurrency: model::Concurrency,
        body: Vec<Step>,
    ) -> Step {
        let parts = Parts { name: name.into(), of, partition };
        Loop::new(self.name("i"), model::Domain::Parts(parts), concurrency, body).into()
    }
}
