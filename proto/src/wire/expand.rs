//! Expands a digest into a value, by protobuf's rules for defaults and repeated tags.

use super::plan::{Cases, FieldPlan, Kind, Plan, TypePlan};
use super::totals::{CappedList, Totals};
use super::{MAX_DEPTH, code};
use crate::binary::{Fault, Input};
use crate::schema::TYPE_ONEOF;
use crate::{Message, Name, Value};

/// The message of `size` bytes that has this digest.
pub(super) fn message(plan: &Plan, digest: &[u8], size: u64) -> Result<Message, Fault> {
    let mut reader = Reader { plan, input: Input(digest), depth: 0 };
    let mut draft = Draft::new(&plan.types[plan.root]);
    while !reader.input.is_empty() {
        let code = reader.input.narrow()?;
        reader.entry(&mut draft, code)?;
    }
    draft.size = size;
    Ok(draft.into_message())
}

/// One element of a list, from its entry without the code.
pub(super) fn element(plan: &Plan, field: &FieldPlan, entry: &[u8]) -> Result<Value, Fault> {
    Reader { plan, input: Input(entry), depth: 0 }.value(&field.kind)
}

/// A message that later entries may still change.
struct Draft<'p> {
    shape: &'p TypePlan,
    size: u64,
    slots: Vec<Slot<'p>>,
    /// Per oneof, the field that was set last.
    cases: Vec<Option<usize>>,
    packed: Option<Box<Packed>>,
}

/// What an `Any` holds.
#[derive(Default)]
struct Packed {
    /// The name of a case, or of an unknown type.
    name: Name,
    message: Option<Value>,
}

/// The position of `value` in an `Any`.
const PAYLOAD: usize = 1;

enum Slot<'p> {
    Absent,
    Value(Value),
    Message(Box<Draft<'p>>),
    List(CappedList),
}

struct Reader<'p, 'd> {
    plan: &'p Plan,
    input: Input<'d>,
    depth: usize,
}

impl<'p> Reader<'p, '_> {
    fn entry(&mut self, draft: &mut Draft<'p>, code: usize) -> Result<(), Fault> {
        if let Some(cases) = &draft.shape.cases {
            if code == code::TYPE_NAME || code >= code::FIRST_CASE {
                return self.packed_entry(draft, cases, code);
            }
            // Payloads are bytes, so a later one replaces an earlier one and does not merge.
            if let Some(packed) = &mut draft.packed
                && code == code::FIRST_FIELD + PAYLOAD
            {
                packed.message = None;
            }
        }
        let position = match code {
            code::END => return Err(Fault::Invalid),
            code::TOTALS => self.input.narrow()?,
            _ => code - code::FIRST_FIELD,
        };
        let field = draft.shape.fields.get(position).ok_or(Fault::Invalid)?;
        if let Some(oneof) = field.oneof
            && let Some(earlier) = draft.cases[oneof].replace(position)
            && earlier != position
        {
            draft.slots[earlier] = Slot::Absent;
        }
        match (&mut draft.slots[position], &field.kind) {
            (Slot::List(list), _) if code == code::TOTALS => {
                list.add_totals(Totals::read(&mut self.input)?)
            }
            _ if code == code::TOTALS => return Err(Fault::Invalid),
            _ if field.dropped => {}
            (Slot::List(list), kind) => list.push(self.value(kind)?),
            (Slot::Message(earlier), _) => self.merge_into(earlier)?,
            (slot, Kind::Message(shape)) => *slot = Slot::Message(Box::new(self.draft(*shape)?)),
            (slot, kind) => *slot = Slot::Value(self.value(kind)?),
        }
        Ok(())
    }

    fn packed_entry(
        &mut self,
        any: &mut Draft<'p>,
        cases: &Cases,
        code: usize,
    ) -> Result<(), Fault> {
        let packed = any.packed.get_or_insert_default();
        if code == code::TYPE_NAME {
            let name = String::from_utf8_lossy(self.input.delimited()?).into();
            **packed = Packed { name, message: None };
            return Ok(());
        }
        let case = cases.list.get(code - code::FIRST_CASE).ok_or(Fault::Invalid)?;
        let message = self.draft(case.shape.ok_or(Fault::Invalid)?)?;
        // An `Any` that merges into an earlier one may bring a URL alone, and leave the payload.
        let has_earlier_payload =
            message.size == 0 && matches!(any.slots[PAYLOAD], Slot::Value(Value::Length(1..)));
        if !has_earlier_payload {
            packed.message = Some(message.into_value());
        } else if packed.name != case.name {
            packed.message = None;
        }
        packed.name = case.name.clone();
        Ok(())
    }

    fn draft(&mut self, shape: usize) -> Result<Draft<'p>, Fault> {
        let mut draft = Draft::new(&self.plan.types[shape]);
        self.merge_into(&mut draft)?;
        Ok(draft)
    }

    fn merge_into(&mut self, draft: &mut Draft<'p>) -> Result<(), Fault> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(Fault::Invalid);
        }
        loop {
            match self.input.narrow()? {
                code::END => break,
                code => self.entry(draft, code)?,
            }
        }
        self.depth -= 1;
        draft.size = draft.size.saturating_add(self.input.varint()?);
        Ok(())
    }

    fn value(&mut self, kind: &Kind) -> Result<Value, Fault> {
        let input = &mut self.input;
        Ok(match kind {
            Kind::Bool => Value::Bool(input.byte()? != 0),
            Kind::Int(encoding) if encoding.is_unsigned() => Value::Uint(input.varint()?),
            Kind::Int(_) => Value::Int(input.signed()?),
            Kind::Float => Value::Float(f32::from_le_bytes(input.array()?).into()),
            Kind::Double => Value::Float(f64::from_le_bytes(input.array()?)),
            Kind::Enum(shape) => Value::Category(shape.name_of(input.signed()? as i32)),
            Kind::Length | Kind::Payload | Kind::TypeUrl { is_kept: false } => {
                Value::Length(input.varint()?)
            }
            Kind::Text | Kind::TypeUrl { is_kept: true } => {
                Value::Category(String::from_utf8_lossy(input.delimited()?).into())
            }
            Kind::Message(shape) => self.draft(*shape)?.into_value(),
        })
    }
}

impl<'p> Draft<'p> {
    fn new(shape: &'p TypePlan) -> Self {
        let empty = |field: &FieldPlan| {
            // The digester has applied the cap, or was asked not to.
            if field.is_list { Slot::List(CappedList::new(usize::MAX)) } else { Slot::Absent }
        };
        let slots = shape.fields.iter().map(empty).collect();
        Self { shape, size: 0, slots, cases: vec![None; shape.oneofs.len()], packed: None }
    }

    fn into_value(self) -> Value {
        if !self.shape.is_time {
            return Value::Message(self.into_message());
        }
        let part = |at: usize| match self.slots[at] {
            Slot::Value(Value::Int(number)) => number as f64,
            _ => 0.0,
        };
        Value::Float(part(0) + part(1) / 1e9)
    }

    fn into_message(mut self) -> Message {
        let shape = self.shape;
        if self.packed.as_ref().is_some_and(|packed| packed.message.is_some()) {
            // The message stands for these bytes, which must not count twice.
            self.slots[PAYLOAD] = Slot::Absent;
        }
        let mut fields = Vec::with_capacity(shape.fields.len() + shape.oneofs.len());
        for (field, slot) in shape.fields.iter().zip(self.slots).filter(|(field, _)| !field.dropped)
        {
            let value = match slot {
                Slot::Absent => field.absent.clone(),
                Slot::Value(value) => value,
                Slot::Message(draft) => draft.into_value(),
                Slot::List(list) => Value::List(list.into_list()),
            };
            fields.push((field.name.clone(), value));
        }
        for (oneof, case) in shape.oneofs.iter().zip(self.cases) {
            let case = case.map_or_else(Name::default, |at| shape.fields[at].name.clone());
            fields.push((oneof.clone(), Value::Category(case)));
        }
        if shape.cases.is_some() {
            let Packed { name, message } = *self.packed.unwrap_or_default();
            fields.extend(message.map(|message| (name.clone(), message)));
            fields.push((TYPE_ONEOF.into(), Value::Category(name)));
        }
        Message::new(self.size, fields)
    }
}
