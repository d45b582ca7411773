//! Generates lists that callees give: the replies of a loop, the rows of a bulk read, and a stream
//! that is read while it arrives.

use seffer_model::{self as model, Action, Concurrency, Formula, Loop, Replies, Step};

use super::calls::{CallSite, MessageSpec};
use super::scope::{ListGroup, Scope};
use super::{Construct, Context, Generator};
use crate::programs::domain::{Domain, Field, field, list, stream};
use crate::programs::steps::{chance, formula, path, set, work};

/// The bytes of a value in a reply are below this.
const VALUE_BYTES: u64 = 400;

impl Generator {
    /// The fields and formulas of a callee's answer about the number `key`, which is up to `most`.
    fn row(&mut self, key: &str, most: u64) -> Vec<(Field, Formula)> {
        let found = if self.is_hidden(0.7) {
            chance(self.random.one_of([0.3, 0.6]))
        } else {
            formula(&format!("{key} > {}", self.random.within(most / 4..=most * 2 / 3)))
        };
        let bytes = format!("1 + {key} * 37 % {VALUE_BYTES}");
        vec![
            (field("key", Domain::Number(most)), formula(key)),
            (field("found", Domain::Flag), found),
            (field("value", Domain::Bytes(VALUE_BYTES)), formula(&bytes)),
        ]
    }

    /// Generates a construct over the newest list of `context`.
    fn use_newest_list(&mut self, context: &Context) -> Vec<Step> {
        let context = Context { scope: context.scope.with_newest_list_only(), ..context.clone() };
        let mut attempts = (0..20).filter_map(|_| {
            let construct = self.random.weighted::<Construct, 4>([
                (4, Self::for_each_selected),
                (4, Self::hand_on),
                (2, Self::limited_batches),
                (1, Self::first_match),
            ]);
            construct(self, &mut context.clone())
        });
        attempts.next().unwrap_or_default()
    }

    /// Asks about each element, and then goes on with the list of the replies.
    pub(super) fn scatter_gather(&mut self, context: &mut Context) -> Option<Vec<Step>> {
        let selection = self.selection(context, 0.3)?;
        let concurrency = self.random.one_of([Concurrency::Sequential, Concurrency::Parallel]);
        context.element_body(&selection.lists, concurrency)?;
        let (amount, most) = Scope::of_element(&selection.lists).amount(&mut self.random)?;
        let request = MessageSpec::default().with("key", Domain::Number(most), &amount);
        let mut answer = MessageSpec::default();
        for (Field { name, domain }, value) in self.row("key", most) {
            answer = answer.with_formula(&name, domain, value);
        }
        if self.random.chance(0.4) {
            answer = answer.with("hits", list(3, Domain::Bytes(60)), "key % 4");
            answer.formulas.push(set("len(hits[])", "20 + key % 41"));
        }
        let CallSite { name, steps: body, reply } =
            self.call_new("Query", request, Vec::new(), answer);
        let all = self.name("results");
        context.scope.add_list(&all, selection.lists.most, &Domain::Message(reply));
        let domain = model::Domain::Elements(selection.expr);
        let mut scatter = Loop::new(self.name("i"), domain, concurrency, body);
        scatter.replies.push(Replies { name: all.into(), of: name.into() });
        Some([vec![scatter.into()], self.use_newest_list(context)].concat())
    }

    /// Sends a number for each element of `lists`, and gets a row for each in the list `rows`.
    fn bulk_read(
        &mut self,
        lists: &ListGroup,
        rows: fn(u64, Vec<Field>) -> Field,
    ) -> Option<CallSite> {
        let (amount, most) = Scope::of_element(lists).amount(&mut self.random)?;
        // An aggregate would not be read element by element.
        if amount.starts_with("sum(") || amount.starts_with("count(") {
            return None;
        }
        let count = format!("len({})", lists.members[0].0);
        let keys = list(lists.most, Domain::Number(most));
        let mut request = MessageSpec::default().with("keys", keys, &count);
        request.formulas.push(set("keys[]", &amount));
        let row = self.row("keys[]", most);
        let rows = rows(lists.most, row.iter().map(|(field, _)| field.clone()).collect());
        let mut answer = MessageSpec::default().with(&rows.name, rows.domain, "len(keys)");
        for (Field { name, domain }, value) in row {
            let target = domain.variables(&format!("{}[].{name}", rows.name)).remove(0);
            answer.formulas.push((target, value));
        }
        Some(self.call_new("Read", request, Vec::new(), answer))
    }

    /// Reads many keys at once, and goes on with some of the rows, such as the misses.
    pub(super) fn multi_get(&mut self, context: &mut Context) -> Option<Vec<Step>> {
        let lists = context.scope.list(&mut self.random)?;
        let rows = |most, row| field("rows", list(most, Domain::Message(row)));
        let CallSite { name, steps, reply } = self.bulk_read(&lists, rows)?;
        context.scope.add_reply(&name, &reply);
        Some([steps, self.use_newest_list(context)].concat())
    }

    /// Makes calls for the messages of a stream while it is still open.
    pub(super) fn consume_stream(&mut self, context: &mut Context) -> Option<Vec<Step>> {
        let lists = context.scope.list(&mut self.random)?;
        let mut inside = context.loop_body(lists.most, Concurrency::Parallel)?;
        let CallSite { name, steps: receive, reply } = self.bulk_read(&lists, stream)?;
        inside.scope.add_reply(&name, &reply);
        inside.scope = inside.scope.with_newest_list_only();
        let messages = inside.scope.list(&mut self.random)?;
        let read = if self.random.chance(0.5) {
            inside.scope = inside.scope.inside(&messages);
            let all = model::ListExpr::all(vec![path(&messages.members[0].0)]);
            let domain = model::Domain::Elements(all);
            let body = self.block(inside);
            vec![Loop::new(self.name("i"), domain, Concurrency::Sequential, body).into()]
        } else {
            self.use_newest_list(&Context { runs: context.runs, ..inside })
        };
        // The first message comes after the call has begun.
        let joined = vec![receive, [vec![work(450)], read].concat()];
        Some(vec![Action::Fork { joined, detached: Vec::new() }.into()])
    }
}
