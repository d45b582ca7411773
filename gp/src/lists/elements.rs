//! The elements of a list as rows of their own, on which terms and filters are evaluated.
//!
//! ```text
//! row   limit   days           element   row   days[]   limit
//! 0     30      [12, 45]       0         0     12       30
//! 1     10      [7]            1         0     45       30
//!                              2         1     7        10
//! ```

use std::sync::Arc;

use crate::List;
use crate::data::{Catalog, Data, Feature, Target};
use crate::tree::{Evaluator, Kind, Tree};

/// A list in all rows of a table.
pub(super) struct EncodedList {
    /// The list's own fields, and after them the table's features.
    pub catalog: Arc<Catalog>,
    fields: Vec<Vec<f64>>,
    /// The positions of those features in the table.
    outer: Vec<usize>,
    /// Where the elements of each row start, and where the last row's end.
    offsets: Vec<usize>,
}

/// A list in some rows of a table.
pub(super) struct Elements {
    /// A row for each element. Its target means nothing.
    pub data: Data,
    /// The number of features that are the list's own fields.
    pub fields: usize,
    offsets: Vec<usize>,
}

impl EncodedList {
    /// `table` is the catalog of the list's table, which learns the list's categories.
    pub(super) fn new(list: &List, table: &mut Catalog) -> Self {
        let mut catalog = Catalog { features: Vec::new(), ..table.clone() };
        let fields = catalog.add_columns(&list.columns);
        // Inside an aggregate, a feature such as `files[].size` would no longer mean the current file.
        let enters_no_list = |at: &usize| {
            table.features[*at]
                .source
                .variables()
                .iter()
                .all(|read| read.path.lists().next().is_none())
        };
        let outer: Vec<usize> = (0..table.features.len()).filter(enters_no_list).collect();
        for feature in outer.iter().map(|&at| &table.features[at]) {
            catalog.features.push(Feature { bits: feature.bits + 1.0, ..feature.clone() });
        }
        table.categories.clone_from(&catalog.categories);
        let mut offsets = vec![0];
        for length in &list.lengths {
            offsets.push(offsets[offsets.len() - 1] + length);
        }
        Self { catalog: Arc::new(catalog), fields, outer, offsets }
    }

    pub(super) fn has_fields(&self) -> bool {
        !self.fields.is_empty()
    }

    pub(super) fn length(&self, row: usize) -> usize {
        self.offsets[row + 1] - self.offsets[row]
    }

    /// The elements of `rows` of `table`. A feature that `is_read` denies is left empty.
    pub(super) fn select(
        &self,
        table: &Data,
        rows: &[usize],
        is_read: impl Fn(usize) -> bool,
    ) -> Elements {
        let mut columns = vec![Vec::new(); self.catalog.features.len()];
        for (feature, column) in columns.iter_mut().enumerate().filter(|(at, _)| is_read(*at)) {
            for &row in rows {
                match feature.checked_sub(self.fields.len()) {
                    None => column
                        .extend(&self.fields[feature][self.offsets[row]..self.offsets[row + 1]]),
                    Some(outer) => column.extend(std::iter::repeat_n(
                        table.columns[self.outer[outer]][row],
                        self.length(row),
                    )),
                }
            }
        }
        let mut offsets = vec![0];
        for &row in rows {
            offsets.push(offsets[offsets.len() - 1] + self.length(row));
        }
        let target = Target::blank(offsets[rows.len()]);
        let data = Data { catalog: Arc::clone(&self.catalog), columns, target };
        Elements { data, fields: self.fields.len(), offsets }
    }
}

impl Elements {
    /// The positions of the elements of each row.
    pub(super) fn by_row(&self) -> impl Iterator<Item = std::ops::Range<usize>> {
        self.offsets.array_windows().map(|&[start, end]| start..end)
    }

    pub(super) fn evaluate<'e>(&self, tree: &Tree, evaluator: &'e mut Evaluator) -> &'e [f64] {
        evaluator.run(tree, &self.data.columns, self.data.rows())
    }

    /// The list's own fields of a `kind` that vary.
    pub(super) fn fields_of(&self, kind: Kind) -> Vec<Tree> {
        let fields = self.data.features(kind).into_iter().filter(|feature| *feature < self.fields);
        fields.map(Tree::feature).collect()
    }

    pub(super) fn reads_a_field(&self, tree: &Tree) -> bool {
        tree.features().iter().any(|feature| *feature < self.fields)
    }
}
