//! What SEFFs and the usage model have in common: sequences of actions, and variable usages.

use std::collections::BTreeSet;

use super::element::Element;
use super::specification;
use crate::palladio::ir::{Id, SeffAction, VariableUsage};

/// Hands out unique ids within one SEFF or one branch of the usage scenario.
pub(super) struct ActionIds {
    owner: Id,
    taken: BTreeSet<Id>,
}

impl ActionIds {
    pub(super) fn within(owner: &Id) -> Self {
        Self { owner: owner.clone(), taken: BTreeSet::new() }
    }

    /// One step can give several actions with the same id. All but the first get a number.
    pub(super) fn assign(&mut self, action: &SeffAction) -> Id {
        let wanted = self.owner.child("step").join(&action.id);
        let numbered = (2..).map(|n| wanted.child(&format!("copy-{n}")));
        let mut candidates = [wanted.clone()].into_iter().chain(numbered);
        candidates.find(|id| self.taken.insert(id.clone())).expect("numbers do not run out")
    }
}

/// Returns the id of a part such as a loop's body. The empty name sets it apart from any action's.
pub(super) fn part_id(whole: &Id, name: &str) -> Id {
    whole.child("").child(name)
}

/// Puts `actions` between a start and a stop, gives each its id, and links it to its neighbours.
pub(super) fn linked(
    behaviour: &Id,
    mut actions: Vec<(Id, Element)>,
    [start, stop]: [Element; 2],
    [predecessor, successor]: [&str; 2],
) -> impl Iterator<Item = Element> {
    actions.insert(0, (part_id(behaviour, "start"), start.set("entityName", "start")));
    actions.push((part_id(behaviour, "stop"), stop.set("entityName", "stop")));
    let (ids, elements): (Vec<_>, Vec<_>) = actions.into_iter().unzip();
    elements.into_iter().enumerate().map(move |(index, element)| {
        let neighbours = [(predecessor, ids[..index].last()), (successor, ids.get(index + 1))];
        let links = neighbours.into_iter().filter_map(|(feature, id)| Some((feature, id?)));
        links.fold(element.set("id", &ids[index]), |element, (link, id)| element.set(link, id))
    })
}

pub(super) fn variable_usages(
    feature: &'static str,
    usages: &[VariableUsage],
) -> impl Iterator<Item = Element> {
    usages.iter().map(move |usage| {
        let variable = &usage.variable;
        let characterisation = Element::new("variableCharacterisation_VariableUsage")
            .set("type", variable.characterisation.name())
            .child(specification("specification_VariableCharacterisation", usage.to_stoex()));
        Element::new(feature)
            .child(characterisation)
            .children(reference("namedReference__VariableUsage", &variable.segments))
    })
}

/// Writes a variable's name, in which each segment is nested in the one before.
fn reference(feature: &'static str, segments: &[String]) -> Option<Element> {
    let (first, rest) = segments.split_first()?;
    let class =
        if rest.is_empty() { "stoex:VariableReference" } else { "stoex:NamespaceReference" };
    let inner = reference("innerReference_NamespaceReference", rest);
    Some(Element::typed(feature, class).set("referenceName", first).children(inner))
}
