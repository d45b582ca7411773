//! Digests one direction of a call, and outlives a decoder that panics.

use std::panic::{AssertUnwindSafe, catch_unwind};

use seffer_proto::wire::{BodyDigester, Digest};

/// A flag byte and a length.
const PREFIX_BYTES: usize = 5;

/// After a panic, the current message and all later ones are known by their size on the wire.
///
/// It keeps its own place in the body, as the digester's cannot be trusted then.
pub(super) struct Body {
    digester: BodyDigester,
    prefix: [u8; PREFIX_BYTES],
    /// How many bytes of the current message have come, its prefix included.
    received: u64,
}

impl Body {
    pub(super) fn new(digester: BodyDigester) -> Self {
        Self { digester, prefix: [0; PREFIX_BYTES], received: 0 }
    }

    /// Takes the body's next bytes, and reports each message that they complete.
    pub(super) fn feed(&mut self, mut bytes: &[u8], mut report: impl FnMut(Digest)) {
        while !bytes.is_empty() {
            let piece;
            (piece, bytes) = bytes.split_at(self.advance(bytes));
            if panics(|| self.digester.feed(piece, &mut report)) {
                panics(|| self.start_over_by_size(&mut report));
            }
            if self.received == self.framed_length() {
                self.received = 0;
            }
        }
    }

    /// Ends the body, with the message that this cuts off.
    pub(super) fn finish(&mut self) -> Option<Digest<'static>> {
        self.digester.finish()
    }

    /// Counts those of `bytes` that belong to the current message, and returns their number.
    fn advance(&mut self, bytes: &[u8]) -> usize {
        let unfilled = self.prefix.iter_mut().skip(self.received as usize);
        unfilled.zip(bytes).for_each(|(slot, byte)| *slot = *byte);
        let count = (self.framed_length() - self.received).min(bytes.len() as u64);
        self.received += count;
        count as usize
    }

    /// While the prefix is incomplete, this is some length beyond what has come.
    fn framed_length(&self) -> u64 {
        let [_, length @ ..] = self.prefix;
        PREFIX_BYTES as u64 + u64::from(u32::from_be_bytes(length))
    }

    /// Brings a digester that only measures to the present place.
    fn start_over_by_size(&mut self, mut report: impl FnMut(Digest)) {
        const FILLER: &[u8] = &[0; 4096];
        self.digester = BodyDigester::new(None, None);
        let mut missing = self.received;
        for piece in std::iter::once(&self.prefix[..]).chain(std::iter::repeat(FILLER)) {
            let count = missing.min(piece.len() as u64);
            if count == 0 {
                break;
            }
            self.digester.feed(&piece[..count as usize], &mut report);
            missing -= count;
        }
    }
}

/// Runs `work`, and keeps a panic in it from reaching the call. The panic is still printed.
pub(super) fn panics(work: impl FnOnce()) -> bool {
    catch_unwind(AssertUnwindSafe(work)).is_err()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn framed(flag: u8, size: u32) -> Vec<u8> {
        [&[flag][..], &size.to_be_bytes(), &vec![7; size as usize]].concat()
    }

    #[test]
    fn after_a_panic_every_message_is_still_measured_once() {
        let bytes = [(0, 3), (0, 0), (1, 9000), (0, 260), (0, 0)].map(|(f, size)| framed(f, size));
        let bytes = bytes.concat();
        let mut expected = Vec::new();
        BodyDigester::new(None, None).feed(&bytes, |digest| expected.push(format!("{digest:?}")));
        assert_eq!(expected.len(), 5);

        for piece in [1, 2, 7, 5000, bytes.len()] {
            for faulty in 0..expected.len() {
                let mut body = Body::new(BodyDigester::new(None, None));
                let (mut seen, mut fault) = (Vec::new(), Some(faulty));
                for piece in bytes.chunks(piece) {
                    body.feed(piece, |digest| {
                        assert!(fault.take_if(|at| *at == seen.len()).is_none(), "a fault");
                        seen.push(format!("{digest:?}"));
                    });
                }
                assert_eq!((&seen, fault, body.finish()), (&expected, None, None));
            }
        }
    }

    #[test]
    fn a_recorder_that_always_panics_is_outlived() {
        let mut attempts = 0;
        Body::new(BodyDigester::new(None, None)).feed(&framed(0, 3).repeat(2), |_| {
            attempts += 1;
            panic!("a fault");
        });
        assert_eq!(attempts, 4);
    }
}
