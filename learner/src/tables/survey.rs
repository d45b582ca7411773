//! Lists the figures that some recorded messages have.

use std::collections::BTreeSet;

use seffer_model::Expr;
use seffer_proto::{Aspect, Field, Label, Name, Path, Scalar, Schema, Shape, Value, Variable};

use super::naming::{is_personal_text, names_id, names_time};

/// Recursive types are followed through this many fields.
const MAX_DEPTH: usize = 6;
/// From so many figures on, a message is no longer followed into its own type.
const MAX_FIGURES: usize = 300;
/// Numbers that are mostly this large are ids or times since 1970, not amounts.
const HUGE: f64 = 1e12;

/// What a figure's values are.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Kind {
    Number,
    /// A number that names something: an id, a counter, a timestamp.
    Identifier,
    Flag,
    /// One of these names. None is listed if they tell who someone is.
    Category(Vec<Name>),
}

impl Kind {
    /// A value as this kind reads it, which is its default if unset.
    pub(crate) fn coerce(&self, scalar: Scalar) -> Scalar {
        match (self, scalar) {
            (Self::Number | Self::Identifier, integer @ Scalar::Integer(_)) => integer,
            (Self::Number | Self::Identifier, scalar) => Scalar::Number(scalar.number()),
            (Self::Flag, scalar) => Scalar::Bool(scalar.is_true()),
            (Self::Category(_), name @ Scalar::Category(_)) => name,
            (Self::Category(_), _) => Scalar::Category("".into()),
        }
    }
}

/// A variable that the messages set.
#[derive(Clone, Debug)]
pub(crate) struct Figure {
    pub(crate) variable: Variable,
    pub(crate) kind: Kind,
}

impl Figure {
    /// In how many last steps of its path `source` is named like this figure.
    pub(super) fn likeness(&self, source: &Expr) -> usize {
        let Expr::Variable(other) = source else { return 0 };
        let steps =
            self.variable.path.segments().iter().rev().zip(other.path.segments().iter().rev());
        let alike =
            other.aspect == self.variable.aspect && other.path.leaf() == self.variable.path.leaf();
        if alike { steps.take_while(|(ours, theirs)| ours == theirs).count() } else { 0 }
    }
}

/// What some messages of one type hold. A field that is never set or never sent is left out.
#[derive(Clone, Debug, Default)]
pub(crate) struct Survey {
    /// In the order in which the interpreter builds a message.
    pub(crate) figures: Vec<Figure>,
    pub(crate) lists: Vec<Path>,
    /// A request's field that keeps rising is a workload's sweep; a reply's is a counter.
    pub(super) of_replies: bool,
}

impl Survey {
    /// Surveys `messages` of the type `message`, whose paths start with `root`: nothing for a
    /// message itself, or the name of a call's reply.
    pub(crate) fn of<'a>(
        schema: &Schema,
        message: &str,
        root: &Path,
        messages: impl IntoIterator<Item = &'a Value>,
    ) -> Self {
        let mut survey = Self { of_replies: root.root().is_some(), ..Self::default() };
        let messages: Vec<_> = messages.into_iter().collect();
        survey.message(schema, message, root, &messages, &[]);
        survey
    }

    fn add(&mut self, path: &Path, aspect: Aspect, kind: Kind) {
        self.figures.push(Figure { variable: Variable::new(path.clone(), aspect), kind });
    }

    /// `around` has the types of the messages that these are inside of.
    fn message(
        &mut self,
        schema: &Schema,
        name: &str,
        path: &Path,
        values: &[&Value],
        around: &[&str],
    ) {
        let Some(shape) = schema.messages.get(name) else { return };
        let has_room = self.figures.len() < MAX_FIGURES && around.len() < MAX_DEPTH;
        if around.contains(&name) && !has_room {
            return;
        }
        let around = [around, &[name]].concat();
        let inside = |name: &str| -> Vec<&Value> {
            values.iter().filter_map(|value| value.as_message()?.field(name)).collect()
        };
        for oneof in shape.oneofs() {
            let cases = categories(&inside(oneof));
            if cases.iter().any(|case| !case.is_empty()) {
                self.add(&path.field(oneof.clone()), Aspect::Value, Kind::Category(cases));
            }
        }
        for field in shape.fields.iter().filter(|field| !field.dropped) {
            self.field(
                schema,
                field,
                &path.field(field.name.clone()),
                inside(&field.name),
                &around,
            );
        }
    }

    fn field(
        &mut self,
        schema: &Schema,
        field: &Field,
        path: &Path,
        mut values: Vec<&Value>,
        around: &[&str],
    ) {
        let mut path = path.clone();
        if field.label.is_list() {
            values =
                values.iter().filter_map(|v| v.as_list()).flat_map(|list| &list.items).collect();
            if values.is_empty() {
                return;
            }
            self.add(&path, Aspect::Len, Kind::Number);
            self.lists.push(path.clone());
            path = path.each();
        }
        values.retain(|value| !matches!(value, Value::Unset));
        if values.is_empty() {
            return;
        } else if field.label == Label::Optional && field.oneof.is_none() {
            self.add(&path, Aspect::Has, Kind::Flag);
        }
        let any = |aspect| values.iter().any(|value| !value.aspect(aspect).same(&Scalar::Unset));
        match &field.shape {
            Shape::Message(name) => self.message(schema, name, &path, &values, around),
            Shape::Text | Shape::Bytes if any(Aspect::Len) => {
                self.add(&path, Aspect::Len, Kind::Number)
            }
            _ if !any(Aspect::Value) => {}
            Shape::Bool => self.add(&path, Aspect::Value, Kind::Flag),
            Shape::Enum(_) | Shape::KeptText => {
                let mut names = categories(&values);
                let texts = names.iter().map(|name| &**name);
                if field.shape == Shape::KeptText && is_personal_text(&field.name, texts) {
                    names.clear();
                }
                self.add(&path, Aspect::Value, Kind::Category(names));
            }
            _ => {
                let numbers = values.iter().map(|value| value.aspect(Aspect::Value).number());
                let numbers = Vec::from_iter(numbers.filter(|number| number.is_finite()));
                let names_something =
                    is_identifier(field, &numbers) || (self.of_replies && is_counter(&numbers));
                self.add(
                    &path,
                    Aspect::Value,
                    if names_something { Kind::Identifier } else { Kind::Number },
                );
            }
        }
    }
}

fn categories(values: &[&Value]) -> Vec<Name> {
    let names = values.iter().filter_map(|value| match value {
        Value::Category(name) => Some(name),
        _ => None,
    });
    names.collect::<BTreeSet<_>>().into_iter().cloned().collect()
}

/// Whether values, in the order of the recording, take many steps and never come back.
fn is_counter(numbers: &[f64]) -> bool {
    let third = numbers.len() / 3;
    let early = numbers[..third].iter().copied().fold(f64::MIN, f64::max);
    let rises = numbers.windows(2).filter(|pair| pair[0] < pair[1]).count();
    rises >= 10 && third >= 10 && numbers[numbers.len() - third..].iter().all(|&late| late > early)
}

/// Whether a field with these values holds ids or times, not amounts.
pub(crate) fn is_identifier(field: &Field, numbers: &[f64]) -> bool {
    let sizes = || numbers.iter().map(|number| number.abs());
    let huge = 2 * sizes().filter(|&size| size >= HUGE).count() > numbers.len();
    // Seconds since 1970 are smaller, but all of a recording's lie close together.
    let (least, most) = (sizes().fold(f64::MAX, f64::min), sizes().fold(0.0, f64::max));
    let is_recent = (1e9..=most).contains(&least) && most < 1.05 * least;
    names_id(&field.name)
        || names_time(&field.name)
        || field.shape == Shape::Timestamp
        || huge
        || is_recent
}
