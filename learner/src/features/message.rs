//! Fits a formula to each variable of the messages that a step sends.
//!
//! A variable inside a list gets a row for each element. Its formula may read the element at the
//! same position of any list that is always equally long, as in `len(parts[]) = len(files[].data)`.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use rayon::prelude::*;
use seffer_model::{Assignment, Distribution, Expr, Payload, Rule};
use seffer_proto::{Aspect, Name, Path, Scalar, Schema, Segment, Value, Variable};

use super::wide::MAX_COLUMNS;
use super::{
    Effort, Feature, FeatureScope, FeatureTable, Fitter, Hole, MessageLayout, Purpose, Row, Score,
    TypedVariable, ValueKind,
};
use crate::hash::thinned;

/// The most elements, over all messages, that a field inside a list is learned from.
const MAX_ELEMENTS: usize = 8000;
/// A skeleton is ranked by at most this many fields of each call.
const MAX_SCORED: usize = 12;
/// A field of a wide message may always read up to this many features that are named like it.
const MAX_NAMESAKES: usize = 4;
/// A field's distribution keeps this many points until the thresholds on it are known.
const INTERIM_POINTS: usize = 2000;

/// The requests of a call site, or the replies of a return.
#[derive(Clone, Debug)]
pub(crate) struct MessageHole {
    pub(crate) context: FeatureScope,
    /// The name of the messages' type; empty without a schema.
    pub(crate) message: Name,
    pub(crate) rows: Vec<Row>,
    pub(crate) values: Vec<Arc<Value>>,
}

/// The occurrences of one variable in the messages.
#[derive(Default)]
pub(crate) struct Occurrences {
    /// The index of the message that each occurrence is in.
    messages: Vec<usize>,
    pub(crate) rows: Vec<Row>,
    pub(crate) values: Vec<Scalar>,
}

/// A table that all variables of one element of a wide message share.
struct SharedTable {
    table: FeatureTable,
    /// The index of the message that each row is in.
    messages: Vec<usize>,
}

impl Occurrences {
    fn into_hole(self, typed: &TypedVariable, mut features: Vec<Feature>) -> Hole {
        // Among equal features, the one with the field's own name is the likely source.
        features.sort_by_key(|feature| Reverse(typed.shared_suffix(&feature.source)));
        Hole { table: FeatureTable::new(features, self.rows), target: self.values }
    }
}

impl MessageHole {
    /// The variables that the messages set.
    pub(crate) fn variables(&self, schema: &Schema) -> Vec<TypedVariable> {
        let messages = self.values.iter().map(|value| &**value);
        MessageLayout::of(schema, &self.message, &Path::default(), messages).variables
    }

    /// How well each field outside lists can be explained.
    pub(crate) fn scores(&self, schema: &Schema, fitter: &mut Fitter) -> Vec<Score> {
        let mut variables = self.variables(schema);
        variables.retain(|typed| typed.variable.path.lists().next().is_none());
        variables.truncate(MAX_SCORED);
        if variables.is_empty() {
            return Vec::new();
        }
        let table = FeatureTable::new(self.context.features(Purpose::Field), self.rows.clone());
        variables.iter().map(|typed| fitter.score(&table, &self.column(typed))).collect()
    }

    /// The values of a variable outside lists.
    pub(crate) fn column(&self, TypedVariable { variable, kind }: &TypedVariable) -> Vec<Scalar> {
        let read = |value: &Value| {
            value.descend(variable.path.segments(), 0, &|_| None).aspect(variable.aspect)
        };
        self.values.iter().map(|value| kind.coerce(read(value))).collect()
    }

    /// Fits a formula to each variable.
    pub(crate) fn fit(&self, schema: &Schema, fitter: &Fitter) -> Payload {
        let variables = self.variables(schema);
        let is_wide = variables.len() > MAX_COLUMNS;
        let mut shared = BTreeMap::new();
        if is_wide {
            for typed in &variables {
                shared.entry(element_around(typed)).or_insert_with_key(|path| self.shared(path));
            }
        }
        let fit = |typed: &TypedVariable| {
            let hole = match shared.get(&element_around(typed)) {
                Some(shared) => self.hole_in_wide(typed, shared),
                None => self.hole(typed),
            };
            let mut formula = hole.unvaried_copy(typed).unwrap_or_else(|| {
                let is_id = typed.kind == ValueKind::Identifier;
                if is_id || is_wide {
                    // In a wide message, only a field that depends on something gets evolution.
                    let quick = hole.fit(fitter, Effort::Quick);
                    if is_id || matches!(quick.rule, Rule::Exact(_)) || quick.rule.is_independent()
                    {
                        return quick;
                    }
                }
                hole.fit(fitter, Effort::Full)
            });
            if let (Rule::Random(values), ValueKind::Number) = (&mut formula.rule, &typed.kind)
                && let Some(all) = Distribution::in_full(hole.table.weighted(&hole.target))
            {
                *values = all.summarised(INTERIM_POINTS);
            }
            Assignment::new(typed.variable.clone(), hole.with_plot(formula))
        };
        Payload::new(variables.par_iter().map(fit).collect())
    }

    /// The hole of one variable. It has a row wherever the interpreter will ask for the variable:
    /// in each element of the lists around it, and only where the fields around it are set.
    pub(crate) fn hole(&self, typed: &TypedVariable) -> Hole {
        let occurrences = self.occurrences(typed);
        let features = self.features(&typed.variable.path, &occurrences);
        let Hole { table, target } = occurrences.into_hole(typed, features);
        Hole { table: table.with_lists_of(&self.context), target }
    }

    /// The table for all variables of the element at `path`. The empty path is the message itself.
    fn shared(&self, path: &Path) -> SharedTable {
        let variable = Variable::new(path.clone(), Aspect::Has);
        let occurrences = self.occurrences(&TypedVariable { variable, kind: ValueKind::Flag });
        let table = FeatureTable::new(self.features(path, &occurrences), occurrences.rows);
        SharedTable { table, messages: occurrences.messages }
    }

    /// Like [`Self::hole`], but without evaluating every feature again for each of many variables.
    fn hole_in_wide(
        &self,
        typed: &TypedVariable,
        SharedTable { table, messages }: &SharedTable,
    ) -> Hole {
        let matrix = table.ranked();
        let read = |&at: &usize| {
            let value = self.at(messages[at], &table.rows[at], typed.variable.path.segments());
            typed.kind.coerce(value.aspect(typed.variable.aspect))
        };
        let mut features = if table.features.len() > MAX_COLUMNS {
            matrix.features_for(&matrix.indices.iter().map(read).collect::<Vec<_>>())
        } else {
            table.features.clone()
        };
        let is_namesake = |feature: &&Feature| typed.shared_suffix(&feature.source) > 0;
        features.retain(|feature| !is_namesake(&feature));
        let mut namesakes: Vec<_> = table.features.iter().filter(is_namesake).collect();
        namesakes.sort_by_key(|feature| Reverse(typed.shared_suffix(&feature.source)));
        features.extend(namesakes.into_iter().take(MAX_NAMESAKES).cloned());
        self.occurrences(typed).into_hole(typed, features)
    }

    pub(crate) fn occurrences(&self, typed: &TypedVariable) -> Occurrences {
        let Variable { path, aspect } = &typed.variable;
        let is_open = |parent: &Value| parent.as_message().is_some_and(|message| !message.opaque);
        let mut all = Vec::new();
        for (index, value) in self.values.iter().enumerate() {
            let mut add = |found: &Value, positions: &[usize]| {
                if *aspect == Aspect::Has || !matches!(found, Value::Unset) {
                    all.push((index, positions.to_vec(), found.aspect(*aspect)));
                }
            };
            value.for_each_at(path.segments(), &mut Vec::new(), &is_open, &mut add);
        }
        let mut occurrences = Occurrences::default();
        for (index, positions, value) in thinned(all.into_iter(), MAX_ELEMENTS) {
            occurrences.messages.push(index);
            occurrences.rows.push(Row { positions, ..self.rows[index].clone() });
            occurrences.values.push(typed.kind.coerce(value));
        }
        occurrences
    }

    fn features(&self, path: &Path, occurrences: &Occurrences) -> Vec<Feature> {
        let variables = self.context.list_variables();
        let parallel = variables.filter(|other| self.is_parallel(path, other, occurrences));
        parallel.map(Feature::from).chain(self.context.features(Purpose::Field)).collect()
    }

    /// The value at `path` in the message at `index`, inside the elements that `row` is for.
    fn at(&self, index: usize, row: &Row, path: &[Segment]) -> &Value {
        let depth = |list: &[Segment]| list.iter().filter(|part| **part == Segment::Each).count();
        self.values[index].descend(path, 0, &|list| row.positions.get(depth(list)).copied())
    }

    /// Whether the lists around `other` are always as long as those around `path`.
    fn is_parallel(&self, path: &Path, other: &TypedVariable, occurrences: &Occurrences) -> bool {
        let theirs = self.context.free_lists(&other.variable.path);
        theirs.len() <= path.lists().count()
            && path.lists().zip(theirs).all(|(ours, theirs)| {
                let their_len = Expr::read(theirs.into(), Aspect::Len);
                occurrences.messages.iter().zip(&occurrences.rows).all(|(&index, row)| {
                    self.at(index, row, ours).aspect(Aspect::Len) == row.value(&their_len)
                })
            })
    }
}

/// The path of the innermost element that a variable is in, or the empty path.
fn element_around(typed: &TypedVariable) -> Path {
    let innermost = typed.variable.path.lists().next_back();
    innermost.map_or_else(Path::default, |list| Path::from(list).each())
}
