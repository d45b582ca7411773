//! Components, interfaces and data types.

use super::behaviour::Seff;
use super::element::Element;
use super::{Writer, provided_role, required_role, root};
use crate::palladio::id::Id;
use crate::palladio::routine::{Host, Port, Routine};
use crate::palladio::tree::{DataType, Declaration, Interface, Signature, TypeRef};

const PRIMITIVES: &str = "pathmap://PCM_MODELS/PrimitiveTypes.repository";

impl Writer<'_> {
    pub(super) fn repository(&self) -> Element {
        let architecture = self.architecture;
        root("repository:Repository", &["repository", "seff", "stoex"])
            .named("repository", self.name)
            .children(architecture.hosts().into_iter().map(|host| self.component(host)))
            .children(architecture.interfaces.iter().map(interface))
            .children(architecture.data_types.iter().map(data_type))
    }

    pub(super) fn interface_name(&self, port: &Port) -> &str {
        &self.architecture.interfaces[&port.interface].name
    }

    /// Parameters have no ids, and are referred to by position.
    pub(super) fn parameter_path(&self, routine: &Routine, name: &str) -> Option<String> {
        let (wanted, own) = (routine.port().interface, routine.signature());
        let mut interfaces = self.architecture.interfaces.iter().enumerate();
        let (i, (_, interface)) = interfaces.find(|(_, (id, _))| **id == wanted)?;
        let s = interface.signatures.keys().position(|id| *id == own)?;
        let p = interface.signatures[&own].parameters.iter().position(|p| p.name == name)?;
        Some(format!(
            "//@interfaces__Repository.{i}/@signatures__OperationInterface.{s}\
             /@parameters__OperationSignature.{p}"
        ))
    }

    fn component(&self, host: &Host) -> Element {
        let provided = self.architecture.provided_by(host).into_iter().map(|port| {
            Element::typed(
                "providedRoles_InterfaceProvidingEntity",
                "repository:OperationProvidedRole",
            )
            .named(provided_role(&port), self.interface_name(&port))
            .set("providedInterface__OperationProvidedRole", &port.interface)
        });
        let required = self.architecture.required_by(host).into_iter().map(|port| {
            let name = format!("{} of {}", self.interface_name(&port), port.host.name());
            Element::typed(
                "requiredRoles_InterfaceRequiringEntity",
                "repository:OperationRequiredRole",
            )
            .named(required_role(host, &port), name)
            .set("requiredInterface__OperationRequiredRole", &port.interface)
        });
        let seffs = self.architecture.seffs_of(host);
        Element::typed("components__Repository", "repository:BasicComponent")
            .named(host.id(), host.name())
            .children(provided)
            .children(required)
            .children(seffs.map(|(routine, actions)| Seff::write(self, routine, actions)))
    }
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
    let element = |class, name| Element::typed("dataTypes__Repository", class).named(id, name);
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
