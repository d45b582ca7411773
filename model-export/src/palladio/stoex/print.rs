//! Prints terms as StoEx.
//!
//! StoEx computes in Java's 32-bit integers wherever it can, and takes some doubles for integers.
//! So constants in arithmetic are printed as doubles, and `1.0 *` goes where no operand is one:
//!
//! ```text
//! ceil(len(docs) / 25)   →   Ceil(docs.NUMBER_OF_ELEMENTS / 25.0)
//! n * m > 5              →   1.0 * n.VALUE * m.VALUE > 5
//! ```

use std::f64::consts::E;

use seffer_model::{Binary, Expr, Unary};
use seffer_proto::Scalar;

use super::literal::{int_literal, is_int, literal, pmf};
use super::printed::{Level, Printed, Representation};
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

/// The most times that an operand of `term` is printed.
pub(super) fn copies_of_operands(term: &Term) -> usize {
    match term {
        Term::Unary(Unary::Floor | Unary::Ceil, a) if a.is_within(-MAX_COUNT, MAX_COUNT) => 1,
        Term::Unary(Unary::Floor | Unary::Ceil | Unary::Ln | Unary::Log2, _) => 3,
        Term::Binary(Binary::Mod, ..) => 5,
        _ => 1,
    }
}

impl Term {
    /// Prints a guard or a demand, which is never -0.0.
    pub(crate) fn to_stoex(&self) -> String {
        without_negative_zero(self).text
    }

    /// Prints the value of a variable that is no count. Its readers take either kind of number.
    pub(crate) fn to_stoex_value(&self) -> String {
        match self {
            Self::Pmf(outcomes) if outcomes.iter().all(|(value, _)| is_int(value)) => {
                pmf("Int", outcomes, int_literal)
            }
            _ => integer_or(self, without_negative_zero).text,
        }
    }

    /// Prints the [`Term::count`] of this term, as an expression whose value is an integer.
    pub(crate) fn to_stoex_count(&self) -> String {
        match self.clone().count() {
            Self::Constant(count) => int_literal(&count),
            Self::Pmf(outcomes) => pmf("Int", &outcomes, int_literal),
            other => expression(&other).text,
        }
    }
}

fn expression(term: &Term) -> Printed {
    match term {
        Term::Constant(value) => constant(value),
        Term::Read(variable) if variable.is_count() => {
            Printed::atom(variable.to_string()).of(Representation::Int)
        }
        Term::Read(variable) if variable.value_type() == Type::Number => {
            Printed::atom(variable.to_string()).of(Representation::IntOrDouble)
        }
        Term::Read(variable) => Printed::atom(variable.to_string()),
        Term::Pmf(outcomes) => Printed::atom(match term.value_type() {
            Type::Number => pmf("Double", outcomes, literal),
            Type::Flag => pmf("Bool", outcomes, literal),
            Type::Category => pmf("Enum", outcomes, literal),
        }),
        Term::Bernoulli(probability) => {
            let p = expression(probability).double();
            let text = if probability.is_finite() {
                format!("UniDouble(0.0, 1.0) < {}", p.at(Level::Sum))
            } else {
                format!("UniDouble(0.0, 1.0) - Max(0.0, {}) < 0.0", p.argument())
            };
            Printed::new(text, Level::Comparison)
        }
        Term::Unary(op, a) => unary(*op, a),
        Term::Binary(op, a, b) => binary(*op, a, b),
        Term::If(condition, a, b) => {
            conditional(expression(condition), expression(a), expression(b))
        }
        Term::Count(number) => count(number),
        // The half keeps the logarithm's rounding error away from the powers of 128.
        Term::Septets(n) => {
            let text = format!("Ceil(Log(128.0, {} + 0.5))", expression(n).at(Level::Sum));
            Printed::atom(text).of(Representation::Int)
        }
    }
}

fn constant(value: &Scalar) -> Printed {
    let is_plain = value.number().is_finite() && value.number() >= 0.0;
    Printed::new(literal(value), if is_plain { Level::Atom } else { Level::Sum })
}

/// Prints a whole constant as an integer, for a place that takes either kind of number.
fn integer_or(term: &Term, print: fn(&Term) -> Printed) -> Printed {
    match term {
        Term::Constant(value) if is_int(value) => {
            Printed { text: int_literal(value), ..constant(value) }.of(Representation::Int)
        }
        _ => print(term),
    }
}

/// StoEx puts -0.0 below 0.0. Adding 0.0 makes it 0.0.
fn without_negative_zero(term: &Term) -> Printed {
    let printed = expression(term);
    if term.may_be_negative_zero() {
        arithmetic(Binary::Add, printed, double(0.0))
    } else {
        printed
    }
}

fn double(number: f64) -> Printed {
    constant(&Scalar::Number(number))
}

/// `Ceil` stops at the greatest integer by itself, where `Round` and `Trunc` wrap around.
fn count(number: &Term) -> Printed {
    let (function, number) = match number {
        Term::Unary(Unary::Ceil, a) => ("Ceil", &**a),
        Term::Unary(Unary::Floor, a) => ("Trunc", &**a),
        _ if number.is_always_whole() => ("Ceil", number),
        _ => ("Round", number),
    };
    let mut number = number.clone().unary(Unary::Hinge);
    if function != "Ceil" && !number.is_within(0.0, MAX_COUNT) {
        number = number.binary(Binary::Min, MAX_COUNT);
    }
    let printed = expression(&number);
    if printed.representation == Representation::Int {
        return printed;
    }
    Printed::call(function, [printed]).of(Representation::Int)
}

fn conditional(condition: Printed, then: Printed, otherwise: Printed) -> Printed {
    let parts = [condition, then.double(), otherwise.double()];
    let [condition, then, otherwise] = parts.map(|part| part.at(Level::Comparison));
    Printed::new(format!("{condition} ? {then} : {otherwise}"), Level::Conditional)
}

fn unary(op: Unary, a: &Term) -> Printed {
    let sqrt = |x| Printed::call("Sqrt", [x]).of(Representation::DoubleTakenForInt);
    let log =
        |base, x| Printed::call("Log", [double(base), x]).of(Representation::DoubleTakenForInt);
    match op {
        Unary::Neg => {
            Printed::new(format!("-{}", expression(a).double().at(Level::Atom)), Level::Sum)
        }
        Unary::Not => {
            Printed::new(format!("NOT {}", expression(a).at(Level::Atom)), Level::Comparison)
        }
        Unary::Abs => sqrt(arithmetic(Binary::Pow, expression(a), double(2.0))),
        Unary::Sqrt => sqrt(expression(a)),
        Unary::Exp => arithmetic(Binary::Pow, double(E), expression(a)),
        Unary::Hinge => Printed::call("Max", [double(0.0), expression(a).double()]),
        Unary::Floor => rounded(a, "Trunc", Binary::Sub, Binary::Less),
        Unary::Ceil => rounded(a, "Ceil", Binary::Add, Binary::Greater),
        Unary::Ln => logarithm(a, |x| log(E, x)),
        // Adding and taking away 4096 drops the rounding error at the powers of two.
        Unary::Log2 => logarithm(a, |x| {
            let raised = arithmetic(Binary::Add, double(4096.0), log(2.0, x));
            arithmetic(Binary::Sub, raised, double(4096.0))
        }),
    }
}

/// StoEx's own rounding wraps at 32 bits and hides an undefined operand. Where that could matter,
/// this subtracts the fraction instead, unless the operand is random and so cannot be copied.
fn rounded(a: &Term, function: &str, step: Binary, steps_if: Binary) -> Printed {
    let x = expression(a);
    if a.is_within(-MAX_COUNT, MAX_COUNT) || a.is_random() {
        return Printed::call(function, [x]).of(Representation::Int);
    }
    let fraction = arithmetic(Binary::Mod, x.clone(), double(1.0));
    let fraction = arithmetic(Binary::Add, fraction, double(0.0));
    let steps = compared(steps_if, fraction.clone(), double(0.0));
    let towards_zero = arithmetic(Binary::Sub, x, fraction);
    arithmetic(step, towards_zero, conditional(steps, double(1.0), double(0.0)))
}

/// `Log` throws at 0 and below, where a formula is infinite or undefined.
fn logarithm(a: &Term, log: impl Fn(Printed) -> Printed) -> Printed {
    let x = expression(a);
    if a.is_within(f64::MIN_POSITIVE, f64::MAX) {
        return log(x);
    }
    let defined = log(Printed::call("Max", [double(f64::MIN_POSITIVE), x.clone().double()]));
    let undefined = arithmetic(Binary::Add, double(f64::NEG_INFINITY), unary(Unary::Sqrt, a));
    conditional(compared(Binary::Greater, x, double(0.0)), defined, undefined)
}

fn binary(op: Binary, a: &Term, b: &Term) -> Printed {
    match (op, b) {
        (Binary::Min | Binary::Max, _) => extreme(op, a, b),
        (Binary::Mod, _) => remainder(a, b),
        (Binary::And | Binary::Or, _) => {
            // `AND` binds more loosely than `OR`, so the two are never left to their precedence.
            let continues = matches!(a, Term::Binary(inner, ..) if *inner == op);
            let left = expression(a).at(if continues { Level::Logical } else { Level::Comparison });
            let right = expression(b).at(Level::Comparison);
            Printed::new(format!("{left} {} {right}", symbol(op)), Level::Logical)
        }
        _ if op.is_comparison() && a.value_type() == Type::Number => comparison(op, a, b),
        _ if op.is_comparison() => compared(op, expression(a), expression(b)),
        (Binary::Add, Term::Constant(value)) if value.number() < 0.0 => {
            arithmetic(Binary::Sub, expression(a), double(-value.number()))
        }
        _ => arithmetic(op, expression(a), expression(b)),
    }
}

/// Computes in doubles. A chain stays flat, as each parenthesis takes some of the parser's stack.
fn arithmetic(op: Binary, a: Printed, b: Printed) -> Printed {
    let (level, left, right) = match op {
        Binary::Add | Binary::Sub => (Level::Sum, Level::Sum, Level::Product),
        Binary::Pow => (Level::Power, Level::Atom, Level::Atom),
        _ => (Level::Product, Level::Product, Level::Power),
    };
    let (a, b) = match op {
        Binary::Pow => (a.double(), b.double()),
        _ if b.representation == Representation::Exact => (a, b),
        _ => (a.double(), b),
    };
    let result = Printed::new(format!("{} {} {}", a.at(left), symbol(op), b.at(right)), level);
    if op == Binary::Mod { result.of(Representation::DoubleTakenForInt) } else { result }
}

/// `Min` and `Max` take two integers or two doubles.
fn extreme(op: Binary, a: &Term, b: &Term) -> Printed {
    let printed = [a, b].map(|term| integer_or(term, expression));
    if printed.iter().all(|it| it.representation == Representation::Int) {
        return Printed::call(symbol(op), printed).of(Representation::Int);
    }
    let as_double = |term: &Term, printed: Printed| match term {
        Term::Constant(value) => constant(value),
        _ => printed.double(),
    };
    let [first, second] = printed;
    Printed::call(symbol(op), [as_double(a, first), as_double(b, second)])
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
fn remainder(a: &Term, b: &Term) -> Printed {
    let by_divisor = |op, x| arithmetic(op, x, expression(b));
    let rest = by_divisor(Binary::Mod, expression(a));
    if a.is_within(0.0, f64::MAX) && b.is_within(0.0, f64::MAX) {
        return rest;
    }
    let raised = by_divisor(Binary::Add, rest.clone());
    if a.is_random() {
        return by_divisor(Binary::Mod, raised);
    }
    let product = arithmetic(Binary::Add, by_divisor(Binary::Mul, rest.clone()), double(0.0));
    conditional(compared(Binary::Less, product, double(0.0)), raised, rest)
}

/// StoEx puts an undefined number above all others. Where the side that should be the greater one
/// may be undefined, this tests whether the difference is below zero instead.
fn comparison(op: Binary, a: &Term, b: &Term) -> Printed {
    let is_plain = match op {
        Binary::Less | Binary::LessEqual => b.is_finite(),
        Binary::Greater | Binary::GreaterEqual => a.is_finite(),
        _ => a.is_finite() || b.is_finite(),
    };
    if is_plain {
        let is_nonzero = |term: &Term| matches!(term, Term::Constant(it) if it.number() != 0.0);
        let print = if is_nonzero(a) || is_nonzero(b) { expression } else { without_negative_zero };
        return compared(op, integer_or(a, print), integer_or(b, print));
    }
    let (op, a, b) = match op {
        Binary::Greater => (Binary::Less, b, a),
        Binary::GreaterEqual => (Binary::LessEqual, b, a),
        _ => (op, a, b),
    };
    compared(op, arithmetic(Binary::Sub, without_negative_zero(a), expression(b)), double(0.0))
}

fn compared(op: Binary, a: Printed, b: Printed) -> Printed {
    let [a, b] = [a, b].map(|side| side.truly_typed().at(Level::Sum));
    Printed::new(format!("{a} {} {b}", symbol(op)), Level::Comparison)
}
