//! What a step of a program can read, and random formulas over that.

use super::dice::Dice;
use super::domain::{Domain, Field, KINDS};

/// A number that never exceeds this in a recording may be a loop's count as it is.
const FEW: u64 = 12;

/// A single value.
#[derive(Clone, Debug)]
pub(super) struct Fact {
    pub(super) expr: String,
    pub(super) domain: Domain,
}

/// A list, and those that are always as long.
#[derive(Clone, Debug)]
pub(super) struct Lists {
    pub(super) most: u64,
    /// Each with its path and the domain of its elements.
    pub(super) sides: Vec<(String, Domain)>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Scope {
    facts: Vec<Fact>,
    lists: Vec<Lists>,
    /// Where the facts and lists of the innermost loop or the latest reply begin.
    newest: (usize, usize),
}

impl Scope {
    pub(super) fn of(request: &[Field]) -> Self {
        let mut scope = Self::default();
        scope.add_fields("", request);
        scope
    }

    /// Adds the reply of the call `name`.
    pub(super) fn receive(&mut self, name: &str, reply: &[Field]) {
        self.newest = (self.facts.len(), self.lists.len());
        self.add_fields(&format!("{name}.reply."), reply);
    }

    /// The scope in a turn of a loop over `lists`.
    pub(super) fn inside(&self, lists: &Lists) -> Self {
        let mut inner = self.clone();
        inner.lists.retain(|other| other.sides != lists.sides);
        inner.newest = (inner.facts.len(), inner.lists.len());
        for (path, element) in &lists.sides {
            match element {
                Domain::Message(fields) => inner.add_fields(&format!("{path}[]."), fields),
                single => inner.add(&format!("{path}[]"), single),
            }
        }
        inner
    }

    fn add_fields(&mut self, prefix: &str, fields: &[Field]) {
        fields.iter().for_each(|field| self.add(&format!("{prefix}{}", field.name), &field.domain));
    }

    pub(super) fn know(&mut self, expr: String, domain: Domain) {
        self.facts.push(Fact { expr, domain });
    }

    fn add(&mut self, path: &str, domain: &Domain) {
        match domain {
            Domain::Bytes(_) => self.know(format!("len({path})"), domain.clone()),
            Domain::Message(fields) => {
                self.know(format!("has({path})"), Domain::Flag);
                self.add_fields(&format!("{path}."), fields);
            }
            Domain::List { most, element, .. } => {
                self.know(format!("len({path})"), Domain::Number(*most));
                self.add_total(path, *most, element);
                let sides = vec![(path.to_owned(), (**element).clone())];
                self.lists.push(Lists { most: *most, sides });
            }
            Domain::Beside(element) => {
                let side = (path.to_owned(), (**element).clone());
                self.lists.last_mut().into_iter().for_each(|lists| lists.sides.push(side.clone()));
            }
            _ => self.know(path.to_owned(), domain.clone()),
        }
    }

    fn add_total(&mut self, path: &str, most: u64, element: &Domain) {
        match element {
            Domain::Bytes(size) => {
                self.know(format!("sum(len({path}[]))"), Domain::Bytes(most * size / 2))
            }
            Domain::Message(fields) => {
                for flag in fields.iter().filter(|field| field.domain == Domain::Flag) {
                    self.know(format!("count({path}[].{})", flag.name), Domain::Number(most / 2));
                }
            }
            _ => {}
        }
    }

    /// Code mostly reads what it has just got.
    pub(super) fn fact(&self, dice: &mut Dice, wanted: impl Fn(&Domain) -> bool) -> Option<Fact> {
        let from =
            |first: usize| Vec::from_iter(self.facts[first..].iter().filter(|f| wanted(&f.domain)));
        let newest = from(self.newest.0);
        let options = if !newest.is_empty() && dice.chance(0.75) { newest } else { from(0) };
        dice.pick(&options).map(|fact| (*fact).clone())
    }

    pub(super) fn list(&self, dice: &mut Dice) -> Option<Lists> {
        let is_newest = self.newest.1 < self.lists.len() && dice.chance(0.75);
        dice.pick(&self.lists[if is_newest { self.newest.1 } else { 0 }..]).cloned()
    }

    /// A number or length, with the most that it is in a recording.
    pub(super) fn amount(&self, dice: &mut Dice) -> Option<(String, u64)> {
        let fact = self.fact(dice, |domain| most(domain).is_some())?;
        Some((fact.expr, most(&fact.domain)?))
    }

    /// A condition that holds about as often as not.
    pub(super) fn guard(&self, dice: &mut Dice) -> Option<String> {
        let first = self.test(dice)?;
        Some(match dice.weighted([(8, None), (1, Some("and")), (1, Some("or"))]) {
            Some(joint) => format!("{first} {joint} {}", self.test(dice)?),
            None => first,
        })
    }

    /// A condition that seldom holds.
    pub(super) fn exception(&self, dice: &mut Dice) -> Option<String> {
        let (amount, most) = self.amount(dice)?;
        Some(match dice.within(0..=3) {
            0 => format!("{amount} > {}", dice.within(most * 3 / 4..=most * 9 / 10)),
            1 => format!("{amount} <= {}", dice.within(most / 20..=most / 5)),
            2 if most <= FEW => format!("{amount} == 0"),
            _ => format!("{} and {}", self.test(dice)?, self.test(dice)?),
        })
    }

    fn test(&self, dice: &mut Dice) -> Option<String> {
        let Fact { expr, domain } = self.fact(dice, |domain| *domain != Domain::Id)?;
        if let Some(cases) = cases(&domain) {
            let op = dice.weighted([(3, "=="), (1, "!=")]);
            return Some(format!("{expr} {op} \"{}\"", dice.pick(&cases)?));
        }
        let Some(most) = most(&domain) else {
            return Some(if dice.chance(0.3) { format!("not {expr}") } else { expr });
        };
        let op = dice.weighted([(3, ">"), (1, "<=")]);
        let is_alike =
            |other: &Domain| self::most(other).is_some_and(|m| m.abs_diff(most) <= most / 2);
        let other =
            self.fact(dice, is_alike).filter(|other| other.expr != expr && dice.chance(0.3));
        let limit =
            other.map_or_else(|| dice.within(most / 5..=most * 3 / 4).to_string(), |o| o.expr);
        Some(format!("{expr} {op} {limit}"))
    }

    /// A small whole number, with about the most that it is in a recording.
    pub(super) fn count(&self, dice: &mut Dice) -> Option<(String, u64)> {
        let (amount, most) = self.amount(dice)?;
        let (turns, is_few) = (dice.within(3..=6), u64::from(most <= FEW));
        let unit = rounded((most / turns).max(2));
        let forms = [
            (6 * is_few, (amount.clone(), most)),
            (2 * is_few, (format!("min({amount}, {turns})"), turns)),
            (is_few, (format!("{amount} + 1"), most + 1)),
            (is_few, (format!("2 * {amount}"), 2 * most)),
            (is_few, (format!("max({amount} - 2, 0)"), most)),
            (4, (format!("ceil({amount} / {unit})"), most.div_ceil(unit))),
            (1, (format!("floor({amount} / {unit})"), most / unit)),
            (1, (format!("min(ceil({amount} / {unit}), 3)"), 3)),
        ];
        Some(dice.weighted(forms.each_ref().map(|(weight, form)| (*weight, form))).clone())
    }

    /// A value to send: mostly a copy.
    pub(super) fn argument(
        &self,
        dice: &mut Dice,
        wanted: impl Fn(&Domain) -> bool,
    ) -> Option<Fact> {
        let Fact { expr, domain } = self.fact(dice, wanted)?;
        let expr = match dice.within(0..=9) {
            0 if most(&domain).is_some() => format!("{expr} + {}", dice.within(1..=16)),
            1 if most(&domain).is_some() => format!("2 * {expr}"),
            _ => expr,
        };
        Some(Fact { expr, domain })
    }
}

pub(super) fn most(domain: &Domain) -> Option<u64> {
    match domain {
        Domain::Number(most) | Domain::Bytes(most) => Some(*most),
        _ => None,
    }
}

pub(super) fn cases(domain: &Domain) -> Option<Vec<&str>> {
    match domain {
        Domain::Kind(count) => Some(KINDS[..*count].to_vec()),
        Domain::Oneof(cases) => Some(cases.iter().map(|case| case.name.as_str()).collect()),
        _ => None,
    }
}

/// The first two digits, as people choose sizes.
pub(super) fn rounded(number: u64) -> u64 {
    let unit = 10_u64.pow(number.max(1).ilog10().saturating_sub(1));
    number / unit * unit
}
