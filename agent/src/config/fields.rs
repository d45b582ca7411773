//! The lists `keep_text` and `ignore`, which apply to schemas from files and from reflection alike,
//! and to the fields of HTTP messages.

use seffer_proto::Schema;
use seffer_proto::route::{BODY_FIELD, PATH_FIELD, QUERY_FIELD};
use seffer_trace::naming::FieldChoices;

use super::ConfigError;

/// The parts of an HTTP message, with which the path of one of its fields begins.
const HTTP_PARTS: [&str; 3] = [BODY_FIELD, PATH_FIELD, QUERY_FIELD];

/// The entries of both lists. Those of `keep_text` come first, so that `ignore` wins.
#[derive(Clone, Debug, Default)]
pub(crate) struct FieldRules(pub(super) Vec<FieldRule>);

#[derive(Clone, Debug)]
pub(super) struct FieldRule {
    /// The file and line of the entry.
    pub(super) place: String,
    /// The field's full name, such as `shop.Order.user`.
    pub(super) path: String,
    pub(super) keeps_text: bool,
}

/// The result of applying the rules to one schema.
pub(crate) struct RuleReport {
    /// For each rule, the reason why it does not fit the schema, if there is one.
    pub(crate) mismatches: Vec<Option<String>>,
    /// Names the fields that are dropped as likely secrets, although no rule says so.
    pub(crate) warning: Option<String>,
}

impl FieldRules {
    /// The entries that name fields of HTTP messages.
    pub(super) fn for_http(&self) -> FieldChoices {
        let paths = |keeps_text| {
            let rules = self
                .0
                .iter()
                .filter(|rule| rule.keeps_text == keeps_text && is_in_http(&rule.path));
            rules.map(|rule| rule.path.clone()).collect()
        };
        FieldChoices { kept: paths(true), ignored: paths(false), ..FieldChoices::default() }
    }

    pub(crate) fn apply(&self, schema: &mut Schema) -> RuleReport {
        let mut mismatches = Vec::new();
        for FieldRule { place, path, keeps_text } in &self.0 {
            let result = if *keeps_text { schema.keep_text(path) } else { schema.ignore(path) };
            let mismatch = if is_in_http(path) { None } else { result.err() };
            mismatches.push(mismatch.map(|cause| format!("{place}: {cause}")));
        }
        let is_unlisted = |path: &String| self.0.iter().all(|rule| rule.path != *path);
        let secrets: Vec<String> = schema.dropped_fields().filter(is_unlisted).collect();
        let warning = (!secrets.is_empty()).then(|| format!(
            "not recording what looks like a secret: {}; list a field in `keep_text` to record it",
            secrets.join(", ")
        ));
        RuleReport { mismatches, warning }
    }
}

impl RuleReport {
    pub(super) fn require_all(&self) -> Result<(), ConfigError> {
        let first = self.mismatches.iter().flatten().next();
        first.map_or(Ok(()), |mismatch| Err(ConfigError(mismatch.clone())))
    }
}

pub(super) fn is_in_http(path: &str) -> bool {
    path.split(['.', '[']).next().is_some_and(|part| HTTP_PARTS.contains(&part))
}
