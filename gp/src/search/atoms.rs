//! Finds the single conditions that best fill a hole in a guard.

use seffer_model::Binary;

use super::{Depth, linear, terms};
use crate::data::{Counts, Data, distinct};
use crate::number;
use crate::tree::{Kind, Node, Tree};

/// Features with more different values than this are not compared for equality with a constant.
const MAX_CASES: usize = 32;
/// Of one number in a sum with another, as in `a + 2 * b > 140`.
const WEIGHTS: [f64; 8] = [2.0, 3.0, 4.0, 5.0, 8.0, 10.0, -2.0, -3.0];

/// What is shared by all holes of one search.
pub(super) struct Atoms<'a> {
    data: &'a Data,
    depth: Depth,
    numbers: Vec<Sorted>,
    /// Flags, and equalities with constants and between features.
    tests: Vec<(Tree, f64, Vec<bool>)>,
    /// `n * log2(n)` for each count of rows.
    entropies: Vec<f64>,
}

/// The rows in the order of some number.
struct Sorted {
    tree: Tree,
    bits: f64,
    rows: Vec<(f64, usize)>,
}

/// The cheapest conditions so far for one hole.
struct Scan<'a> {
    atoms: &'a Atoms<'a>,
    decides: &'a [bool],
    rows: Vec<usize>,
    flags: Vec<usize>,
    open: Counts,
    found: Vec<(f64, Tree)>,
    limit: usize,
}

impl<'a> Atoms<'a> {
    pub(super) fn new(data: &'a Data, depth: Depth) -> Self {
        let numbers: Vec<_> =
            terms::plain(data).into_iter().map(|x| Sorted::new(x, data)).collect();
        let test = |tree: Tree| {
            let holds: Vec<_> = data.values(&tree).iter().map(|value| *value != 0.0).collect();
            let bits = tree.bits(&data.catalog);
            (holds.contains(&true) && holds.contains(&false)).then_some((tree, bits, holds))
        };
        let flags = data.features(Kind::Flag).into_iter().map(Tree::feature);
        let tests = flags
            .chain(cases(data))
            .chain(equalities(data))
            .chain(multiples(data))
            .filter_map(test)
            .collect();
        let entropies = (0..=data.rows()).map(|n| n as f64 * libm::log2(n.max(1) as f64)).collect();
        Self { data, depth, numbers, tests, entropies }
    }

    /// The `limit` best conditions for the rows that a hole decides, no two on the same number.
    pub(super) fn best(&self, decides: &[bool], limit: usize) -> Vec<Tree> {
        let flags: Vec<_> = self.data.target.values.iter().map(|flag| *flag as usize).collect();
        let rows: Vec<_> = (0..flags.len()).filter(|&row| decides[row]).collect();
        let mut open = Counts::default();
        rows.iter().for_each(|&row| open.0[flags[row]] += 1);
        if open.0.contains(&0) {
            return Vec::new();
        }
        let mut scan = Scan { atoms: self, decides, rows, flags, open, found: Vec::new(), limit };
        for (tree, bits, holds) in &self.tests {
            scan.offer(scan.count(|row| holds[row]), *bits, || tree.clone());
        }
        let mut leads: Vec<_> =
            self.numbers.iter().map(|x| (scan.thresholds(x), &x.tree)).collect();
        leads.sort_by(|a, b| a.0.total_cmp(&b.0));
        let leads: Vec<_> = leads.into_iter().map(|(_, tree)| tree.clone()).collect();
        scan.relations(&leads);
        scan.found.into_iter().map(|(_, tree)| tree).collect()
    }
}

/// `feature == constant` for categories, and for numbers with few values.
fn cases(data: &Data) -> Vec<Tree> {
    let mut trees = Vec::new();
    for feature in data.features(Kind::Category) {
        let labels =
            distinct(data.columns[feature].iter().copied()).into_iter().take(4 * MAX_CASES);
        let is = |label| Tree::binary(Binary::Equal, &Tree::feature(feature), &Tree::from(label));
        trees.extend(labels.map(|label| is(Node::Category(label as usize))));
    }
    let flags = &data.target.values;
    for feature in data.features(Kind::Number) {
        // Equality can only matter for a value that is typical of the rows with one of the flags.
        for flag in [0.0, 1.0] {
            let rows = data.columns[feature].iter().zip(flags).filter(|(_, other)| **other == flag);
            let mut cells: Vec<_> = rows.map(|(cell, _)| *cell).take(MAX_CASES).collect();
            cells.sort_unstable_by(f64::total_cmp);
            let runs =
                cells.chunk_by(|a, b| a == b).filter(|run| run.len() > 1.max(cells.len() / 4));
            trees.extend(runs.map(|run| Tree::feature(feature).with(Binary::Equal, run[0])));
        }
    }
    trees
}

/// `feature % k == 0`, where all of the first rows with one of the flags have a common divisor.
fn multiples(data: &Data) -> Vec<Tree> {
    let features = data.features(Kind::Number).into_iter().filter(|_| data.catalog.programmed);
    let multiple = |(feature, flag): (usize, f64)| {
        let rows = data.columns[feature].iter().zip(&data.target.values);
        let cells = distinct(
            rows.filter(|(_, other)| **other == flag).map(|(cell, _)| *cell).take(MAX_CASES),
        );
        let divisor = cells.iter().fold(0.0, |divisor, cell| number::gcd(divisor, *cell));
        let remainder = || Tree::feature(feature).with(Binary::Mod, divisor);
        (divisor > 1.0 && cells.len() > 1).then(|| remainder().with(Binary::Equal, 0.0))
    };
    features.flat_map(|feature| [(feature, 0.0), (feature, 1.0)]).filter_map(multiple).collect()
}

/// `a == b` for the features that agree on most of the first rows with one of the flags.
fn equalities(data: &Data) -> Vec<Tree> {
    let probes = [0.0, 1.0].map(|flag| {
        (0..data.rows()).filter(|&row| data.target.values[row] == flag).take(8).collect::<Vec<_>>()
    });
    let kind = |feature: usize| data.catalog.features[feature].kind.general();
    let mut trees = Vec::new();
    for (b, right) in data.columns.iter().enumerate() {
        for (a, left) in data.columns[..b].iter().enumerate().filter(|(a, _)| kind(*a) == kind(b)) {
            let agree = |rows: &Vec<usize>| {
                2 * rows.iter().filter(|&&row| left[row] == right[row]).count() > rows.len()
            };
            if kind(a) != Kind::Flag && probes.iter().any(agree) {
                trees.push(Tree::binary(Binary::Equal, &Tree::feature(a), &Tree::feature(b)));
            }
        }
    }
    trees
}

impl Sorted {
    fn new(tree: Tree, data: &Data) -> Self {
        let mut rows: Vec<_> = data.values(&tree).into_iter().zip(0..).collect();
        rows.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        Self { bits: tree.with(Binary::Greater, 55.0).bits(&data.catalog), tree, rows }
    }
}

impl Scan<'_> {
    fn count(&self, holds: impl Fn(usize) -> bool) -> Counts {
        let (mut all, mut yes) = (0, 0);
        for &row in &self.rows {
            let holds = usize::from(holds(row));
            all += holds;
            yes += holds & self.flags[row];
        }
        Counts([all - yes, yes])
    }

    /// The bits left in the flags if a condition holds on `inside`, and whether to negate it.
    fn misfit(&self, Counts([no, yes]): Counts) -> (f64, bool) {
        let table = &self.atoms.entropies;
        let entropy = |no: usize, yes: usize| table[no + yes] - table[no] - table[yes];
        let Counts([all_no, all_yes]) = self.open;
        let bits = entropy(no, yes) + entropy(all_no - no, all_yes - yes);
        (bits * self.atoms.data.target.independence, yes * all_no < no * all_yes)
    }

    fn offer(&mut self, inside: Counts, bits: f64, tree: impl FnOnce() -> Tree) -> f64 {
        let (misfit, negate) = self.misfit(inside);
        let place = self.found.partition_point(|(cost, _)| *cost <= misfit + bits);
        if place < self.limit && (1..self.open.total()).contains(&inside.total()) {
            let tree = if negate { tree().negated() } else { tree() };
            self.found.insert(place, (misfit + bits, tree));
            self.found.truncate(self.limit);
        }
        misfit
    }

    /// Offers the best threshold on a number, and returns its misfit.
    fn thresholds(&mut self, number: &Sorted) -> f64 {
        let (mut above, mut last) = (self.open, f64::INFINITY);
        let mut best = (f64::INFINITY, above, 0.0, 0.0);
        for &(value, row) in number.rows.iter().filter(|(_, row)| self.decides[*row]) {
            if value > last {
                let misfit = self.misfit(above).0;
                if misfit < best.0 {
                    best = (misfit, above, last, value);
                }
            }
            above.0[self.flags[row]] -= 1;
            last = value;
        }
        let (_, above, low, high) = best;
        let tree = || number.tree.with(Binary::Greater, number::simplest(low, high));
        self.offer(above, number.bits, tree)
    }

    /// Compares the most telling numbers with all others, and thresholds their combinations.
    fn relations(&mut self, leads: &[Tree]) {
        let Atoms { data, depth, .. } = *self.atoms;
        let feature = |tree: &Tree| {
            if let [Node::Feature(feature)] = tree[..] { Some(feature) } else { None }
        };
        let features: Vec<_> = leads.iter().filter_map(feature).collect();
        for (at, &a) in features.iter().enumerate().take(depth.pick(3, 16)) {
            for (a, b) in features[at + 1..].iter().map(|&b| (a.min(b), a.max(b))) {
                let (left, right) = (&data.columns[a], &data.columns[b]);
                let bits = 3.5 + data.catalog.features[a].bits + data.catalog.features[b].bits;
                let tree = |op| move || Tree::binary(op, &Tree::feature(a), &Tree::feature(b));
                self.offer(self.count(|row| left[row] > right[row]), bits, tree(Binary::Greater));
                self.offer(self.count(|row| left[row] < right[row]), bits, tree(Binary::Less));
            }
        }
        if self.rows.len() == data.rows() || depth == Depth::Deep {
            self.compounds(&leads[..leads.len().min(depth.pick(3, 4))]);
        }
    }

    fn compounds(&mut self, leads: &[Tree]) {
        let data = self.atoms.data;
        let trees = terms::combinations(leads, &[Binary::Add, Binary::Sub, Binary::Mul]);
        if let (Depth::Deep, [a, b, ..]) = (self.atoms.depth, leads) {
            for (weight, [a, b]) in WEIGHTS.iter().flat_map(|w| [(*w, [a, b]), (*w, [b, a])]) {
                self.thresholds(&Sorted::new(linear::sum(&[(1.0, a), (weight, b)], 0.0), data));
            }
        }
        for term in terms::evaluate(trees, data) {
            for other in leads {
                let limits = data.values(other);
                for op in [Binary::Greater, Binary::Less] {
                    let tree = Tree::binary(op, &term.tree, other);
                    let inside = self.count(|row| op.apply(term.values[row], limits[row]) != 0.0);
                    self.offer(inside, tree.bits(&data.catalog), || tree);
                }
            }
            self.thresholds(&Sorted::new(term.tree, data));
        }
    }
}
