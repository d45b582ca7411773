//! Declares the interfaces and signatures of the SEFFs, and the data types of their messages.

use std::collections::{BTreeMap, BTreeSet};

use seffer_model::Model;
use seffer_proto::{IntEncoding, OperationId, Schema, Shape};

use super::variable::{MessageType, REQUEST};
use crate::palladio::assumption::{Assumption, Assumptions};
use crate::palladio::ir::{
    DataType, Declaration, Id, Interface, Primitive, SeffAction, SeffKey, SeffKind, Seffs,
    Signature, TypeRef, reads, writes,
};
use crate::palladio::stoex::identifier;

/// The message type without fields, which stands for any value.
const ANY: &str = "";

/// Adds empty SEFFs, as a component must have one for every signature of its interfaces.
pub(super) fn add_missing_seffs(model: &Model, seffs: &mut Seffs, assumptions: &mut Assumptions) {
    let signature = |seff: &SeffKey| (seff.component.clone(), seff.signature_id());
    let implemented: BTreeSet<_> = seffs.keys().map(signature).collect();
    let methods: BTreeMap<_, _> =
        model.behaviours.iter().map(|b| (&b.operation.method, &b.operation)).collect();
    for role in seffs.keys().map(SeffKey::role).collect::<BTreeSet<_>>() {
        for &operation in methods.values() {
            let seff = role.component.seff(SeffKind::Operation(operation.clone()));
            if seff.role() == role && !implemented.contains(&signature(&seff)) {
                if role.component == role.component.original() {
                    assumptions.add_at(Assumption::EmptyMethods, &role.component.name());
                }
                seffs.insert(seff, Vec::new());
            }
        }
    }
}

pub(super) fn declare(
    model: &Model,
    seffs: &Seffs,
) -> (BTreeMap<Id, Interface>, BTreeMap<Id, DataType>) {
    let mut types = TypeTable { schema: &model.schema, declared: BTreeMap::new(), pending: vec![] };
    let mut interfaces = BTreeMap::new();
    for (seff, actions) in seffs {
        let (name, signature) = match &seff.kind {
            SeffKind::Operation(op) => (service_name(model, op), types.method_signature(op)),
            _ => (seff.component.name() + "_internal", types.internal_signature(seff, actions)),
        };
        let empty = Interface { name, signatures: BTreeMap::new() };
        let interface = interfaces.entry(seff.role().interface).or_insert(empty);
        interface.signatures.insert(seff.signature_id(), signature);
    }
    (interfaces, types.finish())
}

/// Returns the service's short name, or its full name if another service has the same short one.
fn service_name(model: &Model, operation: &OperationId) -> String {
    let clash = model.behaviours.iter().map(|b| &b.operation).any(|other| {
        other.short_service() == operation.short_service() && other.service() != operation.service()
    });
    if clash { operation.service().replace('.', "_") } else { operation.short_service().to_owned() }
}

/// Collects the data types that signatures refer to.
struct TypeTable<'m> {
    schema: &'m Schema,
    declared: BTreeMap<Id, DataType>,
    /// Messages that have been referred to. They can be recursive, so they are declared last.
    pending: Vec<&'m str>,
}

impl<'m> TypeTable<'m> {
    /// Each top-level field of the request is a parameter, and so is the request as a whole.
    fn method_signature(&mut self, operation: &OperationId) -> Signature {
        let request = MessageType::request(self.schema, &operation.method).name;
        let mut parameters = self.members(request);
        if parameters.iter().all(|parameter| parameter.name != REQUEST) {
            parameters.push(Declaration { name: REQUEST.into(), data_type: self.message(request) });
        }
        let returns = self.message(MessageType::reply(self.schema, &operation.method).name);
        Signature { name: operation.short_method().to_owned(), parameters, returns }
    }

    /// The parameters are the variables that the SEFF reads and does not set.
    fn internal_signature(&mut self, seff: &SeffKey, actions: &[SeffAction]) -> Signature {
        let locals: BTreeSet<_> = writes(actions).collect();
        let roots: BTreeSet<_> =
            reads(actions).filter(|read| !locals.contains(read)).map(|read| read.root()).collect();
        let declare = |name: &str| Declaration { name: name.into(), data_type: self.message(ANY) };
        let parameters = roots.into_iter().map(declare).collect();
        Signature { name: seff.name(), parameters, returns: self.message(ANY) }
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

    fn finish(mut self) -> BTreeMap<Id, DataType> {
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
