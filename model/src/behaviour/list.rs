//! List expressions: some elements of a list, in some order, and the parts that they fall into.
//!
//! The clauses apply in a fixed order, as those of an SQL query do:
//!
//! ```text
//! hotels where hotels[].open, distinct by hotels[].id, sorted by hotels[].price, first 4
//! ```

use seffer_proto::Path;
use serde::{Deserialize, Serialize};

use super::{Formula, Threshold, text_form};
use crate::{Aggregate, Aggregation};

/// Some elements of a list. In its formulas, `list[]` is the element in question.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ListExpr {
    /// The list, and then any that are read side by side with it; the shortest gives the length.
    /// A list inside another, such as `pages[].rows`, is read for each element of that one in
    /// turn, unless an enclosing loop has chosen the element.
    #[serde(with = "text_form::paths")]
    pub lists: Vec<Path>,
    /// The condition under which an element is kept.
    #[serde(default, rename = "where", skip_serializing_if = "Option::is_none")]
    pub filter: Option<Formula>,
    /// A key. Of the elements with the same key, only the first is kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub distinct: Option<Formula>,
    /// The order, if it is not that of the list.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sort: Option<Sort>,
    /// How many elements are kept at most. This formula reads no element.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first: Option<Formula>,
}

/// An order of elements. Those with equal keys stay in the order of their list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sort {
    /// A number for each element.
    pub key: Formula,
    /// Whether the greatest key comes first.
    #[serde(default)]
    pub descending: bool,
}

/// How elements are divided into parts, none of which is empty.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Partition {
    /// A part for each value of the key, in the order in which the values first occur.
    Groups {
        /// A value for each element.
        key: Formula,
    },
    /// Runs of consecutive elements, each of which ends at the first limit that it meets.
    Batches {
        /// The elements in a full batch.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        size: Option<Formula>,
        /// A limit on a total over the batch.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        total: Option<Box<TotalLimit>>,
    },
}

/// A limit on the total weight of a batch, such as its bytes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TotalLimit {
    /// A number for each element.
    pub weight: Formula,
    /// The limit. This formula reads no element.
    pub limit: Formula,
    /// Whether a batch ends once it has reached the limit. Otherwise it ends before the element
    /// that would take it past the limit.
    #[serde(default)]
    pub overshoots: bool,
}

impl ListExpr {
    /// All elements of `lists`, side by side.
    pub fn all(lists: Vec<Path>) -> Self {
        Self { lists, ..Self::default() }
    }

    /// Whether it has all elements, in the order of the list.
    pub fn is_plain(&self) -> bool {
        self.formulas().is_empty()
    }

    /// The formulas of its clauses.
    pub fn formulas(&self) -> Vec<&Formula> {
        let key = self.sort.as_ref().map(|sort| &sort.key);
        self.filter.iter().chain(&self.distinct).chain(key).chain(&self.first).collect()
    }

    pub(super) fn formulas_mut(&mut self) -> Vec<&mut Formula> {
        let key = self.sort.as_mut().map(|sort| &mut sort.key);
        self.filter.iter_mut().chain(&mut self.distinct).chain(key).chain(&mut self.first).collect()
    }
}

impl TotalLimit {
    /// The gap between the recorded totals on the two sides of the limit. It is the threshold in the
    /// limit's evidence whose input is the `sum` of the weight.
    pub fn gap(&self) -> Option<&Threshold> {
        let total =
            Aggregate { op: Aggregation::Sum, term: self.weight.rule.expr()?, filter: None };
        self.limit.evidence.thresholds.iter().find(|gap| gap.input.as_aggregate() == Some(total))
    }

    /// The gap, if `total` lies in it and so could be on either side of the limit.
    pub(crate) fn gap_around(&self, total: f64) -> Option<&Threshold> {
        self.gap().filter(|gap| gap.below < total && total < gap.above)
    }
}

impl Partition {
    /// Batches of `size` elements, of which the last may have fewer.
    pub fn batches_of(size: Formula) -> Self {
        Self::Batches { size: Some(size), total: None }
    }

    /// Its key or its limits.
    pub fn formulas(&self) -> Vec<&Formula> {
        match self {
            Self::Groups { key } => vec![key],
            Self::Batches { size, total } => {
                let total = total.iter().flat_map(|total| [&total.weight, &total.limit]);
                size.iter().chain(total).collect()
            }
        }
    }

    pub(super) fn formulas_mut(&mut self) -> Vec<&mut Formula> {
        match self {
            Self::Groups { key } => vec![key],
            Self::Batches { size, total } => {
                let total =
                    total.iter_mut().flat_map(|total| [&mut total.weight, &mut total.limit]);
                size.iter_mut().chain(total).collect()
            }
        }
    }
}
