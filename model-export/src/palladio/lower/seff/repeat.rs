//! Lowers a loop that runs until a condition holds.
//!
//! A PCM loop only has a count, so the body is skipped once the condition has held:
//!
//! ```text
//! repeat { a } until c   →   again = true; loop cap times { if again { a; again = not c } }
//! ```

use seffer_model::{Formula, Step};
use seffer_proto::Name;

use super::{Binding, SeffBuilder, has_returned, may_return};
use crate::palladio::MAX_ITERATIONS;
use crate::palladio::assumption::Assumption;
use crate::palladio::ir::ActionKind;
use crate::palladio::stoex::{FLAG, NUMBER, Term};

/// A long repeat is a nest of loops with this count, so that few idle iterations follow the last.
const ITERATIONS_PER_LEVEL: u64 = 10;

impl<'m> SeffBuilder<'_, 'm> {
    pub(super) fn lower_repeat(
        &mut self,
        name: &Name,
        body: &'m [Step],
        until: &Formula,
        cap: Option<u64>,
    ) {
        if cap.is_none_or(|cap| cap > MAX_ITERATIONS) {
            self.assume(Assumption::CappedRepeat);
        }
        let cap = cap.map_or(MAX_ITERATIONS, |cap| cap.min(MAX_ITERATIONS));
        let again = self.fresh_variable("again", FLAG);
        let index = NUMBER.of(&[&self.local_root(name)]);
        self.emit_set(&again, true);
        self.emit_set(&index, -1.0);
        let iteration = |b: &mut Self| {
            b.emit_increment(&index);
            b.bind(name, Binding::Value(Term::from(&index)));
            let steps = b.block(|b| b.lower_steps(body));
            b.actions.extend(steps);
            let mut goes_on = !b.lower_formula(until);
            if cap > ITERATIONS_PER_LEVEL {
                goes_on = goes_on.and(Term::from((cap - 1) as f64).exceeds(&index));
            }
            if may_return(body) {
                goes_on = Term::Read(has_returned()).if_else(false, goes_on);
            }
            b.emit_set(&again, goes_on);
        };
        let mut body = self.block(|b| b.emit_if("if again", Term::from(&again), iteration));
        let mut covered = 1;
        while covered * ITERATIONS_PER_LEVEL < cap {
            covered *= ITERATIONS_PER_LEVEL;
            let count = Term::from(&again).if_else(ITERATIONS_PER_LEVEL as f64, 0.0);
            let inner = ActionKind::Loop { count, body };
            body = self.block(|b| b.emit_auxiliary(&format!("next {covered} iterations"), inner));
        }
        self.emit(
            "repeat",
            ActionKind::Loop { count: (cap.div_ceil(covered) as f64).into(), body },
        );
    }
}
