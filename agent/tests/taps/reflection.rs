//! Schemas that come from the service itself.

use std::net::SocketAddr;

use bytes::Bytes;
use http::Response;
use prost::Message as _;
use prost::encoding::bytes::encode;
use protox::file::File;
use seffer_agent::{Config, Options};
use seffer_proto::{Message, Value};
use seffer_trace::Recording;

use crate::rig::*;

const SERVICE: &str = "syntax = 'proto3'; package t; import 'm.proto';
    service S { rpc Call(M) returns (M); }";
const TYPES: &str =
    "syntax = 'proto3'; package t; message M { string text = 1; int32 pin = 2; int32 age = 3; }";

/// An agent without `protos`, with these top-level keys.
async fn rig(keys: &str, upstream: Option<SocketAddr>) -> Rig {
    Rig::configured(tempfile::tempdir().unwrap(), Options::default(), |service| {
        let upstream = upstream.unwrap_or(service);
        format!(
            "{keys}\n[[tap]]\nlisten = '127.0.0.1:0'\nupstream = '{upstream}'\ncallee = 'Front'"
        )
    })
    .await
}

fn field(number: u32, content: impl Into<Vec<u8>>) -> Vec<u8> {
    let mut encoded = Vec::new();
    encode(number, &content.into(), &mut encoded);
    encoded
}

fn framed(message: Vec<u8>) -> Bytes {
    [&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat().into()
}

/// Answers as a service that sends an import only when it is asked for it.
async fn reflect(service: &mut Service, version: &str) {
    let file = |name, text| {
        field(
            4,
            field(
                1,
                File::from_source(name, text).unwrap().file_descriptor_proto().encode_to_vec(),
            ),
        )
    };
    let listing = ["t.S", "t.Gone", "grpc.health.v1.Health"].map(|name| field(1, field(1, name)));
    let mut call = service.next().await;
    let path = format!("/grpc.reflection.{version}.ServerReflection/ServerReflectionInfo");
    assert_eq!(call.request.uri().path(), path);
    let mut answers = call.begin_reply();
    for (question, answer) in [
        (field(7, "*"), field(6, listing.concat())),
        (field(4, "t.S"), file("s.proto", SERVICE)),
        (field(4, "t.Gone"), field(7, [8, 5])),
        (field(3, "m.proto"), file("m.proto", TYPES)),
    ] {
        assert_eq!(call.request.body_mut().data().await.unwrap().unwrap(), framed(question));
        let mut answer = framed(answer);
        answers.send_data(answer.split_to(3), false).unwrap();
        answers.send_data(answer, false).unwrap();
    }
    answers.send_trailers(status(0)).unwrap();
}

async fn refuse(service: &mut Service, code: u32) {
    let head = Response::builder().header("grpc-status", code).body(()).unwrap();
    service.next().await.respond.send_response(head, true).unwrap();
}

async fn complete(call: Outgoing, service: &mut Service) {
    service.next().await.reply();
    assert_eq!(call.outcome().await.1, 0);
}

fn are_opaque(recording: &Recording) -> Vec<bool> {
    recording.calls.iter().map(|call| call.reply == Value::Message(Message::opaque(5))).collect()
}

#[tokio::test]
async fn the_first_call_is_recorded_by_the_reflected_schema_and_the_configs_rules() {
    let mut rig = rig("keep_text = ['t.M.text']\nignore = ['t.M.age', 't.M.txet']", None).await;
    let call = rig.client(FRONT).await.call("t.S/Call", &[]);
    reflect(&mut rig.service, "v1").await;
    complete(call, &mut rig.service).await;

    let warnings = rig.warnings.lock().unwrap().join("\n");
    assert!(warnings.contains("looks like a secret: t.M.pin;"), "{warnings}");
    assert!(warnings.contains("seffer.toml:2: no method uses a field `t.M.txet`"), "{warnings}");
    let recording = rig.stop().await.0;
    assert_eq!(recording.schema.dropped_fields().collect::<Vec<_>>(), ["t.M.pin", "t.M.age"]);
    let Value::Message(request) = &recording.calls[0].request else { panic!("a message") };
    assert_eq!(request.field("text"), Some(&Value::Category("abc".into())));
}

#[tokio::test]
async fn a_service_that_comes_up_later_is_asked_then_and_may_be_old() {
    let port = closed_port();
    let rig = rig("", port.local_addr().ok()).await;
    let client = rig.client(FRONT).await;
    assert_eq!(client.call("t.S/Call", &[]).outcome().await.1, 14);

    let mut service = Service::new(port.listen(8).unwrap());
    let call = client.call("t.S/Call", &[]);
    refuse(&mut service, 14).await;
    reflect(&mut service, "v1alpha").await;
    complete(call, &mut service).await;
    let recording = rig.stop().await.0;
    assert!(recording.schema.methods.contains_key("t.S/Call") && !are_opaque(&recording)[1]);
}

#[tokio::test]
async fn a_bad_or_misnamed_file_costs_only_the_methods_that_need_it() {
    let encoded = |name, text| {
        field(1, File::from_source(name, text).unwrap().file_descriptor_proto().encode_to_vec())
    };
    let service = "syntax = 'proto3'; package t; import 'm.proto'; import 'bad.proto';
        service S { rpc Call(M) returns (M); rpc Poll(Bad) returns (Bad); }";
    let placeholder = field(1, [field(1, "bad.proto"), vec![0x22, 0x7f]].concat());
    let mut rig = rig("", None).await;
    let mut call = rig.service.next().await;
    let mut answers = call.begin_reply();
    for answer in [
        field(6, field(1, field(1, "t.S"))),
        field(4, [placeholder, encoded("s.proto", service)].concat()),
    ] {
        answers.send_data(framed(answer), false).unwrap();
    }
    // Each import gets this answer, whatever its name.
    for _import in 0..2 {
        answers.send_data(framed(field(4, encoded("vendor/m.proto", TYPES))), false).unwrap();
    }
    read_all(call.request.body_mut()).await;
    let _ = answers.send_trailers(status(0));

    for method in ["t.S/Call", "t.S/Poll"] {
        complete(rig.client(FRONT).await.call(method, &[]), &mut rig.service).await;
    }
    let warnings = rig.warnings.lock().unwrap().join("\n");
    assert!(warnings.contains("bad.proto is damaged"), "{warnings}");
    assert_eq!(are_opaque(&rig.stop().await.0), [false, true]);
}

#[tokio::test]
async fn a_service_without_reflection_is_asked_once_and_recorded_by_size() {
    let mut rig = rig("", None).await;
    refuse(&mut rig.service, 12).await;
    refuse(&mut rig.service, 12).await;
    for method in ["t.S/Call", "t.S/Poll"] {
        complete(rig.client(FRONT).await.call(method, &[]), &mut rig.service).await;
    }
    let warnings = rig.warnings.lock().unwrap().clone();
    assert!(matches!(&warnings[..], [only] if only.contains("no reflection (UNIMPLEMENTED)")));
    assert_eq!(are_opaque(&rig.stop().await.0), [true, true]);
}

#[tokio::test]
async fn calls_go_on_while_reflection_hangs_or_is_off() {
    for (keys, is_asked) in [("", true), ("reflection = false", false)] {
        let mut rig = rig(keys, None).await;
        let _unanswered = if is_asked { Some(rig.service.next().await) } else { None };
        complete(rig.client(FRONT).await.call("t.S/Call", &[]), &mut rig.service).await;
        assert_eq!(are_opaque(&rig.stop().await.0), [true]);
    }
}

#[tokio::test]
async fn kept_values_are_asked_of_the_service() {
    let port = closed_port();
    let config = Config::single("127.0.0.1:0", &port.local_addr().unwrap().to_string(), "Front");
    let (config, options) = (config.unwrap(), Options::default());
    let error = config.kept_values(&options).await.unwrap_err().to_string();
    assert!(error.starts_with("cannot ask 127.0.0.1:"), "{error}");

    let mut service = Service::new(port.listen(8).unwrap());
    let (kept, ()) = tokio::join!(config.kept_values(&options), reflect(&mut service, "v1"));
    assert_eq!(kept.unwrap(), ["t.M.age"]);
}
