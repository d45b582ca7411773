//! Any bytes, in any encoding, give the same digests whole and in pieces, and never a panic.

#![no_main]

use std::sync::{Arc, LazyLock};

use seffer_proto::Schema;
use seffer_proto::wire::{BodyDigester, Plan};

const ENCODINGS: [&str; 4] = ["identity", "gzip", "deflate", "zstd"];

static SCHEMA: LazyLock<Schema> = LazyLock::new(|| {
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/targets/every_kind.proto");
    let mut schema = Schema::load(&[file.into()], &[]).unwrap().schema;
    schema.keep_text("fuzz.M.kept").unwrap();
    schema
});
static PLAN: LazyLock<Arc<Plan>> =
    LazyLock::new(|| Arc::new(Plan::compile(&SCHEMA, "fuzz.M").unwrap().with_key(key())));

fn key() -> seffer_proto::FingerprintKey {
    seffer_proto::FingerprintKey::from_secret(b"fuzz")
}

fn digests(encoding: &str, body: &[u8], step: usize) -> Vec<String> {
    let mut digester = BodyDigester::new(Some(PLAN.clone()), Some(encoding.as_bytes()));
    let mut found = Vec::new();
    for piece in body.chunks(step) {
        digester.feed(piece, |digest| found.push(format!("{digest:?}")));
    }
    found
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [choice, payload @ ..] = input else { return };
    let (encoding, step) = (ENCODINGS[usize::from(choice % 4)], usize::from(choice / 4) + 1);
    let flag = u8::from(encoding != "identity");
    let body = [&[flag][..], &(payload.len() as u32).to_be_bytes(), payload].concat();
    assert_eq!(digests(encoding, &body, step), digests(encoding, &body, body.len()));
    SCHEMA.characterise("fuzz.M", payload);
});
