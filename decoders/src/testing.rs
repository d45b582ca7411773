//! Checks a decoder on a dialogue, whole, cut at random and damaged at random.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use seffer_proto::{Protocol, Side};

use crate::{Transcript, transcribe};

/// The word that dialogues use wherever text is private.
pub(crate) const PRIVATE: &str = "quillon";
const SEEDS: u64 = 60;

/// What each side sends, in the order in which a tap sees it.
#[derive(Clone)]
pub(crate) struct Dialogue {
    protocol: Protocol,
    turns: Vec<(Side, Vec<u8>)>,
}

impl Dialogue {
    pub(crate) fn new(protocol: Protocol) -> Self {
        Self { protocol, turns: Vec::new() }
    }

    pub(crate) fn client(mut self, bytes: impl AsRef<[u8]>) -> Self {
        self.turns.push((Side::Request, bytes.as_ref().to_vec()));
        self
    }

    pub(crate) fn server(mut self, bytes: impl AsRef<[u8]>) -> Self {
        self.turns.push((Side::Reply, bytes.as_ref().to_vec()));
        self
    }

    pub(crate) fn transcript(&self) -> Transcript {
        transcribe(self.protocol, self.turns.iter().map(|(side, bytes)| (*side, &bytes[..])))
    }

    /// Expects these lines and no private text. However the dialogue is cut, the result must be the
    /// same, and that must also hold with a few of its bytes changed.
    #[track_caller]
    pub(crate) fn check(&self, expected: &[&str]) {
        let transcript = self.transcript();
        assert_eq!(transcript.lines, expected);
        for (_, document) in &transcript.messages {
            assert!(!String::from_utf8_lossy(document).contains(PRIVATE));
        }
        for seed in 0..SEEDS {
            let mut rng = Pcg64::seed_from_u64(seed);
            assert_eq!(self.cut(&mut rng).transcript(), transcript, "seed {seed}");
            let damaged = self.damaged(&mut rng);
            assert_eq!(damaged.cut(&mut rng).transcript(), damaged.transcript(), "seed {seed}");
        }
    }

    fn cut(&self, rng: &mut Pcg64) -> Self {
        let mut turns = Vec::new();
        for (side, bytes) in &self.turns {
            let longest = 1 + bytes.len() / [2, 10, 300][rng.random_range(0..3)];
            let mut rest = &bytes[..];
            while !rest.is_empty() {
                let (chunk, later) = rest.split_at(rng.random_range(1..=longest).min(rest.len()));
                turns.push((*side, chunk.to_vec()));
                rest = later;
            }
        }
        Self { turns, ..*self }
    }

    fn damaged(&self, rng: &mut Pcg64) -> Self {
        let mut turns = self.turns.clone();
        for _change in 0..rng.random_range(1..4) {
            let (_, bytes) = &mut turns[rng.random_range(0..self.turns.len())];
            let at = rng.random_range(0..bytes.len());
            bytes[at] = [0, 0xff, bytes[at].wrapping_add(1), rng.random()][rng.random_range(0..4)];
        }
        Self { turns, ..*self }
    }
}

/// The fingerprint of `text` as a document of a [`Transcript`] holds it.
pub(crate) fn fingerprint(text: &str) -> Vec<u8> {
    let key = seffer_proto::FingerprintKey::from_secret(b"transcript");
    let mut bytes = Vec::new();
    seffer_proto::TextDigest::of(text.as_bytes(), Some(&key)).write(&mut bytes);
    bytes
}

impl Transcript {
    /// Whether the message with this index holds a copy of `text`.
    pub(crate) fn has_copy(&self, message: usize, text: &str) -> bool {
        memchr::memmem::find(&self.messages[message].1, &fingerprint(text)).is_some()
    }
}
