//! The variables in which a loop accumulates an aggregate, and their update for one element.
//!
//! PCM has no sets, so `count_distinct` remembers only the first few distinct values. After the last
//! of those, it counts every element that is none of them, until that last one occurs again. If the
//! elements are independent, this waiting time has the same mean as the true count:
//!
//! ```text
//! E[min(wait, n)] = sum over v of p(v) * (1 - (1 - p(v))^n) / p(v) = E[distinct values among n]
//! ```

use seffer_model::{Aggregation, Binary};

use crate::palladio::MAX_DISTINCT;
use crate::palladio::assumption::Assumption;
use crate::palladio::lower::seff::SeffBuilder;
use crate::palladio::stoex::{CharacterisationType, PcmVariable, Term, Type};

const FLAG: CharacterisationType = CharacterisationType::Value(Type::Flag);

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
            CountDistinct => return self.emit_distinct_update(result, value, is_taken),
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

    fn emit_distinct_update(
        &mut self,
        result: PcmVariable,
        value: Term,
        is_taken: Term,
    ) -> Accumulator {
        self.assume(Assumption::ManyDistinctValues);
        let root = result.root().to_owned();
        let like_value = CharacterisationType::Value(value.value_type());
        let current = like_value.of(&[&root, "current"]);
        self.emit_set(&current, value);

        // The slots need no start, as only the first `count` of them are compared.
        let slot = |nth: usize| like_value.of(&[&root, &format!("value_{nth}")]);
        let count = Term::from(&result);
        let is_in = |nth: usize| {
            let is_equal = Term::from(&current).binary(Binary::Equal, &slot(nth));
            count.clone().exceeds(nth as f64).and(is_equal)
        };
        let has_ended = FLAG.of(&[&root, "ended"]);
        let ends = is_taken.clone().and(is_in(MAX_DISTINCT - 1));
        self.emit_set(&has_ended, Term::from(&has_ended).binary(Binary::Or, ends));
        let is_open = is_taken.and(!Term::from(&has_ended));
        let is_new = (0..MAX_DISTINCT - 1).fold(is_open, |is_new, nth| is_new.and(!is_in(nth)));
        self.emit_if("if new", is_new, |b| {
            for nth in 0..MAX_DISTINCT {
                let is_free = count.clone().binary(Binary::Equal, nth as f64);
                b.emit_set(&slot(nth), is_free.if_else(&current, &slot(nth)));
            }
            b.emit_set(&result, count.clone() + 1.0);
        });
        let start = vec![(result.clone(), 0.0.into()), (has_ended, false.into())];
        Accumulator { result, start }
    }
}
