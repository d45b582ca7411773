//! One compilation of a whole schema, for all of its plans that reach an `Any`.
//!
//! Each of them reaches every type, so apart they would cost methods times types.

use std::sync::{Arc, Mutex, PoisonError, Weak};

use super::plan::{Reach, TypePlan, compile_types};
use crate::Schema;

/// Those that some plan still uses. They are found by content, as a schema can be edited.
static IN_USE: Mutex<Vec<Weak<SharedTypes>>> = Mutex::new(Vec::new());

#[derive(Debug)]
pub(super) struct SharedTypes {
    schema: Schema,
    /// Begins with the schema's messages, in their order.
    types: Arc<[TypePlan]>,
}

impl SharedTypes {
    /// None if the schema lacks a type that it names.
    pub(super) fn of(schema: &Schema) -> Option<Arc<Self>> {
        let mut in_use = IN_USE.lock().unwrap_or_else(PoisonError::into_inner);
        in_use.retain(|shared| shared.strong_count() > 0);
        let known = in_use.iter().filter_map(Weak::upgrade).find(|known| known.schema == *schema);
        known.or_else(|| {
            let names = schema.messages.keys().map(|name| &**name);
            let types = compile_types(schema, names, Reach::Everything)?;
            let shared = Arc::new(Self { schema: schema.clone(), types });
            in_use.push(Arc::downgrade(&shared));
            Some(shared)
        })
    }

    /// The types, and the position of the one with this name.
    pub(super) fn find(&self, name: &str) -> Option<(Arc<[TypePlan]>, usize)> {
        let position = self.schema.messages.keys().position(|known| **known == *name)?;
        Some((self.types.clone(), position))
    }
}
