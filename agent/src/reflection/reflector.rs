//! Applies a config's field rules to the schemas of its services, and warns of what does not fit.

use std::collections::BTreeSet;
use std::sync::Mutex;

use seffer_proto::Schema;

use super::client::{ReflectionError, fetch_schema};
use crate::config::{FieldRules, TapConfig};
use crate::options::Warn;
use crate::{Config, Error, Options, lock};

/// All taps of a config share one reflector, because a rule needs to fit only one of their schemas.
pub(crate) struct Reflector {
    rules: FieldRules,
    warn: Warn,
    progress: Mutex<Progress>,
}

struct Progress {
    /// How many taps have had neither a schema nor a refusal yet.
    pending_taps: usize,
    /// For each rule that has fitted no schema yet, the reason. None before the first schema.
    mismatches: Option<Vec<Option<String>>>,
}

impl Config {
    /// The fields that a recording would store by value. With reflection, the services must be up.
    pub async fn kept_values(&self, options: &Options) -> Result<Vec<String>, Error> {
        for warning in &self.warnings {
            (options.warn)(warning);
        }
        let Some(reflector) = Reflector::new(self, &options.warn) else {
            return Ok(self.schema.kept_values());
        };
        let mut kept = BTreeSet::new();
        for tap in self.taps.iter().filter(|tap| tap.may_be_grpc()) {
            let schema = reflector.schema(tap).await.map_err(|cause| cause.at(&tap.upstream))?;
            kept.extend(schema.iter().flat_map(Schema::kept_values));
        }
        Ok(kept.into_iter().collect())
    }
}

impl Reflector {
    /// Returns none if the config does not use reflection.
    pub(crate) fn new(config: &Config, warn: &Warn) -> Option<Self> {
        let pending_taps = config.taps.iter().filter(|tap| tap.may_be_grpc()).count();
        let progress = Mutex::new(Progress { pending_taps, mismatches: None });
        Some(Self { rules: config.reflection.clone()?, warn: warn.clone(), progress })
    }

    /// The schema of a tap's upstream, or none if the upstream refuses. After an error, ask again.
    pub(crate) async fn schema(&self, tap: &TapConfig) -> Result<Option<Schema>, ReflectionError> {
        let callee = &tap.callee;
        let schema = match fetch_schema(&tap.upstream).await {
            Ok((mut schema, warnings)) => {
                for warning in warnings {
                    (self.warn)(&format!("{callee}: {warning}"));
                }
                self.apply_rules(&mut schema);
                Some(schema)
            }
            Err(ReflectionError::Refused(cause)) => {
                (self.warn)(&format!(
                    "{callee} offers no reflection ({cause}), so only sizes are recorded; list its \
                     .proto files in a config's `protos`"
                ));
                None
            }
            Err(error) => return Err(error),
        };
        lock(&self.progress).pending_taps -= 1;
        if lock(&self.progress).pending_taps == 0 {
            self.warn_of_mismatches();
        }
        Ok(schema)
    }

    /// Warns once of each rule that has fitted no schema. This happens when the last service has
    /// answered, or else when the agent stops.
    pub(crate) fn warn_of_mismatches(&self) {
        let mut progress = lock(&self.progress);
        for mismatch in progress.mismatches.iter_mut().flatten().filter_map(Option::take) {
            (self.warn)(&mismatch);
        }
    }

    fn apply_rules(&self, schema: &mut Schema) {
        let report = self.rules.apply(schema);
        if let Some(warning) = &report.warning {
            (self.warn)(warning);
        }
        let mut progress = lock(&self.progress);
        let mismatches = progress.mismatches.get_or_insert_with(|| report.mismatches.clone());
        for (earlier, latest) in mismatches.iter_mut().zip(report.mismatches) {
            if latest.is_none() {
                *earlier = None;
            }
        }
    }
}
