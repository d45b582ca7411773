//! Random test generation: which messages may be sent, and how one of them is drawn.
//!
//! A [`MessageSpace`] has a [`Range`] for every variable of a message type, and a [`Sampler`] draws
//! one message from it. An [`InputSpace`] joins the spaces of all requests and stubbed replies.
//! Messages are characterisations here, so they have lengths and numbers but no content.
//!
//! ```text
//! ranges:   len(files) from 1 to 3, len(files[]) from 10 to 20, len(types) = len(files)
//! message:  {files: [14 bytes, 11 bytes], types: ["TEXT", "COMPRESSED"]}
//! ```

mod bounds;
mod defaults;
mod input_space;
pub(crate) mod recorded;
mod rules;
mod sampler;

use std::sync::Arc;

use seffer_model::{Assignment, Expr, Frame, MessageLayout, Payload, ValueType};
use seffer_proto::{Name, Path, Scalar, Schema, Value, Variable};

pub(crate) use bounds::{DeclaredBounds, FieldBounds};
pub use input_space::{InputSpace, StubSpec, TestCase};
pub(crate) use rules::{outcomes, parse_formula};
pub use sampler::Sampler;
pub(crate) use sampler::{InputParameter, VariableId};

/// No generated list has more elements than this.
const MAX_ELEMENTS: f64 = 1e6;
/// No generated string or bytes field is longer than this.
const MAX_BYTES: f64 = (1u64 << 30) as f64;
/// A [`DrawLog`] keeps only this many parameters.
const MAX_LOGGED: usize = 400;

/// The values that a variable takes.
#[derive(Clone, Debug, PartialEq)]
pub enum Range {
    /// Any number from the first to the second. It is whole if the variable is.
    Between(f64, f64),
    /// One of these values, each with its weight.
    Choice(Vec<(Scalar, f64)>),
    /// The value of this formula.
    Formula(Expr),
}

/// Returns the kind of a variable that formulas may read, or the reason why they may not.
pub type Lookup<'a> = &'a dyn Fn(&Variable) -> Result<ValueType, String>;

/// The parameters that were drawn and that exploring may change, each with its value.
pub(crate) type DrawLog = Vec<(InputParameter, Scalar)>;

/// A rule that does not fit its message.
#[derive(Debug)]
pub struct RuleError {
    pub(crate) index: usize,
    /// What is wrong with the rule, worded for the user.
    pub(crate) cause: String,
}

/// The messages of one type that may be generated.
#[derive(Clone, Debug)]
pub struct MessageSpace {
    /// A copy of the schema in which the fields that rules name can hold the rules' values.
    pub(crate) schema: Arc<Schema>,
    pub(crate) message: Name,
    variables: Vec<VariableSpec>,
    /// The payload builds a message from one value for each of the `variables`.
    payload: Payload,
    layout: MessageLayout,
    /// The position of this space in its [`InputSpace`].
    id: usize,
}

/// How one variable of a message is drawn.
#[derive(Clone, Debug)]
pub(crate) struct VariableSpec {
    variable: Variable,
    pub(crate) kind: VariableKind,
    range: Range,
    /// The range that exploring uses, if that is another. It may allow empty lists, for example.
    explored_range: Option<Range>,
    /// Exploring may leave a default range up to this value. It never leaves a user's range.
    pub(crate) limit: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum VariableKind {
    ListLength,
    /// The length of a string or bytes field.
    ByteLength,
    /// A string whose text is recorded. Its length is drawn, and random letters fill it.
    RandomText,
    /// The content of a string that is a copy of one in the request.
    CopiedText,
    Integer,
    Real,
    /// An integer that is new in every message.
    Identifier,
    /// A map's key, which differs from entry to entry.
    MapKey,
    /// Whether an optional field is set.
    Presence,
    /// A flag, an enum, the case of a oneof, or a text that a rule gives.
    Categorical,
}

impl MessageSpace {
    /// The messages of the type `message` whose variables follow `rules`, or else default ranges.
    /// Formulas read the variables that `outer` knows, or without it those of the message itself.
    ///
    /// # Errors
    /// If a rule names no variable, or allows a value that its variable cannot take.
    pub fn new(
        schema: &Arc<Schema>,
        message: &Name,
        rules: &[(Variable, Range)],
        outer: Option<Lookup>,
    ) -> Result<Self, RuleError> {
        let (rules, copies) = rules::split_copies(schema, message, rules, outer)?;
        let schema = rules::adapt_schema(schema, message, &rules);
        let mut variables = defaults::variables(&schema, message, &rules);
        variables.extend(copies);
        let field = |spec: &VariableSpec| Assignment::new(spec.variable.clone(), Expr::Number(0.0));
        let payload = Payload::new(variables.iter().map(field).collect());
        let layout = MessageLayout::new(&schema, message, &payload);
        let mut space =
            Self { schema, message: message.clone(), variables, payload, layout, id: 0 };
        space.apply(&rules, outer)?;
        Ok(space)
    }

    /// The paths of the strings and enums that take one of a few listed values.
    pub(crate) fn listed_texts(&self) -> impl Iterator<Item = &Path> {
        let is_listed = |spec: &&VariableSpec| matches!(&spec.range, Range::Choice(options) if matches!(options[..], [(Scalar::Category(_), _), ..]));
        self.variables.iter().filter(is_listed).map(|spec| &spec.variable.path)
    }

    /// Draws a message. Formulas read `outer`, if the space was made with a lookup for it.
    pub fn draw(&self, sampler: &Sampler, outer: Option<&Frame>) -> Value {
        self.draw_logged(sampler, &[], outer, None)
    }

    /// Draws a message and logs its parameters. `prefix` goes before every list position, so that
    /// one sampler can draw several different messages, such as the replies to successive calls.
    fn draw_logged(
        &self,
        sampler: &Sampler,
        prefix: &[usize],
        outer: Option<&Frame>,
        mut log: Option<&mut DrawLog>,
    ) -> Value {
        let mut positions = prefix.to_vec();
        self.payload.build(&self.schema, &self.message, &self.layout, |index, in_lists| {
            positions.truncate(prefix.len());
            positions.extend(in_lists);
            let value = self.draw_variable(index, &positions, prefix.len(), sampler, outer);
            if let Some(log) = &mut log
                && log.len() < MAX_LOGGED
                && self.variables[index].is_explored()
            {
                let variable = VariableId { space: self.id, index };
                let parameter = InputParameter { variable, positions: positions.clone() };
                log.push((parameter, value.clone()));
            }
            value
        })
    }

    /// The first `prefix_len` of the `positions` belong to no list.
    fn draw_variable(
        &self,
        index: usize,
        positions: &[usize],
        prefix_len: usize,
        sampler: &Sampler,
        outer: Option<&Frame>,
    ) -> Scalar {
        let spec = &self.variables[index];
        let sibling = |variable: &Variable| {
            let Some(index) = self.index_of(variable) else { return Scalar::Unset };
            let depth = positions.len().min(prefix_len + variable.path.lists().count());
            self.draw_variable(index, &positions[..depth], prefix_len, sampler, outer)
        };
        let range = if sampler.is_exploring { spec.explored_range() } else { &spec.range };
        let value = match (range, outer) {
            (Range::Formula(expr), Some(frame)) => {
                expr.evaluate(&frame.scope_at(&positions[prefix_len..]))
            }
            (Range::Formula(expr), None) => expr.evaluate(&sibling),
            _ => sampler.draw(range, spec.kind, VariableId { space: self.id, index }, positions),
        };
        // Dividing by zero must not make the largest message that there can be.
        let value = if value.number().is_finite() { value } else { Scalar::Number(0.0) };
        let length = |max| value.number().clamp(0.0, max);
        match spec.kind {
            VariableKind::ListLength => Scalar::Number(length(MAX_ELEMENTS).round()),
            VariableKind::ByteLength => Scalar::Number(length(MAX_BYTES).round()),
            VariableKind::RandomText => sampler.text(length(MAX_BYTES) as usize, index, positions),
            _ => value,
        }
    }

    fn index_of(&self, variable: &Variable) -> Option<usize> {
        self.variables.iter().position(|spec| spec.variable == *variable)
    }
}

impl VariableSpec {
    fn explored_range(&self) -> &Range {
        self.explored_range.as_ref().unwrap_or(&self.range)
    }

    /// Exploring leaves alone the variables whose values only have to be distinct.
    fn is_explored(&self) -> bool {
        use VariableKind::{CopiedText, Identifier, MapKey, RandomText};
        !matches!(self.kind, CopiedText | Identifier | MapKey | RandomText)
    }

    /// The least and the greatest value that exploring may choose, if it may choose any number.
    pub(crate) fn bounds(&self) -> Option<(f64, f64)> {
        let Range::Between(min, max) = *self.explored_range() else { return None };
        Some((min, self.limit.unwrap_or(max)))
    }

    /// Rounds `value` if the variable is whole.
    pub(crate) fn round(&self, value: f64) -> f64 {
        if self.kind == VariableKind::Real { value } else { value.round() }
    }
}

impl Range {
    /// Each of `values` is equally likely.
    pub fn evenly(values: impl IntoIterator<Item = Scalar>) -> Self {
        Self::Choice(values.into_iter().map(|value| (value, 1.0)).collect())
    }

    /// A flag that is true with this probability.
    pub fn chance(chance: f64) -> Self {
        Self::Choice(vec![(Scalar::Bool(true), chance), (Scalar::Bool(false), 1.0 - chance)])
    }

    /// Draws a value that is no part of a message, such as a delay. A formula reads `frame`.
    pub(crate) fn draw(&self, sampler: &Sampler, frame: &Frame) -> Scalar {
        match self {
            Self::Formula(expr) => expr.evaluate(frame),
            _ => sampler.draw(self, VariableKind::Real, VariableId::NONE, &[]),
        }
    }
}
