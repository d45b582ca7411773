//! How a value comes about, and what speaks for that.

use serde::{Deserialize, Serialize};

use crate::{Distribution, Expr, Scope};

/// A rule with its evidence.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Formula {
    /// How the value comes about.
    pub rule: Rule,
    /// What was seen.
    #[serde(default)]
    pub evidence: Evidence,
}

/// How a count, guard, argument, reply or time comes about.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Rule {
    /// The expression gave every recorded value.
    Exact(Expr),
    /// The expression holds, but for a share of cases that hidden state decides.
    Mostly {
        /// The value as a rule.
        usually: Expr,
        /// The probability that the rule applies.
        share: f64,
        /// The value in the other cases.
        otherwise: Distribution,
    },
    /// A number that scatters around an expression.
    Noisy {
        /// The typical value.
        typical: Expr,
        /// Observed over typical.
        ratio: Distribution,
    },
    /// A condition that holds with the probability that the expression gives.
    Chance(Expr),
    /// A value that nothing in scope explains.
    Random(Distribution),
}

/// What was seen of a formula.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Evidence {
    /// The observations that it was fitted to.
    pub rows: u64,
    /// The share of them that its expression gives exactly.
    pub explained: f64,
    /// The recorded range of each number that it reads.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ranges: Vec<InputRange>,
    /// How far each of its thresholds could be moved without contradicting an observation.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub thresholds: Vec<Threshold>,
    /// Other expressions that fit as well and are about as short.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rivals: Vec<Expr>,
    /// It is exact, but may only memorise the observations: it is long for the number of different
    /// inputs that it fits, or the largest of them could not have been foreseen from the others.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_overfit: bool,
    /// A few of the observations, to plot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sample: Option<Box<Sample>>,
}

/// Some observations of a formula, along the input that matters most.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sample {
    /// That input.
    pub input: Expr,
    /// Its value, the observed value and the expression's. `true` is 1.
    pub points: Vec<[f64; 3]>,
}

impl Sample {
    /// `points` along `input`.
    pub fn new(input: Expr, points: Vec<[f64; 3]>) -> Self {
        Self { input, points }
    }
}

impl Evidence {
    /// Nearly any rule fits fewer observations than this.
    const FEW_ROWS: u64 = 5;

    /// Whether it was fitted to too few observations to rely on. A formula that was written by
    /// hand has none, and is taken at its word.
    pub fn is_thin(&self) -> bool {
        (1..Self::FEW_ROWS).contains(&self.rows)
    }
}

/// The least and the greatest recorded value of an input.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct InputRange {
    /// The input.
    pub input: Expr,
    /// The least value.
    pub min: f64,
    /// The greatest value.
    pub max: f64,
}

/// The gap that the observations leave around a threshold.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Threshold {
    /// What is compared with the threshold.
    pub input: Expr,
    /// The greatest input seen on its lower side.
    pub below: f64,
    /// The least input seen on its upper side.
    pub above: f64,
}

impl Formula {
    /// `rule`, as supported by `evidence`.
    pub fn new(rule: Rule, evidence: Evidence) -> Self {
        Self { rule, evidence }
    }

    /// Whether it gave every recorded value, and not by memorising them.
    pub fn is_explained(&self) -> bool {
        matches!(self.rule, Rule::Exact(_)) && !self.evidence.is_overfit
    }

    /// Every expression in the rule and in the evidence, to change them.
    pub fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        let own = match &mut self.rule {
            Rule::Exact(expr)
            | Rule::Mostly { usually: expr, .. }
            | Rule::Noisy { typical: expr, .. }
            | Rule::Chance(expr) => Some(expr),
            Rule::Random(_) => None,
        };
        let Evidence { ranges, thresholds, rivals, sample, .. } = &mut self.evidence;
        let ranges = ranges.iter_mut().map(|range| &mut range.input);
        let thresholds = thresholds.iter_mut().map(|threshold| &mut threshold.input);
        let sample = sample.as_mut().map(|sample| &mut sample.input);
        own.into_iter().chain(ranges).chain(thresholds).chain(rivals).chain(sample)
    }
}

impl From<Rule> for Formula {
    fn from(rule: Rule) -> Self {
        Self::new(rule, Evidence::default())
    }
}

impl From<Expr> for Formula {
    fn from(expr: Expr) -> Self {
        Rule::Exact(expr).into()
    }
}

impl Rule {
    /// The part that depends on variables, if the rule has one.
    pub fn expr(&self) -> Option<&Expr> {
        match self {
            Self::Exact(expr)
            | Self::Mostly { usually: expr, .. }
            | Self::Noisy { typical: expr, .. }
            | Self::Chance(expr) => Some(expr),
            Self::Random(_) => None,
        }
    }

    /// Whether the rule reads no variable.
    pub fn is_independent(&self) -> bool {
        self.expr().is_none_or(|expr| expr.variables().is_empty())
    }
}

impl InputRange {
    /// `input` was seen from `min` to `max`.
    pub fn new(input: Expr, min: f64, max: f64) -> Self {
        Self { input, min, max }
    }
}

impl Threshold {
    /// A threshold on `input` lies between `below` and `above`.
    pub fn new(input: Expr, below: f64, above: f64) -> Self {
        Self { input, below, above }
    }

    /// The input's value, if it lies in the gap.
    pub(crate) fn holds(&self, scope: &dyn Scope) -> Option<f64> {
        Some(self.input.evaluate(scope).number()).filter(|x| self.below < *x && *x < self.above)
    }
}
