//! A request class while it is being learned: a subset of the recorded requests or their elements.

use seffer_proto::{Aspect, Scalar, Value};

use crate::features::{MessageHole, Row, TypedVariable};

/// A test of one column, by which requests or elements are split.
#[derive(Clone, Debug)]
pub(super) struct Cut<'w> {
    pub(super) column: Column<'w>,
    pub(super) test: Test,
}

#[derive(Clone, Debug)]
pub(super) enum Test {
    Above(f64),
    Is(Scalar),
}

/// A variable that is outside lists, or directly in one.
#[derive(Clone, Copy, Debug)]
pub(super) struct Column<'w> {
    pub(super) typed: &'w TypedVariable,
    /// For a variable in a list, the number of that list. Parallel lists have the same number.
    pub(super) list: Option<usize>,
}

/// Some requests, whose lists may be narrowed to one kind of element.
#[derive(Clone, Debug)]
pub(super) struct Class {
    pub(super) members: Vec<Member>,
}

/// A request, or the share of it that some of its elements make up.
#[derive(Clone, Debug)]
pub(super) struct Member {
    pub(super) index: usize,
    pub(super) weight: f64,
    /// For each list that is narrowed, its number and the positions that are left, in order.
    narrowed: Vec<(usize, Vec<usize>)>,
}

impl Test {
    pub(super) fn holds(&self, value: &Scalar) -> bool {
        match self {
            Self::Above(limit) => value.number() > *limit,
            Self::Is(wanted) => value == wanted,
        }
    }
}

impl Column<'_> {
    /// The value in `request`, at `position` if it is in a list, or `None` where it is not sent.
    pub(super) fn read(&self, request: &Value, position: usize) -> Option<Scalar> {
        let TypedVariable { variable, kind } = self.typed;
        let value = request.descend(variable.path.segments(), 0, &|_| Some(position));
        let is_sent = variable.aspect == Aspect::Has || *value != Value::Unset;
        is_sent.then(|| kind.coerce(value.aspect(variable.aspect)))
    }

    /// The positions of the recorded elements of its list that `member` still has.
    pub(super) fn positions(&self, member: &Member, request: &Value) -> Vec<usize> {
        match self.list.and_then(|list| member.left_of(list)) {
            Some(left) => left.to_vec(),
            None => (0..recorded_len(self.typed, request)).collect(),
        }
    }
}

/// The number of recorded elements in the outermost list around a variable.
pub(super) fn recorded_len(typed: &TypedVariable, request: &Value) -> usize {
    let list = typed.variable.path.lists().next().map(|list| request.descend(list, 0, &|_| None));
    list.and_then(Value::as_list).map_or(0, |list| list.items.len())
}

impl Member {
    fn left_of(&self, list: usize) -> Option<&[usize]> {
        self.narrowed.iter().find(|(known, _)| *known == list).map(|(_, left)| &left[..])
    }

    /// How much an element counts towards the distribution of its class.
    pub(super) fn element_weight(&self, list: usize, position: usize, len: usize) -> f64 {
        match self.left_of(list) {
            // The elements that are left stand for all elements of the list.
            Some(left) if left.binary_search(&position).is_ok() => {
                self.weight * len as f64 / left.len() as f64
            }
            Some(_) => 0.0,
            None => self.weight,
        }
    }

    fn narrowed_to(&self, list: usize, left: Vec<usize>, share: f64) -> Self {
        let others = self.narrowed.iter().filter(|(known, _)| *known != list).cloned();
        let narrowed = others.chain([(list, left)]).collect();
        Self { index: self.index, weight: self.weight * share, narrowed }
    }
}

impl Class {
    pub(super) fn of_all(requests: &MessageHole) -> Self {
        let member = |(index, weight)| Member { index, weight, narrowed: Vec::new() };
        let weights = requests.rows.iter().map(|row| row.weight);
        Self { members: weights.enumerate().map(member).collect() }
    }

    /// Each request and position at which the class has a value of `column`, with its weight.
    pub(super) fn occurrences<'r>(
        &self,
        column: Column,
        requests: &'r MessageHole,
    ) -> Vec<(&'r Value, usize, f64)> {
        let mut occurrences = Vec::new();
        for member in &self.members {
            let request = &*requests.values[member.index];
            let Some(list) = column.list else {
                occurrences.push((request, 0, member.weight));
                continue;
            };
            for at in column.positions(member, request) {
                let weight = member.element_weight(list, at, recorded_len(column.typed, request));
                occurrences.push((request, at, weight));
            }
        }
        occurrences
    }

    pub(super) fn is_narrowed(&self) -> bool {
        self.members.iter().any(|member| !member.narrowed.is_empty())
    }

    pub(super) fn weight(&self) -> f64 {
        self.members.iter().map(|member| member.weight).sum()
    }

    /// The requests of its members, which are numbered as executions from 0.
    pub(super) fn select(&self, requests: &MessageHole) -> MessageHole {
        let row = |(member, execution): (&Member, u32)| Row {
            execution,
            weight: member.weight,
            ..requests.rows[member.index].clone()
        };
        let value = |member: &Member| requests.values[member.index].clone();
        MessageHole {
            context: requests.context.clone(),
            message: requests.message.clone(),
            rows: self.members.iter().zip(0..).map(row).collect(),
            values: self.members.iter().map(value).collect(),
        }
    }

    /// The members for which `cut` does not hold, and those for which it does.
    pub(super) fn part(&self, cut: &Cut, requests: &MessageHole) -> [Self; 2] {
        self.split_by(cut.column, requests, |request, position| {
            cut.column.read(request, position).is_some_and(|value| cut.test.holds(&value))
        })
    }

    /// Splits by any test of a request, or of each element if `column` is in a list.
    pub(super) fn split_by(
        &self,
        column: Column,
        requests: &MessageHole,
        test: impl Fn(&Value, usize) -> bool,
    ) -> [Self; 2] {
        let holds = |member: &Member, position| test(&requests.values[member.index], position);
        let Some(list) = column.list else {
            let (yes, no) = self.members.iter().cloned().partition(|member| holds(member, 0));
            return [no, yes].map(|members| Self { members });
        };
        let mut parts = [(); 2].map(|()| Self { members: Vec::new() });
        let mut without_elements = Vec::new();
        for member in &self.members {
            let all = column.positions(member, &requests.values[member.index]);
            let (yes, no): (Vec<_>, Vec<_>) = all.iter().partition(|&&at| holds(member, at));
            for (part, left) in parts.iter_mut().zip([no, yes]).filter(|(_, left)| !left.is_empty())
            {
                let share = left.len() as f64 / all.len() as f64;
                part.members.push(member.narrowed_to(list, left, share));
            }
            if all.is_empty() {
                without_elements.push(member);
            }
        }
        let total: f64 = parts.iter().map(Self::weight).sum();
        for part in &mut parts {
            let share = part.weight() / total;
            let shared = without_elements.iter().map(|m| m.narrowed_to(list, Vec::new(), share));
            part.members.extend(shared);
        }
        parts
    }
}
