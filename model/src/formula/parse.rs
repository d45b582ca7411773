//! Parses expressions by precedence climbing, straight from the text and without a tokeniser.
//!
//! `expression(floor)` reads an operand, and then each operator with a precedence above `floor`. It
//! reads an operator's right side by calling itself with that operator's precedence as the floor.
//!
//! ```text
//! 1 + 2 * 3 - 4    after `+`, the inner call takes `2 * 3` and stops at `-`: (1 + (2 * 3)) - 4
//! ```

use std::str::FromStr;

use seffer_proto::{Aspect, Path, Scalar, Variable};

use super::syntax::{KEYWORDS, NEGATION, NOT, OPERATORS, functions, is_name_part, is_name_start};
use super::{Aggregation, Binary, Expr, Unary};

/// Expressions are walked by recursion, so their depth is bounded.
const MAX_DEPTH: usize = 200;

/// Why a text is not a formula, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause} at character {position} of the formula")]
pub struct ParseError {
    position: usize,
    cause: String,
}

impl FromStr for Expr {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let mut parser = Parser { text, rest: text, depth: 0 };
        let expr = parser.expression(0)?;
        parser.rest = parser.rest.trim_start();
        if parser.rest.is_empty() { Ok(expr) } else { Err(parser.expected("an operator")) }
    }
}

/// Reads a variable such as `len(files[].data)`.
pub fn parse_variable(text: &str) -> Result<Variable, ParseError> {
    match text.parse()? {
        Expr::Variable(variable) => Ok(variable),
        _ => Err(ParseError { position: 1, cause: "expected a field, or len() of one".into() }),
    }
}

struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
    depth: usize,
}

type Parsed<T = Expr> = Result<T, ParseError>;

impl<'a> Parser<'a> {
    fn error(&self, cause: String) -> ParseError {
        let position = self.text[..self.text.len() - self.rest.len()].chars().count() + 1;
        ParseError { position, cause }
    }

    fn expected(&self, what: &str) -> ParseError {
        let found = self.rest.chars().next().map_or("the end".into(), |c| format!("{c:?}"));
        self.error(format!("expected {what}, found {found}"))
    }

    /// Consumes `token` if it comes next. A keyword does not match the start of a longer name.
    fn eat(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_start();
        let Some(rest) = self.rest.strip_prefix(token) else { return false };
        if token.ends_with(is_name_part) && rest.starts_with(is_name_part) {
            return false;
        }
        self.rest = rest;
        true
    }

    fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    fn deepen(&mut self) -> Parsed<()> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(self.error(format!("more than {MAX_DEPTH} levels of nesting")));
        }
        Ok(())
    }

    /// Reads operands that are joined by operators with a precedence above `floor`.
    fn expression(&mut self, floor: u8) -> Parsed {
        let outside = self.depth;
        self.deepen()?;
        let mut left = self.operand()?;
        while let Some(&(_, op, precedence)) =
            OPERATORS.iter().find(|(text, _, precedence)| *precedence > floor && self.eat(text))
        {
            self.deepen()?;
            // Only `^` associates to the right.
            let floor = if op == Binary::Pow { precedence - 1 } else { precedence };
            left = Expr::binary(op, left, self.expression(floor)?);
        }
        self.depth = outside;
        Ok(left)
    }

    fn operand(&mut self) -> Parsed {
        if self.eat("if") {
            let condition = self.expression(0)?;
            self.expect("then")?;
            let then = self.expression(0)?;
            self.expect("else")?;
            Ok(Expr::if_then_else(condition, then, self.expression(0)?))
        } else if self.eat("not") {
            Ok(Expr::unary(Unary::Not, self.expression(NOT)?))
        } else if self.eat("-") {
            let operand = self.expression(NEGATION)?;
            Ok(match operand.literal().filter(Scalar::is_number) {
                Some(number) => Unary::Neg.apply_exactly(&number).into(),
                None => Expr::unary(Unary::Neg, operand),
            })
        } else if self.eat("(") {
            self.parenthesised()
        } else if self.eat("true") {
            Ok(Expr::Bool(true))
        } else if self.eat("false") {
            Ok(Expr::Bool(false))
        } else if self.rest.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
            self.number()
        } else if self.rest.starts_with('"') {
            self.category()
        } else if let Some(call) = self.call()? {
            Ok(call)
        } else {
            Ok(Expr::read(self.path()?, Aspect::Value))
        }
    }

    /// Reads the rest of an expression in parentheses, after the opening one.
    fn parenthesised(&mut self) -> Parsed {
        let inner = self.expression(0)?;
        self.expect(")")?;
        Ok(inner)
    }

    fn number(&mut self) -> Parsed {
        let bytes = self.rest.as_bytes();
        let continues = |at: &usize| match bytes[*at] {
            b'0'..=b'9' | b'.' => true,
            b'e' | b'E' => matches!(bytes.get(at + 1), Some(b'0'..=b'9' | b'+' | b'-')),
            b'+' | b'-' => matches!(bytes[at - 1], b'e' | b'E'),
            _ => false,
        };
        let length = (0..bytes.len()).take_while(continues).count();
        let number = self.rest[..length].parse().ok().filter(|number: &f64| number.is_finite());
        let number = number.ok_or_else(|| self.error("not a finite number".into()))?;
        let integer = self.take(length).parse().map(Scalar::from_integer);
        Ok(integer.map_or(Expr::Number(number), Expr::from))
    }

    fn category(&mut self) -> Parsed {
        let mut strings = serde_json::Deserializer::from_str(self.rest).into_iter::<String>();
        let name = strings.next().and_then(Result::ok);
        let name = name.ok_or_else(|| self.error("an unclosed or badly escaped string".into()))?;
        self.take(strings.byte_offset());
        Ok(Expr::Category(name.into()))
    }

    /// The unquoted name that comes next, without consuming it; empty if there is none.
    fn word(&self) -> &'a str {
        let length = self.rest.find(|c| !is_name_part(c)).unwrap_or(self.rest.len());
        if self.rest.starts_with(is_name_start) { &self.rest[..length] } else { "" }
    }

    /// Reads a function call, if one comes next.
    fn call(&mut self) -> Parsed<Option<Expr>> {
        let name = self.word();
        if name.is_empty() || !self.rest[name.len()..].trim_start().starts_with('(') {
            return Ok(None);
        }
        let unknown = self.error(format!("unknown function `{name}`"));
        self.take(name.len());
        self.expect("(")?;
        let aspects = [Aspect::Len, Aspect::Has, Aspect::Size];
        if let Some(aspect) = aspects.into_iter().find(|aspect| aspect.function() == Some(name)) {
            if aspect == Aspect::Size && self.eat(")") {
                return Ok(Some(Expr::read(Path::default(), aspect)));
            }
            let path = self.path()?;
            self.expect(")")?;
            return Ok(Some(Expr::read(path, aspect)));
        }
        if let Some(op) = Aggregation::ALL.into_iter().find(|op| op.name() == name) {
            return self.aggregate(op).map(Some);
        }
        let (_, op) = functions().find(|(known, _)| *known == name).ok_or(unknown)?;
        Ok(Some(Expr::unary(op, self.parenthesised()?)))
    }

    /// Reads the rest of an aggregate, after its opening parenthesis. With a second argument, `min`
    /// and `max` are functions of numbers instead.
    fn aggregate(&mut self, op: Aggregation) -> Parsed {
        let term = self.expression(0)?;
        let has_more = self.rest.trim_start().starts_with(',');
        match op {
            Aggregation::Min if has_more => self.min_or_max(Binary::Min, term),
            Aggregation::Max if has_more => self.min_or_max(Binary::Max, term),
            _ => {
                // A name cannot follow a value, so `where` need not be reserved.
                let filter = if self.eat("where") { Some(self.expression(0)?) } else { None };
                self.expect(")")?;
                Ok(Expr::aggregate(op, term, filter))
            }
        }
    }

    /// Reads the arguments of `min` or `max` that follow the `first`.
    fn min_or_max(&mut self, op: Binary, first: Expr) -> Parsed {
        let mut result = first;
        loop {
            self.expect(",")?;
            self.deepen()?;
            result = Expr::binary(op, result, self.expression(0)?);
            if self.eat(")") {
                return Ok(result);
            }
        }
    }

    fn path(&mut self) -> Parsed<Path> {
        self.rest = self.rest.trim_start();
        if KEYWORDS.contains(&self.word()) {
            return Err(self.error(format!("expected a value, found `{}`", self.word())));
        }
        let mut path = Path::named(self.name()?);
        loop {
            if path.segments().len() > MAX_DEPTH {
                return Err(self.error(format!("a path of more than {MAX_DEPTH} steps")));
            } else if self.eat("[]") {
                path = path.each();
            } else if self.eat(".") {
                path = path.field(self.name()?);
            } else {
                return Ok(path);
            }
        }
    }

    /// Reads a name, which may be in backticks. Inside those, two backticks stand for one.
    fn name(&mut self) -> Parsed<String> {
        let mut parts = Vec::new();
        while let Some(quoted) = self.rest.strip_prefix('`') {
            let length =
                quoted.find('`').ok_or_else(|| self.error("an unclosed backtick".into()))?;
            parts.push(&self.take(length + 2)[1..=length]);
        }
        match self.word() {
            _ if !parts.is_empty() => Ok(parts.join("`")),
            "" => Err(self.expected("a value")),
            word => Ok(self.take(word.len()).to_owned()),
        }
    }
}
