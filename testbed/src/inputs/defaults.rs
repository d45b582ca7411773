//! Lists the variables of a message type, each with a default range that suits its field.

use seffer_proto::IntEncoding::{Fixed64, Int64, Sfixed64, Sint64, Uint64};
use seffer_proto::{Aspect, Field, Label, Name, Path, Scalar, Schema, Shape, Variable};

use super::Range::{self, Between};
use super::VariableKind::{self, *};
use super::VariableSpec;

/// Fields that no rule names are left out beyond this depth, and after this many variables.
const MAX_DEPTH: usize = 5;
const MAX_VARIABLES: usize = 400;
/// Even required fields end at this depth, because they may require each other without end.
const MAX_REQUIRED_DEPTH: usize = 16;

struct SchemaWalker<'a> {
    schema: &'a Schema,
    rules: &'a [(Variable, Range)],
    /// The types of the messages around the current field.
    enclosing: Vec<&'a str>,
    variables: Vec<VariableSpec>,
}

/// Outer variables come first. A field on the path to a variable of the `rules` is always set.
pub(super) fn variables(
    schema: &Schema,
    message: &str,
    rules: &[(Variable, Range)],
) -> Vec<VariableSpec> {
    let mut walker = SchemaWalker { schema, rules, enclosing: Vec::new(), variables: Vec::new() };
    walker.message(message, &Path::default(), false);
    walker.variables
}

impl VariableSpec {
    pub(super) fn new(path: &Path, kind: VariableKind, range: Range) -> Self {
        let aspect = match kind {
            ListLength | ByteLength => Aspect::Len,
            Presence => Aspect::Has,
            _ => Aspect::Value,
        };
        let variable = Variable::new(path.clone(), aspect);
        Self { variable, kind, range, explored_range: None, limit: None }
    }

    fn explored(self, range: Range, limit: Option<f64>) -> Self {
        Self { explored_range: Some(range), limit, ..self }
    }
}

impl<'a> SchemaWalker<'a> {
    /// Whether a rule names the field at `path`, or something inside it.
    fn is_named(&self, path: &Path) -> bool {
        self.rules.iter().any(|(variable, _)| variable.path.segments().starts_with(path.segments()))
    }

    fn is_included(&self, field: &Field, path: &Path) -> bool {
        let depth = self.enclosing.len();
        let is_endless = matches!(&field.shape, Shape::Message(name)
            if self.enclosing.contains(&&**name) || &**name == "google.protobuf.Any");
        self.is_named(path)
            || field.required && depth < MAX_REQUIRED_DEPTH
            || !is_endless && depth <= MAX_DEPTH && self.variables.len() < MAX_VARIABLES
    }

    fn message(&mut self, name: &'a str, path: &Path, is_map_entry: bool) {
        let Some(shape) = self.schema.messages.get(name) else { return };
        self.enclosing.push(name);
        let path_of = |field: &Field| path.field(field.name.clone());
        let fields = shape.fields.iter().filter(|field| self.is_included(field, &path_of(field)));
        let fields: Vec<_> = fields.collect();
        for oneof in shape.oneofs() {
            let mut cases = fields.clone();
            cases.retain(|case| case.oneof.as_ref() == Some(oneof));
            if cases.iter().any(|case| self.is_named(&path_of(case))) {
                cases.retain(|case| self.is_named(&path_of(case)));
            }
            let cases = Range::evenly(cases.iter().map(|case| Scalar::Category(case.name.clone())));
            self.variables.push(VariableSpec::new(&path.field(oneof.clone()), Categorical, cases));
        }
        for field in fields {
            if is_map_entry && field.number == 1 {
                self.variables.push(map_key(field, &path_of(field)));
            } else {
                self.field(field, &path_of(field));
            }
        }
        self.enclosing.pop();
    }

    fn field(&mut self, field: &'a Field, path: &Path) {
        if field.label.is_list() {
            let (max, limit) = if self.has_bool_keys(field) {
                (2.0, None)
            } else if path.lists().next().is_some() {
                (2.0, Some(20.0))
            } else {
                (6.0, Some(300.0))
            };
            let length = VariableSpec::new(path, ListLength, Between(1.0, max));
            self.variables.push(length.explored(Between(0.0, max), limit));
            return self.value(field, &path.each());
        }
        if field.label == Label::Optional && field.oneof.is_none() {
            let mut presence = VariableSpec::new(path, Presence, Range::chance(1.0));
            if !field.required && !self.is_named(path) {
                presence = presence.explored(Range::chance(0.8), None);
            }
            self.variables.push(presence);
        }
        self.value(field, path);
    }

    fn has_bool_keys(&self, field: &Field) -> bool {
        let Shape::Message(entry) = &field.shape else { return false };
        let key = self.schema.messages.get(entry).and_then(|entry| entry.fields.first());
        field.label == Label::Map && key.is_some_and(|key| key.shape == Shape::Bool)
    }

    fn value(&mut self, field: &'a Field, path: &Path) {
        let words: Vec<String> = field.name.split('_').map(str::to_lowercase).collect();
        let last = words.last().map_or("", String::as_str);
        let is_id = ["id", "ids"].contains(&last) || field.name.ends_with("Id");
        let is_paged = words.iter().any(|word| ["page", "next", "continuation"].contains(&&**word));
        let is_cursor = last == "cursor" || last == "token" && is_paged;
        let spec = |kind, range| VariableSpec::new(path, kind, range);
        // Exploring draws from zero, up to `explored_max` at first and up to `limit` later.
        let amount = |kind, range, explored_max, limit| {
            spec(kind, range).explored(Between(0.0, explored_max), Some(limit))
        };
        let spec = match &field.shape {
            Shape::Message(name) => return self.message(name, path, field.label == Label::Map),
            Shape::Bool => spec(Categorical, Range::chance(0.5)),
            Shape::Enum(name) => spec(Categorical, self.enum_values(name)),
            Shape::KeptText => spec(RandomText, Between(4.0, 12.0)),
            // A made-up cursor is invalid in a request, and asks for endless pages in a reply.
            Shape::Text | Shape::Bytes if is_cursor => {
                let empty = spec(ByteLength, Range::evenly([Scalar::Number(0.0)]));
                empty.explored(Range::evenly([0.0, 16.0].map(Scalar::Number)), None)
            }
            Shape::Text => amount(ByteLength, Between(8.0, 32.0), 32.0, 4096.0),
            Shape::Bytes => amount(ByteLength, Between(16.0, 1024.0), 4096.0, 1e6),
            Shape::Int(Fixed64 | Sfixed64) => spec(Identifier, identifiers(52)),
            Shape::Int(Int64 | Uint64 | Sint64) if is_id => spec(Identifier, identifiers(52)),
            Shape::Int(_) if is_id => spec(Identifier, identifiers(31)),
            Shape::Int(_) => amount(Integer, Between(1.0, 20.0), 20.0, 1000.0),
            Shape::Timestamp => spec(Identifier, Between(1.7e9, 1.8e9)),
            Shape::Duration => spec(Real, Between(0.1, 10.0)),
            Shape::Float | Shape::Double => amount(Real, Between(0.0, 1.0), 1.0, 1000.0),
        };
        self.variables.push(spec);
    }

    /// All values of an enum, except a first one that only says that none was chosen.
    fn enum_values(&self, name: &Name) -> Range {
        let mut values = self.schema.enums.get(name).map_or(&[][..], |shape| &shape.values);
        if values.len() > 1 && values[0].0.ends_with("UNSPECIFIED") {
            values = &values[1..];
        }
        Range::evenly(values.iter().map(|(value, _)| Scalar::Category(value.clone())))
    }
}

fn map_key(field: &Field, path: &Path) -> VariableSpec {
    match field.shape {
        Shape::Text | Shape::Bytes => VariableSpec::new(path, ByteLength, Between(8.0, 16.0)),
        Shape::KeptText => VariableSpec::new(path, RandomText, Between(8.0, 16.0)),
        Shape::Bool => VariableSpec::new(path, MapKey, Between(0.0, 1.0)),
        _ => VariableSpec::new(path, MapKey, Between(0.0, 1000.0)),
    }
}

/// Large numbers that fit into `bits`.
fn identifiers(bits: u32) -> Range {
    Between((1u64 << (bits - 8)) as f64, ((1u64 << bits) - 1) as f64)
}
