//! What the targets of the decoders share: a dialogue gives the same calls whole and in pieces.

use seffer_decoders::transcribe;
use seffer_proto::{Protocol, Side};

/// In an input, this byte hands the word to the other side.
const TURN: u8 = b'~';

/// The first byte of `input` is the size of the pieces. The rest follows the `login`, in which the
/// two sides take turns as well, from the client on.
pub fn check(protocol: Protocol, login: &[&[u8]], input: &[u8]) {
    let [step, dialogue @ ..] = input else { return };
    // Every second input has to get through a login of its own.
    let login = if step % 2 == 0 { login } else { &[] };
    let turns = login.iter().copied().chain(dialogue.split(|byte| *byte == TURN));
    let turns = [Side::Request, Side::Reply].into_iter().cycle().zip(turns);
    let pieces = turns.clone().flat_map(|(side, bytes)| {
        bytes.chunks(usize::from(step / 2) + 1).map(move |piece| (side, piece))
    });
    let whole = turns.filter(|(_, bytes)| !bytes.is_empty());
    assert_eq!(transcribe(protocol, pieces), transcribe(protocol, whole));
}
