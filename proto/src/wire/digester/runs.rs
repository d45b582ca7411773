//! A fast path for runs of small list elements, which gives the same digest as the general one.
//!
//! It takes packed numbers, and messages that are *flat*: their fields are single scalars. An
//! element that lies whole in a chunk needs no stack, and past the list's cap it goes straight to
//! the totals. Anything unusual is left to the general path, which also reports all errors.
//!
//! ```text
//! wire      12 02 08 01   12 02 08 07   12 00   12 02 08      a chunk ends in the fourth element
//! path      general       fast          fast    general
//! ```

use prost::encoding::WireType;

use super::Digester;
use super::token::{Token, to_f64, write_number};
use crate::binary::{ByteReader, DecodeError, WriteBinary};
use crate::wire::plan::{FieldPlan, Kind, Plan, TypePlan};
use crate::wire::totals::{Slots, Totals};
use crate::wire::{code, expand};
use crate::{Segment, TextDigest};

/// The slots of further cases of an enum are looked up each time.
const MAX_KNOWN_CASES: usize = 16;

/// A field of a flat message, as it was sent.
struct Cell<'a> {
    field: &'a FieldPlan,
    bits: u64,
    content: &'a [u8],
}

impl Digester {
    /// Reads the elements of the list `field` that `bytes` begin with. Returns their length.
    pub(super) fn read_flat_run(
        &mut self,
        plan: &Plan,
        field: &FieldPlan,
        bytes: &[u8],
    ) -> Result<usize, DecodeError> {
        let Kind::Message(type_index) = field.kind else { return Ok(0) };
        let shape = &plan.types[type_index];
        let bytes = self.up_to(self.current().end, bytes);
        let mut input = ByteReader(bytes);
        let mut cells = Vec::new();
        while !self.is_full(field)
            && let Some(size) = read_element(&mut input, field, shape, &mut cells)
        {
            self.write_element(plan, field, &cells, size);
        }
        // The totals of a list must not come into being before its first element past the cap.
        if self.is_full(field)
            && let Some(size) = read_element(&mut input, field, shape, &mut cells)
        {
            let totals = self.current_mut().totals_of(field.index);
            let size_slot = totals.size_slot();
            let mut columns = Vec::from_iter(shape.fields.iter().map(Column::of_field));
            let mut count = 0;
            let mut next = Some(size);
            while let Some(size) = next {
                count += 1;
                totals.add_to(size_slot, size as f64);
                for cell in &cells {
                    columns[cell.field.index].bits = Some(cell.bits);
                }
                for column in &mut columns {
                    column.add_to(plan, totals)?;
                }
                next = read_element(&mut input, field, shape, &mut cells);
            }
            self.count_overflow(field, count)?;
        }
        Ok(self.consume(bytes.len() - input.0.len()))
    }

    /// Reads the packed numbers of a full list, up to the offset `end`. Returns their length.
    pub(super) fn read_packed_run(
        &mut self,
        plan: &Plan,
        field: &FieldPlan,
        end: u64,
        bytes: &[u8],
    ) -> Result<usize, DecodeError> {
        let bytes = self.up_to(end, bytes);
        let mut input = ByteReader(bytes);
        let mut used = 0;
        let mut count = 0;
        let mut column = Column { path: Vec::new(), ..Column::of_field(field) };
        let totals = self.current_mut().totals_of(field.index);
        while let Ok(token) = Token::read(&mut input, Some(field.wire_type)) {
            used = bytes.len() - input.0.len();
            count += 1;
            column.bits = Some(token.bits);
            column.add_to(plan, totals)?;
        }
        self.count_overflow(field, count)?;
        Ok(self.consume(used))
    }

    fn write_element(&mut self, plan: &Plan, list: &FieldPlan, cells: &[Cell], size: usize) {
        self.open_entry(list);
        for Cell { field, bits, content } in cells {
            self.digest.varint((code::FIRST_FIELD + field.index) as u64);
            if let (Kind::Length, Some(key)) = (&field.kind, &plan.key)
                && !list.secret
                && self.gets_fingerprint(field, *bits)
            {
                let fingerprint = Some(key.fingerprint(content));
                TextDigest { length: *bits, fingerprint }.write(&mut self.digest);
            } else {
                write_number(&mut self.digest, &field.kind, *bits);
            }
        }
        self.digest.varint(code::END as u64);
        self.digest.varint(size as u64);
    }

    /// Notes that `count` elements have been added to the totals of a list.
    fn count_overflow(&mut self, field: &FieldPlan, count: usize) -> Result<(), DecodeError> {
        let at = self.current().first_count + field.index;
        self.element_counts[at] += count;
        let max_totals = self.limits.max_totals;
        let totals = self.current_mut().totals_of(field.index);
        totals.count_elements(count as u64);
        if totals.size() > max_totals { Err(DecodeError::Invalid) } else { Ok(()) }
    }

    fn up_to<'b>(&self, end: u64, bytes: &'b [u8]) -> &'b [u8] {
        &bytes[..(end - self.offset).min(bytes.len() as u64) as usize]
    }

    fn consume(&mut self, length: usize) -> usize {
        self.offset += length as u64;
        length
    }
}

/// Reads one element of `list` into `cells`, and returns its size. Consumes nothing unless the
/// element is whole, and its fields are known and in the order of their numbers.
#[inline]
fn read_element<'a>(
    input: &mut ByteReader<'a>,
    list: &FieldPlan,
    shape: &'a TypePlan,
    cells: &mut Vec<Cell<'a>>,
) -> Option<usize> {
    let mut rest = ByteReader(input.0);
    if rest.varint().ok()? != u64::from(list.number) << 3 | WireType::LengthDelimited as u64 {
        return None;
    }
    let mut element = ByteReader(rest.delimited().ok()?);
    let size = element.0.len();
    let mut previous = 0;
    cells.clear();
    while !element.is_empty() {
        let Token { number, wire_type, bits } = Token::read(&mut element, None).ok()?;
        let field = shape.field(number)?;
        if number <= previous || wire_type != field.wire_type {
            return None;
        }
        previous = number;
        let length =
            if wire_type == WireType::LengthDelimited { bits.try_into().ok()? } else { 0 };
        cells.push(Cell { field, bits, content: element.0.split_off(..length)? });
    }
    *input = rest;
    Some(size)
}

/// Adds one field of many elements to their totals, without looking its slots up each time.
struct Column<'p> {
    field: &'p FieldPlan,
    path: Vec<Segment>,
    /// The field's value in the current element, if that has it.
    bits: Option<u64>,
    known: Vec<(Case, Slots)>,
}

/// All values of one case are added to the same slots.
#[derive(Clone, Copy, PartialEq)]
enum Case {
    Absent,
    Number,
    Choice(u64),
}

impl<'p> Column<'p> {
    fn of_field(field: &'p FieldPlan) -> Self {
        Self {
            field,
            path: vec![Segment::Field(field.name.clone())],
            bits: None,
            known: Vec::new(),
        }
    }

    /// Adds the current value, and forgets it.
    #[inline]
    fn add_to(&mut self, plan: &Plan, totals: &mut Totals) -> Result<(), DecodeError> {
        let bits = self.bits.take();
        let (case, number) = match (bits, &self.field.kind) {
            (None, _) => (Case::Absent, None),
            (Some(bits), Kind::Bool | Kind::Enum(_)) => (Case::Choice(bits), None),
            (Some(bits), kind) => (Case::Number, Some(to_f64(kind, bits))),
        };
        let slots = match self.known.iter().find(|(known, _)| *known == case) {
            Some((_, slots)) => *slots,
            None => self.look_up(plan, totals, case, bits)?,
        };
        if let Some(slot) = slots.presence {
            totals.add_to(slot, 1.0);
        }
        if let Some((slot, amount)) = slots.value {
            totals.add_to(slot, number.unwrap_or(amount));
        }
        Ok(())
    }

    #[cold]
    fn look_up(
        &mut self,
        plan: &Plan,
        totals: &mut Totals,
        case: Case,
        bits: Option<u64>,
    ) -> Result<Slots, DecodeError> {
        let value = match bits {
            Some(bits) => {
                let mut entry = Vec::new();
                write_number(&mut entry, &self.field.kind, bits);
                expand::element(plan, self.field, &entry)?
            }
            None => self.field.absent.clone(),
        };
        let slots = totals.slots(&self.path, &value);
        if self.known.len() < MAX_KNOWN_CASES {
            self.known.push((case, slots));
        }
        Ok(slots)
    }
}
