//! Lowers formulas to terms, and resolves the names in them to PCM's variables.

use seffer_model::{Aggregate, Distribution, Expr, Formula, Rule};
use seffer_proto::{Aspect, Path, Scalar, Schema, Segment, Shape};

use super::elements::ElementAccess;
use super::{Binding, Precision, Reply, SeffBuilder};
use crate::palladio::assumption::Assumption;
use crate::palladio::lower::variable::{MessageType, MessageVariable};
use crate::palladio::stoex::{MAX_COPYING_DEPTH, Term, Type, copying_depth};

/// The field that a path in a formula leads to.
#[derive(Clone)]
pub(super) struct Place<'m> {
    /// The reply that has the field, or `None` for the request.
    reply: Option<Reply<'m>>,
    pub(super) message_type: MessageType<'m>,
    /// The path within that message.
    pub(super) path: Path,
}

impl<'m> Place<'m> {
    pub(super) fn is_in_request(&self) -> bool {
        self.reply.is_none()
    }

    pub(super) fn of_reply(schema: &'m Schema, reply: Reply<'m>) -> Self {
        let message_type = MessageType::reply(schema, &reply.callee.method);
        Self { reply: Some(reply), message_type, path: Path::default() }
    }
}

impl<'m> SeffBuilder<'_, 'm> {
    pub(super) fn lower_formula(&mut self, formula: &Formula) -> Term {
        if formula.rule.expr().is_some_and(|expr| copying_depth(expr) > MAX_COPYING_DEPTH) {
            self.unsupported(format!(
                "a formula nests roundings, remainders and logarithms more than \
                 {MAX_COPYING_DEPTH} deep; name a part of it with `let`"
            ));
        }
        let pmf = |values: &Distribution| Term::pmf(values.outcomes().iter().cloned());
        match &formula.rule {
            Rule::Exact(expr) => self.lower_with_aggregates(expr),
            Rule::Mostly { usually, share, otherwise } => match self.lower_with_aggregates(usually)
            {
                Term::Constant(usual) if usual.number().is_finite() => {
                    let others = otherwise.outcomes().iter();
                    let others = others.map(|(value, p)| (value.clone(), p * (1.0 - share)));
                    Term::pmf([(usual, *share)].into_iter().chain(others))
                }
                usual => Term::bernoulli((*share).into()).if_else(usual, pmf(otherwise)),
            },
            Rule::Noisy { typical, ratio } => {
                let is_precise = self.mode.precision != Precision::Magnitude;
                let ratio = if is_precise { pmf(ratio) } else { pmf(ratio).quantised() };
                self.lower_with_aggregates(typical).times_draw(ratio.with_short_factors())
            }
            Rule::Chance(probability) => Term::bernoulli(self.lower_with_aggregates(probability)),
            Rule::Random(values) => pmf(values),
        }
    }

    /// Lowers a formula with no more loops and helper calls than the `precision` needs.
    pub(super) fn lower_to(&mut self, precision: Precision, formula: &Formula) -> Term {
        let outer = std::mem::replace(&mut self.mode.precision, precision);
        let term = self.lower_formula(formula);
        self.mode.precision = outer;
        term
    }

    pub(super) fn lower_expr(&mut self, expr: &Expr) -> Term {
        match expr {
            Expr::Number(number) => (*number).into(),
            Expr::Integer(integer) => Term::Constant(Scalar::Integer(*integer)),
            Expr::Bool(truth) => (*truth).into(),
            Expr::Category(name) => Term::text(name),
            Expr::Variable(variable) => self.read(&variable.path, variable.aspect),
            Expr::Unary(op, a) => self.lower_expr(a).unary(*op),
            Expr::Binary(op, a, b) => self.lower_expr(a).binary(*op, self.lower_expr(b)),
            Expr::If(c, a, b) => self.lower_expr(c).if_else(self.lower_expr(a), self.lower_expr(b)),
            Expr::Aggregate { op, term, filter } => {
                self.lower_aggregate(Aggregate { op: *op, term, filter: filter.as_deref() })
            }
        }
    }

    /// Lowers a formula's variable, such as `i`, `query.status` or `len(files[].data)`.
    pub(super) fn read(&mut self, path: &Path, aspect: Aspect) -> Term {
        let is_status = matches!(path.segments(), [_, Segment::Field(part)] if &**part == "status");
        match (self.binding(path), path.segments(), aspect) {
            (Some(Binding::Value(value)), _, Aspect::Value) => value,
            (Some(Binding::Value(_) | Binding::List(_)), [_], Aspect::Has) => true.into(),
            (Some(Binding::List(list)), [_], _) => list.len,
            (Some(Binding::Reply(reply)), _, Aspect::Value) if is_status => {
                self.require(Some(&reply), &MessageVariable::Status)
            }
            (Some(Binding::Reply(_)), ..) if !is_status => self.read_field(path, aspect),
            (Some(Binding::List(_)) | None, ..) => self.read_field(path, aspect),
            (Some(Binding::Value(_) | Binding::Reply(_)), ..) => self.unsupported(format!(
                "Palladio cannot measure the text `{path}`; compare it instead"
            )),
        }
    }

    pub(super) fn resolve(&self, path: &Path) -> Place<'m> {
        let origin = match self.binding(path) {
            Some(Binding::Reply(reply)) => Place::of_reply(&self.lowering.model.schema, reply),
            Some(Binding::List(list)) => list.element,
            _ => return Place { reply: None, message_type: self.request_type, path: path.clone() },
        };
        // The path starts with `NAME.reply` or `NAME[]`.
        Place { path: origin.path.join(path.segments().get(2..).unwrap_or_default()), ..origin }
    }

    /// Returns the type of the field that `path` leads to.
    pub(super) fn shape_at(&self, path: &Path) -> Option<&'m Shape> {
        let place = self.resolve(path);
        place.message_type.field(place.path.segments()).map(|field| &field.shape)
    }

    fn read_field(&mut self, path: &Path, aspect: Aspect) -> Term {
        let place = self.resolve(path);
        let variable = place.message_type.variable(&place.path, aspect);
        let unset = variable.to_pcm(None).unset();
        if path.lists().any(|list| self.element_of(list).is_none()) {
            return unset;
        }
        let element = path.lists().next_back().and_then(|list| self.element_of(list));
        if element.is_none_or(|i| matches!(self.elements[i].access, ElementAccess::Forwarded)) {
            return self.load(&place, &variable, element);
        }
        // An element's fields are drawn independently of whether they are present. The reader
        // therefore checks every optional field between the element and the variable.
        let list_depth = place.path.lists().next_back().map_or(0, <[_]>::len);
        let optionals = place.message_type.optional_prefixes(place.path.segments());
        let mut present = Term::from(true);
        for field in optionals.filter(|field| field.len() > list_depth) {
            present = present.and(match place.message_type.oneof(field) {
                Some((oneof, case)) => self.load(&place, &oneof, element).equals(case),
                None => self.load(&place, &MessageVariable::Has(field.into()), element),
            });
        }
        if aspect == Aspect::Has && present != true.into() {
            return present;
        }
        present.if_else(self.load(&place, &variable, element), unset)
    }

    /// Reads a variable of the message, or its copy if it is in an `element` that is held.
    fn load(&mut self, place: &Place, variable: &MessageVariable, element: Option<usize>) -> Term {
        if let MessageVariable::Value(path, _) = variable
            && place.message_type.is_time(path.segments())
        {
            let part = |name| MessageVariable::Value(path.field(name), Type::Number);
            return self.load(place, &part("seconds"), element)
                + self.load(place, &part("nanos"), element) / 1e9;
        }
        let source = self.require(place.reply.as_ref(), variable);
        let (Term::Read(variable), Some(element)) = (&source, element) else { return source };
        if self.mode.precision == Precision::Magnitude
            && let Some(last) = self.elements[element].last(variable)
        {
            self.assume_magnitude();
            return last;
        }
        if self.elements[element].sample.has(variable) {
            self.assume(Assumption::SampledElements);
        }
        self.elements[element].read(variable)
    }

    /// Reads a variable of a reply or of the request, and obliges that message's sender to set it.
    pub(super) fn require(&mut self, reply: Option<&Reply>, variable: &MessageVariable) -> Term {
        if let Some(request) = &self.own_request {
            return request.read(variable);
        }
        let read = variable.to_pcm(reply.map(|reply| &*reply.root));
        if read.is_lazy() {
            self.lowering.assumptions.add(Assumption::IndependentElements);
        }
        if matches!(variable, MessageVariable::Size(inner) if !inner.segments().is_empty()) {
            self.assume(Assumption::ExtraVariables);
        }
        let is_precise = self.mode.precision != Precision::Magnitude;
        match reply {
            Some(reply) => self.lowering.in_reply.add(reply.callee, variable, is_precise),
            None => self.lowering.in_request.add(&self.behaviour.operation, variable, is_precise),
        }
        Term::Read(read)
    }
}
