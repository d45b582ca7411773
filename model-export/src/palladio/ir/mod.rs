//! The intermediate representation: a system in PCM's terms, without the detail of its XML.

mod action;
mod component;
mod id;

use std::collections::{BTreeMap, BTreeSet};

pub(super) use action::{
    ActionKind, PassiveResource, Resource, SeffAction, VariableUsage, callees, reads, substitute,
    walk, writes,
};
pub(super) use component::{Component, ProvidedRole, SeffKey, SeffKind};
pub(super) use id::Id;

pub(super) type Seffs = BTreeMap<SeffKey, Vec<SeffAction>>;

/// Everything that a project's files say.
pub(super) struct PcmModel {
    pub(super) data_types: BTreeMap<Id, DataType>,
    pub(super) interfaces: BTreeMap<Id, Interface>,
    /// The name of each component.
    pub(super) components: BTreeMap<Component, String>,
    pub(super) seffs: Seffs,
    /// The host of each component that is no copy.
    pub(super) hosts: BTreeMap<Component, Host>,
    pub(super) scenario: UsageScenario,
}

pub(super) struct Host {
    pub(super) cores: u32,
    /// The seconds of demand that a core serves in a second.
    pub(super) speed: f64,
    /// Whether the model knows the `cores`, which are else so many that they never fill.
    pub(super) is_limited: bool,
    /// The delays that can pass at a time.
    pub(super) delays: u32,
}

pub(super) enum DataType {
    Composite { name: String, fields: Vec<Declaration> },
    Collection { name: String, element: TypeRef },
}

pub(super) enum TypeRef {
    Primitive(Primitive),
    Declared(Id),
}

/// The discriminants are the positions in Palladio's `PrimitiveTypes.repository`.
#[derive(Clone, Copy)]
pub(super) enum Primitive {
    Int = 0,
    String = 1,
    Bool = 2,
    Double = 3,
    Byte = 5,
    Long = 6,
}

/// A parameter of a signature, or a field of a composite type.
pub(super) struct Declaration {
    pub(super) name: String,
    pub(super) data_type: TypeRef,
}

pub(super) struct Interface {
    pub(super) name: String,
    pub(super) signatures: BTreeMap<Id, Signature>,
}

pub(super) struct Signature {
    pub(super) name: String,
    pub(super) parameters: Vec<Declaration>,
    pub(super) returns: TypeRef,
}

/// An open workload, in which each request takes one of the branches.
pub(super) struct UsageScenario {
    pub(super) requests_per_second: f64,
    pub(super) branches: Vec<ScenarioBranch>,
    /// The entry operations, which a branch calls directly or through the component `Workload`.
    pub(super) entries: BTreeSet<SeffKey>,
    /// The roles of entry operations that the system offers through a facade.
    pub(super) facades: BTreeSet<ProvidedRole>,
}

/// One request class of one entry operation.
pub(super) struct ScenarioBranch {
    pub(super) id: Id,
    pub(super) probability: f64,
    pub(super) call: SeffAction,
}

impl UsageScenario {
    /// Returns the roles that the system offers.
    pub(super) fn offered(&self) -> BTreeSet<ProvidedRole> {
        let outermost = |mut role: ProvidedRole| {
            if self.facades.contains(&role) {
                role.component = role.component.facade();
            }
            role
        };
        self.entries.iter().chain(self.callees()).map(SeffKey::role).map(outermost).collect()
    }

    pub(super) fn callees(&self) -> impl Iterator<Item = &SeffKey> {
        self.branches.iter().flat_map(|branch| callees(std::slice::from_ref(&branch.call)))
    }
}

impl PcmModel {
    pub(super) fn seffs_of<'a>(
        &'a self,
        component: &'a Component,
    ) -> impl Iterator<Item = (&'a SeffKey, &'a Vec<SeffAction>)> {
        let from_first = self.seffs.range(component.seff(SeffKind::Hold)..);
        from_first.take_while(move |(seff, _)| seff.component == *component)
    }

    /// Returns the roles that `component` calls.
    pub(super) fn required_by(&self, component: &Component) -> BTreeSet<ProvidedRole> {
        let seffs = self.seffs_of(component);
        seffs.flat_map(|(_, actions)| callees(actions)).map(SeffKey::role).collect()
    }

    pub(super) fn passive_resources_of<'a>(
        &'a self,
        component: &'a Component,
    ) -> BTreeSet<&'a PassiveResource> {
        let actions = self.seffs_of(component).flat_map(|(_, actions)| walk(actions));
        let acquired = actions.filter_map(|action| match action {
            ActionKind::Acquire(resource) => Some(resource),
            _ => None,
        });
        acquired.collect()
    }

    pub(super) fn interface_name(&self, role: &ProvidedRole) -> &str {
        &self.interfaces[&role.interface].name
    }

    /// Returns `Interface_of_Component`, which tells apart the providers of one interface.
    pub(super) fn role_name(&self, role: &ProvidedRole) -> String {
        format!("{}_of_{}", self.interface_name(role), self.components[&role.component])
    }

    /// Returns `Interface.signature`.
    pub(super) fn operation_name(&self, seff: &SeffKey) -> String {
        let interface = &self.interfaces[&seff.role().interface];
        format!("{}.{}", interface.name, interface.signatures[&seff.signature_id()].name)
    }
}
