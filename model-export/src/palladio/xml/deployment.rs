//! The system, its machines, and which component runs where.

use std::collections::BTreeSet;

use super::element::Element;
use super::{
    Writer, entry_role, provided_role, required_role, resource_type, root, specification, standard,
};
use crate::palladio::id::Id;
use crate::palladio::routine::{Host, Port};
use crate::palladio::tree::Resource;

const CONNECTOR: &str = "connectors__ComposedStructure";
const LAN: &str = "_o3sScH2AEdyH8uerKnHYug";
/// Bytes per second at which no message takes a time that could be seen.
const THROUGHPUT: &str = "1.0E18";

impl Writer<'_> {
    pub(super) fn system(&self) -> Element {
        let (hosts, entries) = (self.architecture.hosts(), self.architecture.entries());
        let connectors = hosts.iter().flat_map(|host| {
            self.architecture.required_by(host).into_iter().map(|port| self.connector(host, &port))
        });
        root("system:System", &["system", "composition", "repository"])
            .named("system", self.name)
            .children(hosts.iter().map(|host| self.assembly(host)))
            .children(connectors)
            .children(entries.iter().map(|port| self.delegation(port)))
            .children(entries.iter().map(|port| self.entry(port)))
    }

    fn assembly(&self, host: &Host) -> Element {
        let component =
            self.link("encapsulatedComponent__AssemblyContext", "repository", host.id());
        Element::new("assemblyContexts__ComposedStructure")
            .named(assembly(host), host.name())
            .child(component.set("xsi:type", "repository:BasicComponent"))
    }

    fn connector(&self, caller: &Host, port: &Port) -> Element {
        let required = required_role(caller, port);
        let name = format!("{} to {}", caller.name(), port.host.name());
        Element::typed(CONNECTOR, "composition:AssemblyConnector")
            .named(Id::new("connector").join(&required), name)
            .set("requiringAssemblyContext_AssemblyConnector", assembly(caller))
            .set("providingAssemblyContext_AssemblyConnector", assembly(&port.host))
            .child(self.link("providedRole_AssemblyConnector", "repository", provided_role(port)))
            .child(self.link("requiredRole_AssemblyConnector", "repository", required))
    }

    fn delegation(&self, port: &Port) -> Element {
        let (outer, inner) = (entry_role(port), provided_role(port));
        Element::typed(CONNECTOR, "composition:ProvidedDelegationConnector")
            .named(Id::new("connector").join(&outer), format!("to {}", port.host.name()))
            .set("outerProvidedRole_ProvidedDelegationConnector", outer)
            .set("assemblyContext_ProvidedDelegationConnector", assembly(&port.host))
            .child(self.link("innerProvidedRole_ProvidedDelegationConnector", "repository", inner))
    }

    fn entry(&self, port: &Port) -> Element {
        let feature = "providedInterface__OperationProvidedRole";
        Element::typed("providedRoles_InterfaceProvidingEntity", "repository:OperationProvidedRole")
            .named(entry_role(port), self.interface_name(port))
            .child(self.link(feature, "repository", &port.interface))
    }

    pub(super) fn environment(&self) -> Element {
        let hosts = self.architecture.hosts();
        let machines: BTreeSet<_> = hosts.into_iter().map(Host::machine).collect();
        root("resourceenvironment:ResourceEnvironment", &["resourceenvironment"])
            .set("entityName", self.name)
            .child(network(&machines))
            .children(machines.iter().map(machine))
    }

    pub(super) fn allocation(&self) -> Element {
        let contexts = self.architecture.hosts().into_iter().map(|host| {
            let feature = "resourceContainer_AllocationContext";
            Element::new("allocationContexts_Allocation")
                .named(Id::new("allocation").join(&host.id()), host.name())
                .child(self.link(feature, "resourceenvironment", container(host)))
                .child(self.link("assemblyContext_AllocationContext", "system", assembly(host)))
        });
        root("allocation:Allocation", &["allocation"])
            .named("allocation", self.name)
            .child(self.link("targetResourceEnvironment_Allocation", "resourceenvironment", "/"))
            .child(self.link("system_Allocation", "system", "system"))
            .children(contexts)
    }
}

fn assembly(host: &Host) -> Id {
    Id::new("assembly").join(&host.id())
}

fn container(host: &Host) -> Id {
    Id::new("container").join(&host.machine().id())
}

fn network(machines: &BTreeSet<Host>) -> Element {
    let containers: Vec<_> = machines.iter().map(|host| container(host).to_string()).collect();
    let link = Element::new("communicationLinkResourceSpecifications_LinkingResource")
        .set("id", "network_link")
        .child(standard(
            "communicationLinkResourceType_CommunicationLinkResourceSpecification",
            LAN,
        ))
        .child(specification("latency_CommunicationLinkResourceSpecification", "0.0"))
        .child(specification("throughput_CommunicationLinkResourceSpecification", THROUGHPUT));
    Element::new("linkingResources__ResourceEnvironment")
        .named("network", "network")
        .set("connectedResourceContainers_LinkingResource", containers.join(" "))
        .child(link)
}

/// Both resources work at the rate 1, so that demands are seconds.
fn machine(host: &Host) -> Element {
    let resources =
        [(Resource::Cpu, "cpu", "ProcessorSharing"), (Resource::Delay, "delay", "Delay")];
    let resources = resources.map(|(resource, name, scheduler)| {
        Element::new("activeResourceSpecifications_ResourceContainer")
            .set("id", container(host).child(name))
            .set("numberOfReplicas", 1)
            .child(standard("schedulingPolicy", scheduler))
            .child(resource_type("activeResourceType_ActiveResourceSpecification", resource))
            .child(specification("processingRate_ProcessingResourceSpecification", "1.0"))
    });
    Element::new("resourceContainer_ResourceEnvironment")
        .named(container(host), host.name())
        .children(resources)
}
