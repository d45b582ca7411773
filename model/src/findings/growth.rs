//! Says how counts and times grow with a behaviour's inputs.
//!
//! An input is a variable of the request, or of a reply that the request does not explain. Growth
//! is the degree of a polynomial:
//!
//! ```text
//! rows = Db/Find(limit = 2 * n)     whose reply has len(rows) = limit
//! for each rows.reply.rows[]        runs 2 * n times, which has the degree 1 in n
//! ```

use seffer_proto::{Aspect, Path, Segment, Variable};

use crate::{
    Action, Aggregation, Behaviour, Binary, Call, Domain, Expr, Formula, ListExpr, Location, Loop,
    Model, Partition, Parts, Payload, Rule, Unary,
};

/// The degree that stands for a logarithm, which grows more slowly than any power.
const LOGARITHMIC: f64 = 0.1;
/// The degree that stands for an exponential, which grows faster.
const EXPONENTIAL: f64 = 10.0;
/// So many names are looked up for one expression. That ends recursion, and bounds its size.
const MAX_LOOKUPS: usize = 32;

/// The iterations of a loop, unless a condition or chance alone decides them.
pub(super) fn iterations(repeated: &Loop) -> Option<Expr> {
    match &repeated.domain {
        Domain::Count(count) => count.rule.expr().cloned(),
        Domain::Elements(list) => length(list),
        Domain::Parts(parts) => number_of(parts),
        Domain::Until { .. } => None,
    }
}

/// Whether `input`, which decides the iterations of a loop, was never anything but 0 or 1.
pub(super) fn is_flag(repeated: &Loop, input: &Expr) -> bool {
    let is_number = matches!(input, Expr::Variable(read) if read.aspect == Aspect::Value);
    let mut ranges = repeated.domain.formulas().into_iter().flat_map(|it| &it.evidence.ranges);
    is_number && ranges.any(|range| range.input == *input && (range.min, range.max) == (0.0, 1.0))
}

/// The number of elements that a list expression keeps.
fn length(list: &ListExpr) -> Option<Expr> {
    let all = Expr::read(list.lists.first()?.clone(), Aspect::Len);
    let reading_elements = |formula: &Formula| {
        let is_known = matches!(formula.rule, Rule::Exact(_) | Rule::Mostly { .. });
        formula.rule.expr().filter(|expr| is_known && expr.ranges_over().is_some()).cloned()
    };
    let filter = list.filter.as_ref().and_then(reading_elements);
    let is_filtered_by_chance = list.filter.is_some() && filter.is_none();
    let mut kept = match (list.distinct.as_ref().and_then(reading_elements), filter) {
        (Some(key), filter) => Expr::aggregate(Aggregation::CountDistinct, key, filter),
        (None, Some(filter)) => Expr::aggregate(Aggregation::Count, filter, None),
        (None, None) => all,
    };
    if is_filtered_by_chance
        && let Some(Rule::Chance(chance @ Expr::Number(_))) =
            list.filter.as_ref().map(|it| &it.rule)
    {
        kept = Expr::binary(Binary::Mul, chance.clone(), kept);
    }
    Some(match list.first.as_ref().and_then(|first| first.rule.expr()) {
        Some(first) => Expr::binary(Binary::Min, kept, first.clone()),
        None => kept,
    })
}

fn number_of(Parts { of, partition, .. }: &Parts) -> Option<Expr> {
    let expr = |formula: &Formula| formula.rule.expr().cloned();
    let batches = |all, each| Expr::unary(Unary::Ceil, Expr::binary(Binary::Div, all, each));
    Some(match partition {
        Partition::Groups { key } => Expr::aggregate(Aggregation::CountDistinct, expr(key)?, None),
        Partition::Batches { size: Some(size), .. } => batches(length(of)?, expr(size)?),
        Partition::Batches { total, .. } => {
            let total = total.as_ref()?;
            batches(
                Expr::aggregate(Aggregation::Sum, expr(&total.weight)?, None),
                expr(&total.limit)?,
            )
        }
    })
}

/// An expression that grows as `expr` does in `behaviour`, and reads only inputs.
pub(super) fn in_inputs(model: &Model, behaviour: &Behaviour, expr: &Expr) -> Expr {
    Tracer { model, lookups_left: MAX_LOOKUPS }.trace(behaviour, expr)
}

/// The same for an expression over the inputs of the callee of `call`. Whatever the caller does
/// not determine counts as 1.
pub(super) fn in_callers_inputs(
    model: &Model,
    caller: &Behaviour,
    call: &Call,
    expr: &Expr,
) -> Expr {
    in_inputs(model, caller, &with_arguments(expr, &call.arguments))
}

fn with_arguments(expr: &Expr, arguments: &Payload) -> Expr {
    expr.rewrite(&mut |part| {
        let Expr::Variable(read) = part else { return None };
        Some(assigned(arguments, read).cloned().unwrap_or(Expr::Number(1.0)))
    })
}

fn assigned<'a>(payload: &'a Payload, variable: &Variable) -> Option<&'a Expr> {
    if *variable == Variable::new(Path::default(), Aspect::Size) {
        return payload.other_bytes.as_ref()?.rule.expr();
    }
    payload.fields.iter().find(|field| field.target == *variable)?.value.rule.expr()
}

/// Replaces names by what they stand for.
struct Tracer<'a> {
    model: &'a Model,
    lookups_left: usize,
}

impl Tracer<'_> {
    fn trace(&mut self, behaviour: &Behaviour, expr: &Expr) -> Expr {
        expr.rewrite(&mut |part| {
            let meaning = match part {
                Expr::Variable(variable) if self.lookups_left > 0 => {
                    self.lookups_left -= 1;
                    self.look_up(behaviour, variable)?
                }
                Expr::Aggregate { op, term, .. } => {
                    use Aggregation::{Count, CountDistinct, Sum};
                    let list = part.as_aggregate()?.list()?;
                    // A remainder has only so many values, however long the list is.
                    let is_bounded =
                        matches!((op, &**term), (CountDistinct, Expr::Binary(Binary::Mod, ..)));
                    if is_bounded || !matches!(op, Sum | Count | CountDistinct) {
                        return Some(Expr::Number(1.0));
                    }
                    Expr::read(list.into(), Aspect::Len)
                }
                _ => return None,
            };
            Some(self.trace(behaviour, &meaning))
        })
    }

    /// What `variable` stands for, unless it is an input.
    fn look_up(&mut self, behaviour: &Behaviour, variable: &Variable) -> Option<Expr> {
        let root = variable.path.root()?;
        let is_whole = variable.path.segments().len() == 1;
        let meaning = behaviour.walk().find_map(|step| match &step.action {
            Action::Let { name, value } if name == root => value.rule.expr().cloned(),
            Action::List { name, value } if name == root && is_whole => length(value),
            Action::Call(call) if call.name == *root => self.in_reply(call, variable),
            // On average, an index is half the count.
            Action::Loop(repeated) if repeated.index == *root => {
                Some(Expr::binary(Binary::Div, iterations(repeated)?, Expr::Number(2.0)))
            }
            Action::Loop(repeated) if is_whole => match &repeated.domain {
                Domain::Parts(parts) if parts.name == *root => size_of(parts),
                _ if repeated.replies.iter().any(|list| list.name == *root) => iterations(repeated),
                _ => None,
            },
            _ => None,
        });
        let in_message =
            || Some(behaviour.in_message(variable.clone())).filter(|it| it != variable);
        meaning.or_else(|| in_message().map(Expr::from))
    }

    /// A variable of the reply to `call`, if it follows from the arguments alone.
    fn in_reply(&mut self, call: &Call, variable: &Variable) -> Option<Expr> {
        let [_, Segment::Field(_), inside @ ..] = variable.path.segments() else { return None };
        let inside = Variable::new(inside.into(), variable.aspect);
        let callee = self.model.behaviour(&call.operation)?;
        let value = callee.walk().find_map(|step| match &step.action {
            Action::Return { reply, .. } => assigned(reply, &inside),
            _ => None,
        })?;
        let value = self.trace(callee, value);
        let read = value.variables();
        let is_argument = |read: &&Variable| {
            is_of_request(callee, read) && assigned(&call.arguments, read).is_some()
        };
        let follows = !read.is_empty() && read.iter().all(is_argument);
        let value = follows.then(|| with_arguments(&value, &call.arguments))?;
        // A reply that follows from constants alone is still what there may be more of.
        (!value.variables().is_empty()).then_some(value)
    }
}

/// The elements in one batch or group.
fn size_of(parts: &Parts) -> Option<Expr> {
    match &parts.partition {
        Partition::Batches { size: Some(size), .. } => size.rule.expr().cloned(),
        _ => Some(Expr::binary(Binary::Div, length(&parts.of)?, number_of(parts)?)),
    }
}

pub(super) fn is_of_request(behaviour: &Behaviour, variable: &Variable) -> bool {
    matches!(behaviour.resolve(variable.clone()).0, Location::Request(_))
}

/// The power of `input` that `expr` grows with.
pub(super) fn degree(expr: &Expr, input: &Variable) -> f64 {
    let of = |part: &Expr| degree(part, input);
    match expr {
        Expr::Variable(variable) => f64::from(variable == input),
        Expr::Unary(Unary::Not, _) | Expr::Binary(Binary::Mod, ..) => 0.0,
        Expr::Unary(Unary::Sqrt, a) => of(a) / 2.0,
        Expr::Unary(Unary::Ln | Unary::Log2, a) if of(a) > 0.0 => LOGARITHMIC,
        Expr::Unary(Unary::Exp, a) | Expr::Binary(Binary::Pow, _, a) if of(a) > 0.0 => EXPONENTIAL,
        Expr::Unary(_, a) => of(a),
        Expr::Binary(Binary::Pow, a, b) => of(a) * b.literal().map_or(1.0, |power| power.number()),
        Expr::Binary(Binary::Mul, a, b) => of(a) + of(b),
        Expr::Binary(Binary::Div, a, b) => of(a) - of(b),
        Expr::Binary(Binary::Min, a, b) => of(a).min(of(b)),
        Expr::Binary(Binary::Add | Binary::Sub | Binary::Max, a, b) | Expr::If(_, a, b) => {
            of(a).max(of(b))
        }
        _ => 0.0,
    }
}

/// The input in which `expr` has the highest degree, with that degree.
pub(super) fn steepest(expr: &Expr) -> Option<(&Variable, f64)> {
    let degrees = expr.variables().into_iter().rev().map(|input| (input, degree(expr, input)));
    degrees.max_by(|a, b| a.1.total_cmp(&b.1))
}

/// The product of `factors`, without those that are 1.
pub(super) fn product(factors: impl IntoIterator<Item = Expr>) -> Expr {
    let factors = factors.into_iter().filter(|factor| *factor != Expr::Number(1.0));
    factors.reduce(|a, b| Expr::binary(Binary::Mul, a, b)).unwrap_or(Expr::Number(1.0))
}
