//! Expressions over the variables of messages, and their text form.

mod aggregate;
mod eval;
mod fingerprints;
mod parse;
mod print;
mod syntax;
#[cfg(test)]
mod tests;
mod types;

use seffer_proto::{Aspect, Integer, Name, Path, Scalar, Segment, Status, Variable};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub(crate) use aggregate::canonical_bits;
pub use aggregate::{Aggregate, Aggregation};
pub use eval::Scope;
pub use parse::{ParseError, parse_variable};
pub use syntax::reserved_words;
pub(crate) use types::FieldType;
pub use types::ValueType;

/// An expression. It parses from text and prints back to it.
///
/// ```
/// let batches: seffer_model::Expr = "ceil(len(docs)/25)".parse()?;
/// assert_eq!(batches.to_string(), "ceil(len(docs) / 25)");
/// # Ok::<(), seffer_model::ParseError>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    /// A finite number.
    Number(f64),
    /// A 64-bit integer that a float would round.
    Integer(Integer),
    /// `true` or `false`.
    Bool(bool),
    /// `"TEXT"`.
    Category(Name),
    /// A variable of a message, a `let` value, a loop's index or a table's column.
    Variable(Variable),
    /// A function of one value.
    Unary(Unary, Box<Expr>),
    /// An operator or function of two values.
    Binary(Binary, Box<Expr>, Box<Expr>),
    /// `if C then A else B`.
    If(Box<Expr>, Box<Expr>, Box<Expr>),
    /// `sum(items[].price where items[].gift)`: one value from the list that [`Aggregate::list`]
    /// gives.
    Aggregate {
        /// How the values are combined.
        op: Aggregation,
        /// The value of one element.
        term: Box<Expr>,
        /// The condition under which an element takes part.
        filter: Option<Box<Expr>>,
    },
}

/// The functions of one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs, reason = "named as in formulas")]
pub enum Unary {
    Neg,
    Not,
    Abs,
    Floor,
    Ceil,
    Sqrt,
    Exp,
    Ln,
    Log2,
    /// `max(0, x)`.
    Hinge,
}

/// The operators and functions of two values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs, reason = "named as in formulas")]
pub enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    /// The remainder, with the divisor's sign.
    Mod,
    Pow,
    Min,
    Max,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
    Equal,
    NotEqual,
    And,
    Or,
}

impl Expr {
    /// The value of a single name: a column, a `let` value or a top-level field.
    pub fn named(name: impl Into<Name>) -> Self {
        Self::read(Path::named(name), Aspect::Value)
    }

    /// The variable that reads `aspect` of the field at `path`.
    pub fn read(path: Path, aspect: Aspect) -> Self {
        Self::Variable(Variable::new(path, aspect))
    }

    /// `op` applied to `operand`.
    pub fn unary(op: Unary, operand: Self) -> Self {
        Self::Unary(op, Box::new(operand))
    }

    /// `left op right`.
    pub fn binary(op: Binary, left: Self, right: Self) -> Self {
        Self::Binary(op, Box::new(left), Box::new(right))
    }

    /// `if condition then then else otherwise`.
    pub fn if_then_else(condition: Self, then: Self, otherwise: Self) -> Self {
        Self::If(Box::new(condition), Box::new(then), Box::new(otherwise))
    }

    /// `op(term where filter)`.
    pub fn aggregate(op: Aggregation, term: Self, filter: Option<Self>) -> Self {
        Self::Aggregate { op, term: Box::new(term), filter: filter.map(Box::new) }
    }

    /// The parts, if this is an aggregate.
    pub fn as_aggregate(&self) -> Option<Aggregate<'_>> {
        let Self::Aggregate { op, term, filter } = self else { return None };
        Some(Aggregate { op: *op, term, filter: filter.as_deref() })
    }

    /// The operands, left to right.
    pub fn children(&self) -> Vec<&Self> {
        match self {
            Self::Number(_)
            | Self::Integer(_)
            | Self::Bool(_)
            | Self::Category(_)
            | Self::Variable(_) => Vec::new(),
            Self::Unary(_, a) | Self::Aggregate { term: a, filter: None, .. } => vec![a],
            Self::Binary(_, a, b) | Self::Aggregate { term: a, filter: Some(b), .. } => vec![a, b],
            Self::If(a, b, c) => vec![a, b, c],
        }
    }

    /// This expression and all its subexpressions, in pre-order.
    pub fn subexpressions(&self) -> Vec<&Self> {
        std::iter::once(self)
            .chain(self.children().into_iter().flat_map(Self::subexpressions))
            .collect()
    }

    /// The value, if this is a literal.
    pub fn literal(&self) -> Option<Scalar> {
        match self {
            Self::Number(number) => Some(Scalar::Number(*number)),
            Self::Integer(integer) => Some(Scalar::Integer(*integer)),
            Self::Bool(flag) => Some(Scalar::Bool(*flag)),
            Self::Category(name) => Some(Scalar::Category(name.clone())),
            _ => None,
        }
    }

    /// The number of operators, variables and literals.
    pub fn node_count(&self) -> usize {
        1 + self.children().into_iter().map(Self::node_count).sum::<usize>()
    }

    /// Every variable that is read, left to right, with repeats.
    pub fn variables(&self) -> Vec<&Variable> {
        let mut variables = Vec::new();
        self.visit(&mut |part| {
            if let Self::Variable(variable) = part {
                variables.push(variable);
            }
            true
        });
        variables
    }

    /// The variables and aggregates that are read outside aggregates, left to right, with repeats.
    pub fn inputs(&self) -> Vec<&Self> {
        let mut inputs = Vec::new();
        self.visit(&mut |part| {
            let is_input = matches!(part, Self::Variable(_) | Self::Aggregate { .. });
            inputs.extend(is_input.then_some(part));
            !is_input
        });
        inputs
    }

    /// Shows the subexpressions to `enters` in pre-order, but none inside one that it refuses.
    pub(crate) fn visit<'e>(&'e self, enters: &mut impl FnMut(&'e Self) -> bool) {
        if !enters(self) {
            return;
        }
        match self {
            Self::Unary(_, a) | Self::Aggregate { term: a, filter: None, .. } => a.visit(enters),
            Self::Binary(_, a, b) | Self::Aggregate { term: a, filter: Some(b), .. } => {
                a.visit(enters);
                b.visit(enters);
            }
            Self::If(a, b, c) => [a, b, c].into_iter().for_each(|part| part.visit(enters)),
            _ => {}
        }
    }

    /// Whether this is or contains an aggregate.
    pub fn has_aggregate(&self) -> bool {
        match self {
            Self::Aggregate { .. } => true,
            Self::Unary(_, a) => a.has_aggregate(),
            Self::Binary(_, a, b) => a.has_aggregate() || b.has_aggregate(),
            Self::If(a, b, c) => a.has_aggregate() || b.has_aggregate() || c.has_aggregate(),
            _ => false,
        }
    }

    /// The paths of the lists whose current element is read, with repeats. An aggregate does not
    /// read the current element of the list that it runs over.
    pub fn element_lists(&self) -> Vec<&[Segment]> {
        if let Some(aggregate) = self.as_aggregate() {
            return aggregate.outer_lists();
        }
        match self {
            Self::Variable(variable) => variable.path.lists().collect(),
            _ => self.children().into_iter().flat_map(Self::element_lists).collect(),
        }
    }

    /// A copy in which each outermost subexpression for which `replace` gives a value is replaced.
    #[must_use]
    pub fn rewrite(&self, replace: &mut impl FnMut(&Self) -> Option<Self>) -> Self {
        if let Some(replacement) = replace(self) {
            return replacement;
        }
        let mut inner = |child: &Self| Box::new(child.rewrite(replace));
        match self {
            Self::Unary(op, a) => Self::Unary(*op, inner(a)),
            Self::Binary(op, a, b) => Self::Binary(*op, inner(a), inner(b)),
            Self::If(a, b, c) => Self::If(inner(a), inner(b), inner(c)),
            Self::Aggregate { op, term, filter } => {
                Self::Aggregate { op: *op, term: inner(term), filter: filter.as_deref().map(inner) }
            }
            leaf => leaf.clone(),
        }
    }

    /// The list that an aggregate with this term and no filter runs over.
    pub fn ranges_over(&self) -> Option<Path> {
        Aggregate { op: Aggregation::Sum, term: self, filter: None }.list().map(Path::from)
    }
}

impl From<Variable> for Expr {
    fn from(variable: Variable) -> Self {
        Self::Variable(variable)
    }
}

impl From<Status> for Expr {
    fn from(status: Status) -> Self {
        Self::Category(status.name())
    }
}

impl From<Scalar> for Expr {
    fn from(scalar: Scalar) -> Self {
        match scalar {
            Scalar::Integer(integer) => Self::Integer(integer),
            Scalar::Bool(flag) => Self::Bool(flag),
            Scalar::Category(name) => Self::Category(name),
            other => Self::Number(other.number()),
        }
    }
}

impl Serialize for Expr {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Expr {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
