//! Writes terms as StoEx.
//!
//! StoEx computes in Java's 32-bit integers wherever it can, and takes some doubles for integers.
//! So every constant is written as a double, and `1.0 *` precedes whatever might not be one.

use std::f64::consts::E;

use seffer_model::{Binary, Expr, Unary};
use seffer_proto::Scalar;

use super::term::MAX_COUNT;
use super::{Term, Type};

/// The functions of one value that can be written.
pub(crate) const UNARY: [Unary; 10] = {
    use Unary::{Abs, Ceil, Exp, Floor, Hinge, Ln, Log2, Neg, Not, Sqrt};
    [Neg, Not, Abs, Floor, Ceil, Sqrt, Exp, Ln, Log2, Hinge]
};

/// The operators that can be written, with their names in StoEx.
pub(crate) const BINARY: [(Binary, &str); 16] = [
    (Binary::Add, "+"),
    (Binary::Sub, "-"),
    (Binary::Mul, "*"),
    (Binary::Div, "/"),
    (Binary::Mod, "%"),
    (Binary::Pow, "^"),
    (Binary::Min, "Min"),
    (Binary::Max, "Max"),
    (Binary::Less, "<"),
    (Binary::LessEqual, "<="),
    (Binary::Greater, ">"),
    (Binary::GreaterEqual, ">="),
    (Binary::Equal, "=="),
    (Binary::NotEqual, "<>"),
    (Binary::And, "AND"),
    (Binary::Or, "OR"),
];

/// The limit on [`copying_depth`], as the text grows exponentially with it.
pub(crate) const MAX_COPYING_DEPTH: usize = 6;

/// How deeply the operators nest whose StoEx may repeat an operand.
pub(crate) fn copying_depth(expr: &Expr) -> usize {
    use Unary::{Ceil, Floor, Ln, Log2};
    let copies =
        matches!(expr, Expr::Unary(Floor | Ceil | Ln | Log2, _) | Expr::Binary(Binary::Mod, ..));
    usize::from(copies) + expr.children().into_iter().map(copying_depth).max().unwrap_or(0)
}

impl Term {
    /// The StoEx of a guard, a demand or a variable's value.
    pub(crate) fn to_stoex(&self) -> String {
        if let Self::Read(key) = self { key.to_string() } else { expression(self) }
    }

    /// The StoEx of [`Term::count`], which gives an integer.
    pub(crate) fn to_stoex_count(&self) -> String {
        match self.clone().count() {
            Self::Constant(count) => count.number().to_string(),
            Self::Draw(outcomes) => mass("Int", &outcomes, |count| count.number().to_string()),
            Self::Count(number) => {
                let number = number.unary(Unary::Hinge);
                let fits = number.is_within(0.0, MAX_COUNT);
                let number = if fits { number } else { number.binary(Binary::Min, MAX_COUNT) };
                format!("Round({})", argument(&number))
            }
            variable => variable.to_stoex(),
        }
    }
}

fn expression(term: &Term) -> String {
    match term {
        Term::Constant(value) => literal(value),
        Term::Read(key) if key.value_type() == Type::Number => format!("1.0 * {key}"),
        Term::Read(key) => key.to_string(),
        Term::Draw(outcomes) => match term.value_type() {
            Type::Number => mass("Double", outcomes, literal),
            Type::Bool => mass("Bool", outcomes, literal),
            Type::Text => mass("Enum", outcomes, literal),
        },
        Term::Chance(p) if p.is_finite() => format!("UniDouble(0.0, 1.0) < {}", operand(p)),
        Term::Chance(p) => format!("(UniDouble(0.0, 1.0) - Max(0.0, {})) < 0.0", argument(p)),
        Term::Unary(op, a) => unary(*op, a),
        Term::Binary(op, a, b) => binary(*op, a, b),
        Term::If(c, a, b) => format!("{} ? {} : {}", operand(c), operand(a), operand(b)),
        Term::Count(_) => format!("1.0 * {}", term.to_stoex_count()),
        // The half keeps the logarithm's rounding error away from the powers of 128.
        Term::Septets(n) => format!("1.0 * Ceil(Log(128.0, {} + 0.5))", operand(n)),
    }
}

/// StoEx's precedences are unusual, so nothing relies on them.
fn operand(term: &Term) -> String {
    let atomic = match term {
        Term::Constant(value) => value.number().is_finite() && value.number() >= 0.0,
        Term::Read(key) => key.value_type() != Type::Number,
        Term::Draw(_) | Term::Unary(Unary::Hinge, _) => true,
        Term::Binary(op, ..) => matches!(op, Binary::Min | Binary::Max),
        _ => false,
    };
    if atomic { expression(term) } else { format!("({})", expression(term)) }
}

fn argument(term: &Term) -> String {
    let may_be_ternary = matches!(
        term,
        Term::If(..) | Term::Unary(Unary::Ln | Unary::Log2, _) | Term::Binary(Binary::Mod, ..)
    );
    if may_be_ternary { operand(term) } else { expression(term) }
}

fn unary(op: Unary, a: &Term) -> String {
    match op {
        Unary::Neg => format!("-{}", operand(a)),
        Unary::Not => format!("NOT {}", operand(a)),
        Unary::Abs => format!("1.0 * Sqrt({} ^ 2.0)", operand(a)),
        Unary::Sqrt => format!("1.0 * Sqrt({})", argument(a)),
        Unary::Exp => format!("{E:?} ^ {}", operand(a)),
        Unary::Hinge => format!("Max(0.0, {})", argument(a)),
        Unary::Floor => rounded(a, "Trunc", "-", "<"),
        Unary::Ceil => rounded(a, "Ceil", "+", ">"),
        Unary::Ln => logarithm(a, |x| format!("1.0 * Log({E:?}, {x})")),
        // Adding and taking away 4096 drops the rounding error at the powers of two.
        Unary::Log2 => logarithm(a, |x| format!("(4096.0 + Log(2.0, {x})) - 4096.0")),
        _ => unreachable!("{op:?} is not in UNARY"),
    }
}

/// StoEx's own rounding wraps at 32 bits and hides an undefined operand.
fn rounded(a: &Term, function: &str, sign: &str, beyond: &str) -> String {
    if a.is_within(-MAX_COUNT, MAX_COUNT) || a.is_random() {
        return format!("1.0 * {function}({})", argument(a));
    }
    let (whole, fraction) = (operand(a), format!("(0.0 + ({} % 1.0))", operand(a)));
    format!("({whole} - {fraction}) {sign} (({fraction} {beyond} 0.0) ? 1.0 : 0.0)")
}

/// `Log` throws at 0 and below, where a formula is infinite or undefined.
fn logarithm(a: &Term, log: impl Fn(&str) -> String) -> String {
    if a.is_within(f64::MIN_POSITIVE, f64::MAX) {
        return log(&argument(a));
    }
    let x = operand(a);
    let defined = log(&format!("Max({:?}, {x})", f64::MIN_POSITIVE));
    format!("({x} > 0.0) ? ({defined}) : ((-1.0 / 0.0) + Sqrt({x}))")
}

fn binary(op: Binary, a: &Term, b: &Term) -> String {
    match op {
        Binary::Min | Binary::Max => format!("{}({}, {})", symbol(op), argument(a), argument(b)),
        Binary::Mod => remainder(a, b),
        _ if op.is_comparison() && a.value_type() == Type::Number => comparison(op, a, b),
        _ => format!("{} {} {}", operand(a), symbol(op), operand(b)),
    }
}

fn symbol(op: Binary) -> &'static str {
    let known = BINARY.iter().find(|(known, _)| *known == op);
    known.unwrap_or_else(|| unreachable!("{op:?} is not in BINARY")).1
}

/// StoEx's `%` takes the dividend's sign, and a formula's the divisor's.
fn remainder(a: &Term, b: &Term) -> String {
    let (rest, divisor) = (format!("1.0 * ({} % {})", operand(a), operand(b)), operand(b));
    if a.is_within(0.0, f64::MAX) && b.is_within(0.0, f64::MAX) {
        rest
    } else if a.is_random() {
        format!("1.0 * ((({rest}) + {divisor}) % {divisor})")
    } else {
        format!("((({rest}) * {divisor} + 0.0) < 0.0) ? (({rest}) + {divisor}) : ({rest})")
    }
}

/// StoEx puts -0.0 below 0.0, and an undefined number above all others. Adding 0.0 cures the
/// first, and asking whether a difference is below zero the second.
fn comparison(op: Binary, a: &Term, b: &Term) -> String {
    let is_nonzero = |term: &Term| matches!(term, Term::Constant(value) if value.number() != 0.0);
    let is_plain = |term: &Term| match term {
        Term::Read(key) => key.is_count(),
        other => matches!(other, Term::Constant(_) | Term::Count(_)),
    };
    let zeros_agree = is_nonzero(a) || is_nonzero(b) || (is_plain(a) && is_plain(b));
    if a.is_finite() && b.is_finite() && zeros_agree {
        return format!("{} {} {}", operand(a), symbol(op), operand(b));
    }
    let (op, a, b) = match op {
        Binary::Greater => (Binary::Less, b, a),
        Binary::GreaterEqual => (Binary::LessEqual, b, a),
        _ => (op, a, b),
    };
    format!("(0.0 + {} - {}) {} 0.0", operand(a), operand(b), symbol(op))
}

fn mass(kind: &str, outcomes: &[(Scalar, f64)], spell: impl Fn(&Scalar) -> String) -> String {
    let samples: Vec<_> = outcomes.iter().map(|(x, p)| format!("({};{p:?})", spell(x))).collect();
    format!("{kind}PMF[{}]", samples.concat())
}

fn literal(value: &Scalar) -> String {
    match value {
        Scalar::Bool(truth) => truth.to_string(),
        Scalar::Category(text) => {
            format!("\"{}\"", text.encode_utf16().map(escape).collect::<String>())
        }
        _ => match value.number() {
            number if number.is_nan() => "0.0 / 0.0".to_owned(),
            number if number.is_infinite() => format!("{:?} / 0.0", number.signum()),
            number => format!("{:?}", number + 0.0),
        },
    }
}

fn escape(unit: u16) -> String {
    match u8::try_from(unit).map(char::from) {
        Ok(c @ ('"' | '\\')) => format!("\\{c}"),
        Ok(c @ ' '..='~') => c.to_string(),
        _ => format!("\\u{unit:04x}"),
    }
}
