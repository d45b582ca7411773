//! The messages that may be sent to a subject, as ranges for their figures.
//!
//! A [`Space`] has a [`Range`] for every figure of a message type. A [`Draft`] picks one message
//! from it: each figure follows from the draft's seed, unless the draft fixes it.
//!
//! ```
//! use crate::inputs::{Draft, Range};
//! use seffer_proto::Scalar;
//!
//! let dice = Range::Between { min: 1.0, max: 6.0 };
//! let Scalar::Number(seconds) = dice.draw(&Draft::new(7), None) else { panic!() };
//! assert!((1.0..=6.0).contains(&seconds));
//! ```

mod defaults;
mod draft;
mod rules;

use std::sync::Arc;

use seffer_model::{Assignment, Expr, Frame, Kind, Layout, Payload};
use seffer_proto::{Aspect, Name, Scalar, Schema, Value, Variable};

pub use draft::Draft;
pub(crate) use draft::Knob;

/// No list is made longer than this, and no string or bytes field.
const MAX_ELEMENTS: f64 = 1e6;
const MAX_BYTES: f64 = (1u64 << 30) as f64;

/// The values that a figure takes.
#[derive(Clone, Debug, PartialEq)]
pub enum Range {
    /// Any number from one to the other; a whole one, where the figure is.
    Between {
        /// The least.
        min: f64,
        /// The greatest.
        max: f64,
    },
    /// One of these values, each with its weight.
    Choice(Vec<(Scalar, f64)>),
    /// What this formula gives.
    Formula(Expr),
}

/// Gives the kind of a variable that formulas may read, or why they may not.
pub type Lookup<'a> = &'a dyn Fn(&Variable) -> Result<Kind, String>;

/// A rule that does not fit its message.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct RuleError {
    /// Its position among the rules.
    pub rule: usize,
    /// What is wrong with it, worded for the user.
    pub cause: String,
}

/// The messages of one type that may be made.
#[derive(Clone, Debug)]
pub struct Space {
    /// In it, every field is recorded, and one whose text is given is kept text.
    schema: Arc<Schema>,
    message: Name,
    /// A field for each figure.
    payload: Payload,
    layout: Layout,
    figures: Vec<Figure>,
    /// Tells it from the other spaces that a draft picks from.
    id: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct Figure {
    pub(crate) variable: Variable,
    range: Range,
    /// The range for exploring, where that is another.
    wider: Option<Range>,
    /// How far exploring may go beyond a range that nobody chose.
    pub(crate) reach: Option<f64>,
    pub(crate) nature: Nature,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Nature {
    /// The length of a list.
    Elements,
    /// The length of a string or bytes field.
    Bytes,
    /// The length of a string that has to be spelt out.
    Letters,
    Whole,
    Fraction,
    /// A whole number that is new in every message.
    Identifier,
    /// A map's key, which differs from entry to entry.
    Key,
    Other,
}

impl Space {
    /// The messages of the type `message` whose figures follow `rules`, and otherwise take usual
    /// values. Formulas read what `outer` knows, or else the message's own figures.
    ///
    /// # Errors
    /// If a rule names no figure, or allows no value that its figure can take.
    pub fn new(
        schema: &Arc<Schema>,
        message: &Name,
        rules: &[(Variable, Range)],
        outer: Option<Lookup>,
    ) -> Result<Self, RuleError> {
        let schema = rules::fitted_schema(schema, message, rules);
        let named: Vec<_> = rules.iter().map(|(variable, _)| variable).collect();
        let mut figures = defaults::figures(&schema, message, &named);
        rules::apply(&schema, message, rules, outer, &mut figures)?;
        let field = |figure: &Figure| Assignment::new(figure.variable.clone(), Expr::Number(0.0));
        let payload = Payload::new(figures.iter().map(field).collect());
        let layout = Layout::new(&schema, message, &payload);
        Ok(Self { schema, message: message.clone(), payload, layout, figures, id: 0 })
    }

    /// The message that `draft` picks. Formulas read `outer`, if the space was made with one.
    pub fn draw(&self, draft: &Draft, outer: Option<&Frame>) -> Value {
        self.draw_nth(draft, &[], outer, &mut |_, _, _| {})
    }

    /// The fields, as `pkg.Message.field`, whose text the rules spell out.
    pub fn spelt_out<'a>(&'a self, original: &'a Schema) -> impl Iterator<Item = String> + 'a {
        let fields = self
            .schema
            .messages
            .iter()
            .flat_map(|(name, shape)| shape.fields.iter().map(move |f| (name, f)));
        fields.filter_map(|(name, field)| {
            let was = &original.messages.get(name)?.field(&field.name)?;
            (was.shape == seffer_proto::Shape::Text && !was.dropped && field.shape != was.shape)
                .then(|| format!("{name}.{}", field.name))
        })
    }

    pub(crate) fn numbered(self, id: usize) -> Self {
        Self { id, ..self }
    }

    pub(crate) fn figures(&self) -> &[Figure] {
        &self.figures
    }

    /// `nth` tells apart the messages that one draft picks. `note` is told each figure's number,
    /// positions and value.
    pub(crate) fn draw_nth(
        &self,
        draft: &Draft,
        nth: &[usize],
        outer: Option<&Frame>,
        note: &mut dyn FnMut(usize, &[usize], &Scalar),
    ) -> Value {
        let mut positions = nth.to_vec();
        self.payload.build(&self.schema, &self.message, &self.layout, |figure, at| {
            positions.truncate(nth.len());
            positions.extend(at);
            let value = self.value(figure, &positions, nth.len(), draft, outer);
            note(figure, &positions, &value);
            value
        })
    }

    /// The first `skip` of the positions `at` are in no list.
    fn value(
        &self,
        figure: usize,
        at: &[usize],
        skip: usize,
        draft: &Draft,
        outer: Option<&Frame>,
    ) -> Scalar {
        let own = &self.figures[figure];
        let sibling = |variable: &Variable| {
            let Some(other) = self.figures.iter().position(|f| f.variable == *variable) else {
                return Scalar::Unset;
            };
            self.value(
                other,
                &at[..at.len().min(skip + variable.path.lists().count())],
                skip,
                draft,
                outer,
            )
        };
        let value = match (own.range(draft), outer) {
            (Range::Formula(expr), Some(frame)) => expr.evaluate(&frame.scope_at(&at[skip..])),
            (Range::Formula(expr), None) => expr.evaluate(&sibling),
            (range, _) => draft.pick(range, own.nature, self.id, figure, at),
        };
        // Dividing by zero must not make the largest message that there can be.
        let value = if value.number().is_finite() { value } else { Scalar::Number(0.0) };
        match own.nature {
            Nature::Elements => Scalar::Number(value.number().round().clamp(0.0, MAX_ELEMENTS)),
            Nature::Bytes => Scalar::Number(value.number().round().clamp(0.0, MAX_BYTES)),
            Nature::Letters => {
                draft.letters(value.number().clamp(0.0, MAX_BYTES) as usize, figure, at)
            }
            _ => value,
        }
    }
}

impl Figure {
    fn range(&self, draft: &Draft) -> &Range {
        self.wider.as_ref().filter(|_| draft.is_varied).unwrap_or(&self.range)
    }

    /// The least and the greatest value that exploring may give it, if it is a free number.
    pub(crate) fn bounds(&self) -> Option<(f64, f64)> {
        let Range::Between { min, max } = *self.wider.as_ref().unwrap_or(&self.range) else {
            return None;
        };
        (!matches!(self.nature, Nature::Identifier | Nature::Key | Nature::Letters))
            .then_some((min, self.reach.unwrap_or(max)))
    }

    fn is_length(&self) -> bool {
        self.variable.aspect == Aspect::Len
    }
}

impl Range {
    /// This value alone.
    pub fn fixed(value: Scalar) -> Self {
        Self::Choice(vec![(value, 1.0)])
    }

    /// Each of `values` equally often.
    pub fn evenly(values: impl IntoIterator<Item = Scalar>) -> Self {
        Self::Choice(values.into_iter().map(|value| (value, 1.0)).collect())
    }

    /// True with this chance.
    pub fn chance(chance: f64) -> Self {
        Self::Choice(vec![(Scalar::Bool(true), chance), (Scalar::Bool(false), 1.0 - chance)])
    }

    /// A value that is no figure of a message, such as a delay. A formula reads `frame`.
    pub fn draw(&self, draft: &Draft, frame: Option<&Frame>) -> Scalar {
        match (self, frame) {
            (Self::Formula(expr), Some(frame)) => expr.evaluate(frame),
            _ => draft.pick(self, Nature::Fraction, usize::MAX, 0, &[]),
        }
    }
}
