//! A piece of StoEx, with what is needed to put it into a larger one.

/// How tightly an expression binds, loosest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Level {
    Conditional,
    Logical,
    Comparison,
    Sum,
    Product,
    Power,
    Atom,
}

/// How Palladio holds a value.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Representation {
    /// As a formula does: a number is a double.
    Exact,
    /// As a 32-bit integer, with which arithmetic truncates and wraps around.
    Int,
    /// As the caller wrote it.
    IntOrDouble,
    /// As a double that type inference takes for an integer, so that most operators throw.
    DoubleTakenForInt,
}

#[derive(Clone)]
pub(super) struct Printed {
    pub(super) text: String,
    pub(super) level: Level,
    pub(super) representation: Representation,
}

impl Printed {
    pub(super) fn new(text: String, level: Level) -> Self {
        Self { text, level, representation: Representation::Exact }
    }

    pub(super) fn atom(text: String) -> Self {
        Self::new(text, Level::Atom)
    }

    pub(super) fn call<const N: usize>(function: &str, arguments: [Self; N]) -> Self {
        Self::atom(format!("{function}({})", arguments.map(Self::argument).join(", ")))
    }

    pub(super) fn of(self, representation: Representation) -> Self {
        Self { representation, ..self }
    }

    /// Returns the text, in parentheses if it binds more loosely than `level`.
    pub(super) fn at(self, level: Level) -> String {
        if self.level < level { format!("({})", self.text) } else { self.text }
    }

    /// StoEx does not accept a conditional as the bare argument of a function.
    pub(super) fn argument(self) -> String {
        self.at(Level::Logical)
    }

    /// Makes a number a double, and leaves other values as they are.
    pub(super) fn double(self) -> Self {
        if self.representation == Representation::Exact {
            return self;
        }
        Self::new(format!("1.0 * {}", self.at(Level::Power)), Level::Product)
    }

    /// Makes the type that Palladio infers the one that the value has.
    pub(super) fn truly_typed(self) -> Self {
        if self.representation == Representation::DoubleTakenForInt { self.double() } else { self }
    }
}
