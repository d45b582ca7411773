//! Turns a document into a message of an inferred schema. A value of another type is unset.

use std::slice;

use super::{ENTRY_KEY, ENTRY_VALUE, INNER_LIST, INNER_MAP, Key, Names, Node};
use crate::wire::{CappedList, MAX_ELEMENTS};
use crate::{Field, Fingerprint, Label, List, Message, Overflow, Schema, Shape, TextDigest, Value};

/// The message of the type `message_type` that `document` describes.
pub fn expand(document: &Node, message_type: &str, schema: &Schema, names: &Names) -> Value {
    Expander { schema, names }.message(message_type, document)
}

struct Expander<'a> {
    schema: &'a Schema,
    names: &'a Names,
}

impl Expander<'_> {
    fn message(&self, type_name: &str, node: &Node) -> Value {
        let Some(shape) = self.schema.messages.get(type_name) else { return Value::Unset };
        if let [inner] = &shape.fields[..]
            && [INNER_LIST, INNER_MAP].contains(&&*inner.name)
        {
            let fields = vec![(inner.name.clone(), self.field(inner, node))];
            return Value::Message(Message::new(0, fields));
        }
        let Node::Object { entries, size } = node else { return Value::Unset };
        let named: Vec<_> = entries
            .iter()
            .filter_map(|(key, value)| Some((key.name(self.names)?, value)))
            .collect();
        let fields = shape.fields.iter().map(|field| {
            // JSON parsers take the last of several values with one key.
            let found = named.iter().rfind(|(name, _)| **name == *field.name);
            (field.name.clone(), self.field(field, found.map_or(&Node::Null, |(_, value)| value)))
        });
        Value::Message(Message::new(*size, fields.collect()))
    }

    fn field(&self, field: &Field, node: &Node) -> Value {
        let element = |node| self.single(&field.shape, node);
        match (field.label, node) {
            (Label::Single | Label::Optional, _) => element(node),
            (Label::Map, Node::Object { entries, .. }) => {
                list(entries.iter().map(|(key, value)| self.entry(&field.shape, key, value)), 0)
            }
            (Label::Map, _) | (_, Node::Null) => Value::List(List::default()),
            (_, Node::List { items, unlisted }) => list(items.iter().map(element), *unlisted),
            (_, single) => {
                let elements = slice::from_ref(single).iter().map(element);
                list(elements.filter(|element| *element != Value::Unset), 0)
            }
        }
    }

    fn entry(&self, shape: &Shape, key: &Key, value: &Node) -> Value {
        let key = match *key {
            Key::Data(text) => text,
            Key::Word { alias, length } => {
                TextDigest { length, fingerprint: Some(Fingerprint::new(alias.0)) }
            }
            Key::Name(name) => TextDigest::of(name.as_bytes(), None),
        };
        let mut fields = vec![(ENTRY_KEY.into(), key.into())];
        if let Shape::Message(entry) = shape
            && let Some(field) =
                self.schema.messages.get(entry).and_then(|it| it.field(ENTRY_VALUE))
        {
            fields.push((field.name.clone(), self.field(field, value)));
        }
        Value::Message(Message::new(0, fields))
    }

    fn single(&self, shape: &Shape, node: &Node) -> Value {
        match (shape, node) {
            (Shape::Message(name), _) => self.message(name, node),
            (Shape::Bool, Node::Flag(flag)) => Value::Bool(*flag),
            (Shape::Int(_), Node::Integer(integer)) => Value::Int(*integer),
            (Shape::Double, Node::Integer(integer)) => Value::Float(*integer as f64),
            (Shape::Double, Node::Float(number)) => Value::Float(*number),
            (Shape::Text | Shape::Bytes, Node::Text(text) | Node::Bytes(text)) => (*text).into(),
            // Somebody has searched for a number, say, or has uploaded a file of JSON.
            (Shape::Text, Node::Flag(_) | Node::Integer(_) | Node::Float(_)) => {
                Value::Length(node.to_string().len() as u64)
            }
            (Shape::Bytes, Node::Object { size, .. }) => Value::Length(*size),
            (Shape::KeptText, Node::Category(text)) => Value::Category((*text).into()),
            _ => Value::Unset,
        }
    }
}

fn list(elements: impl Iterator<Item = Value>, unlisted: u64) -> Value {
    let mut capped = CappedList::new(MAX_ELEMENTS);
    for element in elements {
        capped.push(element);
    }
    let mut list = capped.into_list();
    if unlisted > 0 {
        // Totals would leave out the unlisted elements, so only the number is kept.
        let len = list.overflow.map_or(0, |overflow| overflow.len) + unlisted;
        list.overflow = Some(Box::new(Overflow { len, ..Overflow::default() }));
    }
    Value::List(list)
}
