//! Parses and evaluates StoEx with Palladio's arithmetic, and panics where Palladio throws.

use std::cmp::Ordering;

/// The precedence levels, loosest first, each with whether its operators can be chained.
const LEVELS: [(&[&str], bool); 6] = [
    (&["AND"], true),
    (&["OR"], true),
    (&["<=", ">=", "==", "<>", "<", ">"], false),
    (&["+", "-"], true),
    (&["*", "/", "%"], true),
    (&["^"], false),
];

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Value {
    Int(i32),
    Double(f64),
    Bool(bool),
    Text(String),
}

#[derive(Debug)]
pub(crate) enum Stoex {
    Literal(Value),
    Variable(String),
    Pmf(Vec<(Value, f64)>),
    /// An operator or a function.
    Apply(String, Vec<Stoex>),
}

/// Gives an expression its variables and its random numbers.
pub(crate) trait Environment {
    fn read(&self, variable: &str) -> Value;
    /// Draws a number from 0 to 1.
    fn uniform(&self) -> f64;
}

impl Value {
    pub(crate) fn number(&self) -> f64 {
        match self {
            Self::Int(number) => f64::from(*number),
            Self::Double(number) => *number,
            other => panic!("{other:?} is used as a number"),
        }
    }

    pub(crate) fn truth(&self) -> bool {
        let Self::Bool(truth) = self else { panic!("{self:?} is used as a boolean") };
        *truth
    }

    pub(crate) fn int(&self) -> i32 {
        let Self::Int(number) = self else { panic!("{self:?} is taken for an integer") };
        *number
    }
}

impl Stoex {
    pub(crate) fn parse(text: &str) -> Self {
        let mut parser = Parser(text);
        let stoex = parser.conditional();
        assert_eq!(parser.0.trim(), "", "in {text}");
        stoex
    }

    pub(crate) fn evaluate(&self, environment: &impl Environment) -> Value {
        match self {
            Self::Literal(value) => value.clone(),
            Self::Variable(variable) => environment.read(variable),
            Self::Pmf(samples) => {
                let mut point = environment.uniform();
                let drawn = samples.iter().find(|(_, p)| {
                    point -= p;
                    point < 0.0
                });
                drawn.expect("probabilities sum to 1").0.clone()
            }
            Self::Apply(op, operands) if op == "?" => operands
                [if operands[0].evaluate(environment).truth() { 1 } else { 2 }]
            .evaluate(environment),
            Self::Apply(op, operands) => {
                let values: Vec<_> = operands.iter().map(|x| x.evaluate(environment)).collect();
                let is_function = op.starts_with(char::is_alphabetic);
                if !is_function && operands.iter().all(Self::is_taken_for_int) {
                    assert!(values.iter().all(|x| matches!(x, Value::Int(_))), "{values:?}");
                }
                if op == "^" || LEVELS[2].0.contains(&op.as_str()) {
                    for (_, value) in
                        operands.iter().zip(&values).filter(|it| it.0.is_taken_for_int())
                    {
                        value.int();
                    }
                }
                apply(op, &values, environment)
            }
        }
    }

    /// Whether Palladio infers an integer, as it wrongly does for `Sqrt`, `Log`, `%` and `^`.
    fn is_taken_for_int(&self) -> bool {
        match self {
            Self::Literal(value) => matches!(value, Value::Int(_)),
            Self::Pmf(samples) => matches!(samples[0].0, Value::Int(_)),
            Self::Variable(variable) => {
                variable.ends_with("NUMBER_OF_ELEMENTS") || variable.ends_with("BYTESIZE")
            }
            Self::Apply(op, operands) => match op.as_str() {
                "Trunc" | "Round" | "Ceil" | "Sqrt" | "Log" | "%" => true,
                "Min" | "Max" => operands[0].is_taken_for_int(),
                "+" | "-" | "*" | "/" | "^" => operands.iter().all(Self::is_taken_for_int),
                _ => false,
            },
        }
    }
}

fn apply(op: &str, values: &[Value], environment: &impl Environment) -> Value {
    use Value::{Bool, Double, Int};
    match (op, values) {
        ("NOT", [a]) => Bool(!a.truth()),
        ("AND", [a, b]) => Bool(a.truth() & b.truth()),
        ("OR", [a, b]) => Bool(a.truth() | b.truth()),
        ("<" | "<=" | ">" | ">=" | "==" | "<>", [a, b]) => Bool(match order(a, b) {
            Ordering::Less => op.starts_with('<'),
            Ordering::Equal => op.ends_with('='),
            Ordering::Greater => op.contains('>'),
        }),
        ("-", [Double(a)]) => Double(-a),
        ("-", [Int(a)]) => Int(-a),
        ("Trunc" | "Round" | "Ceil", [Int(a)]) => Int(*a),
        ("Min", [Int(a), Int(b)]) => Int(*a.min(b)),
        ("Max", [Int(a), Int(b)]) => Int(*a.max(b)),
        ("Trunc", [Double(a)]) => Int(a.floor() as i64 as i32),
        ("Round", [Double(a)]) => Int((a + 0.5).floor() as i64 as i32),
        ("Ceil", [Double(a)]) => Int(a.ceil() as i32),
        ("Sqrt", [a]) => Double(a.number().sqrt()),
        ("Log", [_, a]) if a.number() <= 0.0 => panic!("Log of {a:?}"),
        ("Log", [base, a]) => Double(a.number().ln() / base.number().ln()),
        ("Min" | "Max", [Double(a), Double(b)]) if a.is_nan() || b.is_nan() => Double(f64::NAN),
        ("Min", [Double(a), Double(b)]) => Double(a.min(*b)),
        ("Max", [Double(a), Double(b)]) => Double(a.max(*b)),
        ("UniDouble", [Double(a), Double(b)]) => Double(a + (b - a) * environment.uniform()),
        (_, [Int(_), Int(_)]) => panic!("`{op}` on 32-bit integers wraps or truncates"),
        ("+", [a, b]) => Double(a.number() + b.number()),
        ("-", [a, b]) => Double(a.number() - b.number()),
        ("*", [a, b]) => Double(a.number() * b.number()),
        ("/", [a, b]) => Double(a.number() / b.number()),
        ("%", [a, b]) => Double(a.number() % b.number()),
        ("^", [a, b]) => Double(a.number().powf(b.number())),
        _ => panic!("`{op}` does not take {values:?}"),
    }
}

/// Compares as Java's `compareTo` does, where -0.0 is below 0.0 and NaN is above all.
fn order(a: &Value, b: &Value) -> Ordering {
    let canonical = |x: f64| if x.is_nan() { x.abs() } else { x };
    match (a, b) {
        (Value::Int(_) | Value::Double(_), Value::Int(_) | Value::Double(_)) => {
            canonical(a.number()).total_cmp(&canonical(b.number()))
        }
        (Value::Bool(a), Value::Bool(b)) => a.cmp(b),
        (Value::Text(a), Value::Text(b)) => a.cmp(b),
        _ => panic!("cannot compare {a:?} with {b:?}"),
    }
}

/// A recursive-descent parser, which holds the text that is left.
struct Parser<'a>(&'a str);

impl<'a> Parser<'a> {
    fn eat(&mut self, token: &str) -> bool {
        self.0.trim_start().strip_prefix(token).map(|rest| self.0 = rest).is_some()
    }

    fn expect(&mut self, token: &str) {
        assert!(self.eat(token), "expected `{token}` at `{}`", self.0);
    }

    fn conditional(&mut self) -> Stoex {
        let condition = self.level(0);
        if !self.eat("?") {
            return condition;
        }
        let then = self.level(0);
        self.expect(":");
        Stoex::Apply("?".into(), vec![condition, then, self.level(0)])
    }

    fn level(&mut self, level: usize) -> Stoex {
        let Some((operators, chains)) = LEVELS.get(level) else { return self.atom() };
        let mut left = self.level(level + 1);
        while let Some(op) = operators.iter().find(|op| self.eat(op)) {
            left = Stoex::Apply((*op).into(), vec![left, self.level(level + 1)]);
            if !chains {
                break;
            }
        }
        left
    }

    fn atom(&mut self) -> Stoex {
        if let Some(op) = ["-", "NOT "].iter().find(|op| self.eat(op)) {
            return Stoex::Apply(op.trim().into(), vec![self.atom()]);
        } else if self.eat("(") {
            let inner = self.conditional();
            self.expect(")");
            return inner;
        } else if let Some(value) = self.literal() {
            return Stoex::Literal(value);
        }
        let name = self.word().to_owned();
        if self.eat("[") {
            let samples = std::iter::from_fn(|| self.eat("(").then(|| self.sample())).collect();
            self.expect("]");
            Stoex::Pmf(samples)
        } else if self.eat("(") {
            let mut arguments = vec![self.level(0)];
            arguments.extend(self.eat(",").then(|| self.level(0)));
            self.expect(")");
            Stoex::Apply(name, arguments)
        } else {
            Stoex::Variable(name)
        }
    }

    fn sample(&mut self) -> (Value, f64) {
        let value = self.literal().expect("a sample is a literal");
        self.expect(";");
        let probability = self.literal().expect("a probability is a literal").number();
        self.expect(")");
        (value, probability)
    }

    fn literal(&mut self) -> Option<Value> {
        if self.0.trim_start().starts_with('"') {
            // The escapes are those of JSON.
            let mut texts = serde_json::Deserializer::from_str(self.0).into_iter();
            let text = texts.next()?.expect("a string is closed");
            self.0 = &self.0[texts.byte_offset()..];
            return Some(Value::Text(text));
        }
        let mut lookahead = Parser(self.0);
        let word = lookahead.word();
        let value = (word.parse().ok().map(Value::Int))
            .or(word.parse().ok().filter(|x: &f64| x.is_finite()).map(Value::Double))
            .or(word.parse().ok().map(Value::Bool))?;
        *self = lookahead;
        Some(value)
    }

    fn word(&mut self) -> &'a str {
        let text = self.0.trim_start();
        let end = text.find(|c: char| !c.is_ascii_alphanumeric() && !"_.-".contains(c));
        let word;
        (word, self.0) = text.split_at(end.unwrap_or(text.len()));
        word
    }
}
