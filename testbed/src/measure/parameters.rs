//! The parameters of an experiment, and the constraints among them.

use std::collections::BTreeMap;

use rand::{Rng, RngExt};
use seffer_agent::{ConfigError, ConfigText};
use seffer_model::{Expr, Kind, parse_variable};
use seffer_proto::{Aspect, Path, Scalar, Variable, did_you_mean};
use toml::{Spanned, Value};

use super::table::STATUS;
use crate::setup::ranges::scalar;

/// A value for each parameter.
pub(super) type Point = Vec<Scalar>;

pub(super) struct Parameters {
    /// In the order of the file.
    pub(super) all: Vec<Parameter>,
    constraints: Vec<Expr>,
    /// The file and line of the first constraint.
    pub(super) place: String,
}

pub(super) struct Parameter {
    pub(super) name: String,
    pub(super) domain: Domain,
}

pub(super) enum Domain {
    Listed(Vec<Scalar>),
    /// Without a step, any number in between.
    Between {
        min: f64,
        max: f64,
        step: Option<f64>,
    },
}

impl Parameters {
    pub(super) fn read(
        text: &ConfigText,
        written: &BTreeMap<Spanned<String>, Value>,
        constraints: &[Spanned<String>],
    ) -> Result<Self, ConfigError> {
        let mut written = Vec::from_iter(written);
        written.sort_by_key(|(name, _)| name.span().start);
        let parameter = |(name, value): (&Spanned<String>, &Value)| {
            let (blame, name) =
                (|cause| text.error(name.span(), format!("`{name}`: {cause}")), name.get_ref());
            if parse_variable(name).ok() != Some(Variable::new(Path::named(&**name), Aspect::Value))
                || name == STATUS
            {
                return Err(blame(format!(
                    "a parameter's name is a word of letters, digits and `_`, and not `{STATUS}`"
                )));
            }
            let is_key =
                ["design", "points", "levels", "repeats", "warm_up", "column"].contains(&&**name);
            if name == "constraints" || is_key && !value.is_array() && !value.is_table() {
                return Err(blame(
                    "TOML takes this for a parameter; move it above [parameters]".into(),
                ));
            }
            Ok(Parameter { name: name.clone(), domain: Domain::read(value).map_err(blame)? })
        };
        let all: Vec<_> = written.into_iter().map(parameter).collect::<Result<_, _>>()?;
        if all.is_empty() {
            return Err(text.fault("there is no parameter; add a [parameters] table, with a line such as n = { min = 1, max = 9 }"));
        }
        let place =
            constraints.first().map_or_else(|| text.place(0..0), |first| text.place(first.span()));
        let mut parameters = Self { all, constraints: Vec::new(), place };
        for constraint in constraints {
            let blame = |cause| {
                text.error(constraint.span(), format!("in the constraint `{constraint}`: {cause}"))
            };
            let expr =
                constraint.get_ref().parse::<Expr>().map_err(|error| blame(error.to_string()))?;
            Kind::Flag.check(&expr, &|variable| parameters.kind(variable)).map_err(blame)?;
            parameters.constraints.push(expr);
        }
        Ok(parameters)
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.all.iter().map(|parameter| parameter.name.as_str())
    }

    pub(super) fn position(&self, name: &str) -> Result<usize, String> {
        self.names().position(|known| known == name).ok_or_else(|| {
            let all = format!("the parameters are {}", Vec::from_iter(self.names()).join(", "));
            format!("there is no parameter `{name}`; {}", did_you_mean(name, self.names(), &all))
        })
    }

    pub(super) fn kind(&self, variable: &Variable) -> Result<Kind, String> {
        Ok(match &self.all[self.position(&Expr::Variable(variable.clone()).to_string())?].domain {
            Domain::Listed(values) => Kind::of(&values[0]).unwrap_or(Kind::Number),
            Domain::Between { .. } => Kind::Number,
        })
    }

    /// Whether these first values of a point break no constraint that reads them alone.
    pub(super) fn allows(&self, values: &[Scalar]) -> bool {
        let value = |variable: &Variable| {
            values.get(
                self.names()
                    .position(|name| variable.path.root().is_some_and(|root| **root == *name))?,
            )
        };
        self.constraints.iter().all(|constraint| {
            constraint.variables().into_iter().any(|variable| value(variable).is_none())
                || constraint
                    .evaluate(&|v: &Variable| value(v).cloned().unwrap_or(Scalar::Unset))
                    .is_true()
        })
    }
}

impl Domain {
    fn read(value: &Value) -> Result<Self, String> {
        const FORMS: &str =
            "write { min = 1, max = 9 }, with a `step` if you like, or { values = […] }";
        let (table, keys) = (value.as_table(), ["min", "max", "step", "values"]);
        if let Some(key) = table
            .into_iter()
            .flat_map(|table| table.keys())
            .find(|key| !keys.contains(&key.as_str()))
        {
            return Err(format!("unknown key `{key}`; {}", did_you_mean(key, keys, FORMS)));
        }
        let number = |value: &Value| match scalar(value)? {
            Scalar::Number(number) => Ok(number),
            _ => Err(format!("expected a number, found {value}")),
        };
        match (value, keys.map(|key| table?.get(key))) {
            (Value::Array(values), _) | (_, [None, None, None, Some(Value::Array(values))]) => {
                Self::listed(values)
            }
            (_, [Some(low), Some(high), step, None]) => {
                let (min, max) = (number(low)?, number(high)?);
                match step
                    .map(number)
                    .transpose()?
                    .or((low.is_integer() && high.is_integer()).then_some(1.0))
                {
                    _ if min > max => Err(format!("the range from {low} to {high} is empty")),
                    Some(..=0.0) => Err("a step is a number above 0".into()),
                    step => Ok(Self::Between { min, max, step }),
                }
            }
            (Value::Table(_), _) => Err(FORMS.into()),
            (single, _) => Self::listed(std::slice::from_ref(single)),
        }
    }

    fn listed(values: &[Value]) -> Result<Self, String> {
        let values: Vec<Scalar> = values.iter().map(scalar).collect::<Result<_, _>>()?;
        match &values[..] {
            [] => Err("the list of values is empty".into()),
            [first, rest @ ..] if rest.iter().any(|value| Kind::of(value) != Kind::of(first)) => {
                Err("its values must be all numbers, all texts or all flags".into())
            }
            _ if (1..values.len()).any(|at| values[..at].contains(&values[at])) => {
                Err("a value is listed twice".into())
            }
            _ => Ok(Self::Listed(values)),
        }
    }

    /// How many values there are; none if there is no end to them.
    pub(super) fn len(&self) -> Option<u64> {
        match *self {
            Self::Listed(ref values) => Some(values.len() as u64),
            Self::Between { min, max, step } => {
                Some((((max - min) / step? + 1e-9) as u64).saturating_add(1))
            }
        }
    }

    /// The value that lies this share of the way from the first to the last.
    pub(super) fn at(&self, share: f64) -> Scalar {
        let nth = self.len().map(|len| (share * (len - 1) as f64).round());
        match *self {
            Self::Listed(ref values) => values[nth.unwrap_or(0.0) as usize].clone(),
            Self::Between { min, max, step } => {
                let value =
                    min + nth.zip(step).map_or(share * (max - min), |(nth, step)| nth * step);
                // A tenth plus two tenths is written 0.3, and less three tenths 0.
                let value = if value.abs() < step.unwrap_or(0.0) * 1e-9 { 0.0 } else { value };
                let rounded =
                    if value.fract() == 0.0 { None } else { format!("{value:.9e}").parse().ok() };
                Scalar::Number(rounded.unwrap_or(value))
            }
        }
    }

    /// None if there is no end to them.
    pub(super) fn values(&self) -> impl Iterator<Item = Scalar> {
        let len = self.len().unwrap_or(0);
        (0..len).map(move |nth| self.nth(nth, len))
    }

    pub(super) fn random(&self, rng: &mut impl Rng) -> Scalar {
        match self.len() {
            Some(len) => self.nth(rng.random_range(0..len), len),
            None => self.at(rng.random()),
        }
    }

    fn nth(&self, nth: u64, len: u64) -> Scalar {
        self.at(nth as f64 / (len - 1).max(1) as f64)
    }
}

/// The values as a table and a command get them.
pub(super) fn cells(point: &Point) -> Vec<String> {
    let cell = |value: &Scalar| match value {
        Scalar::Category(text) => text.to_string(),
        Scalar::Bool(flag) => flag.to_string(),
        number => number.number().to_string(),
    };
    point.iter().map(cell).collect()
}
