//! Finds the formulas of a model that decide something, and the constants in them that are open.
//!
//! The guard `urgent and size > 100` has the conditions `urgent` and `size > 100`, and the constant
//! 100 with the term `size`. The count `ceil(len(data) / 64)` has the constant 64.

use seffer_model::{Action, Binary, Expr, Formula, Model, Rule, Threshold, Unary};

use crate::inputs::InputSpace;

/// A threshold on a real number is narrowed to about this share of its value.
const PRECISION: f64 = 1e-3;

/// A loop count, a guard, a status or a computed field.
pub(super) struct Decision<'m> {
    pub(super) formula: &'m Formula,
    pub(super) expr: &'m Expr,
    /// Whether it is a loop count or a guard.
    pub(super) is_control_flow: bool,
    /// The comparisons and flags that it is made of.
    pub(super) conditions: Vec<&'m Expr>,
    pub(super) constants: Vec<Constant<'m>>,
    /// The position of its behaviour in the model, and its own among that behaviour's formulas.
    position: (usize, usize),
}

/// A constant, by the position of its decision and its own position in that decision.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ConstantId {
    pub(super) decision: usize,
    pub(super) index: usize,
}

/// A threshold or a divisor.
pub(super) struct Constant<'m> {
    /// The comparison or the rounded quotient that holds the constant.
    part: &'m Expr,
    /// What is compared or divided.
    pub(super) term: &'m Expr,
    pub(super) value: f64,
    pub(super) role: Role<'m>,
}

#[derive(Clone, Copy)]
pub(super) enum Role<'m> {
    /// A threshold, with the gap in which the observations place it.
    Threshold(&'m Threshold),
    /// A divisor, with the function that rounds the quotient.
    Divisor(Unary),
}

/// The values that a constant may have. They are `step` apart, and include `low` and `high`.
#[derive(Clone, Copy)]
pub(super) struct Interval {
    pub(super) low: f64,
    pub(super) high: f64,
    pub(super) step: f64,
}

/// Finds the decisions of all behaviours except those of the stubs.
pub(super) fn find_all<'m>(model: &'m Model, space: &InputSpace) -> Vec<Decision<'m>> {
    let mut found = Vec::new();
    for (index, behaviour) in model.behaviours.iter().enumerate() {
        if space.stub_of(&behaviour.operation).is_some() {
            continue;
        }
        let actions = behaviour.walk().map(|step| &step.action);
        let formulas = actions.flat_map(|a| a.formulas().into_iter().map(move |f| (a, f)));
        let decisions = formulas.zip(0..).map(|((a, f), nth)| Decision::new(a, f, (index, nth)));
        found.extend(decisions.flatten());
    }
    found
}

impl<'m> Decision<'m> {
    /// Returns `None` for a time, and for a field that is constant or a certain copy of another.
    fn new(action: &Action, formula: &'m Formula, position: (usize, usize)) -> Option<Self> {
        let expr = match &formula.rule {
            Rule::Exact(expr) | Rule::Mostly { usually: expr, .. } | Rule::Chance(expr) => expr,
            Rule::Noisy { .. } | Rule::Random(_) => return None,
        };
        let is_control_flow = !action.blocks().is_empty();
        let is_copy = expr.node_count() == 1 && formula.evidence.alternatives.is_empty();
        let is_trivial = is_copy || expr.variables().is_empty();
        if matches!(action, Action::Work { .. }) || is_trivial && !is_control_flow {
            return None;
        }
        let (conditions, constants) = Default::default();
        let mut decision = Self { formula, expr, is_control_flow, conditions, constants, position };
        decision.collect_parts(expr);
        Some(decision)
    }

    /// Adds the conditions and constants in `part`.
    fn collect_parts(&mut self, part: &'m Expr) {
        let is_flag = |expr: &&Expr| matches!(expr, Expr::Variable(_));
        match part {
            // The inside of these reads a list's elements, and cannot be evaluated on its own.
            Expr::Aggregate { .. } => return,
            Expr::Binary(Binary::And | Binary::Or, a, b) => {
                self.conditions.extend([&**a, &**b].into_iter().filter(is_flag));
            }
            Expr::If(condition, ..) if is_flag(&&**condition) => self.conditions.push(condition),
            Expr::Binary(op, term, limit)
                if op.is_comparison() || matches!(op, Binary::Equal | Binary::NotEqual) =>
            {
                self.conditions.push(part);
                let mut gaps =
                    self.formula.evidence.thresholds.iter().filter(|g| g.input == **term);
                if matches!(op, Binary::Greater | Binary::LessEqual)
                    && let Expr::Number(value) = **limit
                    && let Some(gap) = gaps.find(|gap| (gap.below..gap.above).contains(&value))
                {
                    self.constants.push(Constant { part, term, value, role: Role::Threshold(gap) });
                }
            }
            Expr::Unary(op @ (Unary::Ceil | Unary::Floor), quotient) => {
                if let Expr::Binary(Binary::Div, term, divisor) = &**quotient
                    && let Expr::Number(value @ 2.0..) = **divisor
                    && value.fract() == 0.0
                {
                    self.constants.push(Constant { part, term, value, role: Role::Divisor(*op) });
                }
            }
            _ => {}
        }
        for child in part.children() {
            self.collect_parts(child);
        }
    }

    /// Copies `model`, to which this decision belongs, with another `value` for `constant`.
    pub(super) fn model_with(&self, model: &Model, constant: &Constant, value: f64) -> Model {
        let with_value = |op| Expr::binary(op, constant.term.clone(), Expr::Number(value));
        let changed = match (constant.role, constant.part) {
            (Role::Divisor(rounding), _) => Expr::unary(rounding, with_value(Binary::Div)),
            (Role::Threshold(_), Expr::Binary(comparison, ..)) => with_value(*comparison),
            (Role::Threshold(_), _) => unreachable!("a threshold is part of a comparison"),
        };
        let changed =
            self.expr.rewrite(&mut |part| (part == constant.part).then(|| changed.clone()));
        let (behaviour, position) = self.position;
        let mut model = model.clone();
        let mut positions = 0..;
        model.behaviours[behaviour].visit_mut(&mut |step| {
            for formula in step.action.formulas_mut() {
                if positions.next() == Some(position)
                    && let Rule::Exact(expr)
                    | Rule::Mostly { usually: expr, .. }
                    | Rule::Chance(expr) = &mut formula.rule
                {
                    *expr = changed.clone();
                }
            }
        });
        model
    }
}

impl Constant<'_> {
    /// The values that the constant could have, given the values that its term has taken.
    pub(super) fn interval(&self, terms: impl Iterator<Item = f64>) -> Interval {
        match self.role {
            Role::Threshold(&Threshold { below, above, .. }) => {
                // The ends of a gap are rounded, so they alone do not show that a term is whole.
                let is_whole = terms.chain([below, above]).all(|term| term.fract() == 0.0);
                let step = if is_whole { 1.0 } else { PRECISION * above.abs().max(below.abs()) };
                let high = below + step * ((above - below) / step - 1.0).floor().max(0.0);
                Interval { low: below, high, step }
            }
            Role::Divisor(rounding) => {
                let mut low = (self.value / 2.0).ceil();
                let mut high = 2.0 * self.value;
                // Each term allows only the divisors that give the same rounded quotient.
                for term in terms.filter(|term| *term > 0.0) {
                    let n = rounding.apply(term / self.value);
                    let (min, max) = match rounding {
                        Unary::Ceil => ((term / n).ceil(), (term / (n - 1.0)).ceil() - 1.0),
                        _ => ((term / (n + 1.0)).floor() + 1.0, (term / n).floor()),
                    };
                    low = low.max(min);
                    high = high.min(max);
                }
                Interval { low, high, step: 1.0 }
            }
        }
    }

    /// The value of the term at which the constants `value` and `value + step` decide differently.
    pub(super) fn separating_term(&self, value: f64, step: f64) -> f64 {
        if matches!(self.role, Role::Divisor(Unary::Floor)) { value } else { value + step }
    }
}

impl Interval {
    /// Whether more than one value is left.
    pub(super) fn is_open(&self) -> bool {
        self.high - self.low > self.step / 2.0
    }

    pub(super) fn relative_width(&self) -> f64 {
        (self.high - self.low) / self.high.abs().max(self.low.abs()).max(self.step)
    }
}
