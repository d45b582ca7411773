//! Any bytes of MySQL's protocol give the same calls whole and in pieces, and never a panic.

#![no_main]

mod dialogue;

use seffer_proto::Protocol;

/// The server speaks first. Its greeting is followed by the response of the client, and an OK.
const LOGIN: &[&[u8]] = &[
    b"",
    b"\x22\0\0\0\x0a\x38\0\0\0\0\0\0\0\0\0\0\0\0\0\0\x01\x02\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0",
    b"\x20\0\0\x01\x01\x02\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0",
    b"\x07\0\0\x02\0\0\0\x02\0\0\0",
];

libfuzzer_sys::fuzz_target!(|input: &[u8]| dialogue::check(Protocol::Mysql, LOGIN, input));
