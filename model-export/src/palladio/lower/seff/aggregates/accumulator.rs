//! The variables in which a loop accumulates an aggregate, and their update for one element.

use seffer_model::{Aggregation, Binary};

use crate::palladio::lower::seff::SeffBuilder;
use crate::palladio::lower::seff::lists::KeySet;
use crate::palladio::stoex::{CharacterisationType, FLAG, PcmVariable, Term, Type};

pub(super) struct Accumulator {
    /// The variable that holds the aggregate after the loop.
    pub(super) result: PcmVariable,
    /// The values that its variables need before the loop.
    pub(super) start: Vec<(PcmVariable, Term)>,
}

impl SeffBuilder<'_, '_> {
    /// Appends the actions that add one element's `value` to a new accumulator, if it `is_taken`.
    pub(super) fn emit_update(
        &mut self,
        op: Aggregation,
        value: Term,
        is_taken: Term,
    ) -> Accumulator {
        use Aggregation::{All, Any, Count, CountDistinct, First, Last, Max, Min, Sum};
        let result_type = match op {
            Any | All | First | Last => value.value_type(),
            Sum | Count | Min | Max | CountDistinct => Type::Number,
        };
        let result = self.fresh_variable(op.name(), CharacterisationType::Value(result_type));
        let so_far = Term::from(&result);
        let has_started = FLAG.of(&[result.root(), "started"]);
        let started = Term::from(&has_started);
        let updated = match op {
            Sum | Count => so_far.clone() + value.into_number(),
            Any => so_far.clone().binary(Binary::Or, value),
            All => so_far.clone().and(value),
            Min => {
                started.clone().if_else(so_far.clone().binary(Binary::Min, value.clone()), value)
            }
            Max => {
                started.clone().if_else(so_far.clone().binary(Binary::Max, value.clone()), value)
            }
            First => started.clone().if_else(so_far.clone(), value),
            Last => value,
            CountDistinct => {
                let keys = KeySet { count: result };
                self.emit_if_new(&keys, value, is_taken, |_| {});
                return Accumulator { start: keys.start(), result: keys.count };
            }
        };
        self.emit_set(&result, is_taken.clone().if_else(updated, so_far));
        let mut start =
            vec![(result.clone(), if op == All { true.into() } else { result.unset() })];
        if matches!(op, Min | Max | First) {
            self.emit_set(&has_started, started.binary(Binary::Or, is_taken));
            start.push((has_started, false.into()));
        }
        Accumulator { result, start }
    }
}
