//! The text of a setting, such as `len(files)=500`.

use std::fmt;
use std::str::FromStr;

use seffer_proto::{Name, Scalar, Variable};

use super::parameter::Parameter;
use crate::{Expr, PredictError, parse_variable};

/// A change to a model: to a variable of the request or of a reply, or to a chance.
#[derive(Clone, Debug, PartialEq)]
pub struct Setting(pub(super) Change);

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Change {
    Set(Parameter),
    /// The parameter's value is a factor for the recorded values.
    Scale(Parameter),
    /// The probability that the unexplained branch around a call leads to that call.
    Chance {
        call: Name,
        probability: f64,
    },
}

impl FromStr for Setting {
    type Err = PredictError;

    /// Reads `VARIABLE=VALUE` or `chance(CALL)=PROBABILITY`. A category needs no quotes.
    fn from_str(text: &str) -> Result<Self, PredictError> {
        let invalid = |cause: &str| PredictError::setting(text, cause);
        let Some((target, value)) = text.split_once('=') else {
            return Err(invalid("expected a field and a value, as in len(files)=500"));
        };
        let value = match value.parse::<Expr>() {
            Ok(expr) if expr.inputs().is_empty() => expr.evaluate(&|_: &Variable| Scalar::Unset),
            _ => Scalar::Category(value.trim().into()),
        };
        let call = target.trim().strip_prefix("chance(").and_then(|rest| rest.strip_suffix(')'));
        match (call, value) {
            (Some(call), Scalar::Number(probability @ 0.0..=1.0)) => {
                Ok(Self(Change::Chance { call: call.trim().into(), probability }))
            }
            (Some(_), _) => Err(invalid("a chance is a number from 0 to 1")),
            (None, value) => {
                let target = parse_variable(target).map_err(|error| invalid(&error.to_string()))?;
                Ok(Self(Change::Set(Parameter { target, value })))
            }
        }
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Change::Set(Parameter { target, value })
            | Change::Scale(Parameter { target, value }) => {
                write!(f, "{}={}", Expr::Variable(target.clone()), Expr::from(value.clone()))
            }
            Change::Chance { call, probability } => write!(f, "chance({call})={probability}"),
        }
    }
}

impl Setting {
    /// Reads `VARIABLE=FACTOR`, which multiplies a variable of the recorded requests by 0 or more.
    pub fn scale(text: &str) -> Result<Self, PredictError> {
        match text.parse::<Self>()?.0 {
            Change::Set(factor) if matches!(factor.value, Scalar::Number(0.0..f64::INFINITY)) => {
                Ok(Self(Change::Scale(factor)))
            }
            _ => Err(PredictError::setting(
                text,
                "expected a field and a factor, as in len(files)=10",
            )),
        }
    }

    /// The variable and its value, if the setting fixes one.
    pub(crate) fn fixed(&self) -> Option<&Parameter> {
        if let Change::Set(parameter) = &self.0 { Some(parameter) } else { None }
    }
}
