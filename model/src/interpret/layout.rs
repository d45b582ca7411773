//! Which assignment of a payload goes to which place in a message.

use std::collections::BTreeMap;

use seffer_proto::{Aspect, Field, Name, Schema, Segment, Shape};

use crate::Payload;

/// A payload's assignments, sorted into the places of one message type. To make many messages
/// from one payload, work it out once.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    /// The positions of the assignments to this place itself.
    own: Vec<(Aspect, usize)>,
    /// Whether anything here or inside is assigned.
    pub(super) is_assigned: bool,
    /// Of a message: the oneofs whose case is assigned, each with the assignment's position.
    pub(super) oneofs: Vec<(Name, usize)>,
    /// Of a message: the fields that may be set, by their positions in its type.
    pub(super) fields: Vec<(usize, Layout)>,
    /// Of a list.
    pub(super) element: Option<Box<Layout>>,
}

/// An assignment's position and aspect, and the rest of its path from some place on.
type Target<'a> = (usize, Aspect, &'a [Segment]);

impl Layout {
    /// For `payload` as a message of the type `message`.
    pub fn new(schema: &Schema, message: &str, payload: &Payload) -> Self {
        let targets = payload.fields.iter().map(|field| &field.target).enumerate();
        let targets = Vec::from_iter(targets.map(|(at, of)| (at, of.aspect, of.path.segments())));
        Self::message(schema, message, &targets)
    }

    pub(super) fn own(&self, aspect: Aspect) -> Option<usize> {
        self.own.iter().find(|(known, _)| *known == aspect).map(|(_, at)| *at)
    }

    fn plain(targets: &[Target]) -> Self {
        let own = targets.iter().filter(|(.., rest)| rest.is_empty());
        let own = own.map(|&(at, aspect, _)| (aspect, at)).collect();
        Self { own, is_assigned: !targets.is_empty(), ..Self::default() }
    }

    fn message(schema: &Schema, name: &str, targets: &[Target]) -> Self {
        let mut layout = Self::plain(targets);
        let Some(shape) = schema.messages.get(name).filter(|_| layout.is_assigned) else {
            return layout;
        };
        let mut by_name: BTreeMap<&Name, Vec<Target>> = BTreeMap::new();
        for &(at, aspect, path) in targets {
            if let [Segment::Field(name), rest @ ..] = path {
                by_name.entry(name).or_default().push((at, aspect, rest));
            }
        }
        let named = |name: &Name| by_name.get(name).map_or(&[][..], Vec::as_slice);
        for oneof in shape.oneofs() {
            let case = Self::plain(named(oneof)).own(Aspect::Value);
            layout.oneofs.extend(case.map(|at| (oneof.clone(), at)));
        }
        for (at, field) in shape.fields.iter().enumerate() {
            let (targets, oneof) = (named(&field.name), field.oneof.as_ref());
            if !targets.is_empty() || layout.oneofs.iter().any(|(name, _)| Some(name) == oneof) {
                layout.fields.push((at, Self::field(schema, field, targets)));
            }
        }
        layout
    }

    fn field(schema: &Schema, field: &Field, targets: &[Target]) -> Self {
        let single = |targets: &[Target]| match &field.shape {
            Shape::Message(name) => Self::message(schema, name, targets),
            _ => Self::plain(targets),
        };
        if !field.label.is_list() {
            return single(targets);
        }
        let element = single(&in_elements(targets));
        Self { element: Some(Box::new(element)), ..Self::plain(targets) }
    }
}

fn in_elements<'a>(targets: &[Target<'a>]) -> Vec<Target<'a>> {
    let within =
        |&(at, aspect, path): &Target<'a>| Some((at, aspect, path.strip_prefix(&[Segment::Each])?));
    targets.iter().filter_map(within).collect()
}
