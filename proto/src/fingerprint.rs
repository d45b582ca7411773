//! Fingerprints: keyed hashes that show whether two strings are equal, and nothing else of them.

use std::fmt;
use std::hash::Hasher;

use serde::{Deserialize, Serialize};
use siphasher::sip::SipHasher24;
use siphasher::sip128;

use crate::binary::{ByteReader, DecodeError, WriteBinary};
use crate::document::Alias;

/// A recording has a fingerprint of each string or bytes value of up to this many bytes.
pub const MAX_FINGERPRINTED_BYTES: u64 = 256;
/// Two different values among a million share a fingerprint of this many bits once in 500 times.
const BITS: u32 = 48;
/// In a digest, this bit tells a fingerprint from a length. No message is that long.
const MARK: u64 = 1 << BITS;

/// Stands for the content of a string or bytes value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Fingerprint(u64);

/// The secret that fingerprints are made with. Without it, no guess at a value can be tested.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct FingerprintKey([u8; 16]);

/// Names a [`FingerprintKey`] without giving it away. Fingerprints of two keys are unrelated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct KeyId(pub u64);

/// Makes a fingerprint from the chunks of one value.
pub(crate) struct Fingerprinter(SipHasher24);

/// What is kept of a string or bytes value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TextDigest {
    /// The number of bytes.
    pub length: u64,
    /// None if the value is empty, long or secret.
    pub fingerprint: Option<Fingerprint>,
}

impl Fingerprint {
    /// The fingerprint that consists of the low bits of `number`.
    pub fn new(number: u64) -> Self {
        Self(number % MARK)
    }

    /// Its bits.
    pub fn get(self) -> u64 {
        self.0
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:012x}", self.0)
    }
}

impl FingerprintKey {
    /// The key for fingerprints that are never stored, such as those of a request to predict.
    pub const LOCAL: Self = Self([0; 16]);

    /// A key from the system's source of randomness.
    ///
    /// # Panics
    /// If the system has none, as the standard library's hash maps do.
    pub fn random() -> Self {
        let mut key = [0; 16];
        getrandom::fill(&mut key).expect("the system provides random bytes");
        Self(key)
    }

    /// The key of all recorders that are given this `secret`.
    pub fn from_secret(secret: &[u8]) -> Self {
        Self(sip128::SipHasher24::new().hash(secret).as_bytes())
    }

    /// The id that a trace stores in place of the key.
    pub fn id(&self) -> KeyId {
        // The wide variant of the hash is independent of the one that makes fingerprints.
        KeyId(sip128::SipHasher24::new_with_key(&self.0).hash(b"key id").h1)
    }

    /// What stands for a `word` until a trace names it. It differs from the word's fingerprint, or
    /// else the name would give away each value that equals the word.
    pub fn alias(&self, word: &str) -> Alias {
        Alias(sip128::SipHasher24::new_with_key(&self.0).hash(word.as_bytes()).h2 % MARK)
    }

    /// The fingerprint of `content`.
    pub fn fingerprint(&self, content: &[u8]) -> Fingerprint {
        Fingerprint::new(SipHasher24::new_with_key(&self.0).hash(content))
    }
}

impl fmt::Debug for FingerprintKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("FingerprintKey").field(&self.id()).finish()
    }
}

impl Fingerprinter {
    pub(crate) fn new(key: &FingerprintKey) -> Self {
        Self(SipHasher24::new_with_key(&key.0))
    }

    pub(crate) fn extend(&mut self, chunk: &[u8]) {
        self.0.write(chunk);
    }

    pub(crate) fn finish(&self) -> Fingerprint {
        Fingerprint::new(self.0.finish())
    }
}

impl TextDigest {
    /// What is recorded of `content`. Without a key, that is only its length.
    pub fn of(content: &[u8], key: Option<&FingerprintKey>) -> Self {
        let length = content.len() as u64;
        let key = key.filter(|_| (1..=MAX_FINGERPRINTED_BYTES).contains(&length));
        Self { length, fingerprint: key.map(|key| key.fingerprint(content)) }
    }

    /// Appends the marked fingerprint, if there is one, and then the length.
    #[inline]
    pub fn write(self, out: &mut Vec<u8>) {
        if let Some(fingerprint) = self.fingerprint {
            // The mark gives this varint a fixed length.
            let group = |nth: usize| ((MARK | fingerprint.0) >> (7 * nth)) as u8;
            out.extend_from_slice(&std::array::from_fn::<_, 7, _>(|nth| {
                if nth < 6 { group(nth) | 0x80 } else { group(nth) }
            }));
        }
        out.varint(self.length);
    }

    /// Reads what [`write`](Self::write) has appended.
    pub fn read(input: &mut ByteReader) -> Result<Self, DecodeError> {
        let first = input.varint()?;
        if first >> BITS != 1 {
            return Ok(Self { length: first, fingerprint: None });
        }
        Ok(Self { length: input.varint()?, fingerprint: Some(Fingerprint::new(first)) })
    }
}
