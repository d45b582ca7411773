//! Any bytes of RESP give the same calls whole and in pieces, and never a panic.

#![no_main]

mod dialogue;

use seffer_proto::Protocol;

libfuzzer_sys::fuzz_target!(|input: &[u8]| dialogue::check(Protocol::Redis, &[], input));
