//! Traces whose messages describe themselves.

use seffer_proto::document::{Alias, Key, Writer};
use seffer_proto::{Aspect, Protocol, Scalar};

use super::*;

const ROUTE: Alias = Alias(1);
const WORD: Alias = Alias(2);

/// Two calls of a provisional route. The second repeats a parameter, whose key is an alias.
fn trace(names: &[(Alias, &str)]) -> Vec<u8> {
    let mut encoder = Encoder::default();
    encoder.push(&Event::Clock(Clock::new("test".into(), 0)));
    encoder.push(&Event::Tap(Tap::new(None, "Shop".into())));
    let route = Route::new(0, "Shop/GET /*/*".into());
    encoder.push(&Event::Route(Route { alias: Some(ROUTE), protocol: Protocol::Http, ..route }));
    for time in [1, 2] {
        let mut request = Writer::default();
        request.field("path").begin_object();
        request.field("segment1").integer(1);
        request.field("segment2").integer(2);
        request.end_object(0);
        request.key(Key::Word { alias: WORD, length: 3 });
        if time == 1 {
            request.integer(7);
        } else {
            request.begin_list();
            request.integer(8);
            request.end_list(4);
        }
        let call = CallId(time);
        encoder.push(&Event::Start(Start::new(call, time, 0)));
        encoder.push(&Event::Message {
            call,
            time,
            side: Side::Request,
            digest: request.digest(9),
        });
        encoder.push(&Event::End { call, time, status: Status::OK });
    }
    for &(alias, name) in names {
        encoder.push(&Event::Name { alias, name: name.into() });
    }
    encoder.push(&Event::Close { time: 3 });
    encoder.take()
}

fn named_trace() -> Vec<u8> {
    trace(&[(ROUTE, "Shop/GET /early/*"), (ROUTE, "Shop/GET /hangar/*"), (WORD, "sku")])
}

fn saved(bytes: &[u8]) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(file.path(), bytes).unwrap();
    file
}

#[track_caller]
fn assert_is_named(recording: &Recording) {
    assert_eq!(recording.problems, [""; 0]);
    let request = &recording.schema.methods["Shop/GET /hangar/*"].request;
    let path = &recording.schema.messages[&*format!("{request}.path")];
    assert_eq!(Vec::from_iter(path.fields.iter().map(|field| &*field.name)), ["segment2"]);
    let lengths = recording.calls.iter().map(|call| {
        assert_eq!(
            (&*call.operation.method, call.protocol),
            ("Shop/GET /hangar/*", Protocol::Http)
        );
        call.request.as_message().unwrap().field("sku").unwrap().aspect(Aspect::Len)
    });
    assert_eq!(Vec::from_iter(lengths), [Scalar::Number(1.0), Scalar::Number(5.0)]);
}

#[test]
fn later_records_decide_the_names_and_types_of_earlier_calls_in_every_pass() {
    let file = saved(&named_trace());
    assert_is_named(&Recording::read(file.path()).unwrap());
    let mut reader = Reader::open(file.path()).unwrap();
    assert_eq!(reader.by_ref().count(), 2);
    reader.rewind(Detail::Messages).unwrap();
    assert_is_named(&Recording::from_reader(reader).unwrap());
}

#[test]
fn names_survive_a_merge() {
    let mut recordings = merge::Merger::default();
    recordings.add_trace(Scanner::open(saved(&named_trace()).path()).unwrap()).unwrap();
    let mut merged = Vec::new();
    recordings.finish().unwrap().write(&mut merged).unwrap();
    assert_is_named(&Recording::read(saved(&merged).path()).unwrap());
}

#[test]
fn a_route_that_was_never_named_stays_provisional_with_a_warning() {
    let recording = Recording::read(saved(&trace(&[])).path()).unwrap();
    assert_eq!(&*recording.calls[0].operation.method, "Shop/GET /*/*");
    assert!(recording.problems[0].contains("before all its routes were named"));
}
