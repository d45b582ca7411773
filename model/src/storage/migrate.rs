//! Brings a model of format 1 up to date.

use seffer_proto::Scalar;

use crate::{Action, Distribution, Doubt, Model, Rule, Step, StepId, Topic};

/// Format 1 only counts stalls, left-out executions and unattributed calls. This turns the counts
/// into a step and into doubts, so that predictions take them into account.
pub(super) fn from_version_1(model: &mut Model) {
    for behaviour in &mut model.behaviours {
        if let Some(stalls) = behaviour.stalls {
            let outcomes = [(0.0, 1.0 - stalls.share), (stalls.seconds, stalls.share)];
            let delays = Distribution::of(outcomes.map(|(time, p)| (Scalar::Number(time), p)));
            let step = delays.map(|delays| Step {
                id: StepId("stall".to_owned()),
                action: Action::Work { seconds: Rule::Random(delays).into() },
            });
            behaviour.steps.splice(0..0, step);
        }
        if behaviour.left_out > 0 {
            let all = behaviour.executions.saturating_add(behaviour.left_out);
            let doubt = Doubt::left_out(behaviour.left_out, all, "their calls were not known");
            behaviour.doubts.push(doubt);
        }
        if behaviour.cpu_share.is_some() {
            let text = "its CPU time was estimated in a way that is far too low under a steady \
                        load; learn the model again";
            behaviour.doubts.push(Doubt::new(Topic::Load, text));
        }
        let component = &behaviour.operation.component;
        for traffic in &model.background {
            let is_probe = traffic.operation.method.starts_with("grpc.");
            if traffic.caller.as_ref() == Some(component) && !is_probe {
                let doubt = Doubt::unattributed(component, &traffic.operation, traffic.calls);
                behaviour.doubts.push(doubt);
            }
        }
    }
}
