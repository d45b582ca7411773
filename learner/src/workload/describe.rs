//! Turns classes of recorded requests into the model's request classes, with a rule for each field.

use std::collections::BTreeMap;

use seffer_model::{Assignment, Distribution, Expr, Payload, RequestClass, Rule};
use seffer_proto::{Value, Variable};

use super::class::{Class, recorded_len};
use super::fields::{Field, Workload};
use super::relation::Relation;
use super::rule_of;
use super::term::Term;
use crate::features::{MessageHole, Repeats, TypedVariable};
use crate::postprocess::Sensitivity;

impl Workload<'_> {
    pub(super) fn describe(&self, classes: &[Class], relations: &[Relation]) -> Vec<RequestClass> {
        let total: f64 = classes.iter().map(Class::weight).sum();
        let describe = |class: &Class| {
            let requests = class.select(self.requests);
            let related: BTreeMap<_, _> =
                relations.iter().flat_map(|relation| relation.rules(class, self)).collect();
            let assign = |field: &Field| {
                let target = &field.typed.variable;
                let mut formula = field.formula.clone();
                // A field without values here keeps the rule of all requests, so that a list which
                // was always empty in a class can still be given elements.
                if let Some(rule) = related.get(target) {
                    formula.rule = rule.clone();
                } else if classes.len() > 1
                    && matches!(formula.rule, Rule::Random(_))
                    && let Some(own) = self.within(class, &requests, field)
                {
                    (formula.rule, formula.evidence.rows) = own;
                }
                let mut assignment = Assignment::new(target.clone(), formula);
                if field.needs_pool {
                    add_pool(&mut assignment, field, &requests);
                }
                assignment.is_surrogate = match field.anonymiser.sensitivity {
                    Sensitivity::Unused => assignment.value.rule.is_independent(),
                    sensitivity => {
                        matches!(sensitivity, Sensitivity::Id | Sensitivity::Fingerprint)
                    }
                };
                assignment
            };
            let mut fields: Vec<_> = self.fields.iter().map(assign).collect();
            for relation in relations {
                copy_equal_ids(relation, &mut fields);
            }
            RequestClass::new(class.weight() / total, Payload::new(fields))
        };
        classes.iter().map(describe).collect()
    }

    /// The rule for a field in `class`, whose `requests` these are, and its number of rows.
    fn within(&self, class: &Class, requests: &MessageHole, field: &Field) -> Option<(Rule, u64)> {
        let Field { typed, anonymiser, .. } = field;
        let occurrences = requests.occurrences(typed);
        let list = self.column(field).list;
        let weights = occurrences.rows.iter().map(|row| {
            let at = row.execution as usize;
            match (list, row.positions.first()) {
                (Some(list), Some(&position)) => {
                    let len = recorded_len(typed, &requests.values[at]);
                    class.members[at].element_weight(list, position, len)
                }
                _ => row.weight,
            }
        });
        let weighted = occurrences.values.iter().cloned().zip(weights);
        let weighted: Vec<_> = weighted.filter(|(_, weight)| *weight > 0.0).collect();
        Some((rule_of(anonymiser.distribution(&weighted)?), weighted.len() as u64))
    }
}

/// Makes the values of a field repeat within a request as often as they did in `requests`.
fn add_pool(assignment: &mut Assignment, field: &Field, requests: &MessageHole) {
    let TypedVariable { variable, kind } = &field.typed;
    let mut repeats = Repeats::default();
    for (request, row) in requests.values.iter().zip(&requests.rows) {
        let mut values = Vec::new();
        let mut add =
            |value: &Value, _: &[usize]| values.push(kind.coerce(value.aspect(variable.aspect)));
        request.for_each_at(variable.path.segments(), &mut Vec::new(), &|_| true, &mut add);
        repeats.add(values, row.weight);
    }
    let rule = &mut assignment.value.rule;
    let values = match &*rule {
        Rule::Random(values) => Some(values.clone()),
        other => other.expr().and_then(Expr::literal).map(Distribution::certain),
    };
    let Some(values) = values else { return };
    assignment.pool = repeats.pool(&values);
    if let Some(size) = assignment.pool {
        *rule = Rule::Random(field.anonymiser.pooled(&values, size));
    }
}

/// Writes an id that equals an earlier one as a copy of it, so that setting one sets both.
fn copy_equal_ids(relation: &Relation, fields: &mut [Assignment]) {
    let is_id = |term: &&Term| {
        matches!(term.anonymiser.sensitivity, Sensitivity::Id | Sensitivity::Fingerprint)
            && term.column.list.is_none()
    };
    let ids: Vec<_> = relation.terms.iter().filter(is_id).map(Term::variable).collect();
    let mut earlier: Vec<(Expr, Variable)> = Vec::new();
    for field in fields.iter_mut().filter(|field| ids.contains(&&field.target)) {
        let Rule::Exact(value) = &mut field.value.rule else { continue };
        match earlier.iter().find(|(other, _)| other == value) {
            Some((_, original)) => *value = original.clone().into(),
            None => earlier.push((value.clone(), field.target.clone())),
        }
    }
}
