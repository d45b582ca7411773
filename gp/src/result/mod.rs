//! Turns the best tree into a rule with its evidence.

mod chance;
mod evidence;

use std::borrow::Cow;

use seffer_model::{Distribution, Formula, Rule};
use seffer_proto::Scalar;

use super::data::{Data, Loss};
use super::front::Candidate;
use super::search::Depth;
use super::tree::{Kind, Node, Tree};

/// All rows of a table, with what each stands for.
pub(super) struct Observed<'a> {
    pub data: &'a Data,
    pub weights: &'a [f64],
    pub depth: Depth,
}

impl Observed<'_> {
    /// The formula for `best`, or for no formula at all, and its description length.
    pub(super) fn conclude(&self, best: Option<&Candidate>) -> (Formula, f64) {
        let exact = best.is_some_and(|best| best.score.is_exact());
        if self.data.target.kind == Kind::Flag && !exact {
            return self.conclude_chance(best.map(|best| &best.tree));
        }
        // The model draws each row on its own, so its code cannot gain from rows that agree.
        let mut independent = Cow::Borrowed(self.data);
        if independent.target.independence != 1.0 {
            independent.to_mut().target.independence = 1.0;
        }
        let Some(Candidate { tree, score }) = best else {
            let rule = Rule::Random(self.distribution(|_| 1.0));
            return (
                Formula::new(rule, self.evidence_without_formula()),
                independent.target.unexplained_bits(),
            );
        };
        let rule = match score.loss {
            _ if exact => Rule::Exact(tree.to_expr(&self.data.catalog)),
            Loss::Scatter => self.noisy(tree),
            Loss::Exceptions | Loss::Odds => self.mostly(tree),
        };
        let loss = if exact { Loss::Exceptions } else { score.loss };
        let score = independent.scorer().score_among(tree, &[loss]);
        (Formula::new(rule, self.evidence(tree, loss)), score.length + score.misfit)
    }

    /// The targets, with each row's weight multiplied by `share`.
    fn distribution(&self, share: impl Fn(usize) -> f64) -> Distribution {
        let scalar = |row| match self.data.target.constant(row) {
            Node::Category(at) => Scalar::Category(self.data.catalog.categories[at].clone()),
            _ => Scalar::Number(self.data.target.values[row]),
        };
        // A row of each value stands for all of them.
        let mut values = vec![(0, 0.0); self.data.target.literals.len()];
        for (row, &class) in self.data.target.classes.iter().enumerate() {
            values[class] = (row, values[class].1 + self.weights[row] * share(row));
        }
        let rows = values.into_iter().map(|(row, weight)| (scalar(row), weight));
        Distribution::of(rows).unwrap_or_else(|| Distribution::certain(scalar(0)))
    }

    /// The rule for a tree with exceptions. An exception goes unseen where it has the value that the
    /// tree gives anyway, so expectation maximisation estimates how many of the hits are exceptions.
    fn mostly(&self, tree: &Tree) -> Rule {
        let (hits, classes) = (self.data.hits(tree), &self.data.target.classes);
        let total: f64 = self.weights.iter().sum();
        // For each value, the share of the rows that miss it and of those that hit it.
        let mut masses = vec![[0.0; 2]; self.data.target.literals.len()];
        for (row, hit) in hits.iter().enumerate() {
            masses[classes[row]][usize::from(*hit)] += self.weights[row] / total;
        }
        let missed: Vec<_> = (0..masses.len()).filter(|&class| masses[class][0] > 0.0).collect();
        let mut unseen = vec![0.0; masses.len()];
        let mut share = 1.0;
        for _ in 0..50 {
            let mass = |class: usize, unseen: f64| masses[class][0] + unseen * masses[class][1];
            share = (1.0 - missed.iter().map(|&c| mass(c, unseen[c])).sum::<f64>()).max(0.0);
            for &class in &missed {
                let mass = mass(class, unseen[class]);
                unseen[class] = mass / (mass + share);
            }
        }
        let otherwise = self.distribution(|row| if hits[row] { unseen[classes[row]] } else { 1.0 });
        Rule::Mostly { usually: tree.to_expr(&self.data.catalog), share, otherwise }
    }

    /// The rule for a tree with scatter. Its ratios are scaled so that the predictions add up to what was observed.
    fn noisy(&self, tree: &Tree) -> Rule {
        let (typical, observed) = (self.data.values(tree), &self.data.target.values);
        let rows: Vec<_> = (0..typical.len()).filter(|&row| typical[row] != 0.0).collect();
        let total = |of: &dyn Fn(usize) -> f64| -> f64 {
            rows.iter().map(|&row| self.weights[row] * of(row)).sum()
        };
        let ratio = |row: usize| observed[row] / typical[row];
        let wanted =
            total(&|row| observed[row] * typical[row].signum()) / total(&|row| typical[row].abs());
        let correction = wanted / (total(&ratio) / total(&|_| 1.0));
        let correction = if correction.is_normal() { correction } else { 1.0 };
        let mut ratios: Vec<_> =
            rows.iter().map(|&row| (ratio(row) * correction, self.weights[row])).collect();
        // Plain numbers sort many times faster than scalars do.
        ratios.sort_by(|a, b| a.0.total_cmp(&b.0));
        let ratios = ratios.into_iter().map(|(ratio, weight)| (Scalar::Number(ratio), weight));
        let ratio = Distribution::of(ratios).unwrap_or(Distribution::certain(Scalar::Number(1.0)));
        Rule::Noisy { typical: tree.to_expr(&self.data.catalog), ratio }
    }
}
