//! Mutation testing for `check`: changes one loop, list, guard or argument of a program.
//!
//! For example, `if size > 100` becomes `if size > 150`, or a loop gets one more iteration.

use seffer_model::{
    Action, Binary, Domain, Expr, Formula, ListExpr, Model, Partition, Rule, SimulatedCall, Step,
    StepId, Unary,
};
use seffer_proto::{Aspect, Shape};

use super::Program;
use super::random::Random;
use super::steps::{branch, formula, work};

/// A mutation must show in one of this many requests. Others are in code that is dead, or nearly.
const TRIAL_REQUESTS: usize = 50;
const ATTEMPTS: usize = 200;

/// A program after an edit.
#[derive(Clone, Debug)]
pub struct Mutant {
    /// The new program.
    pub program: Program,
    /// Where it was edited, such as `made.Front/Run, loop-call3`.
    pub place: String,
}

impl Program {
    /// Makes one random edit that has an effect, or returns `None` if no such edit is found.
    pub fn mutate(&self, seed: u64) -> Option<Mutant> {
        let mut random = Random::new(seed);
        let mut mutants = (0..ATTEMPTS).filter_map(|_| self.random_mutant(&mut random));
        mutants.find(|mutant| {
            let mut pairs = self.runs(0, 1).zip(mutant.program.runs(0, 1)).take(TRIAL_REQUESTS);
            pairs.any(|(old, new)| !same_calls(&old, &new))
        })
    }

    fn random_mutant(&self, random: &mut Random) -> Option<Mutant> {
        let mut program = self.clone();
        let callers = program.model.behaviours.iter_mut().filter(|b| b.calls().next().is_some());
        let mut callers: Vec<_> = callers.collect();
        let behaviour = callers.swap_remove(random.index(callers.len())?);
        let id = random.pick(&Vec::from_iter(behaviour.walk()))?.id.clone();
        edit(&mut find(&mut behaviour.steps, &id)?.action, &self.model, random)?;
        let place = format!("{}, {}", behaviour.operation.method, id.as_str());
        Some(Mutant { program, place })
    }
}

fn find<'a>(steps: &'a mut [Step], id: &StepId) -> Option<&'a mut Step> {
    steps.iter_mut().find_map(|step| {
        if step.id == *id {
            return Some(step);
        }
        step.action.blocks_mut().into_iter().find_map(|block| find(block, id))
    })
}

/// Edits `action`, or returns `None` if it has nothing to edit.
fn edit(action: &mut Action, model: &Model, random: &mut Random) -> Option<()> {
    if let Some(list) = action.list_mut().filter(|list| !list.is_plain())
        && random.chance(0.7)
    {
        return edit_clause(list, random);
    }
    match action {
        Action::Loop(repeated) => match &mut repeated.domain {
            Domain::Count(count) => grow(count, random)?,
            Domain::Elements(_) => {
                let guard = random.one_of(["> 0", "< 2", "% 2 == 0"]);
                let guard = formula(&format!("{} {guard}", repeated.index));
                repeated.body = vec![branch(guard, std::mem::take(&mut repeated.body), vec![])];
            }
            Domain::Parts(parts) => edit_partition(&mut parts.partition, random)?,
            Domain::Until { at_most, .. } => *at_most = Some(at_most.map_or(2, |cap| cap + 1)),
        },
        Action::Branch { guard, .. } => guard.rule = mutate_guard(&guard.rule, random)?,
        Action::Call(call) => {
            let fields = &mut call.arguments.fields;
            let nth = random.index(fields.len())?;
            let field = &mut fields[nth];
            let message = model.types(&call.operation).0;
            let path = &field.target.path;
            let is_int =
                matches!(model.schema.field_at(message, path.segments())?.shape, Shape::Int(_));
            let is_id = path.leaf()?.ends_with("id") || path.leaf()?.ends_with("ids");
            let is_amount = field.target.aspect == Aspect::Len || is_int && !is_id;
            if !is_amount {
                return None;
            }
            grow(&mut field.value, random)?;
        }
        Action::Update { value, .. } => grow(value, random)?,
        Action::Break {} => *action = work(10).action,
        Action::Work { .. }
        | Action::Let { .. }
        | Action::List { .. }
        | Action::Fork { .. }
        | Action::Return { .. } => {
            return None;
        }
    }
    Some(())
}

/// Edits one clause of `list`, or returns `None` if the list lacks the clause that is drawn.
fn edit_clause(list: &mut ListExpr, random: &mut Random) -> Option<()> {
    match random.within(0..=3) {
        0 => {
            let filter = list.filter.as_mut()?;
            filter.rule = mutate_guard(&filter.rule, random)?;
        }
        1 => drop(list.distinct.take()?),
        2 => list.sort.as_mut()?.descending ^= true,
        _ => grow(list.first.as_mut()?, random)?,
    }
    Some(())
}

fn edit_partition(partition: &mut Partition, random: &mut Random) -> Option<()> {
    match partition {
        // A shard count grows. With any other key, each element is sent on its own.
        Partition::Groups { key } => match &mut key.rule {
            Rule::Exact(Expr::Binary(Binary::Mod, _, shards)) => {
                **shards = Expr::Number(shards.literal()?.number() + 1.0);
            }
            _ => *partition = Partition::batches_of(formula("1")),
        },
        Partition::Batches { total: Some(total), .. } => grow(&mut total.limit, random)?,
        Partition::Batches { size, .. } => grow(size.as_mut()?, random)?,
    }
    Some(())
}

fn grow(amount: &mut Formula, random: &mut Random) -> Option<()> {
    let (op, by) = random.one_of([(Binary::Add, 1.0), (Binary::Mul, 2.0)]);
    amount.rule = Rule::Exact(Expr::binary(op, amount.rule.expr()?.clone(), Expr::Number(by)));
    Some(())
}

/// Moves the thresholds of `guard` by half, or negates it if it has none.
fn mutate_guard(guard: &Rule, random: &mut Random) -> Option<Rule> {
    let factor = random.one_of([0.5, 1.5]);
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
