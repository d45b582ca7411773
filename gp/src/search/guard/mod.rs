//! Finds a guard for a target of flags, by a beam search that adds one `and` or `or` at a time.
//!
//! ```text
//! size > 4096
//! size > 4096 and ?               the rows that `?` decides choose the next condition
//! size > 4096 and not cached
//! ```

mod conditions;

use seffer_model::Binary;

use super::{Depth, features, period};
use crate::data::{Data, Scorer, varies};
use crate::front::Candidate;
use crate::tree::{Node, Tree};
use conditions::Conditions;
pub(crate) use conditions::cases;

/// A guard is extended even if it costs this many bits more than having none, since the first part
/// of a conjunction may say little alone.
const QUICK_SLACK: f64 = 2.0;
const DEEP_SLACK: f64 = 8.0;
/// Periods are sought in at most this many features.
const MAX_PERIODIC: usize = 16;
/// An exact guard of at most this many nodes is shorter than one with a remainder.
const SHORT_GUARD: usize = 7;

struct BeamSearch<'a> {
    conditions: Conditions<'a>,
    scorer: Scorer<'a>,
}

/// The guard that describes the flags most briefly; none if no feature tells them apart.
pub(crate) fn guard(data: &Data, depth: Depth) -> Option<Tree> {
    if !varies(&data.target.values) {
        return None;
    }
    let numbers = features::numbers(data);
    let plain = BeamSearch::new(&numbers, data, depth).run(depth)?;
    if depth == Depth::Quick || plain.score.is_exact() && plain.tree.len() <= SHORT_GUARD {
        return Some(plain.tree);
    }
    let remainders = remainders(&numbers, data);
    if remainders.is_empty() {
        return Some(plain.tree);
    }
    let periodic = BeamSearch::new(&[numbers, remainders].concat(), data, depth).run(depth)?;
    Some(cheaper(&plain, &periodic).tree.clone())
}

/// The places of the connectives of `guard`, and of the conditions that they join.
pub(crate) fn parts(guard: &Tree) -> Vec<usize> {
    let next = |&at: &usize| {
        let next = if is_connective(guard[at]) { at + 1 } else { guard.end(at) };
        (next < guard.len()).then_some(next)
    };
    std::iter::successors(Some(0), next).collect()
}

fn is_connective(node: Node) -> bool {
    matches!(node, Node::Binary(Binary::And | Binary::Or))
}

fn cheaper<'a>(a: &'a Candidate, b: &'a Candidate) -> &'a Candidate {
    if b.score.cost() < a.score.cost() { b } else { a }
}

/// `number % period` for each of the `numbers` over which the flags repeat.
fn remainders(numbers: &[Tree], data: &Data) -> Vec<Tree> {
    let flags = &data.target.values;
    let mean = flags.iter().sum::<f64>() / flags.len() as f64;
    let remainder = |number: &Tree| {
        // Rows with the same number are no separate evidence for a period.
        let mut rows: Vec<(f64, f64)> =
            data.values(number).into_iter().zip(flags.iter().map(|flag| flag - mean)).collect();
        rows.sort_by(|a, b| a.0.total_cmp(&b.0));
        let total = |same: &[(f64, f64)]| (same[0].0, same.iter().map(|row| row.1).sum::<f64>());
        let (values, signal): (Vec<f64>, Vec<f64>) =
            rows.chunk_by(|a, b| a.0 == b.0).map(total).unzip();
        let period = period::strongest(&values, &signal)?;
        // One threshold looks like a wave that is about as long as the range.
        let repeats = values.iter().any(|value| value.abs() > 3.0 * period.length);
        repeats.then(|| number.with(Binary::Mod, period.length))
    };
    numbers.iter().take(MAX_PERIODIC).filter_map(remainder).collect()
}

impl<'a> BeamSearch<'a> {
    fn new(numbers: &[Tree], data: &'a Data, depth: Depth) -> Self {
        Self { conditions: Conditions::new(numbers, data, depth), scorer: data.scorer() }
    }

    fn run(mut self, depth: Depth) -> Option<Candidate> {
        let width = depth.pick(3, 4);
        let mut beam = self.fill(&Node::Bool(true).into(), 0, width);
        beam.sort_by(|a, b| a.score.cost().total_cmp(&b.score.cost()));
        let mut best = beam.first()?.clone();
        let limit =
            self.scorer.data.target.unexplained_bits() + depth.pick(QUICK_SLACK, DEEP_SLACK);
        for length in 1..depth.pick(3, 6) {
            beam.retain(|candidate| candidate.score.cost() < limit);
            let has_stalled = length > parts(&best.tree).len().div_ceil(2) + 1;
            if best.score.is_exact() || beam.is_empty() || has_stalled {
                break;
            }
            let mut longer: Vec<Candidate> =
                beam.iter().flat_map(|parent| self.extensions(&parent.tree)).collect();
            longer.sort_by(|a, b| a.score.cost().total_cmp(&b.score.cost()));
            longer.dedup_by(|a, b| (a.score.cost() - b.score.cost()).abs() < 1e-9);
            beam = longer.into_iter().take(width).map(|guard| self.refit(guard)).collect();
            best = beam.iter().fold(&best, cheaper).clone();
        }
        Some(best)
    }

    /// `guard` with each of the `limit` best conditions in place of the part at `at`.
    fn fill(&mut self, guard: &Tree, at: usize, limit: usize) -> Vec<Candidate> {
        let [if_false, if_true] = self.scorer.data.outcomes(guard, at);
        let decided: Vec<bool> = if_false.iter().zip(&if_true).map(|(a, b)| a != b).collect();
        let conditions = self.conditions.best(&decided, limit);
        conditions
            .iter()
            .map(|condition| self.scorer.candidate(guard.splice(at, condition)))
            .collect()
    }

    /// `guard` with one more condition, for each place where that can go.
    fn extensions(&mut self, guard: &Tree) -> Vec<Candidate> {
        let mut extensions = Vec::new();
        for at in parts(guard) {
            let parent = (0..at).rfind(|&parent| guard.operands(parent).any(|child| child == at));
            for op in [Binary::And, Binary::Or] {
                // Extending a part by its parent's connective is the same as extending the parent.
                if parent.is_none_or(|parent| guard[parent] != Node::Binary(op)) {
                    let joined = Tree::binary(op, &guard.subtree(at), &Node::Bool(true).into());
                    extensions.extend(self.fill(&guard.splice(at, &joined), guard.end(at) + 1, 1));
                }
            }
        }
        extensions
    }

    /// Chooses each condition anew, now that the others are known.
    fn refit(&mut self, mut guard: Candidate) -> Candidate {
        for nth in 0..parts(&guard.tree).len() {
            let at = parts(&guard.tree)[nth];
            if !is_connective(guard.tree[at]) && !guard.score.is_exact() {
                guard = self.fill(&guard.tree, at, 1).iter().fold(&guard, cheaper).clone();
            }
        }
        guard
    }
}
