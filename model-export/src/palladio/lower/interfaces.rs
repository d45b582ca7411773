//! Names the components, and declares the interfaces that they provide.

use std::collections::{BTreeMap, BTreeSet};

use seffer_model::Model;

use super::signatures::TypeTable;
use crate::palladio::assumption::{Assumption, Assumptions};
use crate::palladio::ir::{Component, DataType, Id, Interface, SeffKey, SeffKind, Seffs};
use crate::palladio::names::{WantedName, distinct, entity_name, signature_name};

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
    let mut types = TypeTable::new(&model.schema);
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
