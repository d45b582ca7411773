//! Expands a digest into a value, by protobuf's rules for defaults and repeated tags.

use super::plan::{FieldPlan, Kind, Plan, TypePlan};
use super::totals::{CappedList, Totals};
use super::{MAX_DEPTH, code};
use crate::binary::{Fault, Input};
use crate::{Message, Name, Value};

/// The message of `size` bytes that has this digest.
pub(super) fn message(plan: &Plan, digest: &[u8], size: u64) -> Result<Message, Fault> {
    let mut reader = Reader { plan, input: Input(digest), depth: 0 };
    let mut draft = Draft::new(&plan.types[0]);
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
}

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
            Kind::Length => Value::Length(input.varint()?),
            Kind::Text => Value::Category(String::from_utf8_lossy(input.delimited()?).into()),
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
        Self { shape, size: 0, slots, cases: vec![None; shape.oneofs.len()] }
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

    fn into_message(self) -> Message {
        let shape = self.shape;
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
        Message::new(self.size, fields)
    }
}
