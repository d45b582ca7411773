//! Damage costs the blocks that it touches, and is never misread.

use std::ops::Range;

use super::*;
use crate::merge::Merger;

/// Asserts that `recording` has the calls in `whole`, apart from a few that lie in its gaps.
fn assert_salvaged(recording: &Recording, whole: &[Call], most_lost: usize) {
    let same = |a: &Call, b: &Call| {
        (a.id, &a.operation, &a.request, &a.reply, a.status, a.end - a.start)
            == (b.id, &b.operation, &b.request, &b.reply, b.status, b.end - b.start)
    };
    let mut kept = recording.calls.iter().peekable();
    for call in whole {
        let is_in_gap = |gap: &Gap| gap.start <= call.start && call.start <= gap.end;
        let is_kept = kept.next_if(|kept| same(kept, call)).is_some();
        assert!(is_kept || recording.gaps.iter().any(is_in_gap), "{call:?} {:?}", recording.gaps);
    }
    assert_eq!(kept.next(), None);
    let lost = whole.len() - recording.calls.len();
    assert!((1..=most_lost).contains(&lost), "{lost} calls are lost");
    assert!(recording.problems[0].contains("is damaged at byte"), "{:?}", recording.problems);
}

/// Reads a trace through a merge, as one of several traces would be read.
fn read_merged(bytes: &[u8]) -> Recording {
    let mut merger = Merger::default();
    let problems = merger.add_trace(Scanner::open(save(bytes).path()).unwrap()).unwrap();
    let mut merged = Vec::new();
    merger.finish().unwrap().write(&mut merged).unwrap();
    Recording { problems, ..read(&merged).unwrap() }
}

fn flipped(bytes: &[u8], at: usize) -> Vec<u8> {
    let mut damaged = bytes.to_vec();
    damaged[at] ^= 0x40;
    damaged
}

fn position(bytes: &[u8], text: &str) -> usize {
    bytes.windows(text.len()).position(|window| window == text.as_bytes()).unwrap()
}

#[test]
fn a_flipped_bit_costs_one_block() {
    let bytes = many_calls(300);
    let whole = read(&bytes).unwrap().calls;
    for at in (1200..bytes.len() - 1200).step_by(37) {
        assert_salvaged(&read(&flipped(&bytes, at)).unwrap(), &whole, 45);
    }
    assert_salvaged(&read_merged(&flipped(&bytes, bytes.len() / 2)), &whole, 45);
}

#[test]
fn bytes_may_be_zeroed_lost_or_added() {
    let bytes = many_calls(300);
    let whole = read(&bytes).unwrap().calls;
    let spliced = |range: Range<usize>, added: usize| {
        [&bytes[..range.start], &vec![0; added], &bytes[range.end..]].concat()
    };
    for damaged in [spliced(3000..4000, 1000), spliced(3000..3700, 0), spliced(3000..3000, 70_000)]
    {
        assert_salvaged(&read(&damaged).unwrap(), &whole, 90);
    }
}

#[test]
fn a_long_lived_stream_does_not_stretch_the_gap() {
    let mut trace = TestTrace::new();
    trace.call(Start::new(CallId(999), 0, 1), 0, None);
    for n in 0..300 {
        trace.call(Start::new(CallId(n), n * 100, 0), 1, Some(Status::OK));
    }
    trace.encoder.push(&Event::End { call: CallId(999), time: 30_000, status: Status::OK });
    let bytes = trace.close(30_000);
    let Recording { gaps, calls, .. } = read(&flipped(&bytes, bytes.len() / 2)).unwrap();
    let [gap] = &gaps[..] else { panic!("{gaps:?}") };
    assert!(gap.end - gap.start < 5000, "{gap:?}");
    assert!(calls.iter().all(|call| call.id != CallId(999) && call.status.is_some()));
}

/// Two more routes are declared at the calls 100 and 200. From then on the routes take turns.
fn with_late_routes(calls: u64) -> Vec<u8> {
    let mut trace = TestTrace::new();
    let mut routes = vec![0];
    for n in 0..calls {
        let mut route = routes[n as usize % routes.len()];
        if n == 100 || n == 200 {
            trace.encoder.push(&Event::Route(Route::new(0, format!("t.S/From{n}").into())));
            route = routes.len() as u32 + 1;
            routes.push(route);
        }
        trace.call(Start::new(CallId(n), n * 100, route), 1, Some(Status::OK));
    }
    trace.close(calls * 100)
}

#[test]
fn a_lost_route_gives_its_number_to_no_other() {
    let bytes = with_late_routes(300);
    let whole = read(&bytes).unwrap().calls;
    let recording = read(&flipped(&bytes, position(&bytes, "From100"))).unwrap();
    assert_salvaged(&recording, &whole, 130);
    let late = |calls: &[Call]| {
        calls.iter().filter(|call| call.operation.method.ends_with("From200")).count()
    };
    assert_eq!(late(&recording.calls), late(&whole));
}

#[test]
fn a_recap_brings_lost_declarations_back() {
    let bytes = with_late_routes(5000);
    let whole = read(&bytes).unwrap();
    for lost in ["From100", "Front"] {
        let recording = read(&flipped(&bytes, position(&bytes, lost))).unwrap();
        assert_salvaged(&recording, &whole.calls, 1500);
        assert_eq!((&recording.schema, &recording.taps), (&whole.schema, &whole.taps));
    }
}

#[test]
fn a_second_recording_is_not_taken_for_the_rest_of_the_first() {
    let first = many_calls(100);
    let recording = read(&[&first[..2000], &many_calls(300)].concat()).unwrap();
    assert!(recording.calls.len() < 100);
}
