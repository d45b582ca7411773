//! Finds the aggregates through which a target depends on lists (feature construction).
//!
//! An aggregate is a leaf of a formula, with a term and a filter that are trees over the list's
//! elements. Two searches take turns: one finds the formula over the aggregates so far, and the other
//! finds the aggregates that would improve that formula.
//!
//! ```text
//! aggregates    count(days[] > 28)                 the most correlated with the target
//! formula       ceil(count(days[] > 28) / 8)       right in most rows
//! aggregates    count(days[] > 30)                 in that place, right in all
//! ```

mod aggregate;
mod construction;
mod elements;
mod evidence;
mod local_search;
mod neighbours;
mod objective;

use std::borrow::Cow;
use std::sync::Arc;

use rand::SeedableRng;
use rand::seq::SliceRandom;

use crate::data::{Catalog, Data, evenly_spaced, varies};
use crate::run::Search;
use crate::tree::Tree;
use crate::{List, Rng, Table};
use aggregate::{Aggregate, Evaluators};
use construction::Construction;
use elements::EncodedList;
use local_search::LocalSearch;
use neighbours::Neighbourhood;

/// Aggregates are sought on at most this many rows, and on no more than have this many elements.
const SAMPLE_ROWS: usize = 400;
const SAMPLE_ELEMENTS: usize = 12_000;
/// Where that leaves fewer than this many rows, they may have up to this many elements.
const MIN_SAMPLE_ROWS: usize = 48;
const MAX_SAMPLE_ELEMENTS: usize = 200_000;
/// How often the search is repeated with rows that refute its result, and how many are added.
const MAX_REFUTATIONS: usize = 3;
const COUNTEREXAMPLES: usize = 32;

/// The lists of a table, and the aggregates that have been added to its features.
pub(crate) struct Aggregates {
    lists: Vec<EncodedList>,
    /// The number of the table's own features. The aggregates follow them.
    base: usize,
    added: Vec<Aggregate>,
}

impl Aggregates {
    pub(crate) fn new(table: &Table, data: &mut Data) -> Self {
        // Lists that are always equally long, though not always as long, are read side by side.
        let mut merged: Vec<Cow<List>> = Vec::new();
        for list in &table.lists {
            let varies = list.lengths.iter().any(|length| *length != list.lengths[0]);
            match merged.iter_mut().find(|other| varies && other.lengths == list.lengths) {
                Some(other) => other.to_mut().columns.extend_from_slice(&list.columns),
                None => merged.push(Cow::Borrowed(list)),
            }
        }
        let encode = |list: &Cow<List>| EncodedList::new(list, Arc::make_mut(&mut data.catalog));
        let mut lists: Vec<EncodedList> = merged.iter().map(encode).collect();
        lists.retain(EncodedList::has_fields);
        Self { lists, base: data.columns.len(), added: Vec::new() }
    }

    /// Gives `data` the aggregates that explain its target in `rows`, in place of those that it had.
    /// The search begins with `starts`, and returns formulas over the new features.
    pub(crate) fn construct(
        &mut self,
        data: &mut Data,
        rows: &[usize],
        starts: Vec<Tree>,
        Search { settings, progress, .. }: &mut Search,
    ) -> Vec<Tree> {
        if self.lists.is_empty() || !settings.seeding {
            return starts;
        }
        let mut rng = Rng::seed_from_u64(settings.seed);
        let mut sampled = self.sample(rows, &mut rng);
        let mut trees = starts;
        for _ in 0..=MAX_REFUTATIONS {
            let sample = data.select(&sampled);
            if !varies(&sample.target.values) {
                break;
            }
            let neighbourhood = |(at, list): (usize, &EncodedList)| {
                Neighbourhood::new(at, list.select(data, &sampled, |_| true))
            };
            let search =
                LocalSearch::new(self.lists.iter().enumerate().map(neighbourhood).collect());
            let mut construction = Construction {
                aggregates: self,
                settings,
                search,
                sample,
                trees,
                progress,
                rng: &mut rng,
            };
            let is_exact = construction.run();
            trees = construction.trees;
            self.add_columns(data);
            let hits =
                trees.first().filter(|_| is_exact).map_or(Vec::new(), |best| data.hits(best));
            let wrong: Vec<usize> =
                rows.iter().copied().filter(|&row| hits.get(row) == Some(&false)).collect();
            if wrong.is_empty() {
                break;
            }
            sampled.extend(evenly_spaced(wrong.len(), COUNTEREXAMPLES).map(|at| wrong[at]));
        }
        trees
    }

    /// Some of `rows` in random order, without those whose lists would exceed the limit of elements.
    fn sample(&self, rows: &[usize], rng: &mut Rng) -> Vec<usize> {
        let mut shuffled = rows.to_vec();
        shuffled.shuffle(rng);
        let elements = |row: usize| self.lists.iter().map(|list| list.length(row)).sum::<usize>();
        let wanted: usize = shuffled.iter().take(MIN_SAMPLE_ROWS).map(|&row| elements(row)).sum();
        let mut room = wanted.clamp(SAMPLE_ELEMENTS, MAX_SAMPLE_ELEMENTS);
        let fits = |row: &usize| {
            let fits = elements(*row) <= room / 8;
            if fits {
                room -= elements(*row);
            }
            fits
        };
        shuffled.into_iter().filter(fits).take(SAMPLE_ROWS).collect()
    }

    /// Makes the added aggregates the last features of `data`, which has all rows of the table.
    fn add_columns(&self, data: &mut Data) {
        let columns: Vec<Vec<f64>> =
            self.added.iter().map(|aggregate| self.values(aggregate, data)).collect();
        self.set_columns(data, columns);
    }

    fn values(&self, aggregate: &Aggregate, data: &Data) -> Vec<f64> {
        let rows: Vec<usize> = (0..data.rows()).collect();
        let read: Vec<usize> = aggregate.trees().flat_map(Tree::features).collect();
        let elements = self.lists[aggregate.list].select(data, &rows, |at| read.contains(&at));
        aggregate.values(&elements, &mut Evaluators::default())
    }

    fn set_columns(&self, data: &mut Data, columns: Vec<Vec<f64>>) {
        let catalog: &mut Catalog = Arc::make_mut(&mut data.catalog);
        catalog.features.truncate(self.base);
        data.columns.truncate(self.base);
        for (aggregate, cells) in self.added.iter().zip(columns) {
            let elements = &self.lists[aggregate.list].catalog;
            let kind = aggregate.kind(elements).expect("only well-typed aggregates are added");
            let bits = aggregate.bits(elements, self.lists.len());
            catalog.add_constructed(aggregate.to_expr(elements), kind, bits, &cells);
            data.columns.push(cells);
        }
    }
}
