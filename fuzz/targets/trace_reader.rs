//! Any file is read or refused, without a panic and in bounded time and memory.
//!
//! Start from `proto/samples`. Mutations get past the checksums in a block that is cut short, whose
//! records the reader uses unchecked.

#![no_main]

use std::sync::LazyLock;

use seffer_proto::Recording;
use tempfile::NamedTempFile;

static FILE: LazyLock<NamedTempFile> = LazyLock::new(|| NamedTempFile::new().unwrap());

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    std::fs::write(FILE.path(), input).unwrap();
    let _ = Recording::read(FILE.path());
});
