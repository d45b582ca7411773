//! The fast path for runs of elements. A message that comes byte by byte takes the general path.

use prost::encoding::{bytes, encode_varint};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

use super::*;
use crate::FingerprintKey;

const TYPES: &str = "
    enum Kind { PLAIN = 0; GIFT = 1; }
    message Line {
      int32 a = 1; optional sint32 b = 2; uint64 c = 4; sint64 d = 3; bool e = 5; Kind kind = 6;
      string sku = 7; string password = 8; double f = 9; float g = 10; sfixed32 h = 11;
    }
    message M {
      repeated Line lines = 1; repeated Line tokens = 2; repeated sint64 n = 3;
      repeated Kind kinds = 4; repeated M parts = 5;
    }";

fn varints(rng: &mut Pcg64, count: usize, out: &mut Vec<u8>) {
    for _number in 0..count {
        encode_varint(rng.random::<u64>() >> [0, 40, 59, 63][rng.random_range(0..4)], out);
    }
}

/// Some lines have an unknown field, or a field twice.
fn line(rng: &mut Pcg64) -> Vec<u8> {
    let mut line = Vec::new();
    let unusual = [rng.random_range(1..=12)].into_iter().take(usize::from(rng.random_bool(0.1)));
    for number in (1..=11).chain(unusual) {
        match number {
            _ if rng.random_bool(0.4) => {}
            7 | 8 => bytes::encode(number.into(), &vec![b'x'; rng.random_range(0..3)], &mut line),
            9 => line.extend([&[0x49][..], &rng.random::<f64>().to_le_bytes()].concat()),
            10 => line.extend([&[0x55][..], &rng.random::<f32>().to_le_bytes()].concat()),
            11 => line.extend([&[0x5d][..], &rng.random::<u32>().to_le_bytes()].concat()),
            _ => {
                line.push(number << 3);
                varints(rng, 1, &mut line);
            }
        }
    }
    line
}

fn order(rng: &mut Pcg64, depth: u32) -> Vec<u8> {
    let mut order = Vec::new();
    for _run in 0..4 {
        let number = rng.random_range(1..=if depth < 2 { 5 } else { 4 });
        for _element in 0..rng.random_range(0..if number < 3 { 30 } else { 4 }) {
            let mut content = Vec::new();
            match number {
                1 | 2 => content = line(rng),
                3 | 4 => varints(rng, 25, &mut content),
                _ => content = self::order(rng, depth + 1),
            }
            bytes::encode(number, &content, &mut order);
        }
    }
    order
}

#[test]
fn runs_give_the_same_digest_as_single_bytes() {
    let plan = Plan::compile(&schema("proto3", TYPES), "t.M").unwrap();
    let plan = plan.with_key(FingerprintKey::LOCAL);
    let mut digested = 0;
    for seed in 0..300 {
        let mut rng = Pcg64::seed_from_u64(seed);
        let mut message = order(&mut rng, 0);
        if seed % 3 == 0 && !message.is_empty() {
            let at = rng.random_range(0..message.len());
            message[at] = rng.random();
        }
        let limits = Limits {
            max_elements: rng.random_range(0..20),
            soft_bytes: rng.random_range(0..3000),
            ..Limits::RECORDING
        };
        let digest = |chunk_size| {
            let mut digester = Digester::new(limits);
            digester.begin(&plan);
            message.chunks(chunk_size).try_for_each(|chunk| digester.feed(&plan, chunk)).ok()?;
            Some(digester.finish(&plan).ok()?.to_vec())
        };
        let expected = digest(1);
        assert!(digest(usize::MAX) == expected && digest(97) == expected, "seed {seed}");
        digested += usize::from(expected.is_some());
    }
    assert!(digested >= 200, "{digested}");
}
