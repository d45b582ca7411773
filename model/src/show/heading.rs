//! The remarks beside an operation's name.

use std::collections::BTreeSet;

use super::is_open;
use super::units::count;
use crate::{Action, Behaviour, Payload, Walk};

const EXPLAINED: &str = "all explained";

impl Behaviour {
    /// Whether `show` heads it `all explained`: nothing but its times is left to chance, and the
    /// evidence is neither thin nor in doubt.
    pub fn is_explained(&self) -> bool {
        verdict(self) == EXPLAINED
    }

    /// What `show` says beside its name: how many executions were seen, and what is unexplained.
    pub fn remarks(&self) -> Vec<String> {
        let mut notes = vec![count(self.executions, "execution")];
        notes.extend((self.left_out > 0).then(|| format!("{} left out", self.left_out)));
        notes.push(verdict(self));
        notes
    }
}

fn verdict(behaviour: &Behaviour) -> String {
    let mut open = BTreeSet::new();
    for step in behaviour.walk() {
        let fields =
            |payload: &Payload| payload.fields.iter().any(|f| !f.stand_in && is_open(&f.value));
        match &step.action {
            Action::Work { .. } => {}
            Action::Call(call) => open.extend(fields(&call.arguments).then_some("arguments")),
            Action::Let { value, .. } => open.extend(is_open(value).then_some("arguments")),
            Action::Return { status, reply } => {
                open.extend(is_open(status).then_some("status"));
                open.extend(fields(reply).then_some("reply"));
            }
            control => open.extend(control.formulas().into_iter().any(is_open).then_some("calls")),
        }
    }
    match Vec::from_iter(open).join(" and ") {
        _ if !behaviour.doubts.is_empty() => "see the warning".to_owned(),
        _ if behaviour.executions < Behaviour::FEW_EXECUTIONS => "too few to rely on".to_owned(),
        open if open.is_empty()
            && behaviour.walk().any(|step| thin_note(&step.action).is_some()) =>
        {
            "thin evidence in places".to_owned()
        }
        open if open.is_empty() => EXPLAINED.to_owned(),
        open => format!("{open} not fully explained"),
    }
}

/// The remark on a branch or loop whose steps were seldom seen.
pub(super) fn thin_note(action: &Action) -> Option<String> {
    let firsts = action.blocks().into_iter().filter_map(|block| {
        Walk::new(block).find_map(|step| step.action.formulas().into_iter().next())
    });
    let least =
        firsts.filter(|formula| formula.evidence.is_thin()).map(|f| f.evidence.rows).min()?;
    let part = if matches!(action, Action::Branch { .. }) { "one side" } else { "its steps" };
    Some(format!("thin evidence: {} of {part}", count(least, "case")))
}
