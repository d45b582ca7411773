//! Evaluates expressions.

mod elementary;

use seffer_proto::{Scalar, Variable};

use super::{Aggregate, Binary, Expr, Unary};

/// Where an expression finds its variables.
pub trait Scope {
    /// The value of a variable.
    fn read(&self, variable: &Variable) -> Scalar;

    /// The value of an aggregate. A scope without lists has no elements.
    fn aggregate(&self, aggregate: Aggregate) -> Scalar {
        aggregate.op.of_nothing()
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

    /// Like [`apply`](Self::apply), but an integer that only keeps or changes its sign stays exact.
    pub(super) fn apply_exactly(self, x: &Scalar) -> Scalar {
        let Scalar::Integer(integer) = x else { return Scalar::Number(self.apply(x.number())) };
        match self {
            Self::Neg => Scalar::from_integer(-integer.get()),
            Self::Abs => Scalar::from_integer(integer.get().abs()),
            Self::Hinge => Scalar::from_integer(integer.get().max(0)),
            Self::Floor | Self::Ceil => x.clone(),
            Self::Not | Self::Sqrt | Self::Exp | Self::Ln | Self::Log2 => {
                Scalar::Number(self.apply(x.number()))
            }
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
            // Unlike `f64::min`, these propagate an undefined operand instead of hiding it.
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

    /// Like [`apply`](Self::apply), but exact where it adds, subtracts, compares or takes the
    /// remainder of 64-bit integers.
    #[inline]
    pub fn apply_exactly(self, a: &Scalar, b: &Scalar) -> Scalar {
        let (x, y) = (a.number(), b.number());
        // Below this size, floats are exact even for a sum.
        if x.abs().max(y.abs()) >= Scalar::FLOAT_INTEGERS / 2.0
            && let Some((a, b)) = a.integer().zip(b.integer())
            && let Some(exact) = self.apply_to_integers(a, b)
        {
            return exact;
        }
        let value = self.apply(x, y);
        if self.is_comparison() { Scalar::Bool(value != 0.0) } else { Scalar::Number(value) }
    }

    fn apply_to_integers(self, a: i128, b: i128) -> Option<Scalar> {
        Some(Scalar::from_integer(match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mod if b != 0 => (a % b + b) % b,
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            _ if self.is_comparison() => {
                return Some(Scalar::Bool(self.apply((a - b) as f64, 0.0) != 0.0));
            }
            _ => return None,
        }))
    }

    /// Whether this is one of `< <= > >=`, none of which holds for a NaN.
    pub fn is_ordering(self) -> bool {
        self.is_comparison() && !matches!(self, Self::Equal | Self::NotEqual)
    }

    /// The comparison that holds exactly where this one does not, unless an operand is NaN.
    pub fn opposite(self) -> Option<Self> {
        Some(match self {
            Self::Equal => Self::NotEqual,
            Self::NotEqual => Self::Equal,
            Self::Less => Self::GreaterEqual,
            Self::GreaterEqual => Self::Less,
            Self::Greater => Self::LessEqual,
            Self::LessEqual => Self::Greater,
            _ => return None,
        })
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
        let holds = |operand: &Self| operand.evaluate(scope).is_true();
        match self {
            Self::Number(number) => Scalar::Number(*number),
            Self::Integer(integer) => Scalar::Integer(*integer),
            Self::Bool(flag) => Scalar::Bool(*flag),
            Self::Category(name) => Scalar::Category(name.clone()),
            Self::Variable(variable) => scope.read(variable),
            Self::Unary(Unary::Not, a) => Scalar::Bool(!holds(a)),
            Self::Unary(op, a) => op.apply_exactly(&a.evaluate(scope)),
            Self::Binary(Binary::And, a, b) => Scalar::Bool(holds(a) && holds(b)),
            Self::Binary(Binary::Or, a, b) => Scalar::Bool(holds(a) || holds(b)),
            Self::Binary(op @ (Binary::Equal | Binary::NotEqual), a, b) => Scalar::Bool(
                a.evaluate(scope).loosely_equals(&b.evaluate(scope)) == (*op == Binary::Equal),
            ),
            Self::Binary(op, a, b) => op.apply_exactly(&a.evaluate(scope), &b.evaluate(scope)),
            Self::If(condition, then, _) if holds(condition) => then.evaluate(scope),
            Self::If(_, _, otherwise) => otherwise.evaluate(scope),
            Self::Aggregate { op, term, filter } => {
                scope.aggregate(Aggregate { op: *op, term, filter: filter.as_deref() })
            }
        }
    }
}
