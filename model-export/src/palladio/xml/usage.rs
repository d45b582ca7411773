//! Writes the usage model.

use super::element::Element;
use super::sequence::{ActionIds, linked, part_id, variable_usages};
use super::{STOEX, link, role_id, root, specification};
use crate::palladio::ir::{ActionKind, Id, ScenarioBranch, SeffAction, UsageScenario};

pub(super) fn usage_model(scenario: &UsageScenario) -> Element {
    let id = Id::new("scenario");
    let steps = match &scenario.branches[..] {
        [only] => calls(only),
        branches => {
            let mix = step("usagemodel:Branch").set("entityName", "recorded mix");
            vec![(part_id(&id, "mix"), mix.children(branches.iter().map(transition)))]
        }
    };
    let arrivals = format!("Exp({:?})", scenario.requests_per_second);
    let workload = Element::typed("workload_UsageScenario", "usagemodel:OpenWorkload")
        .child(specification("interArrivalTime_OpenWorkload", arrivals));
    let scenario = Element::new("usageScenario_UsageModel")
        .named(&id, "recorded workload")
        .child(behaviour("scenarioBehaviour_UsageScenario", &part_id(&id, "body"), steps))
        .child(workload);
    root("usagemodel:UsageModel", &["UsageModel"]).set("xmlns:stoex", STOEX).child(scenario)
}

fn transition(branch: &ScenarioBranch) -> Element {
    Element::new("branchTransitions_Branch")
        .set("branchProbability", branch.probability)
        .child(behaviour("branchedBehaviour_BranchTransition", &branch.id, calls(branch)))
}

fn behaviour(feature: &'static str, id: &Id, steps: Vec<(Id, Element)>) -> Element {
    let ends = ["usagemodel:Start", "usagemodel:Stop"].map(step);
    let links = ["predecessor", "successor"];
    Element::new(feature).set("id", id).children(linked(id, steps, ends, links))
}

fn calls(branch: &ScenarioBranch) -> Vec<(Id, Element)> {
    let mut ids = ActionIds::within(&branch.id);
    branch.calls.iter().map(|action| (ids.assign(action), call(action))).collect()
}

fn call(action: &SeffAction) -> Element {
    let ActionKind::Call { callee, inputs, outputs } = &action.kind else {
        unreachable!("a scenario is made of calls")
    };
    let role = role_id("entry", &callee.role());
    let signature = callee.signature_id();
    step("usagemodel:EntryLevelSystemCall")
        .set("entityName", &action.name)
        .child(link("providedRole_EntryLevelSystemCall", "system", role))
        .child(link("operationSignature__EntryLevelSystemCall", "repository", signature))
        .children(variable_usages("outputParameterUsages_EntryLevelSystemCall", outputs))
        .children(variable_usages("inputParameterUsages_EntryLevelSystemCall", inputs))
}

fn step(class: &str) -> Element {
    Element::typed("actions_ScenarioBehaviour", class)
}
