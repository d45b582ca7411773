//! Encodes each event as a record, and decodes it again.

use seffer_proto::binary::{ByteReader, DecodeError, WriteBinary};
use seffer_proto::document::Alias;
use seffer_proto::wire::Digest;
use seffer_proto::{Side, Status};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{CallId, Connections, Event, Problem, Start};

/// The first byte of a record. The kinds 13 and 15 belong to `seffer-spans`.
pub(crate) mod kind {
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
    pub(crate) const BATCH: u8 = 14;
    pub(crate) const RECAP: u8 = 32;
    pub(super) const PROBLEM: u8 = 33;
    pub(super) const NAME: u8 = 34;
    pub(super) const CONNECTIONS: u8 = 35;

    /// A message's kind is this plus the three flags below.
    pub(super) const MESSAGE: u8 = 16;
    pub(super) const REPLY: u8 = 1;
    pub(super) const OPAQUE: u8 = 2;
    pub(super) const COMPRESSED: u8 = 4;
    pub(super) const LAST_MESSAGE: u8 = MESSAGE | REPLY | OPAQUE | COMPRESSED;
}

/// The flags of a start. The numbers that they announce follow them, in this order.
mod flag {
    pub(super) const WAITED: u64 = 1;
    pub(super) const PARENT: u64 = 1 << 1;
    pub(super) const TRACE_ID: u64 = 1 << 2;
    pub(super) const DEADLINE: u64 = 1 << 3;
    pub(super) const DROPPED: u64 = 1 << 4;
    pub(super) const SURPLUS: u64 = 1 << 5;
    pub(super) const CALLER_TIME: u64 = 1 << 6;
    pub(super) const INCOMPLETE: u64 = 1 << 7;
}

/// Stores call ids and times as differences from the previous ones. Each block gets a new codec, so
/// that it can be read alone.
#[derive(Default)]
pub(crate) struct Codec {
    call: u64,
    time: u64,
}

/// Passes each event in the records of a block to `visit`.
pub(crate) fn each_event<'a, E: From<DecodeError>>(
    records: &'a [u8],
    mut visit: impl FnMut(Event<'a>) -> Result<(), E>,
) -> Result<(), E> {
    let mut input = ByteReader(records);
    let mut codec = Codec::default();
    while !input.is_empty() {
        if let Some(event) = codec.read(input.byte()?, input.delimited()?)? {
            visit(event)?;
        }
    }
    Ok(())
}

/// Appends a record to `records`. The function `write` appends its body and returns its kind.
pub fn append_record(records: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>) -> u8) {
    let start = records.len();
    // These are placeholders for the kind and the length, which usually takes one byte.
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
    pub(crate) fn append(&mut self, event: &Event, records: &mut Vec<u8>) {
        append_record(records, |body| self.write(event, body));
    }

    /// Appends the body of an event's record, and returns its kind.
    fn write(&mut self, event: &Event, out: &mut Vec<u8>) -> u8 {
        match event {
            Event::Clock(clock) => write_json(kind::CLOCK, clock, out),
            Event::Schema(schema) => write_json(kind::SCHEMA, schema, out),
            Event::Tap(tap) => write_json(kind::TAP, tap, out),
            Event::Route(route) => write_json(kind::ROUTE, route, out),
            Event::Problem(problem) => write_json(kind::PROBLEM, &problem.to_string(), out),
            Event::Name { alias, name } => {
                out.varint(alias.0);
                out.delimited(name.as_bytes());
                kind::NAME
            }
            Event::Sampling { rate } => {
                out.extend(rate.to_le_bytes());
                kind::SAMPLING
            }
            Event::Cpu { tap, start, end, used, millicores } => {
                let length = end.saturating_sub(*start);
                write_numbers(kind::CPU, &[(*tap).into(), *start, length, *used, *millicores], out)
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
            Event::Connections { tap, connections } => write_numbers(
                kind::CONNECTIONS,
                &[(*tap).into(), connections.opened, connections.unread],
                out,
            ),
            Event::Close { time } => write_numbers(kind::CLOSE, &[*time], out),
        }
    }

    /// Decodes a record. Unknown kinds and extra bytes come from a later version, and are ignored.
    fn read<'a>(&mut self, kind: u8, body: &'a [u8]) -> Result<Option<Event<'a>>, DecodeError> {
        let input = &mut ByteReader(body);
        Ok(Some(match kind {
            kind::CLOCK => Event::Clock(read_json(body)?),
            kind::SCHEMA => Event::Schema(read_json(body)?),
            kind::TAP => Event::Tap(read_json(body)?),
            kind::ROUTE => Event::Route(read_json(body)?),
            kind::PROBLEM => Event::Problem(Problem::parse(read_json(body)?)),
            kind::NAME => Event::Name { alias: Alias(input.varint()?), name: input.name()? },
            kind::SAMPLING => match input.double()? {
                rate if rate > 0.0 && rate <= 1.0 => Event::Sampling { rate },
                _ => return Err(DecodeError::Invalid),
            },
            kind::CPU => {
                let tap = input.varint_as()?;
                let start = input.varint()?;
                let end = start.checked_add(input.varint()?).ok_or(DecodeError::Invalid)?;
                let used = input.varint()?;
                let millicores = if input.0.is_empty() { 0 } else { input.varint()? };
                Event::Cpu { tap, start, end, used, millicores }
            }
            kind::START => Event::Start(self.read_start(input)?),
            kind::MESSAGE..=kind::LAST_MESSAGE => self.read_message(kind, input)?,
            kind::END => {
                let (call, time) = self.read_stamp(input)?;
                Event::End { call, time, status: Status(input.varint_as()?) }
            }
            kind::ABANDON => Event::Abandon { call: CallId(input.varint()?) },
            kind::GAP => {
                let tap = input.varint_as()?;
                let [start, end, lost] = input.varints()?;
                Event::Gap { tap, start, end, lost }
            }
            kind::CONNECTIONS => {
                let tap = input.varint_as()?;
                let [opened, unread] = input.varints()?;
                Event::Connections { tap, connections: Connections { opened, unread } }
            }
            kind::CLOSE => Event::Close { time: input.varint()? },
            _ => return Ok(None),
        }))
    }

    fn write_stamp(&mut self, call: CallId, time: u64, out: &mut Vec<u8>) {
        out.signed(call.0.wrapping_sub(self.call) as i64);
        out.signed(time.wrapping_sub(self.time) as i64);
        *self = Self { call: call.0, time };
    }

    fn read_stamp(&mut self, input: &mut ByteReader) -> Result<(CallId, u64), DecodeError> {
        self.call = self.call.wrapping_add_signed(input.signed()?);
        self.time = self.time.wrapping_add_signed(input.signed()?);
        Ok((CallId(self.call), self.time))
    }

    fn write_start(&mut self, start: &Start, out: &mut Vec<u8>) -> u8 {
        self.write_stamp(start.call, start.time, out);
        out.varint(start.route.into());
        let flags = [
            (flag::WAITED, start.waited > 0),
            (flag::PARENT, start.parent.is_some()),
            (flag::TRACE_ID, start.trace_id.is_some()),
            (flag::DEADLINE, start.deadline.is_some()),
            (flag::DROPPED, start.dropped),
            (flag::SURPLUS, start.surplus),
            (flag::CALLER_TIME, start.caller_time.is_some()),
            (flag::INCOMPLETE, start.incomplete),
        ];
        out.varint(flags.iter().filter(|(_, is_set)| *is_set).map(|(flag, _)| flag).sum());
        let relative = |time: u64| time.wrapping_sub(start.time);
        let numbers = [
            (start.waited > 0).then_some(start.waited),
            start.parent.map(|parent| start.call.0.wrapping_sub(parent.0)),
            start.trace_id,
            start.deadline.map(relative),
            start.caller_time.map(|[from, _]| relative(from)),
            start.caller_time.map(|[_, to]| relative(to)),
        ];
        for number in numbers.into_iter().flatten() {
            out.signed(number as i64);
        }
        kind::START
    }

    fn read_start(&mut self, input: &mut ByteReader) -> Result<Start, DecodeError> {
        let (call, time) = self.read_stamp(input)?;
        let route = input.varint_as()?;
        let flags = input.varint()?;
        let has = |flag: u64| flags & flag != 0;
        let mut number = |flag| has(flag).then(|| input.signed().map(|n| n as u64)).transpose();
        let absolute = |relative: u64| time.wrapping_add(relative);
        Ok(Start {
            call,
            time,
            route,
            waited: number(flag::WAITED)?.unwrap_or(0),
            parent: number(flag::PARENT)?.map(|distance| CallId(call.0.wrapping_sub(distance))),
            trace_id: number(flag::TRACE_ID)?,
            deadline: number(flag::DEADLINE)?.map(absolute),
            dropped: has(flag::DROPPED),
            surplus: has(flag::SURPLUS),
            caller_time: number(flag::CALLER_TIME)?
                .zip(number(flag::CALLER_TIME)?)
                .map(|(from, to)| [absolute(from), absolute(to)]),
            incomplete: has(flag::INCOMPLETE),
        })
    }

    fn read_message<'a>(
        &mut self,
        kind: u8,
        input: &mut ByteReader<'a>,
    ) -> Result<Event<'a>, DecodeError> {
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
    out.varints(digest.compressed_size.as_slice());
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

fn read_json<T: DeserializeOwned>(body: &[u8]) -> Result<T, DecodeError> {
    serde_json::from_slice(body).map_err(|_| DecodeError::Invalid)
}
