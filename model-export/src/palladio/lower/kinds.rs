//! Keeps the sizes that go with each kind of element, where a list mixes several kinds.
//!
//! PCM draws an element's variables independently. So a request has such a size once more for each
//! kind, and a SEFF that has drawn an element's kind reads the size that goes with it:
//!
//! ```text
//! len(records[].text) = about (if records[].level == "ERROR" then 400 else 50)
//!
//! records.INNER.text.NUMBER_OF_ELEMENTS            about 400 or about 50
//! records.INNER.text.if_ERROR.NUMBER_OF_ELEMENTS   about 400
//! ```

use seffer_model::{Assignment, Behaviour, Distribution, Expr, Payload, Rule};
use seffer_proto::{Aspect, Path, Scalar, Schema, Variable};

use super::variable::{MessageType, MessageVariable};
use crate::palladio::ir::VariableUsage;
use crate::palladio::stoex::{PcmVariable, Term};

/// A list with more kinds than this has one distribution of sizes for all.
const MAX_KINDS: usize = 8;

/// A length in the elements of a request's list, which depends on another of their variables.
#[derive(Clone, PartialEq)]
pub(super) struct SizeByKind {
    pub(super) size: Path,
    pub(super) kind: MessageVariable,
    /// The values of `kind`. The last one also stands for any other.
    pub(super) cases: Vec<Scalar>,
}

impl SizeByKind {
    /// Finds those of an operation's request classes.
    pub(super) fn of(behaviour: &Behaviour, schema: &Schema) -> Vec<Self> {
        let message_type = MessageType::request(schema, &behaviour.operation.method);
        let mut found: Vec<Self> = Vec::new();
        for request in behaviour.requests.iter().map(|class| &class.request) {
            for field in request.fields.iter().filter(|it| it.target.aspect == Aspect::Len) {
                let Some(scatter) = Scatter::of(field, request) else { continue };
                let (size, input) = (&field.target.path, scatter.input);
                let list = size.lists().next_back();
                if list.is_none() || list != input.path.lists().next_back() {
                    continue;
                }
                let kind = message_type.variable(&input.path, input.aspect);
                if found.iter().all(|known| known.size != *size) {
                    found.push(Self { size: size.clone(), kind: kind.clone(), cases: Vec::new() });
                }
                for known in found.iter_mut().filter(|it| it.size == *size && it.kind == kind) {
                    known.cases.extend(scatter.inputs.outcomes().iter().map(|it| it.0.clone()));
                    known.cases.sort_by(Scalar::total_cmp);
                    known.cases.dedup();
                }
            }
        }
        found.retain(|it| (2..=MAX_KINDS).contains(&it.cases.len()));
        found
    }

    /// The size of an element of any kind.
    pub(super) fn any_size(&self) -> MessageVariable {
        MessageVariable::Len(self.size.clone())
    }

    /// The size of an element of the kind `case`.
    pub(super) fn size_if(&self, case: &Scalar) -> MessageVariable {
        let name = match case {
            Scalar::Category(name) => name.clone(),
            Scalar::Bool(truth) => truth.to_string().into(),
            number => number.number().to_string().into(),
        };
        MessageVariable::LenOfKind(self.size.clone(), name)
    }

    /// Returns the sizes of each kind in a request class, if they differ there.
    pub(super) fn inputs(
        &self,
        request: &Payload,
        message_type: MessageType,
    ) -> Vec<VariableUsage> {
        let is_size =
            |it: &&Assignment| it.target.aspect == Aspect::Len && it.target.path == self.size;
        let scatter = request.fields.iter().find(is_size).and_then(|it| Scatter::of(it, request));
        let is_kind =
            |input: &Variable| message_type.variable(&input.path, input.aspect) == self.kind;
        let Some(scatter) = scatter.filter(|it| is_kind(it.input)) else { return Vec::new() };
        let input = |case| {
            let sizes = Term::pmf(scatter.given(case)).count();
            VariableUsage::new(self.size_if(case).to_pcm(None), sizes)
        };
        self.cases.iter().map(input).collect()
    }
}

/// Changes the input `variable`, if the callee reads it.
pub(super) fn overwrite(inputs: &mut [VariableUsage], variable: &PcmVariable, value: Term) {
    if let Some(input) = inputs.iter_mut().find(|input| input.variable == *variable) {
        input.value = value;
    }
}

/// A field of a request class that scatters around a function of one random field.
pub(super) struct Scatter<'a> {
    input: &'a Variable,
    inputs: &'a Distribution,
    typical: &'a Expr,
    ratio: &'a Distribution,
}

impl<'a> Scatter<'a> {
    pub(super) fn of(field: &'a Assignment, request: &'a Payload) -> Option<Self> {
        let Rule::Noisy { typical, ratio } = &field.value.rule else { return None };
        let reads = typical.variables();
        let is_only_input = |target: &Variable| reads.iter().all(|read| *read == target);
        let source = request.fields.iter().find(|field| is_only_input(&field.target))?;
        let Rule::Random(inputs) = &source.value.rule else { return None };
        let is_function = !reads.is_empty() && !typical.has_aggregate();
        is_function.then_some(Self { input: &source.target, inputs, typical, ratio })
    }

    fn given(&self, input: &Scalar) -> impl Iterator<Item = (Scalar, f64)> {
        let typical = self.typical.evaluate(&|_: &Variable| input.clone()).number();
        let ratios = self.ratio.outcomes().iter();
        ratios.map(move |(ratio, p)| (Scalar::Number(typical * ratio.number()), *p))
    }

    /// The field's distribution over all inputs.
    pub(super) fn marginal(&self) -> Option<Distribution> {
        let inputs = self.inputs.outcomes().iter();
        Distribution::of(
            inputs.flat_map(|(input, p)| self.given(input).map(move |(x, q)| (x, p * q))),
        )
    }
}
