//! Writes expressions with as few parentheses as their meaning allows.

use std::fmt::{self, Display, Formatter};

use seffer_proto::{Scalar, Segment, Variable};

use super::{Binary, Expr, Unary};

pub(super) const KEYWORDS: [&str; 8] = ["if", "then", "else", "and", "or", "not", "true", "false"];

pub(super) const FUNCTIONS: [(&str, Unary); 8] = [
    ("abs", Unary::Abs),
    ("floor", Unary::Floor),
    ("ceil", Unary::Ceil),
    ("sqrt", Unary::Sqrt),
    ("exp", Unary::Exp),
    ("ln", Unary::Ln),
    ("log2", Unary::Log2),
    ("hinge", Unary::Hinge),
];

/// Each operator with its text and how tightly it binds.
pub(super) const OPERATORS: [(&str, Binary, u8); 14] = [
    ("or", Binary::Or, 1),
    ("and", Binary::And, 2),
    ("<=", Binary::LessEqual, COMPARISON),
    (">=", Binary::GreaterEqual, COMPARISON),
    ("<", Binary::Less, COMPARISON),
    (">", Binary::Greater, COMPARISON),
    ("==", Binary::Equal, COMPARISON),
    ("!=", Binary::NotEqual, COMPARISON),
    ("+", Binary::Add, 5),
    ("-", Binary::Sub, 5),
    ("*", Binary::Mul, 6),
    ("/", Binary::Div, 6),
    ("%", Binary::Mod, 6),
    ("^", Binary::Pow, 8),
];
pub(super) const NOT: u8 = 3;
pub(super) const COMPARISON: u8 = 4;
pub(super) const NEGATION: u8 = 7;
const ATOM: u8 = 9;

fn operator(op: Binary) -> Option<(&'static str, u8)> {
    OPERATORS.iter().find(|(_, known, _)| *known == op).map(|&(text, _, binding)| (text, binding))
}

fn binding(expr: &Expr) -> u8 {
    match expr {
        Expr::If(..) => 0,
        Expr::Unary(Unary::Not, _) => NOT,
        Expr::Unary(Unary::Neg, _) => NEGATION,
        Expr::Number(number) if *number < 0.0 => NEGATION,
        Expr::Integer(integer) if integer.get() < 0 => NEGATION,
        Expr::Binary(op, ..) => operator(*op).map_or(ATOM, |(_, binding)| binding),
        _ => ATOM,
    }
}

/// An operand, in parentheses unless it binds at least as tightly as the number says.
struct Operand<'a>(&'a Expr, u8);

impl Display for Operand<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if binding(self.0) < self.1 { write!(f, "({})", self.0) } else { self.0.fmt(f) }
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
            Self::Unary(op, a) => {
                let name = FUNCTIONS.iter().find(|(_, known)| known == op).ok_or(fmt::Error)?.0;
                write!(f, "{name}({a})")
            }
            Self::Binary(op, a, b) => match operator(*op) {
                None if *op == Binary::Min => write!(f, "min({a}, {b})"),
                None => write!(f, "max({a}, {b})"),
                Some(("^", own)) => write!(f, "{}^{}", Operand(a, own + 1), Operand(b, own)),
                Some((text, own)) => {
                    let left = own + u8::from(own == COMPARISON);
                    write!(f, "{} {text} {}", Operand(a, left), Operand(b, own + 1))
                }
            },
            Self::If(c, a, b) => write!(f, "if {} then {} else {b}", Operand(c, 1), Operand(a, 1)),
            Self::Sum(term) => write!(f, "sum({term})"),
            Self::Count(term) => write!(f, "count({term})"),
        }
    }
}

/// Whether `number` is a 64-bit integer with more significant digits than a float is sure to keep.
fn is_long_integer(number: f64) -> bool {
    let digits = |integer: i128| integer.unsigned_abs().to_string().trim_end_matches('0').len();
    Scalar::Number(number).integer().is_some_and(|integer| digits(integer) > f64::DIGITS as usize)
}

pub(super) fn is_name_start(c: char) -> bool {
    c.is_alphabetic() || c == '_'
}

pub(super) fn is_name_part(c: char) -> bool {
    is_name_start(c) || c.is_ascii_digit()
}

fn write_variable(f: &mut Formatter<'_>, variable: &Variable) -> fmt::Result {
    let function = variable.aspect.function();
    function.map_or(Ok(()), |function| write!(f, "{function}("))?;
    for (at, segment) in variable.path.segments().iter().enumerate() {
        let Segment::Field(name) = segment else {
            f.write_str("[]")?;
            continue;
        };
        let reserved = KEYWORDS.contains(&&**name)
            || ["min", "max"].contains(&&**name)
            || FUNCTIONS.iter().any(|(function, _)| **function == **name);
        let plain = name.starts_with(is_name_start) && name.chars().all(is_name_part);
        f.write_str(if at > 0 { "." } else { "" })?;
        if plain && (at > 0 || !reserved) {
            f.write_str(name)?;
        } else {
            write!(f, "`{}`", name.replace('`', "``"))?;
        }
    }
    function.map_or(Ok(()), |_| f.write_str(")"))
}
