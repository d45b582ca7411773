//! What an expression comes to.

mod elementary;

use seffer_proto::{Scalar, Variable};

use super::{Binary, Expr, Unary};

/// Where an expression finds its variables.
pub trait Scope {
    /// The value of a variable.
    fn read(&self, variable: &Variable) -> Scalar;

    /// The total of `term` over the list that it enters, with `true` as 1. A scope without lists
    /// has nothing to add.
    fn total(&self, _term: &Expr) -> f64 {
        0.0
    }
}

impl<F: Fn(&Variable) -> Scalar> Scope for F {
    fn read(&self, variable: &Variable) -> Scalar {
        self(variable)
    }
}

impl Unary {
    /// The function's value, the same on every machine. Conditions are 0 and 1.
    #[inline(always)]
    pub fn apply(self, x: f64) -> f64 {
        match self {
            Self::Neg => -x,
            Self::Not => f64::from(x == 0.0),
            Self::Abs => x.abs(),
            Self::Floor => x.floor(),
            Self::Ceil => x.ceil(),
            Self::Sqrt => x.sqrt(),
            Self::Exp => elementary::exp(x),
            Self::Ln => elementary::ln(x),
            Self::Log2 => elementary::log2(x),
            Self::Hinge => Binary::Max.apply(0.0, x),
        }
    }
}

impl Binary {
    /// The operator's value, the same on every machine. Conditions are 0 and 1.
    #[inline(always)]
    pub fn apply(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            Self::Div => a / b,
            Self::Mod => {
                let rest = a % b;
                if rest != 0.0 && (rest < 0.0) != (b < 0.0) { rest + b } else { rest }
            }
            Self::Pow if b == 2.0 => a * a,
            Self::Pow => libm::pow(a, b),
            // Unlike `f64::min`, these hand on an undefined operand instead of hiding it.
            Self::Min if a < b || a.is_nan() => a,
            Self::Max if a > b || a.is_nan() => a,
            Self::Min | Self::Max => b,
            Self::Less => f64::from(a < b),
            Self::LessEqual => f64::from(a <= b),
            Self::Greater => f64::from(a > b),
            Self::GreaterEqual => f64::from(a >= b),
            Self::Equal => f64::from(a == b),
            Self::NotEqual => f64::from(a != b),
            Self::And => f64::from(a != 0.0 && b != 0.0),
            Self::Or => f64::from(a != 0.0 || b != 0.0),
        }
    }

    /// Whether this is one of `< <= > >= == !=`.
    pub fn is_comparison(self) -> bool {
        use Binary::{Equal, Greater, GreaterEqual, Less, LessEqual, NotEqual};
        matches!(self, Less | LessEqual | Greater | GreaterEqual | Equal | NotEqual)
    }
}

impl Expr {
    /// The value in `scope`. Arithmetic is unprotected: `1 / 0` is infinite.
    pub fn evaluate(&self, scope: &(impl Scope + ?Sized)) -> Scalar {
        let number = |operand: &Self| operand.evaluate(scope).number();
        let holds = |operand: &Self| operand.evaluate(scope).is_true();
        match self {
            Self::Number(number) => Scalar::Number(*number),
            Self::Bool(flag) => Scalar::Bool(*flag),
            Self::Category(name) => Scalar::Category(name.clone()),
            Self::Variable(variable) => scope.read(variable),
            Self::Unary(Unary::Not, a) => Scalar::Bool(!holds(a)),
            Self::Unary(op, a) => Scalar::Number(op.apply(number(a))),
            Self::Binary(Binary::And, a, b) => Scalar::Bool(holds(a) && holds(b)),
            Self::Binary(Binary::Or, a, b) => Scalar::Bool(holds(a) || holds(b)),
            Self::Binary(op @ (Binary::Equal | Binary::NotEqual), a, b) => {
                Scalar::Bool(a.evaluate(scope).same(&b.evaluate(scope)) == (*op == Binary::Equal))
            }
            Self::Binary(op, a, b) => match op.apply(number(a), number(b)) {
                truth if op.is_comparison() => Scalar::Bool(truth != 0.0),
                value => Scalar::Number(value),
            },
            Self::If(condition, a, b) => if holds(condition) { a } else { b }.evaluate(scope),
            Self::Sum(term) | Self::Count(term) => Scalar::Number(scope.total(term)),
        }
    }
}
