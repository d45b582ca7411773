//! Sums and counts over the elements that a list does not keep one by one.

use std::collections::BTreeMap;

use crate::binary::{Fault, Input, Output};
use crate::{Aspect, List, Name, Overflow, Scalar, Segment, Value, Variable};

/// In the order of their codes in a digest.
const ASPECTS: [Aspect; 4] = [Aspect::Value, Aspect::Len, Aspect::Has, Aspect::Size];

/// A [`List`] that is being filled.
pub struct CappedList {
    cap: usize,
    items: Vec<Value>,
    rest: Option<Box<Totals>>,
}

impl CappedList {
    pub fn new(cap: usize) -> Self {
        Self { cap, items: Vec::new(), rest: None }
    }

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

    pub fn into_list(self) -> List {
        List { items: self.items, overflow: self.rest.map(|rest| Box::new(rest.into_overflow())) }
    }
}

/// An [`Overflow`] that is being added up.
#[derive(Default)]
pub(super) struct Totals {
    len: u64,
    /// By the path within an element. A count is exact in a float up to 2^53.
    places: BTreeMap<Vec<Segment>, BTreeMap<(Aspect, Figure), f64>>,
    figures: usize,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Figure {
    Sum,
    CountOfBool(bool),
    CountOfCategory(Name),
}

impl Totals {
    /// How many sums and counts there are.
    pub(super) fn figures(&self) -> usize {
        self.figures
    }

    pub(super) fn add(&mut self, element: &Value) {
        self.len = self.len.saturating_add(1);
        self.add_value(&mut Vec::new(), element);
    }

    fn add_value(&mut self, path: &mut Vec<Segment>, value: &Value) {
        match value {
            Value::Length(_) => self.add_scalar(path, Aspect::Len, value.aspect(Aspect::Len), 1),
            Value::Message(message) => {
                self.add_figure(path, Aspect::Size, Figure::Sum, message.size as f64);
                for (name, field) in &message.fields {
                    path.push(Segment::Field(name.clone()));
                    self.add_scalar(path, Aspect::Has, field.aspect(Aspect::Has), 1);
                    self.add_value(path, field);
                    path.pop();
                }
            }
            Value::List(list) => {
                self.add_figure(path, Aspect::Len, Figure::Sum, list.len() as f64);
                path.push(Segment::Each);
                list.items.iter().for_each(|item| self.add_value(path, item));
                list.overflow.iter().for_each(|overflow| self.add_overflow(path, overflow));
                path.pop();
            }
            _ => self.add_scalar(path, Aspect::Value, value.aspect(Aspect::Value), 1),
        }
    }

    fn add_overflow(&mut self, prefix: &[Segment], overflow: &Overflow) {
        let place = |variable: &Variable| [prefix, variable.path.segments()].concat();
        for (variable, sum) in &overflow.sums {
            self.add_figure(&place(variable), variable.aspect, Figure::Sum, *sum);
        }
        for (variable, value, count) in &overflow.counts {
            self.add_scalar(&place(variable), variable.aspect, value.clone(), *count);
        }
    }

    fn add_scalar(&mut self, path: &[Segment], aspect: Aspect, value: Scalar, times: u64) {
        let (figure, each) = match value {
            Scalar::Unset => return,
            Scalar::Number(_) | Scalar::Integer(_) => (Figure::Sum, value.number()),
            Scalar::Bool(flag) => (Figure::CountOfBool(flag), 1.0),
            Scalar::Category(name) => (Figure::CountOfCategory(name), 1.0),
        };
        self.add_figure(path, aspect, figure, each * times as f64);
    }

    fn add_figure(&mut self, path: &[Segment], aspect: Aspect, figure: Figure, amount: f64) {
        // Not `entry`, which would copy the path for every element.
        let place = match self.places.get_mut(path) {
            Some(place) => place,
            None => self.places.entry(path.to_vec()).or_default(),
        };
        *place.entry((aspect, figure)).or_insert_with(|| {
            self.figures += 1;
            0.0
        }) += amount;
    }

    fn into_overflow(self) -> Overflow {
        let mut overflow = Overflow { len: self.len, ..Overflow::default() };
        for (path, figures) in self.places {
            for ((aspect, figure), amount) in figures {
                let variable = Variable::new(path.as_slice().into(), aspect);
                let counted = match figure {
                    Figure::Sum => {
                        overflow.sums.push((variable, amount));
                        continue;
                    }
                    Figure::CountOfBool(flag) => Scalar::Bool(flag),
                    Figure::CountOfCategory(name) => Scalar::Category(name),
                };
                overflow.counts.push((variable, counted, amount as u64));
            }
        }
        overflow
    }

    pub(super) fn write(&self, digest: &mut Vec<u8>) {
        digest.varint(self.len);
        digest.varint(self.places.len() as u64);
        for (path, figures) in &self.places {
            digest.varint(path.len() as u64);
            for segment in path {
                digest.delimited(if let Segment::Field(name) = segment {
                    name.as_bytes()
                } else {
                    b""
                });
            }
            digest.varint(figures.len() as u64);
            for ((aspect, figure), amount) in figures {
                digest.push(ASPECTS.iter().take_while(|known| *known != aspect).count() as u8);
                figure.write(digest);
                digest.extend_from_slice(&amount.to_le_bytes());
            }
        }
    }

    pub(super) fn read(input: &mut Input) -> Result<Self, Fault> {
        // gRPC's messages end at 4 GiB, so no list is longer.
        let mut totals = Self { len: input.narrow::<u32>()?.into(), ..Self::default() };
        for _place in 0..input.varint()? {
            let mut path = Vec::new();
            for _segment in 0..input.varint()? {
                let name = read_name(input)?;
                path.push(if name.is_empty() { Segment::Each } else { Segment::Field(name) });
            }
            for _figure in 0..input.varint()? {
                let aspect = *ASPECTS.get(usize::from(input.byte()?)).ok_or(Fault::Invalid)?;
                let figure = Figure::read(input)?;
                totals.add_figure(&path, aspect, figure, f64::from_le_bytes(input.array()?));
            }
        }
        Ok(totals)
    }
}

impl Figure {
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

    fn read(input: &mut Input) -> Result<Self, Fault> {
        match input.byte()? {
            0 => Ok(Self::Sum),
            code @ (1 | 2) => Ok(Self::CountOfBool(code == 2)),
            3 => read_name(input).map(Self::CountOfCategory),
            _ => Err(Fault::Invalid),
        }
    }
}

fn read_name(input: &mut Input) -> Result<Name, Fault> {
    str::from_utf8(input.delimited()?).map(Name::from).map_err(|_| Fault::Invalid)
}
