//! Tracks what a step of a program can read, and generates random formulas over that.

use crate::programs::domain::{Domain, Field, list};
use crate::programs::random::Random;

/// A number that never exceeds this in a recording can be a loop's count without being divided.
const MAX_SMALL: u64 = 12;

/// A single value that a formula can read.
#[derive(Clone, Debug)]
pub(super) struct Operand {
    pub(super) expr: String,
    pub(super) domain: Domain,
}

/// Lists that are always equally long, so that one loop goes through all of them.
#[derive(Clone, Debug)]
pub(super) struct ListGroup {
    pub(super) most: u64,
    /// The path of each list, and the domain of its elements.
    pub(super) members: Vec<(String, Domain)>,
    /// Whether it is read for each element of an outer list in turn.
    pub(super) is_flattened: bool,
}

impl ListGroup {
    /// The lists inside its elements, as one.
    pub(super) fn flattened(&self) -> Option<Self> {
        let inner = Scope::of_element(self).lists.pop()?;
        Some(Self { most: self.most * inner.most / 2, is_flattened: true, ..inner })
    }

    /// The part of an element that other elements may share.
    pub(super) fn key(&self) -> Option<Operand> {
        let expr = match &self.members[0] {
            (list, Domain::Key) => format!("{list}[]"),
            (list, Domain::Message(fields)) => {
                format!("{list}[].{}", fields.iter().find(|it| it.domain == Domain::Key)?.name)
            }
            _ => return None,
        };
        Some(Operand { expr, domain: Domain::Id })
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Scope {
    operands: Vec<Operand>,
    lists: Vec<ListGroup>,
    /// From these positions on, the operands and lists are of the innermost loop or latest reply.
    newest_operands: usize,
    newest_lists: usize,
}

impl Scope {
    pub(super) fn of(request: &[Field]) -> Self {
        let mut scope = Self::default();
        scope.add_fields("", request);
        scope
    }

    /// The scope that has only the current element of `lists`.
    pub(super) fn of_element(lists: &ListGroup) -> Self {
        Self::default().inside(lists)
    }

    /// Adds a list that a step has bound.
    pub(super) fn add_list(&mut self, name: &str, most: u64, element: &Domain) {
        self.mark_newest();
        self.add(name, &list(most, element.clone()));
    }

    pub(super) fn with_newest_list_only(&self) -> Self {
        let lists = self.lists.last().into_iter().cloned().collect();
        Self { lists, newest_lists: 0, ..self.clone() }
    }

    /// Adds the reply of the call `name`.
    pub(super) fn add_reply(&mut self, name: &str, reply: &[Field]) {
        self.mark_newest();
        self.add_fields(&format!("{name}.reply."), reply);
    }

    /// The scope in an iteration of a loop over `lists`.
    pub(super) fn inside(&self, lists: &ListGroup) -> Self {
        let mut inner = self.clone();
        let is_entered = |other: &ListGroup| {
            other.members == lists.members
                || lists.members[0].0.starts_with(&format!("{}[]", other.members[0].0))
        };
        inner.lists.retain(|other| !is_entered(other));
        inner.mark_newest();
        for (path, element) in &lists.members {
            match element {
                Domain::Message(fields) => inner.add_fields(&format!("{path}[]."), fields),
                single => inner.add(&format!("{path}[]"), single),
            }
        }
        inner
    }

    fn mark_newest(&mut self) {
        self.newest_operands = self.operands.len();
        self.newest_lists = self.lists.len();
    }

    fn add_fields(&mut self, prefix: &str, fields: &[Field]) {
        for field in fields {
            self.add(&format!("{prefix}{}", field.name), &field.domain);
        }
    }

    pub(super) fn add_operand(&mut self, expr: String, domain: Domain) {
        self.operands.push(Operand { expr, domain });
    }

    fn add(&mut self, path: &str, domain: &Domain) {
        match domain {
            Domain::Bytes(_) => self.add_operand(format!("len({path})"), domain.clone()),
            Domain::Message(fields) => {
                self.add_operand(format!("has({path})"), Domain::Flag);
                self.add_fields(&format!("{path}."), fields);
            }
            Domain::List { most, element, .. } => {
                self.add_operand(format!("len({path})"), Domain::Number(*most));
                self.add_total(path, *most, element);
                let members = vec![(path.to_owned(), (**element).clone())];
                self.lists.push(ListGroup { most: *most, members, is_flattened: false });
            }
            Domain::Parallel(element) => {
                if let Some(lists) = self.lists.last_mut() {
                    lists.members.push((path.to_owned(), (**element).clone()));
                }
            }
            Domain::Key => self.add_operand(path.to_owned(), Domain::Id),
            _ => self.add_operand(path.to_owned(), domain.clone()),
        }
    }

    fn add_total(&mut self, path: &str, most: u64, element: &Domain) {
        match element {
            Domain::Bytes(size) => {
                self.add_operand(format!("sum(len({path}[]))"), Domain::Bytes(most * size / 2))
            }
            Domain::Message(fields) => {
                for flag in fields.iter().filter(|field| field.domain == Domain::Flag) {
                    self.add_operand(
                        format!("count({path}[].{})", flag.name),
                        Domain::Number(most / 2),
                    );
                }
            }
            _ => {}
        }
    }

    /// Picks an operand. The newest are preferred, as real code mostly reads what it has just got.
    pub(super) fn operand(
        &self,
        random: &mut Random,
        wanted: impl Fn(&Domain) -> bool,
    ) -> Option<Operand> {
        let from = |first: usize| {
            Vec::from_iter(self.operands[first..].iter().filter(|f| wanted(&f.domain)))
        };
        let newest = from(self.newest_operands);
        let options = if !newest.is_empty() && random.chance(0.75) { newest } else { from(0) };
        random.pick(&options).map(|operand| (*operand).clone())
    }

    pub(super) fn first_operand(&self, wanted: fn(&Domain) -> bool) -> Option<Operand> {
        self.operands.iter().find(|operand| wanted(&operand.domain)).cloned()
    }

    /// Picks a field or `let` value whose greatest value is near `most`, if there is one.
    pub(super) fn alike(&self, random: &mut Random, most: u64) -> Option<String> {
        let is_near =
            |it: &Domain| matches!(it, Domain::Number(m) if (most / 2..=most * 2).contains(m));
        self.operand(random, is_near).map(|it| it.expr).filter(|expr| !expr.contains('('))
    }

    /// Generates a condition on an `element`. At times it compares that with a value of this scope.
    pub(super) fn filter(&self, random: &mut Random, element: &Self) -> Option<String> {
        if random.chance(0.25)
            && let Some((amount, most)) = element.amount(random)
            && let Some(limit) = self.alike(random, most)
        {
            return Some(format!("{amount} {} {limit}", random.one_of([">", ">=", "<="])));
        }
        element.guard(random)
    }

    pub(super) fn list(&self, random: &mut Random) -> Option<ListGroup> {
        let is_newest = self.newest_lists < self.lists.len() && random.chance(0.75);
        random.pick(&self.lists[if is_newest { self.newest_lists } else { 0 }..]).cloned()
    }

    /// Picks a number or length, and also returns its greatest value in a recording.
    pub(super) fn amount(&self, random: &mut Random) -> Option<(String, u64)> {
        let operand = self.operand(random, |domain| domain.max().is_some())?;
        Some((operand.expr, operand.domain.max()?))
    }

    /// Generates a guard that holds about as often as not.
    pub(super) fn guard(&self, random: &mut Random) -> Option<String> {
        let first = self.condition(random)?;
        Some(match random.weighted([(8, None), (1, Some("and")), (1, Some("or"))]) {
            Some(op) => format!("{first} {op} {}", self.condition(random)?),
            None => first,
        })
    }

    /// Generates a guard that seldom holds.
    pub(super) fn rare_guard(&self, random: &mut Random) -> Option<String> {
        let (amount, most) = self.amount(random)?;
        Some(match random.within(0..=3) {
            0 => format!("{amount} > {}", random.within(most * 3 / 4..=most * 9 / 10)),
            1 => format!("{amount} <= {}", random.within(most / 20..=most / 5)),
            2 if most <= MAX_SMALL => format!("{amount} == 0"),
            _ => format!("{} and {}", self.condition(random)?, self.condition(random)?),
        })
    }

    fn condition(&self, random: &mut Random) -> Option<String> {
        let Operand { expr, domain } = self.operand(random, |domain| *domain != Domain::Id)?;
        if let Some(cases) = domain.cases() {
            let op = random.weighted([(3, "=="), (1, "!=")]);
            return Some(format!("{expr} {op} \"{}\"", random.pick(&cases)?));
        }
        let Some(most) = domain.max() else {
            return Some(if random.chance(0.3) { format!("not {expr}") } else { expr });
        };
        let op = random.weighted([(3, ">"), (1, "<=")]);
        let is_alike = |other: &Domain| other.max().is_some_and(|m| m.abs_diff(most) <= most / 2);
        let other =
            self.operand(random, is_alike).filter(|other| other.expr != expr && random.chance(0.3));
        let limit =
            other.map_or_else(|| random.within(most / 5..=most * 3 / 4).to_string(), |o| o.expr);
        Some(format!("{expr} {op} {limit}"))
    }

    /// Generates a loop count, and also returns about its greatest value in a recording.
    pub(super) fn count(&self, random: &mut Random) -> Option<(String, u64)> {
        let (amount, most) = self.amount(random)?;
        let iterations = random.within(3..=6);
        let is_small = u64::from(most <= MAX_SMALL);
        let unit = rounded((most / iterations).max(2));
        let forms = [
            (6 * is_small, (amount.clone(), most)),
            (2 * is_small, (format!("min({amount}, {iterations})"), iterations)),
            (is_small, (format!("{amount} + 1"), most + 1)),
            (is_small, (format!("2 * {amount}"), 2 * most)),
            (is_small, (format!("max({amount} - 2, 0)"), most)),
            (4, (format!("ceil({amount} / {unit})"), most.div_ceil(unit))),
            (1, (format!("floor({amount} / {unit})"), most / unit)),
            (1, (format!("min(ceil({amount} / {unit}), 3)"), 3)),
        ];
        Some(random.weighted(forms.each_ref().map(|(weight, form)| (*weight, form))).clone())
    }

    /// Generates a value to send. Most are plain copies.
    pub(super) fn argument(
        &self,
        random: &mut Random,
        wanted: impl Fn(&Domain) -> bool,
    ) -> Option<Operand> {
        let Operand { expr, domain } = self.operand(random, wanted)?;
        let expr = match random.within(0..=9) {
            0 if domain.max().is_some() => format!("{expr} + {}", random.within(1..=16)),
            1 if domain.max().is_some() => format!("2 * {expr}"),
            _ => expr,
        };
        Some(Operand { expr, domain })
    }
}

/// Rounds down to two significant digits, as people do when they choose sizes.
pub(super) fn rounded(number: u64) -> u64 {
    let unit = 10_u64.pow(number.max(1).ilog10().saturating_sub(1));
    number / unit * unit
}
