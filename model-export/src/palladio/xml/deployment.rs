//! Writes the system, its hosts, and which component runs on which host.

use std::collections::BTreeSet;

use super::element::Element;
use super::{built_in, link, required_role_id, resource_type, role_id, root, specification};
use crate::palladio::ir::{Component, Host, Id, PcmModel, ProvidedRole, Resource};

const CONNECTOR: &str = "connectors__ComposedStructure";
const LAN: &str = "_o3sScH2AEdyH8uerKnHYug";
/// The network's bytes per second, which are so many that no message takes a noticeable time.
const THROUGHPUT: &str = "1.0E18";

/// Writes an instance of each component, their connections, and the system's operations.
pub(super) fn system(pcm: &PcmModel) -> Element {
    let entries = pcm.scenario.offered();
    let connectors = pcm.components.keys().flat_map(|caller| {
        pcm.required_by(caller).into_iter().map(|role| connector(pcm, caller, &role))
    });
    let entry_roles = entries.iter().map(|role| {
        Element::typed("providedRoles_InterfaceProvidingEntity", "repository:OperationProvidedRole")
            .named(role_id("entry", role), &pcm.role_name(role))
            .child(link("providedInterface__OperationProvidedRole", "repository", &role.interface))
    });
    // SimuCom makes a package of this name and of the repository's, so the two must differ.
    root("system:System", &["System", "Core/Composition", "Repository"])
        .named("system", "RecordedSystem")
        .children(pcm.components.iter().map(assembly))
        .children(connectors)
        .children(entries.iter().map(|role| delegation(pcm, role)))
        .children(entry_roles)
}

fn assembly((component, name): (&Component, &String)) -> Element {
    let link = link("encapsulatedComponent__AssemblyContext", "repository", component.id());
    Element::new("assemblyContexts__ComposedStructure")
        .named(assembly_id(component), name)
        .child(link.set("xsi:type", "repository:BasicComponent"))
}

fn connector(pcm: &PcmModel, caller: &Component, role: &ProvidedRole) -> Element {
    let required = required_role_id(caller, role);
    let name = format!("{}_to_{}", pcm.components[caller], pcm.role_name(role));
    Element::typed(CONNECTOR, "composition:AssemblyConnector")
        .named(Id::new("connector").join(&required), &name)
        .set("requiringAssemblyContext_AssemblyConnector", assembly_id(caller))
        .set("providingAssemblyContext_AssemblyConnector", assembly_id(&role.component))
        .child(link("providedRole_AssemblyConnector", "repository", role_id("provides", role)))
        .child(link("requiredRole_AssemblyConnector", "repository", required))
}

fn delegation(pcm: &PcmModel, role: &ProvidedRole) -> Element {
    let outer = role_id("entry", role);
    let inner = role_id("provides", role);
    Element::typed(CONNECTOR, "composition:ProvidedDelegationConnector")
        .named(Id::new("connector").join(&outer), &format!("to_{}", pcm.role_name(role)))
        .set("outerProvidedRole_ProvidedDelegationConnector", outer)
        .set("assemblyContext_ProvidedDelegationConnector", assembly_id(&role.component))
        .child(link("innerProvidedRole_ProvidedDelegationConnector", "repository", inner))
}

/// Writes the hosts, and a link for each two that talk. On a shared link, any latency that a user
/// sets would make all calls queue behind each other.
pub(super) fn environment(pcm: &PcmModel) -> Element {
    let mut pairs = BTreeSet::new();
    for caller in pcm.components.keys() {
        for role in pcm.required_by(caller) {
            let mut pair = [caller.original(), role.component.original()];
            pair.sort();
            pairs.insert(pair);
        }
    }
    root("resourceenvironment:ResourceEnvironment", &["ResourceEnvironment"])
        .called("RecordedHosts")
        .children(pairs.iter().filter(|[a, b]| a != b).map(|pair| network_link(pcm, pair)))
        .children(pcm.hosts.iter().map(|(owner, resources)| host(pcm, owner, resources)))
}

fn network_link(pcm: &PcmModel, [a, b]: &[Component; 2]) -> Element {
    let id = Id::new("link").join(&a.id()).join(&b.id());
    let link_type = "communicationLinkResourceType_CommunicationLinkResourceSpecification";
    let properties = Element::new("communicationLinkResourceSpecifications_LinkingResource")
        .set("id", id.child("lan"))
        .child(built_in(link_type, LAN))
        .child(specification("latency_CommunicationLinkResourceSpecification", "0.0"))
        .child(specification("throughput_CommunicationLinkResourceSpecification", THROUGHPUT));
    Element::new("linkingResources__ResourceEnvironment")
        .named(id, &format!("link_{}_{}", pcm.components[a], pcm.components[b]))
        .set(
            "connectedResourceContainers_LinkingResource",
            format!("{} {}", host_id(a), host_id(b)),
        )
        .child(properties)
}

/// Demands are in seconds. Slingshot has no scheduler for delays, so they share so many replicas that
/// none has to wait.
fn host(pcm: &PcmModel, owner: &Component, host: &Host) -> Element {
    let resource = |resource, replicas, rate: f64| {
        Element::new("activeResourceSpecifications_ResourceContainer")
            .set("id", resource_id(owner, resource))
            .set("numberOfReplicas", replicas)
            .child(built_in("schedulingPolicy", "ProcessorSharing"))
            .child(resource_type("activeResourceType_ActiveResourceSpecification", resource))
            .child(specification(
                "processingRate_ProcessingResourceSpecification",
                format!("{rate:?}"),
            ))
    };
    Element::new("resourceContainer_ResourceEnvironment")
        .named(host_id(owner), &pcm.components[owner])
        .child(resource(Resource::Cpu, host.cores, host.speed))
        .child(resource(Resource::Delay, host.delays, 1.0))
}

pub(super) fn allocation(pcm: &PcmModel) -> Element {
    let contexts = pcm.components.iter().map(|(component, name)| {
        let host = host_id(component);
        Element::new("allocationContexts_Allocation")
            .named(Id::new("allocation").join(&component.id()), name)
            .child(link("resourceContainer_AllocationContext", "resourceenvironment", host))
            .child(link("assemblyContext_AllocationContext", "system", assembly_id(component)))
    });
    root("allocation:Allocation", &["Allocation"])
        .named("allocation", "RecordedAllocation")
        .child(link("targetResourceEnvironment_Allocation", "resourceenvironment", "/"))
        .child(link("system_Allocation", "system", "system"))
        .children(contexts)
}

pub(super) fn resource_id(owner: &Component, resource: Resource) -> Id {
    host_id(owner).child(match resource {
        Resource::Cpu => "cpu",
        Resource::Delay => "delay",
    })
}

pub(super) fn assembly_id(component: &Component) -> Id {
    Id::new("assembly").join(&component.id())
}

fn host_id(component: &Component) -> Id {
    Id::new("container").join(&component.original().id())
}
