//! Sums and counts over lists, for which StoEx has no form.

use seffer_model::{Binary, Expr};
use seffer_proto::{Aspect, Path, Shape, Variable};

use super::builder::{Binding, Builder, Cursor, Element};
use crate::palladio::assumption::Assumption;
use crate::palladio::stoex::{Characterisation, Key, Term, Type};
use crate::palladio::tree::Kind;

impl Builder<'_, '_> {
    /// The total of `term` over the list that it enters, with `true` as 1.
    pub(super) fn total(&mut self, term: &Expr) -> Term {
        let Some(list) = term.ranges_over() else { return 0.0.into() };
        if let Some(count) = self.count_of_case(&list, term) {
            return count;
        }
        if let Some((_, known)) = self.scope.totals.iter().find(|(known, _)| known == term) {
            return known.clone();
        }
        let levels = self.levels(&list, term);
        if self.mode.rough_totals {
            self.lowering.assumptions.note(Assumption::TotalFromOneElement);
            return self.extrapolate(term, &levels);
        }
        let total = self.fresh_key("total", Characterisation::Value(Type::Number));
        self.set(&total, 0.0);
        self.accumulate(term, &levels, &total);
        if list.lists().next().is_none() && self.depends_on_messages_alone(term) {
            self.scope.totals.push((term.clone(), Term::from(&total)));
        }
        Term::Read(total)
    }

    /// `count(types[] == "TEXT")` and its opposite, for a request's list of enums.
    fn count_of_case(&mut self, list: &Path, term: &Expr) -> Option<Term> {
        let Expr::Binary(op @ (Binary::Equal | Binary::NotEqual), a, b) = term else { return None };
        let ((Expr::Variable(Variable { path, .. }), Expr::Category(case))
        | (Expr::Category(case), Expr::Variable(Variable { path, .. }))) = (&**a, &**b)
        else {
            return None;
        };
        let Shape::Enum(name) = &self.request_type().field(list.segments())?.shape else {
            return None;
        };
        let values = &self.lowering.model.schema.enums.get(name)?.values;
        if *path != list.each() || values.iter().all(|(known, _)| known != case) {
            return None;
        }
        let count = self.occurrences(list, case)?;
        Some(if *op == Binary::Equal { count } else { self.read(list, Aspect::Len) - count })
    }

    /// Whether no `let`, index or batch is read, which a loop might bind anew.
    fn depends_on_messages_alone(&self, term: &Expr) -> bool {
        let roots = term.variables().into_iter().filter_map(|variable| variable.path.root());
        let mut bindings = roots.filter_map(|root| self.scope.names.get(root));
        bindings.all(|binding| matches!(binding, Binding::Call { .. }))
    }

    /// The lists to pass over, outermost first. The first of each level gives the number of turns.
    fn levels(&self, list: &Path, term: &Expr) -> Vec<Vec<Path>> {
        let outer = list.lists().filter(|outer| !self.has_cursor(outer));
        let depth = list.lists().count();
        let mut innermost = vec![list.clone()];
        for beside in term.variables().iter().filter_map(|v| v.path.lists().nth(depth)) {
            if innermost.iter().all(|known| known.segments() != beside) {
                innermost.push(beside.into());
            }
        }
        outer.map(|outer| vec![outer.into()]).chain([innermost]).collect()
    }

    fn accumulate(&mut self, term: &Expr, levels: &[Vec<Path>], total: &Key) {
        let Some((lists, deeper)) = levels.split_first() else {
            let addend = self.expr(term).into_number();
            return self.set(total, Term::from(total) + addend);
        };
        let count = self.read(&lists[0], Aspect::Len);
        let body = self.nested(|b| b.on_elements(lists, |b| b.accumulate(term, deeper, total)));
        self.assist(&format!("add up {}", total.root()), Kind::Loop { count, body });
    }

    fn extrapolate(&mut self, term: &Expr, levels: &[Vec<Path>]) -> Term {
        let Some((lists, deeper)) = levels.split_first() else {
            return self.expr(term).into_number();
        };
        let (count, outer) = (self.read(&lists[0], Aspect::Len), self.cursors.len());
        let drawn = lists.iter().map(|list| Cursor { list: list.clone(), element: Element::Drawn });
        self.cursors.extend(drawn);
        let element = self.extrapolate(term, deeper);
        self.cursors.truncate(outer);
        times(count, element)
    }
}

/// `count` times one element, which an empty list need not describe.
pub(super) fn times(count: Term, element: Term) -> Term {
    if element == 0.0.into() {
        return element;
    }
    // A random count could come out as 0 at one read and not at the other.
    let guarded = element.reads().iter().any(|key| key.is_lazy()) && !count.is_random();
    let product = count.clone() * element;
    if guarded { count.exceeds(0.0).choose(product, 0.0) } else { product }
}
