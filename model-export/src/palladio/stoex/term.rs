//! Expressions over PCM's variables, which may be random.

use std::ops::{Add, Div, Mul, Not, Sub};

use seffer_model::{Binary, Expr, Unary};
use seffer_proto::{Scalar, Variable};

use super::{MAX_COUNT, PcmVariable, Type};

/// A well-typed expression. The methods that build terms fold constants.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Term {
    Constant(Scalar),
    Read(PcmVariable),
    /// A draw from a probability mass function of two or more different values.
    Pmf(Vec<(Scalar, f64)>),
    /// A condition that holds with the given probability.
    Bernoulli(Box<Term>),
    Unary(Unary, Box<Term>),
    Binary(Binary, Box<Term>, Box<Term>),
    If(Box<Term>, Box<Term>, Box<Term>),
    /// The nearest whole number from 0 to [`MAX_COUNT`].
    Count(Box<Term>),
    /// The number of seven-bit groups in a natural number: its size as a varint, but 0 for 0.
    Septets(Box<Term>),
}

impl Term {
    pub(crate) fn text(text: &str) -> Self {
        Self::Constant(Scalar::Category(text.into()))
    }

    pub(crate) fn pmf(outcomes: impl IntoIterator<Item = (Scalar, f64)>) -> Self {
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
            _ => Self::Pmf(merged.into_iter().map(|(v, weight)| (v, weight / total)).collect()),
        }
    }

    pub(crate) fn bernoulli(probability: Self) -> Self {
        let Self::Constant(constant) = &probability else {
            return Self::Bernoulli(Box::new(probability));
        };
        let p = if constant.number() > 0.0 { constant.number().min(1.0) } else { 0.0 };
        Self::pmf([(Scalar::Bool(true), p), (Scalar::Bool(false), 1.0 - p)])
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
        use Binary::{Add, And, Div, Greater, Mul, Or, Sub};
        let is = |term: &Self, number: f64| *term == Self::from(number);
        match (op, self, other.into()) {
            (_, Self::Constant(a), Self::Constant(b)) => {
                fold(&Expr::binary(op, a.into(), b.into()))
            }
            (And | Or, Self::Constant(known), rest) | (And | Or, rest, Self::Constant(known)) => {
                let is_neutral = known.is_true() == (op == And);
                if is_neutral { rest } else { Self::Constant(known) }
            }
            (Add, zero, rest) | (Add | Sub, rest, zero) if is(&zero, 0.0) => rest,
            (Mul, one, rest) | (Mul | Div, rest, one) if is(&one, 1.0) => rest,
            (Greater, a, zero) if is(&zero, 0.0) => a.exceeds_zero(),
            (_, a, b) => Self::Binary(op, Box::new(a), Box::new(b)),
        }
    }

    /// Compares with 0, without the roundings and divisions that cannot change the answer.
    fn exceeds_zero(self) -> Self {
        match self {
            Self::Count(number) => match *number {
                Self::Unary(Unary::Ceil, a) => a.exceeds(0.0),
                Self::Unary(Unary::Floor, a) => a.binary(Binary::GreaterEqual, 1.0),
                number if number.is_always_whole() => number.exceeds(0.0),
                number => number.binary(Binary::GreaterEqual, 0.5),
            },
            Self::Binary(Binary::Div, a, b) if b.is_within(1.0, MAX_COUNT) => a.exceeds(0.0),
            Self::Binary(Binary::Sub, a, b) => a.exceeds(*b),
            other => Self::Binary(Binary::Greater, Box::new(other), Box::new(0.0.into())),
        }
    }

    pub(crate) fn if_else(self, then: impl Into<Self>, otherwise: impl Into<Self>) -> Self {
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

    /// Turns a condition into 1 or 0, and leaves a number as it is.
    pub(crate) fn into_number(self) -> Self {
        if self.value_type() == Type::Flag { self.map(|c| c.if_else(1.0, 0.0)) } else { self }
    }

    pub(crate) fn count(self) -> Self {
        self.map(|term| match term {
            Self::Constant(n) if n.number() > 0.0 => n.number().round().min(MAX_COUNT).into(),
            Self::Constant(_) => 0.0.into(),
            Self::Read(ref variable) if variable.is_count() => term,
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

    /// Multiplies the length of a list by a term for one element. The element is not read if the
    /// list is empty, as its variables may then be undefined.
    pub(crate) fn times_element(self, element: Self) -> Self {
        if element == 0.0.into() {
            return element;
        }
        // A random length cannot be tested, as the test and the product would each draw their own.
        let needs_test = element.reads().iter().any(|read| read.is_lazy()) && !self.is_random();
        let product = self.clone() * element;
        if needs_test { self.exceeds(0.0).if_else(product, 0.0) } else { product }
    }

    /// Multiplies by a constant or a PMF. A PMF and a constant become one PMF.
    pub(crate) fn times_draw(self, factor: Self) -> Self {
        match (&self, &factor) {
            (Self::Constant(_), _) => factor.map(|factor| self.clone() * factor),
            (_, Self::Constant(_)) => self.map(|term| term * factor.clone()),
            _ => self * factor,
        }
    }

    /// Applies `function`, which must turn constants into constants. A PMF is mapped outcome by
    /// outcome, so that it stays one draw however often `function` uses its argument.
    pub(crate) fn map(self, function: impl Fn(Self) -> Self) -> Self {
        let Self::Pmf(outcomes) = self else { return function(self) };
        Self::pmf(outcomes.into_iter().map(|(value, p)| match function(Self::Constant(value)) {
            Self::Constant(image) => (image, p),
            other => unreachable!("a constant became {other:?}"),
        }))
    }

    pub(crate) fn value_type(&self) -> Type {
        match self {
            Self::Constant(value) => Type::of(value).unwrap_or(Type::Number),
            Self::Pmf(outcomes) => Self::Constant(outcomes[0].0.clone()).value_type(),
            Self::Read(variable) => variable.value_type(),
            Self::If(_, then, _) => then.value_type(),
            Self::Bernoulli(_) | Self::Unary(Unary::Not, _) => Type::Flag,
            Self::Binary(Binary::And | Binary::Or, ..) => Type::Flag,
            Self::Binary(op, ..) if op.is_comparison() => Type::Flag,
            _ => Type::Number,
        }
    }

    /// Returns the probability of `true`, if the term is a PMF of conditions.
    pub(crate) fn probability(&self) -> Option<f64> {
        let Self::Pmf(outcomes) = self else { return None };
        outcomes.iter().find(|(value, _)| value.is_true()).map(|(_, p)| *p)
    }

    /// Whether two evaluations may differ.
    pub(crate) fn is_random(&self) -> bool {
        self.is_random_within(&[])
    }

    /// Likewise inside collection iterators over the parameters `iterated`, which fix their elements.
    pub(crate) fn is_random_within(&self, iterated: &[String]) -> bool {
        match self {
            Self::Pmf(_) | Self::Bernoulli(_) => true,
            Self::Read(variable) => variable.is_lazy() && !iterated.contains(&variable.segments[0]),
            _ => self.operands().into_iter().any(|operand| operand.is_random_within(iterated)),
        }
    }

    /// Whether the value is a whole number, given that the variables are.
    pub(crate) fn is_whole(&self) -> bool {
        self.is_whole_given(|_| true)
    }

    /// Whether the value is a whole number, whatever the variables hold.
    pub(crate) fn is_always_whole(&self) -> bool {
        self.is_whole_given(PcmVariable::is_count)
    }

    fn is_whole_given(&self, holds_whole: fn(&PcmVariable) -> bool) -> bool {
        let is_whole = |term: &Self| term.is_whole_given(holds_whole);
        match self {
            Self::Constant(value) => value.number().fract() == 0.0,
            Self::Read(variable) => holds_whole(variable),
            Self::Pmf(outcomes) => outcomes.iter().all(|(value, _)| value.number().fract() == 0.0),
            Self::Count(_) | Self::Septets(_) => true,
            Self::Unary(op, operand) => match op {
                Unary::Floor | Unary::Ceil => true,
                Unary::Sqrt | Unary::Exp | Unary::Ln | Unary::Log2 => false,
                Unary::Neg | Unary::Not | Unary::Abs | Unary::Hinge => is_whole(operand),
            },
            Self::Binary(Binary::Div | Binary::Pow, ..) => false,
            Self::If(_, a, b) => is_whole(a) && is_whole(b),
            _ => self.operands().into_iter().all(is_whole),
        }
    }

    pub(crate) fn nodes(&self) -> usize {
        1 + self.operands().into_iter().map(Self::nodes).sum::<usize>()
    }

    /// Lists every read of a variable.
    pub(crate) fn reads(&self) -> Vec<&PcmVariable> {
        let (mut reads, mut pending) = (Vec::new(), vec![self]);
        while let Some(term) = pending.pop() {
            match term {
                Self::Read(variable) => reads.push(variable),
                _ => pending.extend(term.operands()),
            }
        }
        reads
    }

    /// Builds the outermost node again, after its operands have changed.
    pub(super) fn refolded(self) -> Self {
        match self {
            Self::Constant(_) | Self::Read(_) | Self::Pmf(_) => self,
            Self::Bernoulli(probability) => Self::bernoulli(*probability),
            Self::Unary(op, a) => a.unary(op),
            Self::Binary(op, a, b) => a.binary(op, *b),
            Self::If(condition, a, b) => condition.if_else(*a, *b),
            Self::Count(number) => number.count(),
            Self::Septets(number) => number.septets(),
        }
    }

    pub(super) fn operands_mut(&mut self) -> Vec<&mut Self> {
        match self {
            Self::Constant(_) | Self::Read(_) | Self::Pmf(_) => vec![],
            Self::Bernoulli(a) | Self::Unary(_, a) | Self::Count(a) | Self::Septets(a) => vec![a],
            Self::Binary(_, a, b) => vec![a, b],
            Self::If(a, b, c) => vec![a, b, c],
        }
    }

    pub(super) fn operands(&self) -> Vec<&Self> {
        match self {
            Self::Constant(_) | Self::Read(_) | Self::Pmf(_) => vec![],
            Self::Bernoulli(a) | Self::Unary(_, a) | Self::Count(a) | Self::Septets(a) => vec![a],
            Self::Binary(_, a, b) => vec![a, b],
            Self::If(a, b, c) => vec![a, b, c],
        }
    }
}

impl PcmVariable {
    /// Returns what the variable holds once it is set to `value`.
    pub(crate) fn stored(&self, value: Term) -> Term {
        if self.is_count() { value.count() } else { value }
    }

    /// Returns what a model reads in a variable of this type that is not set.
    pub(crate) fn unset(&self) -> Term {
        match self.value_type() {
            Type::Number => 0.0.into(),
            Type::Flag => false.into(),
            Type::Category => Term::text(""),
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

impl From<&PcmVariable> for Term {
    fn from(variable: &PcmVariable) -> Self {
        Self::Read(variable.clone())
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
