//! Prints terms as StoEx.
//!
//! StoEx computes in Java's 32-bit integers wherever it can, and takes some doubles for integers.
//! So every constant is printed as a double, and `1.0 *` precedes whatever might not be one:
//!
//! ```text
//! ceil(len(docs) / 25)   →   1.0 * Ceil((1.0 * docs.NUMBER_OF_ELEMENTS) / 25.0)
//! ```

use std::f64::consts::E;

use seffer_model::{Binary, Expr, Unary};
use seffer_proto::Scalar;

use super::{MAX_COUNT, Term, Type};

/// The limit on [`copying_depth`], as the text grows exponentially with it.
pub(crate) const MAX_COPYING_DEPTH: usize = 6;

/// Measures how deeply `expr` nests the operators that are printed with copies of an operand.
pub(crate) fn copying_depth(expr: &Expr) -> usize {
    let copies = match expr {
        Expr::Unary(op, _) => match op {
            Unary::Floor | Unary::Ceil | Unary::Ln | Unary::Log2 => true,
            Unary::Neg | Unary::Not | Unary::Abs | Unary::Sqrt | Unary::Exp | Unary::Hinge => false,
        },
        _ => matches!(expr, Expr::Binary(Binary::Mod, ..)),
    };
    usize::from(copies) + expr.children().into_iter().map(copying_depth).max().unwrap_or(0)
}

impl Term {
    /// Prints a guard, a demand or a variable's value.
    pub(crate) fn to_stoex(&self) -> String {
        if let Self::Read(variable) = self { variable.to_string() } else { expression(self) }
    }

    /// Prints the [`Term::count`] of this term, as an expression whose value is an integer.
    pub(crate) fn to_stoex_count(&self) -> String {
        match self.clone().count() {
            Self::Constant(count) => count.number().to_string(),
            Self::Pmf(outcomes) => pmf("Int", &outcomes, |count| count.number().to_string()),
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
        Term::Read(variable) if variable.value_type() == Type::Number => {
            format!("1.0 * {variable}")
        }
        Term::Read(variable) => variable.to_string(),
        Term::Pmf(outcomes) => match term.value_type() {
            Type::Number => pmf("Double", outcomes, literal),
            Type::Flag => pmf("Bool", outcomes, literal),
            Type::Category => pmf("Enum", outcomes, literal),
        },
        Term::Bernoulli(p) if p.is_finite() => format!("UniDouble(0.0, 1.0) < {}", operand(p)),
        Term::Bernoulli(p) => format!("(UniDouble(0.0, 1.0) - Max(0.0, {})) < 0.0", argument(p)),
        Term::Unary(op, a) => unary(*op, a),
        Term::Binary(op, a, b) => binary(*op, a, b),
        Term::If(c, a, b) => format!("{} ? {} : {}", operand(c), operand(a), operand(b)),
        Term::Count(_) => format!("1.0 * {}", term.to_stoex_count()),
        // The half keeps the logarithm's rounding error away from the powers of 128.
        Term::Septets(n) => format!("1.0 * Ceil(Log(128.0, {} + 0.5))", operand(n)),
    }
}

/// Parenthesises all but atoms, as StoEx's precedences are unusual.
fn operand(term: &Term) -> String {
    let atomic = match term {
        Term::Constant(value) => value.number().is_finite() && value.number() >= 0.0,
        Term::Read(variable) => variable.value_type() != Type::Number,
        Term::Pmf(_) | Term::Unary(Unary::Hinge, _) => true,
        Term::Binary(op, ..) => matches!(op, Binary::Min | Binary::Max),
        _ => false,
    };
    if atomic { expression(term) } else { format!("({})", expression(term)) }
}

/// Parenthesises a conditional, which StoEx does not accept as the bare argument of a function.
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
    }
}

/// StoEx's own rounding wraps at 32 bits and hides an undefined operand. Where that could matter,
/// this subtracts the fraction instead, unless the operand is random and so cannot be copied.
fn rounded(a: &Term, function: &str, sign: &str, comparison: &str) -> String {
    if a.is_within(-MAX_COUNT, MAX_COUNT) || a.is_random() {
        return format!("1.0 * {function}({})", argument(a));
    }
    let x = operand(a);
    let fraction = format!("(0.0 + ({x} % 1.0))");
    format!("({x} - {fraction}) {sign} (({fraction} {comparison} 0.0) ? 1.0 : 0.0)")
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
    match op {
        Binary::Add => "+",
        Binary::Sub => "-",
        Binary::Mul => "*",
        Binary::Div => "/",
        Binary::Mod => "%",
        Binary::Pow => "^",
        Binary::Min => "Min",
        Binary::Max => "Max",
        Binary::Less => "<",
        Binary::LessEqual => "<=",
        Binary::Greater => ">",
        Binary::GreaterEqual => ">=",
        Binary::Equal => "==",
        Binary::NotEqual => "<>",
        Binary::And => "AND",
        Binary::Or => "OR",
    }
}

/// StoEx's `%` takes the sign of the dividend, while a formula's takes that of the divisor.
fn remainder(a: &Term, b: &Term) -> String {
    let divisor = operand(b);
    let rest = format!("1.0 * ({} % {divisor})", operand(a));
    if a.is_within(0.0, f64::MAX) && b.is_within(0.0, f64::MAX) {
        rest
    } else if a.is_random() {
        format!("1.0 * ((({rest}) + {divisor}) % {divisor})")
    } else {
        format!("((({rest}) * {divisor} + 0.0) < 0.0) ? (({rest}) + {divisor}) : ({rest})")
    }
}

/// StoEx puts -0.0 below 0.0, and an undefined number above all others. Adding 0.0 avoids the
/// first problem, and testing whether the difference is below zero avoids the second.
fn comparison(op: Binary, a: &Term, b: &Term) -> String {
    let is_nonzero = |term: &Term| matches!(term, Term::Constant(value) if value.number() != 0.0);
    let is_plain = |term: &Term| match term {
        Term::Read(variable) => variable.is_count(),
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

fn pmf(kind: &str, outcomes: &[(Scalar, f64)], print_value: impl Fn(&Scalar) -> String) -> String {
    let samples: Vec<_> =
        outcomes.iter().map(|(x, p)| format!("({};{p:?})", print_value(x))).collect();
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
