//! Lets the search work on columns of fingerprints, of which only equality means anything.
//!
//! The search gets another table, in which they are categories that no formula may name. These are
//! numbered as they appear, so the result is the same under every key. A column that never shares
//! a value with anything in its row can explain nothing, and is left out:
//!
//! ```text
//! from   to     note        the search sees     from   to
//! 9f3a   9f3a   77c1                            1      1
//! 05be   c240   e81d                            2      3
//! ```

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::iter::repeat_n;

use seffer_model::{Distribution, Expr, Formula, Rule};
use seffer_proto::{Name, Scalar};

use crate::{Column, Fit, List, Table, Values};

/// A target is searched for only if something in its row has its value in this share of the rows.
const MIN_COPIED_SHARE: f64 = 0.25;
/// A string has a rank if it occurs this often, and is among this many commonest ones.
const MIN_OCCURRENCES: usize = 5;
const MAX_RANKS: usize = 32;

/// Replaces fingerprints by how common they are: the commonest by 1, the next by 2, and so on.
#[derive(Clone, Debug, Default)]
pub struct Ranks(Vec<i128>);

impl Ranks {
    /// Stands for every string that is too rare to have a rank.
    pub const RARE: Scalar = Scalar::Number(1000.0);

    /// Ranks the fingerprints among `values`. Of two that are equally common, the earlier is first.
    pub fn of(values: &[Scalar]) -> Self {
        Self::of_cells(values.iter().filter(|it| it.is_fingerprint()).filter_map(Scalar::integer))
    }

    /// The surrogate of a fingerprint.
    pub fn get(&self, fingerprint: &Scalar) -> Scalar {
        self.of_cell(fingerprint.integer().unwrap_or(0))
    }

    fn of_cells(cells: impl Iterator<Item = i128>) -> Self {
        let mut seen: HashMap<i128, (usize, usize)> = HashMap::new();
        for (at, cell) in cells.enumerate() {
            seen.entry(cell).or_insert((0, at)).0 += 1;
        }
        let mut common: Vec<_> = seen.into_iter().filter(|it| it.1.0 >= MIN_OCCURRENCES).collect();
        common.sort_by_key(|&(_, (count, first))| (Reverse(count), first));
        Self(common.into_iter().take(MAX_RANKS).map(|(cell, _)| cell).collect())
    }

    fn of_cell(&self, cell: i128) -> Scalar {
        let rank = self.0.iter().position(|known| *known == cell);
        rank.map_or(Self::RARE, |rank| Scalar::Number(rank as f64 + 1.0))
    }
}

/// Finds the fit for `table` by calling `search_plain`, which gets no table with fingerprints.
///
/// The rule for a target of fingerprints copies them from features, or else draws their [`Ranks`].
pub(super) fn search(table: &Table, search_plain: impl Fn(&Table) -> Fit) -> Fit {
    let sources: Vec<&Expr> = fingerprint_columns(table).map(|it| &it.column.source).collect();
    let target = cells(&table.target);
    if sources.is_empty() && target.is_none() {
        return search_plain(table);
    }
    let is_sound = |expr: &Expr| {
        expr.gives_fingerprint(&|part| sources.contains(&part)) == Ok(target.is_some())
    };
    let mut fit = search_plain(&encoded(table, &useful_columns(table)));
    let rule = &fit.formula.rule;
    if !rule.is_independent() && !rule.expr().is_some_and(is_sound) {
        fit = search_plain(&encoded(table, &[]));
    }
    fit.formula.evidence.alternatives.retain(is_sound);
    if let Some(target) = target {
        replace_constants(&mut fit.formula, target, &table.weights);
    }
    fit
}

/// Puts surrogates where the rule for a `target` of fingerprints has the search's categories.
fn replace_constants(formula: &mut Formula, target: &[i128], weights: &[f64]) {
    match &mut formula.rule {
        Rule::Exact(expr) if !expr.variables().is_empty() => {}
        Rule::Mostly { usually, otherwise, .. } if !usually.variables().is_empty() => {
            *otherwise = Distribution::certain(Ranks::RARE);
        }
        _ => {
            // Whether a string is empty is up to the formula of its length.
            let set = || target.iter().copied().zip(weights).filter(|(cell, _)| *cell != 0);
            let ranks = Ranks::of_cells(set().map(|(cell, _)| cell));
            let values = Distribution::in_full(set().map(|(it, w)| (ranks.of_cell(it), *w)));
            let rows = formula.evidence.rows;
            *formula = Rule::Random(values.unwrap_or(Distribution::certain(Ranks::RARE))).into();
            formula.evidence.rows = rows;
        }
    }
}

/// A column of fingerprints, of the table or of one of its lists.
struct FingerprintColumn<'t> {
    column: &'t Column,
    cells: &'t [i128],
    /// The number of cells in each row, if it is in a list.
    lengths: Option<&'t [usize]>,
}

impl<'t> FingerprintColumn<'t> {
    /// Each cell that is not the empty string, after its row.
    fn by_row(&self) -> impl Iterator<Item = (usize, i128)> + use<'t> {
        let lengths = self.lengths;
        let rows = 0..lengths.map_or(self.cells.len(), <[usize]>::len);
        let rows = rows.flat_map(move |row| repeat_n(row, lengths.map_or(1, |all| all[row])));
        rows.zip(self.cells.iter().copied()).filter(|(_, cell)| *cell != 0)
    }
}

fn cells(values: &Values) -> Option<&[i128]> {
    if let Values::Fingerprints(cells) = values { Some(cells) } else { None }
}

fn fingerprint_columns(table: &Table) -> impl Iterator<Item = FingerprintColumn<'_>> {
    let own = table.columns.iter().map(|column| (column, None));
    let in_lists = table
        .lists
        .iter()
        .flat_map(|list| list.columns.iter().map(|column| (column, Some(&list.lengths[..]))));
    own.chain(in_lists).filter_map(|(column, lengths)| {
        Some(FingerprintColumn { column, cells: cells(&column.values)?, lengths })
    })
}

/// The columns that could matter. For a target of fingerprints that is mostly no copy, none can.
fn useful_columns(table: &Table) -> Vec<&Column> {
    let all: Vec<_> = fingerprint_columns(table).collect();
    let mut occurrences: HashMap<(usize, i128), u32> = HashMap::new();
    for (at, column) in all.iter().enumerate() {
        // Two columns that are always equal tell nothing by that.
        if all[..at].iter().all(|earlier| earlier.cells != column.cells) {
            for cell in column.by_row() {
                *occurrences.entry(cell).or_default() += 1;
            }
        }
    }
    let target = cells(&table.target).unwrap_or_default().iter().copied().enumerate();
    let target: HashSet<_> = target.filter(|(_, cell)| *cell != 0).collect();
    let copied = target.iter().filter(|cell| occurrences.contains_key(cell)).count();
    if (copied as f64) < MIN_COPIED_SHARE * target.len() as f64 {
        return Vec::new();
    }
    let is_useful = |column: &FingerprintColumn| {
        column.by_row().any(|cell| occurrences.get(&cell) > Some(&1) || target.contains(&cell))
    };
    all.into_iter().filter(is_useful).map(|useful| useful.column).collect()
}

/// `table` with categories for the fingerprints in its target and in the `kept` columns.
fn encoded(table: &Table, kept: &[&Column]) -> Table {
    let mut names: HashMap<i128, Name> = HashMap::from([(0, Name::default())]);
    let mut categories = |cells: &[i128]| {
        let name = |cell: &i128| {
            let next = names.len();
            // No recorded category begins like this.
            names.entry(*cell).or_insert_with(|| format!("\0{next}").into()).clone()
        };
        Values::Categories(cells.iter().map(name).collect())
    };
    let target = cells(&table.target).map(&mut categories);
    // Without a fingerprint to copy, no feature can say which one the target is.
    let is_hopeless = target.is_some() && kept.is_empty();
    let mut encode = |columns: &[Column]| -> Vec<Column> {
        let column = |column: &Column| match cells(&column.values) {
            None => (!is_hopeless).then(|| column.clone()),
            Some(cells) => kept.iter().any(|it| std::ptr::eq(*it, column)).then(|| Column {
                source: column.source.clone(),
                values: categories(cells),
                identifier: true,
                extra_bits: column.extra_bits,
            }),
        };
        columns.iter().filter_map(column).collect()
    };
    let columns = encode(&table.columns);
    let list = |list: &List| List { lengths: list.lengths.clone(), columns: encode(&list.columns) };
    Table {
        name: table.name.clone(),
        columns,
        lists: table.lists.iter().map(list).collect(),
        target: target.unwrap_or_else(|| table.target.clone()),
        weights: table.weights.clone(),
        groups: table.groups.clone(),
        measured: table.measured,
    }
}
