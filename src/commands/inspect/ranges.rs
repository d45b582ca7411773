//! The values that each field has taken.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use seffer_proto::{Aspect, Name, Path, Value, Variable};

use crate::table::Table;
use seffer_model::units::number;

/// A recursive type has paths without end, so only this many levels are shown.
const MAX_DEPTH: usize = 8;
const MAX_COUNTED_CATEGORIES: usize = 1000;
const SHOWN_CATEGORIES: usize = 5;

/// What was seen at one place in a message, and below it.
#[derive(Default)]
pub(super) struct Ranges {
    seen: u64,
    unset: u64,
    opaque: u64,
    numbers: Option<NumberRange>,
    categories: BTreeMap<Name, u64>,
    /// The fields in the order in which they were first seen, and the position of each.
    fields: Vec<(Name, Ranges)>,
    positions: HashMap<Name, usize>,
    elements: Option<Box<Ranges>>,
}

struct NumberRange {
    aspect: Aspect,
    least: Number,
    most: Number,
    sum: f64,
}

/// Integers stay apart from floats, so that they print exactly.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Number {
    Whole(i128),
    Real(f64),
}

impl Ranges {
    pub(super) fn add(&mut self, value: &Value) {
        self.add_at(value, 0);
    }

    fn add_at(&mut self, value: &Value, depth: usize) {
        self.seen += 1;
        match value {
            Value::Bool(flag) => self.add_category(&flag.to_string().into()),
            Value::Category(name) => self.add_category(name),
            Value::Int(number) => self.add_number(Aspect::Value, Number::Whole((*number).into())),
            Value::Uint(number) => self.add_number(Aspect::Value, Number::Whole((*number).into())),
            Value::Float(number) => self.add_number(Aspect::Value, Number::Real(*number)),
            Value::Length(length) | Value::Fingerprinted { length, .. } => {
                self.add_number(Aspect::Len, Number::Whole((*length).into()))
            }
            Value::List(list) => {
                self.add_number(Aspect::Len, Number::Whole(list.len().into()));
                for item in &list.items {
                    self.elements.get_or_insert_default().add_at(item, depth);
                }
            }
            Value::Message(message) => {
                self.add_number(Aspect::Size, Number::Whole(message.size.into()));
                self.opaque += u64::from(message.opaque);
                if depth < MAX_DEPTH {
                    for (name, field) in &message.fields {
                        self.field(name).add_at(field, depth + 1);
                    }
                }
            }
            Value::Unset => self.unset += 1,
        }
    }

    fn field(&mut self, name: &Name) -> &mut Self {
        let at = *self.positions.entry(name.clone()).or_insert_with(|| {
            self.fields.push((name.clone(), Self::default()));
            self.fields.len() - 1
        });
        &mut self.fields[at].1
    }

    fn add_number(&mut self, aspect: Aspect, number: Number) {
        let numbers = self.numbers.get_or_insert(NumberRange {
            aspect,
            least: number,
            most: number,
            sum: 0.0,
        });
        if number < numbers.least || numbers.least.to_f64().is_nan() {
            numbers.least = number;
        }
        if number > numbers.most || numbers.most.to_f64().is_nan() {
            numbers.most = number;
        }
        numbers.sum += number.to_f64();
    }

    fn add_category(&mut self, name: &Name) {
        if self.categories.len() < MAX_COUNTED_CATEGORIES || self.categories.contains_key(name) {
            *self.categories.entry(name.clone()).or_default() += 1;
        }
    }

    /// Adds a row for this place, which is at `path`, and for each place below it.
    pub(super) fn tabulate(&self, path: &Path, table: &mut Table) {
        let aspect = self.numbers.as_ref().map_or(Aspect::Value, |numbers| numbers.aspect);
        table.row([format!("  {}", Variable::new(path.clone(), aspect)), self.describe()]);
        if let Some(elements) = &self.elements {
            elements.tabulate(&path.each(), table);
        }
        for (name, field) in &self.fields {
            field.tabulate(&path.field(name.clone()), table);
        }
    }

    fn describe(&self) -> String {
        let mut parts = self.frequent_categories();
        parts.extend(self.numbers.as_ref().map(|numbers| numbers.describe(self.seen - self.unset)));
        for (count, what) in [(self.unset, "unset"), (self.opaque, "known by size only")] {
            parts.extend((count > 0).then(|| format!("{what} in {count} of {}", self.seen)));
        }
        parts.join(", ")
    }

    fn frequent_categories(&self) -> Vec<String> {
        let mut counts: Vec<_> = self.categories.iter().collect();
        counts.sort_by_key(|(_, count)| Reverse(**count));
        counts.truncate(SHOWN_CATEGORIES);
        let others = self.seen - self.unset - counts.iter().map(|(_, count)| **count).sum::<u64>();
        let mut shown: Vec<_> = counts
            .iter()
            .map(|(name, count)| format!("{} ({count})", quoted_if_odd(name)))
            .collect();
        if others > 0 && !shown.is_empty() {
            shown.push(format!("others ({others})"));
        }
        shown
    }
}

/// Kept text comes from callers, so anything but a plain word is escaped for the terminal.
fn quoted_if_odd(name: &str) -> String {
    let is_plain =
        !name.is_empty() && name.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
    if is_plain { name.to_owned() } else { format!("{name:?}") }
}

impl NumberRange {
    fn describe(&self, count: u64) -> String {
        let unit = if self.aspect == Aspect::Size { " bytes" } else { "" };
        let [least, most] = [self.least, self.most].map(Number::to_text);
        if self.least == self.most {
            return format!("{least}{unit}");
        }
        format!("{least} to {most}{unit}, mean {}", number(self.sum / count as f64))
    }
}

impl Number {
    fn to_f64(self) -> f64 {
        match self {
            Self::Whole(number) => number as f64,
            Self::Real(number) => number,
        }
    }

    fn to_text(self) -> String {
        match self {
            Self::Whole(number) => number.to_string(),
            Self::Real(real) => number(real),
        }
    }
}
