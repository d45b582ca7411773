//! Lists every unexplained formula where it is, with what follows from it and what to do.

use seffer_proto::{OperationId, Variable};

use super::slice::BackwardSlice;
use super::unexplained::{Effect, Unexplained};
use crate::{Behaviour, Model, StepId};

/// A guard, count, status or field that is left to chance, or may only be memorised.
#[derive(Clone, Debug, PartialEq)]
pub struct UnexplainedPart {
    /// The operation that it is in.
    pub operation: OperationId,
    /// The step that it is in.
    pub step: StepId,
    /// The variable that it sets; none for a guard, a count or a status.
    pub target: Option<Variable>,
    /// Whether calls, time or a notable number of bytes depend on it.
    pub matters: bool,
    /// What it is, and what follows from it.
    pub text: String,
    /// What the user can do about it; empty if nothing needs doing.
    pub advice: String,
}

impl Model {
    /// Every unexplained part, in the order of the steps; callers come first.
    pub fn unexplained_parts(&self) -> Vec<UnexplainedPart> {
        let behaviours = self.callers_first();
        let deciding = BackwardSlice::of(&behaviours);
        let driving = BackwardSlice::with_times(&behaviours);
        let mut parts = Vec::new();
        for behaviour in behaviours {
            for found in Unexplained::of(self, behaviour, &deciding) {
                let drives_time = found.effect >= Effect::Sizes
                    && found
                        .target
                        .as_ref()
                        .is_some_and(|(at, target)| driving.includes(at, target));
                let text = if drives_time {
                    let subject = &found.subject;
                    format!(
                        "{subject} is not explained and a time depends on it, so that is an average"
                    )
                } else {
                    found.doubt().text
                };
                let matters = drives_time || found.effect != Effect::Harmless;
                parts.push(UnexplainedPart {
                    operation: behaviour.operation.clone(),
                    step: found.step.id.clone(),
                    advice: if matters {
                        self.advice(behaviour, found.effect)
                    } else {
                        String::new()
                    },
                    target: found.target.map(|(_, target)| target),
                    matters,
                    text,
                });
            }
        }
        parts
    }

    fn advice(&self, behaviour: &Behaviour, effect: Effect) -> String {
        let hints = behaviour.hints();
        match effect {
            Effect::Overfit => "record more varied requests".to_owned(),
            Effect::Decides if !hints.is_empty() => hints.join("; "),
            Effect::Decides if self.is_from_spans(&behaviour.operation) => {
                "keep what decides it, with `--attribute` for a span or a tap for a message; if \
                 state decides it, ask `seffer predict` with `--set`"
                    .to_owned()
            }
            Effect::Decides => "if an unrecorded call decides it, put a tap on that; if state \
                                does, ask `seffer predict` with `--set`"
                .to_owned(),
            Effect::FeedsDecision | Effect::Sizes | Effect::Harmless => {
                "it probably comes from stored data; try other values with `seffer predict --set`"
                    .to_owned()
            }
        }
    }
}
