//! Sorts a payload's flat list of assignments into a tree with the shape of the message.

use std::collections::BTreeMap;
use std::rc::Rc;

use foldhash::HashMap;
use seffer_proto::{Aspect, Field, Name, Schema, Segment, Shape};

use crate::Payload;

/// The assignments to a message or to one of its fields, each given by its index in the payload.
/// To build many messages from one payload, make the layout once.
#[derive(Clone, Debug, Default)]
pub struct MessageLayout {
    /// The assignments to this field itself, by the aspect that they set.
    own: Vec<(Aspect, usize)>,
    /// Whether anything is assigned to this field or inside it.
    pub(super) is_assigned: bool,
    /// For a message: each oneof whose case is assigned, with that assignment.
    pub(super) oneofs: Vec<(Name, usize)>,
    /// For a message: each field that may be set, with its index in the message's type.
    pub(super) fields: Vec<(usize, MessageLayout)>,
    /// For a list: the layout of its elements.
    pub(super) element: Option<Box<MessageLayout>>,
}

/// The layouts of one model's payloads, each made when it is first needed. The runs of a prediction
/// share them. A payload is known by its address, which cannot change while the model is borrowed.
#[derive(Default)]
pub(crate) struct Layouts(HashMap<*const Payload, Rc<MessageLayout>>);

impl Layouts {
    pub(super) fn of(
        &mut self,
        schema: &Schema,
        message: &str,
        payload: &Payload,
    ) -> Rc<MessageLayout> {
        let make = || Rc::new(MessageLayout::new(schema, message, payload));
        self.0.entry(payload).or_insert_with(make).clone()
    }
}

/// An assignment's index and aspect, and the part of its path that has not been followed yet.
type Target<'a> = (usize, Aspect, &'a [Segment]);

impl MessageLayout {
    /// The layout of `payload` as a message of the type `message`.
    pub fn new(schema: &Schema, message: &str, payload: &Payload) -> Self {
        let targets = payload.fields.iter().map(|field| &field.target).enumerate();
        let targets: Vec<_> = targets.map(|(at, to)| (at, to.aspect, to.path.segments())).collect();
        Self::message(schema, message, &targets)
    }

    /// The assignment to one aspect of this field.
    pub(super) fn assignment(&self, aspect: Aspect) -> Option<usize> {
        self.own.iter().find(|(known, _)| *known == aspect).map(|(_, at)| *at)
    }

    /// A layout that has only the assignments whose path ends here.
    fn leaf(targets: &[Target]) -> Self {
        let own = targets.iter().filter(|(.., rest)| rest.is_empty());
        let own = own.map(|&(at, aspect, _)| (aspect, at)).collect();
        Self { own, is_assigned: !targets.is_empty(), ..Self::default() }
    }

    fn message(schema: &Schema, name: &str, targets: &[Target]) -> Self {
        let mut layout = Self::leaf(targets);
        let Some(shape) = schema.messages.get(name) else { return layout };
        if targets.is_empty() {
            return layout;
        }
        let mut by_name: BTreeMap<&Name, Vec<Target>> = BTreeMap::new();
        for &(at, aspect, path) in targets {
            if let [Segment::Field(name), rest @ ..] = path {
                by_name.entry(name).or_default().push((at, aspect, rest));
            }
        }
        let named = |name: &Name| by_name.get(name).map_or(&[][..], Vec::as_slice);
        for oneof in shape.oneofs() {
            let case = Self::leaf(named(oneof)).assignment(Aspect::Value);
            layout.oneofs.extend(case.map(|at| (oneof.clone(), at)));
        }
        for (at, field) in shape.fields.iter().enumerate() {
            let targets = named(&field.name);
            let has_case = layout.oneofs.iter().any(|(name, _)| field.oneof.as_ref() == Some(name));
            if has_case || !targets.is_empty() {
                layout.fields.push((at, Self::field(schema, field, targets)));
            }
        }
        layout
    }

    fn field(schema: &Schema, field: &Field, targets: &[Target]) -> Self {
        let single = |targets: &[Target]| match &field.shape {
            Shape::Message(name) => Self::message(schema, name, targets),
            _ => Self::leaf(targets),
        };
        if !field.label.is_list() {
            return single(targets);
        }
        let in_elements = targets.iter().filter_map(|&(at, aspect, path)| {
            Some((at, aspect, path.strip_prefix(&[Segment::Each])?))
        });
        let element = single(&in_elements.collect::<Vec<_>>());
        Self { element: Some(Box::new(element)), ..Self::leaf(targets) }
    }
}
