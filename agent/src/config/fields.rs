//! `keep_text` and `ignore`, which apply to schemas from files and from reflection alike.

use seffer_proto::Schema;

/// The entries of both lists, `keep_text` first, so that `ignore` wins.
#[derive(Clone, Debug, Default)]
pub(crate) struct FieldRules(pub(super) Vec<FieldRule>);

#[derive(Clone, Debug)]
pub(super) struct FieldRule {
    pub(super) place: String,
    pub(super) path: String,
    pub(super) keeps: bool,
}

/// What came of applying the rules to a schema.
pub(crate) struct Applied {
    /// Per rule, why it does not fit.
    pub(crate) misfits: Vec<Option<String>>,
    /// Names the fields that are dropped although no rule says so.
    pub(crate) notice: Option<String>,
}

impl FieldRules {
    pub(crate) fn apply(&self, schema: &mut Schema) -> Applied {
        let apply = |FieldRule { place, path, keeps }: &FieldRule| {
            let outcome = if *keeps { schema.keep_text(path) } else { schema.ignore(path) };
            outcome.err().map(|cause| format!("{place}: {cause}"))
        };
        let misfits = self.0.iter().map(apply).collect();
        let is_unlisted = |path: &String| self.0.iter().all(|rule| rule.path != *path);
        let secrets: Vec<String> = schema.dropped_fields().filter(is_unlisted).collect();
        let notice = (!secrets.is_empty()).then(|| format!(
            "not recording what looks like a secret: {}; list a field in `keep_text` to record it",
            secrets.join(", ")
        ));
        Applied { misfits, notice }
    }
}
