//! Expressions over Palladio's variables, with chance.

use std::ops::{Add, Div, Mul, Not, Sub};

use seffer_model::{Binary, Expr, Unary};
use seffer_proto::{Scalar, Variable};

use super::{Key, Type};

/// The greatest integer of StoEx.
pub(super) const MAX_COUNT: f64 = i32::MAX as f64;

/// A well-typed expression. Its constructors work out what is constant.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Term {
    Constant(Scalar),
    Read(Key),
    /// One of several different values, each with its probability.
    Draw(Vec<(Scalar, f64)>),
    /// Holds with a probability.
    Chance(Box<Term>),
    Unary(Unary, Box<Term>),
    Binary(Binary, Box<Term>, Box<Term>),
    If(Box<Term>, Box<Term>, Box<Term>),
    /// The nearest whole number from 0 to [`MAX_COUNT`].
    Count(Box<Term>),
    /// The seven-bit groups in a whole number that is not negative; none in 0.
    Septets(Box<Term>),
}

impl Term {
    /// What an unset variable reads as.
    pub(crate) fn unset(value_type: Type) -> Self {
        match value_type {
            Type::Number => 0.0.into(),
            Type::Bool => false.into(),
            Type::Text => Self::text(""),
        }
    }

    pub(crate) fn text(text: &str) -> Self {
        Self::Constant(Scalar::Category(text.into()))
    }

    pub(crate) fn draw(outcomes: impl IntoIterator<Item = (Scalar, f64)>) -> Self {
        let mut merged: Vec<(Scalar, f64)> = Vec::new();
        for (value, weight) in outcomes.into_iter().filter(|(_, weight)| *weight > 0.0) {
            match merged.iter_mut().find(|(known, _)| *known == value) {
                Some((_, total)) => *total += weight,
                None => merged.push((value, weight)),
            }
        }
        let total: f64 = merged.iter().map(|(_, weight)| weight).sum();
        match &merged[..] {
            [(only, _)] => Self::Constant(only.clone()),
            _ => Self::Draw(merged.into_iter().map(|(v, weight)| (v, weight / total)).collect()),
        }
    }

    pub(crate) fn chance(probability: Self) -> Self {
        let Self::Constant(constant) = &probability else {
            return Self::Chance(Box::new(probability));
        };
        let p = if constant.number() > 0.0 { constant.number().min(1.0) } else { 0.0 };
        Self::draw([(Scalar::Bool(true), p), (Scalar::Bool(false), 1.0 - p)])
    }

    pub(crate) fn unary(self, op: Unary) -> Self {
        match (op, self) {
            (_, Self::Constant(a)) => fold(&Expr::unary(op, a.into())),
            (Unary::Not, Self::Unary(Unary::Not, a)) => *a,
            (Unary::Hinge, a) if a.is_within(0.0, f64::MAX) => a,
            (_, a) => Self::Unary(op, Box::new(a)),
        }
    }

    pub(crate) fn binary(self, op: Binary, other: impl Into<Self>) -> Self {
        use Binary::{Add, And, Div, Mul, Or, Sub};
        let is = |term: &Self, number: f64| *term == Self::from(number);
        match (op, self, other.into()) {
            (_, Self::Constant(a), Self::Constant(b)) => {
                fold(&Expr::binary(op, a.into(), b.into()))
            }
            (And | Or, Self::Constant(known), rest) | (And | Or, rest, Self::Constant(known)) => {
                if known.is_true() == (op == And) {
                    rest
                } else {
                    Self::Constant(known)
                }
            }
            (Add, zero, rest) | (Add | Sub, rest, zero) if is(&zero, 0.0) => rest,
            (Mul, one, rest) | (Mul | Div, rest, one) if is(&one, 1.0) => rest,
            (_, a, b) => Self::Binary(op, Box::new(a), Box::new(b)),
        }
    }

    /// `then` where this condition holds, else `otherwise`.
    pub(crate) fn choose(self, then: impl Into<Self>, otherwise: impl Into<Self>) -> Self {
        match (self, then.into(), otherwise.into()) {
            (Self::Constant(known), a, _) if known.is_true() => a,
            (Self::Constant(_), _, b) => b,
            (_, a, b) if a == b => a,
            (condition, a, b) => Self::If(Box::new(condition), Box::new(a), Box::new(b)),
        }
    }

    pub(crate) fn equals(self, category: &str) -> Self {
        self.map(|term| term.binary(Binary::Equal, Self::text(category)))
    }

    pub(crate) fn exceeds(self, other: impl Into<Self>) -> Self {
        self.binary(Binary::Greater, other)
    }

    pub(crate) fn and(self, other: Self) -> Self {
        self.binary(Binary::And, other)
    }

    /// A number itself, and a condition as 1 or 0.
    pub(crate) fn into_number(self) -> Self {
        if self.value_type() == Type::Bool { self.map(|c| c.choose(1.0, 0.0)) } else { self }
    }

    pub(crate) fn count(self) -> Self {
        self.map(|term| match term {
            Self::Constant(n) if n.number() > 0.0 => n.number().round().min(MAX_COUNT).into(),
            Self::Constant(_) => 0.0.into(),
            Self::Read(ref key) if key.is_count() => term,
            Self::Count(_) => term,
            other => Self::Count(Box::new(other)),
        })
    }

    pub(crate) fn septets(self) -> Self {
        match self.unary(Unary::Hinge) {
            Self::Constant(n) => {
                f64::from((n.number() as u64).checked_ilog(128).map_or(0, |d| d + 1)).into()
            }
            other => Self::Septets(Box::new(other)),
        }
    }

    /// `function` of this term. A draw is made once, however often `function` uses it.
    ///
    /// `function` must turn a constant into a constant.
    pub(crate) fn map(self, function: impl Fn(Self) -> Self) -> Self {
        let Self::Draw(outcomes) = self else { return function(self) };
        Self::draw(outcomes.into_iter().map(|(value, p)| match function(Self::Constant(value)) {
            Self::Constant(image) => (image, p),
            other => unreachable!("a constant became {other:?}"),
        }))
    }

    pub(crate) fn value_type(&self) -> Type {
        match self {
            Self::Constant(value) => Type::of(value),
            Self::Draw(outcomes) => Type::of(&outcomes[0].0),
            Self::Read(key) => key.value_type(),
            Self::If(_, then, _) => then.value_type(),
            Self::Chance(_) | Self::Unary(Unary::Not, _) => Type::Bool,
            Self::Binary(Binary::And | Binary::Or, ..) => Type::Bool,
            Self::Binary(op, ..) if op.is_comparison() => Type::Bool,
            Self::Unary(..) | Self::Binary(..) | Self::Count(_) | Self::Septets(_) => Type::Number,
        }
    }

    /// The probability of `true`, if chance alone decides.
    pub(crate) fn probability(&self) -> Option<f64> {
        let Self::Draw(outcomes) = self else { return None };
        outcomes.iter().find(|(value, _)| value.is_true()).map(|(_, p)| *p)
    }

    /// Whether two evaluations may differ.
    pub(crate) fn is_random(&self) -> bool {
        match self {
            Self::Draw(_) | Self::Chance(_) => true,
            Self::Read(key) => key.is_lazy(),
            _ => self.operands().into_iter().any(Self::is_random),
        }
    }

    /// Whether the value is a whole number, given that the variables are.
    pub(crate) fn is_whole(&self) -> bool {
        use Unary::{Ceil, Exp, Floor, Ln, Log2, Sqrt};
        match self {
            Self::Constant(value) => value.number().fract() == 0.0,
            Self::Draw(outcomes) => outcomes.iter().all(|(value, _)| value.number().fract() == 0.0),
            Self::Unary(Floor | Ceil, _) | Self::Count(_) | Self::Septets(_) => true,
            Self::Unary(Sqrt | Exp | Ln | Log2, _) => false,
            Self::Binary(Binary::Div | Binary::Pow, ..) => false,
            Self::If(_, a, b) => a.is_whole() && b.is_whole(),
            _ => self.operands().into_iter().all(Self::is_whole),
        }
    }

    pub(crate) fn nodes(&self) -> usize {
        1 + self.operands().into_iter().map(Self::nodes).sum::<usize>()
    }

    /// The variables that are read, with repeats.
    pub(crate) fn reads(&self) -> Vec<&Key> {
        match self {
            Self::Read(key) => vec![key],
            _ => self.operands().into_iter().flat_map(Self::reads).collect(),
        }
    }

    /// Puts `value` in the place of each read of `key`.
    pub(crate) fn substitute(&mut self, key: &Key, value: &Self) {
        match self {
            Self::Read(read) if read == key => *self = value.clone(),
            Self::Constant(_) | Self::Read(_) | Self::Draw(_) => {}
            Self::Chance(a) | Self::Unary(_, a) | Self::Count(a) | Self::Septets(a) => {
                a.substitute(key, value);
            }
            Self::Binary(_, a, b) => [a, b].into_iter().for_each(|x| x.substitute(key, value)),
            Self::If(a, b, c) => [a, b, c].into_iter().for_each(|x| x.substitute(key, value)),
        }
    }

    fn operands(&self) -> Vec<&Self> {
        match self {
            Self::Constant(_) | Self::Read(_) | Self::Draw(_) => vec![],
            Self::Chance(a) | Self::Unary(_, a) | Self::Count(a) | Self::Septets(a) => vec![a],
            Self::Binary(_, a, b) => vec![a, b],
            Self::If(a, b, c) => vec![a, b, c],
        }
    }
}

fn fold(constant: &Expr) -> Term {
    Term::Constant(constant.evaluate(&|_: &Variable| Scalar::Unset))
}

impl From<f64> for Term {
    fn from(number: f64) -> Self {
        Self::Constant(Scalar::Number(number))
    }
}

impl From<bool> for Term {
    fn from(truth: bool) -> Self {
        Self::Constant(Scalar::Bool(truth))
    }
}

impl From<&Key> for Term {
    fn from(key: &Key) -> Self {
        Self::Read(key.clone())
    }
}

impl Not for Term {
    type Output = Self;

    fn not(self) -> Self {
        self.unary(Unary::Not)
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident),*) => {$(
        impl<T: Into<Term>> $operator<T> for Term {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.binary(Binary::$operator, other)
            }
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div);
