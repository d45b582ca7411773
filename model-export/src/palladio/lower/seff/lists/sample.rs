//! Stands in for an array, which PCM lacks: a few elements, each in variables of its own.
//!
//! A list that fits the slots is kept exactly. A longer one uses its elements again, which keeps the
//! mean of any total over it. The last slot holds the last element, as a last page or batch differs:
//!
//! ```text
//! position   0 1 2 3 4 5 6 7 8 9 10
//! slot       0 1 2 3 4 5 6 0 1 2 7
//! ```

use std::collections::BTreeMap;
use std::rc::Rc;

use seffer_model::{Binary, Unary};

use crate::palladio::lower::intrinsics::hold_lazily;
use crate::palladio::lower::seff::SeffBuilder;
use crate::palladio::stoex::{INNER, NUMBER, PcmVariable, Term};

/// The variables in which a pass keeps up to `capacity` elements.
pub(super) struct Slots {
    pub(super) root: String,
    pub(super) capacity: usize,
}

/// What goes into a slot. Each value has a variable, after which those of the slots are named.
pub(super) type Values = Vec<(PcmVariable, Term)>;

/// How the positions of a list that exceeds its slots are mapped to them.
#[derive(Clone, Copy)]
pub(super) enum Layout {
    Cyclic,
    /// Each slot stands for a run of positions, which keeps the order of a sorted list.
    Spread,
}

/// The variables that have been kept of a list's elements. All others are drawn from its message.
#[derive(Clone, Default)]
pub(crate) struct Sample {
    /// The values that were kept, under the variable of the message that they were drawn from.
    columns: Rc<BTreeMap<PcmVariable, Column>>,
    /// Of a loop's replies, the variables that hold the last one. They cost no helper call.
    last: Rc<BTreeMap<PcmVariable, PcmVariable>>,
    /// It is `None` if all elements are alike.
    positions: Option<Positions>,
}

struct Column {
    slots: Vec<Term>,
    /// Gives the value of a random element at each read.
    any: Term,
}

#[derive(Clone)]
struct Positions {
    layout: Layout,
    capacity: usize,
    /// The length of the list that filled the slots, and where this part of it starts.
    len: Term,
    offset: Term,
}

impl Slots {
    pub(super) fn variable(&self, slot: &str, like: &PcmVariable) -> PcmVariable {
        let segments =
            [self.root.clone(), slot.to_owned()].into_iter().chain(like.segments.clone());
        PcmVariable { segments: segments.collect(), ..*like }
    }

    fn nth(&self, nth: usize, like: &PcmVariable) -> PcmVariable {
        self.variable(&format!("slot_{nth}"), like)
    }

    fn column(&self, like: &PcmVariable) -> Vec<Term> {
        (0..self.capacity).map(|nth| Term::Read(self.nth(nth, like))).collect()
    }

    /// Reads the slot with the number `slot`.
    pub(super) fn at(&self, like: &PcmVariable, slot: &PcmVariable) -> Term {
        choose(&self.column(like), slot)
    }

    pub(super) fn last(&self) -> f64 {
        (self.capacity - 1) as f64
    }
}

impl Layout {
    /// The slot for `position`, in a list of `len` elements.
    pub(super) fn slot(self, position: Term, len: Term, capacity: usize) -> Term {
        let (capacity, last) = (capacity as f64, (capacity - 1) as f64);
        match self {
            Self::Spread => {
                (position * len.clone().binary(Binary::Min, capacity) / len).unary(Unary::Floor)
            }
            Self::Cyclic => {
                let is_last = (position.clone() + 1.0).binary(Binary::Equal, len);
                let cycled = position.clone().count().binary(Binary::Mod, last.max(1.0));
                is_last.if_else(position.binary(Binary::Min, last), cycled)
            }
        }
    }
}

impl Sample {
    /// The sample of a list whose elements all have these values.
    pub(super) fn alike(values: Values) -> Self {
        let column =
            |(variable, any): (_, Term)| (variable, Column { slots: vec![any.clone()], any });
        Self { columns: Rc::new(values.into_iter().map(column).collect()), ..Self::default() }
    }

    /// Adds the variables that hold the last element, each after the variable of the message.
    pub(super) fn with_last(self, last: BTreeMap<PcmVariable, PcmVariable>) -> Self {
        Self { last: Rc::new(last), ..self }
    }

    pub(crate) fn last(&self, variable: &PcmVariable) -> Option<Term> {
        self.last.get(variable).map(Term::from)
    }

    /// The sample of the part of this list that starts at `offset`.
    pub(super) fn skip(mut self, offset: Term) -> Self {
        if let Some(positions) = &mut self.positions {
            positions.offset = positions.offset.clone() + offset;
        }
        self
    }

    pub(crate) fn variables(&self) -> Vec<PcmVariable> {
        self.columns.keys().cloned().collect()
    }

    pub(crate) fn has(&self, variable: &PcmVariable) -> bool {
        self.columns.contains_key(variable)
    }

    /// The slot of the element at `position`, if there are several.
    pub(crate) fn slot_at(&self, position: Term) -> Option<Term> {
        let Positions { layout, capacity, len, offset } = self.positions.clone()?;
        Some(layout.slot(position + offset, len, capacity))
    }

    /// The element's part of `variable`, given its `slot`.
    pub(crate) fn at(&self, variable: &PcmVariable, slot: &PcmVariable) -> Term {
        self.columns.get(variable).map_or(variable.into(), |column| choose(&column.slots, slot))
    }

    /// A random element's part of `variable`.
    pub(crate) fn any(&self, variable: &PcmVariable) -> Term {
        self.columns.get(variable).map_or(variable.into(), |column| column.any.clone())
    }
}

fn choose(values: &[Term], index: &PcmVariable) -> Term {
    let later = values.iter().enumerate().skip(1);
    later.fold(values[0].clone(), |earlier, (nth, value)| {
        Term::from(index).binary(Binary::Equal, nth as f64).if_else(value.clone(), earlier)
    })
}

impl SeffBuilder<'_, '_> {
    /// Appends the actions that put `values` into the slot with the number `slot`.
    pub(super) fn emit_store(&mut self, slots: &Slots, values: &Values, slot: &PcmVariable) {
        for nth in 0..slots.capacity {
            let is_here = Term::from(slot).binary(Binary::Equal, nth as f64);
            self.emit_if(&format!("slot {nth}"), is_here, |b| {
                for (like, value) in values {
                    b.emit_set(&slots.nth(nth, like), value.clone());
                }
            });
        }
    }

    /// Appends the actions that keep an element after `count` others, in the [`Layout::Cyclic`].
    pub(super) fn emit_append(&mut self, slots: &Slots, values: &Values, count: &PcmVariable) {
        let slot = NUMBER.of(&[&slots.root, "_slot"]);
        self.emit_set(&slot, Term::from(count).binary(Binary::Min, slots.last()));
        self.emit_store(slots, values, &slot);
    }

    /// Appends a step of an insertion sort by `key`, for an element after `count` others.
    ///
    /// If the first `limit` elements exceed the slots, only a share of the elements competes: the
    /// best 8 of a fifth of a list are distributed much like the best 40 of all of it.
    pub(super) fn emit_insert(
        &mut self,
        slots: &Slots,
        mut values: Values,
        key: Term,
        count: &PcmVariable,
        limit: Option<&Term>,
    ) {
        let capacity = Term::from(slots.capacity as f64);
        let is_drawn = limit.map_or(false.into(), |limit| {
            let share = capacity.clone() / limit.clone().binary(Binary::Max, 1.0);
            (!limit.clone().exceeds(count)).and(Term::bernoulli(share))
        });
        let competes = capacity.exceeds(count).binary(Binary::Or, is_drawn);
        let [own_key, rank] = ["_key", "_rank"].map(|name| NUMBER.of(&[&slots.root, name]));
        let keys = NUMBER.of(&["_key"]);
        values.push((keys.clone(), Term::from(&own_key)));
        self.emit_if("if ranked", competes, |b| {
            b.emit_set(&own_key, key);
            let ahead = slots.column(&keys).into_iter().enumerate().map(|(nth, other)| {
                let is_filled = Term::from(count).exceeds(nth as f64);
                is_filled.and(!other.exceeds(&own_key)).into_number()
            });
            b.emit_set(&rank, ahead.fold(Term::from(0.0), |sum, one| sum + one));
            for nth in (1..slots.capacity).rev() {
                b.emit_if(&format!("shift {nth}"), Term::from(nth as f64).exceeds(&rank), |b| {
                    for (like, _) in &values {
                        b.emit_set(&slots.nth(nth, like), &slots.nth(nth - 1, like));
                    }
                });
            }
            b.emit_store(slots, &values, &rank);
        });
    }

    /// Makes the sample of a list of `len` elements. `kept` has each variable of its message that is
    /// in `slots`, with the variable after which those are named.
    pub(super) fn emit_sample(
        &mut self,
        slots: &Slots,
        layout: Layout,
        len: &Term,
        kept: Vec<(PcmVariable, PcmVariable)>,
    ) -> Sample {
        let mut columns = BTreeMap::new();
        for (variable, like) in kept {
            let values = slots.column(&like);
            // As in reservoir sampling, the nth value replaces the choice so far once in n times.
            let later = values.iter().enumerate().skip(1);
            let random = later.fold(values[0].clone(), |earlier, (nth, value)| {
                let replaces = Term::bernoulli((1.0 / (nth + 1) as f64).into());
                len.clone().exceeds(nth as f64).and(replaces).if_else(value.clone(), earlier)
            });
            let any = slots.variable(INNER, &like);
            self.actions.push(hold_lazily(&self.key.component, &self.step, &any, random));
            columns.insert(variable, Column { slots: values, any: Term::Read(any) });
        }
        let positions =
            Positions { layout, capacity: slots.capacity, len: len.clone(), offset: 0.0.into() };
        Sample { columns: Rc::new(columns), positions: Some(positions), ..Sample::default() }
    }
}
