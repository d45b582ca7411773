//! Lowers the payload of a request or a reply to variable usages.

use std::collections::BTreeSet;

use seffer_model::{Assignment, Expr, Payload, Unary};
use seffer_proto::{Aspect, OperationId, Path, Shape, Variable};

use super::elements::ElementAccess;
use super::{Precision, SeffBuilder};
use crate::palladio::assumption::Assumption;
use crate::palladio::ir::{ActionKind, VariableUsage};
use crate::palladio::lower::intrinsics;
use crate::palladio::lower::message::SymbolicMessage;
use crate::palladio::lower::variable::{MessageType, MessageVariable};
use crate::palladio::stoex::{NUMBER, RETURN, Term, Type};

impl<'m> SeffBuilder<'_, 'm> {
    /// Returns the inputs for a call of `callee`.
    pub(super) fn lower_request(
        &mut self,
        callee: &OperationId,
        request: &Payload,
    ) -> Vec<VariableUsage> {
        let message_type = MessageType::request(&self.lowering.model.schema, &callee.method);
        let required = self.lowering.in_request.get(callee, &self.key);
        let precise = self.lowering.in_request.precise(callee);
        self.lower_payload(message_type, request, required, &precise, None)
    }

    /// Appends the action that sets this SEFF's results.
    pub(super) fn lower_reply(&mut self, status: Term, reply: &Payload) {
        let operation = &self.behaviour.operation;
        let message_type = MessageType::reply(&self.lowering.model.schema, &operation.method);
        let mut required = self.lowering.in_reply.get(operation, &self.key);
        required.remove(&MessageVariable::Status);
        let precise = self.lowering.in_reply.precise(operation);
        let mut results =
            vec![VariableUsage::new(MessageVariable::Status.to_pcm(Some(RETURN)), status)];
        results.extend(self.lower_payload(message_type, reply, required, &precise, Some(RETURN)));
        self.emit("reply", ActionKind::SetResults(results));
    }

    /// Sets the given `variables`, those that `payload` assigns and the size, all under `root`.
    /// The message's readers need more than the magnitude of those in `precise`.
    fn lower_payload(
        &mut self,
        message_type: MessageType<'m>,
        payload: &Payload,
        mut variables: BTreeSet<MessageVariable>,
        precise: &BTreeSet<MessageVariable>,
        root: Option<&str>,
    ) -> Vec<VariableUsage> {
        let mut message = SymbolicMessage::empty(message_type);
        // A string's value takes no bytes. If it were always passed on, every caller would have to
        // set it, and Palladio users know a string by its length alone.
        let is_needed = |Assignment { target, .. }: &&Assignment| {
            let shape = message_type.field(target.path.segments()).map(|field| &field.shape);
            target.aspect != Aspect::Value
                || !matches!(shape, Some(Shape::Text | Shape::Bytes))
                || variables.contains(&message_type.variable(&target.path, target.aspect))
        };
        // The fields of a request in the usage model may read each other.
        let is_drawn = self.own_request.is_some();
        let follows_from_fields = |it: &MessageVariable| {
            matches!(it, MessageVariable::Size(_) | MessageVariable::Occurrences(..))
        };
        let all_matter = is_drawn || precise.iter().any(follows_from_fields);
        for assignment in payload.fields.iter().filter(|it| is_drawn || is_needed(it)) {
            let target = &assignment.target;
            let matters =
                all_matter || precise.contains(&message_type.variable(&target.path, target.aspect));
            let precision = precision_for(target, message_type, matters);
            self.lower_assignment(assignment, precision, &mut message);
            if let Some(request) = &mut self.own_request {
                request.clone_from(&message);
            }
        }
        if let Some(bytes) = &payload.other_bytes {
            message.other_bytes = self.lower_to(Precision::Mean, bytes).count();
        }
        variables.insert(MessageVariable::Size(Path::default()));
        variables.extend(message.assigned.keys().map(|variable| match variable {
            MessageVariable::Value(time, _) if message_type.is_time(time.segments()) => {
                MessageVariable::Value(time.field("seconds"), Type::Number)
            }
            other => other.clone(),
        }));
        let usage =
            |v: &MessageVariable| VariableUsage::new(v.to_pcm(root), self.value_of(v, &message));
        variables.iter().map(usage).collect()
    }

    /// Reads a variable of `message`. Random occurrences are counted one by one, not estimated.
    fn value_of(&mut self, variable: &MessageVariable, message: &SymbolicMessage) -> Term {
        if let MessageVariable::Occurrences(list, case) = variable
            && let is_case = message.element_is(list, case)
            && is_case.is_random()
        {
            let name = format!("count_{case}");
            let total = self.fresh_variable(&name, NUMBER);
            let length = message.read(&MessageVariable::Len(list.clone()));
            self.emit_auxiliary(
                &name,
                intrinsics::sum(&self.key.component, &total, length, is_case),
            );
            return Term::Read(total);
        }
        message.read(variable)
    }

    fn lower_assignment(
        &mut self,
        Assignment { target, value, .. }: &Assignment,
        precision: Precision,
        message: &mut SymbolicMessage,
    ) {
        let outer_elements = self.elements.len();
        // A target in a list is evaluated per element. A list that the formula reads, and that no
        // loop runs over, is then read at the same position.
        let depth = target.path.lists().count();
        let sources = value.rule.expr().map(Expr::variables).unwrap_or_default();
        let mut forwarded = Vec::new();
        for source in &sources {
            let unbound = source.path.lists().filter(|list| self.element_of(list).is_none());
            forwarded.extend(unbound.take(depth).map(Path::from));
        }
        self.push_elements(&forwarded, || ElementAccess::Forwarded);
        if depth > 0 {
            self.lowering.assumptions.add(Assumption::TotalFromOneElement);
        }

        let variable = message.message_type.variable(&target.path, target.aspect);
        let shape = message.message_type.field(target.path.segments()).map(|field| &field.shape);
        let value = self.lower_to(precision, value);
        if target.aspect == Aspect::Value && shape == Some(&Shape::KeptText) {
            let copied = sources
                .iter()
                .rfind(|source| self.shape_at(&source.path) == Some(&Shape::KeptText));
            let copied_length =
                copied.map_or(0.0.into(), |text| self.read(&text.path, Aspect::Len));
            message.text_lengths.insert(target.path.clone(), text_length(&value, &copied_length));
        }
        let value = self.coerce(value, &variable, shape, precision);
        message.assigned.insert(variable, value);
        self.elements.truncate(outer_elements);
    }

    /// Converts `value` to what the field can hold. Outside lists it is also drawn only once, so
    /// that the field and the message's size agree, unless its magnitude is all that matters.
    fn coerce(
        &mut self,
        value: Term,
        variable: &MessageVariable,
        shape: Option<&Shape>,
        precision: Precision,
    ) -> Term {
        let target = variable.to_pcm(None);
        let name = target.segments.join("_");
        let encoding = match (variable, shape) {
            (MessageVariable::Len(_), _) if target.is_lazy() => return value.count(),
            (MessageVariable::Len(_), _) => return self.evaluate_count_once(&name, value),
            (MessageVariable::Value(..), Some(Shape::Int(encoding))) => Some(encoding),
            _ => None,
        };
        let is_redrawn = precision == Precision::Magnitude
            && value.is_random()
            && !matches!(value, Term::Pmf(_));
        let is_rounded = !value.is_whole() && !is_redrawn;
        let convert = |value: Term| {
            let Some(encoding) = encoding else { return value };
            let rounded = if is_rounded { (value + 0.5).unary(Unary::Floor) } else { value };
            if encoding.is_unsigned() { rounded.unary(Unary::Hinge) } else { rounded }
        };
        match value {
            _ if target.is_lazy() => value.map(convert),
            _ if is_redrawn => {
                self.assume_magnitude();
                convert(value)
            }
            Term::Pmf(_) => self.evaluate_once(&name, value.map(convert)),
            _ => convert(self.evaluate_once(&name, value)),
        }
    }
}

/// Says how well a field must be known. Unless it `matters` to a reader, only the size depends on it.
fn precision_for(target: &Variable, message_type: MessageType, matters: bool) -> Precision {
    let shape = message_type.field(target.path.segments()).map(|field| &field.shape);
    let is_number = target.aspect == Aspect::Value
        && matches!(shape, Some(Shape::Int(_) | Shape::Float | Shape::Double));
    if is_number && !matters {
        Precision::Magnitude
    } else if target.path.lists().next().is_some() || (target.aspect == Aspect::Len && !matters) {
        Precision::Mean
    } else {
        Precision::Distribution
    }
}

/// Returns the length of `text`. StoEx cannot measure a variable, so any has the `copied_length`.
fn text_length(text: &Term, copied_length: &Term) -> Term {
    let length = |text: &Term| text_length(text, copied_length);
    match text {
        Term::Constant(value) => (value.category().len() as f64).into(),
        Term::Pmf(_) => text.clone().map(|constant| length(&constant)),
        Term::If(condition, a, b) => condition.clone().if_else(length(a), length(b)),
        _ => copied_length.clone(),
    }
}
