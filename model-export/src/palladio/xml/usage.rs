//! The usage model.

use super::behaviour::{Ids, chain, part, variables};
use super::element::Element;
use super::{Writer, entry_role, root, specification};
use crate::palladio::id::Id;
use crate::palladio::tree::{Action, Kind, Visit};

const STEP: &str = "actions_ScenarioBehaviour";

impl Writer<'_> {
    pub(super) fn usage_model(&self) -> Element {
        let (usage, id) = (&self.architecture.usage, Id::new("scenario"));
        let steps = match &usage.visits[..] {
            [only] => self.calls(only),
            visits => {
                let branch = Element::typed(STEP, "usagemodel:Branch")
                    .set("entityName", "recorded mix")
                    .children(visits.iter().map(|visit| self.transition(visit)));
                vec![(part(&id, "mix"), branch)]
            }
        };
        let arrivals = format!("Exp({:?})", usage.rate);
        let workload = Element::typed("workload_UsageScenario", "usagemodel:OpenWorkload")
            .child(specification("interArrivalTime_OpenWorkload", arrivals));
        let scenario = Element::new("usageScenario_UsageModel")
            .named(&id, "recorded workload")
            .child(behaviour("scenarioBehaviour_UsageScenario", &part(&id, "body"), steps))
            .child(workload);
        root("usagemodel:UsageModel", &["usagemodel", "stoex"]).child(scenario)
    }

    fn transition(&self, visit: &Visit) -> Element {
        Element::new("branchTransitions_Branch")
            .set("branchProbability", visit.share)
            .child(behaviour("branchedBehaviour_BranchTransition", &visit.id, self.calls(visit)))
    }

    fn calls(&self, visit: &Visit) -> Vec<(Id, Element)> {
        let mut ids = Ids::within(visit.id.clone());
        visit.actions.iter().map(|action| (ids.of(action), self.call(action))).collect()
    }

    fn call(&self, action: &Action) -> Element {
        let Kind::Call { routine, inputs, outputs } = &action.kind else {
            unreachable!("a visit is made of calls")
        };
        let (role, signature) = (entry_role(&routine.port()), routine.signature());
        Element::typed(STEP, "usagemodel:EntryLevelSystemCall")
            .set("entityName", &action.name)
            .child(self.link("providedRole_EntryLevelSystemCall", "system", role))
            .child(self.link("operationSignature__EntryLevelSystemCall", "repository", signature))
            .children(variables("outputParameterUsages_EntryLevelSystemCall", outputs))
            .children(variables("inputParameterUsages_EntryLevelSystemCall", inputs))
    }
}

fn behaviour(feature: &'static str, id: &Id, steps: Vec<(Id, Element)>) -> Element {
    let end = |class, name| (part(id, name), Element::typed(STEP, class).set("entityName", name));
    let steps = [end("usagemodel:Start", "start")]
        .into_iter()
        .chain(steps)
        .chain([end("usagemodel:Stop", "stop")]);
    Element::new(feature)
        .set("id", id)
        .children(chain(steps.collect(), ["predecessor", "successor"]))
}
