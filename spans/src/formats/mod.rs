//! Recognises the format of a file by its first bytes, and parses it one span at a time.

mod containers;
pub(crate) mod json;
mod otlp;
pub(crate) mod protobuf;

use std::io::{self, BufReader, Read};

use flate2::read::MultiGzDecoder;

use self::containers::{LengthPrefixed, ZstdFrames};
use crate::pipeline::{Pending, Pipeline};

const MAX_SPAN_BYTES: u64 = 16 << 20;
/// At most this many spans may come before the name of their service.
const MAX_WAITING: usize = 500_000;
/// A format is recognised by this many bytes.
const HEAD_BYTES: u64 = 512;
/// The deepest nesting in use is a gzipped Collector file, with a length before each zstd frame.
const MAX_LAYERS: u8 = 3;
const BUFFER_BYTES: usize = 1 << 16;

/// Why spans could not be read.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// The place and the cause, worded for the user.
    #[error("{0}")]
    Malformed(String),
    /// A temporary file cannot be written.
    #[error("cannot sort spans in {folder}: {0}; set TMPDIR to a folder with room", folder = std::env::temp_dir().display())]
    Store(io::Error),
}

/// Reads a file of any format.
pub(super) fn read(source: &mut dyn Read, pipeline: &mut Pipeline) -> Result<(), ReadError> {
    read_layer(source, pipeline, MAX_LAYERS)
}

/// Reads `source`, which may be wrapped in up to `layers` layers of compression or framing.
fn read_layer(source: &mut dyn Read, pipeline: &mut Pipeline, layers: u8) -> Result<(), ReadError> {
    let refuse = |cause: &str| Err(ReadError::Malformed(cause.into()));
    let mut head = Vec::new();
    if let Err(cause) = source.take(HEAD_BYTES).read_to_end(&mut head) {
        return refuse(&unreadable(&cause));
    }
    let source = BufReader::with_capacity(BUFFER_BYTES, head.chain(source));
    // OTLP begins with a line feed, as JSON may, but its ids soon bring other control characters.
    let is_binary = head.iter().any(|byte| *byte < b' ' && !byte.is_ascii_whitespace());
    let mut inner: Box<dyn Read> = match head[..] {
        [] => return refuse("it is empty"),
        _ if head.starts_with(b"\x89seffer") => {
            return refuse("it is a trace already, which `seffer learn` reads");
        }
        // These are the magic numbers of zip, xz and bzip2; then of gzip, and of zstd's two frames.
        [b'P', b'K', 3, 4, ..] | [0xfd, b'7', b'z', ..] | [b'B', b'Z', b'h', ..] => {
            return refuse("it is packed with something other than gzip or zstd; unpack it first");
        }
        [0x1f, 0x8b, ..] => Box::new(MultiGzDecoder::new(source)),
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            Box::new(ZstdFrames::new(source))
        }
        // The Collector's file exporter writes a big-endian length before each request.
        [0..=9, _, _, _, 0x28, 0xb5, 0x2f, 0xfd, ..] | [0..=8, _, _, _, b'{', ..] => {
            Box::new(LengthPrefixed::new(source))
        }
        [b'\n', ..] if is_binary => return protobuf::read(source, pipeline),
        [0..=9, _, _, _, b'\n', ..] if is_binary => return protobuf::read_framed(source, pipeline),
        _ => return json::read(source, pipeline),
    };
    if layers == 0 {
        return refuse("it is packed too many times; unpack it first");
    }
    read_layer(&mut inner, pipeline, layers - 1)
}

fn unreadable(cause: &io::Error) -> String {
    match cause.kind() {
        io::ErrorKind::UnexpectedEof => "the file is cut off".into(),
        _ => cause.to_string(),
    }
}

fn too_large() -> String {
    format!("a span or a value is over {} MiB", MAX_SPAN_BYTES >> 20)
}

/// The spans that came before the name of their service, each with the key of that service.
#[derive(Default)]
struct Waiting(Vec<(Pending, String)>);

impl Waiting {
    fn push(&mut self, span: Pending, key: String) -> Result<(), String> {
        if self.0.len() == MAX_WAITING {
            return Err(format!(
                "over {MAX_WAITING} spans come before the name of their service; export fewer at once"
            ));
        }
        self.0.push((span, key));
        Ok(())
    }
}
