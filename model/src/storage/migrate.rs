//! Brings a model of format 1 up to date.

use seffer_proto::Scalar;
use serde_json::{Map, Value, json};

use crate::{Action, Distribution, Doubt, Model, Rule, Step, StepId, Topic};

/// Format 1 has four kinds of loop. This rewrites each in `json`, which was parsed from `text`.
pub(super) fn unify_loops(json: &mut Value, text: &str) {
    match json {
        Value::Array(items) => items.iter_mut().for_each(|item| unify_loops(item, text)),
        Value::Object(object) => {
            object.values_mut().for_each(|value| unify_loops(value, text));
            if object.get("id").is_some_and(Value::is_string) {
                unify_loop(object, text);
            }
        }
        _ => {}
    }
}

fn unify_loop(step: &mut Map<String, Value>, text: &str) {
    for kind in ["repeat", "for_each", "for_each_batch"] {
        let Some(Value::Object(mut keys)) = step.remove(kind) else { continue };
        if let Some(lists) = keys.remove("lists") {
            keys.insert("elements".into(), json!({"lists": lists}));
        }
        if let Some(name) = keys.remove("batch") {
            let size =
                json!({"rule": {"exact": keys.remove("size").unwrap_or_default().to_string()}});
            let of = json!({"lists": [keys.remove("list")]});
            let parts = json!({"name": name, "of": of, "partition": {"batches": {"size": size}}});
            keys.insert("parts".into(), parts);
            // These loops had no index, so theirs must hide no other name.
            let mut index = "batch_index".to_owned();
            while text.contains(&format!("\"{index}\"")) {
                index.push('_');
            }
            keys.insert("index".into(), index.into());
        }
        step.insert("loop".into(), keys.into());
    }
}

/// Format 1 only counts stalls, left-out executions and unattributed calls. This turns the counts
/// into a step and into doubts, so that predictions take them into account.
pub(super) fn from_version_1(model: &mut Model) {
    for behaviour in &mut model.behaviours {
        // This listed every string in scope, whether or not it decided anything.
        behaviour.unkept_text.clear();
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
