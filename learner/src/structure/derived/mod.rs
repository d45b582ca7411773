//! Finds derived lists: the elements of a list in scope that a site's calls pass on.
//!
//! The values that the calls carry show which elements were taken ([`selection`]). That gives the
//! clauses of a list expression ([`clauses`]), which is run, and kept only if it gives the same
//! values. It is bound before the calls, so that loops, guards and arguments can read it like any
//! other list.
//!
//! ```text
//! hotels[].id   hotels[].score   calls of Get
//! 7 8 9         0.2 0.9 0.5      8 9            hotels sorted by hotels[].score descending, first 2
//! 4 5 6         0.7 0.1 0.8      6 4
//! ```

mod clauses;
mod selection;

use std::hash::{DefaultHasher, Hash, Hasher};

use seffer_model::ListExpr;
use seffer_proto::{Name, Schema};

use super::best_first::digest;
use super::order::Group;
use super::skeleton::provisional;
use super::subtrace::{Site, SubTrace};
use super::values::exactly;
use super::{Node, Search};
use crate::features::{FeatureScope, Fitter};
use selection::Selection;

/// The list expressions that give what the calls of `site` pass on, one by one or in lists.
pub(super) fn propose(
    schema: &Schema,
    context: &FeatureScope,
    subtraces: &[SubTrace],
    site: Site,
    fitter: &mut Fitter,
) -> Vec<ListExpr> {
    let mut lists = Vec::new();
    for selections in Selection::all(schema, context, subtraces, site) {
        fitter.spend(selections.iter().map(Selection::size).sum());
        // What is a whole list needs no expression, unless another list explains more of it.
        let whole = selections.iter().find(|selection| selection.is_a_list_in_scope(context));
        let mut better = selections
            .iter()
            .filter(|it| whole.is_none_or(|whole| it.copied.len() > whole.copied.len()));
        lists.extend(better.find_map(|it| clauses::list_expr(it, context, fitter)));
    }
    lists
}

impl Search<'_> {
    /// Binds each list that the calls of `sites` pass on, and that is not in scope yet.
    pub(super) fn bind_derived_lists(
        &mut self,
        context: &mut FeatureScope,
        subtraces: &mut [SubTrace],
        sites: &Group,
    ) -> Vec<Node> {
        let mut nodes = Vec::new();
        for &site in sites {
            if context.list_variables().next().is_none() {
                break;
            }
            let mut hasher = DefaultHasher::new();
            (digest(context, subtraces), site).hash(&mut hasher);
            let lists = self.derived.entry(hasher.finish());
            let lists = lists
                .or_insert_with(|| propose(self.schema, context, subtraces, site, self.fitter));
            for (nth, list) in lists.iter().enumerate() {
                if context.has_derived(list) {
                    continue;
                }
                let name = name_for(subtraces, site, nth, self.depth);
                for trace in &mut *subtraces {
                    let elements = list.elements(&trace.frame, &mut exactly);
                    trace.frame = trace.frame.with_list(&name, list.values(&elements));
                }
                *context = context.with_derived(&name, list);
                nodes.push(Node::List { name, value: list.clone() });
            }
        }
        nodes
    }
}

fn name_for(subtraces: &[SubTrace], site: Site, nth: usize, depth: usize) -> Name {
    let first = subtraces.iter().flat_map(|trace| &trace.calls).find(|event| event.site == site);
    provisional(&format!("list{nth}."), first.map_or(0, |event| event.call.number), depth)
}
