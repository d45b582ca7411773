//! Finds the single conditions that best separate the flags of some rows, as a decision tree finds
//! its splits: by the entropy that is left, plus the bits of the condition.

use seffer_model::Binary;

use crate::data::{Counts, Data, distinct, log2};
use crate::number;
use crate::search::enumerate::{Production, enumerate};
use crate::search::{Depth, linear};
use crate::tree::{Kind, Node, Tree};

/// At most this many values of a category are tested for.
const MAX_CATEGORIES: usize = 128;
/// This many rows of either flag tell which equalities are worth a test.
const PROBE_ROWS: usize = 32;
/// The greatest weight of a number in a sum with another, as in `a + 4 * b > 140`.
const MAX_WEIGHT: i32 = 10;
const GRAMMAR: &[Production] = &[
    Production::Binary(Binary::Add),
    Production::Binary(Binary::Sub),
    Production::Binary(Binary::Mul),
];

/// The conditions that one table offers.
pub(super) struct Conditions<'a> {
    data: &'a Data,
    depth: Depth,
    numbers: Vec<SortedNumber>,
    tests: Vec<Test>,
    /// `n * log2(n)` for each count of rows.
    entropies: Vec<f64>,
}

/// A condition without a threshold.
struct Test {
    tree: Tree,
    bits: f64,
    holds: Vec<bool>,
}

struct SortedNumber {
    tree: Tree,
    /// The bits of comparing it with a typical threshold.
    bits: f64,
    /// Each value with its row, ascending.
    rows: Vec<(f64, usize)>,
}

/// The cheapest conditions so far for one set of rows.
struct Ranking<'a> {
    conditions: &'a Conditions<'a>,
    is_included: &'a [bool],
    rows: Vec<usize>,
    flags: Vec<usize>,
    counts: Counts,
    /// Each with its cost, ascending.
    best: Vec<(f64, Tree)>,
    limit: usize,
}

impl<'a> Conditions<'a> {
    /// The tests of `data`, and thresholds on `numbers`.
    pub(super) fn new(numbers: &[Tree], data: &'a Data, depth: Depth) -> Self {
        let mut trees = cases(data);
        trees.extend(numbers.iter().flat_map(|number| equalities(number, data)));
        trees.extend(equal_features(data));
        let test = |tree: Tree| {
            let holds = data.values(&tree).iter().map(|value| *value != 0.0).collect();
            Test { bits: tree.bits(&data.catalog), tree, holds }
        };
        Self {
            data,
            depth,
            numbers: numbers.iter().map(|tree| SortedNumber::new(tree.clone(), data)).collect(),
            tests: trees.into_iter().map(test).collect(),
            entropies: (0..=data.rows()).map(|n| n as f64 * log2(n.max(1))).collect(),
        }
    }

    /// The `limit` best conditions for the included rows, no two on the same number.
    pub(super) fn best(&self, is_included: &[bool], limit: usize) -> Vec<Tree> {
        let flags: Vec<usize> = self.data.target.values.iter().map(|flag| *flag as usize).collect();
        let rows: Vec<usize> = (0..flags.len()).filter(|&row| is_included[row]).collect();
        let mut counts = Counts::default();
        for &row in &rows {
            counts.0[flags[row]] += 1;
        }
        if counts.0.contains(&0) {
            return Vec::new();
        }
        let best = Vec::new();
        let mut ranking =
            Ranking { conditions: self, is_included, rows, flags, counts, best, limit };
        for Test { tree, bits, holds } in &self.tests {
            ranking.offer(ranking.count(|row| holds[row]), *bits, || tree.clone());
        }
        let mut by_misfit: Vec<(f64, &Tree)> = self
            .numbers
            .iter()
            .map(|number| (ranking.offer_threshold(number), &number.tree))
            .collect();
        by_misfit.sort_by(|a, b| a.0.total_cmp(&b.0));
        let telling: Vec<Tree> = by_misfit.into_iter().map(|(_, tree)| tree.clone()).collect();
        ranking.offer_comparisons(&telling);
        if ranking.rows.len() == self.data.rows() || self.depth == Depth::Deep {
            ranking.offer_compounds(&telling[..telling.len().min(self.depth.pick(3, 4))]);
        }
        ranking.best.into_iter().map(|(_, tree)| tree).collect()
    }
}

/// Each flag, and a test for each value of each category.
pub(crate) fn cases(data: &Data) -> Vec<Tree> {
    let mut trees: Vec<Tree> = data.features(Kind::Flag).into_iter().map(Tree::feature).collect();
    for feature in data.features(Kind::Category) {
        // An aggregate of no elements has a negative number, and no name.
        let named = data.columns[feature].iter().copied().filter(|cell| *cell >= 0.0);
        for category in distinct(named).iter().take(MAX_CATEGORIES) {
            let name = Node::Category(*category as usize).into();
            trees.push(Tree::binary(Binary::Equal, &Tree::feature(feature), &name));
        }
    }
    trees
}

/// The first rows with `flag`.
fn probe_rows(flag: f64, data: &Data) -> impl Iterator<Item = usize> {
    (0..data.rows()).filter(move |&row| data.target.values[row] == flag).take(PROBE_ROWS)
}

/// `number == c` for the values that are typical of one flag, and `number % m == r` where all
/// values of one flag leave the same remainder.
fn equalities(number: &Tree, data: &Data) -> Vec<Tree> {
    let values = data.values(number);
    let mut trees = Vec::new();
    for flag in [0.0, 1.0] {
        let mut cells: Vec<f64> = probe_rows(flag, data).map(|row| values[row]).collect();
        cells.sort_unstable_by(f64::total_cmp);
        for run in cells.chunk_by(|a, b| a == b).filter(|run| run.len() > 1.max(cells.len() / 4)) {
            trees.push(number.with(Binary::Equal, run[0]));
        }
        let modulus = cells.iter().fold(0.0, |modulus, cell| number::gcd(modulus, cell - cells[0]));
        if modulus <= 1.0 || !cells.iter().all(|cell| number::is_whole(*cell)) {
            continue;
        }
        // Any two numbers leave the same remainder by their difference.
        let remainder = cells[0].rem_euclid(modulus);
        if remainder == 0.0 || distinct(cells).len() > 2 {
            trees.push(number.with(Binary::Mod, modulus).with(Binary::Equal, remainder));
        }
    }
    trees
}

/// `a == b` for the features that agree in most of the first rows with one of the flags.
fn equal_features(data: &Data) -> Vec<Tree> {
    let probes = [0.0, 1.0].map(|flag| probe_rows(flag, data).take(8).collect::<Vec<usize>>());
    let kind = |feature: usize| data.catalog.features[feature].kind.general();
    let mut trees = Vec::new();
    for (b, right) in data.columns.iter().enumerate().filter(|(b, _)| kind(*b) != Kind::Flag) {
        for (a, left) in data.columns[..b].iter().enumerate().filter(|(a, _)| kind(*a) == kind(b)) {
            let mostly_agree = |rows: &Vec<usize>| {
                2 * rows.iter().filter(|&&row| left[row] == right[row]).count() > rows.len()
            };
            if probes.iter().any(mostly_agree) {
                trees.push(Tree::binary(Binary::Equal, &Tree::feature(a), &Tree::feature(b)));
            }
        }
    }
    trees
}

impl SortedNumber {
    fn new(tree: Tree, data: &Data) -> Self {
        let mut rows: Vec<(f64, usize)> = data.values(&tree).into_iter().zip(0..).collect();
        rows.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        Self { bits: tree.with(Binary::Greater, 55.0).bits(&data.catalog), tree, rows }
    }
}

impl Ranking<'_> {
    /// The flags of the rows in which a condition `holds`.
    fn count(&self, holds: impl Fn(usize) -> bool) -> Counts {
        let mut all = 0;
        let mut set = 0;
        for &row in &self.rows {
            let holds = usize::from(holds(row));
            all += holds;
            set += holds & self.flags[row];
        }
        Counts([all - set, set])
    }

    /// The bits that are left in the flags once a condition is known that holds for these.
    fn misfit(&self, Counts([no, yes]): Counts) -> f64 {
        let table = &self.conditions.entropies;
        let entropy = |no: usize, yes: usize| table[no + yes] - table[no] - table[yes];
        let Counts([all_no, all_yes]) = self.counts;
        let bits = entropy(no, yes) + entropy(all_no - no, all_yes - yes);
        bits * self.conditions.data.target.independence
    }

    /// Whether no condition of at least so many bits could be among the best.
    fn is_out_of_reach(&self, bits: f64) -> bool {
        self.best.get(self.limit - 1).is_some_and(|(cost, _)| *cost <= bits)
    }

    /// Ranks a condition that holds for the flags `inside`, or its negation. Returns its misfit.
    fn offer(&mut self, inside: Counts, bits: f64, tree: impl FnOnce() -> Tree) -> f64 {
        let misfit = self.misfit(inside);
        let place = self.best.partition_point(|(cost, _)| *cost <= misfit + bits);
        if place < self.limit && (1..self.counts.total()).contains(&inside.total()) {
            let is_backwards = inside.0[1] * self.counts.0[0] < inside.0[0] * self.counts.0[1];
            let tree = if is_backwards { tree().negated() } else { tree() };
            self.best.insert(place, (misfit + bits, tree));
            self.best.truncate(self.limit);
        }
        misfit
    }

    /// Offers the best threshold on a number, and returns its misfit.
    fn offer_threshold(&mut self, number: &SortedNumber) -> f64 {
        let mut above = self.counts;
        let mut previous = f64::INFINITY;
        let mut least = f64::INFINITY;
        let mut best = (above, 0.0, 0.0);
        for &(value, row) in number.rows.iter().filter(|(_, row)| self.is_included[*row]) {
            if value > previous && self.misfit(above) < least {
                least = self.misfit(above);
                best = (above, previous, value);
            }
            above.0[self.flags[row]] -= 1;
            previous = value;
        }
        let (above, low, high) = best;
        let tree = || number.tree.with(Binary::Greater, number::simplest(low, high));
        let is_sign = low < 0.0 && high > 0.0;
        let bits = if is_sign { tree().bits(&self.conditions.data.catalog) } else { number.bits };
        self.offer(above, bits, tree)
    }

    /// Offers `left > right` and `left < right`.
    fn offer_comparison(&mut self, left: (&Tree, &[f64]), right: (&Tree, &[f64])) {
        let catalog = &self.conditions.data.catalog;
        let bits = Tree::binary(Binary::Greater, left.0, right.0).bits(catalog);
        if self.is_out_of_reach(bits) {
            return;
        }
        let tree = |op: Binary| move || Tree::binary(op, left.0, right.0);
        self.offer(self.count(|row| left.1[row] > right.1[row]), bits, tree(Binary::Greater));
        self.offer(self.count(|row| left.1[row] < right.1[row]), bits, tree(Binary::Less));
    }

    /// Compares the most telling features with all others.
    fn offer_comparisons(&mut self, telling: &[Tree]) {
        let Conditions { data, depth, .. } = *self.conditions;
        let features: Vec<(usize, &Tree)> =
            telling.iter().filter_map(|tree| Some((tree.as_feature()?, tree))).collect();
        for (nth, &a) in features.iter().enumerate().take(depth.pick(3, 16)) {
            for &b in &features[nth + 1..] {
                let (a, b) = if a.0 < b.0 { (a, b) } else { (b, a) };
                self.offer_comparison((a.1, &data.columns[a.0]), (b.1, &data.columns[b.0]));
            }
        }
    }

    /// Offers thresholds on sums, differences and products of the `telling` numbers, and compares
    /// those with each of the numbers.
    fn offer_compounds(&mut self, telling: &[Tree]) {
        const SHORTEST: f64 = 14.0;
        let Conditions { data, depth, .. } = *self.conditions;
        if telling.len() < 2 || self.best.first().is_some_and(|(cost, _)| *cost <= SHORTEST) {
            return;
        }
        let mut leaves = telling.to_vec();
        leaves.sort_by_key(Tree::features);
        let n = leaves.len();
        let terms = enumerate(leaves, GRAMMAR, 2 * n * n, data);
        let (leaves, compounds) =
            terms.split_at(terms.partition_point(|term| telling.contains(&term.tree)));
        for compound in compounds {
            for leaf in leaves {
                self.offer_comparison(
                    (&compound.tree, &compound.values),
                    (&leaf.tree, &leaf.values),
                );
            }
            // A threshold on `b - a` is one on `a - b`.
            if compound.tree[0] != Node::Binary(Binary::Sub) || compound.tree.features().is_sorted()
            {
                self.offer_threshold(&SortedNumber::new(compound.tree.clone(), data));
            }
        }
        if depth == Depth::Deep && self.rows.len() == data.rows() {
            for weight in (2..=MAX_WEIGHT).flat_map(|weight| [weight, -weight]).map(f64::from) {
                for [a, b] in [[0, 1], [1, 0]] {
                    let sum = linear::sum(&[(1.0, &telling[a]), (weight, &telling[b])], 0.0);
                    self.offer_threshold(&SortedNumber::new(sum, data));
                }
            }
        }
    }
}
