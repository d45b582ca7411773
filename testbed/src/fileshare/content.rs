//! The bytes of generated files.

use std::sync::LazyLock;

use bytes::Bytes;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::messages::FileType;

/// LZW shrinks a generated text to about this share of its length.
pub(super) const TEXT_RATIO: f64 = 0.42;

/// A made-up language with a word for each value of a byte. It is the same for every seed, so all
/// texts compress equally well.
static WORDS: LazyLock<[Vec<u8>; 256]> = LazyLock::new(|| {
    let mut rng = Pcg64Mcg::seed_from_u64(0);
    std::array::from_fn(|_| word(&mut rng))
});

/// Makes `len` bytes from `seed`: words for a text, and noise for a compressed file.
pub(super) fn content(kind: FileType, len: usize, seed: u64) -> Bytes {
    let mut rng = Pcg64Mcg::seed_from_u64(seed);
    if kind == FileType::Compressed {
        let mut noise = vec![0; len];
        rng.fill(&mut noise[..]);
        return noise.into();
    }
    let words = &*WORDS;
    let mut text = Vec::with_capacity(len + 16);
    while text.len() < len {
        // Taking the lesser of two draws makes some words common, as in a real language.
        let [a, b] = rng.random::<u16>().to_le_bytes();
        text.extend_from_slice(&words[usize::from(a.min(b))]);
    }
    text.truncate(len);
    text.into()
}

/// Makes a word of one to four syllables, followed by a space.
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
