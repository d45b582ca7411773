//! Writes the usage model.

use super::element::Element;
use super::sequence::{ActionIds, linked, part_id, variable_usages};
use super::{STOEX, link, role_id, root, specification};
use crate::palladio::ir::{ActionKind, Id, ScenarioBranch, SeffAction, UsageScenario};
use crate::palladio::stoex::{short, short_probabilities};

pub(super) const SCENARIO: &str = "scenario";
/// SimuCom makes a class of this name and a package of it in lower case, so the two must differ.
pub(super) const SCENARIO_NAME: &str = "RecordedWorkload";

pub(super) fn usage_model(scenario: &UsageScenario) -> Element {
    let id = Id::new(SCENARIO);
    let steps = match &scenario.branches[..] {
        [only] => calls(only),
        branches => {
            let mix = step("usagemodel:Branch").called("recorded mix");
            let weights: Vec<_> = branches.iter().map(|branch| branch.probability).collect();
            let transitions = branches.iter().zip(short_probabilities(&weights)).map(transition);
            vec![(part_id(&id, "mix"), mix.children(transitions))]
        }
    };
    let arrivals = format!("Exp({:?})", short(scenario.requests_per_second));
    let workload = Element::typed("workload_UsageScenario", "usagemodel:OpenWorkload")
        .child(specification("interArrivalTime_OpenWorkload", arrivals));
    let scenario = Element::new("usageScenario_UsageModel")
        .named(&id, SCENARIO_NAME)
        .child(behaviour("scenarioBehaviour_UsageScenario", &part_id(&id, "body"), steps))
        .child(workload);
    root("usagemodel:UsageModel", &["UsageModel"]).set("xmlns:stoex", STOEX).child(scenario)
}

fn transition((branch, probability): (&ScenarioBranch, f64)) -> Element {
    Element::new("branchTransitions_Branch").set("branchProbability", probability).child(behaviour(
        "branchedBehaviour_BranchTransition",
        &branch.id,
        calls(branch),
    ))
}

fn behaviour(feature: &'static str, id: &Id, steps: Vec<(Id, Element)>) -> Element {
    let ends = ["usagemodel:Start", "usagemodel:Stop"].map(step);
    let links = ["predecessor", "successor"];
    Element::new(feature).set("id", id).children(linked(id, steps, ends, links))
}

fn calls(branch: &ScenarioBranch) -> Vec<(Id, Element)> {
    vec![(ActionIds::within(&branch.id).assign(&branch.call), call(&branch.call))]
}

fn call(action: &SeffAction) -> Element {
    let ActionKind::Call { callee, inputs, .. } = &action.kind else {
        unreachable!("a scenario is made of calls")
    };
    let role = role_id("entry", &callee.role());
    let signature = callee.signature_id();
    step("usagemodel:EntryLevelSystemCall")
        .called(&action.name)
        .child(link("providedRole_EntryLevelSystemCall", "system", role))
        .child(link("operationSignature__EntryLevelSystemCall", "repository", signature))
        .children(variable_usages("inputParameterUsages_EntryLevelSystemCall", inputs))
}

fn step(class: &str) -> Element {
    Element::typed("actions_ScenarioBehaviour", class)
}
