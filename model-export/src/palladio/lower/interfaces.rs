//! Names the components, and declares the interfaces and signatures of the SEFFs and the data types of
//! their messages.

use std::collections::{BTreeMap, BTreeSet};

use seffer_model::Model;
use seffer_proto::{IntEncoding, OperationId, Schema, Shape};

use super::variable::{MessageType, REQUEST};
use crate::palladio::assumption::{Assumption, Assumptions};
use crate::palladio::ir::{
    Component, DataType, Declaration, Id, Interface, Primitive, SeffAction, SeffKey, SeffKind,
    Seffs, Signature, TypeRef, reads, writes,
};
use crate::palladio::names::{WantedName, distinct, entity_name, signature_name};
use crate::palladio::stoex::identifier;

/// The message type without fields, which stands for any value.
const ANY: &str = "";
/// The component that makes requests, and its interface.
const WORKLOAD: &str = "Workload";

/// Adds empty SEFFs, as a component must have one for every signature of its interfaces.
pub(super) fn add_missing_seffs(model: &Model, seffs: &mut Seffs, assumptions: &mut Assumptions) {
    let signature = |seff: &SeffKey| (seff.component.clone(), seff.signature_id());
    let implemented: BTreeSet<_> = seffs.keys().map(signature).collect();
    let mut methods = BTreeMap::<Id, BTreeMap<_, _>>::new();
    for operation in model.behaviours.iter().map(|behaviour| &behaviour.operation) {
        let interface = SeffKey::serving(operation).role().interface;
        methods.entry(interface).or_default().insert(&operation.method, operation);
    }
    for role in seffs.keys().map(SeffKey::role).collect::<BTreeSet<_>>() {
        for &operation in methods.get(&role.interface).into_iter().flat_map(BTreeMap::values) {
            let seff = role.component.seff(SeffKind::Operation(operation.clone()));
            if !implemented.contains(&signature(&seff)) {
                if let Component::Recorded(name) = &role.component {
                    assumptions.add_for(Assumption::EmptyMethods, name);
                }
                seffs.insert(seff, Vec::new());
            }
        }
    }
}

pub(super) fn component_names(seffs: &Seffs) -> BTreeMap<Component, String> {
    let components: BTreeSet<_> = seffs.keys().map(|seff| &seff.component).collect();
    let wanted = |component: &Component| {
        let name = match component {
            Component::Recorded(name) => entity_name(name),
            Component::Reentered(name) => entity_name(name) + "_reentered",
            Component::Facade(name) => entity_name(name) + "_facade",
            Component::Workload => WORKLOAD.to_owned(),
        };
        let is_original = matches!(component, Component::Recorded(own) if **own == *name);
        WantedName { key: component.clone(), name, is_original }
    };
    distinct(components.into_iter().map(wanted).collect())
}

pub(super) fn declare(
    model: &Model,
    seffs: &Seffs,
    components: &BTreeMap<Component, String>,
) -> (BTreeMap<Id, Interface>, BTreeMap<Id, DataType>) {
    let mut members = BTreeMap::<Id, BTreeMap<Id, &SeffKey>>::new();
    for seff in seffs.keys() {
        members.entry(seff.role().interface).or_default().insert(seff.signature_id(), seff);
    }
    let mut types = TypeTable { schema: &model.schema, declared: BTreeMap::new(), pending: vec![] };
    let mut interfaces = BTreeMap::new();
    for (id, name) in interface_names(seffs, components) {
        let wanted = |(id, seff): (&Id, &&SeffKey)| {
            let name = signature_name(&seff.name());
            WantedName { key: id.clone(), is_original: name == seff.name(), name }
        };
        let names = distinct(members[&id].iter().map(wanted).collect());
        let mut signatures = BTreeMap::new();
        for (signature, name) in names {
            let seff = members[&id][&signature];
            signatures.insert(signature, types.signature(name, seff, &seffs[seff]));
        }
        interfaces.insert(id, Interface { name, signatures });
    }
    (interfaces, types.finish())
}

/// A service has its short name, or its full name if another service has the same short one.
fn interface_names(
    seffs: &Seffs,
    components: &BTreeMap<Component, String>,
) -> BTreeMap<Id, String> {
    let mut services = BTreeMap::<&str, BTreeSet<&str>>::new();
    for seff in seffs.keys() {
        if let SeffKind::Operation(operation) = &seff.kind {
            services.entry(operation.short_service()).or_default().insert(operation.service());
        }
    }
    let wanted = |(key, seff): (Id, &SeffKey)| {
        let (text, is_service) = match &seff.kind {
            SeffKind::Operation(operation) if services[operation.short_service()].len() > 1 => {
                (operation.service().to_owned(), true)
            }
            SeffKind::Operation(operation) => (operation.short_service().to_owned(), true),
            SeffKind::Request(..) => (WORKLOAD.to_owned(), false),
            _ => (format!("{}_internal", components[&seff.component]), false),
        };
        let name = entity_name(&text);
        WantedName { key, is_original: is_service && name == text, name }
    };
    let one_of_each: BTreeMap<_, _> = seffs.keys().map(|it| (it.role().interface, it)).collect();
    distinct(one_of_each.into_iter().map(wanted).collect())
}

/// Collects the data types that signatures refer to.
struct TypeTable<'m> {
    schema: &'m Schema,
    declared: BTreeMap<Id, DataType>,
    /// Messages that have been referred to. They can be recursive, so they are declared last.
    pending: Vec<&'m str>,
}

impl<'m> TypeTable<'m> {
    fn signature(&mut self, name: String, seff: &SeffKey, actions: &[SeffAction]) -> Signature {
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
