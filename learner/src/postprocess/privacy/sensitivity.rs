//! Classifies a variable by what its recorded values may give away.

use seffer_model::{Expr, Location};
use seffer_proto::{Aspect, Scalar, Shape, Variable};

use crate::features::is_identifier;
use crate::features::naming::{may_name_time, names_count, names_id};
use crate::postprocess::{Analysis, Decision, Role};

/// What the values of a variable may give away, and so how they are replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sensitivity {
    /// Lengths, counts, flags and the cases of an enum give nothing away.
    Public,
    /// A number that nothing depends on. Only its encoded size is kept.
    Unused,
    /// A number that may be one person's, such as a salary. It is rounded.
    Amount,
    /// A point in time. It is rounded less.
    Time,
    /// A number that names something. It gets a surrogate.
    Id,
    /// Text that was kept. It gets a surrogate, unless a condition spells it out.
    Text,
    /// The fingerprint of a string. It gets a surrogate that tells only how common it is.
    Fingerprint,
}

impl Sensitivity {
    /// Classifies a variable that has these `values`.
    pub(crate) fn of(
        analysis: &Analysis,
        location: &Location,
        variable: &Variable,
        values: &[Scalar],
    ) -> Self {
        if variable.aspect != Aspect::Value {
            return Self::Public;
        }
        let is_count = || {
            let count = Decision { expr: Expr::Variable(variable.clone()), role: Role::Count };
            analysis.decisions.on(location, variable).contains(&count)
        };
        let Some(field) = analysis.liveness.field(location, variable) else {
            let is_bound = matches!(location, Location::Local(_));
            return if is_bound && !is_count() { Self::Amount } else { Self::Public };
        };
        let numbers = values.iter().map(Scalar::number).filter(|number| number.is_finite());
        match field.shape {
            Shape::Bool | Shape::Enum(_) => Self::Public,
            Shape::KeptText => Self::Text,
            Shape::Text | Shape::Bytes => Self::Fingerprint,
            _ if !analysis.liveness.is_decisive(location, variable) => Self::Unused,
            _ if names_id(&field.name) => Self::Id,
            _ if names_count(&field.name) || is_count() => Self::Public,
            _ if !is_identifier(field, &numbers.collect::<Vec<_>>()) => Self::Amount,
            _ if field.shape == Shape::Timestamp || may_name_time(&field.name) => Self::Time,
            _ => Self::Id,
        }
    }

    /// Whether a value has a meaning only in comparison with others.
    pub(crate) fn is_relative(self) -> bool {
        matches!(self, Self::Id | Self::Time | Self::Fingerprint)
    }
}
