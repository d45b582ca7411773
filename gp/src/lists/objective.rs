//! The ways in which an aggregate could improve a formula, each with an estimate of the bits saved.
//!
//! ```text
//! formula         users + (if express then 7 else 0)
//! regression      users + (if express then 7 else 0) + c * ?      over all rows, or the missed ones
//! split           if ? > c then …                                 tells hits from misses, or mends a guard
//! order           f(?)                                            for any rising or falling f
//! substitution    users + (if express then ? else 0)
//! ```

use seffer_model::Binary;

use crate::data::{Data, log2};
use crate::number;
use crate::regression::Basis;
use crate::search::{Goal, guard_parts, relevant};
use crate::tree::{Evaluator, Kind, Node, Tree};

/// A regression allows for this many of the table's own features.
const COVARIATES: usize = 6;
/// An objective needs this many rows.
const MIN_ROWS: usize = 4;

pub(super) enum Objective {
    /// What `slopes * aggregate` explains of a response, beyond some covariates.
    Regression { basis: Basis, slopes: Vec<f64>, rows: f64 },
    /// How well one threshold separates the flags of these rows.
    Split(Vec<(usize, bool)>),
    /// In how many rows the target rises or falls with the aggregate, whatever the function.
    Order,
    /// The errors of a tree that reads the aggregate as the feature after the last one of `data`.
    Substitution { tree: Tree, kind: Kind, columns: Vec<Vec<f64>>, before: f64 },
}

impl Objective {
    /// The objectives that need no formula.
    pub(super) fn at_root(data: &Data) -> Vec<Self> {
        let target = &data.target;
        if target.kind == Kind::Flag {
            return Self::split(&target.values).into_iter().collect();
        }
        let mut all = Vec::new();
        if target.kind == Kind::Number {
            all.extend(Self::regression(&target.values, vec![1.0; data.rows()], Vec::new(), data));
        }
        if target.kind == Kind::Number && data.catalog.has_discrete_target {
            all.push(Self::Order);
        }
        if !target.measured {
            all.extend(Self::substitution(&Goal::of(data).constant(), 0, data));
        }
        all
    }

    /// A further summand, and a factor, for a `tree` that comes close.
    pub(super) fn beside_curve(tree: &Tree, data: &Data) -> Vec<Self> {
        let values = data.values(tree);
        let mut covariates: Vec<Vec<f64>> =
            tree.features().into_iter().map(|at| data.columns[at].clone()).collect();
        covariates.push(values.clone());
        let regression =
            |slopes| Self::regression(&data.target.values, slopes, covariates.clone(), data);
        [vec![1.0; data.rows()], values].into_iter().filter_map(regression).collect()
    }

    /// A value for the rows that `tree` misses, and a guard for them.
    pub(super) fn beside_rule(tree: &Tree, data: &Data) -> Vec<Self> {
        let is_missed: Vec<f64> = data.hits(tree).iter().map(|hit| f64::from(!hit)).collect();
        let mut all: Vec<Self> = Self::split(&is_missed).into_iter().collect();
        if !all.is_empty() && data.target.kind == Kind::Number {
            let response: Vec<f64> =
                is_missed.iter().zip(&data.target.values).map(|(missed, y)| y / missed).collect();
            all.extend(Self::regression(&response, vec![1.0; data.rows()], Vec::new(), data));
        }
        all
    }

    /// Another condition for each part of each guard of `tree`, and one more for each guard.
    pub(super) fn in_guards(tree: &Tree, data: &Data) -> Vec<Self> {
        let goal = Goal::of(data);
        let inside = |tree: &Tree, at: usize| Self::split(&goal.inside(tree, at)?.middles());
        let root = (data.target.kind == Kind::Flag).then_some(0);
        let mut all = Vec::new();
        for at in (1..tree.len()).filter(|at| tree[at - 1] == Node::If).chain(root) {
            let guard = tree.subtree(at);
            all.extend(guard_parts(&guard).into_iter().filter_map(|part| inside(tree, at + part)));
            for op in [Binary::And, Binary::Or] {
                let longer = Tree::binary(op, &Node::Bool(true).into(), &guard);
                all.extend(inside(&tree.splice(at, &longer), at + 1));
            }
        }
        all
    }

    /// Another value for `feature`, with the constants around it free to adapt.
    pub(super) fn in_place_of(feature: usize, tree: &Tree, data: &Data) -> Option<Self> {
        let cells = &data.columns[feature];
        let with = |replacement: &Tree| data.values(&tree.with_feature(feature, replacement));
        let (step, [low, high]) = match data.catalog.features[feature].kind {
            _ if data.target.kind != Kind::Number => return None,
            Kind::Flag => (1.0, [false, true].map(|holds| with(&Node::Bool(holds).into()))),
            Kind::Number => {
                // A step of this size reaches across roundings.
                let step = cells.iter().map(|cell| cell.abs()).sum::<f64>() / cells.len() as f64;
                (step, [0.0, step].map(|by| with(&Tree::feature(feature).with(Binary::Add, by))))
            }
            _ => return None,
        };
        let slopes: Vec<f64> =
            high.iter().zip(low).map(|(high, low)| (high - low) / step).collect();
        let rest = data
            .values(tree)
            .into_iter()
            .zip(&slopes)
            .zip(cells)
            .map(|((y, slope), x)| y - slope * x);
        let others = tree.features().into_iter().filter(|other| *other != feature);
        let covariates =
            others.map(|other| data.columns[other].clone()).chain([rest.collect()]).collect();
        Self::regression(&data.target.values, slopes, covariates, data)
    }

    /// An aggregate in place of the subtree at `at`.
    pub(super) fn substitution(tree: &Tree, at: usize, data: &Data) -> Option<Self> {
        let kind = tree.kind(at, &data.catalog)?.general();
        let before = error_bits(&data.values(tree), data);
        let hole = Tree::feature(data.columns.len());
        let tree = match tree[at] {
            Node::Feature(feature) => tree.with_feature(feature, &hole),
            _ => tree.splice(at, &hole),
        };
        let mut columns = vec![Vec::new(); data.columns.len() + 1];
        for feature in tree.features().into_iter().filter(|feature| *feature < data.columns.len()) {
            columns[feature].clone_from(&data.columns[feature]);
        }
        Some(Self::Substitution { tree, kind, columns, before })
    }

    /// Rows in which the `response` is not finite are left out.
    fn regression(
        response: &[f64],
        slopes: Vec<f64>,
        mut covariates: Vec<Vec<f64>>,
        data: &Data,
    ) -> Option<Self> {
        let finite: Vec<f64> = response.iter().map(|y| y.abs()).filter(|y| y.is_finite()).collect();
        if finite.len() < MIN_ROWS
            || !covariates.iter().flatten().chain(&slopes).all(|x| x.is_finite())
        {
            return None;
        }
        // Values far above the median would otherwise decide alone.
        let typical =
            number::median(&finite) + 0.2 * finite.iter().sum::<f64>() / finite.len() as f64;
        let scale = |y: &f64| if y.is_finite() { 1.0 / y.abs().max(typical) } else { 0.0 };
        let scales: Vec<f64> = response.iter().map(scale).collect();
        let response: Vec<f64> =
            response.iter().map(|y| if y.is_finite() { *y } else { 0.0 }).collect();
        let own =
            relevant(data, &response, usize::MAX).into_iter().filter_map(|tree| tree.as_feature());
        let own =
            own.filter(|&feature| !data.catalog.features[feature].is_constructed).take(COVARIATES);
        covariates.extend(own.map(|feature| data.columns[feature].clone()));
        covariates.extend([vec![1.0; data.rows()], slopes.clone()]);
        let rows = finite.len().saturating_sub(covariates.len()) as f64;
        Some(Self::Regression { basis: Basis::new(&covariates, &response, &scales), slopes, rows })
    }

    /// Rows whose flag is not finite are left out.
    fn split(flags: &[f64]) -> Option<Self> {
        let rows = flags.iter().enumerate().filter(|(_, flag)| flag.is_finite());
        let rows: Vec<(usize, bool)> = rows.map(|(row, flag)| (row, *flag != 0.0)).collect();
        let set = rows.iter().filter(|(_, flag)| *flag).count();
        (rows.len() >= MIN_ROWS && set > 0 && set < rows.len()).then_some(Self::Split(rows))
    }

    /// The bits that an aggregate of a `kind` with these `values` would save in the rows of `data`.
    pub(super) fn gain(
        &mut self,
        values: &[f64],
        kind: Kind,
        data: &Data,
        evaluator: &mut Evaluator,
    ) -> f64 {
        let is_quantity = matches!(kind, Kind::Number | Kind::Flag);
        let gain = match self {
            Self::Regression { basis, slopes, rows } if is_quantity => {
                let column =
                    values.iter().zip(slopes).map(|(value, slope)| value * *slope).collect();
                -0.5 * *rows * libm::log2((1.0 - basis.share_explained(&[column])).max(1e-12))
            }
            Self::Order if kind == Kind::Number => order_gain(values, data),
            Self::Split(rows) if is_quantity => split_gain(rows, values, kind),
            Self::Substitution { tree, kind: wanted, columns, before }
                if kind.general() == *wanted =>
            {
                let last = columns.last_mut().expect("the aggregate has a column");
                last.clear();
                last.extend_from_slice(values);
                *before - error_bits(evaluator.run(tree, columns, data.rows()), data)
            }
            _ => f64::NEG_INFINITY,
        };
        if gain.is_nan() { f64::NEG_INFINITY } else { gain * data.target.independence }
    }
}

/// About the bits of the errors. Unlike a score, this rewards both hits and near misses.
fn error_bits(values: &[f64], data: &Data) -> f64 {
    let bits = |error: u8| if error == 0 { 0 } else { 2 + 2 * u32::from(error) };
    f64::from(data.target.errors(values).into_iter().map(bits).sum::<u32>())
}

/// The bits that a monotone function of `values` saves, if it gives as many rows as it can.
fn order_gain(values: &[f64], data: &Data) -> f64 {
    let classes = &data.target.classes;
    let mut sorted: Vec<(f64, isize)> =
        values.iter().zip(classes).map(|(x, y)| (*x, *y as isize)).collect();
    let mut longest = 0;
    for _ in 0..2 {
        // Among equal values the targets descend, so that only one of them can be in a sequence.
        sorted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(&a.1)));
        // The least end of a non-decreasing subsequence of each length.
        let mut ends: Vec<isize> = Vec::new();
        for (_, y) in &mut sorted {
            match ends.partition_point(|end| *end <= *y) {
                at if at == ends.len() => ends.push(*y),
                at => ends[at] = *y,
            }
            *y = -*y;
        }
        longest = longest.max(ends.len());
    }
    let misses = values.len() - longest;
    // Chance alone puts many rows in order, so only a nearly monotone function counts.
    let row_bits = log2(data.target.literals.len());
    (values.len() as f64 / 4.0 - misses as f64) * (row_bits + 4.0)
}

/// The entropy that the best threshold on `values` takes out of the flags, less that threshold's bits.
fn split_gain(rows: &[(usize, bool)], values: &[f64], kind: Kind) -> f64 {
    let entropy = |all: usize, set: usize| {
        let term = |count: usize| count as f64 * log2(count.max(1));
        term(all) - term(set) - term(all - set)
    };
    let mut sorted: Vec<(f64, bool)> =
        rows.iter().map(|&(row, flag)| (values[row], flag)).collect();
    sorted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let all_set = rows.iter().filter(|(_, flag)| *flag).count();
    let unsplit = entropy(rows.len(), all_set);
    let mut least = unsplit;
    let mut thresholds = 0;
    let mut set = 0;
    for (at, &[(below, flag), (above, _)]) in sorted.array_windows().enumerate() {
        set += usize::from(flag);
        if below < above {
            thresholds += 1;
            least = least.min(entropy(at + 1, set) + entropy(rows.len() - at - 1, all_set - set));
        }
    }
    unsplit - least - if kind == Kind::Flag { 0.0 } else { 0.5 + log2(thresholds.max(1)) }
}
