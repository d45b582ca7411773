//! Decides which fields and which own time each level of detail prints.

use seffer_proto::{Aspect, Path, Scalar, Segment, Variable};

use super::Detail;
use crate::doubt::BackwardSlice;
use crate::{Assignment, Behaviour, Expr, Formula, Location, Model, Payload, Rule};

/// Own time is printed if it makes up this share of the mean response time.
const PROMINENT_SHARE: f64 = 0.2;
/// A size drives the bytes of its message if it reaches this many.
const MANY_BYTES: f64 = 500.0;

pub(super) struct Selection<'a> {
    model: &'a Model,
    pub(super) detail: Detail,
    /// The variables that a guard, a count, a status or a time depends on.
    driving: BackwardSlice,
}

impl<'a> Selection<'a> {
    pub(super) fn new(model: &'a Model, detail: Detail) -> Self {
        let driving = match detail {
            Detail::Brief => BackwardSlice::with_times(&model.callers_first()),
            Detail::Outline | Detail::All => BackwardSlice::default(),
        };
        Self { model, detail, driving }
    }

    /// Whether a step of own time is printed. Stalls are summed up below the steps instead.
    pub(super) fn has_time(&self, behaviour: &Behaviour, time: &Formula) -> bool {
        let is_leaf = behaviour.calls().next().is_none();
        let is_prominent = || typical(time) >= PROMINENT_SHARE * behaviour.mean_seconds;
        match self.detail {
            Detail::All => true,
            _ if time.rule.stall_chance().is_some() => false,
            Detail::Brief if is_leaf => !time.rule.is_independent(),
            Detail::Brief | Detail::Outline => is_leaf || is_prominent(),
        }
    }

    /// Whether a `field` of the `payload` at `location` is printed.
    pub(super) fn has_field(
        &self,
        location: &Location,
        payload: &Payload,
        field: &Assignment,
    ) -> bool {
        let is_telling = !field.is_surrogate && !is_length_of_copy(field, payload);
        let is_request = matches!(location, Location::Request(_));
        match self.detail {
            Detail::All => true,
            Detail::Outline => {
                is_telling
                    && (!is_constant(field) || !is_request && field.target.aspect != Aspect::Has)
            }
            Detail::Brief if is_presence_of_content(field, payload) => false,
            Detail::Brief => {
                let is_size = field.target.aspect == Aspect::Len && !is_constant(field);
                !field.is_surrogate && self.driving.includes(location, &field.target)
                    || is_size && is_request && self.is_outermost_list(location, &field.target.path)
                    || is_size && is_large(&field.value)
            }
        }
    }

    /// Whether the other `bytes` of the message at `location` are printed.
    pub(super) fn has_other_bytes(&self, location: &Location, bytes: &Formula) -> bool {
        let size = Variable::new(Path::default(), Aspect::Size);
        match self.detail {
            Detail::All => true,
            Detail::Outline => !bytes.rule.is_independent(),
            Detail::Brief => {
                self.driving.includes(location, &size)
                    || !bytes.rule.is_independent() && is_large(bytes)
            }
        }
    }

    fn is_outermost_list(&self, location: &Location, path: &Path) -> bool {
        let Location::Request(callee) = location else { return false };
        let field = self.model.schema.field_at(self.model.types(callee).0, path.segments());
        !path.segments().contains(&Segment::Each) && field.is_some_and(|it| it.label.is_list())
    }
}

/// The value of a number in the middle of the recorded ranges.
fn typical(formula: &Formula) -> f64 {
    match &formula.rule {
        Rule::Random(values) => values.mean(),
        _ => evaluate(formula, f64::midpoint).unwrap_or(0.0),
    }
}

/// Whether a size reached many bytes. One whose inputs have no recorded range may have.
fn is_large(size: &Formula) -> bool {
    match &size.rule {
        Rule::Random(values) => values.quantile(1.0).number() >= MANY_BYTES,
        _ if size.evidence.rows == 0 => true,
        _ => evaluate(size, f64::max).is_some_and(|bytes| bytes >= MANY_BYTES),
    }
}

/// The formula's expression, with each input at the `point` of its recorded range.
fn evaluate(formula: &Formula, point: fn(f64, f64) -> f64) -> Option<f64> {
    let expr = formula.rule.expr()?.rewrite(&mut |part: &Expr| {
        let range = formula.evidence.ranges.iter().find(|range| range.input == *part)?;
        Some(Expr::Number(point(range.min, range.max)))
    });
    Some(expr.evaluate(&|_: &Variable| Scalar::Unset).number())
}

/// Whether `field` is the length of a string that `payload` copies, which goes without saying.
fn is_length_of_copy(field: &Assignment, payload: &Payload) -> bool {
    let is_copy = |other: &Assignment| {
        other.target.aspect == Aspect::Value
            && other.target.path == field.target.path
            && other.value.is_explained()
            && !other.is_surrogate
    };
    field.target.aspect == Aspect::Len
        && field.value.is_explained()
        && payload.fields.iter().any(is_copy)
}

/// Whether `field` only says that something is always there, which `payload` fills in anyway.
fn is_presence_of_content(field: &Assignment, payload: &Payload) -> bool {
    let is_content = |other: &Assignment| {
        other.target != field.target
            && other.target.path.segments().starts_with(field.target.path.segments())
    };
    field.target.aspect == Aspect::Has
        && field.value.rule == Rule::Exact(Expr::Bool(true))
        && payload.fields.iter().any(is_content)
}

fn is_constant(field: &Assignment) -> bool {
    field.value.is_explained() && field.value.rule.is_independent()
}
