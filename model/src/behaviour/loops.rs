//! The one kind of loop, and what it can run over.

use seffer_proto::Name;
use serde::{Deserialize, Serialize};

use super::{Action, Formula, ListExpr, Partition, Step, Walk};

/// Runs its body several times.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "StoredLoop", into = "StoredLoop")]
pub struct Loop {
    /// The name that holds the iteration's number, from 0.
    pub index: Name,
    /// What gives the iterations.
    pub domain: Domain,
    /// How many iterations run at once.
    pub concurrency: Concurrency,
    /// The steps of an iteration.
    pub body: Vec<Step>,
    /// The lists of replies that it binds for the steps after it.
    pub replies: Vec<Replies>,
}

/// What gives a loop its iterations.
#[derive(Clone, Debug, PartialEq)]
#[allow(clippy::large_enum_variant, reason = "a behaviour has few loops")]
pub enum Domain {
    /// A number of iterations. It is rounded, and counts as 0 if it is negative.
    Count(Formula),
    /// An iteration for each element. For the list `files`, the body reads it as `files[]`.
    Elements(ListExpr),
    /// An iteration for each batch or group.
    Parts(Parts),
    /// One iteration, and more until a condition holds: retries, paging. The iterations do not
    /// overlap, and the names that the last one binds outlive the loop.
    Until {
        /// It is evaluated after each iteration, and may read what that one bound.
        condition: Formula,
        /// The limit on the number of iterations, if there is one.
        at_most: Option<u64>,
    },
}

/// The batches or groups of a list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Parts {
    /// The name of the current part, which is a list.
    pub name: Name,
    /// The elements that are divided.
    pub of: ListExpr,
    /// How they are divided.
    pub partition: Partition,
}

/// The replies that one call site gets in all iterations of a loop, as a list.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Replies {
    /// The name of the list. It has an element for each call that succeeded.
    pub name: Name,
    /// The name of the call site, which is in the loop's body but in no inner loop.
    pub of: Name,
}

/// How many iterations of a loop run at once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Concurrency {
    /// Each iteration starts when the previous one has ended.
    #[default]
    #[serde(rename = "in_order")]
    Sequential,
    /// All iterations start together, and the loop ends with the slowest.
    #[serde(rename = "at_once")]
    Parallel,
    /// At most this many run at a time.
    AtMost(u32),
}

impl Loop {
    /// A loop that keeps no replies.
    pub fn new(
        index: impl Into<Name>,
        domain: Domain,
        concurrency: Concurrency,
        body: Vec<Step>,
    ) -> Self {
        Self { index: index.into(), domain, concurrency, body, replies: Vec::new() }
    }

    /// The names that its body updates at any depth, with repeats.
    pub fn updated_names(&self) -> impl Iterator<Item = &Name> {
        Walk::new(&self.body).filter_map(|step| match &step.action {
            Action::Update { name, .. } => Some(name),
            _ => None,
        })
    }
}

impl From<Loop> for Step {
    fn from(repeated: Loop) -> Self {
        Action::Loop(Box::new(repeated)).into()
    }
}

impl Domain {
    /// The list expression that it runs over, if any.
    pub fn list(&self) -> Option<&ListExpr> {
        match self {
            Self::Elements(list) | Self::Parts(Parts { of: list, .. }) => Some(list),
            Self::Count(_) | Self::Until { .. } => None,
        }
    }

    /// The mutable form of [`list`](Self::list).
    pub fn list_mut(&mut self) -> Option<&mut ListExpr> {
        match self {
            Self::Elements(list) | Self::Parts(Parts { of: list, .. }) => Some(list),
            Self::Count(_) | Self::Until { .. } => None,
        }
    }

    /// The formulas that decide the iterations.
    pub fn formulas(&self) -> Vec<&Formula> {
        match self {
            Self::Count(formula) | Self::Until { condition: formula, .. } => vec![formula],
            Self::Elements(list) => list.formulas(),
            Self::Parts(parts) => [parts.of.formulas(), parts.partition.formulas()].concat(),
        }
    }

    pub(super) fn formulas_mut(&mut self) -> Vec<&mut Formula> {
        match self {
            Self::Count(formula) | Self::Until { condition: formula, .. } => vec![formula],
            Self::Elements(list) => list.formulas_mut(),
            Self::Parts(Parts { of, partition, .. }) => {
                of.formulas_mut().into_iter().chain(partition.formulas_mut()).collect()
            }
        }
    }
}

/// A loop in `model.json`, which has one key for its domain. `serde(flatten)` would give the same
/// form, but would let misspelt keys pass.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredLoop {
    index: Name,
    #[serde(skip_serializing_if = "Option::is_none")]
    count: Option<Formula>,
    #[serde(skip_serializing_if = "Option::is_none")]
    elements: Option<ListExpr>,
    #[serde(skip_serializing_if = "Option::is_none")]
    parts: Option<Parts>,
    #[serde(skip_serializing_if = "Option::is_none")]
    until: Option<Formula>,
    #[serde(skip_serializing_if = "Option::is_none")]
    at_most: Option<u64>,
    #[serde(default)]
    turns: Concurrency,
    body: Vec<Step>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    replies: Vec<Replies>,
}

impl From<Loop> for StoredLoop {
    fn from(Loop { index, domain, concurrency, body, replies }: Loop) -> Self {
        let stored = Self { index, turns: concurrency, body, replies, ..Self::default() };
        match domain {
            Domain::Count(count) => Self { count: Some(count), ..stored },
            Domain::Elements(elements) => Self { elements: Some(elements), ..stored },
            Domain::Parts(parts) => Self { parts: Some(parts), ..stored },
            Domain::Until { condition, at_most } => {
                Self { until: Some(condition), at_most, ..stored }
            }
        }
    }
}

impl TryFrom<StoredLoop> for Loop {
    type Error = &'static str;

    fn try_from(stored: StoredLoop) -> Result<Self, Self::Error> {
        let StoredLoop { index, count, elements, parts, until, at_most, turns, body, replies } =
            stored;
        if at_most.is_some() && until.is_none() {
            return Err("only a loop with `until` has `at_most`");
        }
        let domain = match (count, elements, parts, until) {
            (Some(count), None, None, None) => Domain::Count(count),
            (None, Some(elements), None, None) => Domain::Elements(elements),
            (None, None, Some(parts), None) => Domain::Parts(parts),
            (None, None, None, Some(condition)) => Domain::Until { condition, at_most },
            _ => return Err("a loop has exactly one of `count`, `elements`, `parts` and `until`"),
        };
        Ok(Self { index, domain, concurrency: turns, body, replies })
    }
}
