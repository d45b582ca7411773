//! Shares one compilation of a whole schema among all of its plans that reach an `Any`.
//!
//! Each such plan reaches every type, so separate compilations would cost methods × types.

use std::sync::{Arc, Mutex, PoisonError, Weak};

use super::{OnAny, TypePlan, compile_types};
use crate::Schema;

/// The compilations that some plan still uses. They are looked up by the schema's content, because
/// a schema can be edited.
static IN_USE: Mutex<Vec<Weak<SharedTypes>>> = Mutex::new(Vec::new());

#[derive(Debug)]
pub(super) struct SharedTypes {
    schema: Schema,
    /// The schema's messages come first, in their order.
    pub(super) types: Arc<[TypePlan]>,
}

impl SharedTypes {
    /// Finds or makes the compilation. Returns `None` if the schema lacks a type that it names.
    pub(super) fn of(schema: &Schema) -> Option<Arc<Self>> {
        let mut in_use = IN_USE.lock().unwrap_or_else(PoisonError::into_inner);
        in_use.retain(|shared| shared.strong_count() > 0);
        let known = in_use.iter().filter_map(Weak::upgrade).find(|known| known.schema == *schema);
        known.or_else(|| {
            let names = schema.messages.keys().map(|name| &**name);
            let types = compile_types(schema, names, OnAny::CompileCases)?;
            let shared = Arc::new(Self { schema: schema.clone(), types });
            in_use.push(Arc::downgrade(&shared));
            Some(shared)
        })
    }
}
