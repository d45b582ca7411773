//! Infers a schema from documents, by counting the kinds of values at each place.
//!
//! The most frequent kind decides a field's type, so a few odd values do not change it.
//!
//! ```text
//! values at one place          field
//! 1, 2, 2.5                    double
//! 1, 2, "n/a"                  optional int64, and the third value is unset
//! 1, [2, 3]                    repeated int64
//! {a: 1}, {a: 2, b: 3}         message {int64 a; optional int64 b;}
//! {<id>: 1}, {<id>: 2}         map<string, int64>
//! ```

use std::collections::HashMap;

use super::{Alias, ENTRY_KEY, ENTRY_VALUE, INNER_LIST, INNER_MAP, Key, Names, Node};
use crate::{Field, IntEncoding, Label, MessageShape, Name, Schema, Shape};

/// Further keys of one object count as data.
const MAX_FIELDS: usize = 1024;
/// Field numbers come from the hash of a name, so that the schemas of two traces agree. They lie
/// above the numbers that protobuf reserves.
const FIRST_NUMBER: u32 = 1 << 20;
const NUMBERS: u32 = 1 << 28;

/// What has been seen at one place of many documents.
#[derive(Clone, Debug, Default)]
pub struct Observed {
    /// How many values there were of each [`Kind`].
    counts: [u64; Kind::ALL.len()],
    nulls: u64,
    has_fraction: bool,
    /// The places in its objects, in the order in which they first appeared.
    fields: Vec<(FieldKey, Observed)>,
    positions: HashMap<FieldKey, usize>,
    /// The values in its objects whose keys are data.
    entries: Option<Box<Observed>>,
    /// The elements of its lists.
    elements: Option<Box<Observed>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum FieldKey {
    Name(Name),
    Word(Alias),
}

/// Among kinds that are equally frequent, the later one wins.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Flag,
    Number,
    Bytes,
    Text,
    Category,
    Object,
    List,
}

impl Kind {
    const ALL: [Self; 7] = [
        Self::Flag,
        Self::Number,
        Self::Bytes,
        Self::Text,
        Self::Category,
        Self::Object,
        Self::List,
    ];
}

impl Observed {
    /// Counts a value and all that it holds.
    pub fn add(&mut self, node: &Node) {
        let kind = match node {
            Node::Null => {
                self.nulls += 1;
                return;
            }
            Node::Flag(_) => Kind::Flag,
            Node::Integer(_) => Kind::Number,
            Node::Float(_) => {
                self.has_fraction = true;
                Kind::Number
            }
            Node::Text(_) => Kind::Text,
            Node::Bytes(_) => Kind::Bytes,
            Node::Category(_) => Kind::Category,
            Node::Object { entries, .. } => {
                for (key, value) in entries {
                    let key = match *key {
                        Key::Name(name) => Some(FieldKey::Name(name.into())),
                        Key::Word { alias, .. } => Some(FieldKey::Word(alias)),
                        Key::Data(_) => None,
                    };
                    self.place_of(key).add(value);
                }
                Kind::Object
            }
            Node::List { items, .. } => {
                let elements = self.elements.get_or_insert_default();
                for item in items {
                    elements.add(item);
                }
                Kind::List
            }
        };
        self.counts[kind as usize] += 1;
    }

    /// Adds what has been seen at another place.
    pub fn merge(&mut self, other: Self) {
        for (ours, theirs) in self.counts.iter_mut().zip(other.counts) {
            *ours += theirs;
        }
        self.nulls += other.nulls;
        self.has_fraction |= other.has_fraction;
        for (key, theirs) in other.fields {
            self.place_of(Some(key)).merge(theirs);
        }
        if let Some(theirs) = other.entries {
            self.place_of(None).merge(*theirs);
        }
        if let Some(theirs) = other.elements {
            self.elements.get_or_insert_default().merge(*theirs);
        }
    }

    /// Leaves the field at `path` out of the schema.
    pub fn forget(&mut self, path: &[&str]) {
        let [first, rest @ ..] = path else {
            *self = Self::default();
            return;
        };
        if let Some(&at) = self.positions.get(&FieldKey::Name((*first).into())) {
            self.fields[at].1.forget(rest);
        }
    }

    /// Adds the message type `name` for these documents to `schema`, with the types of its fields.
    pub fn declare(self, name: &str, names: &Names, schema: &mut Schema) {
        let mut declarer = Declarer { names, schema };
        declarer.message(name, self.with_names(names));
    }

    /// The place of the values with this key in its objects. Keys that are data share one.
    fn place_of(&mut self, key: Option<FieldKey>) -> &mut Self {
        let Some(key) = key else { return self.entries.get_or_insert_default() };
        if let Some(&at) = self.positions.get(&key) {
            return &mut self.fields[at].1;
        }
        if self.fields.len() >= MAX_FIELDS {
            return self.entries.get_or_insert_default();
        }
        self.positions.insert(key.clone(), self.fields.len());
        &mut self.fields.push_mut((key, Self::default())).1
    }

    /// Gives the words among its own keys their names. Those that have none are data.
    fn with_names(mut self, names: &Names) -> Self {
        self.positions.clear();
        for (key, place) in std::mem::take(&mut self.fields) {
            let key = match key {
                FieldKey::Word(alias) => names.get(&alias).cloned().map(FieldKey::Name),
                name => Some(name),
            };
            self.place_of(key).merge(place);
        }
        self
    }

    fn count(&self, kind: Kind) -> u64 {
        self.counts[kind as usize]
    }

    fn total(&self) -> u64 {
        self.counts.iter().sum::<u64>() + self.nulls
    }

    /// The most frequent kind, or none if there were only nulls.
    fn kind(&self) -> Option<Kind> {
        let seen = Kind::ALL.into_iter().filter(|kind| self.count(*kind) > 0);
        seen.max_by_key(|kind| self.count(*kind))
    }

    /// Whether most keys of its objects are data.
    fn is_map(&self) -> bool {
        let named: u64 = self.fields.iter().map(|(_, place)| place.total()).sum();
        self.entries.as_ref().is_some_and(|entries| entries.total() > named)
    }

    /// Whether its values are lists, or lists and single elements, as in `?id=1&id=2` and `?id=3`.
    fn is_list(&self) -> bool {
        let Some(elements) = &self.elements else { return false };
        let is_single = |kind| !matches!(kind, Some(Kind::Object | Kind::List));
        self.kind() == Some(Kind::List) || is_single(self.kind()) && is_single(elements.kind())
    }

    /// The elements of its lists, together with its single values.
    fn into_elements(mut self) -> Self {
        let mut elements = *self.elements.take().unwrap_or_default();
        for kind in [Kind::Flag, Kind::Number, Kind::Bytes, Kind::Text, Kind::Category] {
            elements.counts[kind as usize] += self.count(kind);
        }
        elements.has_fraction |= self.has_fraction;
        elements
    }

    /// All values in its objects, whatever their keys.
    fn into_values(self) -> Self {
        let mut values = *self.entries.unwrap_or_default();
        for (_, place) in self.fields {
            values.merge(place);
        }
        values
    }
}

impl Field {
    /// Whether it was inferred from documents, and not declared.
    pub fn is_inferred(&self) -> bool {
        (FIRST_NUMBER..FIRST_NUMBER + NUMBERS).contains(&self.number)
    }
}

struct Declarer<'a> {
    names: &'a Names,
    schema: &'a mut Schema,
}

impl Declarer<'_> {
    /// Declares the type of the objects at `place`, whose keys have their names.
    fn message(&mut self, type_name: &str, place: Observed) -> Shape {
        let objects = place.count(Kind::Object);
        let mut fields = Vec::new();
        for (key, inner) in place.fields {
            if let FieldKey::Name(name) = key {
                fields.extend(self.field(type_name, &name, inner, objects));
            }
        }
        self.insert(type_name, fields)
    }

    /// The field for the values at `place`, which lies in `objects` objects of the type `owner`.
    fn field(&mut self, owner: &str, name: &str, place: Observed, objects: u64) -> Option<Field> {
        let type_name = format!("{owner}.{name}");
        let place = place.with_names(self.names);
        let kind = place.kind()?;
        let (shape, label) = if place.is_list() {
            (self.element(&type_name, place.into_elements()), Label::Repeated)
        } else if kind == Kind::Object && place.is_map() {
            (self.entry(&type_name, place.into_values()), Label::Map)
        } else {
            let label = if place.count(kind) < objects { Label::Optional } else { Label::Single };
            (self.single(&type_name, kind, place), label)
        };
        let number = FIRST_NUMBER + crc32fast::hash(name.as_bytes()) % NUMBERS;
        Some(Field::new(name, number, shape, label))
    }

    fn element(&mut self, type_name: &str, place: Observed) -> Shape {
        let place = place.with_names(self.names);
        let inner_name = match place.kind() {
            // The lists were all empty, and any type serves to count their elements.
            None => return Shape::Bytes,
            Some(Kind::List) => INNER_LIST,
            Some(Kind::Object) if place.is_map() => INNER_MAP,
            Some(kind) => return self.single(type_name, kind, place),
        };
        let inner = self.field(type_name, inner_name, place, 0);
        self.insert(type_name, inner.into_iter().collect())
    }

    fn entry(&mut self, type_name: &str, values: Observed) -> Shape {
        let entries = values.total();
        let key = Field::new(ENTRY_KEY, 1, Shape::Text, Label::Single);
        let value = self.field(type_name, ENTRY_VALUE, values, entries);
        let value = value.map(|field| Field { number: 2, ..field });
        self.insert(type_name, [key].into_iter().chain(value).collect())
    }

    fn single(&mut self, type_name: &str, kind: Kind, place: Observed) -> Shape {
        match kind {
            Kind::Flag => Shape::Bool,
            Kind::Number if place.has_fraction => Shape::Double,
            Kind::Number => Shape::Int(IntEncoding::Int64),
            Kind::Bytes => Shape::Bytes,
            Kind::Text => Shape::Text,
            Kind::Category => Shape::KeptText,
            Kind::Object | Kind::List => self.message(type_name, place),
        }
    }

    fn insert(&mut self, type_name: &str, fields: Vec<Field>) -> Shape {
        let name = Name::from(type_name);
        self.schema.messages.insert(name.clone(), MessageShape { fields, attributes: true });
        Shape::Message(name)
    }
}
