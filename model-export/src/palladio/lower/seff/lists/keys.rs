//! Stands in for a set, which PCM lacks, to tell whether a key is new.
//!
//! It remembers only the first few distinct keys. After the last of those, every key that is none of
//! them counts as new, until that last one occurs again. If the keys are independent, this waiting
//! time has the same mean as the true count:
//!
//! ```text
//! E[min(wait, n)] = sum over v of p(v) * (1 - (1 - p(v))^n) / p(v) = E[distinct values among n]
//! ```

use seffer_model::Binary;

use crate::palladio::MAX_KEPT;
use crate::palladio::assumption::Assumption;
use crate::palladio::lower::seff::SeffBuilder;
use crate::palladio::stoex::{CharacterisationType, FLAG, NUMBER, PcmVariable, Term};

pub(crate) struct KeySet {
    /// The number of keys that have counted as new.
    pub(crate) count: PcmVariable,
}

impl KeySet {
    /// The values that its variables need before the first key. The slots need none, as only the
    /// first `count` of them are compared.
    pub(crate) fn start(&self) -> Vec<(PcmVariable, Term)> {
        vec![(self.count.clone(), 0.0.into()), (self.has_ended(), false.into())]
    }

    fn has_ended(&self) -> PcmVariable {
        FLAG.of(&[self.count.root(), "ended"])
    }
}

impl SeffBuilder<'_, '_> {
    pub(super) fn start_key_set(&mut self, name: &str) -> KeySet {
        let keys = KeySet { count: self.fresh_variable(name, NUMBER) };
        for (variable, value) in keys.start() {
            self.emit_set(&variable, value);
        }
        keys
    }

    /// Appends the actions that add `key` to `keys` and then run `build`, if the key `is_taken` and
    /// new. Returns a term for the key's place among the first few, of which all others get the last.
    pub(crate) fn emit_if_new(
        &mut self,
        keys: &KeySet,
        key: Term,
        is_taken: Term,
        build: impl FnOnce(&mut Self),
    ) -> Term {
        self.assume(Assumption::ManyDistinctValues);
        let root = keys.count.root();
        let like_key = CharacterisationType::Value(key.value_type());
        let current = like_key.of(&[root, "current"]);
        self.emit_set(&current, key);

        let slot = |nth: usize| like_key.of(&[root, &format!("value_{nth}")]);
        let count = Term::from(&keys.count);
        let is_in = |nth: usize| {
            let is_equal = Term::from(&current).binary(Binary::Equal, &slot(nth));
            count.clone().exceeds(nth as f64).and(is_equal)
        };
        let (last, has_ended) = (MAX_KEPT - 1, keys.has_ended());
        let ends = is_taken.clone().and(is_in(last));
        self.emit_set(&has_ended, Term::from(&has_ended).binary(Binary::Or, ends));
        let is_open = is_taken.and(!Term::from(&has_ended));
        let is_new = (0..last).fold(is_open, |is_new, nth| is_new.and(!is_in(nth)));
        self.emit_if("if new", is_new, |b| {
            for nth in 0..MAX_KEPT {
                let is_free = count.clone().binary(Binary::Equal, nth as f64);
                b.emit_set(&slot(nth), is_free.if_else(&current, &slot(nth)));
            }
            b.emit_increment(&keys.count);
            build(b);
        });
        (0..last).fold((last as f64).into(), |other, nth| is_in(nth).if_else(nth as f64, other))
    }
}
