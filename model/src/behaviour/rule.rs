//! Formulas: the rule that gives a value, and the evidence for that rule.

use seffer_proto::Variable;
use serde::{Deserialize, Serialize};

use crate::{Aggregation, Binary, Distribution, Expr, Scope};

/// A rule with its evidence.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Formula {
    /// The rule that gives the value.
    pub rule: Rule,
    /// What the recording says about the rule.
    #[serde(default)]
    pub evidence: Evidence,
}

/// How a count, guard, argument, reply or time is computed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Rule {
    /// The expression gave every recorded value.
    Exact(Expr),
    /// The expression gives the value, except in a share of cases that hidden state decides.
    Mostly {
        /// The usual value.
        usually: Expr,
        /// The probability of the usual value.
        share: f64,
        /// The value in the other cases.
        otherwise: Distribution,
    },
    /// A number that scatters around an expression.
    Noisy {
        /// The typical value.
        typical: Expr,
        /// The observed value divided by the typical one.
        ratio: Distribution,
    },
    /// A condition that holds with the probability that the expression gives.
    Chance(Expr),
    /// A value that nothing in scope explains.
    Random(Distribution),
}

/// What the recording says about a formula.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Evidence {
    /// The number of rows that the formula was fitted to.
    pub rows: u64,
    /// The share of those rows that its expression gives exactly.
    pub explained: f64,
    /// The recorded range of each numeric feature that it reads.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ranges: Vec<FeatureRange>,
    /// How far each of its thresholds could be moved without contradicting a row.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub thresholds: Vec<Threshold>,
    /// Alternative expressions that fit as well and are about as short.
    #[serde(rename = "rivals", skip_serializing_if = "Vec::is_empty")]
    pub alternatives: Vec<Expr>,
    /// Whether an exact formula may only memorise its rows. Either it is long for the number of
    /// distinct rows that it fits, or the largest row could not be predicted from the others.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_overfit: bool,
    /// A few of the rows, for plotting.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sample: Option<Box<Sample>>,
    /// The size of the [pool](crate::Assignment::pool) that its values in one message suggest. The
    /// learner takes this out when it finishes a model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pool: Option<f64>,
    /// The strings that settle what the rule leaves to chance. The learner moves these to
    /// [`unkept_text`](crate::Behaviour::unkept_text) when it finishes a model.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub deciding_texts: Vec<Expr>,
}

/// Some rows of a formula, to be plotted against the feature that matters most.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sample {
    /// The feature on the horizontal axis.
    pub input: Expr,
    /// For each row: the feature's value, the observed value and the expression's. `true` is 1.
    pub points: Vec<[f64; 3]>,
}

impl Evidence {
    /// Nearly any rule fits fewer rows than this.
    const FEW_ROWS: u64 = 5;

    /// Whether the formula was fitted to too few rows to rely on. A hand-written formula has no
    /// rows at all, and is trusted.
    pub fn is_thin(&self) -> bool {
        (1..Self::FEW_ROWS).contains(&self.rows)
    }
}

/// The least and the greatest recorded value of a feature.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FeatureRange {
    /// The feature.
    pub input: Expr,
    /// The least value.
    pub min: f64,
    /// The greatest value.
    pub max: f64,
}

/// The gap between the recorded values on the two sides of a threshold.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Threshold {
    /// The expression that is compared with the threshold. Inside an aggregate it is the value of
    /// one element, such as `days[]` in `count(days[] > 30)`.
    pub input: Expr,
    /// The greatest value seen on its lower side.
    pub below: f64,
    /// The least value seen on its upper side.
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

    /// Whether it was learned and is not explained. A hand-written formula has no rows, and is
    /// trusted.
    pub(crate) fn is_doubtful(&self) -> bool {
        self.evidence.rows > 0 && !self.is_explained()
    }

    /// Every variable that the rule reads.
    pub fn variables(&self) -> Vec<&Variable> {
        self.rule.expr().map(Expr::variables).unwrap_or_default()
    }

    fn reads_per_element(&self, input: &Expr) -> bool {
        self.rule.expr().is_some_and(|expr| expr.reads_per_element(input))
    }

    /// A value that is compared with `threshold` in `scope`, if it lies in the gap and so could be
    /// on either side.
    pub(crate) fn value_in_gap(&self, threshold: &Threshold, scope: &dyn Scope) -> Option<f64> {
        let Threshold { input, below, above } = threshold;
        if self.reads_per_element(input) {
            return Some(input.select(Aggregation::First, threshold.is_in_gap(), scope)?.number());
        }
        let value = input.evaluate(scope).number();
        (*below < value && value < *above).then_some(value)
    }

    /// A value that the rule reads as `input` in `scope`, if it is below `min` or above `max`.
    pub(crate) fn value_outside(
        &self,
        input: &Expr,
        [min, max]: [f64; 2],
        scope: &dyn Scope,
    ) -> Option<f64> {
        if self.reads_per_element(input) {
            let beyond = |op, end| Expr::binary(op, input.clone(), Expr::Number(end));
            let is_outside =
                Expr::binary(Binary::Or, beyond(Binary::Less, min), beyond(Binary::Greater, max));
            return Some(input.select(Aggregation::First, is_outside, scope)?.number());
        }
        let value = input.evaluate(scope).number();
        (value < min || value > max).then_some(value)
    }

    /// Every expression in the rule and in the evidence.
    pub fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        let own = match &mut self.rule {
            Rule::Exact(expr)
            | Rule::Mostly { usually: expr, .. }
            | Rule::Noisy { typical: expr, .. }
            | Rule::Chance(expr) => Some(expr),
            Rule::Random(_) => None,
        };
        let Evidence { ranges, thresholds, alternatives, sample, .. } = &mut self.evidence;
        let ranges = ranges.iter_mut().map(|range| &mut range.input);
        let thresholds = thresholds.iter_mut().map(|threshold| &mut threshold.input);
        let sample = sample.as_mut().map(|sample| &mut sample.input);
        own.into_iter().chain(ranges).chain(thresholds).chain(alternatives).chain(sample)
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
    /// The rule's expression. Only a random value has none.
    pub fn expr(&self) -> Option<&Expr> {
        match self {
            Self::Exact(expr)
            | Self::Mostly { usually: expr, .. }
            | Self::Noisy { typical: expr, .. }
            | Self::Chance(expr) => Some(expr),
            Self::Random(_) => None,
        }
    }

    pub(crate) fn has_aggregate(&self) -> bool {
        self.expr().is_some_and(Expr::has_aggregate)
    }

    /// Whether the rule reads no variable.
    pub fn is_independent(&self) -> bool {
        self.expr().is_none_or(|expr| expr.variables().is_empty())
    }
}

impl Threshold {
    /// The condition that the input lies in the gap.
    pub fn is_in_gap(&self) -> Expr {
        let side = |op, end| Expr::binary(op, self.input.clone(), Expr::Number(end));
        Expr::binary(Binary::And, side(Binary::Greater, self.below), side(Binary::Less, self.above))
    }
}
