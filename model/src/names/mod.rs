//! How operations are named for a reader, and found by what a user types.

mod abbreviation;
mod search;

use seffer_proto::OperationId;

use crate::Model;
use abbreviation::abbreviated;
pub use search::{UnknownOperation, matches_pattern};

impl Model {
    /// `pkg.Service/Method`, after `Component:` where several components serve the method.
    pub fn label(&self, operation: &OperationId) -> String {
        self.with_component(operation, &operation.method)
    }

    /// The [label](Self::label), with a long statement or route shortened.
    pub fn abbreviated_label(&self, operation: &OperationId) -> String {
        match operation.method.split_once('/') {
            Some((service, method)) => {
                self.with_component(operation, &format!("{service}/{}", abbreviated(method)))
            }
            None => self.label(operation),
        }
    }

    /// `Service/Method`, with the component or the package where that would be ambiguous. A long
    /// statement or route is shortened.
    pub fn short_label(&self, operation: &OperationId) -> String {
        let (service, method) = (operation.short_service(), operation.short_method());
        let short = format!("{service}/{}", abbreviated(method));
        let mut namesakes =
            self.behaviours.iter().map(|behaviour| &behaviour.operation).filter(|other| {
                other.method.ends_with(method)
                    && *other != operation
                    && other.short_method() == method
                    && other.short_service() == service
            });
        if namesakes.clone().next().is_none() {
            short
        } else if namesakes.all(|other| other.method == operation.method) {
            format!("{}:{short}", operation.component)
        } else {
            self.abbreviated_label(operation)
        }
    }

    fn with_component(&self, operation: &OperationId, name: &str) -> String {
        let is_shared = self.behaviours.iter().any(|other| {
            other.operation.method == operation.method && other.operation != *operation
        });
        if is_shared { format!("{}:{name}", operation.component) } else { name.to_owned() }
    }
}
