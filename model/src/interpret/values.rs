//! Draws values and whole messages from formulas.

use std::collections::BTreeMap;

use seffer_proto::{Scalar, Value, Variable};

use super::message::{Source, build, whole};
use super::{Die, Frame, Run, TooLarge, World};
use crate::{Assignment, Distribution, Formula, Payload, Rule, Scope};

impl<W: World> Run<'_, W> {
    pub(super) fn draw(&mut self, formula: &Formula, scope: &dyn Scope) -> Scalar {
        self.world.consult(formula, scope);
        self.apply(&formula.rule, scope)
    }

    fn apply(&mut self, rule: &Rule, scope: &dyn Scope) -> Scalar {
        match rule {
            Rule::Exact(expr) => expr.evaluate(scope),
            Rule::Mostly { usually, share, .. } if self.happens(Die::of(share), *share) => {
                usually.evaluate(scope)
            }
            Rule::Mostly { otherwise: values, .. } | Rule::Random(values) => self.pick(values),
            Rule::Noisy { typical, ratio } => {
                Scalar::Number(typical.evaluate(scope).number() * self.pick(ratio).number())
            }
            Rule::Chance(chance) => {
                Scalar::Bool(self.happens(Die::of(chance), chance.evaluate(scope).number()))
            }
        }
    }

    /// A time. No step depends on one, so for totals its mean will do and scatters less.
    pub(super) fn seconds(&mut self, formula: &Formula, scope: &dyn Scope) -> f64 {
        self.world.consult(formula, scope);
        let part = formula.rule.expr().map_or(0.0, |expr| expr.evaluate(scope).number());
        let seconds = match &formula.rule {
            rule if self.world.draws_times() => self.apply(rule, scope).number(),
            Rule::Exact(_) | Rule::Chance(_) => part,
            Rule::Mostly { share, otherwise, .. } => {
                share * part + (1.0 - share) * otherwise.mean()
            }
            Rule::Noisy { ratio, .. } => part * ratio.mean(),
            Rule::Random(values) => values.mean(),
        };
        if seconds > 0.0 { seconds } else { 0.0 }
    }

    fn happens(&mut self, die: Die, chance: f64) -> bool {
        let chance = if chance > 0.0 { chance.min(1.0) } else { 0.0 };
        self.choose(die, [chance, 1.0 - chance].into_iter()) == 0
    }

    fn pick(&mut self, values: &Distribution) -> Scalar {
        let outcomes = values.outcomes();
        outcomes[self.choose(Die::of(&outcomes[0]), outcomes.iter().map(|(_, p)| *p))].0.clone()
    }

    /// Asks the world only where there is a choice.
    pub(crate) fn choose(
        &mut self,
        die: Die,
        probabilities: impl Iterator<Item = f64> + Clone,
    ) -> usize {
        let mut possible = probabilities.clone().enumerate().filter(|(_, p)| *p > 0.0);
        match (possible.next(), possible.next()) {
            (Some(_), Some(_)) => self.world.choose(die, probabilities),
            (only, _) => only.map_or(0, |(position, _)| position),
        }
    }

    /// A message whose formulas read `frame`.
    pub(super) fn message(
        &mut self,
        message: &str,
        payload: &Payload,
        frame: &Frame,
    ) -> Result<Value, TooLarge> {
        self.compose(message, payload, Reads::Frame(frame))
    }

    /// A request like the recorded ones, whose formulas read its own earlier fields.
    pub(crate) fn request(&mut self, message: &str, payload: &Payload) -> Result<Value, TooLarge> {
        self.compose(message, payload, Reads::Itself(BTreeMap::new()))
    }

    fn compose(&mut self, name: &str, payload: &Payload, reads: Reads) -> Result<Value, TooLarge> {
        let schema = &self.model.schema;
        let mut source = Drawing { run: self, reads };
        let mut message = build(schema, name, payload, &mut source)?;
        if let Some(other) = &payload.other_bytes {
            message.size = message.size.saturating_add(whole(&source.draw(other, &[])));
        }
        Ok(Value::Message(message))
    }
}

enum Reads<'f> {
    Frame(&'f Frame),
    /// The fields so far that lie outside lists.
    Itself(BTreeMap<Variable, Scalar>),
}

struct Drawing<'r, 'a, 'f, W> {
    run: &'r mut Run<'a, W>,
    reads: Reads<'f>,
}

impl<W: World> Drawing<'_, '_, '_, W> {
    fn draw(&mut self, formula: &Formula, at: &[usize]) -> Scalar {
        match &self.reads {
            Reads::Frame(frame) => self.run.draw(formula, &frame.scope_at(at)),
            Reads::Itself(drawn) => {
                let read =
                    |variable: &Variable| drawn.get(variable).cloned().unwrap_or(Scalar::Unset);
                self.run.apply(&formula.rule, &read)
            }
        }
    }
}

impl<W: World> Source for Drawing<'_, '_, '_, W> {
    type Error = TooLarge;

    fn value(&mut self, assignment: &Assignment, at: &[usize]) -> Result<Scalar, TooLarge> {
        let value = self.draw(&assignment.value, at);
        if let (Reads::Itself(drawn), []) = (&mut self.reads, at) {
            drawn.insert(assignment.target.clone(), value.clone());
        }
        Ok(value)
    }

    fn reserve(&mut self, len: usize) -> Result<(), TooLarge> {
        self.run.spend(len as u64)
    }
}
