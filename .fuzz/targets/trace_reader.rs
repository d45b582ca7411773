//! Any file is read or refused, without a panic and in bounded time and memory.
//!
//! Mutations seldom get past the checksums, so each input is also read as the records of a torn
//! block, which the reader uses unchecked, after a start that declares a rich schema.

#![no_main]

use std::borrow::Cow;
use std::sync::LazyLock;

use seffer_proto::Schema;
use seffer_trace::{CallId, Encoder, Event, Recording, Route, Start, Tap};
use tempfile::NamedTempFile;

static FILE: LazyLock<NamedTempFile> = LazyLock::new(|| NamedTempFile::new().unwrap());

/// A trace up to the records of a block that claims more bytes than any input has. Call 0 is open.
static OPENING: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/targets/every_kind.proto");
    let schema = Schema::load(&[file.into()], &[]).unwrap().schema;
    let mut route = Route::new(0, schema.methods.keys().next().unwrap().clone());
    route.schema = Some(0);
    let mut encoder = Encoder::default();
    for event in [
        Event::Schema(Cow::Borrowed(&schema)),
        Event::Tap(Tap::new(None, "Service".into())),
        Event::Route(route),
        Event::Start(Start::new(CallId(0), 0, 0)),
    ] {
        encoder.push(&event);
    }
    let header = [u32::MAX.to_le_bytes(), [0; 4]].concat();
    [encoder.take(), header.clone(), crc32fast::hash(&header).to_le_bytes().into()].concat()
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    for bytes in [input, &[&OPENING, input].concat()] {
        std::fs::write(FILE.path(), bytes).unwrap();
        if let Ok(reader) = seffer_spans::open(&[FILE.path()])
            && let Ok(recording) = Recording::from_reader(reader)
        {
            assert!(recording.calls.iter().all(|call| call.start <= call.end));
        }
    }
});
