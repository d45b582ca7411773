//! The fields of a program's messages, with the values that they take.

use seffer_proto::{Label, List, Message, Name, Schema, Shape, Value};

use super::dice::Dice;

pub(super) const KINDS: [&str; 4] = ["TEXT", "IMAGE", "VIDEO", "AUDIO"];

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Field {
    pub(super) name: String,
    pub(super) domain: Domain,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Domain {
    /// From 0 to this.
    Number(u64),
    /// From 1 to so many bytes.
    Bytes(u64),
    Id,
    Flag,
    /// One of the first so many [`KINDS`].
    Kind(usize),
    /// As a field, it may be unset.
    Message(Vec<Field>),
    Oneof(Vec<Field>),
    List {
        most: u64,
        label: Label,
        element: Box<Domain>,
    },
    /// A list as long as the one in the field before.
    Beside(Box<Domain>),
}

pub(super) fn field(name: &str, domain: Domain) -> Field {
    Field { name: name.to_owned(), domain }
}

pub(super) fn list(most: u64, element: Domain) -> Domain {
    Domain::List { most, label: Label::Repeated, element: Box::new(element) }
}

pub(super) fn stream(most: u64, message: Vec<Field>) -> Field {
    let element = Box::new(Domain::Message(message));
    field("messages", Domain::List { most, label: Label::Stream, element })
}

/// The fields of a request from outside.
pub(super) fn request(dice: &mut Dice) -> Vec<Field> {
    if dice.chance(0.08) {
        return vec![stream(dice.within(4..=12), item(dice))];
    }
    let bytes = |dice: &mut Dice| Domain::Bytes(dice.one_of([300, 4000, 60_000]));
    let entry = vec![field("key", Domain::Bytes(20)), field("value", bytes(dice))];
    let labels =
        Domain::List { most: 6, label: Label::Map, element: Domain::Message(entry).into() };
    let sources = [("inline", bytes(dice)), ("url", Domain::Bytes(80)), ("blob_id", Domain::Id)];
    let kinds = Domain::Beside(Box::new(Domain::Kind(dice.within(2..=3) as usize)));
    let files = field("files", list(dice.one_of([5, 8, 40]), bytes(dice)));
    let depth = vec![field("depth", Domain::Number(dice.within(3..=6)))];
    let optional = [
        (0.5, vec![field("limit", Domain::Number(dice.one_of([30, 100, 2000])))]),
        (0.5, vec![field("data", bytes(dice))]),
        (0.4, vec![field("user_id", Domain::Id)]),
        (0.6, vec![field("urgent", Domain::Flag)]),
        (0.5, vec![field("format", Domain::Kind(dice.within(2..=4) as usize))]),
        (0.3, vec![field("filter", Domain::Message(depth))]),
        (0.3, vec![field("source", Domain::Oneof(sources.map(|(n, d)| field(n, d)).into()))]),
        (0.6, vec![field("items", list(dice.within(4..=10), Domain::Message(item(dice))))]),
        (0.2, vec![field("labels", labels)]),
        (0.5, if dice.chance(0.5) { vec![files, field("types", kinds)] } else { vec![files] }),
    ];
    let mut fields = vec![field("copies", Domain::Number(dice.within(4..=10)))];
    for (chance, more) in optional {
        fields.extend(more.into_iter().filter({
            let is_there = dice.chance(chance);
            move |_| is_there
        }));
    }
    fields
}

fn item(dice: &mut Dice) -> Vec<Field> {
    let optional = [
        (0.7, field("id", Domain::Id)),
        (0.5, field("quantity", Domain::Number(dice.one_of([3, 5, 50])))),
        (0.5, field("fresh", Domain::Flag)),
        (0.4, field("kind", Domain::Kind(3))),
        (0.3, field("parts", list(3, Domain::Bytes(900)))),
    ];
    let chosen = optional.into_iter().filter(|(chance, _)| dice.chance(*chance));
    [field("body", Domain::Bytes(2000))].into_iter().chain(chosen.map(|(_, f)| f)).collect()
}

impl Domain {
    /// The variables that make up a value at `path`, outer ones first.
    pub(super) fn figures(&self, path: &str) -> Vec<String> {
        match self {
            Self::Bytes(_) => vec![format!("len({path})")],
            Self::Message(fields) => fields
                .iter()
                .flat_map(|f| f.domain.figures(&format!("{path}.{}", f.name)))
                .collect(),
            Self::List { element, .. } | Self::Beside(element) => {
                [vec![format!("len({path})")], element.figures(&format!("{path}[]"))].concat()
            }
            _ => vec![path.to_owned()],
        }
    }
}

/// A message of the type `name`. Only its own numbers and lengths grow with `scale`.
pub(super) fn draw(
    schema: &Schema,
    name: &str,
    fields: &[Field],
    dice: &mut Dice,
    scale: u64,
) -> Value {
    let (mut values, mut cases): (Vec<(Name, Value)>, _) = Default::default();
    let mut length = 0;
    for Field { name: own, domain } in fields {
        let single = |field: &str, domain: &Domain, dice: &mut Dice, scale| {
            let shape = schema.messages.get(name).and_then(|shape| shape.field(field));
            match (domain, shape.map(|field| &field.shape)) {
                (Domain::Message(inner), Some(Shape::Message(name))) => {
                    draw(schema, name, inner, dice, scale)
                }
                _ => scalar(domain, dice, scale),
            }
        };
        let value = match domain {
            Domain::Oneof(options) => {
                let taken = dice.pick(options).map_or("", |case| &case.name);
                for Field { name, domain } in options {
                    let value = (name == taken).then(|| scalar(domain, dice, scale));
                    values.push((name.as_str().into(), value.unwrap_or(Value::Unset)));
                }
                Vec::push(&mut cases, (own.as_str().into(), Value::Category(taken.into())));
                continue;
            }
            Domain::List { element, .. } | Domain::Beside(element) => {
                if let Domain::List { most, .. } = domain {
                    length = dice.within(0..=most * scale);
                }
                Value::List(List::new((0..length).map(|_| single(own, element, dice, 1)).collect()))
            }
            Domain::Message(_) if dice.chance(0.4) => Value::Unset,
            _ => single(own, domain, dice, scale),
        };
        values.push((own.as_str().into(), value));
    }
    let size = schema.encoded_size(name, &values);
    values.append(&mut cases);
    Value::Message(Message::new(size, values))
}

fn scalar(domain: &Domain, dice: &mut Dice, scale: u64) -> Value {
    match domain {
        Domain::Number(most) => Value::Int(dice.within(0..=most * scale) as i64),
        Domain::Bytes(most) => Value::Length(dice.within(1..=most * scale)),
        Domain::Id => Value::Int(dice.within(1 << 40..=1 << 52) as i64),
        Domain::Flag => Value::Bool(dice.chance(0.4)),
        Domain::Kind(count) => {
            Value::Category(KINDS[dice.within(0..=*count as u64 - 1) as usize].into())
        }
        _ => Value::Unset,
    }
}
