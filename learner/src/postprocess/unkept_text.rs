//! Names the string fields whose text decides a step, as `keep_text` takes them.

use std::collections::BTreeSet;

use seffer_model::{Behaviour, Expr, Location};
use seffer_proto::{Name, Schema, Segment, Shape};

/// Moves what the evidence of the guards, counts and statuses says of strings to the behaviour.
pub(super) fn collect(schema: &Schema, behaviour: &mut Behaviour) {
    let decisions = behaviour.walk().flat_map(|step| step.action.decisions());
    let fields: BTreeSet<Name> = decisions
        .filter_map(|decision| {
            let mut texts = decision.evidence.deciding_texts.iter();
            texts.find_map(|text| field_name(schema, behaviour, text))
        })
        .collect();
    behaviour.unkept_text = fields.into_iter().collect();
    behaviour.visit_mut(&mut |step| {
        for formula in step.action.formulas_mut() {
            formula.evidence.deciding_texts.clear();
        }
    });
}

/// The `pkg.Message.field` that `text` reads, if its text can be kept.
fn field_name(schema: &Schema, behaviour: &Behaviour, text: &Expr) -> Option<Name> {
    let Expr::Variable(variable) = text else { return None };
    let (location, variable) = behaviour.resolve(variable.clone());
    let root = match location {
        Location::Request(operation) => &schema.methods.get(&operation.method)?.request,
        Location::Reply(operation) => &schema.methods.get(&operation.method)?.reply,
        Location::Local(_) => return None,
    };
    let path = variable.path.segments();
    let field = schema.field_at(root, path)?;
    let outer = &path[..path.iter().rposition(|segment| *segment != Segment::Each)?];
    let owner = match schema.field_at(root, outer).map(|outer| &outer.shape) {
        Some(Shape::Message(owner)) => owner,
        _ => root,
    };
    let can_be_kept = field.shape == Shape::Text && !schema.messages.get(owner)?.attributes;
    can_be_kept.then(|| format!("{owner}.{}", field.name).into())
}
