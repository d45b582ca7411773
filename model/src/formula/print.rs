//! Writes expressions with as few parentheses as their meaning allows.

use std::fmt::{self, Display, Formatter};

use seffer_proto::{Scalar, Segment, Variable};

use super::syntax::{
    ATOM, COMPARISON, NEGATION, NOT, OPERATORS, is_name_part, is_name_start, reserved_words,
};
use super::{Binary, Expr, Unary};

/// The text and precedence of an infix operator. `min` and `max` are written as functions.
fn operator(op: Binary) -> Option<(&'static str, u8)> {
    OPERATORS
        .iter()
        .find(|(_, known, _)| *known == op)
        .map(|&(text, _, precedence)| (text, precedence))
}

fn precedence(expr: &Expr) -> u8 {
    match expr {
        Expr::If(..) => 0,
        Expr::Unary(Unary::Not, _) => NOT,
        Expr::Unary(Unary::Neg, _) => NEGATION,
        Expr::Number(number) if *number < 0.0 => NEGATION,
        Expr::Integer(integer) if integer.get() < 0 => NEGATION,
        Expr::Binary(op, ..) => operator(*op).map_or(ATOM, |(_, precedence)| precedence),
        _ => ATOM,
    }
}

/// An operand, which is put in parentheses if its precedence is below the given one.
struct Operand<'a>(&'a Expr, u8);

impl Display for Operand<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if precedence(self.0) < self.1 { write!(f, "({})", self.0) } else { self.0.fmt(f) }
    }
}

impl Display for Expr {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(n) if *n == 0.0 => f.write_str("0"),
            Self::Number(n) if (1e-5..1e15).contains(&n.abs()) => write!(f, "{n}"),
            // The shortest digits that give this float back would spell another integer.
            Self::Number(n) if is_long_integer(*n) => write!(f, "{n:.0}"),
            Self::Number(n) => write!(f, "{n:e}"),
            Self::Integer(integer) => integer.fmt(f),
            Self::Bool(flag) => write!(f, "{flag}"),
            Self::Category(name) => write!(f, "{}", serde_json::Value::from(&**name)),
            Self::Variable(variable) => write_variable(f, variable),
            Self::Unary(Unary::Neg, a) => write!(f, "-{}", Operand(a, NEGATION + 1)),
            Self::Unary(Unary::Not, a) => write!(f, "not {}", Operand(a, COMPARISON + 1)),
            Self::Unary(op, a) => write!(f, "{}({a})", op.name()),
            Self::Binary(op, a, b) => match operator(*op) {
                None if *op == Binary::Min => write!(f, "min({a}, {b})"),
                None => write!(f, "max({a}, {b})"),
                Some(("^", own)) => write!(f, "{}^{}", Operand(a, own + 1), Operand(b, own)),
                Some((text, own)) => {
                    // Comparisons do not chain, so one on the left keeps its parentheses too.
                    let left = own + u8::from(own == COMPARISON);
                    write!(f, "{} {text} {}", Operand(a, left), Operand(b, own + 1))
                }
            },
            Self::If(c, a, b) => write!(f, "if {} then {} else {b}", Operand(c, 1), Operand(a, 1)),
            Self::Aggregate { op, term, filter: None } => write!(f, "{}({term})", op.name()),
            Self::Aggregate { op, term, filter: Some(filter) } => {
                write!(f, "{}({term} where {filter})", op.name())
            }
        }
    }
}

/// Whether `number` is a 64-bit integer with more significant digits than a float is sure to keep.
fn is_long_integer(number: f64) -> bool {
    let digits = |integer: i128| integer.unsigned_abs().to_string().trim_end_matches('0').len();
    Scalar::Number(number).integer().is_some_and(|integer| digits(integer) > f64::DIGITS as usize)
}

/// Writes a variable. A name that would not parse as one is quoted in backticks.
fn write_variable(f: &mut Formatter<'_>, variable: &Variable) -> fmt::Result {
    let function = variable.aspect.function();
    if let Some(function) = function {
        write!(f, "{function}(")?;
    }
    for (at, segment) in variable.path.segments().iter().enumerate() {
        let Segment::Field(name) = segment else {
            f.write_str("[]")?;
            continue;
        };
        let is_reserved = reserved_words().any(|word| *word == **name);
        let is_plain = name.starts_with(is_name_start) && name.chars().all(is_name_part);
        let dot = if at > 0 { "." } else { "" };
        if is_plain && (at > 0 || !is_reserved) {
            write!(f, "{dot}{name}")?;
        } else {
            write!(f, "{dot}`{}`", name.replace('`', "``"))?;
        }
    }
    if function.is_some() { f.write_str(")") } else { Ok(()) }
}
