//! Seeded uploads.
//!
//! Shares and sizes are spread evenly instead of drawn freely, so that a recording of a few
//! uploads already shows every path and closes in on the storages' threshold.

use std::ops::RangeInclusive;

use prost::Message;
use prost::bytes::Bytes;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::api::{self, FileType};
use super::content::{TEXT_RATIO, Vocabulary};

const FILES_PER_UPLOAD: RangeInclusive<usize> = 1..=8;
/// One of this many files was uploaded before.
const REPEAT_EVERY: u32 = 11;
/// One of this many fresh files is copyrighted.
const COPYRIGHTED_EVERY: u32 = 16;
/// Quantiles of a file's size after compression. Most files are small, which keeps the volume
/// down, and most of the others lie around the storages' threshold.
const STORED_BYTES: [(f64, f64); 4] = [(0.0, 2e3), (0.5, 25e3), (0.65, 150e3), (1.0, 270e3)];

/// An endless series of uploads.
#[derive(Debug)]
pub struct Workload {
    rng: Pcg64Mcg,
    vocabulary: Vocabulary,
    repeats: OneIn,
    copyrights: OneIn,
    /// For each type, the share of files that are smaller than the latest.
    fractions: [f64; 2],
    /// The fresh files so far, without their content.
    history: Vec<Recipe>,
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

#[derive(Clone, Copy, Debug)]
pub(super) struct Recipe {
    pub(super) kind: FileType,
    pub(super) len: usize,
    pub(super) seed: u64,
    pub(super) copyrighted: bool,
}

impl Workload {
    /// The same seed gives the same uploads.
    pub fn new(seed: u64) -> Self {
        let mut rng = Pcg64Mcg::seed_from_u64(seed);
        Self {
            fractions: rng.random(),
            rng,
            vocabulary: Vocabulary::new(),
            repeats: OneIn::new(REPEAT_EVERY),
            copyrights: OneIn::new(COPYRIGHTED_EVERY),
            history: Vec::new(),
        }
    }

    /// The next upload, of 1 to 8 files.
    pub fn upload(&mut self) -> Upload {
        let files = self.file_count();
        self.upload_of(files)
    }

    /// The next upload, of so many files.
    pub fn upload_of(&mut self, files: usize) -> Upload {
        let file = |_| {
            let Recipe { kind, len, seed, copyrighted } = self.recipe();
            File { kind, data: self.vocabulary.content(kind, len, seed), copyrighted }
        };
        Upload { files: (0..files).map(file).collect() }
    }

    pub(super) fn file_count(&mut self) -> usize {
        self.rng.random_range(FILES_PER_UPLOAD)
    }

    pub(super) fn recipe(&mut self) -> Recipe {
        if !self.history.is_empty() && self.repeats.next(&mut self.rng) {
            return self.history[self.rng.random_range(0..self.history.len())];
        }
        let kind = if self.rng.random() { FileType::Text } else { FileType::Compressed };
        let copyrighted = self.copyrights.next(&mut self.rng);
        let recipe = Recipe { kind, len: self.size(kind), seed: self.rng.random(), copyrighted };
        self.history.push(recipe);
        recipe
    }

    /// Steps of the golden ratio put each size into one of the widest gaps between earlier ones.
    fn size(&mut self, kind: FileType) -> usize {
        let fraction = &mut self.fractions[kind as usize];
        *fraction = (*fraction + std::f64::consts::GOLDEN_RATIO).fract();
        let above = STORED_BYTES.partition_point(|(share, _)| share <= fraction);
        let ((from, least), (to, most)) = (STORED_BYTES[above - 1], STORED_BYTES[above]);
        let stored = least + (most - least) * (*fraction - from) / (to - from);
        (if kind == FileType::Text { stored / TEXT_RATIO } else { stored }) as usize
    }
}

impl Upload {
    /// How many files it has.
    pub fn file_count(&self) -> usize {
        self.files.len()
    }

    /// The request as a `fileshare.Upload` in protobuf's encoding, without gRPC's prefix.
    pub fn encode(&self) -> Vec<u8> {
        self.request().encode_to_vec()
    }

    pub(super) fn request(&self) -> api::Upload {
        let (files, types) = self.files.iter().map(|f| (f.data.clone(), f.kind as i32)).unzip();
        api::Upload { files, types }
    }
}

/// Says yes once in each run of `period` questions, at a random place.
#[derive(Debug)]
struct OneIn {
    period: u32,
    asked: u32,
    chosen: u32,
}

impl OneIn {
    fn new(period: u32) -> Self {
        Self { period, asked: 0, chosen: 0 }
    }

    fn next(&mut self, rng: &mut Pcg64Mcg) -> bool {
        let place = self.asked;
        if place == 0 {
            self.chosen = rng.random_range(0..self.period);
        }
        self.asked = (place + 1) % self.period;
        place == self.chosen
    }
}
