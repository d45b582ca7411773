//! Paths name the places in a message, and variables name the numbers and categories found there.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Name;

/// One step of a [`Path`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Segment {
    /// Selects a field of a message. The name of a oneof selects the name of the case that is set.
    Field(Name),
    /// Selects an element of a list, written `[]`. The code that follows the path chooses which.
    Each,
}

impl Segment {
    /// The name of the field, unless this step enters a list.
    pub(crate) fn name(&self) -> Option<&Name> {
        if let Self::Field(name) = self { Some(name) } else { None }
    }
}

/// A place in a message, such as `files[].type`. The empty path is the message itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Path(Vec<Segment>);

impl Path {
    /// The path of a top-level field.
    pub fn named(name: impl Into<Name>) -> Self {
        Self::default().field(name)
    }

    /// This path, continued into a field.
    #[must_use]
    pub fn field(&self, name: impl Into<Name>) -> Self {
        self.join(&[Segment::Field(name.into())])
    }

    /// This path, continued into an element.
    #[must_use]
    pub fn each(&self) -> Self {
        self.join(&[Segment::Each])
    }

    /// This path, continued by `rest`.
    #[must_use]
    pub fn join(&self, rest: &[Segment]) -> Self {
        Self([&self.0, rest].concat())
    }

    /// The steps, outermost first.
    pub fn segments(&self) -> &[Segment] {
        &self.0
    }

    /// The first name.
    pub fn root(&self) -> Option<&Name> {
        self.0.first()?.name()
    }

    /// The last name: `type` for `files[].type`, and `files` for `files[]`.
    pub fn leaf(&self) -> Option<&Name> {
        self.0.iter().rev().find_map(Segment::name)
    }

    /// The lists that this path enters, outermost first: `a` and `a[].b` for `a[].b[].c`.
    pub fn lists(&self) -> impl DoubleEndedIterator<Item = &[Segment]> {
        (0..self.0.len()).filter(|&at| self.0[at] == Segment::Each).map(|at| &self.0[..at])
    }
}

impl From<&[Segment]> for Path {
    fn from(segments: &[Segment]) -> Self {
        Self(segments.to_vec())
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, segment) in self.0.iter().enumerate() {
            match segment {
                Segment::Field(name) if index == 0 => f.write_str(name)?,
                Segment::Field(name) => write!(f, ".{name}")?,
                Segment::Each => f.write_str("[]")?,
            }
        }
        Ok(())
    }
}

/// Which property of the value at a path a variable measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Aspect {
    /// A number, boolean or category itself, or the fingerprint of a string: `limit`.
    Value,
    /// The bytes of a string, or the elements of a list: `len(files)`.
    Len,
    /// Whether a field with presence is set: `has(filter)`.
    Has,
    /// The encoded bytes of a message: `encoded_size(filter)`, or `encoded_size()` for the whole.
    Size,
}

impl Aspect {
    /// The function that formulas write for this aspect. A plain value has none.
    pub fn function(self) -> Option<&'static str> {
        match self {
            Self::Value => None,
            Self::Len => Some("len"),
            Self::Has => Some("has"),
            Self::Size => Some("encoded_size"),
        }
    }
}

/// One number or category of a message, such as `len(files[].data)`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Variable {
    /// The place in the message.
    pub path: Path,
    /// What is measured at that place.
    pub aspect: Aspect,
}

impl Variable {
    /// The variable that measures `aspect` at `path`.
    pub fn new(path: Path, aspect: Aspect) -> Self {
        Self { path, aspect }
    }
}

impl fmt::Display for Variable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.aspect.function() {
            Some(function) => write!(f, "{function}({})", self.path),
            None => self.path.fmt(f),
        }
    }
}
