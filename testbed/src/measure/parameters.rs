//! The parameters of an experiment, and the constraints among them.

use std::collections::BTreeMap;

use rand::{Rng, RngExt};
use seffer_agent::{ConfigError, ConfigText};
use seffer_model::{Expr, ValueType, parse_variable};
use seffer_proto::{Aspect, Path, Scalar, Variable, did_you_mean};
use toml::{Spanned, Value};

use super::STATUS;
use crate::setup::ranges::{known_keys, number, scalar};

/// The keys of an experiment that hold a single value, and that belong above `[parameters]`.
const TOP_LEVEL_KEYS: [&str; 6] = ["design", "points", "levels", "repeats", "warm_up", "column"];
/// A rounding error is taken to be less than this share of a step.
const EPSILON: f64 = 1e-9;

/// A value for each parameter.
pub(super) type Point = Vec<Scalar>;

pub(super) struct Parameters {
    /// The parameters are in the order of the file.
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
    /// The values of a list.
    Listed(Vec<Scalar>),
    /// The numbers in a range. Without a step, the range is continuous.
    Between { min: f64, max: f64, step: Option<f64> },
}

impl Parameters {
    pub(super) fn resolve(
        text: &ConfigText,
        table: &BTreeMap<Spanned<String>, Value>,
        constraints: &[Spanned<String>],
    ) -> Result<Self, ConfigError> {
        let mut entries: Vec<_> = table.iter().collect();
        entries.sort_by_key(|(name, _)| name.span().start);
        let place = text.place(constraints.first().map_or(0..0, Spanned::span));
        let mut parameters = Self { all: Vec::new(), constraints: Vec::new(), place };
        for (name, value) in entries {
            let blame = |cause| text.error(name.span(), format!("`{name}`: {cause}"));
            parameters.all.push(Parameter::read(name.get_ref(), value).map_err(blame)?);
        }
        if parameters.all.is_empty() {
            let advice = "add a [parameters] table, with a line such as n = { min = 1, max = 9 }";
            return Err(text.file_error(format!("there is no parameter; {advice}")));
        }
        for source in constraints {
            let blame = |e| text.error(source.span(), format!("in the constraint `{source}`: {e}"));
            let expr =
                source.get_ref().parse::<Expr>().map_err(|error| blame(error.to_string()))?;
            ValueType::Flag.check(&expr, &|variable| parameters.kind(variable)).map_err(blame)?;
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

    /// The kind of the parameter that a formula reads as `variable`.
    pub(super) fn kind(&self, variable: &Variable) -> Result<ValueType, String> {
        let index = self.position(&Expr::Variable(variable.clone()).to_string())?;
        Ok(ValueType::of(&self.all[index].domain.at(0.0)).unwrap_or(ValueType::Number))
    }

    /// Whether the first `values` of a point meet every constraint that reads no later parameter.
    pub(super) fn allows(&self, values: &[Scalar]) -> bool {
        let value = |variable: &Variable| {
            let root = variable.path.root()?;
            values.get(self.names().position(|name| *name == **root)?)
        };
        let scope = |variable: &Variable| value(variable).cloned().unwrap_or(Scalar::Unset);
        let applies = |expr: &&Expr| expr.variables().into_iter().all(|v| value(v).is_some());
        self.constraints.iter().filter(applies).all(|expr| expr.evaluate(&scope).is_true())
    }
}

impl Parameter {
    fn read(name: &str, value: &Value) -> Result<Self, String> {
        let is_word =
            parse_variable(name).ok() == Some(Variable::new(Path::named(name), Aspect::Value));
        if !is_word || name == STATUS {
            let rule = "a parameter's name is a word of letters, digits and `_`";
            return Err(format!("{rule}, and not `{STATUS}`"));
        }
        let is_single = !value.is_array() && !value.is_table();
        if name == "constraints" || is_single && TOP_LEVEL_KEYS.contains(&name) {
            return Err("TOML takes this for a parameter; move it above [parameters]".into());
        }
        Ok(Self { name: name.to_owned(), domain: Domain::read(value)? })
    }
}

impl Domain {
    fn read(value: &Value) -> Result<Self, String> {
        const FORMS: &str =
            "write { min = 1, max = 9 }, with a `step` if you like, or { values = […] }";
        let table = match value {
            Value::Table(table) => table,
            Value::Array(values) => return Self::listed(values),
            single => return Self::listed(std::slice::from_ref(single)),
        };
        match known_keys(table, ["min", "max", "step", "values"], FORMS)? {
            [None, None, None, Some(Value::Array(values))] => Self::listed(values),
            [Some(low), Some(high), step, None] => {
                let min = number(low, scalar)?;
                let max = number(high, scalar)?;
                let implied_step = (low.is_integer() && high.is_integer()).then_some(1.0);
                match step.map(|step| number(step, scalar)).transpose()?.or(implied_step) {
                    _ if min > max => Err(format!("the range from {low} to {high} is empty")),
                    Some(..=0.0) => Err("a step is a number above 0".into()),
                    step => Ok(Self::Between { min, max, step }),
                }
            }
            _ => Err(FORMS.into()),
        }
    }

    fn listed(values: &[Value]) -> Result<Self, String> {
        let values: Vec<Scalar> = values.iter().map(scalar).collect::<Result<_, _>>()?;
        let first = values.first().ok_or("the list of values is empty")?;
        if values.iter().any(|value| ValueType::of(value) != ValueType::of(first)) {
            return Err("its values must be all numbers, all texts or all flags".into());
        }
        if (1..values.len()).any(|index| values[..index].contains(&values[index])) {
            return Err("a value is listed twice".into());
        }
        Ok(Self::Listed(values))
    }

    /// The number of values, or `None` for a continuous range.
    pub(super) fn len(&self) -> Option<u64> {
        Some(match *self {
            Self::Listed(ref values) => values.len() as u64,
            Self::Between { min, max, step } => {
                (((max - min) / step? + EPSILON) as u64).saturating_add(1)
            }
        })
    }

    /// The value that lies this share of the way from the first to the last.
    fn at(&self, share: f64) -> Scalar {
        let nth = (share * (self.len().unwrap_or(1) - 1) as f64).round();
        let value = match *self {
            Self::Listed(ref values) => return values[nth as usize].clone(),
            Self::Between { min, max, step: None } => min + share * (max - min),
            Self::Between { min, step: Some(step), .. } => {
                let value = min + nth * step;
                // Rounding errors would otherwise turn -0.3 + 3 * 0.1 into 5.6e-17.
                if value.abs() < step * EPSILON { 0.0 } else { value }
            }
        };
        // Ten significant digits turn 0.1 + 0.2 into 0.3.
        let rounded = format!("{value:.9e}").parse().unwrap_or(value);
        Scalar::Number(if value.fract() == 0.0 { value } else { rounded })
    }

    /// The `nth` of `count` equidistant values.
    pub(super) fn level(&self, nth: u64, count: u64) -> Scalar {
        self.at(nth as f64 / (count - 1).max(1) as f64)
    }

    /// Lists all values, or none for a continuous range.
    pub(super) fn values(&self) -> impl Iterator<Item = Scalar> {
        let len = self.len().unwrap_or(0);
        (0..len).map(move |nth| self.level(nth, len))
    }

    pub(super) fn random(&self, rng: &mut impl Rng) -> Scalar {
        match self.len() {
            Some(len) => self.level(rng.random_range(0..len), len),
            None => self.at(rng.random()),
        }
    }
}

/// Writes a value as a table and a command get it.
pub(super) fn cell(value: &Scalar) -> String {
    match value {
        Scalar::Category(text) => text.to_string(),
        Scalar::Bool(flag) => flag.to_string(),
        number => number.number().to_string(),
    }
}

pub(super) fn cells(point: &Point) -> Vec<String> {
    point.iter().map(cell).collect()
}
