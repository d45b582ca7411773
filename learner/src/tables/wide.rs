//! Searches a table with too many columns through those that seem to bear on its target.

use seffer_model::{Formula, Rule};
use seffer_proto::Scalar;

use super::cells::Cells;
use super::fitter::Search;
use super::sheet::pick;
use super::{Effort, Input};

/// The engine compares columns in pairs, so it is never given more than this.
pub(super) const MAX_COLUMNS: usize = 80;
/// Of more columns than that, it is given so many.
const CHOSEN: usize = 40;
/// How often columns are chosen again, for what a formula has left unexplained.
const MAX_REVISIONS: usize = 3;

impl Search<'_> {
    /// The best formula over any number of columns.
    pub(super) fn among_all(&self, cells: &Cells) -> (Formula, f64) {
        if cells.columns.len() <= MAX_COLUMNS {
            return self.without_ids(cells);
        }
        let mut chosen = cells.choose(&pick(self.target, &cells.rows), Vec::new());
        let effort = if self.effort == Effort::Full { Effort::Quick } else { self.effort };
        let mut best = Search { effort, ..*self }.without_ids(&cells.narrowed(&chosen));
        // A strong column can hide a weak one, as `a` does `b` in `100 * a + b`.
        for _ in 0..MAX_REVISIONS {
            let Some(rest) = self.unexplained_by(&best.0.rule, cells) else { break };
            let revised = cells.choose(&rest, cells.read_by(&best.0.rule));
            let fit = Search { effort, ..*self }.without_ids(&cells.narrowed(&revised));
            if fit.1 >= best.1 {
                break;
            }
            (chosen, best) = (revised, fit);
        }
        if effort == self.effort { best } else { self.without_ids(&cells.narrowed(&chosen)) }
    }

    /// For each row, how far an inexact `rule` is off; none if it is exact or reads nothing.
    fn unexplained_by(&self, rule: &Rule, cells: &Cells) -> Option<Vec<Scalar>> {
        if matches!(rule, Rule::Exact(_)) || rule.is_independent() || self.effort.is_timed() {
            return None;
        }
        let expr = rule.expr()?;
        let rest = |&row: &usize| match (&self.target[row], self.sheet.points[row].value(expr)) {
            (seen @ Scalar::Category(_), given) => Scalar::Bool(*seen == given),
            (seen, given) => Scalar::Number(seen.as_number() - given.as_number()),
        };
        Some(cells.rows.iter().map(rest).collect())
    }
}

impl Cells {
    /// The inputs that seem to bear most on `target`, which has a value for each of these rows.
    pub(super) fn inputs_for(&self, target: &[Scalar]) -> Vec<Input> {
        self.choose(target, Vec::new()).into_iter().map(|at| self.chosen_input(at)).collect()
    }

    /// The positions of those columns, with all that are `kept`, ascending.
    fn choose(&self, target: &[Scalar], mut kept: Vec<usize>) -> Vec<usize> {
        for column in self.screen().ranking(self, target) {
            if kept.len() < CHOSEN && !kept.contains(&column) {
                kept.push(column);
            }
        }
        kept.sort_unstable();
        kept
    }

    fn narrowed(&self, chosen: &[usize]) -> Self {
        let columns = chosen.iter().map(|&at| (self.chosen_input(at), self.columns[at].1.clone()));
        Self::new(self.rows.clone(), columns.collect())
    }

    /// The best of many columns often fits by luck, so a formula pays for the choice.
    fn chosen_input(&self, at: usize) -> Input {
        let mut input = self.columns[at].0.clone();
        input.extra_bits += libm::log2(self.columns.len() as f64 / CHOSEN as f64).max(0.0);
        input
    }
}
