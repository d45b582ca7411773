//! Finds the conditions and counts that depend on each message, in any behaviour.
//!
//! A model holds means, rounded numbers and surrogates in place of the recorded values. They lead
//! to the same calls if these decisions come out the same. A decision is followed backwards through
//! calls and `let`s by substitution, as in a weakest precondition:
//!
//! ```text
//! Store/Put:     if size > 1000
//! Front/Upload:  Store/Put(size = 2 * amount)     decision on its request: 2 * amount > 1000
//! ```
//!
//! A decision on an aggregate becomes one on an element: `max(x[]) > 30` comes out the same if
//! `x[] > 30` does for each element.

use std::collections::{BTreeMap, BTreeSet};

use seffer_model::{
    Action, Aggregate, Aggregation, Behaviour, Binary, Call, Domain, Expr, Formula, ListExpr,
    Location, Loop, Partition, Rule, Scope, Threshold, Unary,
};
use seffer_proto::{Aspect, Name, Scalar, Variable};

use super::local;
use super::privacy::widened;

/// A decision is followed back through at most this many calls and `let`s.
const MAX_HOPS: usize = 16;
/// These limits bound the decisions of an operation that calls itself with other arguments.
const MAX_NODES: usize = 64;
const MAX_PER_VARIABLE: usize = 128;
/// A [`Role::Difference`] may be off by this share.
const TOLERANCE: f64 = 0.05;

/// An expression over the variables of one message.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Decision {
    pub(crate) expr: Expr,
    pub(crate) role: Role,
}

/// What has to stay the same about a decision.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// Whether a comparison holds.
    Condition,
    /// The number of iterations of a loop, or a length.
    Count,
    /// Roughly how far two variables lie apart, which rounding each alone would lose.
    Difference,
    /// Roughly how often a variable ties with one of another message. Rounding makes ties likelier.
    Rank,
    /// How many different values an element takes within one list.
    Distinct,
    /// Whether any element of a list meets a condition, and whether all do.
    Occurrence,
    /// The expression holds in the gap around a threshold. New values should avoid that gap, as a
    /// prediction is in doubt there.
    Gap,
}

/// All decisions, filed under each variable that they read.
#[derive(Default)]
pub(crate) struct Decisions {
    by_holder: BTreeMap<Location, BTreeMap<Variable, Vec<Decision>>>,
    /// The categories that some condition spells out.
    names: BTreeSet<Name>,
}

impl Decision {
    pub(crate) fn outcome(&self, scope: &impl Scope) -> f64 {
        let value = self.expr.evaluate(scope).as_number();
        if self.role == Role::Count { value.round().max(0.0) } else { value }
    }

    /// How far an outcome is from the `wanted` one: 0 if it is acceptable, and at most 1.
    pub(crate) fn error(&self, outcome: f64, wanted: f64) -> f64 {
        let error = ((outcome - wanted).abs() / outcome.abs().max(wanted.abs())).min(1.0);
        match self.role {
            Role::Gap => outcome,
            Role::Rank | Role::Distinct | Role::Occurrence => 0.0,
            Role::Difference if error < TOLERANCE => 0.0,
            _ if outcome == wanted || !wanted.is_finite() => 0.0,
            _ => error,
        }
    }

    /// Whether it compares one variable with a constant, by size.
    pub(crate) fn is_threshold(&self) -> bool {
        let Expr::Binary(op, a, b) = &self.expr else { return false };
        op.is_ordering() && matches!((&**a, &**b), (Expr::Variable(_), Expr::Number(_)))
    }

    /// Each variable that it reads, once.
    pub(crate) fn variables(&self) -> BTreeSet<&Variable> {
        self.expr.variables().into_iter().collect()
    }

    /// This decision with each variable replaced by the expression that `value` has for it, if any.
    pub(crate) fn with(&self, value: impl Fn(&Variable) -> Option<Expr>) -> Self {
        let expr = self.expr.rewrite(&mut |part| match part {
            Expr::Variable(variable) => value(variable),
            _ => None,
        });
        Self { expr, role: self.role }
    }
}

impl Decisions {
    pub(crate) fn of(behaviours: &[Behaviour]) -> Self {
        let mut all = Self::default();
        // Decisions about calls are filed before those about times, and so take precedence.
        for is_time in [false, true] {
            for behaviour in behaviours {
                let steps = behaviour
                    .walk()
                    .filter(|step| matches!(step.action, Action::Work { .. }) == is_time);
                for decision in steps.flat_map(|step| made_by(&step.action)) {
                    all.add(behaviour, &decision);
                }
            }
            all.follow_back(behaviours);
        }
        all
    }

    fn follow_back(&mut self, behaviours: &[Behaviour]) {
        for _ in 0..MAX_HOPS {
            let mut has_grown = false;
            for behaviour in behaviours {
                for decision in self.handed_on_by(behaviour) {
                    has_grown |= self.add(behaviour, &decision);
                }
            }
            if !has_grown {
                break;
            }
        }
    }

    /// The decisions that read `variable`, alone or with others, the most important first.
    pub(crate) fn on(&self, location: &Location, variable: &Variable) -> &[Decision] {
        self.by_holder.get(location).and_then(|all| all.get(variable)).map_or(&[], Vec::as_slice)
    }

    /// Whether some decision spells out the category `name`.
    pub(crate) fn mention(&self, name: &str) -> bool {
        self.names.contains(name)
    }

    /// The decisions on what `behaviour` sends and binds, with its formulas substituted into them.
    fn handed_on_by(&self, behaviour: &Behaviour) -> Vec<Decision> {
        let own = &behaviour.operation;
        let mut found = Vec::new();
        for step in behaviour.walk() {
            if let Action::Let { name, value } = &step.action
                && let Some(value) = usual(value)
            {
                let name = local(name);
                let decisions = self.on(&Location::Local(own.clone()), &name).iter();
                found.extend(decisions.map(|d| d.with(|v| (*v == name).then(|| value.clone()))));
            } else if let Some((location, payload)) = Location::of_message(own, &step.action) {
                let fields = payload.fields.iter();
                let values: BTreeMap<_, _> = fields
                    .filter_map(|field| Some((&field.target, usual(&field.value)?)))
                    .collect();
                let decisions = values.keys().flat_map(|target| self.on(&location, target));
                let known =
                    decisions.filter(|d| d.variables().iter().all(|v| values.contains_key(v)));
                found.extend(known.map(|decision| decision.with(|v| Some(values[v].clone()))));
            }
        }
        found
    }

    /// Files a decision of `behaviour` under the message that it reads. Returns whether it is new.
    fn add(&mut self, behaviour: &Behaviour, decision: &Decision) -> bool {
        let parts = decision.expr.subexpressions();
        self.names.extend(parts.iter().filter_map(|part| match part.literal()? {
            Scalar::Category(name) => Some(name),
            _ => None,
        }));
        // A total depends on the number of elements, so no single value settles it.
        if decision.role == Role::Count
            && let Expr::Aggregate { op: Aggregation::Sum, term, .. } = &decision.expr
        {
            return self.add(behaviour, &Decision { expr: (**term).clone(), role: Role::Count });
        }
        if decision.expr.has_aggregate() {
            let expr = decision.expr.for_one_element();
            if expr.has_aggregate() {
                return false;
            }
            let is_new = decision.role == Role::Condition
                && self.add(behaviour, &Decision { expr: expr.clone(), role: Role::Occurrence });
            return self.add(behaviour, &Decision { expr, role: decision.role }) || is_new;
        }
        if parts.len() > MAX_NODES {
            return false;
        }
        let resolve = |variable: &Variable| behaviour.resolve(variable.clone());
        let locations: BTreeSet<_> =
            decision.variables().into_iter().map(|v| resolve(v).0).collect();
        let is_local = matches!(locations.last(), Some(Location::Local(_)));
        let is_spread = match decision.role {
            Role::Rank | Role::Distinct => parts.len() > 1,
            Role::Gap | Role::Occurrence => false,
            _ => locations.len() > 1 && !is_local,
        };
        if is_spread {
            let mut is_new = false;
            for variable in decision.variables() {
                is_new |= self
                    .add(behaviour, &Decision { expr: variable.clone().into(), role: Role::Rank });
            }
            return is_new;
        }
        let (location, decision) = match locations.last() {
            // It stays in the behaviour's own terms until each `let` is replaced by its value.
            Some(location) if is_local => (location, decision.clone()),
            Some(location) if locations.len() == 1 => {
                (location, decision.with(|v| Some(resolve(v).1.into())))
            }
            _ => return false,
        };
        let by_variable = self.by_holder.entry(location.clone()).or_default();
        let mut is_new = false;
        for variable in decision.variables() {
            let known = by_variable.entry(variable.clone()).or_default();
            if known.len() < MAX_PER_VARIABLE && !known.contains(&decision) {
                known.push(decision.clone());
                is_new = true;
            }
        }
        is_new
    }
}

/// The expression that gives a formula's value exactly, always or mostly.
fn usual(formula: &Formula) -> Option<&Expr> {
    match &formula.rule {
        Rule::Exact(expr) | Rule::Mostly { usually: expr, .. } => Some(expr),
        _ => None,
    }
}

/// The decisions in a step's own formulas.
fn made_by(action: &Action) -> Vec<Decision> {
    let mut found = Vec::new();
    for formula in action.formulas() {
        for part in formula.rule.expr().into_iter().flat_map(Expr::subexpressions) {
            found.extend(part.as_aggregate().and_then(on_elements));
            let role = match part {
                Expr::Binary(op, ..) if op.is_comparison() => Role::Condition,
                Expr::Binary(Binary::Sub, a, b)
                    if matches!((&**a, &**b), (Expr::Variable(_), Expr::Variable(_))) =>
                {
                    Role::Difference
                }
                _ => continue,
            };
            found.push(Decision { expr: part.clone(), role });
        }
        found.extend(formula.evidence.thresholds.iter().map(gap));
    }
    found.extend(on_list(action));
    let counts = match action {
        Action::Loop(repeated) if let Domain::Count(count) = &repeated.domain => vec![count],
        Action::Call(Call { arguments: payload, .. }) | Action::Return { reply: payload, .. } => {
            let lengths = payload.fields.iter().filter(|field| field.target.aspect == Aspect::Len);
            lengths.map(|field| &field.value).collect()
        }
        _ => Vec::new(),
    };
    let counts = counts.into_iter().filter_map(usual);
    found.extend(counts.map(|expr| Decision { expr: expr.clone(), role: Role::Count }));
    found
}

/// What a list expression, and its division into parts, ask of the elements together.
fn on_list(action: &Action) -> Vec<Decision> {
    let Some(ListExpr { filter, distinct, sort, first, .. }) = action.list() else {
        return Vec::new();
    };
    let mut asked: Vec<(&Formula, Role)> = Vec::new();
    asked.extend(filter.iter().map(|filter| (filter, Role::Occurrence)));
    asked.extend(distinct.iter().filter_map(|key| Some((key, key_role(key.rule.expr()?)))));
    asked.extend(sort.iter().map(|sort| (&sort.key, Role::Rank)));
    asked.extend(first.iter().map(|first| (first, Role::Count)));
    if let Some(Loop { domain: Domain::Parts(parts), .. }) = action.as_loop() {
        for formula in parts.partition.formulas() {
            let is_key = matches!(parts.partition, Partition::Groups { .. });
            let key = formula.rule.expr().filter(|_| is_key);
            asked.push((formula, key.map_or(Role::Count, key_role)));
        }
    }
    let decision = |(formula, role)| Some(Decision { expr: usual(formula)?.clone(), role });
    asked.into_iter().filter_map(decision).collect()
}

/// Of a field, only the repeats matter. A key that is computed, such as a remainder, has to stay
/// what it is.
fn key_role(key: &Expr) -> Role {
    if matches!(key, Expr::Variable(_)) { Role::Distinct } else { Role::Count }
}

/// What an aggregate asks of the elements of a list together.
fn on_elements(Aggregate { op, term, filter }: Aggregate) -> Option<Decision> {
    use Aggregation::{All, Any, Count, CountDistinct};
    let expr = match (op, filter.cloned()) {
        (CountDistinct, _) => return Some(Decision { expr: term.clone(), role: key_role(term) }),
        (Count | Any | All, None) => term.clone(),
        (Count | Any, Some(filter)) => Expr::binary(Binary::And, filter, term.clone()),
        (All, Some(filter)) => {
            Expr::binary(Binary::Or, Expr::unary(Unary::Not, filter), term.clone())
        }
        (_, filter) => filter?,
    };
    Some(Decision { expr, role: Role::Occurrence })
}

fn gap(threshold: &Threshold) -> Decision {
    let (below, above) = widened(threshold.below, threshold.above);
    let widened = Threshold { input: threshold.input.clone(), below, above };
    Decision { expr: widened.is_in_gap(), role: Role::Gap }
}
