//! Pseudo-random choices that are the same on every run and machine.

/// A well-spread number that depends on its arguments alone (the finaliser of SplitMix64).
pub fn splitmix64(seed: u64, number: u64) -> u64 {
    let mut mixed = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(number).wrapping_add(1);
    mixed = (mixed ^ (mixed >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ (mixed >> 31)
}

/// A stream of pseudo-random numbers from a seed.
pub(crate) struct Random(pub(crate) u64);

impl Random {
    /// A number from 0 up to 1.
    pub(crate) fn uniform(&mut self) -> f64 {
        self.0 = splitmix64(self.0, 0);
        (self.0 >> 11) as f64 / (1_u64 << 53) as f64
    }
}

/// Keeps at most about `most` of `items`. Unlike a fixed stride, the choice follows no period.
pub(crate) fn thinned<T>(
    items: impl ExactSizeIterator<Item = T>,
    most: usize,
) -> impl Iterator<Item = T> {
    let stride = items.len().div_ceil(most).max(1) as u64;
    let kept = items.zip(0..).filter(move |(_, nth)| splitmix64(0, *nth).is_multiple_of(stride));
    kept.map(|(item, _)| item)
}

/// A hash of `text` that continues the hash `seed`.
pub(crate) fn hash_text(seed: u64, text: &str) -> u64 {
    text.bytes().fold(seed, |hash, byte| splitmix64(hash, byte.into()))
}
