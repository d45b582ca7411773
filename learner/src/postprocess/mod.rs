//! Prepares fitted behaviours to be read and shared.
//!
//! [`Analysis`] looks at all behaviours together, as a value that one of them sends may decide
//! something in another. Each behaviour is then pruned by [`liveness`], anonymised by [`privacy`],
//! simplified by [`simplify`] and given its [`names`].

mod decisions;
mod flags;
mod lists;
mod liveness;
mod names;
mod privacy;
mod simplify;
#[cfg(test)]
mod tests;
mod unkept_text;

use std::collections::BTreeMap;

use seffer_model::Behaviour;
use seffer_proto::{Aspect, Name, Path, Schema, Variable};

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

    /// Anonymises, simplifies and names a behaviour that has been pruned. Returns the new names.
    pub(crate) fn publish(&self, behaviour: &mut Behaviour, nan: Nan) -> BTreeMap<Name, Name> {
        unkept_text::collect(self.schema, behaviour);
        privacy::anonymise(behaviour, self);
        flags::remove(&mut behaviour.steps);
        behaviour.steps = simplify::simplified(std::mem::take(&mut behaviour.steps), nan);
        lists::tidy(behaviour);
        names::give_names(self.schema, behaviour)
    }
}

/// The variable that a `let` of this name binds.
fn local(name: &Name) -> Variable {
    Variable::new(Path::named(name.clone()), Aspect::Value)
}
