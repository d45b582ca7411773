//! The bytes of one event.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Event, Side, Start};
use crate::CallId;
use seffer_proto::Status;
use seffer_proto::binary::{Fault, Input, Output};
use seffer_proto::wire::Digest;

pub(super) mod kind {
    pub(super) const CLOCK: u8 = 1;
    pub(super) const SCHEMA: u8 = 2;
    pub(super) const TAP: u8 = 3;
    pub(super) const ROUTE: u8 = 4;
    pub(super) const START: u8 = 5;
    pub(super) const END: u8 = 6;
    pub(super) const ABANDON: u8 = 7;
    pub(super) const GAP: u8 = 8;
    pub(super) const CLOSE: u8 = 9;
    pub(super) const SAMPLING: u8 = 10;
    pub(super) const CPU: u8 = 11;
    pub(crate) const COLLECTED: u8 = 12;
    pub(crate) const SPAN: u8 = 13;
    pub(crate) const BATCH: u8 = 14;
    pub(crate) const NAME: u8 = 15;
    pub(super) const PROBLEM: u8 = 33;

    /// A message's kind is this plus the three flags below.
    pub(super) const MESSAGE: u8 = 16;
    pub(super) const REPLY: u8 = 1;
    pub(super) const OPAQUE: u8 = 2;
    pub(super) const COMPRESSED: u8 = 4;
    pub(super) const LAST_MESSAGE: u8 = MESSAGE | REPLY | OPAQUE | COMPRESSED;
}

/// The flags of a start after the four that announce one number each.
const DROPPED: u64 = 1 << 4;
const SURPLUS: u64 = 1 << 5;
const CALLER_TIME: u64 = 1 << 6;
const INCOMPLETE: u64 = 1 << 7;

/// Ids and times are stored as differences from the ones before, starting anew in each block.
#[derive(Default)]
pub(super) struct Codec {
    call: u64,
    time: u64,
}

/// Gives `found` the events in the records of a block.
pub(super) fn each_event<'a, E: From<Fault>>(
    records: &'a [u8],
    mut found: impl FnMut(Event<'a>) -> Result<(), E>,
) -> Result<(), E> {
    let (mut input, mut codec) = (Input(records), Codec::default());
    while !input.is_empty() {
        if let Some(event) = codec.read(input.byte()?, input.delimited()?)? {
            found(event)?;
        }
    }
    Ok(())
}

/// Appends a record. `write` appends its body, and returns its kind.
pub(super) fn append(records: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>) -> u8) {
    let start = records.len();
    // Most lengths take one byte.
    records.extend([0, 0]);
    records[start] = write(records);
    match records.len() - start - 2 {
        length @ ..0x80 => records[start + 1] = length as u8,
        length => {
            let mut prefix = Vec::new();
            prefix.varint(length as u64);
            records.splice(start + 1..start + 2, prefix);
        }
    }
}

impl Codec {
    /// Appends an event's record.
    pub(super) fn append(&mut self, event: &Event, records: &mut Vec<u8>) {
        append(records, |body| self.write(event, body));
    }

    /// Appends the body of an event's record, and returns its kind.
    fn write(&mut self, event: &Event, out: &mut Vec<u8>) -> u8 {
        match event {
            Event::Clock(clock) => write_json(kind::CLOCK, clock, out),
            Event::Schema(schema) => write_json(kind::SCHEMA, schema, out),
            Event::Tap(tap) => write_json(kind::TAP, tap, out),
            Event::Route(route) => write_json(kind::ROUTE, route, out),
            Event::Problem(text) => write_json(kind::PROBLEM, text, out),
            Event::Sampling { rate } => {
                out.extend(rate.to_le_bytes());
                kind::SAMPLING
            }
            Event::Cpu { tap, start, end, used } => {
                let length = end.saturating_sub(*start);
                write_numbers(kind::CPU, &[(*tap).into(), *start, length, *used], out)
            }
            Event::Start(start) => self.write_start(start, out),
            Event::Message { call, time, side, digest } => {
                self.write_stamp(*call, *time, out);
                write_message(*side, digest, out)
            }
            Event::End { call, time, status } => {
                self.write_stamp(*call, *time, out);
                out.varint(status.0.into());
                kind::END
            }
            Event::Abandon { call } => write_numbers(kind::ABANDON, &[call.0], out),
            Event::Gap { tap, start, end, lost } => {
                write_numbers(kind::GAP, &[(*tap).into(), *start, *end, *lost], out)
            }
            Event::Close { time } => write_numbers(kind::CLOSE, &[*time], out),
        }
    }

    /// The event in a record; none if its kind is a later version's. So are any bytes left over.
    pub(super) fn read<'a>(
        &mut self,
        kind: u8,
        body: &'a [u8],
    ) -> Result<Option<Event<'a>>, Fault> {
        let input = &mut Input(body);
        Ok(Some(match kind {
            kind::CLOCK => Event::Clock(read_json(body)?),
            kind::SCHEMA => Event::Schema(read_json(body)?),
            kind::TAP => Event::Tap(read_json(body)?),
            kind::ROUTE => Event::Route(read_json(body)?),
            kind::PROBLEM => Event::Problem(read_json(body)?),
            kind::SAMPLING => match input.double()? {
                rate if rate > 0.0 && rate <= 1.0 => Event::Sampling { rate },
                _ => return Err(Fault::Invalid),
            },
            kind::CPU => {
                let (tap, start) = (input.narrow()?, input.varint()?);
                let end = start.checked_add(input.varint()?).ok_or(Fault::Invalid)?;
                Event::Cpu { tap, start, end, used: input.varint()? }
            }
            kind::START => Event::Start(self.read_start(input)?),
            kind::MESSAGE..=kind::LAST_MESSAGE => self.read_message(kind, input)?,
            kind::END => {
                let (call, time) = self.read_stamp(input)?;
                Event::End { call, time, status: Status(input.narrow()?) }
            }
            kind::ABANDON => Event::Abandon { call: CallId(input.varint()?) },
            kind::GAP => Event::Gap {
                tap: input.narrow()?,
                start: input.varint()?,
                end: input.varint()?,
                lost: input.varint()?,
            },
            kind::CLOSE => Event::Close { time: input.varint()? },
            _ => return Ok(None),
        }))
    }

    fn write_stamp(&mut self, call: CallId, time: u64, out: &mut Vec<u8>) {
        out.signed(call.0.wrapping_sub(self.call) as i64);
        out.signed(time.wrapping_sub(self.time) as i64);
        (self.call, self.time) = (call.0, time);
    }

    fn read_stamp(&mut self, input: &mut Input) -> Result<(CallId, u64), Fault> {
        self.call = self.call.wrapping_add_signed(input.signed()?);
        self.time = self.time.wrapping_add_signed(input.signed()?);
        Ok((CallId(self.call), self.time))
    }

    fn write_start(&mut self, start: &Start, out: &mut Vec<u8>) -> u8 {
        self.write_stamp(start.call, start.time, out);
        out.varint(start.route.into());
        let extras = [
            (start.waited > 0).then_some(start.waited),
            start.parent.map(|parent| start.call.0.wrapping_sub(parent.0)),
            start.trace_id,
            start.deadline.map(|deadline| deadline.wrapping_sub(start.time)),
        ];
        let flags = extras.iter().rev().fold(0, |all, extra| all << 1 | u64::from(extra.is_some()));
        let marks = [
            (start.dropped, DROPPED),
            (start.surplus, SURPLUS),
            (start.caller_time.is_some(), CALLER_TIME),
            (start.incomplete, INCOMPLETE),
        ];
        out.varint(
            marks.iter().fold(flags, |all, &(is_set, flag)| all | (u64::from(is_set) * flag)),
        );
        let ends = start.caller_time.into_iter().flatten().map(|end| end.wrapping_sub(start.time));
        extras.into_iter().flatten().chain(ends).for_each(|extra| out.signed(extra as i64));
        kind::START
    }

    fn read_start(&mut self, input: &mut Input) -> Result<Start, Fault> {
        let (call, time) = self.read_stamp(input)?;
        let (route, flags) = (input.narrow()?, input.varint()?);
        let mut extra = |bit: u32| {
            (flags >> bit & 1 == 1).then(|| input.signed().map(|number| number as u64)).transpose()
        };
        Ok(Start {
            call,
            time,
            route,
            waited: extra(0)?.unwrap_or(0),
            parent: extra(1)?.map(|distance| CallId(call.0.wrapping_sub(distance))),
            trace_id: extra(2)?,
            deadline: extra(3)?.map(|left| time.wrapping_add(left)),
            dropped: flags & DROPPED != 0,
            surplus: flags & SURPLUS != 0,
            caller_time: match flags & CALLER_TIME {
                0 => None,
                _ => {
                    Some([input.signed()?, input.signed()?].map(|by| time.wrapping_add_signed(by)))
                }
            },
            incomplete: flags & INCOMPLETE != 0,
        })
    }

    fn read_message<'a>(&mut self, kind: u8, input: &mut Input<'a>) -> Result<Event<'a>, Fault> {
        let has = |flag: u8| kind & flag != 0;
        let (call, time) = self.read_stamp(input)?;
        let digest = Digest {
            size: input.varint()?,
            compressed_size: has(kind::COMPRESSED).then(|| input.varint()).transpose()?,
            fields: (!has(kind::OPAQUE)).then_some(input.0),
        };
        let side = if has(kind::REPLY) { Side::Reply } else { Side::Request };
        Ok(Event::Message { call, time, side, digest })
    }
}

fn write_message(side: Side, digest: &Digest, out: &mut Vec<u8>) -> u8 {
    out.varint(digest.size);
    digest.compressed_size.into_iter().for_each(|size| out.varint(size));
    out.extend_from_slice(digest.fields.unwrap_or_default());
    let flag = |flag: u8, is_set: bool| if is_set { flag } else { 0 };
    kind::MESSAGE
        | flag(kind::REPLY, side == Side::Reply)
        | flag(kind::OPAQUE, digest.fields.is_none())
        | flag(kind::COMPRESSED, digest.compressed_size.is_some())
}

fn write_numbers(kind: u8, numbers: &[u64], out: &mut Vec<u8>) -> u8 {
    out.varints(numbers);
    kind
}

fn write_json(kind: u8, declaration: &impl Serialize, out: &mut Vec<u8>) -> u8 {
    serde_json::to_writer(out, declaration).expect("declarations are plain data");
    kind
}

fn read_json<T: DeserializeOwned>(body: &[u8]) -> Result<T, Fault> {
    serde_json::from_slice(body).map_err(|_| Fault::Invalid)
}
