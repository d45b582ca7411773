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
const EM_ROUNDS: usize = 50;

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
    let mut counts = Vec::new();
    for member in &class.members {
        let request = Frame::new(workload.requests.values[member.index].clone());
        let met = meeting.evaluate(&request).number();
        parts[usize::from(met > 0.0)].members.push(member.clone());
        counts.push((met, met + failing.evaluate(&request).number()));
    }
    if class.is_narrowed() || parts.iter().any(|part| part.members.len() < LEAST_MEMBERS) {
        return None;
    }
    let hits: f64 = counts.iter().map(|&(hits, _)| hits).sum();
    let lengths: Vec<f64> = counts.iter().map(|&(_, length)| length).collect();
    let share = hits / lengths.iter().sum::<f64>();
    let chances_of_none = || lengths.iter().map(|length| libm::pow(1.0 - share, *length));
    let excess = parts[0].members.len() as f64 - chances_of_none().sum::<f64>();
    let variance: f64 = chances_of_none().map(|chance| chance * (1.0 - chance)).sum();
    // The share was estimated from these very lists, which takes a part of the variance away.
    let covariance: f64 = chances_of_none().zip(&lengths).map(|(none, n)| none * n * share).sum();
    let variance = variance - covariance * covariance / (hits * (1.0 - share));
    if excess <= SIGNIFICANCE * variance.max(1.0).sqrt() {
        return None;
    }
    // The second class draws its elements independently too, so some of its lists have none.
    let [without, with] = &mut parts;
    let chances = chances_of_being_mixed(&counts);
    for (member, chance) in without.members.iter_mut().zip(chances) {
        let mut moved = member.clone();
        moved.weight *= chance;
        member.weight -= moved.weight;
        with.members.push(moved);
    }
    without.members.retain(|member| member.weight > 0.0);
    Some(parts)
}

/// Fits a zero-inflated binomial distribution to lists with these hits and lengths, by expectation
/// maximisation. Returns, for each list without hits, the chance that it could have had some.
fn chances_of_being_mixed(counts: &[(f64, f64)]) -> Vec<f64> {
    let (empty, mixed): (Vec<_>, Vec<_>) =
        counts.iter().copied().partition(|(hits, _)| *hits == 0.0);
    let hits: f64 = mixed.iter().map(|&(hits, _)| hits).sum();
    let elements: f64 = mixed.iter().map(|&(_, length)| length).sum();
    let mut chances = vec![0.0; empty.len()];
    for _ in 0..EM_ROUNDS {
        let more: f64 = empty.iter().zip(&chances).map(|(&(_, length), p)| length * p).sum();
        let miss = 1.0 - hits / (elements + more);
        let prior = (mixed.len() as f64 + chances.iter().sum::<f64>()) / counts.len() as f64;
        for (chance, &(_, length)) in chances.iter_mut().zip(&empty) {
            let by_luck = prior * libm::pow(miss, length);
            *chance = by_luck / (by_luck + 1.0 - prior);
        }
    }
    chances
}
