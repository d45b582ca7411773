//! Values that each arm of a branch sets in its own way, for the steps after it to read.

use std::collections::BTreeMap;

use itertools::Itertools;
use seffer_model::{Expr, Frame, Rule};
use seffer_proto::{Path, Scalar, Status};

use super::call::types;
use super::skeleton::provisional;
use super::subtrace::{Block, Site, SubTrace, decision_hole};
use super::{Node, Search};
use crate::features::{
    Effort, Feature, FeatureScope, FeatureTable, MessageHole, TypedVariable, ValueKind, pick,
};

/// Each is one more column for every later table.
const MAX_LETS: usize = 8;

/// A value's formula in each arm.
#[derive(PartialEq)]
struct Candidate {
    values: [Expr; 2],
    kind: ValueKind,
}

/// A sub-trace that has left an arm.
struct Survivor<'c, 'a> {
    trace: &'c SubTrace<'a>,
    /// How many of its calls were in the arm.
    run: usize,
    arm: usize,
    frame: Frame,
}

impl Search<'_> {
    /// Ends both arms with a `let` for each value that later steps might read, and gives the
    /// context after the branch.
    pub(super) fn lets(
        &mut self,
        outer: &FeatureScope,
        arms: &mut [Block; 2],
        subtraces: &[SubTrace],
        taken: &[bool],
        runs: &[usize],
        guard_is_exact: bool,
    ) -> FeatureScope {
        let mut exits = arms.each_ref().map(|arm| arm.exits.iter());
        let survivors: Vec<Survivor> = (subtraces.iter().zip(runs).zip(taken))
            .filter_map(|((trace, &run), &taken)| {
                let arm = usize::from(!taken);
                Some(Survivor {
                    trace,
                    run,
                    arm,
                    frame: exits[arm].next()?.as_ref()?.frame.clone(),
                })
            })
            .collect();
        let mut candidates = self.handed_on(outer, arms, &survivors);
        if !guard_is_exact {
            candidates
                .push(Candidate { values: [true, false].map(Expr::Bool), kind: ValueKind::Flag });
        }
        candidates.extend((0..2).flat_map(|arm| self.results(outer, arms, arm)));

        let mut context = outer.clone();
        let Some((anchor, _)) = subtraces.iter().zip(runs).find(|(_, run)| **run > 0) else {
            return context;
        };
        let anchor = anchor.calls[0].call.number;
        let fresh =
            (0..candidates.len()).filter(|&nth| !candidates[..nth].contains(&candidates[nth]));
        for nth in fresh.take(MAX_LETS) {
            let Candidate { values, kind } = &candidates[nth];
            let name = provisional(&format!("let{nth}."), anchor, self.depth);
            for (arm, value) in arms.iter_mut().zip(values) {
                for exit in arm.exits.iter_mut().flatten() {
                    exit.frame =
                        exit.frame.with_scalar(&name, kind.coerce(value.evaluate(&exit.frame)));
                }
                let rows = arm.exits.iter().flatten().count() as u64;
                arm.nodes.push(Node::Let { name: name.clone(), value: value.clone(), rows });
            }
            context = context.with_let(&name, kind.clone());
        }
        context
    }

    /// The fields of later messages that, after one arm, copy something that only it has bound.
    fn handed_on(
        &mut self,
        outer: &FeatureScope,
        arms: &[Block; 2],
        survivors: &[Survivor],
    ) -> Vec<Candidate> {
        let local = arms.each_ref().map(|arm| arm.context.bound_since(outer));
        let mut found = Vec::new();
        for (later, arm_of) in self.later_messages(outer, survivors) {
            let indices = [0, 1].map(|arm| arm_of.iter().positions(|&of| of == arm).collect_vec());
            let rows = |arm: usize| pick(&later.rows, &indices[arm]);
            let tables = [0, 1].map(|arm| {
                FeatureTable::new(local[arm].iter().map(Feature::from).collect(), rows(arm))
            });
            for typed in
                later.variables(self.schema).iter().filter(|f| f.variable.path.lists().count() == 0)
            {
                let column = later.column(typed);
                let target = |arm: usize| pick(&column, &indices[arm]);
                let copies = [0, 1].map(|arm| tables[arm].copy_of(&target(arm)).cloned());
                if copies == [None, None] || indices.iter().any(Vec::is_empty) {
                    continue;
                }
                let values = [0, 1].map(|arm| {
                    copies[arm].clone().or_else(|| {
                        let hole = decision_hole(
                            &arms[arm].context,
                            rows(arm).into_iter().zip(target(arm)),
                        );
                        match hole.fit(self.fitter, Effort::Quick).rule {
                            Rule::Exact(expr) => Some(expr),
                            _ => None,
                        }
                    })
                });
                if let [Some(a), Some(b)] = values {
                    found.push(Candidate { values: [a, b], kind: typed.kind.clone() });
                }
            }
        }
        found
    }

    /// The first request to each site after the branch, and the reply; with each one's arm.
    fn later_messages(
        &self,
        context: &FeatureScope,
        survivors: &[Survivor],
    ) -> Vec<(MessageHole, Vec<usize>)> {
        let mut holes: BTreeMap<Option<Site>, (MessageHole, Vec<usize>)> = BTreeMap::new();
        for Survivor { trace, run, arm, frame } in survivors {
            let own = &trace.execution.call;
            let mut messages = BTreeMap::new();
            if trace.ends && !trace.breaks && !own.failed() {
                messages.insert(None, (types(self.schema, &own.operation).1, &own.reply));
            }
            for event in trace.calls[*run..].iter().rev() {
                messages.insert(
                    Some(event.site),
                    (types(self.schema, &event.call.operation).0, &event.call.request),
                );
            }
            for (site, (message, value)) in messages {
                let empty = MessageHole {
                    context: context.clone(),
                    message,
                    rows: Vec::new(),
                    values: Vec::new(),
                };
                let (hole, arms) = holes.entry(site).or_insert((empty, Vec::new()));
                hole.rows.push(trace.row_in(frame.clone()));
                hole.values.push(value.clone());
                arms.push(*arm);
            }
        }
        holes.into_values().collect()
    }

    /// What one arm found out, each with its likely value where the other arm ran: that arm's own
    /// result of the same name, the argument that the result stands in for, or the default.
    fn results(&self, outer: &FeatureScope, arms: &[Block; 2], arm: usize) -> Vec<Candidate> {
        let theirs = arms[1 - arm].context.bound_since(outer);
        let varies = |typed: &&TypedVariable| {
            let source = Expr::Variable(typed.variable.clone());
            let mut values =
                arms[arm].exits.iter().flatten().map(|exit| source.evaluate(&exit.frame));
            values.next().is_some_and(|first| values.any(|value| !value.loosely_equals(&first)))
        };
        let candidate = |typed: &TypedVariable| {
            let twin = theirs.iter().find(|other| {
                let inner =
                    |typed: &TypedVariable| Path::from(&typed.variable.path.segments()[1..]);
                let alike =
                    std::mem::discriminant(&other.kind) == std::mem::discriminant(&typed.kind);
                alike
                    && other.variable.aspect == typed.variable.aspect
                    && inner(other) == inner(typed)
            });
            let other = twin.map(|twin| Expr::Variable(twin.variable.clone()));
            let other = other.or_else(|| self.replaced_argument(outer, &arms[arm].nodes, typed));
            let is_status = typed.variable.path.segments().len() == 2;
            let default =
                if is_status { Status::OK.into() } else { typed.kind.coerce(Scalar::Unset) };
            let mut values =
                [Expr::Variable(typed.variable.clone()), other.unwrap_or(default.into())];
            values.rotate_left(arm);
            Candidate { values, kind: typed.kind.clone() }
        };
        arms[arm].context.bound_since(outer).iter().filter(varies).map(candidate).collect()
    }

    /// For a reply's field, what the call's request had in the field of the same name.
    fn replaced_argument(
        &self,
        outer: &FeatureScope,
        nodes: &[Node],
        result: &TypedVariable,
    ) -> Option<Expr> {
        let arguments = nodes.iter().find_map(|node| match node {
            Node::Call { name, arguments, .. } if Some(name) == result.variable.path.root() => {
                Some(arguments)
            }
            _ => None,
        })?;
        let typed = arguments.variables(self.schema).into_iter().find(
            |TypedVariable { variable, kind }| {
                (variable.path.leaf(), variable.aspect, kind)
                    == (result.variable.path.leaf(), result.variable.aspect, &result.kind)
            },
        )?;
        let table = FeatureTable::new(outer.single_features(), arguments.rows.clone());
        table.copy_of(&arguments.column(&typed)).cloned()
    }
}
