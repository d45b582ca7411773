//! The names of PCM's variables.

use std::fmt;

use super::Type;

/// The segment that stands for any element of a list.
pub(crate) const INNER: &str = "INNER";
/// The first segment of a result.
pub(crate) const RETURN: &str = "RETURN";
/// The first segment of the variables that steer a SEFF.
pub(crate) const CONTROL: &str = "_control";
pub(crate) const NUMBER: CharacterisationType = CharacterisationType::Value(Type::Number);
pub(crate) const FLAG: CharacterisationType = CharacterisationType::Value(Type::Flag);

const RESERVED: &str = "AND OR XOR NOT true false ordered INNER RETURN \
    BYTESIZE NUMBER_OF_ELEMENTS STRUCTURE TYPE VALUE IntPMF DoublePMF EnumPMF BoolPMF DoublePDF";

/// PCM's variable characterisations, which are the five things that it can know about a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum CharacterisationType {
    Value(Type),
    NumberOfElements,
    Bytesize,
    Structure,
    Type,
}

/// A characterised variable, such as `files.INNER.NUMBER_OF_ELEMENTS`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct PcmVariable {
    /// There is at least one, and each is an [`identifier`], [`INNER`] or [`RETURN`].
    pub(crate) segments: Vec<String>,
    pub(crate) characterisation: CharacterisationType,
}

impl CharacterisationType {
    pub(crate) fn of(self, segments: &[&str]) -> PcmVariable {
        PcmVariable {
            segments: segments.iter().map(|&s| s.into()).collect(),
            characterisation: self,
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Value(_) => "VALUE",
            Self::NumberOfElements => "NUMBER_OF_ELEMENTS",
            Self::Bytesize => "BYTESIZE",
            Self::Structure => "STRUCTURE",
            Self::Type => "TYPE",
        }
    }
}

impl PcmVariable {
    pub(crate) fn value_type(&self) -> Type {
        match self.characterisation {
            CharacterisationType::Value(value_type) => value_type,
            CharacterisationType::NumberOfElements | CharacterisationType::Bytesize => Type::Number,
            CharacterisationType::Structure => Type::Flag,
            CharacterisationType::Type => Type::Category,
        }
    }

    /// Whether Palladio expects an integer in the variable, and fails on a double.
    pub(crate) fn is_count(&self) -> bool {
        matches!(
            self.characterisation,
            CharacterisationType::NumberOfElements | CharacterisationType::Bytesize
        )
    }

    /// Whether the variable is the encoded size of a message.
    pub(crate) fn is_size(&self) -> bool {
        self.characterisation == CharacterisationType::Bytesize
    }

    /// Whether Palladio stores the variable's expression, and evaluates it anew at each read.
    pub(crate) fn is_lazy(&self) -> bool {
        self.segments.iter().any(|segment| segment == INNER)
    }

    /// Names a copy under `root`, which replaces the innermost list's element, or else the root.
    pub(crate) fn moved_to(&self, root: &str) -> Self {
        let from = self.segments.iter().rposition(|segment| segment == INNER).unwrap_or(0) + 1;
        let mut segments = [&[root.to_owned()], &self.segments[from..]].concat();
        if !self.is_size() {
            return Self { segments, ..*self };
        }
        // The network adds up all `BYTESIZE`s.
        segments.push("_size".to_owned());
        Self { segments, characterisation: CharacterisationType::NumberOfElements }
    }

    pub(crate) fn root(&self) -> &str {
        &self.segments[0]
    }
}

impl fmt::Display for PcmVariable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.segments.join("."), self.characterisation.name())
    }
}

/// Escapes the characters that StoEx does not allow in a name, and appends `_` to reserved words.
pub(crate) fn identifier(name: &str) -> String {
    let escape = |(index, c): (usize, char)| {
        let is_allowed = c == '_' || c.is_ascii_alphabetic() || (index > 0 && c.is_ascii_digit());
        if is_allowed { c.to_string() } else { format!("_{:X}_", u32::from(c)) }
    };
    let text: String = name.chars().enumerate().map(escape).collect();
    // `AND_` gets a further `_` too, as it would otherwise collide with the escaped `AND`.
    let stem = text.trim_end_matches('_');
    let is_reserved = stem.is_empty() || RESERVED.split_whitespace().any(|word| word == stem);
    if is_reserved { text + "_" } else { text }
}
