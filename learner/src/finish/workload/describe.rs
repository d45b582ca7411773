//! Gives each field of a class its distribution.

use std::collections::BTreeMap;

use seffer_model::{
    Assignment, Distribution, Evidence, Expr, Formula, Holder, InputRange, Payload, RequestClass,
    Rule,
};
use seffer_proto::{Aspect, Path, Scalar, Schema, Segment, Variable};

use super::class::{Class, Column, held};
use super::relation::{Relation, Term};
use crate::finish::decisions::Decision;
use crate::finish::needs::Needs;
use crate::finish::privacy::{Disguise, Nature};
use crate::tables::{Figure, Kind, MessageSlot, varies};

/// The recorded requests, and what holds for all of them.
pub(super) struct Workload<'a> {
    pub(super) requests: &'a MessageSlot,
    fields: Vec<Field<'a>>,
}

struct Field<'a> {
    figure: Figure,
    disguise: Disguise<'a>,
    /// All that read it.
    decisions: &'a [Decision],
    /// Over all requests.
    formula: Formula,
    /// The least and the greatest finite value.
    range: [f64; 2],
    /// The number of the field whose length it always equals, as those of lists side by side do;
    /// or else its own.
    original: usize,
    is_list: bool,
}

impl<'a> Workload<'a> {
    pub(super) fn new(
        schema: &Schema,
        requests: &'a MessageSlot,
        needs: &'a Needs,
        holder: Holder,
    ) -> Self {
        let mut lengths: Vec<(usize, Vec<Scalar>)> = Vec::new();
        let mut fields: Vec<Field> = Vec::new();
        for figure in requests.figures(schema) {
            let (target, places) = (&figure.variable, requests.places(&figure));
            let (values, weights) = (places.values, places.points.iter().map(|point| point.weight));
            let disguise = Disguise::new(needs, &holder, target, &values);
            let weighted = Vec::from_iter(values.iter().cloned().zip(weights));
            let Some(distribution) = disguise.distribution(&weighted) else { continue };
            let mut formula = Formula::new(rule_of(distribution), Evidence::default());
            formula.evidence.rows = values.len() as u64;
            let numbers = || values.iter().map(Scalar::number).filter(|number| number.is_finite());
            let range = [numbers().fold(f64::MAX, f64::min), numbers().fold(f64::MIN, f64::max)];
            let outermost = target.path.lists().next().is_none();
            let field = schema.field_at(&requests.message, target.path.segments());
            let is_list = target.aspect == Aspect::Len
                && target.path.segments().last() != Some(&Segment::Each)
                && field.is_some_and(|field| field.label.is_list());
            if is_list && outermost {
                let range = InputRange::new(Expr::Variable(target.clone()), range[0], range[1]);
                formula.evidence.ranges.push(range);
            }
            let may_follow = outermost && values.len() == requests.values.len() && varies(&values);
            let twin = lengths.iter().find(|(_, earlier)| may_follow && *earlier == values);
            let original = twin.map_or(fields.len(), |(twin, _)| *twin);
            if let Some(twin) = fields.get(original) {
                formula.rule = Rule::Exact(Expr::Variable(twin.figure.variable.clone()));
            } else if outermost && target.aspect == Aspect::Len && figure.kind == Kind::Number {
                lengths.push((original, values));
            }
            let decisions = needs.decisions.on(&holder, target);
            fields.push(Field { figure, disguise, decisions, formula, range, original, is_list });
        }
        Self { requests, fields }
    }

    /// The figures that are drawn and matter: those that are read, and the lengths of lists.
    pub(super) fn free_figures(&self, is_read: impl Fn(&Variable) -> bool) -> Vec<Column<'_>> {
        let matters = |number: usize| {
            let mut alike = self.fields.iter().filter(|field| field.original == number);
            alike.any(|field| field.is_list || is_read(&field.figure.variable))
        };
        let free = self.fields.iter().enumerate().filter(|(number, field)| {
            matches!(field.formula.rule, Rule::Random(_))
                && field.figure.variable.path.lists().count() <= 1
                && !field.disguise.nature.is_relative()
                && matters(*number)
        });
        free.map(|(_, Field { figure, .. })| Column { figure, list: self.list_around(figure) })
            .collect()
    }

    /// The number of the outermost list around `figure`.
    fn list_around(&self, figure: &Figure) -> Option<usize> {
        let len = Variable::new(Path::from(figure.variable.path.lists().next()?), Aspect::Len);
        Some(self.field(&len)?.original)
    }

    /// The decisions on these requests, each once, over fields that follow no other.
    pub(super) fn decisions(&self) -> Vec<Decision> {
        let original = |variable: &Variable| {
            Some(self.fields[self.field(variable)?.original].figure.variable.clone().into())
        };
        let own = |field: &Field<'a>| {
            let first = field.figure.variable.clone();
            field
                .decisions
                .iter()
                .filter(move |decision| decision.variables().first() == Some(&&first))
        };
        self.fields.iter().flat_map(own).map(|decision| decision.with(original)).collect()
    }

    /// A figure outside lists or directly in one, as a part of a relation.
    pub(super) fn term(&self, variable: &Variable) -> Option<Term<'_>> {
        let Field { figure, disguise, range, .. } = self.field(variable)?;
        let column = Column { figure, list: self.list_around(figure) };
        (variable.path.lists().count() <= 1).then(|| Term {
            column,
            disguise: disguise.clone(),
            range: *range,
        })
    }

    fn field(&self, variable: &Variable) -> Option<&Field<'a>> {
        self.fields.iter().find(|field| field.figure.variable == *variable)
    }

    pub(super) fn describe(&self, classes: &[Class], relations: &[Relation]) -> Vec<RequestClass> {
        let total: f64 = classes.iter().map(Class::weight).sum();
        let describe = |class: &Class| {
            let requests = class.select(self.requests);
            let related: BTreeMap<_, _> =
                relations.iter().flat_map(|relation| relation.rules(class, self)).collect();
            let assign = |field: &Field| {
                let (target, mut formula) = (&field.figure.variable, field.formula.clone());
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
                assignment.stand_in = match field.disguise.nature {
                    Nature::Unused => assignment.value.rule.is_independent(),
                    nature => nature == Nature::Id,
                };
                assignment
            };
            let mut fields = Vec::from_iter(self.fields.iter().map(assign));
            relations.iter().for_each(|relation| copy_equal_ids(relation, &mut fields));
            RequestClass::new(class.weight() / total, Payload::new(fields))
        };
        classes.iter().map(describe).collect()
    }

    /// The rule for a field in `class`, whose `requests` these are, and its number of rows.
    fn within(
        &self,
        class: &Class,
        requests: &MessageSlot,
        Field { figure, disguise, .. }: &Field,
    ) -> Option<(Rule, u64)> {
        let (places, list) = (requests.places(figure), self.list_around(figure));
        let weights = places.points.iter().map(|point| {
            let at = point.execution as usize;
            match (list, point.positions.first()) {
                (Some(list), Some(&position)) => {
                    let len = held(figure, &requests.values[at]);
                    class.members[at].element_weight(list, position, len)
                }
                _ => point.weight,
            }
        });
        let rows: Vec<_> =
            places.values.iter().cloned().zip(weights).filter(|(_, w)| *w > 0.0).collect();
        Some((rule_of(disguise.distribution(&rows)?), rows.len() as u64))
    }
}

/// Writes an id that equals an earlier one as a copy of it, so that setting one sets both.
fn copy_equal_ids(relation: &Relation, fields: &mut [Assignment]) {
    let is_id = |term: &&Term| term.disguise.nature == Nature::Id && term.column.list.is_none();
    let ids = Vec::from_iter(relation.terms.iter().filter(is_id).map(Term::variable));
    let mut earlier: Vec<(Expr, Variable)> = Vec::new();
    for field in fields.iter_mut().filter(|field| ids.contains(&&field.target)) {
        let Rule::Exact(value) = &mut field.value.rule else { continue };
        match earlier.iter().find(|(other, _)| other == value) {
            Some((_, original)) => *value = original.clone().into(),
            None => earlier.push((value.clone(), field.target.clone())),
        }
    }
}

/// The rule that draws from `values`.
pub(super) fn rule_of(values: Distribution) -> Rule {
    match values.outcomes() {
        [(only, _)] => Rule::Exact(only.clone().into()),
        _ => Rule::Random(values),
    }
}
