//! Applies a config's rules to what its services reflect, and words the warnings.

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use seffer_proto::Schema;

use super::{Failure, fetch};
use crate::config::{FieldRules, TapConfig};
use crate::options::Warn;
use crate::{Config, Error};

/// Shared by the taps of a config, as a rule needs to fit the schema of only one.
pub(crate) struct Reflector {
    rules: FieldRules,
    warn: Warn,
    progress: Mutex<Progress>,
}

struct Progress {
    /// The taps that have had no final answer.
    awaited: usize,
    /// Per rule, why it has fitted no schema. None before the first schema.
    misfits: Option<Vec<Option<String>>>,
}

impl Reflector {
    /// None if the config does without reflection.
    pub(crate) fn new(config: &Config, warn: &Warn) -> Option<Self> {
        let progress = Mutex::new(Progress { awaited: config.taps.len(), misfits: None });
        Some(Self { rules: config.reflection.clone()?, warn: warn.clone(), progress })
    }

    /// The schema of a tap's upstream, or none if it refuses. After an error, ask again.
    pub(crate) async fn schema(&self, tap: &TapConfig) -> Result<Option<Schema>, Failure> {
        let callee = &tap.callee;
        let schema = match fetch(tap).await {
            Ok((schema, warnings)) => {
                warnings.iter().for_each(|text| (self.warn)(&format!("{callee}: {text}")));
                Some(self.apply_rules(schema))
            }
            Err(Failure::Refused(cause)) => {
                (self.warn)(&format!(
                    "{callee} offers no reflection ({cause}), so only sizes are recorded; list its .proto files in a config's `protos`"
                ));
                None
            }
            Err(failure) => return Err(failure),
        };
        let mut progress = self.progress();
        progress.awaited -= 1;
        if progress.awaited == 0 {
            self.warn_of_misfits(&mut progress);
        }
        Ok(schema)
    }

    /// Gives the warnings that were held back for services that never answered.
    pub(crate) fn finish(&self) {
        self.warn_of_misfits(&mut self.progress());
    }

    /// Asks every service once, for the fields that would be stored by value.
    pub(crate) async fn kept_values(&self, taps: &[TapConfig]) -> Result<Vec<String>, Error> {
        let mut kept = BTreeSet::new();
        for tap in taps {
            let schema = self.schema(tap).await.map_err(|cause| Error::Reflection {
                address: tap.upstream.to_string(),
                cause: cause.to_string(),
            })?;
            kept.extend(schema.iter().flat_map(Schema::kept_values));
        }
        Ok(kept.into_iter().collect())
    }

    fn apply_rules(&self, mut schema: Schema) -> Schema {
        let applied = self.rules.apply(&mut schema);
        applied.notice.inspect(|notice| (self.warn)(notice));
        let mut progress = self.progress();
        progress.misfits = Some(match progress.misfits.take() {
            Some(earlier) => {
                earlier.into_iter().zip(applied.misfits).map(|(a, b)| b.and(a)).collect()
            }
            None => applied.misfits,
        });
        schema
    }

    fn warn_of_misfits(&self, progress: &mut Progress) {
        let misfits = progress.misfits.iter_mut().flatten().filter_map(Option::take);
        misfits.for_each(|text| (self.warn)(&text));
    }

    fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
