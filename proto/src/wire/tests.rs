mod agreement;
mod any;
mod fingerprints;
mod rules;
mod runs;

use std::io::Write;
use std::sync::Arc;

use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};
use ruzstd::encoding::{CompressionLevel, compress_to_vec};

use super::*;
use crate::binary::WriteBinary;
use crate::schema::tests::schema;
use crate::{Aspect, Path, Scalar, Variable};

/// Encodes a length-delimited field.
pub(crate) fn field(number: u64, payload: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    bytes.varint(number << 3 | 2);
    bytes.delimited(payload);
    bytes
}

/// Puts gRPC's prefix, with this compression flag, before a message.
fn framed(flag: u8, payload: &[u8]) -> Vec<u8> {
    [&[flag][..], &frame::prefix(payload.len() as u32)[1..], payload].concat()
}

fn message(schema: &Schema, bytes: &[u8]) -> Message {
    schema.characterise("t.M", bytes).as_message().unwrap().clone()
}

/// The messages of a body that arrives `chunk_size` bytes at a time.
fn messages(schema: &Schema, encoding: &str, body: &[u8], chunk_size: usize) -> Vec<Message> {
    let plan = Arc::new(Plan::local(schema, "t.M").unwrap());
    let mut digester = BodyDigester::new(Some(plan.clone()), Some(encoding.as_bytes()));
    let mut found = Vec::new();
    for chunk in body.chunks(chunk_size) {
        digester.feed(chunk, |digest| found.push(digest.expand(Some(&plan)).unwrap()));
    }
    found.extend(digester.finish().map(|digest| digest.expand(Some(&plan)).unwrap()));
    found
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn proto2_has_declared_defaults_closed_enums_and_groups() {
    let schema = schema(
        "proto2",
        r"message M { optional int32 limit = 1 [default = -10]; optional E e = 2;
                      optional bytes b = 3 [default = '\377a']; optional group G = 4 { optional bool on = 1; } }
          enum E { A = 5; }",
    );
    let message = message(&schema, &[0x10, 9, 0x23, 0x08, 1, 0x24]);
    let group = Message::new(2, vec![("on".into(), Value::Bool(true))]);
    let values: Vec<Value> = message.fields.iter().map(|(_, value)| value.clone()).collect();
    assert_eq!(values, [Value::Int(-10), Value::Unset, Value::Length(2), Value::Message(group)]);
    assert_eq!(schema.encoded_size("t.M", &message.fields), 4);
}

#[test]
fn a_dropped_field_is_absent_but_decides_its_oneof() {
    let schema = schema("proto3", "message M { oneof proof { string name = 1; int32 pin = 2; } }");
    let message = message(&schema, &[field(1, b"abc"), vec![0x10, 77]].concat());
    let expected = [("name".into(), Value::Unset), ("proof".into(), Value::Category("pin".into()))];
    assert_eq!(message.fields, expected);
}

#[test]
fn text_reaches_a_digest_only_where_it_is_kept() {
    let mut schema = schema("proto3", "message M { string kept = 1; string other = 2; }");
    schema.keep_text("t.M.kept").unwrap();
    let plan = Plan::compile(&schema, "t.M").unwrap();
    let mut digester = Digester::new(Limits::RECORDING);
    digester.begin(&plan);
    digester
        .feed(&plan, &[field(1, b"gold"), field(2, b"private"), field(9, b"unknown")].concat())
        .unwrap();
    assert_eq!(digester.finish(&plan).unwrap(), b"\x02\x04gold\x03\x07");
}

#[test]
fn elements_past_the_cap_are_summed_and_counted() {
    let schema = schema(
        "proto3",
        "message M { repeated Item items = 1; } message Item { bool gift = 1; repeated int32 n = 2; }",
    );
    let small = field(1, &[&[0x08, 1][..], &field(2, &[3, 4])].concat());
    let large = field(1, &field(2, &[2; MAX_ELEMENTS + 5]));
    let message = message(&schema, &[small.repeat(MAX_ELEMENTS + 10), large].concat());
    let items = message.field("items").unwrap().as_list().unwrap();
    assert_eq!((items.items.len(), items.len()), (MAX_ELEMENTS, MAX_ELEMENTS as u64 + 11));

    let overflow = items.overflow.as_ref().unwrap();
    let numbers = (MAX_ELEMENTS + 5) as f64;
    let n = Path::named("n");
    assert!(
        overflow.sums.contains(&(Variable::new(n.each(), Aspect::Value), 70.0 + 2.0 * numbers))
    );
    assert!(overflow.sums.contains(&(Variable::new(n, Aspect::Len), 20.0 + numbers)));
    let gift = Variable::new(Path::named("gift"), Aspect::Value);
    assert!(overflow.counts.contains(&(gift.clone(), Scalar::Bool(true), 10)));
    assert!(overflow.counts.contains(&(gift, Scalar::Bool(false), 1)));
}

#[test]
fn nested_lists_stay_exact_when_the_digest_runs_out_of_room() {
    let schema = schema("proto3", "message M { repeated M rows = 1; repeated double cells = 2; }");
    let row = field(1, &field(2, &1.0_f64.to_le_bytes().repeat(1000)));
    let message = message(&schema, &row.repeat(600));
    let rows = message.field("rows").unwrap().as_list().unwrap();
    let cells = Variable::new(Path::named("cells").each(), Aspect::Value);
    assert_eq!(rows.len(), 600);
    assert!(rows.items.len() < 600);
    let left_out = (600 - rows.items.len()) as f64;
    assert!(rows.overflow.as_ref().unwrap().sums.contains(&(cells, left_out * 1000.0)));
}

#[test]
fn what_does_not_decode_is_opaque() {
    let schema = schema("proto3", "message M { M inner = 1; int32 n = 2; }");
    let nested = |depth| (0..depth).fold(Vec::new(), |inner, _| field(1, &inner));
    assert!(!message(&schema, &nested(MAX_DEPTH)).opaque);
    let wrong_type = field(2, b"text");
    let overlong_inner = [0x0a, 2, 0x1a, 5, 0, 0, 0, 0, 0];
    for bytes in [
        &nested(MAX_DEPTH + 1)[..],
        &[0xff; 99],
        &[0x0a, 5, 0x10],
        &[0x1c],
        &wrong_type,
        &overlong_inner,
    ] {
        assert_eq!(message(&schema, bytes), Message::opaque(bytes.len() as u64));
        assert!(messages(&schema, "identity", &framed(0, bytes), 7)[0].opaque);
    }
}

#[test]
fn framing_is_independent_of_the_chunks() {
    let schema = schema("proto3", "message M { bytes data = 1; }");
    let plain = field(1, &[7; 300]);
    let body =
        [framed(0, &plain), framed(0, b""), framed(1, &gzip(&plain)), framed(0, &plain)].concat();
    let whole = message(&schema, &plain);
    let empty = message(&schema, b"");
    for chunk_size in [1, 2, 7, 1000] {
        let found = messages(&schema, "gzip", &body[..body.len() - 3], chunk_size);
        assert_eq!(found, [whole.clone(), empty.clone(), whole.clone(), Message::opaque(300)]);
    }
}

#[test]
fn deflate_is_read_and_other_codecs_are_measured() {
    let schema = schema("proto3", "message M { bytes data = 1; }");
    let plain = field(1, &vec![7; 300_000]);
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(&plain).unwrap();
    let packed = encoder.finish().unwrap();
    assert_eq!(messages(&schema, "deflate", &framed(1, &packed), 50), [message(&schema, &plain)]);
    for encoding in ["snappy", "gzip"] {
        let found = messages(&schema, encoding, &framed(1, &packed), 50);
        assert_eq!(found, [Message::opaque(packed.len() as u64)]);
    }
}

#[test]
fn zstd_is_read_in_any_chunks_and_damage_is_noticed() {
    let schema = schema("proto3", "message M { bytes data = 1; }");
    let plain = field(1, &b"compressible ".repeat(30_000));
    let (head, tail) = plain.split_at(9);
    let zstd = |bytes| compress_to_vec(bytes, CompressionLevel::Fastest);
    let packed = [zstd(head), zstd(tail)].concat();
    for chunk_size in [1, 5, 1 << 14] {
        assert_eq!(
            messages(&schema, "zstd", &framed(1, &packed), chunk_size),
            [message(&schema, &plain)]
        );
    }
    let cut = &packed[..packed.len() - 1];
    let wrong_checksum = [cut, &[!packed[cut.len()]]].concat();
    for bytes in [cut, &wrong_checksum, &gzip(&plain)] {
        let found = messages(&schema, "zstd", &framed(1, bytes), 50);
        assert_eq!(found, [Message::opaque(bytes.len() as u64)]);
    }
}

#[test]
fn zstd_is_capped_in_window_and_output() {
    let schema = schema("proto3", "message M {}");
    let size_of_runs = |window_log: u8, runs: usize| {
        let header = [0x28, 0xb5, 0x2f, 0xfd, 0, (window_log - 10) << 3];
        let run_of_128_kib = [2, 0, 0x10, 8];
        let last_block = [1, 0, 0];
        let frame = [&header[..], &run_of_128_kib.repeat(runs), &last_block].concat();
        let size = messages(&schema, "zstd", &framed(1, &frame), 1 << 14)[0].size;
        (size != frame.len() as u64).then_some(size)
    };
    assert_eq!(size_of_runs(23, 2), Some(256 << 10));
    assert_eq!(size_of_runs(24, 2), None);
    assert_eq!(size_of_runs(23, 513), None);
}

#[test]
fn inflation_is_capped() {
    let schema = schema("proto3", "message M { bytes data = 1; }");
    let bomb = gzip(&field(1, &vec![0; 65 << 20]));
    assert_eq!(
        messages(&schema, "gzip", &framed(1, &bomb), 1 << 14),
        [Message::opaque(bomb.len() as u64)]
    );
}
