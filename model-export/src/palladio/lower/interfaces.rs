//! Interfaces, signatures and data types.

use std::collections::{BTreeMap, BTreeSet};

use seffer_model::Model;
use seffer_proto::{IntEncoding, MessageShape, OperationId, Schema, Shape};

use super::figure::{MessageType, REQUEST};
use crate::palladio::assumption::{Assumption, Assumptions};
use crate::palladio::id::Id;
use crate::palladio::routine::{Purpose, Routine};
use crate::palladio::stoex::identifier;
use crate::palladio::tree::{
    Action, DataType, Declaration, Interface, Primitive, Signature, TypeRef, reads, writes,
};

type Seffs = BTreeMap<Routine, Vec<Action>>;

/// Adds empty SEFFs, as a component needs one for every signature of its interfaces.
pub(super) fn complete(model: &Model, seffs: &mut Seffs, assumptions: &mut Assumptions) {
    let signatures: BTreeSet<_> = seffs.keys().map(|r| (r.host.clone(), r.signature())).collect();
    let ports: BTreeSet<_> = seffs.keys().map(Routine::port).collect();
    let methods: BTreeMap<_, _> =
        model.behaviours.iter().map(|b| (&b.operation.method, &b.operation)).collect();
    for port in ports {
        for operation in methods.values() {
            let routine = Routine::new(&port.host, Purpose::Operation((*operation).clone()));
            let known = signatures.contains(&(port.host.clone(), routine.signature()));
            if routine.port() == port && !known {
                if port.host == port.host.machine() {
                    assumptions.note_at(Assumption::EmptyMethods, port.host.name());
                }
                seffs.insert(routine, Vec::new());
            }
        }
    }
}

pub(super) fn declare(
    model: &Model,
    seffs: &Seffs,
) -> (BTreeMap<Id, Interface>, BTreeMap<Id, DataType>) {
    let mut types = Types { schema: &model.schema, declared: BTreeMap::new(), ahead: Vec::new() };
    let mut interfaces = BTreeMap::new();
    for (routine, actions) in seffs {
        let (name, signature) = match &routine.purpose {
            Purpose::Operation(operation) => {
                (service_name(model, operation), types.method(operation))
            }
            _ => (format!("{}_internal", routine.host.name()), types.internal(routine, actions)),
        };
        let empty = Interface { name, signatures: BTreeMap::new() };
        let interface = interfaces.entry(routine.port().interface).or_insert(empty);
        interface.signatures.insert(routine.signature(), signature);
    }
    (interfaces, types.finish())
}

/// The short name, unless another service has it too.
fn service_name(model: &Model, operation: &OperationId) -> String {
    let clash = model.behaviours.iter().map(|b| &b.operation).any(|other| {
        other.short_service() == operation.short_service() && other.service() != operation.service()
    });
    if clash { operation.service().replace('.', "_") } else { operation.short_service().to_owned() }
}

struct Types<'m> {
    schema: &'m Schema,
    declared: BTreeMap<Id, DataType>,
    /// The messages that are referred to, and perhaps not declared yet.
    ahead: Vec<&'m str>,
}

impl<'m> Types<'m> {
    fn method(&mut self, operation: &OperationId) -> Signature {
        let request = MessageType::request(self.schema, &operation.method);
        let mut parameters =
            request.shape(&[]).map(|shape| self.members(shape)).unwrap_or_default();
        if parameters.iter().all(|parameter| parameter.name != REQUEST) {
            let data_type = self.message(request.name());
            parameters.push(Declaration { name: REQUEST.to_owned(), data_type });
        }
        let returns = self.message(MessageType::reply(self.schema, &operation.method).name());
        Signature { name: operation.short_method().to_owned(), parameters, returns }
    }

    /// The parameters are whatever the SEFF reads and does not set.
    fn internal(&mut self, routine: &Routine, actions: &[Action]) -> Signature {
        let own: BTreeSet<_> = writes(actions).collect();
        let roots: BTreeSet<_> =
            reads(actions).filter(|key| !own.contains(key)).map(|key| key.root()).collect();
        let any = self.message("");
        let declare = |name: &str| Declaration { name: name.to_owned(), data_type: any.clone() };
        let parameters = roots.into_iter().map(declare).collect();
        Signature { name: routine.name(), parameters, returns: any }
    }

    fn members(&mut self, shape: &'m MessageShape) -> Vec<Declaration> {
        let mut members = Vec::new();
        for field in shape.fields.iter().filter(|field| !field.dropped) {
            let (name, element) = self.shape(&field.shape);
            let data_type = if field.label.is_list() { self.list(name, element) } else { element };
            members.push(Declaration { name: identifier(&field.name), data_type });
        }
        let data_type = TypeRef::Primitive(Primitive::String);
        let case =
            |name: &str| Declaration { name: identifier(name), data_type: data_type.clone() };
        members.extend(shape.oneofs().into_iter().map(|name| case(name)));
        members
    }

    /// The type's name, and the type.
    fn shape(&mut self, shape: &'m Shape) -> (&'m str, TypeRef) {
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

    /// The empty name stands for any value.
    fn message(&mut self, name: &'m str) -> TypeRef {
        self.ahead.push(name);
        TypeRef::Declared(message_id(name))
    }

    fn finish(mut self) -> BTreeMap<Id, DataType> {
        while let Some(name) = self.ahead.pop() {
            let id = message_id(name);
            if !self.declared.contains_key(&id) {
                let shape = self.schema.messages.get(name);
                let fields = shape.map(|shape| self.members(shape)).unwrap_or_default();
                let name = if name.is_empty() { "any" } else { name }.to_owned();
                self.declared.insert(id, DataType::Composite { name, fields });
            }
        }
        self.declared
    }
}

fn message_id(name: &str) -> Id {
    Id::new("message").child(name)
}
