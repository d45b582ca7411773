//! Keeps how often ids and texts repeat within a list, where `count_distinct` asks for that.
//!
//! Their surrogates would all be equal. They are drawn from a pool instead, whose size is fitted by
//! the method of moments:
//!
//! ```text
//! recorded    lists of 10 ids, of which 6.5 are distinct on average
//! stored      one of 10 surrogates, as 10 * (1 - 0.9^10) = 6.5
//! ```

use seffer_model::{Aggregation, Binary, Expr, Frame};
use seffer_proto::Variable;

use crate::features::MessageHole;

/// A pool has at most this many values, so that a model stays small.
const MAX_POOL: usize = 256;

/// The number of equally likely values that give `variable` as many distinct ones as it had.
pub(super) fn pool_size(variable: &Variable, requests: &MessageHole) -> usize {
    let element = Expr::Variable(variable.clone());
    let distinct = Expr::aggregate(Aggregation::CountDistinct, element.clone(), None);
    let always = Expr::binary(Binary::Equal, element.clone(), element);
    let length = Expr::aggregate(Aggregation::Count, always, None);
    let mut recorded = 0.0;
    let mut lengths = Vec::new();
    for (request, row) in requests.values.iter().zip(&requests.rows) {
        let request = Frame::new(request.clone());
        recorded += row.weight * distinct.evaluate(&request).number();
        lengths.push((length.evaluate(&request).number(), row.weight));
    }
    let error = |size: usize| {
        let size = size as f64;
        let expected = |length: f64| size * (1.0 - libm::pow(1.0 - 1.0 / size, length));
        let total: f64 = lengths.iter().map(|(length, weight)| weight * expected(*length)).sum();
        (total - recorded).abs()
    };
    // The expected count grows with the size, so the error falls until the best size.
    (1..MAX_POOL).find(|&size| error(size + 1) >= error(size)).unwrap_or(MAX_POOL)
}
