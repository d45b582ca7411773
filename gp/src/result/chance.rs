//! Probabilities for flags that no condition gives exactly.

use seffer_model::{Formula, Rule};

use super::Observed;
use crate::data::{Counts, Loss};
use crate::polish::polish;
use crate::tree::{Node, Tree};
use crate::{SIGNIFICANCE, number, search};

/// How many guards may lie above a probability.
const MAX_LEVELS: usize = 3;

impl Observed<'_> {
    /// A probability for each side of `guard`, and its bits. A side is split further where that pays.
    /// If all probabilities are then 0 or 1, the result is an exact condition after all.
    pub(super) fn conclude_chance(&self, guard: Option<&Tree>) -> (Formula, f64) {
        let rows: Vec<_> = (0..self.data.rows()).collect();
        let (tree, bits) = self.split(&rows, guard, MAX_LEVELS);
        if !self.data.hits(&tree).contains(&false) {
            // Polishing drops a part that does not pay for itself, so the condition may be inexact again.
            let condition = polish(&certain(&tree), self.data);
            if condition.score.is_exact() {
                return self.conclude(Some(&condition));
            }
        }
        let tree = tree.simplified();
        let rule = Rule::Chance(tree.to_expr(&self.data.catalog));
        (Formula::new(rule, self.evidence(&tree, Loss::Odds)), bits)
    }

    fn split(&self, rows: &[usize], guard: Option<&Tree>, levels: usize) -> (Tree, f64) {
        let Some(guard) = guard else { return self.probability(rows) };
        let holds = self.data.values(guard);
        let (inside, outside): (Vec<_>, Vec<_>) = rows.iter().partition(|&&row| holds[row] != 0.0);
        let [(a, a_bits), (b, b_bits)] = [inside, outside].map(|side| {
            let further = if levels > 1 { self.further_guard(&side) } else { None };
            self.split(&side, further.as_ref(), levels - 1)
        });
        (Tree::if_then_else(guard, &a, &b), guard.bits(&self.data.catalog) + a_bits + b_bits)
    }

    fn further_guard(&self, rows: &[usize]) -> Option<Tree> {
        let side = self.data.select(rows);
        let guard = search::guard(&side.thinned(self.depth.pick(256, 1024)), self.depth)?;
        let guard = polish(&guard, &side);
        let gain = side.target.unexplained_bits() - guard.score.cost();
        (gain > 2.0 * SIGNIFICANCE).then_some(guard.tree)
    }

    /// The weighted share of `true`, with two digits of it or of its complement, whichever is less.
    fn probability(&self, rows: &[usize]) -> (Tree, f64) {
        let mut counts = Counts::default();
        let mut mass = [0.0; 2];
        for &row in rows {
            let flag = self.data.target.values[row] as usize;
            counts.0[flag] += 1;
            mass[flag] += self.weights[row];
        }
        let [no, yes] = if mass == [0.0; 2] { counts.0.map(|count| count as f64) } else { mass };
        let rarer = number::rounded(no.min(yes) / (no + yes).max(f64::MIN_POSITIVE), 2);
        let share = if yes <= no { rarer } else { number::rounded(1.0 - rarer, 12) };
        (Tree::number(share), counts.bits(1.0))
    }
}

/// The condition for probabilities that are all 0 or 1.
fn certain(chance: &Tree) -> Tree {
    match &chance.children().collect::<Vec<_>>()[..] {
        [guard, a, b] => Tree::if_then_else(guard, &certain(a), &certain(b)),
        _ => Node::Bool(chance[0] == Node::Number(1.0)).into(),
    }
}
