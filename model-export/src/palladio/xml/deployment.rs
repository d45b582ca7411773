//! Writes the system, its hosts, and which component runs on which host.

use std::collections::BTreeSet;

use super::element::Element;
use super::{
    PROJECT, built_in, link, required_role_id, resource_type, role_id, root, specification,
};
use crate::palladio::ir::{Component, Id, PcmModel, ProvidedRole, Resource, SeffKey};

const CONNECTOR: &str = "connectors__ComposedStructure";
const LAN: &str = "_o3sScH2AEdyH8uerKnHYug";
/// The network's bytes per second, which are so many that no message takes a noticeable time.
const THROUGHPUT: &str = "1.0E18";

/// Writes an instance of each component, their connections, and the roles for the usage model.
pub(super) fn system(pcm: &PcmModel) -> Element {
    let components = pcm.components();
    let entries: BTreeSet<_> = pcm.scenario.callees().map(SeffKey::role).collect();
    let connectors = components.iter().flat_map(|caller| {
        pcm.required_by(caller).into_iter().map(|role| connector(caller, &role))
    });
    let entry_roles = entries.iter().map(|role| {
        Element::typed("providedRoles_InterfaceProvidingEntity", "repository:OperationProvidedRole")
            .named(role_id("entry", role), pcm.interface_name(role))
            .child(link("providedInterface__OperationProvidedRole", "repository", &role.interface))
    });
    root("system:System", &["System", "Core/Composition", "Repository"])
        .named("system", PROJECT)
        .children(components.iter().copied().map(assembly))
        .children(connectors)
        .children(entries.iter().map(delegation))
        .children(entry_roles)
}

fn assembly(component: &Component) -> Element {
    let link = link("encapsulatedComponent__AssemblyContext", "repository", component.id());
    Element::new("assemblyContexts__ComposedStructure")
        .named(assembly_id(component), component.name())
        .child(link.set("xsi:type", "repository:BasicComponent"))
}

fn connector(caller: &Component, role: &ProvidedRole) -> Element {
    let required = required_role_id(caller, role);
    let name = format!("{} to {}", caller.name(), role.component.name());
    Element::typed(CONNECTOR, "composition:AssemblyConnector")
        .named(Id::new("connector").join(&required), name)
        .set("requiringAssemblyContext_AssemblyConnector", assembly_id(caller))
        .set("providingAssemblyContext_AssemblyConnector", assembly_id(&role.component))
        .child(link("providedRole_AssemblyConnector", "repository", role_id("provides", role)))
        .child(link("requiredRole_AssemblyConnector", "repository", required))
}

fn delegation(role: &ProvidedRole) -> Element {
    let outer = role_id("entry", role);
    let inner = role_id("provides", role);
    Element::typed(CONNECTOR, "composition:ProvidedDelegationConnector")
        .named(Id::new("connector").join(&outer), format!("to {}", role.component.name()))
        .set("outerProvidedRole_ProvidedDelegationConnector", outer)
        .set("assemblyContext_ProvidedDelegationConnector", assembly_id(&role.component))
        .child(link("innerProvidedRole_ProvidedDelegationConnector", "repository", inner))
}

/// Writes a host for each component, and one network between them.
pub(super) fn environment(pcm: &PcmModel) -> Element {
    let owners: BTreeSet<_> = pcm.components().into_iter().map(Component::original).collect();
    let hosts: Vec<_> = owners.iter().map(|owner| host_id(owner).to_string()).collect();
    let link_type = "communicationLinkResourceType_CommunicationLinkResourceSpecification";
    let link = Element::new("communicationLinkResourceSpecifications_LinkingResource")
        .set("id", "network_link")
        .child(built_in(link_type, LAN))
        .child(specification("latency_CommunicationLinkResourceSpecification", "0.0"))
        .child(specification("throughput_CommunicationLinkResourceSpecification", THROUGHPUT));
    let network = Element::new("linkingResources__ResourceEnvironment")
        .named("network", "network")
        .set("connectedResourceContainers_LinkingResource", hosts.join(" "))
        .child(link);
    root("resourceenvironment:ResourceEnvironment", &["ResourceEnvironment"])
        .set("entityName", PROJECT)
        .child(network)
        .children(owners.iter().map(host))
}

/// Both resources of a host have the processing rate 1, so that demands are in seconds.
fn host(owner: &Component) -> Element {
    let resource = |resource, name, scheduler| {
        Element::new("activeResourceSpecifications_ResourceContainer")
            .set("id", host_id(owner).child(name))
            .set("numberOfReplicas", 1)
            .child(built_in("schedulingPolicy", scheduler))
            .child(resource_type("activeResourceType_ActiveResourceSpecification", resource))
            .child(specification("processingRate_ProcessingResourceSpecification", "1.0"))
    };
    Element::new("resourceContainer_ResourceEnvironment")
        .named(host_id(owner), owner.name())
        .child(resource(Resource::Cpu, "cpu", "ProcessorSharing"))
        .child(resource(Resource::Delay, "delay", "Delay"))
}

pub(super) fn allocation(pcm: &PcmModel) -> Element {
    let contexts = pcm.components().into_iter().map(|component| {
        let host = host_id(component);
        Element::new("allocationContexts_Allocation")
            .named(Id::new("allocation").join(&component.id()), component.name())
            .child(link("resourceContainer_AllocationContext", "resourceenvironment", host))
            .child(link("assemblyContext_AllocationContext", "system", assembly_id(component)))
    });
    root("allocation:Allocation", &["Allocation"])
        .named("allocation", PROJECT)
        .child(link("targetResourceEnvironment_Allocation", "resourceenvironment", "/"))
        .child(link("system_Allocation", "system", "system"))
        .children(contexts)
}

fn assembly_id(component: &Component) -> Id {
    Id::new("assembly").join(&component.id())
}

fn host_id(component: &Component) -> Id {
    Id::new("container").join(&component.original().id())
}
