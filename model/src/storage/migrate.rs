//! Brings a model of an earlier form up to date.

use seffer_proto::Scalar;
use serde_json::{Map, Value, json};

use crate::{Action, Distribution, Doubt, Model, Rule, Step, StepId, Topic};

/// Format 1 has four kinds of loop, and so have the first files of format 2. This rewrites each in
/// `json`, which was parsed from `text`, and returns whether there was any.
pub(super) fn unify_loops(json: &mut Value, text: &str) -> bool {
    let behaviours = json.get_mut("behaviours").and_then(Value::as_array_mut).into_iter().flatten();
    let steps = behaviours.filter_map(|behaviour| behaviour.get_mut("steps"));
    steps.fold(false, |has_changed, steps| unify_loops_in(steps, text) | has_changed)
}

fn unify_loops_in(json: &mut Value, text: &str) -> bool {
    let mut has_changed = false;
    let parts: Vec<&mut Value> = match json {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(object) => {
            has_changed = unify_loop(object, text);
            object.values_mut().collect()
        }
        _ => Vec::new(),
    };
    parts
        .into_iter()
        .fold(has_changed, |has_changed, part| unify_loops_in(part, text) | has_changed)
}

fn unify_loop(step: &mut Map<String, Value>, text: &str) -> bool {
    for kind in ["repeat", "for_each", "for_each_batch"] {
        let Some(mut keys) = step.get_mut(kind).and_then(Value::as_object_mut).map(std::mem::take)
        else {
            continue;
        };
        step.remove(kind);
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
        return true;
    }
    false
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
