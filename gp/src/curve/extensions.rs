//! The ways to extend a curve by one part, ranked by a score test before any constant is tuned.
//!
//! A new constant lets the curve move in a direction that its derivatives give. The share of the
//! residuals that lies in this direction, and in none that the curve had before, estimates the bits
//! that the extension would save.
//!
//! ```text
//! curve         3 * n
//! extensions    3 * n + c,   (if cached then c else 3) * n,   3 * n^c,   min(3 * n, c),   …
//! ```

use std::mem::discriminant;

use seffer_model::{Binary, Unary};

use super::autodiff::Derivatives;
use super::least_squares::{finite_or_zero, products};
use super::noise::{Curve, NoiseModel};
use super::shape::{continuous_nodes, free_constants, length};
use super::terms::{cases, decays, has_many_values, knots, numbers_in, terms};
use crate::data::{Data, distinct, evenly_spaced};
use crate::regression::{Basis, dot};
use crate::search::Depth;
use crate::search::enumerate::{Term, evaluate};
use crate::search::relevant;
use crate::tree::{Kind, Node, Tree};

/// How many numbers may enter a curve, beside those that it starts with.
const MAX_NUMBERS: usize = 8;
/// How many of them get terms that bend.
const BENDING_NUMBERS: usize = 3;
/// How many thresholds, kinks and caps are offered. Tuning moves them afterwards.
const THRESHOLDS: usize = 11;
const KINKS: usize = 7;
const CAPS: usize = 7;
/// Only this many conditions are tried inside a curve: those that save most on the whole of it.
const MAX_CONDITIONS: usize = 64;
/// A subtree with more constants is not copied for the two sides of a condition.
const MAX_COPIED_CONSTANTS: usize = 3;
/// The bits of a copied constant, with its share of the subtree.
const COPY_BITS: f64 = 15.0;
/// The fewest rows that get a constant of their own.
const MIN_ROWS_PER_CONSTANT: usize = 2;
/// How many extensions of one kind are tuned in a round.
const PER_KIND: usize = 2;
/// Values that change next to nothing but, unlike 1 and a whole exponent, are free to be tuned.
const NEARLY_ONE: f64 = 1.001;
const NEARLY_ZERO: f64 = 0.001;

/// Which extensions a curve may get.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Repertoire {
    /// Those without a jump or kink along a number.
    Smooth,
    /// All of them.
    Piecewise,
    /// Cases, factors and caps. Many of these stay moderate where rows are sparse, whereas many
    /// terms of a sum would cancel each other.
    Corrections,
}

/// A small tree with its values and its length.
struct Part {
    tree: Tree,
    values: Vec<f64>,
    bits: f64,
}

/// The parts that extensions are made of.
pub(super) struct Extender<'a> {
    noise: &'a NoiseModel<'a>,
    repertoire: Repertoire,
    conditions: Vec<Part>,
    /// For each category with more than two values, the conditions that select them.
    categories: Vec<Vec<Part>>,
    numbers: Vec<Part>,
    /// The numbers that are not negative. Their values are replaced by the logarithms.
    bases: Vec<Part>,
    terms: Vec<Part>,
    /// Terms that bend at a constant of their own.
    bends: Vec<Part>,
}

/// What becomes of a subtree `s`.
#[derive(Clone, Copy)]
enum Extension<'a> {
    /// `if condition then s else s`, for a constant.
    Branch(&'a Tree),
    /// The same with an arm for each value of a category.
    Cases(&'a [Part]),
    /// `if condition then s else s`, for a subtree with several constants.
    Split(&'a Tree),
    /// `s * (if condition then c else 1)`
    Factor(&'a Tree),
    /// `s * (if outer then (if inner then c else d) else 1)`, or the same for `not outer`.
    Interaction { outer: &'a Tree, is_negated: bool, inner: &'a Tree },
    /// `s + c`
    Offset,
    /// `s + c * term`
    Add(&'a Tree),
    /// The same for a term that bends.
    Bend(&'a Tree),
    /// `s * x^c`
    Power(&'a Tree),
    /// `s^c`, for a feature.
    Exponent,
    /// `s * exp(c * x)`
    Exponential(&'a Tree),
    /// `s / (1 + c * x)`, which saturates or has a pole.
    Divide(&'a Tree),
    /// `min(s, c)` or `max(s, c)`
    Cap(Binary, f64),
}

/// Where a node stands, which decides how it may be extended and still be readable.
#[derive(Clone, Copy, PartialEq)]
enum Position {
    /// The whole curve, a summand, an arm or a side of a cap.
    Summand,
    /// A whole divisor.
    Divisor,
    /// A part of a product or of a divisor.
    Factor,
    /// Inside a power or a function.
    Argument,
}

/// An extension of the subtree at `at`, with the bits that it is estimated to save.
struct Proposal<'a> {
    extension: Extension<'a>,
    at: usize,
    bits_saved: f64,
}

/// The proposals for one curve.
struct Ranking<'a> {
    extender: &'a Extender<'a>,
    tree: &'a Tree,
    derivatives: Derivatives,
    /// The place of each free constant, and its column of the Jacobian.
    free: Vec<usize>,
    jacobian: Vec<Vec<f64>>,
    basis: Basis,
    weighted_residuals: Vec<f64>,
    price: f64,
    proposals: Vec<Proposal<'a>>,
}

/// A subtree, and how the scaled prediction changes with it.
struct Site {
    at: usize,
    position: Position,
    /// The change if 1 is added to the subtree.
    shift: Vec<f64>,
    /// The change if the subtree is added to itself.
    stretch: Vec<f64>,
}

impl<'a> Extender<'a> {
    /// The numbers that `start` reads are preferred to others.
    pub(super) fn new(noise: &'a NoiseModel<'a>, start: &Tree, repertoire: Repertoire) -> Self {
        let data = noise.data;
        let parts = |terms: Vec<Term>| -> Vec<Part> {
            let part =
                |Term { tree, values }| Part { bits: length(&tree, &data.catalog), tree, values };
            terms.into_iter().map(part).collect()
        };
        let known = numbers_in(start, data).into_iter().map(Tree::feature);
        let mut numbers =
            parts(evaluate(known.chain(relevant(data, &data.target.values, MAX_NUMBERS)), data));
        numbers.retain(|x| has_many_values(&x.values));
        let logarithm = |x: &Part| {
            let values = x.values.iter().map(|value| finite_or_zero(libm::log(*value))).collect();
            Part { tree: x.tree.clone(), values, bits: x.bits }
        };
        let bases = numbers.iter().filter(|x| x.values.iter().all(|value| *value >= 0.0));
        let bases = bases.map(logarithm).collect();
        let mut sum_terms = Vec::new();
        let mut bends = Vec::new();
        if repertoire != Repertoire::Corrections {
            let features: Vec<_> = numbers.iter().map(|x| x.tree.clone()).collect();
            sum_terms = parts(terms(&features, Depth::Quick, data));
            for x in numbers.iter().take(BENDING_NUMBERS) {
                bends.extend(parts(decays(&x.tree, data)));
                if repertoire == Repertoire::Piecewise {
                    bends.extend(parts(evaluate(kinks(x), data)));
                }
            }
        }
        let conditions = parts(evaluate(conditions(repertoire, data), data));
        let categories = data.features(Kind::Category).into_iter().map(|at| cases(at, data));
        let categories = categories.filter(|cases| cases.len() > 2);
        let categories = categories.map(|cases| parts(evaluate(cases, data))).collect();
        Self { noise, repertoire, conditions, categories, numbers, bases, terms: sum_terms, bends }
    }

    /// The best extensions of each kind, if a bit of length costs `price`.
    pub(super) fn extensions(&self, curve: &Curve, price: f64) -> Vec<Tree> {
        let tree = &curve.tree;
        let mut ranking = Ranking::new(self, curve, price);
        let conditions = ranking.best_conditions();
        for (at, position) in positions(tree) {
            let site = ranking.site(at, position);
            ranking.propose_cases(&site, &conditions);
            ranking.propose_factors(&site);
            ranking.propose_terms(&site);
            ranking.propose_caps(&site);
        }
        if self.repertoire == Repertoire::Corrections {
            ranking.propose_interactions(&conditions);
        }
        let mut proposals = ranking.proposals;
        // Single precision lets the earlier of two equivalent proposals win.
        proposals.sort_by(|a, b| (b.bits_saved as f32).total_cmp(&(a.bits_saved as f32)));
        let mut kinds = Vec::new();
        let mut trees = Vec::new();
        for Proposal { extension, at, .. } in proposals {
            let kind = discriminant(&extension);
            if kinds.iter().filter(|taken| **taken == kind).count() < extension.quota() {
                kinds.push(kind);
                trees.push(tree.splice(at, &extension.applied_to(&tree.subtree(at))));
            }
        }
        trees
    }
}

impl<'a> Ranking<'a> {
    fn new(extender: &'a Extender<'a>, curve: &'a Curve, price: f64) -> Self {
        let noise = extender.noise;
        let tree = &curve.tree;
        let derivatives = Derivatives::of(tree, &noise.data.columns, noise.data.rows());
        let free = free_constants(tree);
        let jacobian: Vec<_> = free.iter().map(|&at| noise.sensitivity(&derivatives, at)).collect();
        let basis = Basis::new(&jacobian, &curve.residuals, &curve.row_scales());
        let weighted_residuals = products(&curve.residuals, &curve.row_scales());
        Self {
            extender,
            tree,
            derivatives,
            free,
            jacobian,
            basis,
            weighted_residuals,
            price,
            proposals: Vec::new(),
        }
    }

    fn site(&self, at: usize, position: Position) -> Site {
        let shift = self.extender.noise.sensitivity(&self.derivatives, at);
        let stretch = products(&shift, self.derivatives.value(at));
        Site { at, position, shift, stretch }
    }

    fn bits_saved(&self, directions: &[Vec<f64>]) -> f64 {
        self.extender.noise.bits_saved(self.basis.share_explained(directions))
    }

    fn propose(
        &mut self,
        extension: Extension<'a>,
        site: &Site,
        bits: f64,
        directions: &[Vec<f64>],
    ) {
        let bits_saved = self.bits_saved(directions) - self.price * bits;
        self.proposals.push(Proposal { extension, at: site.at, bits_saved });
    }

    fn best_conditions(&self) -> Vec<&'a Part> {
        let mut conditions: Vec<_> = self.extender.conditions.iter().collect();
        if conditions.len() > MAX_CONDITIONS {
            let whole = self.site(0, Position::Summand).stretch;
            let gain = |part: &Part| self.bits_saved(&[products(&whole, &part.values)]) - part.bits;
            conditions.sort_by_cached_key(|condition| (-1e3 * gain(condition)) as i64);
            conditions.truncate(MAX_CONDITIONS);
        }
        conditions
    }

    fn propose_cases(&mut self, site: &Site, conditions: &[&'a Part]) {
        let is_constant = matches!(self.tree[site.at], Node::Number(_));
        if !is_constant && site.position != Position::Summand {
            return;
        }
        if is_constant {
            for cases in &self.extender.categories {
                let arms: Vec<_> =
                    cases.iter().map(|case| products(&site.shift, &case.values)).collect();
                self.propose(Extension::Cases(cases), site, COPY_BITS * cases.len() as f64, &arms);
            }
        }
        let subtree = site.at..self.tree.end(site.at);
        let own: Vec<_> =
            (0..self.free.len()).filter(|&nth| subtree.contains(&self.free[nth])).collect();
        for Part { tree: condition, values: holds, bits } in conditions {
            let rows = rows_on_rarer_side(&site.shift, holds);
            if rows < MIN_ROWS_PER_CONSTANT {
                continue;
            }
            if is_constant {
                self.propose(
                    Extension::Branch(condition),
                    site,
                    *bits,
                    &[products(&site.shift, holds)],
                );
                continue;
            }
            self.propose(
                Extension::Factor(condition),
                site,
                *bits,
                &[products(&site.stretch, holds)],
            );
            if (2..=MAX_COPIED_CONSTANTS).contains(&own.len())
                && rows >= MIN_ROWS_PER_CONSTANT * own.len()
            {
                let copies: Vec<_> =
                    own.iter().map(|&nth| products(&self.jacobian[nth], holds)).collect();
                let bits = bits + COPY_BITS * own.len() as f64;
                self.propose(Extension::Split(condition), site, bits, &copies);
            }
        }
    }

    /// Proposes factors for two conditions at once. What a good curve leaves unexplained seldom
    /// shows in a single condition.
    fn propose_interactions(&mut self, conditions: &[&'a Part]) {
        let whole = self.site(0, Position::Summand);
        for outer in conditions {
            for is_negated in [false, true] {
                let is_inside = |holds: &f64| f64::from((*holds == 0.0) == is_negated);
                let inside: Vec<_> = outer.values.iter().map(is_inside).collect();
                let Some(inner) = self.best_division(&inside, conditions) else { continue };
                let first = products(&whole.stretch, &inside);
                let second = products(&first, &inner.values);
                let extension =
                    Extension::Interaction { outer: &outer.tree, is_negated, inner: &inner.tree };
                self.propose(extension, &whole, outer.bits + inner.bits, &[first, second]);
            }
        }
    }

    /// The condition whose two means explain most of the residuals in the rows that are `inside`.
    fn best_division(&self, inside: &[f64], conditions: &[&'a Part]) -> Option<&'a Part> {
        let residuals = products(&self.weighted_residuals, inside);
        let all_rows = dot(inside, inside);
        let total = dot(&residuals, inside);
        let explained = |condition: &Part| {
            let rows = dot(inside, &condition.values);
            let sum = dot(&residuals, &condition.values);
            finite_or_zero(sum * sum / rows + (total - sum) * (total - sum) / (all_rows - rows))
        };
        let scores = conditions.iter().map(|condition| (explained(condition), *condition));
        scores.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, condition)| condition)
    }

    fn propose_factors(&mut self, site: &Site) {
        let extender = self.extender;
        if site.position == Position::Argument {
            return;
        }
        for x in &extender.bases {
            let direction = || [products(&site.stretch, &x.values)];
            if x.tree[0] == self.tree[site.at] {
                self.propose(Extension::Exponent, site, 0.0, &direction());
            } else if site.position == Position::Summand {
                self.propose(Extension::Power(&x.tree), site, x.bits, &direction());
            }
        }
        if site.position != Position::Summand {
            return;
        }
        for x in &extender.numbers {
            let direction = [products(&site.stretch, &x.values)];
            self.propose(Extension::Exponential(&x.tree), site, x.bits, &direction);
            if extender.repertoire != Repertoire::Corrections {
                self.propose(Extension::Divide(&x.tree), site, x.bits, &direction);
            }
        }
    }

    fn propose_terms(&mut self, site: &Site) {
        let extender = self.extender;
        let is_constant = matches!(self.tree[site.at], Node::Number(_));
        let takes_terms = match site.position {
            Position::Summand | Position::Divisor => true,
            Position::Factor => is_constant,
            Position::Argument => false,
        };
        if !takes_terms {
            return;
        }
        if !is_constant {
            self.propose(Extension::Offset, site, 0.0, std::slice::from_ref(&site.shift));
        }
        for Part { tree, values, bits } in &extender.terms {
            self.propose(Extension::Add(tree), site, *bits, &[products(&site.shift, values)]);
        }
        if site.position == Position::Summand {
            for Part { tree, values, bits } in &extender.bends {
                self.propose(Extension::Bend(tree), site, *bits, &[products(&site.shift, values)]);
            }
        }
    }

    fn propose_caps(&mut self, site: &Site) {
        if self.extender.repertoire == Repertoire::Smooth
            || site.position != Position::Summand
            || matches!(self.tree[site.at], Node::Number(_))
        {
            return;
        }
        let values = self.derivatives.value(site.at).to_vec();
        let used = values.iter().zip(&site.shift).filter(|(_, shift)| **shift != 0.0);
        let used = distinct(used.map(|(value, _)| *value));
        for at in evenly_spaced(used.len(), CAPS + 1).skip(1) {
            let limit = (used[at - 1] + used[at]) / 2.0;
            for op in [Binary::Min, Binary::Max] {
                let cut: Vec<_> =
                    values.iter().map(|value| op.apply(*value, limit) - value).collect();
                self.propose(Extension::Cap(op, limit), site, 0.0, &[products(&site.shift, &cut)]);
            }
        }
    }
}

impl Extension<'_> {
    /// How many of this kind are tuned in a round. Branches and bends have the most variants.
    fn quota(self) -> usize {
        if matches!(self, Self::Branch(_) | Self::Bend(_)) { 2 * PER_KIND } else { PER_KIND }
    }

    /// The extended subtree. Its new constants start where they change next to nothing.
    fn applied_to(self, subtree: &Tree) -> Tree {
        let product = |a: &Tree, b: &Tree| Tree::binary(Binary::Mul, a, b);
        let zero_times = |x: &Tree| product(&Tree::number(0.0), x);
        let one = Tree::number(1.0);
        let nearly_one = Tree::number(NEARLY_ONE);
        let s = if *subtree == one { &nearly_one } else { subtree };
        match self {
            Self::Branch(condition) | Self::Split(condition) => Tree::if_then_else(condition, s, s),
            Self::Cases(cases) => {
                let add_arm = |rest, case: &Part| Tree::if_then_else(&case.tree, s, &rest);
                cases.iter().rev().skip(1).fold(s.clone(), add_arm)
            }
            Self::Factor(condition) => {
                product(s, &Tree::if_then_else(condition, &nearly_one, &one))
            }
            Self::Interaction { outer, is_negated, inner } => {
                let outer = if is_negated { &outer.negated() } else { outer };
                let arm = Tree::if_then_else(inner, &nearly_one, &nearly_one);
                product(s, &Tree::if_then_else(outer, &arm, &one))
            }
            Self::Offset => s.with(Binary::Add, 0.0),
            Self::Add(term) | Self::Bend(term) => Tree::binary(Binary::Add, s, &zero_times(term)),
            Self::Power(x) => product(s, &x.with(Binary::Pow, NEARLY_ZERO)),
            Self::Exponent => s.with(Binary::Pow, NEARLY_ONE),
            Self::Exponential(x) => product(s, &Tree::unary(Unary::Exp, &zero_times(x))),
            Self::Divide(x) => {
                Tree::binary(Binary::Div, s, &Tree::binary(Binary::Add, &one, &zero_times(x)))
            }
            Self::Cap(op, limit) => s.with(op, limit),
        }
    }
}

/// The place and position of each node that may be extended.
fn positions(tree: &Tree) -> Vec<(usize, Position)> {
    use Binary::{Add, Div, Max, Min, Mul, Sub};
    let mut positions = vec![Position::Summand; tree.len()];
    let mut is_in_divisor = vec![false; tree.len()];
    for at in continuous_nodes(tree) {
        for (nth, operand) in tree.operands(at).enumerate() {
            let is_divisor = tree[at] == Node::Binary(Div) && nth == 1;
            is_in_divisor[operand] = is_in_divisor[at] || is_divisor;
            positions[operand] = match tree[at] {
                _ if positions[at] == Position::Argument => Position::Argument,
                _ if is_divisor => Position::Divisor,
                Node::Binary(Mul | Div) => Position::Factor,
                Node::Binary(Add | Sub | Min | Max) | Node::If if is_in_divisor[at] => {
                    Position::Factor
                }
                Node::Binary(Add | Sub | Min | Max) | Node::If => Position::Summand,
                _ => Position::Argument,
            };
        }
    }
    continuous_nodes(tree).map(|at| (at, positions[at])).collect()
}

/// The cases of all features and, unless the curve is to be smooth, thresholds on all numbers.
fn conditions(repertoire: Repertoire, data: &Data) -> Vec<Tree> {
    let mut conditions = Vec::new();
    for (feature, cells) in data.columns.iter().enumerate() {
        let mut cases = cases(feature, data);
        if cases.len() == 2 {
            cases.pop();
        }
        conditions.extend(cases);
        if repertoire != Repertoire::Smooth && data.catalog.features[feature].kind == Kind::Number {
            let above = |limit| Tree::feature(feature).with(Binary::Greater, limit);
            conditions.extend(knots(cells, THRESHOLDS).into_iter().map(above));
        }
    }
    conditions
}

/// Terms that have a kink in `x`.
fn kinks(Part { tree: x, values, .. }: &Part) -> Vec<Tree> {
    let at =
        |knot| [Tree::unary(Unary::Hinge, &x.with(Binary::Sub, knot)), x.with(Binary::Min, knot)];
    knots(values, KINKS).into_iter().flat_map(at).collect()
}

/// Of the rows that a subtree has an effect on, how many are on the rarer side of a condition.
fn rows_on_rarer_side(effects: &[f64], holds: &[f64]) -> usize {
    let mut sides = [0, 0];
    for (effect, holds) in effects.iter().zip(holds) {
        sides[usize::from(*holds != 0.0)] += usize::from(*effect != 0.0);
    }
    sides[0].min(sides[1])
}
