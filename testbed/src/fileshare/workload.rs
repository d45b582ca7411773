//! Seeded uploads.
//!
//! Repeats and copyrights are drawn by stratified sampling, and sizes from a low-discrepancy
//! sequence. A recording of a few uploads therefore shows every path already, and has sizes close
//! to the storages' threshold on both sides.

use std::ops::RangeInclusive;

use bytes::Bytes;
use prost::Message;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::content::{TEXT_RATIO, content};
use super::messages::{self, FileType};

const FILES_PER_UPLOAD: RangeInclusive<usize> = 1..=8;
/// One in this many files was uploaded before.
const REPEAT_EVERY: u32 = 11;
/// One in this many new files is copyrighted.
const COPYRIGHTED_EVERY: u32 = 16;
/// Quantiles of a file's size after compression. Most files are small, which keeps the volume
/// down, and most of the others lie around the storages' threshold.
const STORED_BYTES: [(f64, f64); 4] = [(0.0, 2e3), (0.5, 25e3), (0.65, 150e3), (1.0, 270e3)];

/// An endless series of uploads.
#[derive(Debug)]
pub struct Workload {
    rng: Pcg64Mcg,
    repeats: Stratified,
    copyrights: Stratified,
    /// For each file type, the quantile of the latest size.
    quantiles: [f64; 2],
    /// The distinct files so far.
    history: Vec<FileSpec>,
}

/// The files of one call.
#[derive(Clone, Debug, PartialEq)]
pub struct Upload {
    pub(super) files: Vec<File>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct File {
    pub(super) kind: FileType,
    pub(super) data: Bytes,
    pub(super) copyrighted: bool,
}

/// A file whose content has not been generated.
#[derive(Clone, Copy, Debug)]
pub(super) struct FileSpec {
    pub(super) kind: FileType,
    pub(super) len: usize,
    pub(super) seed: u64,
    pub(super) copyrighted: bool,
}

impl Workload {
    /// The same seed gives the same uploads.
    pub fn new(seed: u64) -> Self {
        let mut rng = Pcg64Mcg::seed_from_u64(seed);
        let quantiles = rng.random();
        let (repeats, copyrights) = Default::default();
        Self { rng, repeats, copyrights, quantiles, history: Vec::new() }
    }

    /// The next upload, with 1 to 8 files.
    pub fn upload(&mut self) -> Upload {
        let files = self.file_count();
        self.upload_of(files)
    }

    /// The next upload, with the given number of files.
    pub fn upload_of(&mut self, files: usize) -> Upload {
        let file = |_| {
            let FileSpec { kind, len, seed, copyrighted } = self.next_file();
            File { kind, data: content(kind, len, seed), copyrighted }
        };
        Upload { files: (0..files).map(file).collect() }
    }

    pub(super) fn file_count(&mut self) -> usize {
        self.rng.random_range(FILES_PER_UPLOAD)
    }

    pub(super) fn next_file(&mut self) -> FileSpec {
        if !self.history.is_empty() && self.repeats.one_in(REPEAT_EVERY, &mut self.rng) {
            return self.history[self.rng.random_range(0..self.history.len())];
        }
        let kind = if self.rng.random() { FileType::Text } else { FileType::Compressed };
        let copyrighted = self.copyrights.one_in(COPYRIGHTED_EVERY, &mut self.rng);
        let file = FileSpec { kind, len: self.size(kind), seed: self.rng.random(), copyrighted };
        self.history.push(file);
        file
    }

    /// Steps of the golden ratio put each size into one of the widest gaps between earlier ones.
    fn size(&mut self, kind: FileType) -> usize {
        let quantile = &mut self.quantiles[kind as usize];
        *quantile = (*quantile + std::f64::consts::GOLDEN_RATIO).fract();
        let above = STORED_BYTES.partition_point(|(share, _)| share <= quantile);
        let (from, least) = STORED_BYTES[above - 1];
        let (to, most) = STORED_BYTES[above];
        let stored = least + (most - least) * (*quantile - from) / (to - from);
        (if kind == FileType::Text { stored / TEXT_RATIO } else { stored }) as usize
    }
}

impl Upload {
    /// The request as a `fileshare.Upload` in protobuf's encoding, without gRPC's prefix.
    pub fn encode(&self) -> Vec<u8> {
        self.request().encode_to_vec()
    }

    pub(super) fn request(&self) -> messages::Upload {
        let (files, types) = self.files.iter().map(|f| (f.data.clone(), f.kind as i32)).unzip();
        messages::Upload { files, types }
    }
}

#[derive(Debug, Default)]
struct Stratified {
    position: u32,
    chosen: u32,
}

impl Stratified {
    /// Returns true exactly once in every `period` calls, at a random position among them.
    fn one_in(&mut self, period: u32, rng: &mut Pcg64Mcg) -> bool {
        if self.position == 0 {
            self.chosen = rng.random_range(0..period);
        }
        let is_chosen = self.position == self.chosen;
        self.position = (self.position + 1) % period;
        is_chosen
    }
}
