//! What is kept of a span of a tracing system, and its record.

use super::attribute::list;
use super::{Attribute, Side};
use seffer_proto::binary::{Fault, Input, Output};
use seffer_proto::{Name, Status};

/// One end of a call, or a part of an execution. It holds no literal and no unnamed attribute.
#[derive(Clone, Debug, PartialEq)]
pub struct Span {
    /// The id that all spans of one request have.
    pub trace: u128,
    /// Its id in the trace. In Zipkin both ends of a call have the same.
    pub id: u64,
    /// The id of the span that caused it.
    pub parent: Option<u64>,
    /// Which end it is.
    pub kind: SpanKind,
    /// By which conventions it was read.
    pub protocol: Protocol,
    /// The component that reported it.
    pub service: Name,
    /// What tells that component from another of its name.
    pub namespace: Option<Name>,
    /// `pkg.Service/Method` for an RPC; otherwise a route, a query or the like.
    pub name: Name,
    /// What a client called, should that report no span.
    pub peer: Option<Name>,
    /// If `name` is [provisional](super::naming::Provisional), the number of the final one.
    pub name_number: Option<u64>,
    /// Likewise for `peer`.
    pub peer_number: Option<u64>,
    /// Nanoseconds since 1970, by the clock of its host.
    pub start: u64,
    /// Likewise.
    pub end: u64,
    /// It states no duration, as the span of a one-way message does, and `end` is its start.
    pub is_endless: bool,
    /// How it ended.
    pub status: Status,
    /// The bytes of the request and of the reply.
    pub sizes: [Option<u64>; 2],
    /// Why its trace was kept.
    pub sampling: Sampling,
    /// The attributes that become fields of the request or the reply.
    pub attributes: Vec<(Side, Name, Attribute)>,
}

/// Which part a span has in a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SpanKind {
    /// None.
    Internal,
    /// It serves a call.
    Server,
    /// It makes a call and waits.
    Client,
    /// It sends a message.
    Producer,
    /// It handles a message.
    Consumer,
}

/// What kind of call a span describes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// Its attributes do not say.
    Unknown,
    /// gRPC and the like.
    Rpc,
    /// A request to a route.
    Http,
    /// A query or command.
    Database,
    /// A message to or from a broker.
    Messaging,
}

/// Why a span's trace was kept.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Sampling {
    /// The span does not say.
    #[default]
    Unstated,
    /// By chance, with this probability: above 0 and at most 1.
    Probability(f64),
    /// Chance had rejected it, and it was kept to reach a least rate of traces.
    LowerBound,
    /// By a sampler that states no probability, such as a rate limit.
    NoProbability,
}

/// In the order of their codes.
const KINDS: [SpanKind; 5] = {
    use SpanKind::{Client, Consumer, Internal, Producer, Server};
    [Internal, Server, Client, Producer, Consumer]
};
const PROTOCOLS: [Protocol; 5] = {
    use Protocol::{Database, Http, Messaging, Rpc, Unknown};
    [Unknown, Rpc, Http, Database, Messaging]
};

impl Span {
    /// A successful span without a parent, a service or attributes.
    pub fn new(
        trace: u128,
        id: u64,
        kind: SpanKind,
        name: Name,
        time: std::ops::Range<u64>,
    ) -> Self {
        Self {
            trace,
            id,
            parent: None,
            kind,
            protocol: Protocol::Unknown,
            service: Name::default(),
            namespace: None,
            name,
            peer: None,
            name_number: None,
            peer_number: None,
            start: time.start,
            end: time.end.max(time.start),
            is_endless: false,
            status: Status::OK,
            sizes: [None; 2],
            sampling: Sampling::Unstated,
            attributes: Vec::new(),
        }
    }

    /// As a call has it.
    pub(super) fn trace_id(&self) -> u64 {
        self.trace as u64 ^ (self.trace >> 64) as u64
    }

    pub(super) fn duration(&self) -> u64 {
        self.end.saturating_sub(self.start)
    }

    pub(super) fn write(&self, out: &mut Vec<u8>) {
        out.extend(self.trace.to_le_bytes());
        out.extend([self.id, self.parent.unwrap_or(0)].into_iter().flat_map(u64::to_le_bytes));
        out.extend([self.kind as u8, self.protocol as u8]);
        for name in [&*self.service, &self.name, self.peer.as_deref().unwrap_or_default()] {
            out.delimited(name.as_bytes());
        }
        let [request, reply] = self.sizes.map(|size| size.map_or(0, |size| size.saturating_add(1)));
        out.varints(&[self.start, self.duration(), self.status.0.into(), request, reply]);
        let (probability, sampler) = match self.sampling {
            Sampling::Unstated => (0.0, 0),
            Sampling::Probability(probability) => (probability, 0),
            Sampling::LowerBound => (0.0, 1),
            Sampling::NoProbability => (0.0, 2),
        };
        out.extend(f64::to_le_bytes(probability));
        out.varint(self.attributes.len() as u64);
        for (side, name, value) in &self.attributes {
            out.push(u8::from(*side == Side::Reply));
            out.delimited(name.as_bytes());
            value.write(out);
        }
        out.delimited(self.namespace.as_deref().unwrap_or_default().as_bytes());
        let [name, peer] = [self.name_number, self.peer_number].map(Option::unwrap_or_default);
        out.varints(&[sampler, self.is_endless.into(), name, peer]);
        let numbers = self.attributes.iter().flat_map(|(_, _, value)| value.numbers());
        numbers.filter(|number| number.is_wide()).for_each(|number| out.signed(number.remainder));
    }

    pub(super) fn read(body: &[u8]) -> Result<Self, Fault> {
        let input = &mut Input(body);
        let trace = u128::from_le_bytes(input.array()?);
        let [id, parent] = [input.array()?, input.array()?].map(u64::from_le_bytes);
        let kind = *KINDS.get(usize::from(input.byte()?)).unwrap_or(&SpanKind::Internal);
        let protocol = *PROTOCOLS.get(usize::from(input.byte()?)).unwrap_or(&Protocol::Unknown);
        let [service, name, peer] = [input.name()?, input.name()?, input.name()?];
        let [start, duration, status, request, reply] = input.varints()?;
        let sampling = match input.double()? {
            probability if probability > 0.0 && probability <= 1.0 => {
                Sampling::Probability(probability)
            }
            _ => Sampling::Unstated,
        };
        let attribute = |input: &mut Input| {
            let side = if input.byte()? == 0 { Side::Request } else { Side::Reply };
            Ok((side, input.name()?, Attribute::read(input)?))
        };
        let mut span = Self {
            parent: (parent != 0).then_some(parent),
            protocol,
            service,
            peer: (!peer.is_empty()).then_some(peer),
            status: Status(status.try_into().map_err(|_| Fault::Invalid)?),
            sizes: [request, reply].map(|size| size.checked_sub(1)),
            sampling,
            attributes: list(input, attribute)?,
            ..Self::new(trace, id, kind, name, start..start.saturating_add(duration))
        };
        // The records of seffer 0.1 end here.
        if !input.is_empty() {
            span.read_rest(input)?;
        }
        Ok(span)
    }

    fn read_rest(&mut self, input: &mut Input) -> Result<(), Fault> {
        self.namespace = Some(input.name()?).filter(|name| !name.is_empty());
        let [sampler, is_endless, name, peer] = input.varints()?;
        self.is_endless = is_endless == 1;
        self.sampling = match sampler {
            0 => self.sampling,
            1 => Sampling::LowerBound,
            _ => Sampling::NoProbability,
        };
        [self.name_number, self.peer_number] = [name, peer].map(|n| (n != 0).then_some(n));
        let numbers = self.attributes.iter_mut().flat_map(|(_, _, value)| value.numbers_mut());
        for number in numbers.filter(|number| number.is_wide()) {
            number.remainder = input.signed()?;
        }
        Ok(())
    }
}
