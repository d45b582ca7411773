//! Learning on several machines: each takes a share of the operations.
//!
//! Which values a behaviour may hold depends on all other behaviours, so a shard is no model yet.

use std::fmt;
use std::io::Read;
use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::Compression;
use flate2::read::{GzDecoder, GzEncoder};
use seffer_model::Model;
use serde::{Deserialize, Serialize};

use super::operation::PartialModel;
use super::{LearnError, workers};

const FORMAT: &str = "seffer-shard";
const MAX_SHARES: usize = 10_000;
/// A shard unpacks to at most this many bytes.
const MAX_BYTES: u64 = 2 << 30;

/// The `K`th of `N` shares of the operations, written `K/N` with `K` from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Share {
    index: usize,
    count: usize,
}

/// What is learned of a [`Share`]. It holds samples of the recorded calls, as a trace does.
pub struct Shard {
    pub(super) share: Share,
    pub(super) fingerprint: u64,
    pub(super) learned: PartialModel,
}

/// Why shards cannot be read or merged. A `position` counts among the shards that were given.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages explain the fields")]
pub enum ShardError {
    #[error("expected K/N with K from 0 to N - 1, such as 0/4, and N at most {MAX_SHARES}")]
    Share,
    #[error("this is not a shard; `seffer learn --shard K/N` writes one")]
    NotAShard,
    #[error("the shard is damaged or cut off: {0}")]
    Damaged(String),
    #[error("seffer {0} wrote it, and this is {this}; learn and merge with one version", this = env!("CARGO_PKG_VERSION"))]
    Version(String),
    #[error(
        "it was learned from other traces, with another seed or for another number of shards than the first"
    )]
    Foreign { position: usize },
    #[error("the shard {share} is given twice")]
    Repeated { position: usize, share: Share },
    #[error("the shard {0} is missing")]
    Missing(Share),
    #[error(transparent)]
    Learn(#[from] LearnError),
}

/// The JSON file of a shard.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct File {
    format: String,
    seffer: String,
    shard: String,
    fingerprint: String,
    operations: Vec<String>,
    /// The [`PartialModel`] as MessagePack, which unlike JSON can hold NaN, in gzip and base64.
    drafts: String,
}

impl Share {
    pub(super) const WHOLE: Self = Self { index: 0, count: 1 };

    pub(super) fn of<T>(self, all: Vec<T>) -> impl Iterator<Item = T> {
        all.into_iter().skip(self.index).step_by(self.count)
    }
}

impl FromStr for Share {
    type Err = ShardError;

    fn from_str(text: &str) -> Result<Self, ShardError> {
        let (index, count) = text.split_once('/').ok_or(ShardError::Share)?;
        match [index, count].map(|number| number.trim().parse()) {
            [Ok(index), Ok(count @ ..=MAX_SHARES)] if index < count => Ok(Self { index, count }),
            _ => Err(ShardError::Share),
        }
    }
}

impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

impl Shard {
    /// The names of its operations, with their components.
    pub fn operations(&self) -> Vec<String> {
        self.learned.operations.iter().map(|each| each.behaviour.operation.to_string()).collect()
    }

    /// The text of its file, which only this version of the crate reads.
    pub fn to_json(&self) -> String {
        let bytes = rmp_serde::to_vec_named(&self.learned).expect("a shard is plain data");
        let mut packed = Vec::new();
        GzEncoder::new(&bytes[..], Compression::fast())
            .read_to_end(&mut packed)
            .expect("memory can be read");
        let file = File {
            format: FORMAT.into(),
            seffer: env!("CARGO_PKG_VERSION").into(),
            shard: self.share.to_string(),
            fingerprint: format!("{:016x}", self.fingerprint),
            operations: self.operations(),
            drafts: STANDARD.encode(packed),
        };
        serde_json::to_string_pretty(&file).expect("all fields are text") + "\n"
    }

    /// Whether `text` begins as a shard's file does.
    pub fn is_shard(text: &str) -> bool {
        text.lines().take(3).any(|line| line.contains(FORMAT) && line.contains("format"))
    }

    /// Reads the text of a shard's file.
    ///
    /// # Errors
    /// If the text is no shard, is damaged, or is of another version.
    pub fn from_json(text: &str) -> Result<Self, ShardError> {
        let damaged = |cause: &dyn fmt::Display| ShardError::Damaged(cause.to_string());
        let file = match serde_json::from_str::<File>(text) {
            Ok(file) if file.format == FORMAT => file,
            Err(cause) if Self::is_shard(text) => return Err(damaged(&cause)),
            _ => return Err(ShardError::NotAShard),
        };
        if file.seffer != env!("CARGO_PKG_VERSION") {
            return Err(ShardError::Version(file.seffer));
        }
        let packed = STANDARD.decode(file.drafts).map_err(|cause| damaged(&cause))?;
        // The checksum is at the end, so everything is unpacked before any of it is parsed.
        let mut bytes = Vec::new();
        let read = GzDecoder::new(&packed[..]).take(MAX_BYTES).read_to_end(&mut bytes);
        read.map_err(|cause| damaged(&cause))?;
        // Parsing recurses through nested steps, and so needs a worker's large stack.
        let learned = workers::run(|_, _| {}, |_| Ok(rmp_serde::from_slice(&bytes)))?;
        Ok(Self {
            share: file.shard.parse()?,
            fingerprint: u64::from_str_radix(&file.fingerprint, 16)
                .map_err(|cause| damaged(&cause))?,
            learned: learned.map_err(|cause| damaged(&cause))?,
        })
    }

    /// The model of all shards, which may be in any order.
    ///
    /// # Errors
    /// If a share is missing or repeated, or the shards are not from the same recordings and seed.
    pub fn merge(shards: Vec<Self>) -> Result<Model, ShardError> {
        let mut shards = shards.into_iter();
        let Self { share, fingerprint, mut learned } =
            shards.next().ok_or(ShardError::Missing(Share::WHOLE))?;
        let mut is_given: Vec<bool> = (0..share.count).map(|index| index == share.index).collect();
        for (shard, position) in shards.zip(1..) {
            if (shard.fingerprint, shard.share.count) != (fingerprint, share.count) {
                return Err(ShardError::Foreign { position });
            } else if std::mem::replace(&mut is_given[shard.share.index], true) {
                return Err(ShardError::Repeated { position, share: shard.share });
            }
            learned.operations.extend(shard.learned.operations);
        }
        if let Some(index) = is_given.iter().position(|is_given| !is_given) {
            return Err(ShardError::Missing(Share { index, ..share }));
        }
        Ok(workers::run(|_, _| {}, |_| learned.into_model())?.0)
    }
}
