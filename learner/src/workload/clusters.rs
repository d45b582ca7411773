//! Splits requests by whether any of their elements meets a condition that an aggregate asks about.
//!
//! Elements are drawn independently. That is wrong for `any`, `max` and the like if alike elements
//! come together (overdispersion), and a z-test on the lists without such an element shows it:
//!
//! ```text
//! recorded       10% of lists are all hazardous, and the others not at all   any: 10%
//! independent    each of 5 elements is hazardous with the chance 10%         any: 41%
//! split          one class with hazardous elements, and one without          any: 10%
//! ```

use seffer_model::{Aggregation, Expr, Frame, Unary};

use super::class::Class;
use super::fields::Workload;
use super::split::{LEAST_MEMBERS, MAX_CUTS};
use crate::postprocess::Role;

/// A count is too high for independent elements if it is this many standard deviations above theirs.
const SIGNIFICANCE: f64 = 3.0;

/// Splits `classes` wherever the elements that meet a condition, or that fail it, are clustered.
pub(super) fn split(mut classes: Vec<Class>, workload: &Workload) -> Vec<Class> {
    let most = classes.len() + MAX_CUTS;
    let decisions = workload.decisions().into_iter().filter(|it| it.role == Role::Occurrence);
    for condition in decisions.flat_map(|it| [it.expr.clone(), Expr::unary(Unary::Not, it.expr)]) {
        for at in (0..classes.len()).rev() {
            if classes.len() < most
                && let Some(parts) = by_occurrence(&classes[at], &condition, workload)
            {
                classes.splice(at..=at, parts);
            }
        }
    }
    classes
}

/// The members without an element that meets `condition` and those with one, if the first are more
/// than independent elements would give.
fn by_occurrence(class: &Class, condition: &Expr, workload: &Workload) -> Option<[Class; 2]> {
    let count = |condition| Expr::aggregate(Aggregation::Count, condition, None);
    let meeting = count(condition.clone());
    let failing = count(Expr::unary(Unary::Not, condition.clone()));
    let mut parts = [(); 2].map(|()| Class { members: Vec::new() });
    let mut lengths = Vec::new();
    let mut hits = 0.0;
    for member in &class.members {
        let request = Frame::new(workload.requests.values[member.index].clone());
        let met = meeting.evaluate(&request).number();
        parts[usize::from(met > 0.0)].members.push(member.clone());
        lengths.push(met + failing.evaluate(&request).number());
        hits += met;
    }
    if class.is_narrowed() || parts.iter().any(|part| part.members.len() < LEAST_MEMBERS) {
        return None;
    }
    let share = hits / lengths.iter().sum::<f64>();
    let chances_of_none = || lengths.iter().map(|length| libm::pow(1.0 - share, *length));
    let excess = parts[0].members.len() as f64 - chances_of_none().sum::<f64>();
    let variance: f64 = chances_of_none().map(|chance| chance * (1.0 - chance)).sum();
    (excess > SIGNIFICANCE * variance.sqrt()).then_some(parts)
}
