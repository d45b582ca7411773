//! The formulas of a model that decide something, and the constants in them that are still open.

use seffer_model::{Action, Binary, Expr, Formula, Model, Rule, Threshold, Unary};

use super::Terrain;

/// A threshold on a fraction is narrowed to about this share of its value.
const PRECISION: f64 = 1e-3;

/// A count, guard, status or computed field.
pub(super) struct Decision<'m> {
    pub(super) formula: &'m Formula,
    pub(super) expr: &'m Expr,
    /// Whether it is a count or a guard.
    pub(super) is_control: bool,
    /// Its single conditions.
    pub(super) atoms: Vec<&'m Expr>,
    pub(super) constants: Vec<Constant<'m>>,
    /// The position of its behaviour, and its own among that one's formulas.
    place: (usize, usize),
}

/// A threshold or a divisor.
pub(super) struct Constant<'m> {
    /// The comparison or the rounding.
    part: &'m Expr,
    /// What is compared or divided.
    pub(super) term: &'m Expr,
    pub(super) value: f64,
    pub(super) role: Role<'m>,
}

#[derive(Clone, Copy)]
pub(super) enum Role<'m> {
    Threshold(&'m Threshold),
    Divisor(Unary),
}

/// Those of all behaviours but the stubs'.
pub(super) fn all<'m>(model: &'m Model, terrain: &Terrain) -> Vec<Decision<'m>> {
    let mut found = Vec::new();
    for (at, behaviour) in model.behaviours.iter().enumerate() {
        let formulas = behaviour
            .walk()
            .flat_map(|step| step.action.formulas().into_iter().map(|f| (&step.action, f)));
        for (nth, (action, formula)) in
            formulas.enumerate().filter(|_| terrain.stub(&behaviour.operation).is_none())
        {
            let is_control = !action.blocks().is_empty();
            let (Rule::Exact(expr) | Rule::Mostly { usually: expr, .. } | Rule::Chance(expr)) =
                &formula.rule
            else {
                continue;
            };
            let is_plain = expr.variables().is_empty()
                || expr.nodes() == 1 && formula.evidence.rivals.is_empty();
            if !matches!(action, Action::Work { .. }) && (is_control || !is_plain) {
                let mut decision = Decision {
                    formula,
                    expr,
                    is_control,
                    atoms: Vec::new(),
                    constants: Vec::new(),
                    place: (at, nth),
                };
                decision.take_apart(expr);
                found.push(decision);
            }
        }
    }
    found
}

impl<'m> Decision<'m> {
    fn take_apart(&mut self, part: &'m Expr) {
        match part {
            // What is inside depends on an element, which no scope here stands on.
            Expr::Sum(_) | Expr::Count(_) => return,
            Expr::Binary(Binary::And | Binary::Or, a, b) => {
                self.atoms.extend(
                    [&**a, &**b].into_iter().filter(|side| matches!(side, Expr::Variable(_))),
                );
            }
            Expr::If(condition, ..) if matches!(**condition, Expr::Variable(_)) => {
                self.atoms.push(condition)
            }
            Expr::Binary(op, term, limit)
                if op.is_comparison() || matches!(op, Binary::Equal | Binary::NotEqual) =>
            {
                self.atoms.push(part);
                if let (Binary::Greater | Binary::LessEqual, &Expr::Number(value)) = (op, &**limit)
                {
                    let mut gaps = self.formula.evidence.thresholds.iter();
                    let gap = gaps
                        .find(|gap| gap.input == **term && (gap.below..gap.above).contains(&value));
                    self.constants.extend(gap.map(|gap| Constant {
                        part,
                        term,
                        value,
                        role: Role::Threshold(gap),
                    }));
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
        part.children().into_iter().for_each(|child| self.take_apart(child));
    }

    /// Its expression with another value for `constant`.
    pub(super) fn with(&self, constant: &Constant, value: f64) -> Expr {
        let (term, value) = (constant.term.clone(), Expr::Number(value));
        let changed = match (constant.part, constant.role) {
            (_, Role::Divisor(op)) => Expr::unary(op, Expr::binary(Binary::Div, term, value)),
            (Expr::Binary(op, ..), _) => Expr::binary(*op, term, value),
            (other, _) => other.clone(),
        };
        self.expr.rewrite(&mut |part| (part == constant.part).then(|| changed.clone()))
    }

    /// `model`, from which it is, with `expr` in its place.
    pub(super) fn replaced(&self, model: &Model, expr: &Expr) -> Model {
        let (mut model, mut nth) = (model.clone(), 0);
        model.behaviours[self.place.0].visit_mut(&mut |step| {
            for formula in step.action.formulas_mut() {
                if nth == self.place.1
                    && let Rule::Exact(old) | Rule::Mostly { usually: old, .. } | Rule::Chance(old) = &mut formula.rule
                {
                    *old = expr.clone();
                }
                nth += 1;
            }
        });
        model
    }
}

impl Constant<'_> {
    /// The least and the greatest value that it could have, and the step between its values, given
    /// the `terms` that were seen.
    pub(super) fn interval(&self, mut terms: impl Iterator<Item = f64>) -> (f64, f64, f64) {
        match self.role {
            Role::Threshold(&Threshold { below, above, .. }) => {
                // The ends of a gap are rounded, so they alone do not show that a term is whole.
                let is_whole = below.fract() == 0.0
                    && above.fract() == 0.0
                    && terms.all(|term| term.fract() == 0.0);
                let step = if is_whole { 1.0 } else { PRECISION * above.abs().max(below.abs()) };
                (below, below + step * ((above - below) / step - 1.0).floor().max(0.0), step)
            }
            Role::Divisor(op) => {
                let (mut low, mut high) = ((self.value / 2.0).ceil(), 2.0 * self.value);
                for term in terms.filter(|term| *term > 0.0) {
                    let steps = op.apply(term / self.value);
                    let (least, most) = match op {
                        Unary::Ceil => ((term / steps).ceil(), (term / (steps - 1.0)).ceil() - 1.0),
                        _ => ((term / (steps + 1.0)).floor() + 1.0, (term / steps).floor()),
                    };
                    (low, high) = (low.max(least), high.min(most));
                }
                (low, high, 1.0)
            }
        }
    }

    /// The value of its term that tells whether it is at most `value`, or `step` more at least.
    pub(super) fn telling_term(&self, value: f64, step: f64) -> f64 {
        if matches!(self.role, Role::Divisor(Unary::Floor)) { value } else { value + step }
    }
}
