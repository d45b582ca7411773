//! The words and operators of the formula language, which the parser and the printer share.

use super::{Binary, Unary};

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

/// Each infix operator with its text and its precedence. A higher precedence binds more tightly.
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

// The precedences that the parser or the printer refers to by name.
pub(super) const NOT: u8 = 3;
pub(super) const COMPARISON: u8 = 4;
pub(super) const NEGATION: u8 = 7;
pub(super) const ATOM: u8 = 9;

pub(super) fn is_name_start(c: char) -> bool {
    c.is_alphabetic() || c == '_'
}

pub(super) fn is_name_part(c: char) -> bool {
    is_name_start(c) || c.is_ascii_digit()
}
