//! Removes the lists and values that no step reads, and moves a list that only a loop reads into that loop.
//!
//! ```text
//! let best = hotels sorted by hotels[].price, first 4     for each hotels[] sorted by …, first 4
//! for each best[]                                    →      Get(id = hotels[].id)
//!   Get(id = best[].id)
//! ```

use std::collections::BTreeMap;

use itertools::Itertools;
use seffer_model::{Action, Behaviour, Domain, Expr, ListExpr, Loop, Step, Walk};
use seffer_proto::{Name, Path, Segment};

use crate::features::renamed;

pub(super) fn tidy(behaviour: &mut Behaviour) {
    loop {
        let before = behaviour.steps.clone();
        let reads = reads(&before);
        let is_dead = |step: &Step| matches!(&step.action, Action::List { name, .. } | Action::Let { name, .. } | Action::Update { name, .. } if !reads.contains_key(name));
        let tidy_block = |steps: &mut Vec<Step>| {
            steps.retain(|step| !is_dead(step));
            inline(steps, &reads);
        };
        tidy_block(&mut behaviour.steps);
        behaviour.visit_mut(&mut |step| {
            step.action.blocks_mut().into_iter().for_each(tidy_block);
            if let Action::Loop(repeated) = &mut step.action {
                repeated.replies.retain(|list| reads.contains_key(&list.name));
            }
        });
        if size(&behaviour.steps) == size(&before) {
            return;
        }
    }
}

fn size(steps: &[Step]) -> usize {
    Walk::new(steps).map(|step| 1 + step.action.as_loop().map_or(0, |it| it.replies.len())).sum()
}

/// How often each name is read.
fn reads(steps: &[Step]) -> BTreeMap<Name, usize> {
    Walk::new(steps)
        .flat_map(|step| step.action.names_read())
        .cloned()
        .counts()
        .into_iter()
        .collect()
}

/// Moves at most one list of `steps` into the loop that follows it.
fn inline(steps: &mut Vec<Step>, all_reads: &BTreeMap<Name, usize>) {
    for at in 0..steps.len() {
        let Action::List { name, value } = steps[at].action.clone() else { continue };
        let is_in_between = |step: &&mut Step| {
            matches!(step.action, Action::Work { .. } | Action::Let { .. } | Action::List { .. })
        };
        let Some(next) = steps[at + 1..].iter_mut().find(|step| !is_in_between(step)) else {
            continue;
        };
        let is_only_reader = reads(std::slice::from_ref(next)).get(&name) == all_reads.get(&name);
        if is_only_reader && next.action.as_loop().is_some_and(|it| can_take(it, &name, &value)) {
            replace(next, &name, &value);
            steps.remove(at);
            return;
        }
    }
}

/// Whether `repeated` runs over the list `name`, and means the same over its expression `list`.
fn can_take(repeated: &Loop, name: &Name, list: &ListExpr) -> bool {
    let named = Path::named(name.clone());
    if repeated.domain.list() != Some(&ListExpr::all(vec![named.clone()])) {
        return false;
    }
    let actions = || Walk::new(&repeated.body).map(|step| &step.action);
    let exprs = || actions().flat_map(Action::formulas).filter_map(|formula| formula.rule.expr());
    let paths = || {
        exprs()
            .flat_map(Expr::variables)
            .map(|it| &it.path)
            .chain(actions().flat_map(Action::lists))
    };
    if matches!(repeated.domain, Domain::Parts(_)) {
        return paths().all(|path| path.root() != Some(name));
    }
    // In the body, the elements of the source will stand for the current one.
    let is_whole =
        |part: &Expr| part.as_aggregate().is_some_and(|it| it.list() == Some(named.segments()));
    let enters = |path: &Path, list: &[Segment]| path.lists().any(|entered| entered == list);
    let is_flattened = list.lists[0].lists().next().is_some();
    let in_source = |path: &Path| list.lists.iter().any(|it| enters(path, it.segments()));
    let loops_over_source = actions().flat_map(Action::lists).any(|it| list.lists.contains(it));
    !is_flattened
        && !loops_over_source
        && !exprs().flat_map(Expr::subexpressions).any(is_whole)
        && paths().all(|path| *path != named && !in_source(path))
}

/// Makes the loop `step` run over `list` in place of `name`.
fn replace(step: &mut Step, name: &Name, list: &ListExpr) {
    fn rename(step: &mut Step, from: &Path, to: &Path) {
        for expr in step.action.formulas_mut().into_iter().flat_map(|it| it.exprs_mut()) {
            *expr = renamed(expr, &from.each(), &to.each());
        }
        for path in step.action.list_mut().into_iter().flat_map(|list| &mut list.lists) {
            if let Some(rest) = path.segments().strip_prefix(from.segments()) {
                *path = to.join(rest);
            }
        }
        for inner in step.action.blocks_mut().into_iter().flatten() {
            rename(inner, from, to);
        }
    }
    rename(step, &Path::named(name.clone()), &list.lists[0]);
    if let Some(own) = step.action.list_mut() {
        own.clone_from(list);
    }
}
