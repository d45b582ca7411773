//! OTLP in its binary form. The messages around the spans are walked, as one may be all the file.

use std::io::{self, BufRead, Read};

use bytes::Bytes;
use prost::Message;

use super::{Failure, MAX_SPAN, Waiting, otlp, too_large, unreadable};
use crate::Intake;
use crate::convention::Service;

/// The number that a resource's scopes had before OTLP 0.15.
const OLD_SCOPES: u64 = 1000;

/// Reads one export request, or several in a row.
pub fn read(source: impl BufRead, intake: &mut Intake) -> Result<(), Failure> {
    Walker { source, at: 0 }.request(None, intake)
}

/// Reads requests that each follow their length, as the Collector's file exporter writes them.
pub(super) fn read_framed(source: impl BufRead, intake: &mut Intake) -> Result<(), Failure> {
    let mut walker = Walker { source, at: 0 };
    while !walker.is_at(None)? {
        let length = walker.bytes(4)?.iter().fold(0, |length, byte| length << 8 | u64::from(*byte));
        walker.request(Some(walker.at + length), intake)?;
    }
    Ok(())
}

struct Walker<R> {
    source: R,
    at: u64,
}

impl<R: BufRead> Walker<R> {
    fn request(&mut self, end: Option<u64>, intake: &mut Intake) -> Result<(), Failure> {
        while let Some((_, length)) = self.field(end, &[1])? {
            self.resource(self.at + length, intake)?;
        }
        Ok(())
    }

    fn resource(&mut self, end: u64, intake: &mut Intake) -> Result<(), Failure> {
        let (mut service, mut waiting) = (None, Waiting::default());
        while let Some((number, length)) = self.field(Some(end), &[1, 2, OLD_SCOPES])? {
            if number == 1 {
                let attributes = self.decode::<otlp::Resource>(length)?.into_attributes();
                service = Some(Service::new(None, &attributes));
                continue;
            }
            let scope_end = self.at + length;
            while let Some((_, length)) = self.field(Some(scope_end), &[2])? {
                let start = self.at;
                let raw = self.decode::<otlp::Span>(length)?.into_raw();
                match (intake.convert(raw.map_err(|cause| fault(start, cause))?), &service) {
                    (Some(item), Some(service)) => {
                        intake.put(item, service).map_err(Failure::Store)?
                    }
                    (Some(item), None) => {
                        waiting.push(item, String::new()).map_err(|cause| fault(start, cause))?
                    }
                    (None, _) => {}
                }
            }
        }
        let service = service.unwrap_or_else(Service::unknown);
        waiting
            .0
            .into_iter()
            .try_for_each(|(item, _)| intake.put(item, &service).map_err(Failure::Store))
    }

    /// The number and length of the next of the `wanted` fields of the message that ends at `end`.
    fn field(&mut self, end: Option<u64>, wanted: &[u64]) -> Result<Option<(u64, u64)>, Failure> {
        while !self.is_at(end)? {
            let (start, key) = (self.at, self.varint()?);
            let (number, is_wanted) = (key >> 3, wanted.contains(&(key >> 3)));
            let length = match key & 7 {
                2 if number > 0 => self.varint()?,
                _ if number == 0 || is_wanted => {
                    return Err(fault(start, "this is no field of OTLP traces"));
                }
                0 => self.varint().map(|_| 0)?,
                1 => 8,
                5 => 4,
                _ => return Err(fault(start, "this is no field of a protobuf message")),
            };
            if self
                .at
                .checked_add(length)
                .is_none_or(|field_end| end.is_some_and(|end| field_end > end))
            {
                return Err(fault(start, "a field is longer than the message around it"));
            }
            if is_wanted {
                return Ok(Some((number, length)));
            }
            self.copy(length, &mut io::sink())?;
        }
        Ok(None)
    }

    fn is_at(&mut self, end: Option<u64>) -> Result<bool, Failure> {
        match end {
            Some(end) => Ok(self.at >= end),
            None => self
                .source
                .fill_buf()
                .map(<[u8]>::is_empty)
                .map_err(|cause| fault(self.at, unreadable(&cause))),
        }
    }

    fn varint(&mut self) -> Result<u64, Failure> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let mut byte = [0];
            self.source
                .read_exact(&mut byte)
                .map_err(|cause| fault(self.at, unreadable(&cause)))?;
            self.at += 1;
            value |= u64::from(byte[0] & 0x7f) << shift;
            if byte[0] < 0x80 {
                return Ok(value);
            }
        }
        Err(fault(self.at, "a number has over ten bytes"))
    }

    fn decode<M: Message + Default>(&mut self, length: u64) -> Result<M, Failure> {
        let start = self.at;
        M::decode(Bytes::from(self.bytes(length)?))
            .map_err(|cause| fault(start, format!("these are no OTLP traces: {cause}")))
    }

    fn bytes(&mut self, length: u64) -> Result<Vec<u8>, Failure> {
        if length > MAX_SPAN {
            return Err(fault(self.at, too_large()));
        }
        let mut bytes = Vec::with_capacity(length as usize);
        self.copy(length, &mut bytes).map(|()| bytes)
    }

    fn copy(&mut self, length: u64, out: &mut impl io::Write) -> Result<(), Failure> {
        let copied = io::copy(&mut (&mut self.source).take(length), out);
        let copied = copied.map_err(|cause| fault(self.at, unreadable(&cause)))?;
        self.at += copied;
        if copied == length { Ok(()) } else { Err(fault(self.at, "the file is cut off")) }
    }
}

fn fault(at: u64, cause: impl std::fmt::Display) -> Failure {
    Failure::Input(format!("byte {at}: {cause}"))
}
