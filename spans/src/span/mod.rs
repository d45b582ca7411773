//! What is kept of a span, and its record in a collected trace.

mod attribute;

use seffer_proto::binary::{ByteReader, DecodeError, WriteBinary};
use seffer_proto::{KeyId, Name, Side, Status};

use self::attribute::read_list;
pub(crate) use self::attribute::{Attribute, Number};

/// The field of a request that holds those of its headers that are numbers.
pub(crate) const HEADERS_FIELD: &str = "headers";

/// One end of a call, or a part of an execution. It holds no literal of a statement, and no
/// attribute that the user has not asked for.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Span {
    /// The id that all spans of one request share.
    pub(crate) trace: u128,
    /// In Zipkin, both ends of a call have the same id.
    pub(crate) id: u64,
    pub(crate) parent: Option<u64>,
    /// The spans that it names as its causes, such as those that sent the messages of its batch.
    pub(crate) links: Vec<SpanId>,
    pub(crate) kind: SpanKind,
    pub(crate) protocol: Protocol,
    /// The component that reported the span.
    pub(crate) service: Name,
    /// Tells that component from others of the same name.
    pub(crate) namespace: Option<Name>,
    /// Tells the replicas of that component apart.
    pub(crate) replica: u32,
    /// `pkg.Service/Method` for an RPC; otherwise a route, a query or the like.
    pub(crate) name: Name,
    /// The component that a client called, in case that reports no span.
    pub(crate) peer: Option<Name>,
    /// While `name` or `peer` is provisional, these are the numbers under which the namer will
    /// give their final names.
    pub(crate) name_number: Option<u64>,
    pub(crate) peer_number: Option<u64>,
    /// Times are nanoseconds since 1970, by the clock of the span's host.
    pub(crate) start: u64,
    pub(crate) end: u64,
    /// The span states no duration, as for a one-way message, so `end` equals `start`.
    pub(crate) lacks_duration: bool,
    pub(crate) status: Status,
    /// The bytes of the request and of the reply.
    pub(crate) sizes: [Option<u64>; 2],
    pub(crate) sampling: Sampling,
    /// The attributes that become fields of the request or the reply.
    pub(crate) attributes: Vec<(Side, Name, Attribute)>,
    /// The key of the fingerprints in those attributes.
    pub(crate) key_id: Option<KeyId>,
}

/// Names a span of any trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SpanId {
    pub(crate) trace: u128,
    pub(crate) span: u64,
}

/// OpenTelemetry's kinds of spans. Records store their positions here.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum SpanKind {
    #[default]
    Internal,
    Server,
    Client,
    Producer,
    Consumer,
}

/// The convention by which a span was read. Records store the positions here.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Protocol {
    #[default]
    Unknown,
    Rpc,
    Http,
    Database,
    Messaging,
}

/// Why sampling kept a span's request.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Sampling {
    #[default]
    Unstated,
    /// It was kept by chance, with this probability above 0 and at most 1.
    Probability(f64),
    /// Chance had rejected it, but it was kept to reach a minimum rate of requests.
    LowerBound,
    /// It was kept by a sampler that states no probability, such as a rate limit.
    NoProbability,
}

impl SpanKind {
    pub(crate) const ALL: [Self; 5] =
        [Self::Internal, Self::Server, Self::Client, Self::Producer, Self::Consumer];
}

impl Protocol {
    const ALL: [Self; 5] = [Self::Unknown, Self::Rpc, Self::Http, Self::Database, Self::Messaging];
}

impl SpanId {
    pub(crate) fn write(self, out: &mut Vec<u8>) {
        out.extend(self.trace.to_le_bytes());
        out.extend(self.span.to_le_bytes());
    }

    pub(crate) fn read(input: &mut ByteReader) -> Result<Self, DecodeError> {
        let trace = u128::from_le_bytes(input.array()?);
        Ok(Self { trace, span: u64::from_le_bytes(input.array()?) })
    }
}

impl Span {
    /// The id of its request, folded to the 64 bits that a call has.
    pub(crate) fn trace_id(&self) -> u64 {
        self.trace as u64 ^ (self.trace >> 64) as u64
    }

    pub(crate) fn duration(&self) -> u64 {
        self.end.saturating_sub(self.start)
    }

    pub(crate) fn is_serving(&self) -> bool {
        matches!(self.kind, SpanKind::Server | SpanKind::Consumer)
    }

    pub(crate) fn is_calling(&self) -> bool {
        matches!(self.kind, SpanKind::Client | SpanKind::Producer)
    }

    /// Appends the body of its record, in which 0 and empty text stand for absent values.
    pub(crate) fn write(&self, out: &mut Vec<u8>) {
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
        out.varints(&[sampler, self.lacks_duration.into(), name, peer]);
        let numbers = self.attributes.iter().flat_map(|(_, _, value)| value.numbers());
        for number in numbers.filter(|number| number.is_wide()) {
            out.signed(number.remainder);
        }
        out.varint(self.links.len() as u64);
        for link in &self.links {
            link.write(out);
        }
        out.varint(self.replica.into());
        out.extend(self.key_id.into_iter().flat_map(|id| id.0.to_le_bytes()));
    }

    pub(crate) fn read(input: &mut ByteReader) -> Result<Self, DecodeError> {
        let trace = u128::from_le_bytes(input.array()?);
        let [id, parent] = [input.array()?, input.array()?].map(u64::from_le_bytes);
        let [kind, protocol] = input.array()?.map(usize::from);
        let [service, name, peer] = [input.name()?, input.name()?, input.name()?];
        let [start, duration, status, request, reply] = input.varints()?;
        let sampling = match input.double()? {
            chance if chance > 0.0 && chance <= 1.0 => Sampling::Probability(chance),
            _ => Sampling::Unstated,
        };
        let attribute = |input: &mut ByteReader| {
            let side = if input.byte()? == 0 { Side::Request } else { Side::Reply };
            Ok((side, input.name()?, Attribute::read(input)?))
        };
        let mut span = Self {
            trace,
            id,
            parent: (parent != 0).then_some(parent),
            kind: SpanKind::ALL.get(kind).copied().unwrap_or_default(),
            protocol: Protocol::ALL.get(protocol).copied().unwrap_or_default(),
            service,
            name,
            peer: (!peer.is_empty()).then_some(peer),
            start,
            end: start.saturating_add(duration),
            status: Status(status.try_into().map_err(|_| DecodeError::Invalid)?),
            sizes: [request, reply].map(|size| size.checked_sub(1)),
            sampling,
            attributes: read_list(input, attribute)?,
            ..Self::default()
        };
        // Older traces lack the rest of the record.
        if !input.is_empty() {
            span.read_rest(input)?;
        }
        Ok(span)
    }

    fn read_rest(&mut self, input: &mut ByteReader) -> Result<(), DecodeError> {
        self.namespace = Some(input.name()?).filter(|name| !name.is_empty());
        let [sampler, lacks_duration, name, peer] = input.varints()?;
        self.lacks_duration = lacks_duration == 1;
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
        if !input.is_empty() {
            self.links = read_list(input, SpanId::read)?;
        }
        if !input.is_empty() {
            self.replica = input.varint_as()?;
        }
        if !input.is_empty() {
            self.key_id = Some(KeyId(u64::from_le_bytes(input.array()?)));
        }
        Ok(())
    }
}
