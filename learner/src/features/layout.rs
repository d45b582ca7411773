//! Lists the variables that some recorded messages set, and classifies their values.

use std::collections::BTreeSet;

use seffer_model::Expr;
use seffer_proto::{
    Aspect, Field, Label, Name, Path, Scalar, Schema, Segment, Shape, Value, Variable,
};

use super::identifiers::SHORT;
use super::naming::{is_personal_text, names_id, names_time};

/// Recursive types are followed through this many fields.
const MAX_DEPTH: usize = 6;
/// Once there are this many variables, a message is no longer followed into its own type.
const MAX_VARIABLES: usize = 300;
/// Numbers that are mostly this large are ids or times since 1970, not amounts.
const HUGE: f64 = 1e12;

/// The type of a variable's values.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ValueKind {
    Number,
    /// A number that names something: an id, a counter, a timestamp. The
    /// [fingerprint](Scalar::is_fingerprint) of a string is one too, but has no order or distance.
    Identifier,
    Flag,
    /// One of these names. The list is empty if the names identify persons.
    Category(Vec<Name>),
}

impl ValueKind {
    /// Converts a value to this kind. An unset value becomes the default.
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

/// A variable that the messages set, with the type of its values.
#[derive(Clone, Debug)]
pub(crate) struct TypedVariable {
    pub(crate) variable: Variable,
    pub(crate) kind: ValueKind,
}

impl TypedVariable {
    /// How many final segments the path of `source` shares with this variable's.
    pub(crate) fn shared_suffix(&self, source: &Expr) -> usize {
        let Expr::Variable(other) = source else { return 0 };
        let own = &self.variable;
        if other.aspect != own.aspect || other.path.leaf() != own.path.leaf() {
            return 0;
        }
        let segments = own.path.segments().iter().rev().zip(other.path.segments().iter().rev());
        segments.take_while(|(ours, theirs)| ours == theirs).count()
    }
}

/// What some messages of one type hold. A field that is never set or never sent is left out.
#[derive(Clone, Debug, Default)]
pub(crate) struct MessageLayout {
    /// The variables, in the order in which the interpreter builds a message.
    pub(crate) variables: Vec<TypedVariable>,
    pub(crate) lists: Vec<Path>,
}

impl MessageLayout {
    /// The layout of `messages`, whose type is `message`. Its paths start with `root`, which is the
    /// name of a call's reply, or empty.
    pub(crate) fn of<'a>(
        schema: &Schema,
        message: &str,
        root: &Path,
        messages: impl IntoIterator<Item = &'a Value>,
    ) -> Self {
        let mut builder = LayoutBuilder {
            schema,
            is_reply: root.root().is_some(),
            around: Vec::new(),
            layout: Self::default(),
        };
        builder.message(message, root, &messages.into_iter().collect::<Vec<_>>());
        builder.layout
    }
}

struct LayoutBuilder<'s> {
    schema: &'s Schema,
    /// A rising field of a reply is a counter, while that of a request is a workload's sweep.
    is_reply: bool,
    /// The types of the messages around the current one.
    around: Vec<&'s str>,
    layout: MessageLayout,
}

impl<'s> LayoutBuilder<'s> {
    fn add(&mut self, path: &Path, aspect: Aspect, kind: ValueKind) {
        let variable = Variable::new(path.clone(), aspect);
        self.layout.variables.push(TypedVariable { variable, kind });
    }

    fn message(&mut self, name: &str, path: &Path, values: &[&Value]) {
        let Some((name, shape)) = self.schema.messages.get_key_value(name) else { return };
        let has_room = self.layout.variables.len() < MAX_VARIABLES && self.around.len() < MAX_DEPTH;
        if self.around.contains(&&**name) && !has_room {
            return;
        }
        self.around.push(name);
        let inside = |name: &str| -> Vec<&Value> {
            values.iter().filter_map(|value| value.as_message()?.field(name)).collect()
        };
        for oneof in shape.oneofs() {
            let cases = categories(&inside(oneof));
            if cases.iter().any(|case| !case.is_empty()) {
                self.add(&path.field(oneof.clone()), Aspect::Value, ValueKind::Category(cases));
            }
        }
        for field in shape.fields.iter().filter(|field| !field.dropped) {
            self.field(field, path.field(field.name.clone()), inside(&field.name));
        }
        self.around.pop();
    }

    fn field(&mut self, field: &Field, mut path: Path, mut values: Vec<&Value>) {
        if field.label.is_list() {
            values =
                values.iter().filter_map(|v| v.as_list()).flat_map(|list| &list.items).collect();
            if values.is_empty() {
                return;
            }
            self.add(&path, Aspect::Len, ValueKind::Number);
            self.layout.lists.push(path.clone());
            path = path.each();
        }
        values.retain(|value| !matches!(value, Value::Unset));
        if values.is_empty() {
            return;
        } else if field.label == Label::Optional && field.oneof.is_none() {
            self.add(&path, Aspect::Has, ValueKind::Flag);
        }
        let any = |aspect| {
            values.iter().any(|value| !value.aspect(aspect).loosely_equals(&Scalar::Unset))
        };
        match &field.shape {
            Shape::Message(name) => self.message(name, &path, &values),
            Shape::Text | Shape::Bytes if any(Aspect::Len) => {
                self.add(&path, Aspect::Len, ValueKind::Number);
                if mostly_have_fingerprints(&values) {
                    self.add(&path, Aspect::Value, ValueKind::Identifier);
                }
            }
            _ if !any(Aspect::Value) => {}
            Shape::Bool => self.add(&path, Aspect::Value, ValueKind::Flag),
            Shape::Enum(_) | Shape::KeptText => {
                let mut names = categories(&values);
                let texts = names.iter().map(|name| &**name);
                if field.shape == Shape::KeptText && is_personal_text(&field.name, texts) {
                    names.clear();
                }
                self.add(&path, Aspect::Value, ValueKind::Category(names));
            }
            _ => {
                let numbers = values.iter().map(|value| value.aspect(Aspect::Value).number());
                let numbers: Vec<f64> = numbers.filter(|number| number.is_finite()).collect();
                let is_id = is_identifier(field, &numbers) && !is_short_id(field, &numbers)
                    || (self.is_reply && is_counter(&numbers));
                let kind = if is_id { ValueKind::Identifier } else { ValueKind::Number };
                self.add(&path, Aspect::Value, kind);
            }
        }
    }
}

/// Whether most strings that are not empty have a fingerprint. The others are known by length.
fn mostly_have_fingerprints(values: &[&Value]) -> bool {
    let known = values.iter().filter(|value| matches!(value, Value::Fingerprinted { .. }));
    let unknown = values.iter().filter(|value| matches!(value, Value::Length(1..)));
    known.count() > unknown.count()
}

fn categories(values: &[&Value]) -> Vec<Name> {
    let names = values.iter().filter_map(|value| match value {
        Value::Category(name) => Some(name),
        _ => None,
    });
    names.collect::<BTreeSet<_>>().into_iter().cloned().collect()
}

/// Whether `numbers`, in the order of the recording, rise many times and never fall back.
fn is_counter(numbers: &[f64]) -> bool {
    let third = numbers.len() / 3;
    let early = numbers[..third].iter().copied().fold(f64::MIN, f64::max);
    let rises = numbers.windows(2).filter(|pair| pair[0] < pair[1]).count();
    rises >= 10 && third >= 10 && numbers[numbers.len() - third..].iter().all(|&late| late > early)
}

/// Whether a field holds ids that are so short that they may be ranks, as where the first hundred
/// are cached. Such an id may have thresholds, but is still never asked for by its value.
fn is_short_id(field: &Field, numbers: &[f64]) -> bool {
    names_id(&field.name)
        && numbers.iter().all(|number| number.abs() < SHORT as f64)
        && !is_counter(numbers)
}

/// Whether a field with these values holds ids or times, not amounts.
pub(crate) fn is_identifier(field: &Field, numbers: &[f64]) -> bool {
    let sizes = || numbers.iter().map(|number| number.abs());
    let huge = 2 * sizes().filter(|&size| size >= HUGE).count() > numbers.len();
    // Seconds since 1970 are smaller, but all of a recording's lie close together.
    let least = sizes().fold(f64::MAX, f64::min);
    let most = sizes().fold(0.0, f64::max);
    let is_recent = (1e9..=most).contains(&least) && most < 1.05 * least;
    names_id(&field.name)
        || names_time(&field.name)
        || field.shape == Shape::Timestamp
        || huge
        || is_recent
}

/// Whether `variable` is the number of elements of a list in a `message`, not the length of a text.
pub(crate) fn is_list_len(schema: &Schema, message: &str, variable: &Variable) -> bool {
    let segments = variable.path.segments();
    variable.aspect == Aspect::Len
        && segments.last() != Some(&Segment::Each)
        && schema.field_at(message, segments).is_some_and(|field| field.label.is_list())
}
