//! The intermediate representation: a system in PCM's terms, without the detail of its XML.

mod action;
mod component;
mod id;

use std::collections::{BTreeMap, BTreeSet};

pub(super) use action::{
    ActionKind, Resource, SeffAction, VariableUsage, callees, reads, substitute, writes,
};
pub(super) use component::{Component, ProvidedRole, SeffKey, SeffKind};
pub(super) use id::Id;

pub(super) type Seffs = BTreeMap<SeffKey, Vec<SeffAction>>;

/// Everything that a project's files say.
pub(super) struct PcmModel {
    pub(super) data_types: BTreeMap<Id, DataType>,
    pub(super) interfaces: BTreeMap<Id, Interface>,
    pub(super) seffs: Seffs,
    pub(super) scenario: UsageScenario,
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
}

/// One request class of one entry operation.
pub(super) struct ScenarioBranch {
    pub(super) id: Id,
    pub(super) probability: f64,
    pub(super) calls: Vec<SeffAction>,
}

impl UsageScenario {
    pub(super) fn callees(&self) -> impl Iterator<Item = &SeffKey> {
        self.branches.iter().flat_map(|branch| callees(&branch.calls))
    }
}

impl PcmModel {
    pub(super) fn components(&self) -> BTreeSet<&Component> {
        self.seffs.keys().map(|seff| &seff.component).collect()
    }

    pub(super) fn seffs_of(&self, component: &Component) -> Vec<(&SeffKey, &Vec<SeffAction>)> {
        self.seffs.iter().filter(|(seff, _)| seff.component == *component).collect()
    }

    /// Returns the roles that `component` calls.
    pub(super) fn required_by(&self, component: &Component) -> BTreeSet<ProvidedRole> {
        let seffs = self.seffs_of(component).into_iter();
        seffs.flat_map(|(_, actions)| callees(actions)).map(SeffKey::role).collect()
    }

    pub(super) fn interface_name(&self, role: &ProvidedRole) -> &str {
        &self.interfaces[&role.interface].name
    }
}
