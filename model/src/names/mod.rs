//! How operations are named for a reader, and found by what a user types.

mod abbreviation;
mod search;

use std::collections::BTreeMap;

use seffer_proto::OperationId;

use crate::{Behaviour, Model};
pub use abbreviation::abbreviated;
pub use search::{UnknownOperation, matches_pattern};

/// The operations of a model whose `Service/Method` another one has too.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Namesakes(BTreeMap<OperationId, Clash>);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Clash {
    /// Another component serves the very same method.
    in_other_component: bool,
    in_other_package: bool,
}

impl Namesakes {
    pub(crate) fn among(behaviours: &[Behaviour]) -> Self {
        let mut by_name: BTreeMap<_, BTreeMap<&str, Vec<&OperationId>>> = BTreeMap::new();
        for Behaviour { operation, .. } in behaviours {
            let name = (operation.short_service(), operation.short_method());
            by_name.entry(name).or_default().entry(&operation.method).or_default().push(operation);
        }
        let mut clashes = BTreeMap::new();
        for methods in by_name.values() {
            for served in methods.values() {
                let clash = Clash {
                    in_other_component: served.len() > 1,
                    in_other_package: methods.len() > 1,
                };
                if clash != Clash::default() {
                    clashes.extend(served.iter().map(|operation| ((*operation).clone(), clash)));
                }
            }
        }
        Self(clashes)
    }

    fn of(&self, operation: &OperationId) -> Clash {
        self.0.get(operation).copied().unwrap_or_default()
    }
}

/// The operation's `pkg.Service/Method`, with a long statement or route shortened.
pub fn abbreviated_method(operation: &OperationId) -> String {
    match operation.method.split_once('/') {
        Some((service, method)) => format!("{service}/{}", abbreviated(method)),
        None => operation.method.to_string(),
    }
}

impl Model {
    /// `pkg.Service/Method`, after `Component:` where several components serve the method.
    pub fn label(&self, operation: &OperationId) -> String {
        self.with_component(operation, &operation.method)
    }

    /// The [label](Self::label), with a long statement or route shortened.
    pub fn abbreviated_label(&self, operation: &OperationId) -> String {
        self.with_component(operation, &abbreviated_method(operation))
    }

    /// `Service/Method`, with the component or the package where that would be ambiguous. A long
    /// statement or route is shortened.
    pub fn short_label(&self, operation: &OperationId) -> String {
        if self.namesakes.of(operation).in_other_package {
            return self.abbreviated_label(operation);
        }
        let (service, method) = (operation.short_service(), operation.short_method());
        self.with_component(operation, &format!("{service}/{}", abbreviated(method)))
    }

    fn with_component(&self, operation: &OperationId, name: &str) -> String {
        if self.namesakes.of(operation).in_other_component {
            format!("{}:{name}", operation.component)
        } else {
            name.to_owned()
        }
    }
}
