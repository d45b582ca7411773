//! The bytes of generated files.

use prost::bytes::Bytes;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::api::FileType;

/// About what LZW leaves of a text.
pub(super) const TEXT_RATIO: f64 = 0.42;
const WORDS: usize = 256;

/// A made-up language. It is the same for every seed, and so is how well it compresses.
#[derive(Debug)]
pub(super) struct Vocabulary(Vec<Vec<u8>>);

impl Vocabulary {
    pub(super) fn new() -> Self {
        let mut rng = Pcg64Mcg::seed_from_u64(0);
        Self((0..WORDS).map(|_| word(&mut rng)).collect())
    }

    /// `len` bytes that follow from `seed`.
    pub(super) fn content(&self, kind: FileType, len: usize, seed: u64) -> Bytes {
        let mut rng = Pcg64Mcg::seed_from_u64(seed);
        match kind {
            FileType::Text => self.text(len, &mut rng),
            FileType::Compressed => {
                let mut noise = vec![0; len];
                rng.fill(&mut noise[..]);
                noise
            }
        }
        .into()
    }

    fn text(&self, len: usize, rng: &mut Pcg64Mcg) -> Vec<u8> {
        let mut text = Vec::with_capacity(len + 16);
        while text.len() < len {
            // The lesser of two draws makes some words common, as in a real language.
            let [a, b] = rng.random::<u16>().to_le_bytes();
            text.extend_from_slice(&self.0[usize::from(a.min(b)) % WORDS]);
        }
        text.truncate(len);
        text
    }
}

/// One to four syllables and a space.
fn word(rng: &mut Pcg64Mcg) -> Vec<u8> {
    let mut word = Vec::new();
    for _ in 0..rng.random_range(1..=4) {
        for letters in [&b"bdfghklmnprstvw"[..], b"aeiou"] {
            word.push(letters[rng.random_range(0..letters.len())]);
        }
    }
    word.push(b' ');
    word
}
