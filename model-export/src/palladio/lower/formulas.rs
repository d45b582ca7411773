//! Turns formulas into terms over the variables that a SEFF has.

use seffer_model::{Call, Distribution, Expr, Formula, Rule, Unary};
use seffer_proto::{Aspect, Path, Segment, Shape, Variable};

use super::builder::{Binding, Builder, Element, Mode};
use super::figure::{Figure, MessageType, spell};
use crate::palladio::assumption::Assumption;
use crate::palladio::stoex::{BINARY, Key, MAX_COPYING_DEPTH, Term, Type, UNARY, copying_depth};

/// The message that a path leads into.
#[derive(Clone)]
enum Origin<'m> {
    Request,
    Reply { call: &'m Call, root: String },
}

/// A place that a formula names.
struct Place<'m> {
    origin: Origin<'m>,
    message: MessageType<'m>,
    /// Within the message.
    path: Path,
}

impl<'m> Builder<'_, 'm> {
    pub(super) fn formula(&mut self, formula: &Formula) -> Term {
        let draw = |values: &Distribution| Term::draw(values.outcomes().iter().cloned());
        if formula.rule.expr().is_some_and(|expr| copying_depth(expr) > MAX_COPYING_DEPTH) {
            self.refuse(format!(
                "a formula nests roundings, remainders and logarithms more than \
                 {MAX_COPYING_DEPTH} deep; name a part of it with `let`"
            ));
        }
        match &formula.rule {
            Rule::Exact(expr) => self.expr(expr),
            Rule::Mostly { usually, share, otherwise } => {
                Term::chance((*share).into()).choose(self.expr(usually), draw(otherwise))
            }
            Rule::Noisy { typical, ratio } => match self.expr(typical) {
                constant @ Term::Constant(_) => draw(ratio).map(|ratio| constant.clone() * ratio),
                typical => typical * draw(ratio),
            },
            Rule::Chance(probability) => Term::chance(self.expr(probability)),
            Rule::Random(values) => draw(values),
            _ => self.refuse_unknown("one of its rules"),
        }
    }

    /// A time, which is 0 where the formula gives none that could be spent.
    pub(super) fn seconds(&mut self, formula: &Formula) -> Term {
        let seconds =
            self.in_mode(Mode { rough_totals: true, ..self.mode }, |b| b.formula(formula));
        if seconds.is_finite() {
            return seconds.map(|seconds| seconds.unary(Unary::Hinge));
        }
        let seconds = self.steady("seconds", seconds);
        let usable =
            seconds.clone().exceeds(0.0).and(Term::from(f64::MAX).exceeds(seconds.clone()));
        usable.choose(seconds, 0.0)
    }

    pub(super) fn expr(&mut self, expr: &Expr) -> Term {
        match expr {
            Expr::Number(number) => (*number).into(),
            Expr::Integer(integer) => Term::Constant(seffer_proto::Scalar::Integer(*integer)),
            Expr::Bool(truth) => (*truth).into(),
            Expr::Category(name) => Term::text(name),
            Expr::Variable(Variable { path, aspect }) => self.read(path, *aspect),
            Expr::Unary(op, a) if UNARY.contains(op) => self.expr(a).unary(*op),
            Expr::Binary(op, a, b) if BINARY.iter().any(|(known, _)| known == op) => {
                self.expr(a).binary(*op, self.expr(b))
            }
            Expr::If(condition, a, b) => self.expr(condition).choose(self.expr(a), self.expr(b)),
            Expr::Sum(term) | Expr::Count(term) => self.total(term),
            _ => self.refuse_unknown(&format!("`{expr}`")),
        }
    }

    pub(super) fn read(&mut self, path: &Path, aspect: Aspect) -> Term {
        let status = Segment::Field("status".into());
        match (self.binding(path), path.segments(), aspect) {
            (Some(Binding::Value(value)), _, Aspect::Value) => value,
            (Some(Binding::Value(_) | Binding::Batch { .. }), [_], Aspect::Has) => true.into(),
            (Some(Binding::Batch { len, .. }), [_], _) => len,
            (Some(Binding::Call { call, root }), [_, part], Aspect::Value) if *part == status => {
                self.stored(&Origin::Reply { call, root }, &Figure::Status)
            }
            (Some(Binding::Value(_)), ..) => self.refuse_length(path),
            (Some(Binding::Call { .. }), [_, part], _) if *part == status => {
                self.refuse_length(path)
            }
            _ => self.read_field(path, aspect),
        }
    }

    fn refuse_length(&mut self, path: &Path) -> Term {
        self.refuse(format!("Palladio cannot measure the text `{path}`; compare it instead"));
        Term::unset(Type::Number)
    }

    /// The variable that counts `case` in `list`, if callers can supply one.
    pub(super) fn occurrences(&mut self, list: &Path, case: &str) -> Option<Term> {
        if self.binding(list).is_some() || list.lists().next().is_some() {
            return None;
        }
        self.assume(Assumption::ExtraVariables);
        Some(self.stored(&Origin::Request, &Figure::Occurrences(list.clone(), case.into())))
    }

    /// Whether `path` is a field that is kept as text.
    pub(super) fn is_kept_text(&self, path: &Path) -> bool {
        let place = self.place(path);
        place.message.field(place.path.segments()).is_some_and(|f| f.shape == Shape::KeptText)
    }

    pub(super) fn has_cursor(&self, list: &[Segment]) -> bool {
        self.cursor(list).is_some()
    }

    fn cursor(&self, list: &[Segment]) -> Option<usize> {
        self.cursors.iter().rposition(|cursor| cursor.list.segments() == list)
    }

    fn binding(&self, path: &Path) -> Option<Binding<'m>> {
        self.scope.names.get(path.root()?).cloned()
    }

    fn place(&self, path: &Path) -> Place<'m> {
        match self.binding(path) {
            Some(Binding::Call { call, root }) => Place {
                origin: Origin::Reply { call, root },
                message: MessageType::reply(&self.lowering.model.schema, &call.operation.method),
                path: path.segments()[2..].into(),
            },
            Some(Binding::Batch { list, .. }) => {
                let whole = self.place(&list);
                Place { path: whole.path.join(&path.segments()[1..]), ..whole }
            }
            _ => {
                Place { origin: Origin::Request, message: self.request_type(), path: path.clone() }
            }
        }
    }

    fn read_field(&mut self, written: &Path, aspect: Aspect) -> Term {
        let place = self.place(written);
        let figure = place.message.figure(&place.path, aspect);
        let unset = Term::unset(figure.key(None).value_type());
        if !written.lists().all(|list| self.has_cursor(list)) {
            return unset;
        }
        let Some(cursor) = written.lists().next_back().and_then(|list| self.cursor(list)) else {
            return self.fetch(&place, &figure, None);
        };
        if matches!(self.cursors[cursor].element, Element::Copied) {
            return self.fetch(&place, &figure, Some(cursor));
        }
        // An element's fields are drawn apart from their presence, so the reader joins the two.
        let element = place.path.lists().next_back().map_or(0, <[_]>::len);
        let mut present = Term::from(true);
        for optional in place.message.optionals(place.path.segments()) {
            if optional.len() > element {
                present = present.and(self.presence(&place, optional, cursor));
            }
        }
        if matches!(figure, Figure::Has(_)) && present != true.into() {
            return present;
        }
        present.choose(self.fetch(&place, &figure, Some(cursor)), unset)
    }

    fn presence(&mut self, place: &Place<'m>, field: &[Segment], cursor: usize) -> Term {
        match place.message.oneof(field) {
            Some((oneof, case)) => {
                self.fetch(place, &Figure::Case(oneof), Some(cursor)).equals(case)
            }
            None => self.fetch(place, &Figure::Has(field.into()), Some(cursor)),
        }
    }

    /// A figure of the element that `cursor` stands on, or of the message itself.
    fn fetch(&mut self, place: &Place<'m>, figure: &Figure, cursor: Option<usize>) -> Term {
        let source = match figure {
            Figure::Value(path, _) if place.message.is_time(path.segments()) => {
                let [seconds, nanos] = ["seconds", "nanos"].map(|part| {
                    self.stored(&place.origin, &Figure::Value(path.field(part), Type::Number))
                });
                seconds + nanos / 1e9
            }
            _ => self.stored(&place.origin, figure),
        };
        let element = cursor.map(|cursor| &mut self.cursors[cursor].element);
        let Some(Element::Held { root, sources }) = element else { return source };
        let inner = figure.path().rsplit(|segment| *segment == Segment::Each).next();
        let suffix = matches!(figure, Figure::Size(_)).then(|| "_size".to_owned());
        let segments = [root.clone()].into_iter().chain(spell(inner.unwrap_or_default()));
        let key = Key { segments: segments.chain(suffix).collect(), ..figure.key(None) };
        sources.insert(key.clone(), source);
        Term::Read(key)
    }

    /// The variable that holds `figure`. From now on, whoever makes the message has to set it.
    fn stored(&mut self, origin: &Origin<'m>, figure: &Figure) -> Term {
        if let Some(request) = &self.own_request {
            return request.figure(figure);
        }
        if figure.key(None).is_lazy() {
            self.lowering.assumptions.note(Assumption::IndependentElements);
        }
        if matches!(figure, Figure::Size(inner) if !inner.segments().is_empty()) {
            self.assume(Assumption::ExtraVariables);
        }
        let (needs, reader) = (&mut self.lowering.needs, self.behaviour.operation.clone());
        let Origin::Reply { call, root } = origin else {
            needs.inputs.entry(reader).or_default().insert(figure.clone());
            return Term::Read(figure.key(None));
        };
        needs.results.entry(call.operation.clone()).or_default().insert(figure.clone());
        let site = (reader, call.name.clone(), call.operation.clone());
        needs.replies.entry(site).or_default().insert(figure.clone());
        Term::Read(figure.key(Some(root)))
    }
}
