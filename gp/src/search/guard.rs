//! Grows a condition for a target of flags, one `and` or `or` at a time.

use seffer_model::Binary;

use super::Depth;
use super::atoms::Atoms;
use crate::data::{Data, Scorer, varies};
use crate::front::Candidate;
use crate::polish::outcomes;
use crate::tree::{Node, Tree};

/// A guard is grown further even if it costs so many bits more than having none, since the first
/// part of a conjunction may say little alone.
const PATIENCE: f64 = 2.0;

struct Search<'a> {
    atoms: Atoms<'a>,
    scorer: Scorer<'a>,
}

/// The condition that describes the flags most briefly; none if no feature tells them apart.
pub(crate) fn guard(data: &Data, depth: Depth) -> Option<Tree> {
    if !varies(&data.target.values) {
        return None;
    }
    let mut search = Search { atoms: Atoms::new(data, depth), scorer: data.scorer() };
    let width = depth.pick(3, 4);
    let mut beam = search.fill(&Node::Bool(true).into(), 0, width);
    beam.sort_by(|a, b| a.score.cost().total_cmp(&b.score.cost()));
    let mut best = beam.first()?.clone();
    let bar = data.target.unexplained_bits() + depth.pick(PATIENCE, 4.0 * PATIENCE);
    for conditions in 1..depth.pick(3, 6) {
        beam.retain(|candidate| candidate.score.cost() < bar);
        let stalled = conditions > parts(&best.tree).len().div_ceil(2) + 1;
        if best.score.is_exact() || beam.is_empty() || stalled {
            break;
        }
        let mut grown: Vec<_> = beam.iter().flat_map(|parent| search.grow(&parent.tree)).collect();
        grown.sort_by(|a, b| a.score.cost().total_cmp(&b.score.cost()));
        grown.dedup_by(|a, b| (a.score.cost() - b.score.cost()).abs() < 1e-9);
        beam = grown.into_iter().take(width).map(|child| search.refit(child)).collect();
        best = beam.iter().fold(&best, cheaper).clone();
    }
    Some(best.tree)
}

fn cheaper<'a>(a: &'a Candidate, b: &'a Candidate) -> &'a Candidate {
    if b.score.cost() < a.score.cost() { b } else { a }
}

fn is_connective(node: Node) -> bool {
    matches!(node, Node::Binary(Binary::And | Binary::Or))
}

/// The places of the connectives and of the conditions that they join.
fn parts(guard: &Tree) -> Vec<usize> {
    let next = |&at: &usize| {
        let next = if is_connective(guard[at]) { at + 1 } else { guard.end(at) };
        (next < guard.len()).then_some(next)
    };
    std::iter::successors(Some(0), next).collect()
}

impl Search<'_> {
    /// `guard` with each of the `limit` best conditions in place of the part at `at`.
    fn fill(&mut self, guard: &Tree, at: usize, limit: usize) -> Vec<Candidate> {
        let data = self.scorer.data;
        let [without, with] = outcomes(guard, at, data);
        let decides: Vec<_> = without.iter().zip(&with).map(|(a, b)| a != b).collect();
        let atoms = self.atoms.best(&decides, limit);
        let filled = atoms.iter().map(|atom| guard.splice(at, atom));
        filled.map(|tree| Candidate { score: self.scorer.score(&tree), tree }).collect()
    }

    fn grow(&mut self, guard: &Tree) -> Vec<Candidate> {
        let mut children = Vec::new();
        for at in parts(guard) {
            // Adding to a part by the connective above it is the same as adding to their whole.
            let above = (0..at).rfind(|&parent| guard.operands(parent).any(|child| child == at));
            for op in [Binary::And, Binary::Or] {
                if above.is_none_or(|parent| guard[parent] != Node::Binary(op)) {
                    let joined = Tree::binary(op, &guard.subtree(at), &Node::Bool(true).into());
                    children.extend(self.fill(&guard.splice(at, &joined), guard.end(at) + 1, 1));
                }
            }
        }
        children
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
