//! Parsers that hand on one span at a time, and tell the formats apart.

pub mod json;
mod json_values;
mod otlp;
mod packing;
pub mod protobuf;
mod text;

use std::io::{self, BufReader, Read};

use flate2::read::MultiGzDecoder;

use self::packing::{Records, Zstd};
use super::{Intake, Pending};

/// No span is larger.
const MAX_SPAN: u64 = 16 << 20;
/// So many spans may come before the name of their service.
const MAX_WAITING: usize = 500_000;
/// A format is told by so many bytes.
const HEAD: u64 = 512;
/// As in a gzipped file of the Collector's, whose zstd frames each follow their length.
const MAX_LAYERS: u8 = 3;
const BUFFER: usize = 1 << 16;

/// Why reading has ended early.
#[derive(Debug)]
pub enum Failure {
    /// The place and the cause, worded for the user.
    Input(String),
    Store(io::Error),
}

/// Reads a file of any format.
pub(super) fn read(source: &mut dyn Read, intake: &mut Intake) -> Result<(), Failure> {
    read_layer(source, intake, MAX_LAYERS)
}

/// Reads `source`, which may be wrapped in so many `layers` of compression or framing.
fn read_layer(source: &mut dyn Read, intake: &mut Intake, layers: u8) -> Result<(), Failure> {
    let refuse = |cause: &str| Err(Failure::Input(cause.into()));
    let head = head(source)?;
    let source = BufReader::with_capacity(BUFFER, head.chain(source));
    // OTLP begins with a line feed, as JSON may, but its ids soon bring other control characters.
    let is_binary = head.iter().any(|byte| *byte < b' ' && !byte.is_ascii_whitespace());
    let mut inner: Box<dyn Read> = match head[..] {
        [] => return refuse("it is empty"),
        [0x89, b's', b'e', b'f', b'f', b'e', b'r', ..] => {
            return refuse("it is a trace already, which `seffer learn` reads");
        }
        [b'P', b'K', 3, 4, ..] | [0xfd, b'7', b'z', ..] | [b'B', b'Z', b'h', ..] => {
            return refuse("it is packed with something other than gzip or zstd; unpack it first");
        }
        [0x1f, 0x8b, ..] => Box::new(MultiGzDecoder::new(source)),
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            Box::new(Zstd::new(source))
        }
        [0..=9, _, _, _, 0x28, 0xb5, 0x2f, 0xfd, ..] | [0..=8, _, _, _, b'{', ..] => {
            Box::new(Records::new(source))
        }
        [b'\n', ..] if is_binary => return protobuf::read(source, intake),
        [0..=9, _, _, _, b'\n', ..] if is_binary => return protobuf::read_framed(source, intake),
        _ => return json::read(source, intake),
    };
    if layers == 0 {
        return refuse("it is packed too many times; unpack it first");
    }
    read_layer(&mut inner, intake, layers - 1)
}

fn head(source: &mut dyn Read) -> Result<Vec<u8>, Failure> {
    let mut head = Vec::new();
    let read = source.take(HEAD).read_to_end(&mut head);
    read.map(|_| head).map_err(|cause| Failure::Input(unreadable(&cause)))
}

fn unreadable(cause: &io::Error) -> String {
    match cause.kind() {
        io::ErrorKind::UnexpectedEof => "the file is cut off".into(),
        _ => cause.to_string(),
    }
}

fn too_large() -> String {
    format!("a span or a value is over {} MiB", MAX_SPAN >> 20)
}

/// Spans that came before the name of their service, each with the key of that.
#[derive(Default)]
struct Waiting(Vec<(Pending, String)>);

impl Waiting {
    fn push(&mut self, item: Pending, key: String) -> Result<(), String> {
        self.0.push((item, key));
        match self.0.len() {
            ..=MAX_WAITING => Ok(()),
            _ => Err(format!(
                "over {MAX_WAITING} spans come before the name of their service; export fewer at once"
            )),
        }
    }
}
