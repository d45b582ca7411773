//! The fields of the recorded requests, each with its distribution over all of them.

use seffer_model::{Expr, FeatureRange, Formula, Location, Rule};
use seffer_proto::{Aspect, Path, Scalar, Variable};

use super::class::Column;
use super::rule_of;
use super::term::{Term, magnitude};
use crate::features::{MessageHole, TypedVariable, ValueKind, is_list_len, varies};
use crate::postprocess::{Analysis, Anonymiser, Decision, Sensitivity};

/// The recorded requests, and what holds for all of them.
pub(super) struct Workload<'a> {
    pub(super) requests: &'a MessageHole,
    pub(super) fields: Vec<Field<'a>>,
}

pub(super) struct Field<'a> {
    pub(super) typed: TypedVariable,
    pub(super) anonymiser: Anonymiser<'a>,
    /// The decisions that read it.
    decisions: &'a [Decision],
    /// Its formula over all requests.
    pub(super) formula: Formula,
    /// Whether it matters how often its values repeat within a request.
    pub(super) needs_pool: bool,
    /// The least and the greatest finite value.
    range: [f64; 2],
    /// The number of an earlier length that it always equals, as in parallel lists, or its own.
    original: usize,
    is_list: bool,
}

impl<'a> Workload<'a> {
    pub(super) fn new(
        requests: &'a MessageHole,
        analysis: &'a Analysis<'a>,
        location: &Location,
    ) -> Self {
        let mut lengths: Vec<(usize, Vec<Scalar>)> = Vec::new();
        let mut fields: Vec<Field> = Vec::new();
        for typed in requests.variables(analysis.schema) {
            let target = &typed.variable;
            let occurrences = requests.occurrences(&typed);
            let values = occurrences.values;
            let anonymiser = Anonymiser::new(analysis, location, target, &values);
            if anonymiser.sensitivity == Sensitivity::Fingerprint
                && !analysis.liveness.depends_on(location, target)
            {
                continue;
            }
            let weights = occurrences.rows.iter().map(|row| row.weight);
            let weighted: Vec<_> = values.iter().cloned().zip(weights).collect();
            let Some(distribution) = anonymiser.distribution(&weighted) else { continue };
            let decisions = analysis.decisions.on(location, target);
            let needs_pool = anonymiser.needs_pool(target, distribution.quantile(0.5));
            let mut formula = Formula::from(rule_of(distribution));
            formula.evidence.rows = values.len() as u64;
            let numbers = || values.iter().map(magnitude).filter(|number| number.is_finite());
            let range = [numbers().fold(f64::MAX, f64::min), numbers().fold(f64::MIN, f64::max)];
            let outermost = target.path.lists().next().is_none();
            let is_list = is_list_len(analysis.schema, &requests.message, target);
            if is_list && outermost {
                let input = Expr::Variable(target.clone());
                formula.evidence.ranges.push(FeatureRange { input, min: range[0], max: range[1] });
            }
            let may_follow = outermost && values.len() == requests.values.len() && varies(&values);
            let twin = lengths.iter().find(|(_, earlier)| may_follow && *earlier == values);
            let original = twin.map_or(fields.len(), |(twin, _)| *twin);
            if let Some(twin) = fields.get(original) {
                formula.rule = Rule::Exact(Expr::Variable(twin.typed.variable.clone()));
            } else if outermost && target.aspect == Aspect::Len && typed.kind == ValueKind::Number {
                lengths.push((original, values));
            }
            fields.push(Field {
                typed,
                anonymiser,
                decisions,
                formula,
                needs_pool,
                range,
                original,
                is_list,
            });
        }
        Self { requests, fields }
    }

    /// The random variables that matter: those that are read, and the lengths of lists.
    pub(super) fn free_variables(&self, is_read: impl Fn(&Variable) -> bool) -> Vec<Column<'_>> {
        let matters = |number: usize| {
            let mut alike = self.fields.iter().filter(|field| field.original == number);
            alike.any(|field| field.is_list || is_read(&field.typed.variable))
        };
        let free = self.fields.iter().enumerate().filter(|(number, field)| {
            matches!(field.formula.rule, Rule::Random(_))
                && field.typed.variable.path.lists().count() <= 1
                && !field.anonymiser.sensitivity.is_relative()
                && matters(*number)
        });
        free.map(|(_, field)| self.column(field)).collect()
    }

    /// A field with the number of the outermost list around it.
    pub(super) fn column<'f>(&self, Field { typed, .. }: &'f Field) -> Column<'f> {
        let list = typed.variable.path.lists().next();
        let len = list.and_then(|list| self.field(&Variable::new(Path::from(list), Aspect::Len)));
        Column { typed, list: len.map(|len| len.original) }
    }

    /// The decisions on these requests, each once. A length is replaced by the one that it follows.
    pub(super) fn decisions(&self) -> Vec<Decision> {
        let original = |variable: &Variable| {
            Some(self.fields[self.field(variable)?.original].typed.variable.clone().into())
        };
        let own = |field: &Field<'a>| {
            let first = field.typed.variable.clone();
            field.decisions.iter().filter(move |d| d.variables().first() == Some(&&first))
        };
        self.fields.iter().flat_map(own).map(|decision| decision.with(original)).collect()
    }

    /// A variable as the term of a relation, unless it is in nested lists.
    pub(super) fn term(&self, variable: &Variable) -> Option<Term<'_>> {
        if variable.path.lists().count() > 1 {
            return None;
        }
        let field = self.field(variable)?;
        Some(Term {
            column: self.column(field),
            anonymiser: field.anonymiser.clone(),
            range: field.range,
        })
    }

    fn field(&self, variable: &Variable) -> Option<&Field<'a>> {
        self.fields.iter().find(|field| field.typed.variable == *variable)
    }
}
