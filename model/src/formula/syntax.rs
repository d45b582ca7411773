//! The words and operators of the formula language, which the parser and the printer share.

use super::{Aggregation, Binary, Unary};

pub(super) const KEYWORDS: [&str; 8] = ["if", "then", "else", "and", "or", "not", "true", "false"];

impl Unary {
    /// Every operator with one operand.
    pub const ALL: [Self; 10] = {
        use Unary::*;
        [Neg, Not, Abs, Floor, Ceil, Sqrt, Exp, Ln, Log2, Hinge]
    };

    /// How formulas write it. All but `Neg` and `Not` are written as functions.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Neg => "-",
            Self::Not => "not",
            Self::Abs => "abs",
            Self::Floor => "floor",
            Self::Ceil => "ceil",
            Self::Sqrt => "sqrt",
            Self::Exp => "exp",
            Self::Ln => "ln",
            Self::Log2 => "log2",
            Self::Hinge => "hinge",
        }
    }
}

impl Aggregation {
    /// Every aggregation.
    pub const ALL: [Self; 9] = {
        use Aggregation::*;
        [Sum, Count, Min, Max, Any, All, First, Last, CountDistinct]
    };

    /// How formulas write it. Only `min` and `max` are reserved words.
    pub fn name(self) -> &'static str {
        match self {
            Self::Sum => "sum",
            Self::Count => "count",
            Self::Min => "min",
            Self::Max => "max",
            Self::Any => "any",
            Self::All => "all",
            Self::First => "first",
            Self::Last => "last",
            Self::CountDistinct => "count_distinct",
        }
    }
}

/// The operators that are written as functions, such as `ceil(x)`, with their names.
pub(super) fn functions() -> impl Iterator<Item = (&'static str, Unary)> {
    let functions = Unary::ALL.into_iter().filter(|op| !matches!(op, Unary::Neg | Unary::Not));
    functions.map(|op| (op.name(), op))
}

/// The keywords and the names of functions on numbers. A generated name should be none of them.
pub fn reserved_words() -> impl Iterator<Item = &'static str> {
    KEYWORDS.into_iter().chain(["min", "max"]).chain(functions().map(|(name, _)| name))
}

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
