//! SEFFs, and the chains and variables that they share with the usage model.

use std::collections::BTreeSet;

use super::element::Element;
use super::{Writer, required_role, resource_type, specification};
use crate::palladio::id::Id;
use crate::palladio::routine::Routine;
use crate::palladio::stoex::Term;
use crate::palladio::tree::{Action, Kind, Usage};

const STEP: &str = "steps_Behaviour";

/// Hands out the ids within one SEFF or visit. A step that is lowered twice asks twice for one.
pub(super) struct Ids {
    owner: Id,
    taken: BTreeSet<Id>,
}

impl Ids {
    pub(super) fn within(owner: Id) -> Self {
        Self { owner, taken: BTreeSet::new() }
    }

    /// The id of an action.
    pub(super) fn of(&mut self, action: &Action) -> Id {
        let wanted = self.owner.child("step").join(&action.id);
        let numbered = (2..).map(|n| wanted.child(&format!("copy-{n}")));
        let mut candidates = [wanted.clone()].into_iter().chain(numbered);
        candidates.find(|id| self.taken.insert(id.clone())).expect("numbers do not run out")
    }
}

/// The id of a part of an action or behaviour. No action's id has an empty name in this place.
pub(super) fn part(whole: &Id, name: &str) -> Id {
    whole.child("").child(name)
}

/// Gives each element its id, and links it to its neighbours by the two features.
pub(super) fn chain(steps: Vec<(Id, Element)>, [before, after]: [&'static str; 2]) -> Vec<Element> {
    let ids: Vec<_> = steps.iter().map(|(id, _)| id.clone()).collect();
    let link = |(at, (id, element)): (usize, (Id, Element))| {
        let neighbours = [(before, ids[..at].last()), (after, ids.get(at + 1))];
        let present = neighbours.into_iter().filter_map(|(feature, id)| Some((feature, id?)));
        present.fold(element.set("id", id), |element, (feature, id)| element.set(feature, id))
    };
    steps.into_iter().enumerate().map(link).collect()
}

pub(super) fn variables(feature: &'static str, usages: &[Usage]) -> impl Iterator<Item = Element> {
    usages.iter().map(move |Usage { key, value }| {
        let stoex = if key.is_count() { value.to_stoex_count() } else { value.to_stoex() };
        let characterisation = Element::new("variableCharacterisation_VariableUsage")
            .set("type", key.characterisation.name())
            .child(specification("specification_VariableCharacterisation", stoex));
        Element::new(feature)
            .child(characterisation)
            .children(reference("namedReference__VariableUsage", &key.segments))
    })
}

fn reference(feature: &'static str, segments: &[String]) -> Option<Element> {
    let (first, rest) = segments.split_first()?;
    let class =
        if rest.is_empty() { "stoex:VariableReference" } else { "stoex:NamespaceReference" };
    let inner = reference("innerReference_NamespaceReference", rest);
    Some(Element::typed(feature, class).set("referenceName", first).children(inner))
}

pub(super) struct Seff<'a> {
    writer: &'a Writer<'a>,
    routine: &'a Routine,
    ids: Ids,
}

impl<'a> Seff<'a> {
    pub(super) fn write(
        writer: &'a Writer<'a>,
        routine: &'a Routine,
        actions: &[Action],
    ) -> Element {
        let id = Id::new("seff").join(&routine.host.id()).join(&routine.signature());
        let element = Element::typed(
            "serviceEffectSpecifications__BasicComponent",
            "seff:ResourceDemandingSEFF",
        )
        .set("describedService__SEFF", routine.signature());
        Self { writer, routine, ids: Ids::within(id.clone()) }.behaviour(element, &id, actions)
    }

    fn behaviour(&mut self, element: Element, id: &Id, actions: &[Action]) -> Element {
        let end =
            |class, name| (part(id, name), Element::typed(STEP, class).set("entityName", name));
        let mut steps = vec![end("seff:StartAction", "start")];
        for action in actions {
            let id = self.ids.of(action);
            let element = self.action(&id, &action.kind).set("entityName", &action.name);
            steps.push((id, element));
        }
        steps.push(end("seff:StopAction", "stop"));
        let features = ["predecessor_AbstractAction", "successor_AbstractAction"];
        element.set("id", id).children(chain(steps, features))
    }

    fn action(&mut self, id: &Id, kind: &Kind) -> Element {
        let step = |class| Element::typed(STEP, class);
        match kind {
            Kind::Call { routine, inputs, outputs } => step("seff:ExternalCallAction")
                .set("calledService_ExternalService", routine.signature())
                .set("role_ExternalService", required_role(&self.routine.host, &routine.port()))
                .children(variables("inputVariableUsages__CallAction", inputs))
                .children(variables("returnVariableUsage__CallReturnAction", outputs)),
            Kind::Demand { resource, seconds } => step("seff:InternalAction").child(
                Element::new("resourceDemand_Action")
                    .child(specification(
                        "specification_ParametericResourceDemand",
                        seconds.to_stoex(),
                    ))
                    .child(resource_type("requiredResource_ParametricResourceDemand", *resource)),
            ),
            Kind::SetResults(results) => step("seff:SetVariableAction")
                .children(variables("localVariableUsages_SetVariableAction", results)),
            Kind::Branch { guard, then, otherwise } => {
                step("seff:BranchAction").children(self.arms(id, guard, then, otherwise))
            }
            Kind::Loop { count, body } => step("seff:LoopAction")
                .child(self.body(id, body))
                .child(specification("iterationCount_LoopAction", count.to_stoex_count())),
            Kind::Iterate { parameter, body } => {
                let path = self.writer.parameter_path(self.routine, parameter);
                step("seff:CollectionIteratorAction")
                    .set(
                        "parameter_CollectionIteratorAction",
                        path.expect("it is a request's field"),
                    )
                    .child(self.body(id, body))
            }
            Kind::Fork { joined, detached } => {
                step("seff:ForkAction").children(self.fork(id, joined, detached))
            }
        }
    }

    fn body(&mut self, id: &Id, body: &[Action]) -> Element {
        self.behaviour(Element::new("bodyBehaviour_Loop"), &part(id, "body"), body)
    }

    fn arms(
        &mut self,
        id: &Id,
        guard: &Term,
        then: &[Action],
        otherwise: &[Action],
    ) -> [Element; 2] {
        let arm = |class| Element::typed("branches_Branch", class);
        let [yes, no] = match guard.probability() {
            Some(p) => [p, 1.0 - p]
                .map(|p| arm("seff:ProbabilisticBranchTransition").set("branchProbability", p)),
            // The opposite guard would be a second draw, and both could fail.
            None => [guard.to_stoex(), "true".to_owned()].map(|guard| {
                arm("seff:GuardedBranchTransition")
                    .child(specification("branchCondition_GuardedBranchTransition", guard))
            }),
        };
        [(yes, "then", then), (no, "else", otherwise)].map(|(arm, name, actions)| {
            let (id, element) = (part(id, name), Element::new("branchBehaviour_BranchTransition"));
            arm.named(&id, name).child(self.behaviour(element, &part(&id, "body"), actions))
        })
    }

    fn fork(&mut self, id: &Id, joined: &[Vec<Action>], detached: &[Vec<Action>]) -> Vec<Element> {
        let mut threads = |feature, name: &str, threads: &[Vec<Action>]| -> Vec<_> {
            let write = |(number, actions): (usize, &Vec<Action>)| {
                self.behaviour(
                    Element::new(feature),
                    &part(id, &format!("{name}-{number}")),
                    actions,
                )
            };
            (1..).zip(threads).map(write).collect()
        };
        let mut parts = threads("asynchronousForkedBehaviours_ForkAction", "detached", detached);
        if !joined.is_empty() {
            let joined =
                threads("synchronousForkedBehaviours_SynchronisationPoint", "joined", joined);
            let point = Element::new("synchronisingBehaviours_ForkAction");
            parts.push(point.set("id", part(id, "join")).children(joined));
        }
        parts
    }
}
