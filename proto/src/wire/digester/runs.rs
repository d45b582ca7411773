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

/// The totals of further cases of an enum are looked up for each element.
const MAX_COUNTED_CASES: usize = 16;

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
            let mut columns = Vec::from_iter(shape.fields.iter().map(Column::of_field));
            let (mut count, mut total_size) = (0, 0);
            let mut next = Some(size);
            while let Some(size) = next {
                count += 1;
                total_size += size;
                for cell in &cells {
                    columns[cell.field.index].add(plan, totals, cell.bits)?;
                }
                next = read_element(&mut input, field, shape, &mut cells);
            }
            totals.add_sizes(total_size);
            for column in columns {
                column.finish(plan, totals, count)?;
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
            column.add(plan, totals, token.bits)?;
        }
        column.finish(plan, totals, count)?;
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
#[inline(always)]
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

/// Adds one field of many elements to their totals. It counts by itself, and looks each total up
/// once. Numbers are added one by one, as a sum of floats depends on their order.
struct Column<'p> {
    field: &'p FieldPlan,
    path: Vec<Segment>,
    /// The elements that have the field.
    present: usize,
    /// Where a number or a length counts, once there has been one.
    number_slots: Option<Slots>,
    /// How often each case of a bool or an enum was seen.
    cases: Vec<(u64, usize)>,
}

impl<'p> Column<'p> {
    fn of_field(field: &'p FieldPlan) -> Self {
        let path = vec![Segment::Field(field.name.clone())];
        Self { field, path, present: 0, number_slots: None, cases: Vec::new() }
    }

    #[inline(always)]
    fn add(&mut self, plan: &Plan, totals: &mut Totals, bits: u64) -> Result<(), DecodeError> {
        self.present += 1;
        if !matches!(self.field.kind, Kind::Bool | Kind::Enum(_)) {
            if self.number_slots.is_none() {
                self.number_slots = Some(self.slots(plan, totals, bits)?);
            }
            if let Some(Slots { value: Some((slot, _)), .. }) = self.number_slots {
                totals.add_to(slot, to_f64(&self.field.kind, bits));
            }
        } else if let Some((_, count)) = self.cases.iter_mut().find(|(case, _)| *case == bits) {
            *count += 1;
        } else if self.cases.len() < MAX_COUNTED_CASES {
            self.cases.push((bits, 1));
        } else {
            self.slots(plan, totals, bits)?.add_to(totals, 1);
        }
        Ok(())
    }

    /// Adds what was counted among `elements` to the totals.
    fn finish(self, plan: &Plan, totals: &mut Totals, elements: usize) -> Result<(), DecodeError> {
        if let Some(slots) = self.number_slots {
            Slots { value: None, ..slots }.add_to(totals, self.present);
        }
        for &(bits, count) in &self.cases {
            self.slots(plan, totals, bits)?.add_to(totals, count);
        }
        if self.present < elements {
            totals.slots(&self.path, &self.field.absent).add_to(totals, elements - self.present);
        }
        Ok(())
    }

    #[cold]
    fn slots(&self, plan: &Plan, totals: &mut Totals, bits: u64) -> Result<Slots, DecodeError> {
        let mut entry = Vec::new();
        write_number(&mut entry, &self.field.kind, bits);
        Ok(totals.slots(&self.path, &expand::element(plan, self.field, &entry)?))
    }
}
