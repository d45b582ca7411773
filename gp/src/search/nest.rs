//! Joins three or more pieces from the top down, so that a guard can lie above a `min` or `max`,
//! or below it.

use std::collections::HashMap;

use seffer_model::Binary;

use super::{Depth, guard};
use crate::data::Data;
use crate::tree::{Kind, Node, Tree};

struct Nest<'a> {
    data: &'a Data,
    trees: &'a [Tree],
    values: Vec<Vec<f64>>,
    hits: Vec<Vec<bool>>,
    solved: HashMap<Vec<usize>, Option<Tree>>,
    /// How many more guards may be searched for.
    guards: usize,
}

/// The shortest nesting found that gives every row that some piece gives.
pub(super) fn nested(trees: &[Tree], data: &Data, depth: Depth) -> Option<Tree> {
    let values = trees.iter().map(|tree| data.values(tree)).collect();
    let hits: Vec<_> = trees.iter().map(|tree| data.hits(tree)).collect();
    let rows = (0..data.rows()).filter(|&row| hits.iter().any(|hits| hits[row])).collect();
    let guards = depth.pick(12, 80);
    Nest { data, trees, values, hits, solved: HashMap::new(), guards }.join(rows)
}

impl Nest<'_> {
    fn join(&mut self, rows: Vec<usize>) -> Option<Tree> {
        if let Some(known) = self.solved.get(&rows) {
            return known.clone();
        }
        let needed = self.needed(&rows);
        let mut options = Vec::new();
        if let [only] = needed[..] {
            options.push(self.trees[only].clone());
        } else {
            options.extend(needed.iter().filter_map(|&piece| self.bounded(piece, &rows)));
            // A guard only describes what a bound already does, at greater length.
            if options.is_empty() {
                options = self.split(&needed, &rows);
            }
        }
        let bits = |tree: &Tree| tree.bits(&self.data.catalog);
        let options = options.iter().map(Tree::factored);
        let best = options.min_by(|a, b| bits(a).total_cmp(&bits(b)));
        self.solved.insert(rows, best.clone());
        best
    }

    /// Few pieces that together give `rows`, the one that gives most first.
    fn needed(&self, rows: &[usize]) -> Vec<usize> {
        let (mut open, mut needed) = (rows.to_vec(), Vec::new());
        while !open.is_empty() {
            let gives = |piece: &usize| open.iter().filter(|row| self.hits[*piece][**row]).count();
            let best = (0..self.trees.len()).rev().max_by_key(gives).expect("there are pieces");
            open.retain(|&row| !self.hits[best][row]);
            needed.push(best);
        }
        needed
    }

    /// `min(piece, …)` or `max(piece, …)`, if the target never passes the piece.
    fn bounded(&mut self, piece: usize, rows: &[usize]) -> Option<Tree> {
        let rest: Vec<_> = rows.iter().copied().filter(|&row| !self.hits[piece][row]).collect();
        let is_below = |row: &usize| self.data.target.values[*row] < self.values[piece][*row];
        let op = match rest.iter().filter(|row| is_below(row)).count() {
            0 => Binary::Max,
            below if below == rest.len() => Binary::Min,
            _ => return None,
        };
        let tree = Tree::binary(op, &self.join(rest)?, &self.trees[piece]);
        let hits = tree.kind(0, &self.data.catalog).map(|_| self.data.hits(&tree))?;
        // A threshold below may be a little off, as it has not seen the rows that the bound gives.
        (rows.iter().filter(|row| !hits[**row]).count() <= rows.len() / 16).then_some(tree)
    }

    /// Choices by the conditions that leave each side fewer pieces.
    fn split(&mut self, needed: &[usize], rows: &[usize]) -> Vec<Tree> {
        let mut sides: Vec<_> = self
            .conditions(needed, rows)
            .into_iter()
            .map(|condition| {
                let holds = self.data.values(&condition);
                let (yes, no): (Vec<_>, Vec<_>) = rows.iter().partition(|row| holds[**row] != 0.0);
                let counts = [&yes, &no].map(|side| self.needed(side).len());
                (counts, condition, yes, no)
            })
            .collect();
        sides.retain(|(counts, ..)| {
            !counts.contains(&0) && counts[0] + counts[1] < 2 * needed.len()
        });
        let length = |condition: &Tree| condition.bits(&self.data.catalog) as usize;
        sides.sort_by_key(|(counts, condition, ..)| {
            12 * (counts[0] + counts[1]) + length(condition)
        });
        sides.dedup_by(|a, b| a.2 == b.2 || a.2 == b.3);
        let choice = |(_, condition, yes, no)| {
            Some(Tree::if_then_else(&condition, &self.join(yes)?, &self.join(no)?))
        };
        sides.into_iter().take(2).filter_map(choice).collect()
    }

    /// Each flag and case, the cuts at which a piece ends, and a guard for each piece.
    fn conditions(&mut self, needed: &[usize], rows: &[usize]) -> Vec<Tree> {
        if self.guards == 0 {
            return Vec::new();
        }
        let (data, mut conditions) = (self.data, Vec::new());
        conditions.extend(data.features(Kind::Flag).into_iter().map(Tree::feature));
        for feature in data.features(Kind::Category) {
            let labels = crate::data::distinct(rows.iter().map(|&row| data.columns[feature][row]));
            let is = |label| {
                Tree::binary(
                    Binary::Equal,
                    &Tree::feature(feature),
                    &Node::Category(label as usize).into(),
                )
            };
            conditions.extend(labels.into_iter().take(8).map(is));
        }
        for &piece in &needed[..if needed.len() == 2 { 1 } else { needed.len() }] {
            let mut labels = vec![f64::NAN; data.rows()];
            for &row in rows {
                let other = needed.iter().any(|&other| other != piece && self.hits[other][row]);
                if self.hits[piece][row] != other {
                    labels[row] = f64::from(!other);
                }
            }
            self.guards = self.guards.saturating_sub(1);
            let problem = data.with_target(Kind::Flag, &labels);
            let Some(found) = problem.and_then(|problem| guard(&problem, Depth::Quick)) else {
                continue;
            };
            // One part of a piece's guard may be the whole of a guard higher up.
            let parts =
                (0..found.len()).filter(|&at| found.kind(at, &data.catalog) == Some(Kind::Flag));
            conditions.extend(parts.map(|at| found.subtree(at)));
        }
        conditions
    }
}
