//! Characterisations: what is kept of a message.

use std::cell::Cell;

use serde::{Deserialize, Serialize};

use crate::{Aspect, Fingerprint, Name, Scalar, Segment, TextDigest, Variable};

/// The only field of a stream, which lists its messages.
pub const STREAM_FIELD: &str = "messages";
/// In a message with more fields than this, a search for a field starts at [`LAST_FOUND`].
const WIDE_MESSAGE_FIELDS: usize = 32;

thread_local! {
    /// Where a field of a wide message was last found. Readers go through the fields in order, or
    /// take one field from many messages, so the next match is usually here or just after.
    static LAST_FOUND: Cell<usize> = const { Cell::new(0) };
}

/// What is kept of one field. Unset differs from zero, and 64-bit integers stay exact.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Value {
    /// A field with presence that is not set. Other absent fields hold their default.
    Unset,
    /// A boolean.
    Bool(bool),
    /// A signed integer.
    Int(i64),
    /// An unsigned integer.
    Uint(u64),
    /// A float, or a timestamp or duration in seconds.
    Float(f64),
    /// An enum value's name, a oneof's case (empty for none), or text that is kept on purpose.
    Category(Name),
    /// The length in bytes of a string or bytes field that has no fingerprint.
    Length(u64),
    /// A short string or bytes value, whose content is not kept.
    Fingerprinted {
        /// The number of bytes, which is not 0.
        length: u64,
        /// Equal for equal contents.
        fingerprint: Fingerprint,
    },
    /// A message.
    Message(Message),
    /// A repeated field, a stream, or a map as its entries (messages of `key` and `value`).
    List(List),
}

/// The characterisation of a message.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Message {
    /// The encoded size, uncompressed and without gRPC's prefix. A stream sums its messages.
    pub size: u64,
    /// The kept fields in the schema's order, then each oneof's case under the oneof's name.
    ///
    /// An `Any` lists only the case that is set, because it has a case for every known type.
    pub fields: Vec<(Name, Value)>,
    /// Whether only the size is known, because there was no schema, the bytes did not decode or
    /// they exceeded a limit.
    pub opaque: bool,
}

/// The characterisation of a list: its first elements one by one, and totals of the others.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct List {
    /// The first elements, in order.
    pub items: Vec<Value>,
    /// The elements past the cap, if there are any.
    pub overflow: Option<Box<Overflow>>,
}

/// Totals of the elements that a [`List`] does not hold. Variables are relative to an element.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Overflow {
    /// How many elements there are.
    pub len: u64,
    /// The sum of each number and length.
    pub sums: Vec<(Variable, f64)>,
    /// How often each boolean and category took each value.
    pub counts: Vec<(Variable, Scalar, u64)>,
}

impl Value {
    /// The one value at `path[from..]` below this value, or `Unset` if nothing is there.
    ///
    /// `element` receives the path of each list on the way, and returns the index to take.
    pub fn descend(
        &self,
        path: &[Segment],
        from: usize,
        element: &impl Fn(&[Segment]) -> Option<usize>,
    ) -> &Value {
        let found = (from..path.len()).try_fold(self, |value, at| match (value, &path[at]) {
            (Self::Message(message), Segment::Field(name)) => message.field(name),
            (Self::List(list), Segment::Each) => list.items.get(element(&path[..at])?),
            _ => None,
        });
        found.unwrap_or(&Self::Unset)
    }

    /// Calls `found` with every value at `path`, and with its index in each list on the way.
    ///
    /// `enters` is asked before a field is read from a value, and can prune the search there. A
    /// field that is missing reads as `Unset`.
    pub fn for_each_at(
        &self,
        path: &[Segment],
        indices: &mut Vec<usize>,
        enters: &impl Fn(&Value) -> bool,
        found: &mut impl FnMut(&Value, &[usize]),
    ) {
        match (path, self) {
            ([], _) => found(self, indices),
            ([Segment::Field(name), rest @ ..], _) if enters(self) => {
                let field = self.as_message().and_then(|message| message.field(name));
                field.unwrap_or(&Self::Unset).for_each_at(rest, indices, enters, found);
            }
            ([Segment::Each, rest @ ..], Self::List(list)) => {
                for (index, item) in list.items.iter().enumerate() {
                    indices.push(index);
                    item.for_each_at(rest, indices, enters, found);
                    indices.pop();
                }
            }
            _ => {}
        }
    }

    /// Measures this value: `Aspect::Len` of a list is its number of elements, for example.
    ///
    /// The `Aspect::Value` of a string is its [fingerprint](Scalar::is_fingerprint). One that has
    /// none equals those that are as long and have none either.
    pub fn aspect(&self, aspect: Aspect) -> Scalar {
        match (aspect, self) {
            (Aspect::Has, _) => Scalar::Bool(!matches!(self, Self::Unset)),
            (Aspect::Len, Self::Length(length) | Self::Fingerprinted { length, .. }) => {
                Scalar::Number(*length as f64)
            }
            (Aspect::Len, Self::List(list)) => Scalar::Number(list.len() as f64),
            (Aspect::Len, Self::Category(text)) => Scalar::Number(text.len() as f64),
            (Aspect::Size, Self::Message(message)) => Scalar::Number(message.size as f64),
            (Aspect::Len | Aspect::Size, _) => Scalar::Number(0.0),
            (Aspect::Value, Self::Bool(flag)) => Scalar::Bool(*flag),
            (Aspect::Value, Self::Int(number)) => Scalar::from_integer((*number).into()),
            (Aspect::Value, Self::Uint(number)) => Scalar::from_integer((*number).into()),
            (Aspect::Value, Self::Float(number)) => Scalar::Number(*number),
            (Aspect::Value, Self::Category(name)) => Scalar::Category(name.clone()),
            (Aspect::Value, Self::Fingerprinted { fingerprint, .. }) => (*fingerprint).into(),
            (Aspect::Value, Self::Length(length @ 1..)) => Scalar::unknown_text(*length),
            (Aspect::Value, _) => Scalar::Unset,
        }
    }

    /// The string of `length` bytes that reads as `value`, which is a fingerprint or a surrogate
    /// for one. A value below 1 leaves its content unknown.
    pub fn text(length: u64, value: &Scalar) -> Self {
        let number = value.integer().and_then(|number| u64::try_from(number).ok());
        let fingerprint = number.filter(|number| *number > 0).map(Fingerprint::new);
        TextDigest { length, fingerprint }.into()
    }

    /// Whether any list within this value has an [`Overflow`].
    pub fn is_capped(&self) -> bool {
        match self {
            Self::List(list) => list.overflow.is_some() || list.items.iter().any(Self::is_capped),
            Self::Message(message) => message.fields.iter().any(|(_, field)| field.is_capped()),
            _ => false,
        }
    }

    /// The list, if this is one.
    pub fn as_list(&self) -> Option<&List> {
        if let Self::List(list) = self { Some(list) } else { None }
    }

    /// The message, if this is one.
    pub fn as_message(&self) -> Option<&Message> {
        if let Self::Message(message) = self { Some(message) } else { None }
    }
}

impl From<TextDigest> for Value {
    fn from(TextDigest { length, fingerprint }: TextDigest) -> Self {
        match fingerprint {
            Some(fingerprint) if length > 0 => Self::Fingerprinted { length, fingerprint },
            _ => Self::Length(length),
        }
    }
}

impl Message {
    /// A message of `size` encoded bytes with these fields.
    pub fn new(size: u64, fields: Vec<(Name, Value)>) -> Self {
        Self { size, fields, opaque: false }
    }

    /// A message of which only the size is known.
    pub fn opaque(size: u64) -> Self {
        Self { size, fields: Vec::new(), opaque: true }
    }

    /// The characterisation of a stream of these messages.
    pub(crate) fn stream(messages: Vec<Self>) -> Self {
        let size = messages.iter().map(|message| message.size).sum();
        let list = List::new(messages.into_iter().map(Value::Message).collect());
        Self::new(size, vec![(STREAM_FIELD.into(), Value::List(list))])
    }

    /// The field, or oneof's case, of this name.
    pub fn field(&self, name: &str) -> Option<&Value> {
        let len = self.fields.len();
        let is_named = |at: &usize| *self.fields[*at].0 == *name;
        if len <= WIDE_MESSAGE_FIELDS {
            return (0..len).find(is_named).map(|at| &self.fields[at].1);
        }
        let start = LAST_FOUND.get().min(len);
        let at = (start..len).chain(0..start).find(is_named)?;
        LAST_FOUND.set(at);
        Some(&self.fields[at].1)
    }
}

impl List {
    /// A list that holds all its elements.
    pub fn new(items: Vec<Value>) -> Self {
        Self { items, overflow: None }
    }

    /// The number of elements, held or not.
    pub fn len(&self) -> u64 {
        self.items.len() as u64 + self.overflow.as_ref().map_or(0, |rest| rest.len)
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}
