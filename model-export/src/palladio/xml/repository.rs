//! Writes the repository, which holds the components, the interfaces and the data types.

use std::collections::BTreeSet;

use super::element::Element;
use super::seff::{SignaturePaths, seff};
use super::{STOEX, passive_resource_id, required_role_id, role_id, root, specification};
use crate::palladio::ir::{
    Component, DataType, Declaration, Id, Interface, PcmModel, Signature, TypeRef,
};

const PRIMITIVES: &str = "pathmap://PCM_MODELS/PrimitiveTypes.repository";

pub(super) fn repository(pcm: &PcmModel) -> Element {
    let paths = SignaturePaths::of(pcm);
    root("repository:Repository", &["Repository", "SEFF"])
        .set("xmlns:stoex", STOEX)
        .named("repository", "RecordedRepository")
        .children(pcm.components.keys().map(|component| basic_component(pcm, &paths, component)))
        .children(pcm.interfaces.iter().map(interface))
        .children(pcm.data_types.iter().map(data_type))
}

fn basic_component(pcm: &PcmModel, paths: &SignaturePaths, component: &Component) -> Element {
    let provided: BTreeSet<_> = pcm.seffs_of(component).map(|(key, _)| key.role()).collect();
    let provided = provided.iter().map(|role| {
        Element::typed("providedRoles_InterfaceProvidingEntity", "repository:OperationProvidedRole")
            .named(role_id("provides", role), pcm.interface_name(role))
            .set("providedInterface__OperationProvidedRole", &role.interface)
    });
    let required = pcm.required_by(component).into_iter().map(|role| {
        Element::typed("requiredRoles_InterfaceRequiringEntity", "repository:OperationRequiredRole")
            .named(required_role_id(component, &role), &pcm.role_name(&role))
            .set("requiredInterface__OperationRequiredRole", &role.interface)
    });
    let passive_resources = pcm.passive_resources_of(component).into_iter().map(|resource| {
        Element::new("passiveResource_BasicComponent")
            .named(passive_resource_id(component, resource), &resource.name())
            .child(specification("capacity_PassiveResource", resource.capacity))
    });
    Element::typed("components__Repository", "repository:BasicComponent")
        .named(component.id(), &pcm.components[component])
        .children(provided)
        .children(required)
        .children(pcm.seffs_of(component).map(|(key, actions)| seff(paths, key, actions)))
        .children(passive_resources)
}

fn interface((id, interface): (&Id, &Interface)) -> Element {
    Element::typed("interfaces__Repository", "repository:OperationInterface")
        .named(id, &interface.name)
        .children(interface.signatures.iter().map(signature))
}

fn signature((id, signature): (&Id, &Signature)) -> Element {
    let parameters = signature.parameters.iter().map(|Declaration { name, data_type }| {
        let parameter = Element::new("parameters__OperationSignature").set("parameterName", name);
        with_type(parameter, "dataType__Parameter", data_type)
    });
    let element = Element::new("signatures__OperationInterface").named(id, &signature.name);
    with_type(element, "returnType__OperationSignature", &signature.returns).children(parameters)
}

fn data_type((id, data_type): (&Id, &DataType)) -> Element {
    let element =
        |class, name: &str| Element::typed("dataTypes__Repository", class).named(id, name);
    match data_type {
        DataType::Collection { name, element: inner } => {
            let list = element("repository:CollectionDataType", name);
            with_type(list, "innerType_CollectionDataType", inner)
        }
        DataType::Composite { name, fields } => {
            let fields = fields.iter().map(|Declaration { name, data_type }| {
                let field = Element::new("innerDeclaration_CompositeDataType");
                with_type(field.set("entityName", name), "datatype_InnerDeclaration", data_type)
            });
            element("repository:CompositeDataType", name).children(fields)
        }
    }
}

fn with_type(element: Element, feature: &'static str, data_type: &TypeRef) -> Element {
    match data_type {
        TypeRef::Declared(id) => element.set(feature, id),
        TypeRef::Primitive(primitive) => {
            let href = format!("{PRIMITIVES}#//@dataTypes__Repository.{}", *primitive as u8);
            element.child(Element::typed(feature, "repository:PrimitiveDataType").set("href", href))
        }
    }
}
