//! Checks the ranges that a user gives, and puts them in the place of the default ones.

use std::ops::RangeInclusive;
use std::sync::Arc;

use seffer_model::units::number;
use seffer_model::{Expr, ValueType};
use seffer_proto::IntEncoding::{Fixed32, Int32, Int64, Sfixed32, Sint32, Uint32};
use seffer_proto::{Aspect, Name, Scalar, Schema, Segment, Shape, Variable, did_you_mean};

use super::VariableKind::{Categorical, CopiedText, Integer, ListLength, MapKey, RandomText};
use super::{Lookup, MAX_BYTES, MAX_ELEMENTS, MessageSpace, Range, RuleError, VariableSpec};

type Rules<'a> = &'a [(Variable, Range)];

/// Turns each rule that copies a string of the request, whose text is not known, into a rule for
/// its length, and also returns a variable for its content.
#[allow(clippy::type_complexity, reason = "a pair of lists")]
pub(super) fn split_copies(
    schema: &Schema,
    message: &Name,
    rules: Rules,
    request: Option<Lookup>,
) -> Result<(Vec<(Variable, Range)>, Vec<VariableSpec>), RuleError> {
    let length = |text: &Variable| Variable::new(text.path.clone(), Aspect::Len);
    let mut rules = rules.to_vec();
    let mut contents = Vec::new();
    for (index, (target, range)) in rules.iter_mut().enumerate() {
        let (Range::Formula(Expr::Variable(source)), Some(request)) = (&*range, request) else {
            continue;
        };
        // Of such a string, formulas may otherwise read only the length.
        let is_text = request(source).is_err() && request(&length(source)).is_ok();
        let is_element = source.path.lists().count() <= target.path.lists().count();
        if !is_text || !is_element || target.aspect != Aspect::Value {
            continue;
        }
        let shape = schema.field_at(message, target.path.segments()).map(|field| &field.shape);
        if shape == Some(&Shape::KeptText) {
            let cause = "its text is kept, so add the string that it copies to `keep_text` too";
            return Err(RuleError { index, cause: cause.into() });
        } else if matches!(shape, Some(Shape::Text | Shape::Bytes)) {
            contents.push(VariableSpec::new(&target.path, CopiedText, range.clone()));
            (*target, *range) = (length(target), Range::Formula(length(source).into()));
        }
    }
    Ok((rules, contents))
}

/// Changes `schema` so that the fields which `rules` name can hold what the rules give. None of
/// these fields is dropped, and those whose text a rule gives keep their text.
pub(super) fn adapt_schema(schema: &Arc<Schema>, message: &Name, rules: Rules) -> Arc<Schema> {
    let mut schema = schema.clone();
    for (Variable { path, aspect }, range) in rules {
        let gives_text = *aspect == Aspect::Value && !matches!(range, Range::Between(..));
        let gives_numbers = *aspect == Aspect::Value
            && match range {
                Range::Between(..) => true,
                Range::Choice(options) => options.iter().all(|(value, _)| value.is_number()),
                Range::Formula(_) => false,
            };
        let mut owner = message.clone();
        for segment in path.segments() {
            let Segment::Field(name) = segment else { continue };
            let Some(shape) = Arc::make_mut(&mut schema).messages.get_mut(&owner) else { break };
            let is_inferred = shape.attributes;
            let Some(field) = shape.fields.iter_mut().find(|f| f.name == *name) else { break };
            field.dropped = false;
            // A recording has an id as text, even if it was a number.
            if is_inferred && gives_numbers && field.shape == Shape::Text {
                field.shape = Shape::Int(Int64);
            } else if gives_text && matches!(field.shape, Shape::Text | Shape::Bytes) {
                field.shape = Shape::KeptText;
            }
            let Shape::Message(inner) = &field.shape else { break };
            owner = inner.clone();
        }
    }
    schema
}

impl MessageSpace {
    pub(super) fn apply(&mut self, rules: Rules, outer: Option<Lookup>) -> Result<(), RuleError> {
        let mut targets = Vec::new();
        for (index, (variable, range)) in rules.iter().enumerate() {
            let applied = self.apply_rule(variable, range, outer, &mut targets);
            applied.map_err(|cause| RuleError { index, cause })?;
        }
        // These checks depend on several rules, so they come after all have been applied.
        for (index, &target) in targets.iter().enumerate() {
            let spec = &self.variables[target];
            let total = self.max_total(spec);
            let cause = if outer.is_none() && self.is_cyclic(target, 0) {
                "its formula leads back to itself".to_owned()
            } else if spec.kind == ListLength && total > MAX_ELEMENTS {
                format!(
                    "it allows {} elements in one message; the most is a million",
                    number(total)
                )
            } else if spec.variable.aspect == Aspect::Len && total > MAX_BYTES {
                format!("it allows {} bytes in one message; the most is 1 GiB", number(total))
            } else {
                continue;
            };
            return Err(RuleError { index, cause });
        }
        Ok(())
    }

    /// Gives `variable` its range, and adds its position to the `targets` of the earlier rules.
    fn apply_rule(
        &mut self,
        variable: &Variable,
        range: &Range,
        outer: Option<Lookup>,
        targets: &mut Vec<usize>,
    ) -> Result<(), String> {
        let kind = ValueType::of_variable(&self.schema, &self.message, variable)?;
        let is_target = |spec: &VariableSpec| {
            let is_text_length = spec.kind == RandomText && variable.aspect == Aspect::Len;
            spec.variable == *variable || is_text_length && spec.variable.path == variable.path
        };
        let target = self.variables.iter().position(is_target).ok_or(match variable.aspect {
            Aspect::Size => "an encoded size follows from the fields; give the `len()` of one",
            _ => "only an optional field or a message can be absent; for a oneof, list its cases",
        })?;
        if targets.contains(&target) {
            return Err("it is given twice".into());
        }
        targets.push(target);
        let range = check_kind(range, kind, outer.unwrap_or(&|read| self.lookup(variable, read)))?;
        if outer.is_none() && matches!(&range, Range::Formula(expr) if expr.has_aggregate()) {
            return Err(
                "a formula here cannot have an aggregate; only a stub's formulas can".into()
            );
        }
        let spec = &self.variables[target];
        self.check_values(variable, spec, &range)?;
        let kind = match spec.kind {
            RandomText if variable.aspect == Aspect::Value => Categorical,
            MapKey => Integer,
            kind => kind,
        };
        self.variables[target] =
            VariableSpec { kind, range, explored_range: None, limit: None, ..spec.clone() };
        Ok(())
    }

    /// Returns the kind of the variable `read`, if the formula for `target` may read it.
    fn lookup(&self, target: &Variable, read: &Variable) -> Result<ValueType, String> {
        let kind = ValueType::of_variable(&self.schema, &self.message, read)?;
        if read.path.lists().count() > target.path.lists().count() {
            return Err("a formula here cannot read or aggregate the elements of a list".into());
        }
        self.index_of(read).ok_or("it is not generated; give it a range too")?;
        Ok(kind)
    }

    /// Checks that the field of `variable` can hold all values of `range`.
    fn check_values(
        &self,
        variable: &Variable,
        spec: &VariableSpec,
        range: &Range,
    ) -> Result<(), String> {
        let values = match range {
            Range::Between(min, max) => vec![Scalar::Number(*min), Scalar::Number(*max)],
            Range::Choice(options) => options.iter().map(|(value, _)| value.clone()).collect(),
            Range::Formula(expr) => outcomes(expr).into_iter().filter_map(category).collect(),
        };
        let shape = self.schema.field_at(&self.message, variable.path.segments()).map(|f| &f.shape);
        let cases = match shape {
            Some(Shape::Enum(name)) => self.enum_cases(name),
            Some(_) => None,
            None => self.oneof_cases(variable),
        };
        let limits = integer_limits(variable.aspect, shape);
        for value in &values {
            match (value, &cases, &limits) {
                (Scalar::Category(case), Some(cases), _) if !cases.contains(case) => {
                    let all = format!("the cases are {}", cases.join(", "));
                    let advice = did_you_mean(case, cases, &all);
                    return Err(format!("there is no case `{case}`; {advice}"));
                }
                (Scalar::Number(n), _, Some(limits)) if n.fract() != 0.0 || !limits.contains(n) => {
                    let is_length = spec.variable.aspect == Aspect::Len;
                    let what = if is_length { "a length" } else { "its type" };
                    return Err(format!("{what} cannot be {n}"));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn enum_cases(&self, name: &str) -> Option<Vec<Name>> {
        Some(self.schema.enums.get(name)?.values.iter().map(|(case, _)| case.clone()).collect())
    }

    fn oneof_cases(&self, oneof: &Variable) -> Option<Vec<Name>> {
        let (_, outer) = oneof.path.segments().split_last()?;
        let owner = match self.schema.field_at(&self.message, outer).map(|field| &field.shape) {
            Some(Shape::Message(name)) => name,
            _ => &self.message,
        };
        let fields = self.schema.messages.get(owner)?.fields.iter();
        let cases = fields.filter(|field| field.oneof.as_ref() == oneof.path.leaf());
        Some(cases.map(|field| field.name.clone()).collect())
    }

    /// Whether the formula at `index` leads into a cycle, as any chain does that is longer than the
    /// number of variables.
    fn is_cyclic(&self, index: usize, depth: usize) -> bool {
        let Range::Formula(expr) = &self.variables[index].range else { return false };
        let mut read = expr.variables().into_iter().filter_map(|read| self.index_of(read));
        depth > self.variables.len() || read.any(|other| self.is_cyclic(other, depth + 1))
    }

    /// The greatest sum of a length over all lists around it. A formula counts as 1.
    fn max_total(&self, length: &VariableSpec) -> f64 {
        let max = |spec: &VariableSpec| match &spec.range {
            Range::Between(_, max) => *max,
            Range::Choice(options) => options.iter().map(|(v, _)| v.number()).fold(0.0, f64::max),
            Range::Formula(_) => 1.0,
        };
        let lists = length.variable.path.lists();
        let lists =
            lists.filter_map(|list| self.index_of(&Variable::new(list.into(), Aspect::Len)));
        lists.map(|index| max(&self.variables[index])).product::<f64>() * max(length)
    }
}

/// Checks that `range` gives values of this `kind`. A single text where a number or a flag is
/// expected is a formula, as in `"len(types)" = "len(files)"`, and is returned as one.
fn check_kind(range: &Range, kind: ValueType, lookup: Lookup) -> Result<Range, String> {
    match range {
        Range::Formula(expr) => kind.check(expr, lookup)?,
        Range::Between(..) if kind != ValueType::Number => {
            return Err(format!("it is {kind}, and has no `min` and `max`; list its `values`"));
        }
        Range::Between(min, max) if min > max => {
            return Err(format!("the range from {} to {} is empty", number(*min), number(*max)));
        }
        Range::Between(..) => {}
        Range::Choice(options) => match &options[..] {
            [] => return Err("the list of values is empty".into()),
            [(Scalar::Category(text), _)] if kind != ValueType::Category => {
                return check_kind(&parse_formula(text)?, kind, lookup);
            }
            _ if let Some((value, _)) =
                options.iter().find(|(v, _)| ValueType::of(v) != Some(kind)) =>
            {
                return Err(format!("it is {kind}, and cannot be {}", Expr::from(value.clone())));
            }
            _ => {}
        },
    }
    Ok(range.clone())
}

pub(crate) fn parse_formula(text: &str) -> Result<Range, String> {
    text.parse().map(Range::Formula).map_err(|error| format!("in the formula `{text}`: {error}"))
}

/// The results of `expr`, such as `a`, `b` and `c` for `if x then a else if y then b else c`.
pub(crate) fn outcomes(expr: &Expr) -> Vec<&Expr> {
    match expr {
        Expr::If(_, then, otherwise) => [outcomes(then), outcomes(otherwise)].concat(),
        _ => vec![expr],
    }
}

fn category(expr: &Expr) -> Option<Scalar> {
    if let Expr::Category(name) = expr { Some(Scalar::Category(name.clone())) } else { None }
}

/// The values that a variable can take, if it is a length or an integer.
fn integer_limits(aspect: Aspect, shape: Option<&Shape>) -> Option<RangeInclusive<f64>> {
    Some(match shape {
        _ if aspect == Aspect::Len => 0.0..=f64::INFINITY,
        Some(Shape::Int(Int32 | Sint32 | Sfixed32)) => i32::MIN.into()..=i32::MAX.into(),
        Some(Shape::Int(Uint32 | Fixed32)) => 0.0..=u32::MAX.into(),
        Some(Shape::Int(encoding)) if encoding.is_unsigned() => 0.0..=u64::MAX as f64,
        Some(Shape::Int(_)) => i64::MIN as f64..=i64::MAX as f64,
        _ => return None,
    })
}
