//! Turns attributes into the fields of a request and a reply, under a made-up schema. Each field
//! gets one type, whatever types the attribute has in single spans. An argument such as
//! `query.limit` is a field of a message of its own.

use std::collections::{BTreeMap, BTreeSet};

use seffer_proto::binary::WriteBinary;
use seffer_proto::count;
use seffer_proto::wire::code::{END, FIRST_FIELD};
use seffer_proto::{
    Field, IntEncoding, Label, MessageShape, MethodShape, Name, Schema, Shape, Side,
};
use seffer_trace::Problem;
use seffer_trace::file::stable_hash;

use crate::span::{Attribute, Span};

/// Field numbers come from the hash of a name, so that the schemas of two imports agree. They lie
/// above the numbers that protobuf reserves.
const FIRST_NUMBER: u32 = 1 << 20;
const NUMBERS: u64 = 1 << 28;
/// Callers choose the names of parameters, so further ones of a method are left out.
const MAX_ARGUMENTS: usize = 64;

#[derive(Clone, Copy, PartialEq)]
enum FieldType {
    Number,
    Flag,
    Text,
    Numbers,
    Lengths,
    /// A single string, by its length and fingerprint.
    Length,
}

#[derive(Default)]
pub(super) struct Fields {
    types: BTreeMap<Name, TypeCounts>,
    /// The attributes in the request and in the reply of each method.
    methods: BTreeMap<Name, [Vec<Member>; 2]>,
}

/// A field of a request or a reply.
enum Member {
    Attribute(Name),
    /// A message such as `query`, with the full names of the arguments in it.
    Arguments(Name, Vec<Name>),
}

/// How often one attribute had each type of value.
#[derive(Default)]
struct TypeCounts {
    numbers: u64,
    flags: u64,
    texts: u64,
    number_lists: u64,
    other_lists: u64,
    /// Whether it is an argument of HTTP, where one string is a list of one.
    is_argument: bool,
    has_wide: bool,
    /// Whether any of its numbers is not an `i64`, or not a `u64`.
    has_non_i64: bool,
    has_non_u64: bool,
}

impl Fields {
    pub(super) fn note(&mut self, span: &Span) {
        for (_, name, value) in &span.attributes {
            let counts = self.types.entry(name.clone()).or_default();
            counts.is_argument = name.contains('.');
            counts.add(value);
        }
    }

    /// The digest of one side of a call. Each attribute comes from the first of `spans` that has
    /// it.
    pub(super) fn digest<'a>(
        &mut self,
        method: &Name,
        side: Side,
        spans: impl Iterator<Item = &'a Span>,
    ) -> Vec<u8> {
        let fields = &mut self.methods.entry(method.clone()).or_default()[side as usize];
        let mut digest = Vec::new();
        let mut written = BTreeSet::new();
        for (own_side, name, value) in spans.flat_map(|span| &span.attributes) {
            if *own_side != side || !written.insert(name) {
                continue;
            }
            let counts = &self.types[name];
            let Some((group, _)) = name.split_once('.') else {
                let position = position_of(fields, name, || Member::Attribute(name.clone()));
                write((FIRST_FIELD + position) as u64, counts, value, &mut digest);
                continue;
            };
            // An attribute that the user has asked for keeps its name.
            let group = if self.types.contains_key(group) {
                format!("http_{group}")
            } else {
                group.to_owned()
            };
            let position =
                position_of(fields, &group, || Member::Arguments(group[..].into(), Vec::new()));
            let Member::Arguments(_, names) = &mut fields[position] else { continue };
            if !names.contains(name) && names.len() < MAX_ARGUMENTS {
                names.push(name.clone());
            }
            // Each argument comes in a message of its own, and a reader merges those.
            if let Some(inner) = names.iter().position(|known| known == name) {
                digest.varint((FIRST_FIELD + position) as u64);
                write((FIRST_FIELD + inner) as u64, counts, value, &mut digest);
                digest.varints(&[END as u64, 0]);
            }
        }
        digest
    }

    pub(super) fn problems(&self) -> impl Iterator<Item = Problem> {
        self.types.iter().filter_map(|(name, counts)| {
            Some(Problem::Other(format!("the attribute {name} {}", counts.warning()?)))
        })
    }

    pub(super) fn schema(&self) -> Schema {
        let mut schema = Schema::default();
        for (method, [request, reply]) in &self.methods {
            let [request, reply] = [("request", request), ("reply", reply)].map(|(side, names)| {
                let name = Name::from(format!("{method} {side}"));
                let fields =
                    names.iter().map(|member| self.declare(member, &name, &mut schema)).collect();
                schema.messages.insert(name.clone(), MessageShape { fields, attributes: true });
                name
            });
            schema.methods.insert(method.clone(), MethodShape { request, reply });
        }
        schema
    }

    /// The field for a `member` of the message `owner`. Adds its type to `schema`, if it has one.
    fn declare(&self, member: &Member, owner: &str, schema: &mut Schema) -> Field {
        let of_attribute = |name: &Name| {
            let own_name = name.split_once('.').map_or(&**name, |(_, own)| own);
            field(own_name, self.types[name].shape())
        };
        match member {
            Member::Attribute(name) => of_attribute(name),
            Member::Arguments(group, names) => {
                let fields = names.iter().map(of_attribute).collect();
                let type_name = Name::from(format!("{owner}.{group}"));
                schema
                    .messages
                    .insert(type_name.clone(), MessageShape { fields, attributes: true });
                field(group, (Shape::Message(type_name), Label::Optional))
            }
        }
    }
}

/// The position of the member `name`, which is added if it is new.
fn position_of(members: &mut Vec<Member>, name: &str, new: impl FnOnce() -> Member) -> usize {
    let is_named = |(Member::Attribute(own) | Member::Arguments(own, _)): &Member| **own == *name;
    members.iter().position(is_named).unwrap_or_else(|| {
        members.push(new());
        members.len() - 1
    })
}

impl TypeCounts {
    fn add(&mut self, value: &Attribute) {
        match value {
            Attribute::Number(_) => self.numbers += 1,
            Attribute::Flag(_) => self.flags += 1,
            Attribute::Text(_) => self.texts += 1,
            Attribute::Numbers(_) => self.number_lists += 1,
            Attribute::Texts(texts) if self.is_argument && texts.len() == 1 => self.texts += 1,
            Attribute::Texts(_) => self.other_lists += 1,
        }
        for number in value.numbers() {
            self.has_wide |= number.is_wide();
            self.has_non_i64 |= number.integer().is_none_or(|n| i64::try_from(n).is_err());
            self.has_non_u64 |= number.integer().is_none_or(|n| u64::try_from(n).is_err());
        }
    }

    /// Numbers are doubles, unless they are integers that a double would round.
    fn number_shape(&self) -> Shape {
        if self.has_wide && !self.has_non_i64 {
            Shape::Int(IntEncoding::Int64)
        } else if self.has_wide && !self.has_non_u64 {
            Shape::Int(IntEncoding::Uint64)
        } else {
            Shape::Double
        }
    }

    /// Among single values the majority decides, so that a few odd ones do not turn numbers into text.
    fn field_type(&self) -> FieldType {
        let Self { numbers, flags, texts, number_lists, other_lists, .. } = *self;
        let is_numbers = self.is_argument && number_lists > 0 && flags + texts + other_lists == 0;
        if is_numbers || numbers + flags + texts + other_lists == 0 {
            FieldType::Numbers
        } else if number_lists + other_lists > 0 {
            FieldType::Lengths
        } else if numbers > flags + texts {
            FieldType::Number
        } else if flags > numbers + texts {
            FieldType::Flag
        } else if self.is_argument {
            FieldType::Length
        } else {
            FieldType::Text
        }
    }

    fn warning(&self) -> Option<String> {
        let single_values = self.numbers + self.flags + self.texts;
        match (self.field_type(), single_values - self.numbers.max(self.flags)) {
            _ if self.is_argument => None,
            (FieldType::Lengths, _) if single_values > 0 => Some(
                "is a list in some spans only; in the others it counts as a list of one".into(),
            ),
            (FieldType::Number | FieldType::Flag, minority @ 1..) => {
                let spans = count(minority, "span");
                Some(format!("has another type than usual in {spans}, where it counts as absent"))
            }
            _ => None,
        }
    }

    fn shape(&self) -> (Shape, Label) {
        match self.field_type() {
            FieldType::Number => (self.number_shape(), Label::Optional),
            FieldType::Flag => (Shape::Bool, Label::Optional),
            FieldType::Text => (Shape::KeptText, Label::Optional),
            FieldType::Numbers => (self.number_shape(), Label::Repeated),
            FieldType::Lengths => (Shape::Text, Label::Repeated),
            FieldType::Length => (Shape::Text, Label::Optional),
        }
    }
}

fn field(name: &str, (shape, label): (Shape, Label)) -> Field {
    Field::new(name, FIRST_NUMBER + (stable_hash(name) % NUMBERS) as u32, shape, label)
}

/// Appends `value` to a digest, converted to the type of the field with this `code`.
fn write(code: u64, counts: &TypeCounts, value: &Attribute, digest: &mut Vec<u8>) {
    let text = || match value {
        Attribute::Number(number) => number.to_string(),
        Attribute::Flag(flag) => flag.to_string(),
        Attribute::Text(text) => text.to_string(),
        Attribute::Numbers(_) | Attribute::Texts(_) => String::new(),
    };
    match (counts.field_type(), value) {
        (FieldType::Number, Attribute::Number(_)) | (FieldType::Numbers, _) => {
            for number in value.numbers() {
                digest.varint(code);
                match (counts.number_shape(), number.integer()) {
                    (Shape::Int(IntEncoding::Int64), Some(integer)) => {
                        digest.signed(integer as i64)
                    }
                    (Shape::Int(_), Some(integer)) => digest.varint(integer as u64),
                    _ => digest.extend(number.double.to_le_bytes()),
                }
            }
        }
        (FieldType::Flag, Attribute::Flag(flag)) => digest.varints(&[code, (*flag).into()]),
        (FieldType::Number | FieldType::Flag, _) => {}
        (_, Attribute::Texts(all)) => {
            for text in all {
                digest.varint(code);
                text.write(digest);
            }
        }
        (_, Attribute::Numbers(all)) => {
            for number in all {
                digest.varints(&[code, number.to_string().len() as u64]);
            }
        }
        (FieldType::Lengths | FieldType::Length, _) => digest.varints(&[code, text().len() as u64]),
        _ => {
            digest.varint(code);
            digest.delimited(text().as_bytes());
        }
    }
}
