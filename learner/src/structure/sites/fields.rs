//! Tells places apart by the fields that their calls set, or by one field's few values.

use seffer_proto::{Scalar, Schema};

use super::{MAX_PLACES, Places, spread};
use crate::features::TypedVariable;
use crate::structure::subtrace::{CallEvent, Site, SubTrace};
use crate::structure::values::request_variables;

pub(super) fn places(schema: &Schema, subtraces: &[SubTrace], site: Site) -> Vec<Places> {
    let calls: Vec<CallEvent> =
        subtraces.iter().flat_map(|trace| trace.calls_of(&[site])).collect();
    let mut variables = request_variables(schema, &calls);
    variables.retain(|typed| typed.variable.path.lists().count() == 0);
    let read = |event: &CallEvent, TypedVariable { variable, .. }: &TypedVariable| {
        event.call.request.descend(variable.path.segments(), 0, &|_| None).aspect(variable.aspect)
    };
    let set = |event: &CallEvent| {
        variables
            .iter()
            .map(|f| Scalar::Bool(read(event, f).loosely_equals(&Scalar::Unset)))
            .collect()
    };
    let by_value =
        variables.iter().map(|f| numbered(calls.iter().map(|event| vec![read(event, f)])));
    let all = [numbered(calls.iter().map(set))].into_iter().chain(by_value);
    all.flatten().map(|own| spread(subtraces, site, own.into_iter())).collect()
}

/// Numbers the different marks, if there are a few.
fn numbered(marks: impl Iterator<Item = Vec<Scalar>>) -> Option<Vec<usize>> {
    let mut known: Vec<Vec<Scalar>> = Vec::new();
    let number = |mark| {
        let at = known.iter().position(|other| *other == mark).unwrap_or(known.len());
        known.extend((at == known.len()).then_some(mark));
        (at < MAX_PLACES).then_some(at)
    };
    marks.map(number).collect::<Option<Vec<_>>>().filter(|numbers| numbers.contains(&1))
}
