//! Changes one loop, guard or argument of a program.

use seffer_model::{Action, Binary, Expr, Formula, Model, Rule, SimulatedCall, Step, Unary};
use seffer_proto::{Aspect, Shape};

use super::Program;
use super::dice::Dice;
use super::steps::{branch, formula};

/// A change must show in one of so many requests; others are in code that is dead, or nearly.
const PROBES: usize = 50;
const ATTEMPTS: usize = 200;

/// A program after an edit.
#[derive(Clone, Debug)]
pub struct Changed {
    /// The new program.
    pub program: Program,
    /// Where it was edited, such as `made.Front/Run, loop-call3`.
    pub place: String,
}

impl Program {
    /// This program with one random edit that has an effect; none if no such edit is found.
    pub fn changed(&self, seed: u64) -> Option<Changed> {
        let mut dice = Dice::new(seed);
        (0..ATTEMPTS).find_map(|_| {
            let mut program = self.clone();
            let callers =
                program.model.behaviours.iter_mut().filter(|b| b.calls().next().is_some());
            let mut callers: Vec<_> = callers.collect();
            let behaviour = callers.swap_remove(dice.within(0..=callers.len() as u64 - 1) as usize);
            let id = dice.pick(&Vec::from_iter(behaviour.walk()))?.id.clone();
            let step = find(&mut behaviour.steps, &|step| step.id == id)?;
            edit(&mut step.action, &self.model, &mut dice)?;
            let place = format!("{}, {}", behaviour.operation.method, id.as_str());
            let mut pairs = self.runs(0, 1).zip(program.runs(0, 1)).take(PROBES);
            let differs = pairs.any(|(old, new)| !same_calls(&old, &new));
            drop(pairs);
            differs.then_some(Changed { program, place })
        })
    }
}

fn find<'a>(steps: &'a mut [Step], wanted: &dyn Fn(&Step) -> bool) -> Option<&'a mut Step> {
    steps.iter_mut().find_map(|step| match wanted(step) {
        true => Some(step),
        false => step.action.blocks_mut().into_iter().find_map(|block| find(block, wanted)),
    })
}

fn edit(action: &mut Action, model: &Model, dice: &mut Dice) -> Option<()> {
    match action {
        Action::Loop { count, .. } => grow(count, dice)?,
        Action::ForEach { index, body, .. } => {
            let guard = dice.one_of(["> 0", "< 2", "% 2 == 0"]);
            *body =
                vec![branch(formula(&format!("{index} {guard}")), std::mem::take(body), vec![])];
        }
        Action::ForEachBatch { size, .. } => *size = dice.one_of([1, *size + 1, *size * 2]),
        Action::Repeat { at_most, .. } => *at_most = Some(at_most.map_or(2, |cap| cap + 1)),
        Action::Branch { guard, .. } => guard.rule = moved(&guard.rule, dice)?,
        Action::Call(call) => {
            let fields = &mut call.arguments.fields;
            let nth = dice.within(0..=fields.len().checked_sub(1)? as u64) as usize;
            let field = &mut fields[nth];
            let (message, path) = (model.types(&call.operation).0, &field.target.path);
            let is_int =
                matches!(model.schema.field_at(message, path.segments())?.shape, Shape::Int(_));
            let is_id = path.leaf()?.ends_with("id") || path.leaf()?.ends_with("ids");
            (field.target.aspect == Aspect::Len || is_int && !is_id).then_some(())?;
            grow(&mut field.value, dice)?;
        }
        _ => return None,
    }
    Some(())
}

fn grow(amount: &mut Formula, dice: &mut Dice) -> Option<()> {
    let (op, by) = dice.one_of([(Binary::Add, 1.0), (Binary::Mul, 2.0)]);
    amount.rule = Rule::Exact(Expr::binary(op, amount.rule.expr()?.clone(), Expr::Number(by)));
    Some(())
}

/// A guard with its thresholds moved by half, or its opposite.
fn moved(guard: &Rule, dice: &mut Dice) -> Option<Rule> {
    let factor = dice.one_of([0.5, 1.5]);
    match guard {
        Rule::Chance(Expr::Number(p)) => Some(Rule::Chance(Expr::Number((p + 0.4) % 1.0))),
        Rule::Exact(old) => {
            let new = old.rewrite(&mut |part| match part {
                Expr::Number(limit) => Some(Expr::Number((limit * factor).round())),
                _ => None,
            });
            Some(Rule::Exact(if new == *old { Expr::unary(Unary::Not, new) } else { new }))
        }
        _ => None,
    }
}

fn same_calls(old: &SimulatedCall, new: &SimulatedCall) -> bool {
    (&old.operation, &old.request, &old.status) == (&new.operation, &new.request, &new.status)
        && old.calls.len() == new.calls.len()
        && old.calls.iter().zip(&new.calls).all(|(old, new)| same_calls(old, new))
}
