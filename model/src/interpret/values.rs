//! Draws values, times and whole messages from formulas.

mod pool;

use std::collections::BTreeMap;

use seffer_proto::{Scalar, Value, Variable};

use self::pool::Pool;
use super::message::{Builder, to_count};
use super::{Chance, ChoicePoint, Frame, Interpreter, Observer, Times, TooLarge};
use crate::{Distribution, Formula, Payload, Rule, Scope};

impl<C: Chance, O: Observer> Interpreter<'_, C, O> {
    /// Shows `formula` to the observer, and draws a value from it.
    pub(super) fn draw(&mut self, formula: &Formula, scope: &dyn Scope) -> Scalar {
        self.observer.evaluating(formula, scope);
        self.apply(&formula.rule, scope)
    }

    fn apply(&mut self, rule: &Rule, scope: &dyn Scope) -> Scalar {
        match rule {
            Rule::Exact(expr) => expr.evaluate(scope),
            Rule::Mostly { usually, share, .. } if self.happens(ChoicePoint::at(share), *share) => {
                usually.evaluate(scope)
            }
            Rule::Mostly { otherwise: values, .. } | Rule::Random(values) => self.pick(values),
            Rule::Noisy { typical, ratio } => {
                Scalar::Number(typical.evaluate(scope).number() * self.pick(ratio).number())
            }
            Rule::Chance(chance) => {
                Scalar::Bool(self.happens(ChoicePoint::at(chance), chance.evaluate(scope).number()))
            }
        }
    }

    /// The time that `formula` gives. A negative or undefined time counts as 0.
    pub(super) fn seconds(&mut self, formula: &Formula, scope: &dyn Scope) -> f64 {
        self.observer.evaluating(formula, scope);
        let seconds = match &formula.rule {
            rule if self.times != Times::Mean => self.apply(rule, scope).number(),
            Rule::Exact(expr) | Rule::Chance(expr) => expr.evaluate(scope).number(),
            Rule::Mostly { usually, share, otherwise } => {
                share * usually.evaluate(scope).number() + (1.0 - share) * otherwise.mean()
            }
            Rule::Noisy { typical, ratio } => typical.evaluate(scope).number() * ratio.mean(),
            Rule::Random(values) => values.mean(),
        };
        if seconds > 0.0 { seconds } else { 0.0 }
    }

    /// A number of seconds, or a factor for one.
    pub(super) fn time_from(&mut self, values: &Distribution) -> f64 {
        if self.times == Times::Mean { values.mean() } else { self.pick(values).number() }
    }

    fn happens(&mut self, point: ChoicePoint, chance: f64) -> bool {
        let chance = if chance > 0.0 { chance.min(1.0) } else { 0.0 };
        self.chance.choose(point, [chance, 1.0 - chance].into_iter()) == 0
    }

    fn pick(&mut self, values: &Distribution) -> Scalar {
        let outcomes = values.outcomes();
        let point = ChoicePoint::at(&outcomes[0]);
        outcomes[self.chance.choose(point, outcomes.iter().map(|(_, p)| *p))].0.clone()
    }

    /// Draws a message of the type `name`, whose formulas read `frame`.
    pub(super) fn message(
        &mut self,
        name: &str,
        payload: &Payload,
        frame: &Frame,
    ) -> Result<Value, TooLarge> {
        // The formula for a field in a list is evaluated once for each element.
        let repeats_aggregate = payload.fields.iter().any(|field| {
            field.target.path.lists().next().is_some() && field.value.rule.has_aggregate()
        });
        let frame = if repeats_aggregate { &frame.with_memo() } else { frame };
        self.build(name, payload, |this, formula, _, at| this.draw(formula, &frame.scope_at(at)))
    }

    /// Draws a request of a request class, whose formulas read its own earlier fields: those outside
    /// lists, and those of the same element. The observer is not shown these formulas.
    pub(crate) fn request(&mut self, name: &str, payload: &Payload) -> Result<Value, TooLarge> {
        // The latest value of each variable, with the positions of its element.
        let mut drawn: BTreeMap<Variable, (Vec<usize>, Scalar)> = BTreeMap::new();
        self.build(name, payload, |this, formula, target, at| {
            // A message is built in the order of its schema, so an element's field may be due early.
            let reads = if at.is_empty() { Vec::new() } else { formula.variables() };
            let in_lists = reads.into_iter().filter(|read| read.path.lists().count() == at.len());
            let sources =
                in_lists.filter_map(|read| payload.fields.iter().find(|it| it.target == *read));
            let sources = sources.map(|source| (&source.value, Some(&source.target)));
            let mut value = Scalar::Unset;
            for (formula, target) in sources.chain([(formula, target)]) {
                let known = target.and_then(|target| drawn.get(target)).filter(|it| it.0 == at);
                let read = |variable: &Variable| {
                    drawn.get(variable).map_or(Scalar::Unset, |it| it.1.clone())
                };
                value = known.map_or_else(|| this.apply(&formula.rule, &read), |it| it.1.clone());
                match target.map(|target| (drawn.get_mut(target), target)) {
                    Some((Some(latest), _)) => {
                        latest.0.splice(.., at.iter().copied());
                        latest.1 = value.clone();
                    }
                    Some((None, target)) => {
                        drop(drawn.insert(target.clone(), (at.to_vec(), value.clone())))
                    }
                    None => {}
                }
            }
            value
        })
    }

    /// `draw` is given a formula, its target (the other bytes have none), and the target's position
    /// in each list around it.
    fn build(
        &mut self,
        name: &str,
        payload: &Payload,
        mut draw: impl FnMut(&mut Self, &Formula, Option<&Variable>, &[usize]) -> Scalar,
    ) -> Result<Value, TooLarge> {
        let schema = &self.model.schema;
        let layout = self.layouts.of(schema, name, payload);
        let mut effort = self.effort;
        let mut pools = BTreeMap::new();
        let value = |index: usize, at: &[usize]| {
            let field = &payload.fields[index];
            let drawn = draw(self, &field.value, Some(&field.target), at);
            let (Some(size), Rule::Random(values)) = (&field.pool, &field.value.rule) else {
                return drawn;
            };
            let pool = pools.entry(index).or_insert_with(|| Pool::new(size, self.chance));
            pool.next(drawn, values, self.chance)
        };
        let mut message =
            Builder::new(schema, payload, &mut effort, value).message(name, &layout)?;
        self.effort = effort;
        if let Some(other) = &payload.other_bytes {
            message.size = message.size.saturating_add(to_count(&draw(self, other, None, &[])));
        }
        Ok(Value::Message(message))
    }
}
