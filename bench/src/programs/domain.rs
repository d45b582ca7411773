//! The fields of a program's messages, with the values that they take.

use seffer_proto::{Label, List, Message, Name, Schema, Shape, Value};

use super::random::Random;

pub(super) const ENUM_VALUES: [&str; 4] = ["TEXT", "IMAGE", "VIDEO", "AUDIO"];

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Field {
    pub(super) name: String,
    pub(super) domain: Domain,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Domain {
    /// A number from 0 to this one.
    Number(u64),
    /// A bytes field with a length from 1 to this.
    Bytes(u64),
    Id,
    /// An id that other elements of its list may have too.
    Key,
    Flag,
    /// An enum with this many of the [`ENUM_VALUES`].
    Enum(usize),
    /// A message, which may be unset if it is a field.
    Message(Vec<Field>),
    Oneof(Vec<Field>),
    List {
        most: u64,
        label: Label,
        element: Box<Domain>,
    },
    /// A list that is as long as the list in the field before it.
    Parallel(Box<Domain>),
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

/// Draws the fields of the entry operation's request. Each optional one comes with its chance.
pub(super) fn request(random: &mut Random) -> Vec<Field> {
    if random.chance(0.08) {
        return vec![stream(random.within(4..=12), item(random))];
    }
    let bytes = |random: &mut Random| Domain::Bytes(random.one_of([300, 4000, 60_000]));
    let entry = vec![field("key", Domain::Bytes(20)), field("value", bytes(random))];
    let labels =
        Domain::List { most: 6, label: Label::Map, element: Domain::Message(entry).into() };
    let sources = [("inline", bytes(random)), ("url", Domain::Bytes(80)), ("blob_id", Domain::Id)];
    let kinds = Domain::Parallel(Box::new(Domain::Enum(random.within(2..=3) as usize)));
    let files = field("files", list(random.one_of([5, 8, 40]), bytes(random)));
    let depth = vec![field("depth", Domain::Number(random.within(3..=6)))];
    let optional = [
        (0.5, vec![field("limit", Domain::Number(random.one_of([30, 100, 2000])))]),
        (0.5, vec![field("data", bytes(random))]),
        (0.4, vec![field("user_id", Domain::Id)]),
        (0.6, vec![field("urgent", Domain::Flag)]),
        (0.5, vec![field("format", Domain::Enum(random.within(2..=4) as usize))]),
        (0.3, vec![field("filter", Domain::Message(depth))]),
        (0.3, vec![field("source", Domain::Oneof(sources.map(|(n, d)| field(n, d)).into()))]),
        (0.6, vec![field("items", list(random.within(4..=10), Domain::Message(item(random))))]),
        (0.2, vec![field("labels", labels)]),
        (0.5, if random.chance(0.5) { vec![files, field("types", kinds)] } else { vec![files] }),
    ];
    let mut fields = vec![field("copies", Domain::Number(random.within(4..=10)))];
    for (chance, more) in optional {
        if random.chance(chance) {
            fields.extend(more);
        }
    }
    fields
}

fn item(random: &mut Random) -> Vec<Field> {
    let optional = [
        (0.7, field("id", Domain::Id)),
        (0.5, field("quantity", Domain::Number(random.one_of([3, 5, 50])))),
        (0.5, field("fresh", Domain::Flag)),
        (0.4, field("kind", Domain::Enum(3))),
        (0.3, field("parts", list(3, Domain::Bytes(900)))),
    ];
    let chosen = optional.into_iter().filter(|(chance, _)| random.chance(*chance));
    [field("body", Domain::Bytes(2000))].into_iter().chain(chosen.map(|(_, f)| f)).collect()
}

/// Draws the fields of a request whose lists are worth filtering, grouping and ranking.
pub(super) fn request_with_lists(random: &mut Random) -> Vec<Field> {
    let length = |random: &mut Random| random.one_of([8, 12, 20, 30]);
    if random.chance(0.08) {
        return vec![stream(length(random), record(random))];
    }
    let optional = [
        (0.5, field("copies", Domain::Number(random.within(4..=10)))),
        (0.4, field("limit", Domain::Number(random.one_of([50, 100, 1000])))),
        (0.5, field("budget", Domain::Number(random.one_of([150, 300, 4000])))),
        (0.3, field("data", Domain::Bytes(4000))),
        (0.3, field("user_id", Domain::Id)),
        (0.4, field("urgent", Domain::Flag)),
        (0.3, field("format", Domain::Enum(3))),
        (1.0, field("items", list(length(random), Domain::Message(record(random))))),
        (0.25, field("member_ids", list(length(random), Domain::Key))),
        (0.25, field("amounts", list(length(random), Domain::Number(60)))),
        (0.25, field("files", list(length(random), Domain::Bytes(900)))),
    ];
    optional.into_iter().filter(|(chance, _)| random.chance(*chance)).map(|(_, it)| it).collect()
}

fn record(random: &mut Random) -> Vec<Field> {
    let inner = if random.chance(0.5) {
        field("parts", list(3, Domain::Bytes(900)))
    } else {
        field("tag_ids", list(3, Domain::Key))
    };
    let optional = [
        (0.8, field("id", Domain::Id)),
        (0.7, field("owner_id", Domain::Key)),
        (1.0, field("body", Domain::Bytes(random.one_of([200, 2000])))),
        (0.5, field("quantity", Domain::Number(random.one_of([5, 50])))),
        (0.5, field("score", Domain::Number(1000))),
        (0.6, field("fresh", Domain::Flag)),
        (0.4, field("kind", Domain::Enum(3))),
        (0.3, inner),
    ];
    optional.into_iter().filter(|(chance, _)| random.chance(*chance)).map(|(_, it)| it).collect()
}

impl Domain {
    fn has_key(&self) -> bool {
        match self {
            Self::Message(fields) => fields.iter().any(|field| field.domain.has_key()),
            Self::List { element, .. } => element.has_key(),
            other => *other == Self::Key,
        }
    }

    /// The greatest value of a number or length in a recording.
    pub(super) fn max(&self) -> Option<u64> {
        if let Self::Number(max) | Self::Bytes(max) = self { Some(*max) } else { None }
    }

    /// The values of an enum, or the cases of a oneof.
    pub(super) fn cases(&self) -> Option<Vec<&str>> {
        match self {
            Self::Enum(count) => Some(ENUM_VALUES[..*count].to_vec()),
            Self::Oneof(cases) => Some(cases.iter().map(|case| case.name.as_str()).collect()),
            _ => None,
        }
    }

    /// Lists the variables that make up a value at `path`. Outer ones come first.
    pub(super) fn variables(&self, path: &str) -> Vec<String> {
        match self {
            Self::Bytes(_) => vec![format!("len({path})")],
            Self::Message(fields) => fields
                .iter()
                .flat_map(|f| f.domain.variables(&format!("{path}.{}", f.name)))
                .collect(),
            Self::List { element, .. } | Self::Parallel(element) => {
                [vec![format!("len({path})")], element.variables(&format!("{path}[]"))].concat()
            }
            _ => vec![path.to_owned()],
        }
    }
}

/// Draws a message of the type `name`. Its numbers and lengths grow with `scale`, except for those
/// inside the elements of lists.
pub(super) fn draw(
    schema: &Schema,
    name: &str,
    fields: &[Field],
    random: &mut Random,
    scale: u64,
) -> Value {
    // Each request has keys of its own, from one to so many that few of them repeat.
    let has_keys = fields.iter().any(|field| field.domain.has_key());
    let count = if has_keys { random.within(1..=12 * scale) } else { 0 };
    let keys = Vec::from_iter((0..count).map(|_| scalar(&Domain::Id, random, scale)));
    message(schema, name, fields, &keys, random, scale)
}

fn message(
    schema: &Schema,
    name: &str,
    fields: &[Field],
    keys: &[Value],
    random: &mut Random,
    scale: u64,
) -> Value {
    let mut values: Vec<(Name, Value)> = Vec::new();
    let mut cases = Vec::new();
    let mut length = 0;
    for Field { name: own, domain } in fields {
        let single = |field: &str, domain: &Domain, random: &mut Random, scale| {
            let shape = schema.messages.get(name).and_then(|shape| shape.field(field));
            match (domain, shape.map(|field| &field.shape)) {
                (Domain::Message(inner), Some(Shape::Message(name))) => {
                    message(schema, name, inner, keys, random, scale)
                }
                (Domain::Key, _) => random.pick(keys).cloned().unwrap_or(Value::Unset),
                _ => scalar(domain, random, scale),
            }
        };
        let value = match domain {
            Domain::Oneof(options) => {
                let taken = random.pick(options).map_or("", |case| &case.name);
                for Field { name, domain } in options {
                    let value =
                        if name == taken { scalar(domain, random, scale) } else { Value::Unset };
                    values.push((name.as_str().into(), value));
                }
                cases.push((own.as_str().into(), Value::Category(taken.into())));
                continue;
            }
            Domain::List { element, .. } | Domain::Parallel(element) => {
                if let Domain::List { most, .. } = domain {
                    length = random.within(0..=most * scale);
                }
                Value::List(List::new(
                    (0..length).map(|_| single(own, element, random, 1)).collect(),
                ))
            }
            Domain::Message(_) if random.chance(0.4) => Value::Unset,
            _ => single(own, domain, random, scale),
        };
        values.push((own.as_str().into(), value));
    }
    let size = schema.encoded_size(name, &values);
    values.append(&mut cases);
    Value::Message(Message::new(size, values))
}

fn scalar(domain: &Domain, random: &mut Random, scale: u64) -> Value {
    match domain {
        Domain::Number(most) => Value::Int(random.within(0..=most * scale) as i64),
        Domain::Bytes(most) => Value::Length(random.within(1..=most * scale)),
        Domain::Id => Value::Int(random.within(1 << 40..=1 << 52) as i64),
        Domain::Flag => Value::Bool(random.chance(0.4)),
        Domain::Enum(count) => {
            Value::Category(ENUM_VALUES[random.within(0..=*count as u64 - 1) as usize].into())
        }
        _ => Value::Unset,
    }
}
