//! The text of a setting, such as `len(files)=500`.

use std::fmt;
use std::str::FromStr;

use seffer_proto::{Name, Scalar, Variable};

use super::deployment::Size;
use super::parameter::Parameter;
use crate::{Expr, PredictError, parse_variable};

/// A change to a model: to a variable of the request or of a reply, to a chance, to the count of a
/// loop, or to a deployment.
#[derive(Clone, Debug, PartialEq)]
pub struct Setting(pub(super) Change);

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Change {
    Set(Parameter),
    /// The parameter's value is a factor for the recorded values.
    Scale(Parameter),
    /// The probability that the unexplained branch around a call leads to that call.
    Chance(Name, Amount),
    /// The iterations of the unexplained loop around a call.
    Repeat(Name, Amount),
    Deploy(Size, Amount),
}

/// A new number, or a factor for the present one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Amount {
    Value(f64),
    Factor(f64),
}

impl Amount {
    /// The new number. A factor gives none unless there is a `present` one.
    pub(super) fn of(self, present: Option<f64>) -> Option<f64> {
        match self {
            Self::Value(value) => Some(value),
            Self::Factor(factor) => Some(factor * present?),
        }
    }
}

impl FromStr for Setting {
    type Err = PredictError;

    /// Reads `VARIABLE=VALUE`, in which a category needs no quotes; or `chance(CALL)`,
    /// `repeat(CALL)`, `workers(COMPONENT)`, `cores(COMPONENT)`, `replicas(COMPONENT)` or
    /// `connections(CALLER, CALLEE)` with `=NUMBER`.
    fn from_str(text: &str) -> Result<Self, PredictError> {
        let change = match Change::parse(text, Amount::Value) {
            Ok(Change::Chance(_, Amount::Value(chance))) if chance > 1.0 => {
                Err("a chance is a number from 0 to 1".into())
            }
            Ok(Change::Repeat(_, Amount::Value(count))) if count.fract() != 0.0 => {
                Err("a count is a whole number".into())
            }
            change => change,
        };
        change.map(Self).map_err(|cause| PredictError::setting(text, cause))
    }
}

impl Change {
    /// `amount` says what the number means, if the target is no variable.
    fn parse(text: &str, amount: fn(f64) -> Amount) -> Result<Self, String> {
        let (target, value) =
            text.split_once('=').ok_or("expected a field and a value, as in len(files)=500")?;
        let value = match value.parse::<Expr>() {
            Ok(expr) if expr.inputs().is_empty() => expr.evaluate(&|_: &Variable| Scalar::Unset),
            _ => Scalar::Category(value.trim().into()),
        };
        let amount = |otherwise: &'static str| match value {
            Scalar::Number(number @ 0.0..f64::INFINITY) => Ok(amount(number)),
            _ => Err(otherwise),
        };
        let applied = target.trim().strip_suffix(')').and_then(|rest| rest.split_once('('));
        match applied.map(|(function, argument)| (function.trim(), argument.trim())) {
            Some(("chance", call)) => {
                Ok(Self::Chance(call.into(), amount("a chance is a number from 0 to 1")?))
            }
            Some(("repeat", call)) => {
                Ok(Self::Repeat(call.into(), amount("a count is a number, 0 or more")?))
            }
            Some((function, argument)) if let Some(size) = Size::parse(function, argument) => {
                Ok(Self::Deploy(size?, amount("expected a number above 0")?))
            }
            _ => {
                let target = parse_variable(target).map_err(|error| error.to_string())?;
                Ok(Self::Set(Parameter { target, value }))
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
            Change::Chance(call, amount) => write!(f, "chance({call})={amount}"),
            Change::Repeat(call, amount) => write!(f, "repeat({call})={amount}"),
            Change::Deploy(size, amount) => write!(f, "{size}={amount}"),
        }
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Value(number) | Self::Factor(number)) = self;
        number.fmt(f)
    }
}

impl Setting {
    /// Reads `TARGET=FACTOR`, which multiplies any number that can be set by 0 or more.
    pub fn scale(text: &str) -> Result<Self, PredictError> {
        let change = match Change::parse(text, Amount::Factor) {
            Ok(Change::Set(factor)) => match factor.value {
                Scalar::Number(0.0..f64::INFINITY) => Ok(Change::Scale(factor)),
                _ => Err("expected a field and a factor, as in len(files)=10".into()),
            },
            change => change,
        };
        change.map(Self).map_err(|cause| PredictError::setting(text, cause))
    }

    /// Whether it changes workers, cores, connections or replicas. Only a
    /// [`Simulation`](crate::Simulation) shows the effect of that.
    pub fn is_deployment(&self) -> bool {
        matches!(self.0, Change::Deploy(..))
    }

    /// The variable and its value, if the setting fixes one.
    pub(crate) fn fixed(&self) -> Option<&Parameter> {
        if let Change::Set(parameter) = &self.0 { Some(parameter) } else { None }
    }
}
