//! Writes a SEFF.

use std::collections::BTreeMap;

use super::element::Element;
use super::sequence::{ActionIds, linked, part_id, variable_usages};
use super::{passive_resource_id, required_role_id, resource_type, specification};
use crate::palladio::ir::{ActionKind, Id, PcmModel, SeffAction, SeffKey, Signature};
use crate::palladio::stoex::{Term, short_probabilities};

/// Where each signature is in the repository. Parameters have no ids, and are referred to by that.
pub(super) struct SignaturePaths<'a>(BTreeMap<&'a Id, (String, &'a Signature)>);

impl<'a> SignaturePaths<'a> {
    pub(super) fn of(pcm: &'a PcmModel) -> Self {
        let mut paths = BTreeMap::new();
        for (outer, interface) in pcm.interfaces.values().enumerate() {
            for (inner, (id, signature)) in interface.signatures.iter().enumerate() {
                let path = format!(
                    "//@interfaces__Repository.{outer}/@signatures__OperationInterface.{inner}"
                );
                paths.insert(id, (path, signature));
            }
        }
        Self(paths)
    }

    fn parameter(&self, seff: &SeffKey, name: &str) -> String {
        let (path, signature) = &self.0[&seff.signature_id()];
        let position = signature.parameters.iter().position(|parameter| parameter.name == name);
        let position = position.expect("an iterator runs over a parameter");
        format!("{path}/@parameters__OperationSignature.{position}")
    }
}

pub(super) fn seff(paths: &SignaturePaths, key: &SeffKey, actions: &[SeffAction]) -> Element {
    let id = Id::new("seff").join(&key.component.id()).join(&key.signature_id());
    let feature = "serviceEffectSpecifications__BasicComponent";
    let element = Element::typed(feature, "seff:ResourceDemandingSEFF")
        .set("describedService__SEFF", key.signature_id());
    SeffWriter { paths, key, ids: ActionIds::within(&id) }.behaviour(element, &id, actions)
}

struct SeffWriter<'a> {
    paths: &'a SignaturePaths<'a>,
    key: &'a SeffKey,
    ids: ActionIds,
}

impl SeffWriter<'_> {
    /// Fills `element` with a sequence of actions, which PCM calls a behaviour.
    fn behaviour(&mut self, element: Element, id: &Id, actions: &[SeffAction]) -> Element {
        let mut steps = Vec::new();
        for action in actions {
            let id = self.ids.assign(action);
            let element = self.action(&id, &action.kind).called(&action.name);
            steps.push((id, element));
        }
        let ends = ["seff:StartAction", "seff:StopAction"].map(step);
        let links = ["predecessor_AbstractAction", "successor_AbstractAction"];
        element.set("id", id).children(linked(id, steps, ends, links))
    }

    fn action(&mut self, id: &Id, kind: &ActionKind) -> Element {
        match kind {
            ActionKind::Call { callee, inputs, outputs } => step("seff:ExternalCallAction")
                .set("calledService_ExternalService", callee.signature_id())
                .set("role_ExternalService", required_role_id(&self.key.component, &callee.role()))
                .children(variable_usages("inputVariableUsages__CallAction", inputs))
                .children(variable_usages("returnVariableUsage__CallReturnAction", outputs)),
            ActionKind::Demand { resource, seconds } => {
                // The misspelling is PCM's.
                let feature = "specification_ParametericResourceDemand";
                let demand = Element::new("resourceDemand_Action")
                    .child(specification(feature, seconds.to_stoex()))
                    .child(resource_type("requiredResource_ParametricResourceDemand", *resource));
                step("seff:InternalAction").child(demand)
            }
            // The two features differ in their case.
            ActionKind::Acquire(resource) => step("seff:AcquireAction").set(
                "passiveresource_AcquireAction",
                passive_resource_id(&self.key.component, resource),
            ),
            ActionKind::Release(resource) => step("seff:ReleaseAction").set(
                "passiveResource_ReleaseAction",
                passive_resource_id(&self.key.component, resource),
            ),
            ActionKind::SetResults(results) => step("seff:SetVariableAction")
                .children(variable_usages("localVariableUsages_SetVariableAction", results)),
            ActionKind::Branch { guard, then, otherwise } => {
                self.branch(id, guard, then, otherwise)
            }
            ActionKind::Loop { count, body } => step("seff:LoopAction")
                .child(self.part("bodyBehaviour_Loop", id, "body", body))
                .child(specification("iterationCount_LoopAction", count.to_stoex_count())),
            ActionKind::Iterate { parameter, body } => step("seff:CollectionIteratorAction")
                .set(
                    "parameter_CollectionIteratorAction",
                    self.paths.parameter(self.key, parameter),
                )
                .child(self.part("bodyBehaviour_Loop", id, "body", body)),
            ActionKind::Fork { joined, detached } => self.fork(id, joined, detached),
        }
    }

    /// Writes a behaviour that is nested in `whole`.
    fn part(
        &mut self,
        feature: &'static str,
        whole: &Id,
        name: &str,
        actions: &[SeffAction],
    ) -> Element {
        self.behaviour(Element::new(feature), &part_id(whole, name), actions)
    }

    fn branch(
        &mut self,
        id: &Id,
        guard: &Term,
        then: &[SeffAction],
        otherwise: &[SeffAction],
    ) -> Element {
        let transition = |class| Element::typed("branches_Branch", class);
        let [yes, no] = match guard.probability() {
            Some(p) => {
                let chances = short_probabilities(&[p, 1.0 - p]);
                [chances[0], chances[1]].map(|p| {
                    transition("seff:ProbabilisticBranchTransition").set("branchProbability", p)
                })
            }
            // A negated guard for the second arm would be a second draw, so that both could fail.
            None => [guard.to_stoex(), "true".to_owned()].map(|guard| {
                transition("seff:GuardedBranchTransition")
                    .child(specification("branchCondition_GuardedBranchTransition", guard))
            }),
        };
        let arms = [(yes, "then", "then", then), (no, "else", "otherwise", otherwise)].map(
            |(arm, part, name, actions)| {
                let id = part_id(id, part);
                let body = self.part("branchBehaviour_BranchTransition", &id, "body", actions);
                arm.named(&id, name).child(body)
            },
        );
        step("seff:BranchAction").children(arms)
    }

    fn fork(
        &mut self,
        id: &Id,
        joined: &[Vec<SeffAction>],
        detached: &[Vec<SeffAction>],
    ) -> Element {
        let mut fork = step("seff:ForkAction");
        for (number, thread) in (1..).zip(detached) {
            let feature = "asynchronousForkedBehaviours_ForkAction";
            fork = fork.child(self.part(feature, id, &format!("detached-{number}"), thread));
        }
        let mut join =
            Element::new("synchronisingBehaviours_ForkAction").set("id", part_id(id, "join"));
        for (number, thread) in (1..).zip(joined) {
            let feature = "synchronousForkedBehaviours_SynchronisationPoint";
            join = join.child(self.part(feature, id, &format!("joined-{number}"), thread));
        }
        if joined.is_empty() { fork } else { fork.child(join) }
    }
}

fn step(class: &str) -> Element {
    Element::typed("steps_Behaviour", class)
}
