//! Sums and counts over the elements that a list does not keep one by one.
//!
//! ```text
//! past the cap   {gift: true, n: [3, 4]}, {gift: false, n: [5]}
//! totals         2 elements; sum of n[] = 12; sum of len(n) = 3; gift: once true, once false
//! ```

use std::collections::BTreeMap;

use crate::binary::{ByteReader, DecodeError, WriteBinary};
use crate::{Aspect, List, Name, Overflow, Scalar, Segment, Value, Variable};

/// The aspects in the order of their codes in a digest.
const ASPECTS: [Aspect; 4] = [Aspect::Value, Aspect::Len, Aspect::Has, Aspect::Size];

/// Builds a [`List`] that keeps its first elements and only totals of the rest.
pub struct CappedList {
    cap: usize,
    items: Vec<Value>,
    rest: Option<Box<Totals>>,
}

impl CappedList {
    /// An empty list that will keep up to `cap` elements.
    pub fn new(cap: usize) -> Self {
        Self { cap, items: Vec::new(), rest: None }
    }

    /// Appends an element, or adds it to the totals if the list is full.
    pub fn push(&mut self, item: Value) {
        if self.rest.is_none() && self.items.len() < self.cap {
            self.items.push(item);
        } else {
            self.rest.get_or_insert_default().add(&item);
        }
    }

    pub(super) fn add_totals(&mut self, totals: Totals) {
        let rest = self.rest.get_or_insert_default();
        rest.len = rest.len.saturating_add(totals.len);
        rest.add_overflow(&[], &totals.into_overflow());
    }

    /// The finished list.
    pub fn into_list(self) -> List {
        List { items: self.items, overflow: self.rest.map(|rest| Box::new(rest.into_overflow())) }
    }
}

/// An [`Overflow`] that is being added up.
#[derive(Default)]
pub(super) struct Totals {
    len: u64,
    /// The totals by their path within an element.
    places: BTreeMap<Vec<Segment>, BTreeMap<(Aspect, Statistic), Slot>>,
    /// The value of each total. A float holds counts exactly up to 2^53.
    amounts: Vec<f64>,
}

/// Names one sum or count of a [`Totals`].
#[derive(Clone, Copy)]
pub(super) struct Slot(usize);

/// The totals that a scalar counts towards.
#[derive(Clone, Copy)]
pub(super) struct Slots {
    /// An element that is itself a scalar has no presence.
    pub(super) presence: Option<Slot>,
    /// With the amount that it adds there. An unset field adds nothing.
    pub(super) value: Option<(Slot, f64)>,
}

impl Slots {
    /// Counts the scalar as often as `times`.
    pub(super) fn add_to(self, totals: &mut Totals, times: usize) {
        for (slot, amount) in self.presence.map(|slot| (slot, 1.0)).into_iter().chain(self.value) {
            totals.add_to(slot, amount * times as f64);
        }
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Statistic {
    Sum,
    CountOfBool(bool),
    CountOfCategory(Name),
}

impl Totals {
    pub(super) fn add(&mut self, element: &Value) {
        self.count_elements(1);
        self.add_value(&mut Vec::new(), element);
    }

    /// How many sums and counts there are.
    pub(super) fn size(&self) -> usize {
        self.amounts.len()
    }

    pub(super) fn count_elements(&mut self, count: u64) {
        self.len = self.len.saturating_add(count);
    }

    #[inline]
    pub(super) fn add_to(&mut self, slot: Slot, amount: f64) {
        self.amounts[slot.0] += amount;
    }

    /// Adds to the sum of the sizes of elements that are messages.
    pub(super) fn add_sizes(&mut self, bytes: usize) {
        self.add_amount(&[], Aspect::Size, Statistic::Sum, bytes as f64);
    }

    /// Where [`Self::add`] would add the scalar `value` at `path`.
    pub(super) fn slots(&mut self, path: &[Segment], value: &Value) -> Slots {
        let mut find = |aspect| self.scalar_slot(path, aspect, value.aspect(aspect));
        let presence = if path.is_empty() { None } else { find(Aspect::Has) };
        Slots { presence: presence.map(|(slot, _)| slot), value: find(summed_aspect(value)) }
    }

    fn add_value(&mut self, path: &mut Vec<Segment>, value: &Value) {
        match value {
            Value::Message(message) => {
                self.add_amount(path, Aspect::Size, Statistic::Sum, message.size as f64);
                for (name, field) in &message.fields {
                    path.push(Segment::Field(name.clone()));
                    self.add_scalar(path, Aspect::Has, field.aspect(Aspect::Has), 1);
                    self.add_value(path, field);
                    path.pop();
                }
            }
            Value::List(list) => {
                self.add_amount(path, Aspect::Len, Statistic::Sum, list.len() as f64);
                path.push(Segment::Each);
                for item in &list.items {
                    self.add_value(path, item);
                }
                if let Some(overflow) = &list.overflow {
                    self.add_overflow(path, overflow);
                }
                path.pop();
            }
            _ => {
                let aspect = summed_aspect(value);
                self.add_scalar(path, aspect, value.aspect(aspect), 1);
            }
        }
    }

    fn add_overflow(&mut self, prefix: &[Segment], overflow: &Overflow) {
        let place = |variable: &Variable| [prefix, variable.path.segments()].concat();
        for (variable, sum) in &overflow.sums {
            self.add_amount(&place(variable), variable.aspect, Statistic::Sum, *sum);
        }
        for (variable, value, count) in &overflow.counts {
            self.add_scalar(&place(variable), variable.aspect, value.clone(), *count);
        }
    }

    fn add_scalar(&mut self, path: &[Segment], aspect: Aspect, value: Scalar, times: u64) {
        if let Some((slot, each)) = self.scalar_slot(path, aspect, value) {
            self.add_to(slot, each * times as f64);
        }
    }

    /// The total that `value` counts towards, and the amount that it adds.
    fn scalar_slot(
        &mut self,
        path: &[Segment],
        aspect: Aspect,
        value: Scalar,
    ) -> Option<(Slot, f64)> {
        let (statistic, amount) = match value {
            Scalar::Unset => return None,
            Scalar::Number(_) | Scalar::Integer(_) => (Statistic::Sum, value.number()),
            Scalar::Bool(flag) => (Statistic::CountOfBool(flag), 1.0),
            Scalar::Category(name) => (Statistic::CountOfCategory(name), 1.0),
        };
        Some((self.slot(path, aspect, statistic), amount))
    }

    fn add_amount(&mut self, path: &[Segment], aspect: Aspect, statistic: Statistic, amount: f64) {
        let slot = self.slot(path, aspect, statistic);
        self.add_to(slot, amount);
    }

    fn slot(&mut self, path: &[Segment], aspect: Aspect, statistic: Statistic) -> Slot {
        // `entry` alone would copy the path for every element.
        let place = match self.places.get_mut(path) {
            Some(place) => place,
            None => self.places.entry(path.to_vec()).or_default(),
        };
        *place.entry((aspect, statistic)).or_insert_with(|| {
            self.amounts.push(0.0);
            Slot(self.amounts.len() - 1)
        })
    }

    fn into_overflow(self) -> Overflow {
        let mut overflow = Overflow { len: self.len, ..Overflow::default() };
        for (path, statistics) in self.places {
            for ((aspect, statistic), slot) in statistics {
                let amount = self.amounts[slot.0];
                let variable = Variable::new(path.as_slice().into(), aspect);
                let counted = match statistic {
                    Statistic::Sum => {
                        overflow.sums.push((variable, amount));
                        continue;
                    }
                    Statistic::CountOfBool(flag) => Scalar::Bool(flag),
                    Statistic::CountOfCategory(name) => Scalar::Category(name),
                };
                overflow.counts.push((variable, counted, amount as u64));
            }
        }
        overflow
    }

    pub(super) fn write(&self, digest: &mut Vec<u8>) {
        digest.varint(self.len);
        digest.varint(self.places.len() as u64);
        for (path, statistics) in &self.places {
            digest.varint(path.len() as u64);
            for segment in path {
                // The empty name stands for `[]`.
                digest.delimited(segment.name().map_or(b"", |name| name.as_bytes()));
            }
            digest.varint(statistics.len() as u64);
            for ((aspect, statistic), slot) in statistics {
                digest.push(ASPECTS.iter().take_while(|known| *known != aspect).count() as u8);
                statistic.write(digest);
                digest.extend_from_slice(&self.amounts[slot.0].to_le_bytes());
            }
        }
    }

    pub(super) fn read(input: &mut ByteReader) -> Result<Self, DecodeError> {
        // A gRPC message has at most 4 GiB, so the length of a list fits 32 bits.
        let mut totals = Self { len: input.varint_as::<u32>()?.into(), ..Self::default() };
        for _place in 0..input.varint()? {
            let mut path = Vec::new();
            for _segment in 0..input.varint()? {
                let name = input.name()?;
                path.push(if name.is_empty() { Segment::Each } else { Segment::Field(name) });
            }
            for _statistic in 0..input.varint()? {
                let aspect =
                    *ASPECTS.get(usize::from(input.byte()?)).ok_or(DecodeError::Invalid)?;
                let statistic = Statistic::read(input)?;
                totals.add_amount(&path, aspect, statistic, input.double()?);
            }
        }
        Ok(totals)
    }
}

/// Text counts by its length, and any other scalar by its value.
fn summed_aspect(scalar: &Value) -> Aspect {
    match scalar {
        Value::Length(_) | Value::Fingerprinted { .. } => Aspect::Len,
        _ => Aspect::Value,
    }
}

impl Statistic {
    fn write(&self, digest: &mut Vec<u8>) {
        match self {
            Self::Sum => digest.push(0),
            Self::CountOfBool(flag) => digest.push(1 + u8::from(*flag)),
            Self::CountOfCategory(name) => {
                digest.push(3);
                digest.delimited(name.as_bytes());
            }
        }
    }

    fn read(input: &mut ByteReader) -> Result<Self, DecodeError> {
        match input.byte()? {
            0 => Ok(Self::Sum),
            code @ (1 | 2) => Ok(Self::CountOfBool(code == 2)),
            3 => input.name().map(Self::CountOfCategory),
            _ => Err(DecodeError::Invalid),
        }
    }
}
