//! Any bytes of PostgreSQL's protocol give the same calls whole and in pieces, and never a panic.

#![no_main]

mod dialogue;

use seffer_proto::Protocol;

/// A startup message, then `AuthenticationOk` and `ReadyForQuery`.
const LOGIN: &[&[u8]] = &[b"\0\0\0\x09\0\x03\0\0\0", b"R\0\0\0\x08\0\0\0\0Z\0\0\0\x05I"];

libfuzzer_sys::fuzz_target!(|input: &[u8]| dialogue::check(Protocol::Postgres, LOGIN, input));
