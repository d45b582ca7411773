//! Remembers the aggregates that a loop evaluates again and again (memoisation).
//!
//! A memo is one of a frame's bindings. It holds the aggregates that read no newer binding, as they
//! are the same in all frames that share it.
//!
//! ```text
//! for each x[]
//!   if x[] == max(x[])      one pass over x in all, and not one for each element
//! ```

use std::sync::{Mutex, PoisonError};

use seffer_proto::Scalar;

use crate::{Aggregate, Expr};

#[derive(Debug, Default)]
pub(super) struct Memo(Mutex<Vec<(Expr, Scalar)>>);

impl Memo {
    /// The value of `aggregate`, which `evaluate` gives the first time.
    pub(super) fn value(&self, aggregate: Aggregate, evaluate: impl FnOnce() -> Scalar) -> Scalar {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, value)) = known.iter().find(|(it, _)| it.as_aggregate() == Some(aggregate))
        {
            return value.clone();
        }
        let value = evaluate();
        let Aggregate { op, term, filter } = aggregate;
        known.push((Expr::aggregate(op, term.clone(), filter.cloned()), value.clone()));
        value
    }
}
