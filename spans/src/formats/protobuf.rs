//! Parses OTLP in protobuf. One request may be the whole file, so the messages around the spans are
//! streamed field by field, and only resources and spans are decoded whole.

use std::io::{self, BufRead, Read};

use bytes::Bytes;
use prost::Message;
use prost::encoding::WireType;

use super::{MAX_SPAN_BYTES, ReadError, Waiting, otlp, too_large, unreadable};
use crate::convention::Service;
use crate::pipeline::Pipeline;

/// The numbers of the fields on the way from a request to its spans.
const RESOURCE_SPANS: u64 = 1;
const RESOURCE: u64 = 1;
const SCOPES: u64 = 2;
const SPANS: u64 = 2;
/// The number that a resource's scopes had before OTLP 0.15.
const OLD_SCOPES: u64 = 1000;

/// Reads one export request, or several in a row.
pub(crate) fn read(source: impl BufRead, pipeline: &mut Pipeline) -> Result<(), ReadError> {
    Parser { source, at: 0 }.request(None, pipeline)
}

/// Reads requests that each follow their length, as the Collector's file exporter writes them.
pub(super) fn read_framed(source: impl BufRead, pipeline: &mut Pipeline) -> Result<(), ReadError> {
    let mut parser = Parser { source, at: 0 };
    while !parser.is_at(None)? {
        let length = parser.bytes(4)?.iter().fold(0, |length, byte| length << 8 | u64::from(*byte));
        parser.request(Some(parser.at + length), pipeline)?;
    }
    Ok(())
}

struct Parser<R> {
    source: R,
    at: u64,
}

impl<R: BufRead> Parser<R> {
    fn request(&mut self, end: Option<u64>, pipeline: &mut Pipeline) -> Result<(), ReadError> {
        while let Some((_, length)) = self.field(end, &[RESOURCE_SPANS])? {
            self.resource(self.at + length, pipeline)?;
        }
        Ok(())
    }

    fn resource(&mut self, end: u64, pipeline: &mut Pipeline) -> Result<(), ReadError> {
        let mut service = None;
        let mut waiting = Waiting::default();
        while let Some((number, length)) = self.field(Some(end), &[RESOURCE, SCOPES, OLD_SCOPES])? {
            if number == RESOURCE {
                let attributes = self.decode::<otlp::Resource>(length)?.into_attributes();
                service = Some(Service::new(None, &attributes));
                continue;
            }
            let scope_end = self.at + length;
            while let Some((_, length)) = self.field(Some(scope_end), &[SPANS])? {
                let start = self.at;
                let malformed = |cause| error_at(start, cause);
                let raw = self.decode::<otlp::Span>(length)?.into_raw().map_err(malformed)?;
                let Some(span) = pipeline.prepare(&raw) else { continue };
                match &service {
                    Some(service) => pipeline.store(span, service).map_err(ReadError::Store)?,
                    None => waiting.push(span, String::new()).map_err(malformed)?,
                }
            }
        }
        let service = service.unwrap_or_else(Service::unknown);
        for (span, _) in waiting.0 {
            pipeline.store(span, &service).map_err(ReadError::Store)?;
        }
        Ok(())
    }

    /// Skips to the next of the `wanted` fields before `end`, and returns its number and length.
    fn field(&mut self, end: Option<u64>, wanted: &[u64]) -> Result<Option<(u64, u64)>, ReadError> {
        while !self.is_at(end)? {
            let start = self.at;
            let key = self.varint()?;
            let number = key >> 3;
            let is_wanted = wanted.contains(&number);
            let length = match WireType::try_from(key & 7) {
                Ok(WireType::LengthDelimited) if number > 0 => self.varint()?,
                _ if number == 0 || is_wanted => {
                    return Err(error_at(start, "this is no field of OTLP traces"));
                }
                Ok(WireType::Varint) => self.varint().map(|_| 0)?,
                Ok(WireType::SixtyFourBit) => 8,
                Ok(WireType::ThirtyTwoBit) => 4,
                _ => return Err(error_at(start, "this is no field of a protobuf message")),
            };
            if self.at.checked_add(length).is_none_or(|after| after > end.unwrap_or(u64::MAX)) {
                return Err(error_at(start, "a field is longer than the message around it"));
            }
            if is_wanted {
                return Ok(Some((number, length)));
            }
            self.copy(length, &mut io::sink())?;
        }
        Ok(None)
    }

    fn is_at(&mut self, end: Option<u64>) -> Result<bool, ReadError> {
        if let Some(end) = end {
            return Ok(self.at >= end);
        }
        Ok(self.source.fill_buf().map_err(unreadable_at(self.at))?.is_empty())
    }

    fn varint(&mut self) -> Result<u64, ReadError> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let mut byte = [0];
            self.source.read_exact(&mut byte).map_err(unreadable_at(self.at))?;
            self.at += 1;
            value |= u64::from(byte[0] & 0x7f) << shift;
            if byte[0] < 0x80 {
                return Ok(value);
            }
        }
        Err(error_at(self.at, "a number has over ten bytes"))
    }

    fn decode<M: Message + Default>(&mut self, length: u64) -> Result<M, ReadError> {
        let start = self.at;
        M::decode(Bytes::from(self.bytes(length)?))
            .map_err(|cause| error_at(start, format!("these are no OTLP traces: {cause}")))
    }

    fn bytes(&mut self, length: u64) -> Result<Vec<u8>, ReadError> {
        if length > MAX_SPAN_BYTES {
            return Err(error_at(self.at, too_large()));
        }
        let mut bytes = Vec::with_capacity(length as usize);
        self.copy(length, &mut bytes).map(|()| bytes)
    }

    fn copy(&mut self, length: u64, out: &mut impl io::Write) -> Result<(), ReadError> {
        let copied = io::copy(&mut (&mut self.source).take(length), out);
        let copied = copied.map_err(unreadable_at(self.at))?;
        self.at += copied;
        if copied == length { Ok(()) } else { Err(error_at(self.at, "the file is cut off")) }
    }
}

fn error_at(at: u64, cause: impl std::fmt::Display) -> ReadError {
    ReadError::Malformed(format!("byte {at}: {cause}"))
}

fn unreadable_at(at: u64) -> impl Fn(io::Error) -> ReadError {
    move |cause| error_at(at, unreadable(&cause))
}
