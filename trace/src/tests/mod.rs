use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

use rand::{RngExt, SeedableRng};

mod damage;
mod documents;

use super::*;
use crate::file::{HEADER_BYTES, MAGIC, Scanner, block, write_block};
use seffer_proto::wire::{BodyDigester, MAX_ELEMENTS, Plan, frame};
use seffer_proto::{FingerprintKey, Message, Schema, Side, Status, Value};

const REQUEST: &[u8] = b"\x0a\x03abc\x10\x07";

fn key() -> FingerprintKey {
    FingerprintKey::from_secret(b"the key of the sample")
}

/// Writes events of the method `t.S/Call` (route 0), and of one without a schema (route 1).
struct TestTrace {
    schema: Schema,
    encoder: Encoder,
}

impl TestTrace {
    fn new() -> Self {
        let schema = schema("message M { string user = 1; int32 count = 2; }");
        let mut encoder = Encoder::default();
        for event in [
            Event::Clock(Clock::new("test".into(), 0)),
            Event::Schema(Cow::Borrowed(&schema)),
            Event::Tap(Tap::new(Some("Front".into()), "Back".into())),
            Event::Route(Route {
                schema: Some(0),
                key_id: Some(key().id()),
                ..Route::new(0, "t.S/Call".into())
            }),
            Event::Route(Route { background: true, ..Route::new(0, "t.S/Other".into()) }),
        ] {
            encoder.push(&event);
        }
        Self { schema, encoder }
    }

    fn call(&mut self, start: Start, replies: usize, status: Option<Status>) {
        let Start { call, time, route, .. } = start;
        let plan = if route == 0 { Plan::compile(&self.schema, "t.M") } else { None };
        let mut digester = BodyDigester::new(plan.map(|plan| Arc::new(plan.with_key(key()))), None);
        self.encoder.push(&Event::Start(start));
        for side in [Side::Request].into_iter().chain(vec![Side::Reply; replies]) {
            digester.feed(&[&frame::prefix(REQUEST.len() as u32), REQUEST].concat(), |digest| {
                self.encoder.push(&Event::Message { call, time, side, digest });
            });
        }
        if let Some(status) = status {
            self.encoder.push(&Event::End { call, time: time + 50, status });
        }
    }

    fn close(mut self, time: u64) -> Vec<u8> {
        self.encoder.push(&Event::Close { time });
        self.encoder.take()
    }
}

fn save(bytes: &[u8]) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    file
}

fn read(bytes: &[u8]) -> Result<Recording, TraceError> {
    Recording::read(save(bytes).path())
}

fn many_calls(count: u64) -> Vec<u8> {
    let mut trace = TestTrace::new();
    for n in 0..count {
        trace.call(Start::new(CallId(n), n * 100, 0), 1, Some(Status::OK));
    }
    trace.close(count * 100)
}

/// The events of the files in `samples`.
fn every_kind_of_event() -> Vec<u8> {
    let mut trace = TestTrace::new();
    let first = Start {
        waited: 40,
        parent: Some(CallId(3)),
        trace_id: Some(u64::MAX),
        deadline: Some(90),
        ..Start::new(CallId(u64::MAX), 100, 0)
    };
    trace.call(first, 2, Some(Status(400)));
    trace.call(Start::new(CallId(0), 200, 1), 3, None);
    trace.call(Start::new(CallId(1), 300, 0), 0, None);
    trace.encoder.push(&Event::Abandon { call: CallId(1) });
    trace.encoder.push(&Event::Gap { tap: 0, start: 300, end: 400, lost: 1 });
    trace.close(500)
}

fn assert_has_every_kind_of_event(recording: &Recording, key: Option<FingerprintKey>) {
    let [first, second] = &recording.calls[..] else { panic!("{:?}", recording.calls) };
    assert_eq!(first.operation.to_string(), "Back:t.S/Call");
    assert_eq!((first.id, first.start, first.end, first.waited), (CallId(u64::MAX), 100, 150, 40));
    assert_eq!(
        (first.parent, first.trace_id, first.deadline),
        (Some(CallId(3)), Some(u64::MAX), Some(90))
    );
    assert_eq!((first.status, first.background), (Some(Status(400)), false));
    assert_eq!(first.key_id, key.map(|key| key.id()));
    let user = seffer_proto::TextDigest::of(b"abc", key.as_ref());
    let fields = vec![("user".into(), user.into()), ("count".into(), Value::Int(7))];
    assert_eq!(first.request, Value::Message(Message::new(7, fields)));
    assert_eq!(stream(&first.reply), (14, 2, false));

    assert_eq!((second.status, second.end, second.background), (None, 500, true));
    assert_eq!(second.request, Value::Message(Message::opaque(7)));
    assert_eq!(stream(&second.reply), (21, 3, true));
    assert_eq!(recording.gaps, [Gap::new(Some("Front".into()), "Back".into(), 300..400, 1)]);
    assert_eq!(recording.schema, TestTrace::new().schema);
    assert_eq!(recording.problems, [""; 0]);
}

/// The size, the number of messages, and whether the stream is opaque.
fn stream(value: &Value) -> (u64, u64, bool) {
    let stream = value.as_message().unwrap();
    (stream.size, stream.field("messages").unwrap().as_list().unwrap().len(), stream.opaque)
}

#[test]
fn events_come_back_as_calls() {
    assert_has_every_kind_of_event(&read(&every_kind_of_event()).unwrap(), Some(key()));
}

#[test]
fn a_file_of_each_version_stays_readable() {
    for (name, key) in [("version-1.trace", None), ("version-2.trace", Some(key()))] {
        let sample = Path::new(env!("CARGO_MANIFEST_DIR")).join("samples").join(name);
        assert_has_every_kind_of_event(&Recording::read(&sample).unwrap(), key);
    }
}

#[test]
fn sampling_replicas_and_cpu_readings_come_back() {
    let mut trace = TestTrace::new();
    let replica = Tap { instance: Some("b".into()), ..Tap::new(None, "Front".into()) };
    for event in [
        Event::Sampling { rate: 0.25 },
        Event::Tap(replica),
        Event::Route(Route::new(1, "t.S/Call".into())),
        Event::Cpu { tap: 1, start: 10, end: 30, used: 7, millicores: 1500 },
        Event::Start(Start { dropped: true, trace_id: Some(9), ..Start::new(CallId(1), 5, 2) }),
        Event::End { call: CallId(1), time: 8, status: Status::OK },
    ] {
        trace.encoder.push(&event);
    }
    let Recording { calls, dropped, cpu, sample_rate, .. } = read(&trace.close(40)).unwrap();
    let ([], [call], [cpu]) = (&calls[..], &dropped[..], &cpu[..]) else { panic!("{dropped:?}") };
    assert_eq!((sample_rate, call.start, call.end, call.trace_id), (Some(0.25), 5, 8, Some(9)));
    assert_eq!((call.instance.as_deref(), cpu.instance.as_deref()), (Some("b"), Some("b")));
    assert_eq!((&*cpu.component, cpu.start, cpu.end, cpu.used), ("Front", 10, 30, 7));
    assert_eq!(cpu.cores, Some(1.5));
}

#[test]
fn records_of_unknown_kinds_are_skipped() {
    let bytes = every_kind_of_event();
    let mut extended = bytes[..HEADER_BYTES].to_vec();
    write_block(b"\x63\x03new", &mut extended);
    extended.extend(&bytes[HEADER_BYTES..]);
    assert_has_every_kind_of_event(&read(&extended).unwrap(), Some(key()));
}

#[test]
fn other_files_and_newer_versions_are_refused() {
    let mut newer = every_kind_of_event();
    newer[MAGIC.len()] = 3;
    assert!(matches!(read(&newer), Err(TraceError::Newer { version: 3, .. })));
    assert!(matches!(read(b"{\"model\": true}"), Err(TraceError::NotATrace { .. })));
    assert!(matches!(read(b""), Err(TraceError::Empty { .. })));
    assert!(matches!(read(&Form::Collected.empty_trace()), Err(TraceError::Collected { .. })));
}

#[test]
fn a_long_stream_is_capped() {
    let mut trace = TestTrace::new();
    trace.call(Start::new(CallId(0), 0, 0), 5000, Some(Status::OK));
    let reply = read(&trace.close(99)).unwrap().calls.remove(0).reply;
    assert_eq!(stream(&reply), (35_000, 5000, false));
    assert_eq!(
        reply.as_message().unwrap().fields[0].1.as_list().unwrap().items.len(),
        MAX_ELEMENTS
    );
}

#[test]
fn a_torn_file_keeps_every_whole_record() {
    let bytes = many_calls(40);
    let whole = read(&bytes).unwrap().calls;
    let mut kept_before = 0;
    for length in HEADER_BYTES..bytes.len() {
        let torn = read(&bytes[..length]).unwrap();
        let kept = torn.calls.iter().take_while(|call| call.status.is_some()).count();
        assert_eq!(torn.calls[..kept], whole[..kept]);
        assert!(kept == kept_before || kept == kept_before + 1, "calls come back one by one");
        assert_eq!(torn.problems.len(), 1);
        kept_before = kept;
    }
    assert_eq!(kept_before, 40);
}

#[test]
fn nonsense_with_right_checksums_gives_sane_calls() {
    let bytes = every_kind_of_event();
    let rng = &mut rand_pcg::Pcg64::seed_from_u64(1);
    for _ in 0..2000 {
        let mut records = bytes[HEADER_BYTES + block::PREFIX_BYTES..].to_vec();
        for _ in 0..3 {
            let at = records.len() - rng.random_range(1..150);
            records[at] = rng.random();
        }
        let mut forged = bytes[..HEADER_BYTES].to_vec();
        write_block(&records, &mut forged);
        assert!(read(&forged).unwrap().calls.iter().all(|call| call.start <= call.end));
    }
}

#[test]
fn a_second_trace_joined_to_the_first_is_reported() {
    let recording = read(&many_calls(3).repeat(2)).unwrap();
    assert_eq!(recording.calls.len(), 3);
    assert!(recording.problems[0].contains("bytes after its end"));
}

#[test]
fn a_rewound_reader_reports_beginnings_and_leaves_out_what_was_appended() {
    let bytes = many_calls(500);
    let file = save(&bytes[..bytes.len() / 2]);
    let mut reader = Reader::open(file.path()).unwrap();
    let calls: Vec<_> = reader.by_ref().map(Result::unwrap).collect();
    std::fs::write(&file, &bytes).unwrap();

    for detail in [Detail::Times, Detail::Messages] {
        reader.rewind(detail).unwrap();
        let entries = reader.by_ref().map(Result::unwrap);
        let (begun, ended): (Vec<_>, Vec<_>) = entries.partition(|e| matches!(e, Entry::Begun(_)));
        assert_eq!((begun.len(), ended.len()), (calls.len(), calls.len()));
        assert_eq!(ended == calls, detail == Detail::Messages);
        let Entry::Begun(second) = &begun[1] else { panic!() };
        assert_eq!((second.start, &second.request), (100, &Value::Message(Message::opaque(7))));
        assert_eq!(reader.problems().len(), 1);
    }
}

/// The schema of one method that takes `M` and streams it back.
fn schema(messages: &str) -> Schema {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("t.proto");
    let service = "service S { rpc Call(M) returns (stream M); }";
    std::fs::write(&path, format!("syntax = 'proto3'; package t; {messages} {service}")).unwrap();
    Schema::load(&[path], &[folder.path().to_owned()]).unwrap().schema
}
