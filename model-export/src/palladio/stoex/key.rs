//! The names of variables.

use std::fmt;

use seffer_proto::Scalar;

/// The segment that stands for any element of a list.
pub(crate) const INNER: &str = "INNER";
/// The first segment of a result.
pub(crate) const RETURN: &str = "RETURN";

const RESERVED: &str = "AND OR XOR NOT true false ordered INNER RETURN \
    BYTESIZE NUMBER_OF_ELEMENTS STRUCTURE TYPE VALUE IntPMF DoublePMF EnumPMF BoolPMF DoublePDF";

/// The type of a term.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Type {
    Number,
    Bool,
    Text,
}

/// The last part of a variable's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Characterisation {
    Value(Type),
    NumberOfElements,
    Bytesize,
    Structure,
    Type,
}

/// A variable, such as `files.INNER.NUMBER_OF_ELEMENTS`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key {
    /// At least one; each an [`identifier`], [`INNER`] or [`RETURN`].
    pub(crate) segments: Vec<String>,
    pub(crate) characterisation: Characterisation,
}

impl Type {
    pub(crate) fn of(value: &Scalar) -> Self {
        match value {
            Scalar::Bool(_) => Self::Bool,
            Scalar::Category(_) => Self::Text,
            _ => Self::Number,
        }
    }
}

impl Characterisation {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Value(_) => "VALUE",
            Self::NumberOfElements => "NUMBER_OF_ELEMENTS",
            Self::Bytesize => "BYTESIZE",
            Self::Structure => "STRUCTURE",
            Self::Type => "TYPE",
        }
    }

    pub(crate) fn value_type(self) -> Type {
        match self {
            Self::Value(value_type) => value_type,
            Self::NumberOfElements | Self::Bytesize => Type::Number,
            Self::Structure => Type::Bool,
            Self::Type => Type::Text,
        }
    }
}

impl Key {
    pub(crate) fn new(segments: &[&str], characterisation: Characterisation) -> Self {
        Self { segments: segments.iter().map(|&s| s.to_owned()).collect(), characterisation }
    }

    pub(crate) fn value_type(&self) -> Type {
        self.characterisation.value_type()
    }

    /// Whether Palladio takes the variable for an integer, and fails on a double.
    pub(crate) fn is_count(&self) -> bool {
        use Characterisation::{Bytesize, NumberOfElements};
        matches!(self.characterisation, NumberOfElements | Bytesize)
    }

    /// Whether the variable holds an expression, which is evaluated anew at each read.
    pub(crate) fn is_lazy(&self) -> bool {
        self.segments.iter().any(|segment| segment == INNER)
    }

    pub(crate) fn root(&self) -> &str {
        &self.segments[0]
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.segments.join("."), self.characterisation.name())
    }
}

/// `name` as StoEx can spell it.
pub(crate) fn identifier(name: &str) -> String {
    let spell = |(at, c): (usize, char)| {
        let plain = c == '_' || c.is_ascii_alphabetic() || (at > 0 && c.is_ascii_digit());
        if plain { c.to_string() } else { format!("_{:X}_", u32::from(c)) }
    };
    let text: String = name.chars().enumerate().map(spell).collect();
    // `AND_` gets a further `_` too, as it would otherwise meet `AND`.
    let stem = text.trim_end_matches('_');
    let reserved = stem.is_empty() || RESERVED.split_whitespace().any(|word| word == stem);
    if reserved { text + "_" } else { text }
}
