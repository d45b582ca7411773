//! Declares the signature of a SEFF, with the data types of its messages.

use std::collections::{BTreeMap, BTreeSet};

use seffer_proto::{IntEncoding, OperationId, Schema, Shape};

use super::variable::{MessageType, REQUEST};
use crate::palladio::ir::{
    DataType, Declaration, Id, Primitive, SeffAction, SeffKey, SeffKind, Signature, TypeRef, reads,
    writes,
};
use crate::palladio::stoex::identifier;

/// The message type without fields, which stands for any value.
const ANY: &str = "";

/// Collects the data types that signatures refer to.
pub(super) struct TypeTable<'m> {
    schema: &'m Schema,
    declared: BTreeMap<Id, DataType>,
    /// Messages that have been referred to. They can be recursive, so they are declared last.
    pending: Vec<&'m str>,
}

impl<'m> TypeTable<'m> {
    pub(super) fn new(schema: &'m Schema) -> Self {
        Self { schema, declared: BTreeMap::new(), pending: Vec::new() }
    }

    pub(super) fn signature(
        &mut self,
        name: String,
        seff: &SeffKey,
        actions: &[SeffAction],
    ) -> Signature {
        let (parameters, returns) = match &seff.kind {
            SeffKind::Operation(operation) => {
                let reply = MessageType::reply(self.schema, &operation.method).name;
                (self.request_parameters(operation), reply)
            }
            _ => (self.internal_parameters(actions), ANY),
        };
        Signature { name, parameters, returns: self.message(returns) }
    }

    /// Each top-level field of the request is a parameter, and so is the request as a whole.
    fn request_parameters(&mut self, operation: &OperationId) -> Vec<Declaration> {
        let request = MessageType::request(self.schema, &operation.method).name;
        let mut parameters = self.members(request);
        if parameters.iter().all(|parameter| parameter.name != REQUEST) {
            parameters.push(Declaration { name: REQUEST.into(), data_type: self.message(request) });
        }
        parameters
    }

    /// The parameters are the variables that the SEFF reads and does not set.
    fn internal_parameters(&mut self, actions: &[SeffAction]) -> Vec<Declaration> {
        let locals: BTreeSet<_> = writes(actions).collect();
        let roots: BTreeSet<_> =
            reads(actions).filter(|read| !locals.contains(read)).map(|read| read.root()).collect();
        let declare = |name: &str| Declaration { name: name.into(), data_type: self.message(ANY) };
        roots.into_iter().map(declare).collect()
    }

    /// Declares a message's fields, and a string for the case of each oneof.
    fn members(&mut self, message: &str) -> Vec<Declaration> {
        let Some(shape) = self.schema.messages.get(message) else { return Vec::new() };
        let mut members = Vec::new();
        for field in shape.fields.iter().filter(|field| !field.dropped) {
            let (name, element) = self.field_type(&field.shape);
            let data_type = if field.label.is_list() { self.list(name, element) } else { element };
            members.push(Declaration { name: identifier(&field.name), data_type });
        }
        for name in shape.oneofs().into_iter().map(|oneof| identifier(oneof)) {
            members.push(Declaration { name, data_type: TypeRef::Primitive(Primitive::String) });
        }
        members
    }

    /// Returns the type of a field or of its elements, with that type's name.
    fn field_type(&mut self, shape: &'m Shape) -> (&'m str, TypeRef) {
        use IntEncoding::{Int32, Sfixed32, Sint32};
        let (name, primitive) = match shape {
            Shape::Message(name) => return (name, self.message(name)),
            Shape::Bytes => {
                return ("bytes", self.list("byte", TypeRef::Primitive(Primitive::Byte)));
            }
            Shape::Bool => ("bool", Primitive::Bool),
            Shape::Int(Int32 | Sint32 | Sfixed32) => ("int", Primitive::Int),
            Shape::Int(_) => ("long", Primitive::Long),
            Shape::Text | Shape::KeptText | Shape::Enum(_) => ("string", Primitive::String),
            _ => ("double", Primitive::Double),
        };
        (name, TypeRef::Primitive(primitive))
    }

    fn list(&mut self, element_name: &str, element: TypeRef) -> TypeRef {
        let id = match &element {
            TypeRef::Declared(id) => Id::new("list").join(id),
            TypeRef::Primitive(_) => Id::new("list").child(element_name),
        };
        let name = format!("list of {element_name}");
        self.declared.insert(id.clone(), DataType::Collection { name, element });
        TypeRef::Declared(id)
    }

    fn message(&mut self, name: &'m str) -> TypeRef {
        self.pending.push(name);
        TypeRef::Declared(message_id(name))
    }

    pub(super) fn finish(mut self) -> BTreeMap<Id, DataType> {
        while let Some(message) = self.pending.pop() {
            if !self.declared.contains_key(&message_id(message)) {
                let fields = self.members(message);
                let name = if message == ANY { "any" } else { message }.to_owned();
                self.declared.insert(message_id(message), DataType::Composite { name, fields });
            }
        }
        self.declared
    }
}

fn message_id(name: &str) -> Id {
    Id::new("message").child(name)
}
