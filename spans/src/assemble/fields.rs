//! Turns attributes into the fields of a request and a reply, under a made-up schema. Each field
//! gets one type, whatever types the attribute has in single spans.

use std::collections::{BTreeMap, BTreeSet};

use seffer_proto::binary::WriteBinary;
use seffer_proto::count;
use seffer_proto::wire::code::FIRST_FIELD;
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

#[derive(Clone, Copy, PartialEq)]
enum FieldType {
    Number,
    Flag,
    Text,
    Numbers,
    Lengths,
}

#[derive(Default)]
pub(super) struct Fields {
    types: BTreeMap<Name, TypeCounts>,
    /// The attributes in the request and in the reply of each method.
    methods: BTreeMap<Name, [Vec<Name>; 2]>,
}

/// How often one attribute had each type of value.
#[derive(Default)]
struct TypeCounts {
    numbers: u64,
    flags: u64,
    texts: u64,
    number_lists: u64,
    other_lists: u64,
    has_wide: bool,
    /// Whether any of its numbers is not an `i64`, or not a `u64`.
    has_non_i64: bool,
    has_non_u64: bool,
}

impl Fields {
    pub(super) fn note(&mut self, span: &Span) {
        for (_, name, value) in &span.attributes {
            self.types.entry(name.clone()).or_default().add(value);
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
            let position = fields.iter().position(|known| known == name).unwrap_or_else(|| {
                fields.push(name.clone());
                fields.len() - 1
            });
            write((FIRST_FIELD + position) as u64, &self.types[name], value, &mut digest);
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
                let fields = names.iter().map(|name| field(name, &self.types[name])).collect();
                let name = Name::from(format!("{method} {side}"));
                schema.messages.insert(name.clone(), MessageShape { fields, attributes: true });
                name
            });
            schema.methods.insert(method.clone(), MethodShape { request, reply });
        }
        schema
    }
}

impl TypeCounts {
    fn add(&mut self, value: &Attribute) {
        match value {
            Attribute::Number(_) => self.numbers += 1,
            Attribute::Flag(_) => self.flags += 1,
            Attribute::Text(_) => self.texts += 1,
            Attribute::Numbers(_) => self.number_lists += 1,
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
        if numbers + flags + texts + other_lists == 0 {
            FieldType::Numbers
        } else if number_lists + other_lists > 0 {
            FieldType::Lengths
        } else if numbers > flags + texts {
            FieldType::Number
        } else if flags > numbers + texts {
            FieldType::Flag
        } else {
            FieldType::Text
        }
    }

    fn warning(&self) -> Option<String> {
        let single_values = self.numbers + self.flags + self.texts;
        match (self.field_type(), single_values - self.numbers.max(self.flags)) {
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
}

fn field(name: &str, counts: &TypeCounts) -> Field {
    let (shape, label) = match counts.field_type() {
        FieldType::Number => (counts.number_shape(), Label::Optional),
        FieldType::Flag => (Shape::Bool, Label::Optional),
        FieldType::Text => (Shape::KeptText, Label::Optional),
        FieldType::Numbers => (counts.number_shape(), Label::Repeated),
        FieldType::Lengths => (Shape::Text, Label::Repeated),
    };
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
        (FieldType::Number, Attribute::Number(_)) | (FieldType::Numbers, Attribute::Numbers(_)) => {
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
        (FieldType::Lengths, _) => digest.varints(&[code, text().len() as u64]),
        _ => {
            digest.varint(code);
            digest.delimited(text().as_bytes());
        }
    }
}
