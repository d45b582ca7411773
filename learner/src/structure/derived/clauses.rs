//! Finds the clauses of the list expression that gives a selection.
//!
//! Keys and orders are few, so they are enumerated. The filter and the limit are formulas, which
//! the formula engine fits to the elements that were surely taken or surely left.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use seffer_model::{Aggregation, Expr, Formula, ListExpr, Rule, Sort};
use seffer_proto::{Path, Scalar};

use super::selection::{Pass, Selection, includes, mark};
use crate::features::{Effort, Feature, FeatureScope, Fitter, Hole, Row, exact_formula};
use crate::structure::subtrace::decision_hole;
use crate::structure::values::{exactly, is_ordered};

/// A longer filter or limit is more likely to memorise than to explain.
const MAX_NODES: usize = 15;
/// A key must have been seen to drop a repeat in this many sub-traces.
const MIN_REPEATS: usize = 3;
/// An order must have been seen to decide between two elements this often.
const MIN_PAIRS: usize = 12;

/// How an expression's elements compare with the items that were sent.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Agreement {
    Same,
    /// The items are its first elements.
    Prefix,
}

/// The elements that a filter is fitted to. One that a limit has cut off says nothing of the filter.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Rows {
    None,
    All,
    /// Those before the last item.
    BeforeLast,
    /// Those of the sub-traces that have fewer items than some other.
    BelowLongest,
}

struct Solver<'s, 't, 'a> {
    selection: &'s Selection<'t, 'a>,
    context: &'s FeatureScope,
    fitter: &'s mut Fitter,
}

/// The expression that gives `selection`. For a loop it may give more, as the loop may break.
pub(super) fn list_expr(
    selection: &Selection,
    context: &FeatureScope,
    fitter: &mut Fitter,
) -> Option<ListExpr> {
    let mut solver = Solver { selection, context, fitter };
    let all = ListExpr::all(selection.lists.clone());
    if selection.copied.is_empty() {
        return solver.by_count(all);
    }
    let mut found = None;
    for distinct in solver.keys() {
        let sort = solver.order(distinct.is_some());
        match solver.completed(ListExpr { distinct, sort, ..all.clone() }) {
            Some((list, Agreement::Same)) => {
                // A loop with a guard says the same as a loop over a filtered list.
                let is_needless =
                    selection.is_one_by_one && list.formulas().len() == list.filter.iter().len();
                let is_known = list.is_plain() && context.lists().contains(&list.lists[0]);
                return (!is_needless && !is_known).then_some(list);
            }
            Some((list, _)) if selection.is_one_by_one => found = found.or(Some(list)),
            _ => {}
        }
    }
    found
}

impl Solver<'_, '_, '_> {
    /// The expression whose length is the number of items, where those copy nothing.
    fn by_count(&mut self, all: ListExpr) -> Option<ListExpr> {
        // A single call's list needs only its length, which an aggregate gives as well.
        self.selection.repeats.then_some(())?;
        let passes = self.selection.passes.iter();
        let rows = passes.map(|pass| (pass.trace.row(), Scalar::Number(pass.sent.len() as f64)));
        let Hole { table, target } = decision_hole(self.context, rows);
        let Formula { rule, evidence } = self.fitter.exact_count(&table, &target)?;
        let aggregate = rule.expr()?.as_aggregate()?;
        (aggregate.list()? == all.lists[0].segments()).then_some(())?;
        let formula = |expr: &Expr| Some(Formula::new(Rule::Exact(expr.clone()), evidence.clone()));
        let list = match (aggregate.op, aggregate.filter) {
            (Aggregation::Count, None) => ListExpr { filter: formula(aggregate.term), ..all },
            (Aggregation::CountDistinct, filter) => ListExpr {
                distinct: formula(aggregate.term),
                filter: filter.and_then(formula),
                ..all
            },
            _ => return None,
        };
        (self.agreement(&list)? == Agreement::Same).then_some(list)
    }

    /// What the elements have that could be a key or an order.
    fn features(&self) -> impl Iterator<Item = Feature> + Clone + use<> {
        let features = self.selection.lists.iter().flat_map(|list| self.context.features_of(list));
        features.collect_vec().into_iter()
    }

    /// Each feature that repeats among the elements but never among the items, and then no key.
    fn keys(&self) -> Vec<Option<Formula>> {
        let Selection { copied, passes, .. } = self.selection;
        let repeats = |key: &Expr| {
            let mut repeats = 0;
            for pass in passes.iter().filter(|pass| copied.contains(key) || pass.is_clear()) {
                let keys: Vec<u64> = pass.elements.iter().map(|it| mark([key], it)).collect();
                let sent: HashSet<u64> = pass.places().into_iter().map(|at| keys[at]).collect();
                (sent.len() == pass.sent.len()).then_some(())?;
                let is_dropped = keys.iter().filter(|key| sent.contains(key)).count() > sent.len();
                repeats += usize::from(is_dropped && sent.len() > 1);
            }
            (repeats >= MIN_REPEATS).then_some(repeats)
        };
        let keys = self.features().filter_map(|it| Some((repeats(&it.source)?, it.source)));
        let keys = keys.sorted_by_key(|(repeats, _)| Reverse(*repeats));
        keys.map(|(_, key)| Some(self.formula(key))).chain([None]).collect()
    }

    /// Each number of the elements, in both directions.
    fn sorts(&self) -> Vec<Sort> {
        let is_number = |it: &Feature| {
            is_ordered(it, self.selection.passes.iter().flat_map(|pass| &pass.elements))
        };
        let sorts = self.features().filter(is_number).cartesian_product([true, false]);
        sorts.map(|(key, descending)| Sort { key: self.formula(key.source), descending }).collect()
    }

    /// The order in which the items were sent, unless it is that of the list. If they are distinct,
    /// each is the first of the elements like it.
    fn order(&self, are_distinct: bool) -> Option<Sort> {
        let clear = self.selection.passes.iter().filter(|pass| pass.is_clear());
        let mut clear: Vec<&Pass> = clear.collect();
        if are_distinct && clear.len() < MIN_PAIRS {
            clear = self.selection.passes.iter().collect();
        }
        let clear: Vec<(&Pass, Vec<usize>)> =
            clear.into_iter().map(|it| (it, it.places())).collect();
        clear.iter().find(|(_, places)| !places.is_sorted())?;
        self.sorts().into_iter().find(|Sort { key, descending }| {
            let steps = clear.iter().flat_map(|(pass, places)| {
                let keys = places.iter().map(|&at| exactly(key, &pass.elements[at]).number());
                keys.tuple_windows().map(|(a, b)| if *descending { a - b } else { b - a })
            });
            steps.clone().all(|step| step >= 0.0)
                && steps.filter(|step| *step > 0.0).count() >= MIN_PAIRS
        })
    }

    /// `list` with the filter and the limit that it needs, and an order if only the limit shows one.
    fn completed(&mut self, list: ListExpr) -> Option<(ListExpr, Agreement)> {
        let mut filtered: Vec<ListExpr> = Vec::new();
        let mut found = None;
        for rows in [Rows::None, Rows::All, Rows::BeforeLast, Rows::BelowLongest] {
            let Some(list) = self.filtered(&list, rows) else { continue };
            if filtered.iter().all(|known| known.to_string() != list.to_string()) {
                match self.limited(list.clone()) {
                    Some((list, Agreement::Same)) => return Some((list, Agreement::Same)),
                    other => found = found.or(other.filter(|(list, _)| !list.is_plain())),
                }
                filtered.push(list);
            }
        }
        let sorts = self.sorts().into_iter().filter(|_| list.sort.is_none());
        for (list, sort) in filtered.into_iter().cartesian_product(sorts.collect_vec()) {
            if let Some(same @ (_, Agreement::Same)) =
                self.limited(ListExpr { sort: Some(sort), ..list })
            {
                return Some(same);
            }
        }
        found
    }

    /// `list` with the filter that gives the outcomes of these `rows`, if they need one.
    fn filtered(&mut self, list: &ListExpr, rows: Rows) -> Option<ListExpr> {
        let outcomes = self.outcomes(list, rows);
        if outcomes.iter().all(|(_, is_taken)| is_taken.is_true()) {
            return Some(list.clone());
        }
        let inside = self.context.with_elements(&self.element_lists());
        Some(ListExpr {
            filter: Some(self.fit(&decision_hole(&inside, outcomes))?),
            ..list.clone()
        })
    }

    /// The lists of which an element's frame has chosen an element.
    fn element_lists(&self) -> Vec<Path> {
        let lists = &self.selection.lists;
        lists[0].lists().map(Into::into).chain(lists.iter().cloned()).collect()
    }

    /// Whether each element among `wanted` was taken, where equal ones leave no doubt of that.
    fn outcomes(&self, list: &ListExpr, wanted: Rows) -> Vec<(Row, Scalar)> {
        let Selection { passes, copied, .. } = self.selection;
        let longest = passes.iter().map(|pass| pass.sent.len()).max().unwrap_or(0);
        let sorted = ListExpr { distinct: None, ..list.clone() };
        let key = list.distinct.as_ref().and_then(|key| key.rule.expr());
        let mut rows = Vec::new();
        let is_telling = |pass: &&Pass| match wanted {
            Rows::None => false,
            Rows::BelowLongest if pass.sent.len() == longest => false,
            _ => key.is_none_or(|key| copied.contains(key) || pass.is_clear()),
        };
        for pass in passes.iter().filter(is_telling) {
            let elements = sorted.elements(&pass.trace.frame, &mut exactly);
            let class = |element| match key {
                Some(key) => mark([key], element),
                None => mark(&self.selection.copied, element),
            };
            let classes: Vec<u64> = elements.iter().map(class).collect();
            let held: HashMap<&u64, usize> = classes.iter().counts();
            let sent = pass.places().into_iter().map(|at| class(&pass.elements[at])).counts();
            let last =
                sent.keys().filter_map(|it| classes.iter().position(|class| class == it)).max();
            let known = if wanted == Rows::BeforeLast {
                last.map_or(0, |last| last + 1)
            } else {
                elements.len()
            };
            for (element, class) in elements.iter().zip(&classes).take(known) {
                let taken = sent.get(class).copied().unwrap_or(0);
                if taken == 0 || taken == held[class] {
                    rows.push((pass.trace.row_in(element.clone()), Scalar::Bool(taken > 0)));
                }
            }
        }
        rows
    }

    /// `list`, with a limit if it needs one and one is found, unless it does not begin with the items.
    fn limited(&mut self, list: ListExpr) -> Option<(ListExpr, Agreement)> {
        let agreement = self.agreement(&list)?;
        let first = (agreement == Agreement::Prefix).then(|| self.limit(&list)).flatten();
        let limited = first.map(|first| ListExpr { first: Some(first), ..list.clone() });
        let limited = limited.filter(|list| self.agreement(list) == Some(Agreement::Same));
        Some(limited.map_or((list, agreement), |list| (list, Agreement::Same)))
    }

    fn limit(&mut self, list: &ListExpr) -> Option<Formula> {
        let cut =
            self.selection.passes.iter().filter(|pass| {
                pass.sent.len() < list.elements(&pass.trace.frame, &mut exactly).len()
            });
        let rows = cut.map(|pass| (pass.trace.row(), Scalar::Number(pass.sent.len() as f64)));
        let hole = decision_hole(self.context, rows);
        (hole.target.len() >= MIN_REPEATS).then_some(())?;
        // A limit that counts elements is a filter in disguise.
        self.fit(&hole).filter(|limit| !limit.rule.expr().is_some_and(Expr::has_aggregate))
    }

    /// Runs `list`. The items may have been sent in any order, as parallel calls are.
    fn agreement(&self, list: &ListExpr) -> Option<Agreement> {
        let mut worst = Agreement::Same;
        for pass in &self.selection.passes {
            let elements = list.elements(&pass.trace.frame, &mut exactly);
            let first = elements.iter().take(pass.sent.len());
            if !includes(
                &Vec::from_iter(first.map(|it| mark(&self.selection.copied, it))),
                &pass.sent,
            ) {
                return None;
            } else if elements.len() > pass.sent.len() {
                worst = Agreement::Prefix;
            }
        }
        Some(worst)
    }

    fn fit(&mut self, hole: &Hole) -> Option<Formula> {
        hole.score(self.fitter).exact.then_some(())?;
        self.fitter.spend(4 * hole.target.len());
        let formula = hole.with_plot(hole.fit(self.fitter, Effort::Quick));
        matches!(&formula.rule, Rule::Exact(expr) if expr.node_count() <= MAX_NODES)
            .then_some(formula)
    }

    fn formula(&self, expr: Expr) -> Formula {
        exact_formula(expr, self.selection.size() as u64)
    }
}

impl Pass<'_, '_> {
    /// The place of each item among the elements. Equal ones are taken from the front.
    fn places(&self) -> Vec<usize> {
        let mut free = self.held.iter().zip(0..self.held.len()).rev().into_group_map();
        self.sent.iter().filter_map(|item| free.get_mut(item)?.pop()).collect()
    }

    /// Whether each item can stem from only one element.
    fn is_clear(&self) -> bool {
        let held = self.held.iter().counts();
        self.sent.iter().all(|item| held[item] == 1)
    }
}
