//! Prepares fitted behaviours to be read and shared.
//!
//! [`Analysis`] looks at all behaviours together, as a value that one of them sends may decide
//! something in another. Each behaviour is then pruned by [`liveness`], anonymised by [`privacy`],
//! simplified by [`simplify`] and given its [`names`].

mod decisions;
mod liveness;
mod names;
mod privacy;
mod simplify;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use seffer_model::{Action, Behaviour, Rule};
use seffer_proto::{Aspect, Name, Path, Schema, Shape, Variable};

use decisions::Decisions;
pub(crate) use decisions::{Decision, Role};
use liveness::Liveness;
use privacy::Surrogates;
pub(crate) use privacy::{Anonymiser, Sensitivity};
pub(crate) use simplify::Nan;

/// What all behaviours together do with the values in their messages.
pub(crate) struct Analysis<'a> {
    pub(crate) schema: &'a Schema,
    /// The behaviours as they were fitted.
    pub(crate) behaviours: Vec<Behaviour>,
    pub(crate) liveness: Liveness<'a>,
    pub(crate) decisions: Decisions,
    surrogates: Surrogates,
}

impl<'a> Analysis<'a> {
    pub(crate) fn of(schema: &'a Schema, behaviours: Vec<Behaviour>) -> Self {
        let liveness = Liveness::of(schema, &behaviours);
        let decisions = Decisions::of(&behaviours);
        let mut analysis =
            Self { schema, behaviours, liveness, decisions, surrogates: Surrogates::default() };
        analysis.surrogates = Surrogates::new(&analysis);
        analysis
    }

    /// Anonymises, simplifies and names a behaviour that has been pruned.
    pub(crate) fn publish(&self, behaviour: &mut Behaviour, nan: Nan) {
        privacy::anonymise(behaviour, self);
        behaviour.steps = simplify::simplified(std::mem::take(&mut behaviour.steps), nan);
        behaviour.unkept_text = unkept_text(self.schema, behaviour);
        names::give_names(self.schema, behaviour);
    }
}

/// The variable that a `let` of this name binds.
fn local(name: &Name) -> Variable {
    Variable::new(Path::named(name.clone()), Aspect::Value)
}

/// The text fields that are in scope at a guard which is left to chance, as `keep_text` names them.
/// The guard may depend on one of them.
fn unkept_text(schema: &Schema, behaviour: &Behaviour) -> Vec<Name> {
    let request = schema.methods.get(&behaviour.operation.method).map(|method| &method.request);
    let mut unused_types = Vec::from_iter(request);
    let mut texts = BTreeSet::new();
    for step in behaviour.walk() {
        if let Action::Call(call) = &step.action {
            unused_types.extend(schema.methods.get(&call.operation.method).map(|m| &m.reply));
        } else if matches!(&step.action, Action::Branch { guard, .. } if !matches!(guard.rule, Rule::Exact(_)))
        {
            for name in unused_types.drain(..) {
                let shape = schema.messages.get(name).filter(|shape| !shape.attributes);
                let fields = shape.into_iter().flat_map(|shape| &shape.fields);
                let fields = fields.filter(|field| field.shape == Shape::Text && !field.dropped);
                texts.extend(fields.map(|field| Name::from(format!("{name}.{}", field.name))));
            }
        }
    }
    texts.into_iter().collect()
}
