//! Turns a payload into the variables of a message.

use std::collections::{BTreeMap, BTreeSet};

use seffer_model::{Assignment, Expr, Payload, Unary};
use seffer_proto::{Aspect, Path, Segment, Shape};

use super::builder::{Builder, Cursor, Element, Mode};
use super::figure::{Figure, MessageType};
use super::helpers;
use super::totals::times;
use crate::palladio::assumption::Assumption;
use crate::palladio::stoex::{Characterisation, Term, Type};
use crate::palladio::tree::Usage;

/// A message as its payload makes it.
#[derive(Clone)]
pub(super) struct Draft<'m> {
    pub(super) message: MessageType<'m>,
    /// Outside of lists, none of these is random.
    assigned: BTreeMap<Figure, Term>,
    /// The lengths of the texts that are assigned as categories.
    text_lengths: BTreeMap<Path, Term>,
    other_bytes: Term,
}

impl<'m> Builder<'_, 'm> {
    /// Sets what `payload` assigns, the size and all that is `needed`, in a message called `root`.
    pub(super) fn message(
        &mut self,
        message: MessageType<'m>,
        payload: &Payload,
        needed: BTreeSet<Figure>,
        root: Option<&str>,
    ) -> Vec<Usage> {
        let draft = self.draft(message, payload);
        let mut figures = needed;
        figures.insert(Figure::whole_size());
        figures.extend(draft.assigned.keys().map(|figure| match figure {
            Figure::Value(time, _) if message.is_time(time.segments()) => {
                Figure::Value(time.field("seconds"), Type::Number)
            }
            other => other.clone(),
        }));
        let set = |figure: &Figure| Usage::new(figure.key(root), self.settle(&draft, figure));
        figures.iter().map(set).collect()
    }

    /// As [`Draft::figure`], but counts a case element by element.
    fn settle(&mut self, draft: &Draft, figure: &Figure) -> Term {
        if let Figure::Occurrences(list, case) = figure
            && let (count, hit) = draft.hits(list, case)
            && hit.is_random()
        {
            let name = format!("count_{case}");
            let total = self.fresh_key(&name, Characterisation::Value(Type::Number));
            self.assist(&name, helpers::sum(&self.routine.host, &total, count, hit));
            return Term::Read(total);
        }
        draft.figure(figure)
    }

    fn draft(&mut self, message: MessageType<'m>, payload: &Payload) -> Draft<'m> {
        let mut draft = Draft::new(message);
        for assignment in &payload.fields {
            let (path, aspect) = (&assignment.target.path, assignment.target.aspect);
            let figure = message.figure(path, aspect);
            let shape = message.field(path.segments()).map(|field| &field.shape);
            self.at_target(assignment, |b| {
                let value = b.formula(&assignment.value);
                if aspect == Aspect::Value && shape == Some(&Shape::KeptText) {
                    draft.text_lengths.insert(path.clone(), b.text_length(assignment, &value));
                }
                let value = b.fit(value, &figure, shape);
                draft.assigned.insert(figure, value);
            });
            if let Some(request) = &mut self.own_request {
                request.clone_from(&draft);
            }
        }
        if let Some(bytes) = &payload.other_bytes {
            let rough = Mode { rough_totals: true, ..self.mode };
            draft.other_bytes = self.in_mode(rough, |b| b.formula(bytes)).count();
        }
        draft
    }

    /// Runs `build` with the free lists of the formula standing beside those of its target.
    fn at_target(&mut self, assignment: &Assignment, build: impl FnOnce(&mut Self)) {
        let (depth, outer) = (assignment.target.path.lists().count(), self.cursors.len());
        let variables = assignment.value.rule.expr().map(Expr::variables).unwrap_or_default();
        let mut beside = Vec::new();
        for variable in variables {
            let free = variable.path.lists().filter(|list| !self.has_cursor(list)).take(depth);
            beside.extend(free.map(|list| Cursor { list: list.into(), element: Element::Copied }));
        }
        self.cursors.extend(beside);
        if depth > 0 {
            self.lowering.assumptions.note(Assumption::TotalFromOneElement);
        }
        self.in_mode(
            Mode { rough_totals: self.mode.rough_totals || depth > 0, ..self.mode },
            build,
        );
        self.cursors.truncate(outer);
    }

    /// `value` as the field holds it: drawn once unless it is per element, and rounded.
    fn fit(&mut self, value: Term, figure: &Figure, shape: Option<&Shape>) -> Term {
        let key = figure.key(None);
        let name = key.segments.join("_");
        let integer = match (figure, shape) {
            (Figure::Len(_), _) if key.is_lazy() => return value.count(),
            (Figure::Len(_), _) => return self.steady_count(&name, value),
            (Figure::Value(..), Some(Shape::Int(encoding))) => Some(encoding),
            _ => None,
        };
        let whole = value.is_whole();
        let value = if key.is_lazy() { value } else { self.steady(&name, value) };
        let Some(encoding) = integer else { return value };
        value.map(|value| {
            let rounded = if whole { value } else { (value + 0.5).unary(Unary::Floor) };
            if encoding.is_unsigned() { rounded.unary(Unary::Hinge) } else { rounded }
        })
    }

    /// The length of a text that is copied or spelled out.
    fn text_length(&mut self, assignment: &Assignment, text: &Term) -> Term {
        let copied = assignment.value.rule.expr().map(Expr::variables).unwrap_or_default();
        let source = copied.iter().rev().find(|variable| self.is_kept_text(&variable.path));
        let length = source.map_or(0.0.into(), |source| self.read(&source.path, Aspect::Len));
        measure(text, &length)
    }
}

/// The length of `text`, in which any variable has the length `of_variable`.
fn measure(text: &Term, of_variable: &Term) -> Term {
    match text {
        Term::Constant(value) => (value.category().len() as f64).into(),
        Term::Draw(_) => text.clone().map(|constant| measure(&constant, of_variable)),
        Term::If(condition, a, b) => {
            condition.clone().choose(measure(a, of_variable), measure(b, of_variable))
        }
        _ => of_variable.clone(),
    }
}

impl<'m> Draft<'m> {
    pub(super) fn new(message: MessageType<'m>) -> Self {
        let (assigned, text_lengths) = Default::default();
        Self { message, assigned, text_lengths, other_bytes: 0.0.into() }
    }

    /// What a reader of the message finds.
    pub(super) fn figure(&self, figure: &Figure) -> Term {
        // Presence that is drawn per element is left to the reader, who holds one draw of it.
        let known = self.message.optionals(figure.path()).map(|field| self.presence(field));
        let present = known.filter(|known| !known.is_random()).fold(true.into(), Term::and);
        let value = self.if_present(figure);
        match figure {
            Figure::Has(_) if !value.is_random() && present != true.into() => present,
            _ => present.choose(value, Term::unset(figure.key(None).value_type())),
        }
    }

    /// The figure, given that the fields around it are set.
    pub(super) fn if_present(&self, figure: &Figure) -> Term {
        match (figure, self.assigned.get(figure)) {
            (Figure::Has(path), _) => self.presence(path.segments()),
            (_, Some(value)) => value.clone(),
            (Figure::Size(path), _) if path.segments().is_empty() => {
                self.size(path) + self.other_bytes.clone()
            }
            (Figure::Size(path), _) => self.size(path),
            (Figure::Case(oneof), _) => self.implied_case(oneof),
            (Figure::Len(path), _) => self.text_lengths.get(path).cloned().unwrap_or(0.0.into()),
            (Figure::Occurrences(list, case), _) => {
                let (count, hit) = self.hits(list, case);
                times(count, hit)
            }
            (Figure::Value(path, value_type), _) => match path.segments() {
                [time @ .., Segment::Field(part)]
                    if &**part == "seconds" && self.message.is_time(time) =>
                {
                    self.if_present(&Figure::Value(time.into(), Type::Number))
                }
                _ => Term::unset(*value_type),
            },
            (Figure::Status, _) => Term::unset(Type::Text),
        }
    }

    /// Whether the field at `path` is sent, given that the message around it is.
    pub(super) fn presence(&self, path: &[Segment]) -> Term {
        let chosen = self.message.oneof(path).and_then(|(oneof, case)| {
            Some(self.assigned.get(&Figure::Case(oneof))?.clone().equals(case))
        });
        let touched = || self.assigned.keys().any(|figure| figure.path().starts_with(path));
        match (chosen, self.assigned.get(&Figure::Has(path.into())).cloned()) {
            (Some(chosen), Some(has)) if !chosen.is_random() => chosen.and(has),
            (Some(only), _) | (None, Some(only)) => only,
            (None, None) => (path.is_empty() || touched()).into(),
        }
    }

    /// The case that the oneof's fields give away.
    fn implied_case(&self, oneof: &Path) -> Term {
        let Some((_, parent)) = oneof.segments().split_last() else { return Term::text("") };
        let fields = self.message.shape(parent).map_or(&[][..], |shape| &shape.fields);
        let cases = fields.iter().filter(|field| field.oneof.as_ref() == oneof.leaf());
        cases.rev().fold(Term::text(""), |rest, case| {
            let path = Path::from(parent).field(case.name.clone());
            self.presence(path.segments()).choose(Term::text(&case.name), rest)
        })
    }

    /// The length of a list of enums, and 1 or 0 for whether an element is `case`.
    fn hits(&self, list: &Path, case: &str) -> (Term, Term) {
        let element = self.if_present(&Figure::Value(list.each(), Type::Text));
        (self.figure(&Figure::Len(list.clone())), element.equals(case).into_number())
    }
}
