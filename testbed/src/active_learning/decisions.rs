//! Finds the formulas of a model that decide something, and the constants in them that are open.
//!
//! The guard `urgent and size > 100` has the conditions `urgent` and `size > 100`, and the constant
//! 100 with the term `size`. The count `ceil(len(data) / 64)` has the constant 64. The guard
//! `any(days[] > 30)` has the constant 30 with the term `days[]`, which has a value for each element.
//! The term of a batch's limit is each total that is compared with it.

use seffer_model::{
    Action, Aggregation, Binary, Domain, Expr, Formula, Model, Partition, Parts, Rule, Scope,
    Threshold, Unary,
};

use crate::inputs::InputSpace;

/// A threshold on a real number is narrowed to about this share of its value.
const PRECISION: f64 = 1e-3;

/// A loop count, a guard, a clause of a list, a status or a computed field.
pub(super) struct Decision<'m> {
    pub(super) formula: &'m Formula,
    pub(super) expr: &'m Expr,
    /// Whether it is a loop count, a guard or a clause.
    pub(super) is_control_flow: bool,
    /// Whether it can change what calls send and leave their number as it is.
    pub(super) shapes_arguments: bool,
    /// The comparisons and flags that it is made of.
    pub(super) conditions: Vec<Expr>,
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

/// A threshold, a limit or a divisor.
pub(super) struct Constant<'m> {
    /// The comparison or the rounded quotient that holds the constant.
    part: &'m Expr,
    /// What is compared or divided.
    pub(super) term: &'m Expr,
    /// Whether the term is inside an aggregate, and has a value for each element.
    is_per_element: bool,
    /// The divisor, or the greatest value that lies on the lower side of the threshold.
    pub(super) value: f64,
    pub(super) role: Role<'m>,
}

#[derive(Clone, Copy)]
pub(super) enum Role<'m> {
    /// A threshold, with the gap in which the observations place it.
    Threshold(&'m Threshold),
    /// The limit on a batch's total, with its gap. A batch that `overshoots` ends on reaching it.
    Limit { gap: &'m Threshold, overshoots: bool },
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
    fn new(action: &'m Action, formula: &'m Formula, position: (usize, usize)) -> Option<Self> {
        let expr = match &formula.rule {
            Rule::Exact(expr) | Rule::Mostly { usually: expr, .. } | Rule::Chance(expr) => expr,
            Rule::Noisy { .. } | Rule::Random(_) => return None,
        };
        let is_control_flow = !action.blocks().is_empty() || action.list().is_some();
        let shapes_arguments = !is_control_flow || action.list().is_some();
        let is_copy = expr.node_count() == 1 && formula.evidence.alternatives.is_empty();
        let is_trivial = is_copy || expr.variables().is_empty();
        if matches!(action, Action::Work { .. }) || is_trivial && !is_control_flow {
            return None;
        }
        let (conditions, constants) = Default::default();
        let mut decision = Self {
            formula,
            expr,
            is_control_flow,
            shapes_arguments,
            conditions,
            constants,
            position,
        };
        decision.collect_parts(expr);
        decision.constants.extend(Constant::limit(action, formula));
        Some(decision)
    }

    /// Adds the conditions and constants in `part`.
    fn collect_parts(&mut self, part: &'m Expr) {
        let is_per_element = self.expr.reads_per_element(part);
        match part {
            Expr::Aggregate { op, term, filter } => {
                if matches!(op, Aggregation::Count | Aggregation::Any | Aggregation::All) {
                    self.add_flag(term);
                }
                if let Some(filter) = filter {
                    self.add_flag(filter);
                }
            }
            Expr::Binary(Binary::And | Binary::Or, a, b) => {
                self.add_flag(a);
                self.add_flag(b);
            }
            Expr::If(condition, ..) => self.add_flag(condition),
            Expr::Binary(op, term, limit) if op.is_comparison() => {
                self.add_condition(part);
                if let Expr::Number(limit) = **limit
                    && let Some((gap, value)) = self.threshold(*op, term, limit)
                {
                    let role = Role::Threshold(gap);
                    self.constants.push(Constant { part, term, is_per_element, value, role });
                }
            }
            Expr::Unary(op @ (Unary::Ceil | Unary::Floor), quotient) if !is_per_element => {
                if let Expr::Binary(Binary::Div, term, divisor) = &**quotient
                    && let Expr::Number(value @ 2.0..) = **divisor
                    && value.fract() == 0.0
                {
                    self.constants.push(Constant {
                        part,
                        term,
                        is_per_element,
                        value,
                        role: Role::Divisor(*op),
                    });
                }
            }
            _ => {}
        }
        for child in part.children() {
            self.collect_parts(child);
        }
    }

    /// Adds `condition` if it is a flag, or a flag of the first or last element.
    fn add_flag(&mut self, condition: &Expr) {
        if matches!(condition.for_one_element(), Expr::Variable(_)) {
            self.add_condition(condition);
        }
    }

    /// Adds `condition`. For one on elements, it adds whether any meets it and whether all do.
    fn add_condition(&mut self, condition: &Expr) {
        if self.expr.reads_per_element(condition) {
            let over_list = |op| Expr::aggregate(op, condition.clone(), None);
            self.conditions.extend([Aggregation::Any, Aggregation::All].map(over_list));
        } else {
            self.conditions.push(condition.clone());
        }
    }

    /// The gap around the threshold of `term op limit`, and a constant's value for that threshold.
    fn threshold(&self, op: Binary, term: &Expr, limit: f64) -> Option<(&'m Threshold, f64)> {
        let mut gaps = self.formula.evidence.thresholds.iter().filter(|gap| gap.input == *term);
        gaps.find_map(|gap| match op {
            Binary::Greater | Binary::LessEqual if gap.below <= limit && limit < gap.above => {
                Some((gap, limit))
            }
            Binary::Less | Binary::GreaterEqual if gap.below < limit && limit <= gap.above => {
                Some((gap, gap.below.max(limit - 1.0)))
            }
            _ => None,
        })
    }

    /// The values of the term of `constant` in `scope`. Of a list's elements, these are the nearest
    /// on each side of the threshold, if the result depends on their side.
    pub(super) fn terms(&self, constant: &Constant, scope: &dyn Scope) -> Vec<f64> {
        if matches!(constant.role, Role::Limit { .. }) {
            return Vec::new();
        } else if !constant.is_per_element {
            return vec![constant.term.evaluate(scope).number()];
        }
        let nearest = |op, side| {
            let is_on_side =
                Expr::binary(side, constant.term.clone(), Expr::Number(constant.value));
            constant.term.select(op, is_on_side, scope).map(|term| term.number())
        };
        let result = |value| self.expr_with(constant, value).evaluate(scope);
        let unchanged = result(constant.value);
        let mut terms = Vec::new();
        if let Some(below) = nearest(Aggregation::Max, Binary::LessEqual)
            && result(below.next_down()) != unchanged
        {
            terms.push(below);
        }
        if let Some(above) = nearest(Aggregation::Min, Binary::Greater)
            && result(above) != unchanged
        {
            terms.push(above);
        }
        terms
    }

    /// The expression, with another `value` for `constant`.
    fn expr_with(&self, constant: &Constant, value: f64) -> Expr {
        let with_value = |op| Expr::binary(op, constant.term.clone(), Expr::Number(value));
        let changed = match (constant.role, constant.part) {
            (Role::Limit { overshoots, .. }, _) => Expr::Number(value + f64::from(overshoots)),
            (Role::Divisor(rounding), _) => Expr::unary(rounding, with_value(Binary::Div)),
            (Role::Threshold(_), Expr::Binary(Binary::Greater | Binary::GreaterEqual, ..)) => {
                with_value(Binary::Greater)
            }
            (Role::Threshold(_), _) => with_value(Binary::LessEqual),
        };
        self.expr.rewrite(&mut |part| (part == constant.part).then(|| changed.clone()))
    }

    /// Copies `model`, to which this decision belongs, with another `value` for `constant`.
    pub(super) fn model_with(&self, model: &Model, constant: &Constant, value: f64) -> Model {
        let changed = self.expr_with(constant, value);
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

impl<'m> Constant<'m> {
    /// The constant that `formula` is, if it limits the total of the batches of `action`.
    fn limit(action: &'m Action, formula: &'m Formula) -> Option<Self> {
        let Domain::Parts(Parts {
            partition: Partition::Batches { total: Some(total), .. }, ..
        }) = &action.as_loop()?.domain
        else {
            return None;
        };
        let Rule::Exact(part @ Expr::Number(limit)) = &formula.rule else { return None };
        let gap = total.gap().filter(|_| std::ptr::eq(formula, &total.limit))?;
        let role = Role::Limit { gap, overshoots: total.overshoots };
        let value = limit - f64::from(total.overshoots);
        Some(Self { part, term: &gap.input, is_per_element: false, value, role })
    }

    /// The values that the constant could have, given the values that its term has taken.
    pub(super) fn interval(&self, terms: impl Iterator<Item = f64>) -> Interval {
        match self.role {
            Role::Threshold(gap) | Role::Limit { gap, .. } => {
                let Threshold { below, above, .. } = *gap;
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
