//! The remarks beside an operation's name.

use std::collections::BTreeSet;

use crate::doubt::fewest_thin_rows;
use crate::units::count;
use crate::{Action, Behaviour, Formula, Payload, Walk};

impl Behaviour {
    /// Whether `show` calls it `all explained`: nothing but its times is left to chance, and the
    /// evidence is neither thin nor in doubt.
    pub fn is_explained(&self) -> bool {
        self.shortcoming().is_none()
    }

    /// What `show` says beside its name: how many executions were seen, and what is unexplained.
    pub fn remarks(&self) -> Vec<String> {
        let mut remarks = vec![count(self.executions, "execution")];
        if self.left_out > 0 {
            remarks.push(format!("{} left out", self.left_out));
        }
        remarks.push(self.shortcoming().unwrap_or_else(|| "all explained".to_owned()));
        remarks
    }

    /// What the user can do to have more of it explained.
    pub fn hints(&self) -> Vec<String> {
        let hint = |field| {
            format!("the text of {field} decides a step; add it to `keep_text` and record again")
        };
        self.unkept_text.iter().map(hint).collect()
    }

    /// The most serious reason why the behaviour is not all explained.
    fn shortcoming(&self) -> Option<String> {
        let parts: BTreeSet<_> = self.walk().flat_map(|step| unexplained(&step.action)).collect();
        if !self.doubts.is_empty() {
            Some("see the warning".to_owned())
        } else if self.executions < Self::FEW_EXECUTIONS {
            Some("too few to rely on".to_owned())
        } else if !parts.is_empty() {
            Some(Vec::from_iter(parts).join(" and ") + " not fully explained")
        } else if self.walk().any(|step| thin_evidence(&step.action).is_some()) {
            Some("thin evidence in places".to_owned())
        } else {
            None
        }
    }
}

/// The names of the parts of a behaviour that this step leaves unexplained.
fn unexplained(action: &Action) -> impl Iterator<Item = &'static str> {
    let is_explained = |message: &Payload| {
        // A surrogate matters only if it has a pool, as a decision then counts its repeats.
        message
            .fields
            .iter()
            .all(|it| it.is_surrogate && it.pool.is_none() || it.value.is_explained())
    };
    let parts = match action {
        Action::Work { .. } | Action::Break {} | Action::Fork { .. } => vec![],
        Action::Call(call) => vec![("arguments", is_explained(&call.arguments))],
        Action::Let { value, .. } | Action::Update { value, .. } => {
            vec![("arguments", value.is_explained())]
        }
        Action::Return { status, reply } => {
            vec![("status", status.is_explained()), ("reply", is_explained(reply))]
        }
        Action::List { .. } | Action::Loop(_) | Action::Branch { .. } => {
            vec![("calls", action.decisions().into_iter().all(Formula::is_explained))]
        }
    };
    parts.into_iter().filter(|(_, is_explained)| !is_explained).map(|(part, _)| part)
}

/// The remark on a branch or a loop whose steps were seldom seen. The first formula of each block
/// tells how often that block ran.
pub(super) fn thin_evidence(action: &Action) -> Option<String> {
    let first_formulas = action.blocks().into_iter().filter_map(|block| {
        Walk::new(block).find_map(|step| step.action.formulas().into_iter().next())
    });
    let cases = count(fewest_thin_rows(first_formulas)?, "case");
    let part = if matches!(action, Action::Branch { .. }) { "one side" } else { "its steps" };
    Some(format!("thin evidence: {cases} of {part}"))
}
