//! Reads the size that goes with an element's kind, and hands such sizes on to callees.

use seffer_model::{Binary, Expr};
use seffer_proto::{OperationId, Path};

use super::SeffBuilder;
use super::elements::{ElementAccess, ElementBinding};
use crate::palladio::assumption::Assumption;
use crate::palladio::ir::VariableUsage;
use crate::palladio::lower::kinds::{SizeByKind, overwrite};
use crate::palladio::lower::variable::MessageVariable;
use crate::palladio::stoex::{PcmVariable, Term};

impl SeffBuilder<'_, '_> {
    /// Those of the operation's own request.
    pub(super) fn sizes_by_kind(&self) -> Vec<SizeByKind> {
        self.lowering.sizes_by_kind.get(&self.behaviour.operation).cloned().unwrap_or_default()
    }

    /// Whether `expr` reads both a kind and a size that depends on it.
    pub(super) fn reads_size_and_kind(&self, expr: &Expr) -> bool {
        let places = expr.variables().into_iter().map(|it| (self.resolve(&it.path), it.aspect));
        let read: Vec<_> = places
            .filter(|(place, _)| place.is_in_request())
            .map(|(place, aspect)| self.request_type.variable(&place.path, aspect))
            .collect();
        self.sizes_by_kind()
            .iter()
            .any(|it| read.contains(&it.kind) && read.contains(&it.any_size()))
    }

    /// Returns [`ElementBinding::conditioned`] of an element. Where its kind has been read, that
    /// includes the sizes that depend on it.
    pub(super) fn conditioned(&mut self, element: usize) -> Vec<(PcmVariable, PcmVariable)> {
        for by_kind in self.sizes_by_kind() {
            let required = self.lowering.in_request.get(&self.behaviour.operation, &self.key);
            let element = &mut self.elements[element];
            if element.holds(&by_kind.kind) && required.contains(&by_kind.any_size()) {
                element.read(&by_kind.any_size().to_pcm(None));
            }
        }
        self.elements[element].conditioned()
    }

    /// Where `element` holds both a kind and its size, makes it hold the size of each kind instead.
    /// Returns the assignments that then choose among those.
    pub(super) fn choose_sizes(&mut self, element: &mut ElementBinding) -> Vec<VariableUsage> {
        let mut choices = Vec::new();
        for by_kind in self.sizes_by_kind() {
            let size = by_kind.any_size().to_pcm(None);
            let holds_both = element.holds(&by_kind.kind) && element.holds(&by_kind.any_size());
            if !holds_both || element.sample.has(&size) {
                continue;
            }
            self.assume(Assumption::SizesByKind);
            let kind = element.read(&by_kind.kind.to_pcm(None));
            let mut choice = None;
            for case in by_kind.cases.iter().rev() {
                self.require(None, &by_kind.size_if(case));
                let own = element.read(&by_kind.size_if(case).to_pcm(None));
                let is_case = kind.clone().binary(Binary::Equal, Term::Constant(case.clone()));
                choice =
                    Some(choice.map_or(own.clone(), |other: Term| is_case.if_else(own, other)));
            }
            if let (ElementAccess::Held { root, copies }, Some(choice)) =
                (&mut element.access, choice)
            {
                copies.remove(&size);
                choices.push(VariableUsage::new(size.moved_to(root), choice));
            }
        }
        choices
    }

    /// Where the `inputs` for `callee` copy a kind and its size, the sizes of each kind go with them.
    pub(super) fn hand_on_sizes(&mut self, callee: &OperationId, inputs: &mut [VariableUsage]) {
        for own in self.sizes_by_kind() {
            let Some(copy) = self.copy_of(&own, callee, inputs) else { continue };
            if !self.lowering.add_size_by_kind(callee, &copy) {
                continue;
            }
            for case in &own.cases {
                let target = copy.size_if(case).to_pcm(None);
                if inputs.iter().any(|input| input.variable == target) {
                    overwrite(inputs, &target, self.require(None, &own.size_if(case)));
                }
            }
        }
    }

    /// Finds where the `inputs` for `callee` have copies of both variables, in one list.
    fn copy_of(
        &mut self,
        own: &SizeByKind,
        callee: &OperationId,
        inputs: &[VariableUsage],
    ) -> Option<SizeByKind> {
        let required = self.lowering.in_request.get(callee, &self.key);
        let copy = |source: &MessageVariable| {
            let source = Term::Read(source.to_pcm(None));
            let is_copy = |target: &&MessageVariable| {
                let target = target.to_pcm(None);
                inputs.iter().any(|input| input.variable == target && input.value == source)
            };
            required.iter().find(is_copy).cloned()
        };
        let (MessageVariable::Len(size), kind) = (copy(&own.any_size())?, copy(&own.kind)?) else {
            return None;
        };
        let is_beside = size.lists().next_back() == Path::from(kind.path()).lists().next_back();
        is_beside.then(|| SizeByKind { size, kind, cases: own.cases.clone() })
    }
}
