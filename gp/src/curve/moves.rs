//! Ways to extend a curve, ranked by what they promise before any constant is tuned.
//!
//! A new constant lets the curve move in a direction that the derivatives of its nodes give. The part of
//! the residuals that lies in that direction, and in none that it had before, is the promise.

use seffer_model::{Binary, Unary};

use super::autodiff::Derivatives;
use super::noise_model::{Curve, NoiseModel, constants, finite, quantities};
use super::sums::knots;
use crate::data::{Data, distinct, evenly_spaced};
use crate::search::regression::Basis;
use crate::search::terms;
use crate::tree::{Kind, Node, Tree};

const MAX_LABELS: usize = 32;
const CUTS: usize = 11;
/// Only so many conditions are tried inside a curve: those that promise most on the whole of it.
const MAX_GUARDS: usize = 64;
/// A part with more constants than this is not copied for the two sides of a condition.
const MAX_COPIED: usize = 3;
/// The fewest rows that get a constant of their own.
const MIN_SIDE: usize = 2;
/// So many extensions of a kind are tried at a time.
const EACH: usize = 2;
/// Nearly 1, but free to be tuned.
const ABOUT_ONE: f64 = 1.001;

/// A small tree with its values and its length.
struct Part {
    tree: Tree,
    values: Vec<f64>,
    bits: f64,
}

/// Which extensions a curve may get.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    /// All of them.
    Law,
    /// Cases, factors, trends and caps. Many of these stay tame where rows are sparse, while many
    /// terms would cancel each other.
    Cases,
}

/// What curves are built from.
pub(super) struct Parts {
    guards: Vec<Part>,
    numbers: Vec<Part>,
    /// The logarithm of each of `numbers`, unless it is negative somewhere.
    logarithms: Vec<Option<Vec<f64>>>,
    /// Terms without a constant.
    terms: Vec<Part>,
    /// Terms that bend at a constant of their own.
    bends: Vec<Part>,
    style: Style,
}

/// What becomes of a subtree `s`.
#[derive(Clone, Copy)]
enum Move<'a> {
    /// `if guard then s else s`, for a constant.
    Branch(&'a Tree),
    /// The same for a subtree with several constants.
    Split(&'a Tree),
    /// `s * (if guard then c else 1)`
    Factor(&'a Tree),
    /// `s + c`
    Offset,
    /// `s + c * term`
    Add(&'a Tree),
    /// The same for a term that bends.
    Bend(&'a Tree),
    /// `s * x^c`
    Power(&'a Tree),
    /// `s^c`, for a feature.
    Raise,
    /// `s * exp(c * x)`
    Grow(&'a Tree),
    /// `s / (1 + c * x)`, which saturates or has a pole.
    Damp(&'a Tree),
    /// `min(s, c)` or `max(s, c)`
    Cap(Binary, f64),
}

impl Parts {
    pub(super) fn new(scatter: &NoiseModel, start: &Tree, style: Style) -> Self {
        let data = scatter.data;
        let parts = |trees: Vec<Tree>| -> Vec<Part> {
            let part =
                |terms::Term { tree, values }| Part { bits: scatter.length(&tree), tree, values };
            terms::evaluate(trees, data).into_iter().map(part).collect()
        };
        let mut numbers: Vec<_> = start.features().into_iter().map(Tree::feature).collect();
        numbers.extend(terms::relevant(data, 8));
        numbers.retain(|x| {
            x.kind(0, &data.catalog) == Some(Kind::Number) && distinct(data.values(x)).len() > 2
        });
        let numbers = parts(numbers);
        let leading: Vec<_> = numbers.iter().take(4).map(|x| x.tree.clone()).collect();
        let mut plain: Vec<_> = numbers.iter().map(|x| x.tree.clone()).collect();
        plain.extend(terms::products(&leading));
        plain.extend(terms::combinations(&leading, &[Binary::Div]));
        plain.extend(leading.iter().flat_map(terms::growths));
        let logarithm = |x: &Part| {
            let logs = x.values.iter().map(|value| finite(libm::log(*value)));
            x.values.iter().all(|value| *value >= 0.0).then(|| logs.collect())
        };
        Self {
            guards: parts(guards(data)),
            logarithms: numbers.iter().map(logarithm).collect(),
            terms: parts(plain),
            bends: parts(numbers.iter().take(3).flat_map(|x| bends(x, data)).collect()),
            numbers,
            style,
        }
    }

    /// The most promising extensions of each kind, if a bit of length costs `price`.
    pub(super) fn extensions(&self, curve: &Curve, scatter: &NoiseModel, price: f64) -> Vec<Tree> {
        let (tree, data) = (&curve.tree, scatter.data);
        let (derivatives, free) =
            (Derivatives::of(tree, &data.columns, data.rows()), constants(tree));
        let jacobian: Vec<_> =
            free.iter().map(|&at| scatter.jacobian_column(&derivatives, at)).collect();
        let basis = Basis::new(&jacobian, &curve.residuals, &curve.scales());
        let rows = data.rows() as f64 * data.target.independence;
        let promise = |directions: &[Vec<f64>]| {
            -0.5 * rows * libm::log2(1.0 - basis.share_explained(directions).min(0.999))
        };
        let guards = self.telling_guards(
            &times(&scatter.jacobian_column(&derivatives, 0), derivatives.value(0)),
            &promise,
        );
        let mut offers = Vec::new();
        for (at, role) in roles(tree) {
            let sensitivity = scatter.jacobian_column(&derivatives, at);
            let scaled = times(&sensitivity, derivatives.value(at));
            let mut offer = |step, bits: f64, directions: &[Vec<f64>]| {
                offers.push((promise(directions) - price * bits, at, step));
            };
            let is_constant = matches!(tree[at], Node::Number(_));
            let inside = free.iter().zip(&jacobian).filter(|(c, _)| (at..tree.end(at)).contains(c));
            let inside: Vec<_> = inside.map(|(_, sensitivity)| sensitivity).collect();
            for Part { tree: guard, values, bits } in &guards {
                let fewer = smaller_side(&sensitivity, values);
                if fewer < MIN_SIDE {
                    continue;
                } else if is_constant {
                    offer(Move::Branch(guard), *bits, &[times(&sensitivity, values)]);
                } else if role == Role::Term {
                    offer(Move::Factor(guard), *bits, &[times(&scaled, values)]);
                    if (2..=MAX_COPIED).contains(&inside.len()) && fewer >= 2 * inside.len() {
                        let sides: Vec<_> = inside.iter().map(|c| times(c, values)).collect();
                        offer(Move::Split(guard), bits + 15.0 * inside.len() as f64, &sides);
                    }
                }
            }
            if role == Role::Inner {
                continue;
            }
            let known = self.numbers.iter().zip(&self.logarithms);
            for (x, logarithm) in known.filter_map(|(x, log)| Some((x, log.as_ref()?))) {
                if x.tree[0] == tree[at] {
                    offer(Move::Raise, 0.0, &[times(&scaled, logarithm)]);
                } else if role == Role::Term && x.values.iter().all(|value| *value > 0.0) {
                    offer(Move::Power(&x.tree), x.bits, &[times(&scaled, logarithm)]);
                }
            }
            if role != Role::Term && !is_constant {
                continue;
            }
            if role == Role::Term && !is_constant {
                offer(Move::Offset, 0.0, std::slice::from_ref(&sensitivity));
                for (op, limit) in caps(derivatives.value(at), &sensitivity) {
                    let cut =
                        derivatives.value(at).iter().map(|value| op.apply(*value, limit) - value);

                    offer(
                        Move::Cap(op, limit),
                        0.0,
                        &[times(&sensitivity, &cut.collect::<Vec<_>>())],
                    );
                }
            }
            for x in self.numbers.iter().filter(|_| role == Role::Term) {
                let direction = [times(&scaled, &x.values)];
                offer(Move::Grow(&x.tree), x.bits, &direction);
                if self.style == Style::Law {
                    offer(Move::Damp(&x.tree), x.bits, &direction);
                }
            }
            if self.style == Style::Cases {
                continue;
            }
            for term in &self.terms {
                offer(Move::Add(&term.tree), term.bits, &[times(&sensitivity, &term.values)]);
            }
            if role != Role::Term {
                continue;
            }
            for bend in &self.bends {
                offer(Move::Bend(&bend.tree), bend.bits, &[times(&sensitivity, &bend.values)]);
            }
        }
        offers.sort_by(|a, b| (b.0 as f32).total_cmp(&(a.0 as f32)));
        let mut kinds = Vec::new();
        offers.retain(|(_, _, step)| {
            let kind = std::mem::discriminant(step);
            let room =
                if matches!(step, Move::Branch(_) | Move::Bend(_)) { 2 * EACH } else { EACH };
            let has_room = kinds.iter().filter(|taken| **taken == kind).count() < room;
            kinds.extend(has_room.then_some(kind));
            has_room
        });
        offers.iter().map(|(_, at, step)| tree.splice(*at, &step.on(&tree.subtree(*at)))).collect()
    }

    fn telling_guards(&self, whole: &[f64], promise: &dyn Fn(&[Vec<f64>]) -> f64) -> Vec<&Part> {
        let mut guards: Vec<_> = self.guards.iter().collect();
        if guards.len() > MAX_GUARDS {
            let worth = |guard: &Part| promise(&[times(whole, &guard.values)]) - guard.bits;
            guards.sort_by_cached_key(|guard| (-1e3 * worth(guard)) as i64);
            guards.truncate(MAX_GUARDS);
        }
        guards
    }
}

impl Move<'_> {
    /// The extended subtree. Its new constants start where they change next to nothing.
    fn on(self, s: &Tree) -> Tree {
        let product = |a: &Tree, b: &Tree| Tree::binary(Binary::Mul, a, b);
        let (one, faint) = (Tree::number(1.0), |x| product(&Tree::number(0.0), x));
        let freed = if *s == one { &Tree::number(ABOUT_ONE) } else { s };
        match self {
            Self::Branch(guard) | Self::Split(guard) => Tree::if_then_else(guard, freed, freed),
            Self::Factor(guard) => {
                product(s, &Tree::if_then_else(guard, &Tree::number(ABOUT_ONE), &one))
            }
            Self::Offset => s.with(Binary::Add, 0.0),
            Self::Add(term) | Self::Bend(term) => Tree::binary(Binary::Add, freed, &faint(term)),
            Self::Power(x) => product(freed, &x.with(Binary::Pow, 0.0)),
            Self::Raise => s.with(Binary::Pow, ABOUT_ONE),
            Self::Grow(x) => product(freed, &Tree::unary(Unary::Exp, &faint(x))),
            Self::Damp(x) => {
                Tree::binary(Binary::Div, freed, &Tree::binary(Binary::Add, &one, &faint(x)))
            }
            Self::Cap(op, limit) => s.with(op, limit),
        }
    }
}

/// Where a node stands, which decides how it may be extended and still be readable.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// The whole curve, a summand, an arm or a side of a cap.
    Term,
    Factor,
    /// Inside a power, a divisor or a function.
    Inner,
}

fn roles(tree: &Tree) -> Vec<(usize, Role)> {
    let mut roles = vec![Role::Term; tree.len()];
    for at in quantities(tree) {
        for (nth, operand) in tree.operands(at).enumerate() {
            roles[operand] = match (tree[at], nth) {
                _ if roles[at] == Role::Inner => Role::Inner,
                (Node::Binary(Binary::Mul), _) | (Node::Binary(Binary::Div), 0) => Role::Factor,
                (Node::Binary(Binary::Add | Binary::Sub | Binary::Min | Binary::Max), _)
                | (Node::If, _) => Role::Term,
                _ => Role::Inner,
            };
        }
    }
    quantities(tree).map(|at| (at, roles[at])).collect()
}

/// Each flag, each category, and cuts through each number.
fn guards(data: &Data) -> Vec<Tree> {
    let mut guards: Vec<_> = data.features(Kind::Flag).into_iter().map(Tree::feature).collect();
    for feature in data.features(Kind::Category) {
        let labels = distinct(data.columns[feature].iter().copied());
        let count = if labels.len() == 2 { 1 } else { MAX_LABELS };
        let labels =
            labels.into_iter().take(count).map(|label| Node::Category(label as usize).into());
        guards.extend(
            labels.map(|label| Tree::binary(Binary::Equal, &Tree::feature(feature), &label)),
        );
    }
    for x in data.features(Kind::Number).into_iter().map(Tree::feature) {
        guards.extend(knots(&x, CUTS, data).into_iter().map(|cut| x.with(Binary::Greater, cut)));
    }
    guards
}

/// Kinks, saturations, decays, and rises towards the end of the range of `x`.
fn bends(Part { tree: x, values, .. }: &Part, data: &Data) -> Vec<Tree> {
    let mut bends = Vec::new();
    for knot in knots(x, 7, data) {
        bends.push(Tree::unary(Unary::Hinge, &x.with(Binary::Sub, knot)));
        bends.push(x.with(Binary::Min, knot));
    }
    let (low, high) = values.iter().fold((f64::MAX, f64::MIN), |(a, b), x| (a.min(*x), b.max(*x)));
    let exponential =
        |rate| Tree::unary(Unary::Exp, &Tree::binary(Binary::Mul, &Tree::number(rate), x));
    if low >= 0.0 {
        for knot in knots(x, 3, data).into_iter().filter(|knot| *knot > 0.0) {
            bends.push(Tree::binary(Binary::Div, x, &x.with(Binary::Add, knot * ABOUT_ONE)));
            bends.push(exponential(-ABOUT_ONE / knot));
        }
    }
    bends.push(exponential(4.0 / (high - low)));
    let room = Tree::binary(Binary::Sub, &Tree::number(high + 0.1 * (high - low)), x);
    bends.push(Tree::binary(Binary::Div, &Tree::number(1.0), &room));
    bends
}

/// Limits among the `values` of the rows that a subtree has a `sensitivity` on.
fn caps(values: &[f64], sensitivity: &[f64]) -> Vec<(Binary, f64)> {
    let used =
        distinct(values.iter().zip(sensitivity).filter(|(_, p)| **p != 0.0).map(|(v, _)| *v));
    let limits = evenly_spaced(used.len(), 8).skip(1).map(|at| (used[at - 1] + used[at]) / 2.0);
    limits.flat_map(|limit| [(Binary::Min, limit), (Binary::Max, limit)]).collect()
}

/// Of the rows with a `sensitivity`, how many are on the rarer side of a guard.
fn smaller_side(sensitivity: &[f64], holds: &[f64]) -> usize {
    let mut sides = [0, 0];
    for (sensitivity, holds) in sensitivity.iter().zip(holds) {
        sides[usize::from(*holds != 0.0)] += usize::from(*sensitivity != 0.0);
    }
    sides[0].min(sides[1])
}

fn times(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| finite(a * b)).collect()
}
