//! Lowers `sum` and `count`, for which StoEx has no form.
//!
//! ```text
//! sum(len(files[]))   →   total = 0; loop len(files) times { total = total + len(files[]) }
//! or, as an estimate  →   len(files) * len(files[])
//! ```

use seffer_model::{Binary, Expr};
use seffer_proto::{Aspect, Path, Shape};

use super::{Binding, ElementAccess, ElementBinding, SeffBuilder};
use crate::palladio::assumption::Assumption;
use crate::palladio::ir::ActionKind;
use crate::palladio::lower::variable::MessageVariable;
use crate::palladio::stoex::{NUMBER, PcmVariable, Term};

impl SeffBuilder<'_, '_> {
    /// Lowers the total of `addend` over the list that it reads, where `true` counts as 1.
    pub(super) fn lower_total(&mut self, addend: &Expr) -> Term {
        let Some(list) = addend.ranges_over() else { return 0.0.into() };
        if let Some(count) = self.count_from_caller(&list, addend) {
            return count;
        }
        if let Some((_, total)) = self.totals.iter().find(|(known, _)| known == addend) {
            return total.clone();
        }
        let nest = self.loop_nest(&list, addend);
        if self.mode.estimating_totals {
            self.lowering.assumptions.add(Assumption::TotalFromOneElement);
            return self.estimate(addend, &nest);
        }
        let total = self.fresh_variable("total", NUMBER);
        self.emit_set(&total, 0.0);
        self.accumulate(addend, &nest, &total);
        // A loop might change an outer list's element, a `let`, an index or a batch.
        let mut bindings = addend.variables().into_iter().filter_map(|v| self.binding(&v.path));
        if list.lists().next().is_none() && bindings.all(|b| matches!(b, Binding::Reply(_))) {
            self.totals.push((addend.clone(), Term::from(&total)));
        }
        Term::Read(total)
    }

    /// Lowers `count(types[] == "TEXT")`, or its opposite, to a variable that the callers set. That
    /// works only for a list of enums that is in the request and in no other list.
    fn count_from_caller(&mut self, list: &Path, test: &Expr) -> Option<Term> {
        let Expr::Binary(op @ (Binary::Equal | Binary::NotEqual), a, b) = test else { return None };
        let ((Expr::Variable(element), Expr::Category(case))
        | (Expr::Category(case), Expr::Variable(element))) = (&**a, &**b)
        else {
            return None;
        };
        let Shape::Enum(name) = &self.request_type.field(list.segments())?.shape else {
            return None;
        };
        let is_known =
            self.lowering.model.schema.enums.get(name)?.values.iter().any(|v| v.0 == *case);
        let is_top_level = self.binding(list).is_none() && list.lists().next().is_none();
        if element.path != list.each() || !is_known || !is_top_level {
            return None;
        }
        self.assume(Assumption::ExtraVariables);
        let count = self.require(None, &MessageVariable::Occurrences(list.clone(), case.clone()));
        Some(if *op == Binary::Equal { count } else { self.read(list, Aspect::Len) - count })
    }

    /// Returns the lists of each loop that the total needs, outermost loop first. A loop's first
    /// list gives its count, and its other lists are read side by side with that.
    fn loop_nest(&self, list: &Path, addend: &Expr) -> Vec<Vec<Path>> {
        let outer = list.lists().filter(|outer| self.element_of(outer).is_none());
        let depth = list.lists().count();
        let mut innermost = vec![list.clone()];
        for beside in addend.variables().iter().filter_map(|v| v.path.lists().nth(depth)) {
            if innermost.iter().all(|known| known.segments() != beside) {
                innermost.push(beside.into());
            }
        }
        outer.map(|outer| vec![outer.into()]).chain([innermost]).collect()
    }

    fn accumulate(&mut self, addend: &Expr, nest: &[Vec<Path>], total: &PcmVariable) {
        let Some((lists, inner)) = nest.split_first() else {
            let addend = self.lower_expr(addend).into_number();
            return self.emit_set(total, Term::from(total) + addend);
        };
        let count = self.read(&lists[0], Aspect::Len);
        let body =
            self.block(|b| b.with_held_elements(lists, |b| b.accumulate(addend, inner, total)));
        self.emit_auxiliary(&format!("add up {}", total.root()), ActionKind::Loop { count, body });
    }

    fn estimate(&mut self, addend: &Expr, nest: &[Vec<Path>]) -> Term {
        let Some((lists, inner)) = nest.split_first() else {
            return self.lower_expr(addend).into_number();
        };
        let count = self.read(&lists[0], Aspect::Len);
        let outer = self.elements.len();
        for list in lists {
            self.elements
                .push(ElementBinding { list: list.clone(), access: ElementAccess::Redrawn });
        }
        let element = self.estimate(addend, inner);
        self.elements.truncate(outer);
        count.times_element(element)
    }
}
