//! Attributes as the fields of a request and a reply.

use std::collections::{BTreeMap, BTreeSet};

use crate::batch::run_of;
use crate::join::count;
use crate::{Attribute, Number, Side, Span};
use seffer_proto::binary::Output;
use seffer_proto::wire::code::FIRST_FIELD;
use seffer_proto::{Field, IntEncoding, Label, MessageShape, MethodShape, Name, Schema, Shape};

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Number,
    Flag,
    Text,
    Numbers,
    Lengths,
}

#[derive(Default)]
pub(super) struct Fields {
    /// How often each attribute had each kind of value.
    kinds: BTreeMap<Name, Counts>,
    /// By method, the attributes of its request and of its reply.
    methods: BTreeMap<Name, [Vec<Name>; 2]>,
}

#[derive(Default)]
struct Counts {
    /// In the order of [`Kind`].
    kinds: [u64; 5],
    has_wide: bool,
    /// Whether any of its numbers does not fit an `i64`, and a `u64`.
    misfits: [bool; 2],
}

impl Fields {
    pub(super) fn note(&mut self, span: &Span) {
        for (_, name, value) in &span.attributes {
            self.kinds.entry(name.clone()).or_default().add(value);
        }
    }

    /// The digest of one side of a call, with each attribute from the first of `spans` that has it.
    pub(super) fn digest<'a>(
        &mut self,
        method: &Name,
        side: Side,
        spans: impl Iterator<Item = &'a Span>,
    ) -> Vec<u8> {
        let fields =
            &mut self.methods.entry(method.clone()).or_default()[usize::from(side == Side::Reply)];
        let (mut digest, mut written) = (Vec::new(), BTreeSet::new());
        let attributes = spans.flat_map(|span| &span.attributes);
        for (_, name, value) in
            attributes.filter(|(of, name, _)| *of == side && written.insert(name))
        {
            let position = fields.iter().position(|known| known == name).unwrap_or_else(|| {
                fields.push(name.clone());
                fields.len() - 1
            });
            write((FIRST_FIELD + position) as u64, &self.kinds[name], value, &mut digest);
        }
        digest
    }

    pub(super) fn into_schema(self, problems: &mut Vec<String>) -> Schema {
        problems.extend(self.kinds.iter().filter_map(|(name, counts)| {
            Some(format!("the attribute {name} {}", counts.doubt()?))
        }));
        let mut schema = Schema::default();
        for (method, [request, reply]) in &self.methods {
            let [request, reply] = [("request", request), ("reply", reply)].map(|(side, names)| {
                let fields = names.iter().map(|name| field(name, &self.kinds[name])).collect();
                let name = Name::from(format!("{method} {side}"));
                schema.messages.insert(name.clone(), MessageShape { fields, attributes: true });
                name
            });
            schema.methods.insert(method.clone(), MethodShape { request, reply });
        }
        schema
    }
}

impl Counts {
    fn add(&mut self, value: &Attribute) {
        self.kinds[Kind::of(value) as usize] += 1;
        for number in value.numbers() {
            self.has_wide |= number.is_wide();
            self.misfits[0] |= number.integer().is_none_or(|n| i64::try_from(n).is_err());
            self.misfits[1] |= number.integer().is_none_or(|n| u64::try_from(n).is_err());
        }
    }

    /// Numbers are doubles, unless they are integers that a double would round.
    fn number_shape(&self) -> Shape {
        match self.misfits {
            [false, _] if self.has_wide => Shape::Int(IntEncoding::Int64),
            [_, false] if self.has_wide => Shape::Int(IntEncoding::Uint64),
            _ => Shape::Double,
        }
    }

    /// A few stray values do not make a category of a number.
    fn kind(&self) -> Kind {
        match self.kinds {
            [0, 0, 0, _, 0] => Kind::Numbers,
            [.., numbers, lengths] if numbers + lengths > 0 => Kind::Lengths,
            [numbers, flags, texts, ..] if numbers > flags + texts => Kind::Number,
            [numbers, flags, texts, ..] if flags > numbers + texts => Kind::Flag,
            _ => Kind::Text,
        }
    }

    fn doubt(&self) -> Option<String> {
        let (kind, single) = (self.kind(), self.kinds[..3].iter().sum::<u64>());
        let strays = count(single.saturating_sub(self.kinds[kind as usize]), "span");
        match kind {
            Kind::Lengths if single > 0 => Some(
                "is a list in some spans only; in the others it counts as a list of one".into(),
            ),
            Kind::Number | Kind::Flag if single > self.kinds[kind as usize] => {
                Some(format!("has another type than usual in {strays}, where it counts as absent"))
            }
            _ => None,
        }
    }
}

impl Kind {
    fn of(value: &Attribute) -> Self {
        match value {
            Attribute::Number(_) => Self::Number,
            Attribute::Flag(_) => Self::Flag,
            Attribute::Text(_) => Self::Text,
            Attribute::Numbers(_) => Self::Numbers,
            Attribute::Lengths(_) => Self::Lengths,
        }
    }
    fn is_list(self) -> bool {
        matches!(self, Self::Numbers | Self::Lengths)
    }
}

fn field(name: &str, counts: &Counts) -> Field {
    let kind = counts.kind();
    let shape = match kind {
        Kind::Number | Kind::Numbers => counts.number_shape(),
        Kind::Flag => Shape::Bool,
        Kind::Text => Shape::KeptText,
        Kind::Lengths => Shape::Text,
    };
    // From the name, so that the schemas of two imports agree. It is above the reserved numbers.
    let number = (1 << 20) + (run_of(name) % (1 << 28)) as u32;
    Field::new(name, number, shape, if kind.is_list() { Label::Repeated } else { Label::Optional })
}

fn write(code: u64, counts: &Counts, value: &Attribute, digest: &mut Vec<u8>) {
    let text = || match value {
        Attribute::Number(number) => number.to_string(),
        Attribute::Flag(flag) => flag.to_string(),
        Attribute::Text(text) => text.to_string(),
        Attribute::Numbers(_) | Attribute::Lengths(_) => String::new(),
    };
    let mut number = |number: &Number| {
        digest.varint(code);
        match (counts.number_shape(), number.integer()) {
            (Shape::Int(IntEncoding::Int64), Some(integer)) => digest.signed(integer as i64),
            (Shape::Int(_), Some(integer)) => digest.varint(integer as u64),
            _ => digest.extend(number.double.to_le_bytes()),
        }
    };
    match (counts.kind(), value) {
        (Kind::Number, Attribute::Number(one)) => number(one),
        (Kind::Numbers, Attribute::Numbers(all)) => all.iter().for_each(number),
        (Kind::Flag, Attribute::Flag(flag)) => digest.varints(&[code, (*flag).into()]),
        (Kind::Number | Kind::Flag, _) => {}
        (_, Attribute::Lengths(all)) => {
            all.iter().for_each(|length| digest.varints(&[code, *length]))
        }
        (_, Attribute::Numbers(all)) => {
            all.iter().for_each(|number| digest.varints(&[code, number.to_string().len() as u64]));
        }
        (Kind::Lengths, _) => digest.varints(&[code, text().len() as u64]),
        _ => {
            digest.varint(code);
            digest.delimited(text().as_bytes());
        }
    }
}
