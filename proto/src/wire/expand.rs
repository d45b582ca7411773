//! Expands a digest into a value, and applies protobuf's rules for absent and repeated fields.
//!
//! An absent field gets its default. If a field comes twice, the last scalar wins, messages merge
//! and lists append. A later case of a oneof clears the earlier one.
//!
//! ```text
//! message M { int32 limit = 1; repeated int32 ids = 2; bool all = 3; }
//! digest    limit: 3, ids: 1, limit: 5, ids: 2
//! value     {limit: 5, ids: [1, 2], all: false}
//! ```

use super::plan::{Cases, FieldPlan, Kind, Plan, TypePlan};
use super::totals::{CappedList, Totals};
use super::{MAX_DEPTH, code};
use crate::binary::{ByteReader, DecodeError};
use crate::schema::TYPE_ONEOF;
use crate::{Message, Name, TextDigest, Value};

/// Expands the digest of a message of `size` encoded bytes.
pub(super) fn message(plan: &Plan, digest: &[u8], size: u64) -> Result<Message, DecodeError> {
    let mut expander = Expander { plan, input: ByteReader(digest), depth: 0 };
    let mut builder = MessageBuilder::new(&plan.types[plan.root]);
    while !expander.input.is_empty() {
        let code = expander.input.varint_as()?;
        expander.read_entry(&mut builder, code)?;
    }
    builder.size = size;
    Ok(builder.into_message())
}

/// Expands one element of a list from its entry, which here lacks the leading code.
pub(super) fn element(plan: &Plan, field: &FieldPlan, entry: &[u8]) -> Result<Value, DecodeError> {
    Expander { plan, input: ByteReader(entry), depth: 0 }.read_value(&field.kind)
}

/// A message that later entries may still change.
struct MessageBuilder<'p> {
    shape: &'p TypePlan,
    size: u64,
    fields: Vec<FieldState<'p>>,
    /// For each oneof, the index of the field that was set last.
    cases: Vec<Option<usize>>,
    payload: Option<Box<AnyPayload>>,
}

#[derive(Default)]
struct AnyPayload {
    /// The name of a case, or of an unknown type.
    name: Name,
    message: Option<Value>,
}

/// The index of the field `value` in an `Any`.
const PAYLOAD: usize = 1;

/// What has been read of one field so far.
enum FieldState<'p> {
    Absent,
    Value(Value),
    Message(Box<MessageBuilder<'p>>),
    List(CappedList),
}

struct Expander<'p, 'd> {
    plan: &'p Plan,
    input: ByteReader<'d>,
    depth: usize,
}

impl<'p> Expander<'p, '_> {
    fn read_entry(
        &mut self,
        builder: &mut MessageBuilder<'p>,
        code: usize,
    ) -> Result<(), DecodeError> {
        if let Some(cases) = &builder.shape.cases {
            if code == code::TYPE_NAME || code >= code::FIRST_CASE {
                return self.read_any_entry(builder, cases, code);
            }
            // Payloads are bytes, so a later one replaces an earlier one and does not merge.
            if let Some(payload) = &mut builder.payload
                && code == code::FIRST_FIELD + PAYLOAD
            {
                payload.message = None;
            }
        }
        let index = match code {
            code::END => return Err(DecodeError::Invalid),
            code::TOTALS => self.input.varint_as()?,
            _ => code - code::FIRST_FIELD,
        };
        let field = builder.shape.fields.get(index).ok_or(DecodeError::Invalid)?;
        if let Some(oneof) = field.oneof
            && let Some(earlier) = builder.cases[oneof].replace(index)
            && earlier != index
        {
            builder.fields[earlier] = FieldState::Absent;
        }
        match (&mut builder.fields[index], &field.kind) {
            (FieldState::List(list), _) if code == code::TOTALS => {
                list.add_totals(Totals::read(&mut self.input)?)
            }
            _ if code == code::TOTALS => return Err(DecodeError::Invalid),
            _ if field.dropped => {}
            (FieldState::List(list), kind) => list.push(self.read_value(kind)?),
            (FieldState::Message(earlier), _) => self.merge_into(earlier)?,
            (state, Kind::Message(type_index)) => {
                *state = FieldState::Message(Box::new(self.read_message(*type_index)?))
            }
            (state, kind) => *state = FieldState::Value(self.read_value(kind)?),
        }
        Ok(())
    }

    fn read_any_entry(
        &mut self,
        any: &mut MessageBuilder<'p>,
        cases: &Cases,
        code: usize,
    ) -> Result<(), DecodeError> {
        let payload = any.payload.get_or_insert_default();
        if code == code::TYPE_NAME {
            let name = String::from_utf8_lossy(self.input.delimited()?).into();
            **payload = AnyPayload { name, message: None };
            return Ok(());
        }
        let case = cases.list.get(code - code::FIRST_CASE).ok_or(DecodeError::Invalid)?;
        let message = self.read_message(case.type_index.ok_or(DecodeError::Invalid)?)?;
        // An `Any` that merges into an earlier one may bring only a URL, and keep the old payload.
        let has_earlier_payload = message.size == 0
            && matches!(any.fields[PAYLOAD], FieldState::Value(Value::Length(1..)));
        if !has_earlier_payload {
            payload.message = Some(message.into_value());
        } else if payload.name != case.name {
            payload.message = None;
        }
        payload.name = case.name.clone();
        Ok(())
    }

    fn read_message(&mut self, type_index: usize) -> Result<MessageBuilder<'p>, DecodeError> {
        let mut builder = MessageBuilder::new(&self.plan.types[type_index]);
        self.merge_into(&mut builder)?;
        Ok(builder)
    }

    /// Reads the entries of an inner message up to its end, and then its size.
    fn merge_into(&mut self, builder: &mut MessageBuilder<'p>) -> Result<(), DecodeError> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(DecodeError::Invalid);
        }
        loop {
            match self.input.varint_as()? {
                code::END => break,
                code => self.read_entry(builder, code)?,
            }
        }
        self.depth -= 1;
        builder.size = builder.size.saturating_add(self.input.varint()?);
        Ok(())
    }

    fn read_value(&mut self, kind: &Kind) -> Result<Value, DecodeError> {
        let input = &mut self.input;
        Ok(match kind {
            Kind::Bool => Value::Bool(input.byte()? != 0),
            Kind::Int(encoding) if encoding.is_unsigned() => Value::Uint(input.varint()?),
            Kind::Int(_) => Value::Int(input.signed()?),
            Kind::Float => Value::Float(f32::from_le_bytes(input.array()?).into()),
            Kind::Double => Value::Float(input.double()?),
            Kind::Enum(shape) => Value::Category(shape.name_of(input.signed()? as i32)),
            Kind::Length | Kind::Payload | Kind::TypeUrl { is_kept: false } => {
                TextDigest::read(input)?.into()
            }
            Kind::Text | Kind::TypeUrl { is_kept: true } => {
                Value::Category(String::from_utf8_lossy(input.delimited()?).into())
            }
            Kind::Message(type_index) => self.read_message(*type_index)?.into_value(),
        })
    }
}

impl<'p> MessageBuilder<'p> {
    fn new(shape: &'p TypePlan) -> Self {
        let empty = |field: &FieldPlan| {
            // The digester has already capped the list, if it was meant to be capped.
            if field.is_list {
                FieldState::List(CappedList::new(usize::MAX))
            } else {
                FieldState::Absent
            }
        };
        let fields = shape.fields.iter().map(empty).collect();
        Self { shape, size: 0, fields, cases: vec![None; shape.oneofs.len()], payload: None }
    }

    fn into_value(self) -> Value {
        if !self.shape.is_time {
            return Value::Message(self.into_message());
        }
        let part = |at: usize| match self.fields[at] {
            FieldState::Value(Value::Int(number)) => number as f64,
            _ => 0.0,
        };
        Value::Float(part(0) + part(1) / 1e9)
    }

    fn into_message(mut self) -> Message {
        let shape = self.shape;
        if self.payload.as_ref().is_some_and(|payload| payload.message.is_some()) {
            // The decoded message replaces `value`, or its bytes would count twice.
            self.fields[PAYLOAD] = FieldState::Absent;
        }
        let mut fields = Vec::with_capacity(shape.fields.len() + shape.oneofs.len());
        for (field, state) in shape.fields.iter().zip(self.fields) {
            let value = match state {
                _ if field.dropped => continue,
                FieldState::Absent => field.absent.clone(),
                FieldState::Value(value) => value,
                FieldState::Message(builder) => builder.into_value(),
                FieldState::List(list) => Value::List(list.into_list()),
            };
            fields.push((field.name.clone(), value));
        }
        for (oneof, case) in shape.oneofs.iter().zip(self.cases) {
            let case = case.map_or_else(Name::default, |at| shape.fields[at].name.clone());
            fields.push((oneof.clone(), Value::Category(case)));
        }
        if shape.cases.is_some() {
            let AnyPayload { name, message } = *self.payload.unwrap_or_default();
            fields.extend(message.map(|message| (name.clone(), message)));
            fields.push((TYPE_ONEOF.into(), Value::Category(name)));
        }
        Message::new(self.size, fields)
    }
}
