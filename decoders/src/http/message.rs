//! Makes the document of a request or a reply from its head and its body.

use std::sync::Arc;

use http::HeaderMap;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use percent_encoding::percent_decode_str;
use seffer_proto::document::Writer;
use seffer_proto::route::{BODY_FIELD, PATH_FIELD, QUERY_FIELD, RequestLine, segment_field};
use seffer_proto::wire::{Digest, Encoding, Inflater};
use seffer_proto::{NativeStatus, Status};
use seffer_trace::naming::Place;

use super::form;
use super::json::{Failure, Json, Output};
use super::values::Slot;
use crate::short_text::ShortText;
use crate::{Context, Lease};

/// Once a document has this many bytes, further elements of its lists are only counted.
const MAX_DOCUMENT_BYTES: usize = 1 << 20;
/// Room for this many bytes spares most documents from growing.
const USUAL_DOCUMENT_BYTES: usize = 1000;
/// A longer form makes its message opaque.
const MAX_FORM_BYTES: usize = 1 << 20;
/// What an inflater holds at most, which is mostly its window.
const DEFLATE_BYTES: usize = 128 << 10;
const ZSTD_BYTES: usize = 8 << 20;

/// The places in the messages of one route.
#[derive(Debug)]
pub struct RoutePlaces {
    /// The segments of the path that may hold values.
    variables: Vec<Variable>,
    query: Place,
    request_body: Place,
    reply_body: Place,
}

#[derive(Debug)]
struct Variable {
    index: usize,
    name: String,
    place: Place,
    /// Whether the route names it, so that its name can tell a quantity from a secret.
    is_named: bool,
}

/// Digests one request or reply.
pub struct MessageDigester {
    /// None if the body is not compressed, or is only measured.
    inflater: Option<(Inflater, Lease)>,
    wire_size: u64,
    content: Content,
}

/// The uncompressed body, and the document so far.
struct Content {
    context: Arc<Context>,
    document: Writer,
    /// Where the field for the body begins in the document.
    body_start: usize,
    /// Covers the document, and any form that is being collected.
    lease: Lease,
    limit: usize,
    place: Place,
    format: Format,
    bytes: ShortText,
}

enum Format {
    /// The body has no field.
    Skipped,
    Bytes,
    Json(Box<Json>),
    Form(Vec<u8>),
    /// The body has fields that cannot be recorded, so the whole message is known only by its size.
    Opaque,
}

impl RoutePlaces {
    /// Makes the places for the operation `name`, such as `GET /users/{name}/feed` or `GET /users/*/feed`.
    pub fn new(context: &Context, name: &str) -> Self {
        let mut fields = context.fields();
        let variables = RequestLine::parse(name).into_iter().flat_map(RequestLine::variables);
        let variables = variables.map(|(index, name)| {
            let place = fields.add_root(&format!("{PATH_FIELD}.{name}"));
            Variable { index, is_named: name != segment_field(index), name, place }
        });
        Self {
            variables: variables.collect(),
            query: fields.add_root(QUERY_FIELD),
            request_body: fields.add_root(BODY_FIELD),
            reply_body: fields.add_root(BODY_FIELD),
        }
    }

    fn write_path(&self, line: RequestLine, context: &Context, out: &mut Writer) {
        out.field(PATH_FIELD).begin_object();
        for Variable { index, name, place, is_named } in &self.variables {
            let Some(segment) = line.segments().nth(*index) else { break };
            if place.is_ignored {
                continue;
            }
            let text: Vec<u8> = percent_decode_str(segment).collect();
            let slot = Slot { place: *place, is_in_list: false, key: &context.key };
            if *is_named {
                slot.write_untyped(&text, out.field(name));
            } else {
                slot.write_text(&text, out.field(name));
            }
        }
        out.end_object(0);
    }
}

impl MessageDigester {
    /// Starts on a request of the route that has these `places`.
    pub fn request(
        context: &Arc<Context>,
        places: &RoutePlaces,
        line: RequestLine,
        headers: &HeaderMap,
    ) -> Self {
        let mut document = Writer::with_capacity(USUAL_DOCUMENT_BYTES);
        if !places.variables.is_empty() {
            places.write_path(line, context, &mut document);
        }
        if !places.query.is_ignored {
            let query = line.query.unwrap_or_default();
            let out = document.field(QUERY_FIELD);
            form::write(query.as_bytes(), places.query, &mut context.fields(), &context.key, out);
        }
        let format = Format::of(headers, places.request_body);
        Self::new(context, document, places.request_body, format, headers)
    }

    /// Starts on a reply. The body of an error is only measured, as it has another shape.
    pub fn reply(
        context: &Arc<Context>,
        places: &RoutePlaces,
        status: u16,
        headers: &HeaderMap,
    ) -> Self {
        let status = NativeStatus::Http(status);
        let mut document = Writer::with_capacity(USUAL_DOCUMENT_BYTES);
        status.write(&mut document);
        let is_ok = Status::from(status).is_ok();
        let format = if is_ok { Format::of(headers, places.reply_body) } else { Format::Skipped };
        Self::new(context, document, places.reply_body, format, headers)
    }

    fn new(
        context: &Arc<Context>,
        mut document: Writer,
        place: Place,
        mut format: Format,
        headers: &HeaderMap,
    ) -> Self {
        let mut inflater = None;
        let encoding =
            headers.get(CONTENT_ENCODING).map(|name| name.as_bytes().to_ascii_lowercase());
        if let Some(name) = encoding.filter(|name| name != b"identity")
            && matches!(format, Format::Json(_) | Format::Form(_))
        {
            inflater = Encoding::named(&name).and_then(|encoding| new_inflater(encoding, context));
            if inflater.is_none() {
                format = Format::Opaque;
            }
        }
        let body_start = document.position();
        document.field(BODY_FIELD);
        let content = Content {
            context: context.clone(),
            document,
            body_start,
            lease: context.budget.lease(),
            limit: MAX_DOCUMENT_BYTES,
            place,
            format,
            bytes: ShortText::default(),
        };
        Self { inflater, wire_size: 0, content }
    }

    /// Takes the next bytes of the body, without any transfer coding.
    pub fn feed(&mut self, bytes: &[u8]) {
        self.wire_size += bytes.len() as u64;
        let Some((inflater, _)) = &mut self.inflater else { return self.content.feed(bytes) };
        if inflater.feed(bytes, |inflated| self.content.feed(inflated)).is_err() {
            self.inflater = None;
            self.content.format = Format::Opaque;
        }
    }

    /// Ends the body. It must be called only once.
    pub fn finish(&mut self) -> Digest<'_> {
        let mut compressed_size = None;
        if let Some((inflater, _lease)) = self.inflater.take()
            && self.wire_size > 0
        {
            compressed_size = Some(self.wire_size);
            if inflater.finish(|inflated| self.content.feed(inflated)).is_err() {
                self.content.format = Format::Opaque;
            }
        }
        if self.wire_size == 0 {
            self.content.format = Format::Skipped;
        }
        self.content.finish();
        match self.content.format {
            Format::Opaque => Digest::opaque(self.wire_size),
            _ => {
                Digest { compressed_size, ..self.content.document.digest(self.content.bytes.len()) }
            }
        }
    }
}

fn new_inflater(encoding: Encoding, context: &Context) -> Option<(Inflater, Lease)> {
    let mut lease = context.budget.lease();
    let bytes = if encoding == Encoding::Zstd { ZSTD_BYTES } else { DEFLATE_BYTES };
    lease.resize(bytes).then(|| (Inflater::new(encoding), lease))
}

impl Format {
    fn of(headers: &HeaderMap, place: Place) -> Self {
        let value = headers.get(CONTENT_TYPE).map_or(&[][..], |value| value.as_bytes());
        let media_type = value.split(|byte| *byte == b';').next().unwrap_or_default();
        match &media_type.trim_ascii().to_ascii_lowercase()[..] {
            _ if place.is_ignored => Self::Skipped,
            b"application/x-www-form-urlencoded" => Self::Form(Vec::new()),
            name if name.ends_with(b"/json")
                || name.ends_with(b"+json")
                || name.starts_with(b"application/x-amz-json") =>
            {
                Self::Json(Box::new(Json::new(place)))
            }
            _ => Self::Bytes,
        }
    }
}

impl Content {
    fn feed(&mut self, bytes: &[u8]) {
        // `curl -d` calls any data a form, and that is how many people send JSON.
        if self.bytes.len() == 0
            && matches!((&self.format, bytes), (Format::Form(_), [b'{' | b'[', ..]))
        {
            self.format = Format::Json(Box::new(Json::new(self.place)));
        }
        self.bytes.extend(bytes);
        match &mut self.format {
            Format::Json(_) => self.parse(|json, out| json.feed(bytes, out)),
            Format::Form(text) => {
                let room = MAX_FORM_BYTES - text.len();
                text.extend_from_slice(&bytes[..bytes.len().min(room)]);
                if bytes.len() > room || !self.lease.cover(text.len()) {
                    self.format =
                        if form::can_be_form(text) { Format::Opaque } else { Format::Bytes };
                    self.lease.release();
                }
            }
            Format::Skipped | Format::Bytes | Format::Opaque => {}
        }
    }

    /// Runs `step` on the parser of JSON, and falls back to another format if that fails.
    fn parse(&mut self, step: impl FnOnce(&mut Json, &mut Output) -> Result<(), Failure>) {
        let Format::Json(json) = &mut self.format else { return };
        if !self.lease.cover(self.document.position()) {
            self.limit = self.limit.min(self.document.position());
        }
        let Self { context, document, limit, .. } = self;
        let mut out =
            Output { document, fields: &mut context.fields(), key: &context.key, limit: *limit };
        match step(json, &mut out) {
            Ok(()) => {}
            Err(Failure::NotJson) => self.format = Format::Bytes,
            Err(Failure::TooLarge) => self.format = Format::Opaque,
        }
    }

    fn finish(&mut self) {
        self.parse(Json::finish);
        let context = &self.context;
        match &self.format {
            Format::Json(_) | Format::Opaque => {}
            Format::Form(text) if form::can_be_form(text) => {
                let text = text.trim_ascii_end();
                form::write(
                    text,
                    self.place,
                    &mut context.fields(),
                    &context.key,
                    &mut self.document,
                );
            }
            Format::Form(_) | Format::Bytes => {
                self.document.rewind(self.body_start);
                self.document.field(BODY_FIELD).bytes(self.bytes.digest(Some(&context.key)));
            }
            Format::Skipped => self.document.rewind(self.body_start),
        }
    }
}
