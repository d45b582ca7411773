//! What the decoders of all connections of one tap share.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use seffer_proto::{FingerprintKey, Sensitivity};
use seffer_trace::naming::{FieldChoices, FieldNamer};

use crate::sql::Statement;
use crate::{Budget, Lease};

/// A cache starts anew once it has this many entries.
const MAX_CACHED: usize = 1024;

/// The key, the memory and the evidence that the decoders of one tap share.
pub struct Context {
    pub(crate) key: FingerprintKey,
    pub(crate) budget: Budget,
    fields: Mutex<FieldNamer>,
    /// Whether each column is named like a secret.
    secrets: Cache<bool>,
    /// The statements that have parameters, by their text.
    pub(crate) statements: Cache<Arc<Statement>>,
}

/// The results of a costly function of a text.
pub(crate) struct Cache<T>(Mutex<HashMap<Box<str>, T>>);

impl Context {
    /// Fingerprints are made with `key`, and `choices` apply to the fields of HTTP messages.
    pub fn new(key: FingerprintKey, budget: Budget, choices: FieldChoices) -> Self {
        Self {
            key,
            budget,
            fields: Mutex::new(FieldNamer::new(key, choices)),
            secrets: Cache(Mutex::default()),
            statements: Cache(Mutex::default()),
        }
    }

    /// A lease of the budget that the decoders use, for what a tap holds on their behalf.
    pub fn lease(&self) -> Lease {
        self.budget.lease()
    }

    /// The evidence on which keys of HTTP messages are the names of fields.
    pub fn fields(&self) -> MutexGuard<'_, FieldNamer> {
        lock(&self.fields)
    }

    /// The key for the values of a column, or none if the column is named like a secret.
    pub(crate) fn key_for(&self, column: &str) -> Option<FingerprintKey> {
        let is_secret = self.secrets.get(column).unwrap_or_else(|| {
            let is_secret = Sensitivity::default().of_field("", column).hides_text;
            self.secrets.insert(column, is_secret);
            is_secret
        });
        if is_secret { None } else { Some(self.key) }
    }
}

impl<T: Clone> Cache<T> {
    pub(crate) fn get(&self, text: &str) -> Option<T> {
        lock(&self.0).get(text).cloned()
    }

    pub(crate) fn insert(&self, text: &str, value: T) {
        let mut entries = lock(&self.0);
        if entries.len() >= MAX_CACHED {
            entries.clear();
        }
        entries.insert(text.into(), value);
    }
}

/// Locks a mutex even after a panic under it, which has cost only the connection that it was in.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
