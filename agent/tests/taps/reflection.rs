//! Schemas that come from the service itself.

use std::net::SocketAddr;

use bytes::Bytes;
use prost::Message as _;
use prost::encoding::bytes::encode;
use protox::file::File;
use seffer_agent::{Config, Options};
use seffer_proto::Value;
use seffer_trace::Recording;

use crate::rig::*;

const SERVICE: &str = "syntax = 'proto3'; package t; import 'm.proto';
    service S { rpc Call(M) returns (M); }";
const TYPES: &str =
    "syntax = 'proto3'; package t; message M { string text = 1; int32 pin = 2; int32 age = 3; }";

/// An agent without `protos`, with these top-level keys.
async fn rig(keys: &str, upstream: Option<SocketAddr>) -> Rig {
    Rig::configured(tempfile::tempdir().unwrap(), Options::default(), |service| {
        format!("{keys}\n{}", tap(upstream.unwrap_or(service), "Front"))
    })
    .await
}

fn field(number: u32, content: impl Into<Vec<u8>>) -> Vec<u8> {
    let mut encoded = Vec::new();
    encode(number, &content.into(), &mut encoded);
    encoded
}

/// A `FileDescriptorResponse` with one file.
fn file(name: &str, text: &str) -> Vec<u8> {
    field(1, File::from_source(name, text).unwrap().file_descriptor_proto().encode_to_vec())
}

/// Answers as a service that sends an import only when it is asked for it.
async fn reflect(service: &mut Service, version: &str) {
    let listing = ["t.S", "t.Gone", "grpc.health.v1.Health"].map(|name| field(1, field(1, name)));
    let mut call = service.next().await;
    let path = format!("/grpc.reflection.{version}.ServerReflection/ServerReflectionInfo");
    assert_eq!(call.request.uri().path(), path);
    let mut answers = call.begin_reply();
    for (question, answer) in [
        (field(7, "*"), field(6, listing.concat())),
        (field(4, "t.S"), field(4, file("s.proto", SERVICE))),
        (field(4, "t.Gone"), field(7, [8, 5])),
        (field(3, "m.proto"), field(4, file("m.proto", TYPES))),
    ] {
        assert_eq!(call.request.body_mut().data().await.unwrap().unwrap(), framed(0, &question));
        let mut answer = Bytes::from(framed(0, &answer));
        answers.send_data(answer.split_to(3), false).unwrap();
        answers.send_data(answer, false).unwrap();
    }
    answers.send_trailers(trailers(Status::OK)).unwrap();
}

fn are_opaque(recording: &Recording) -> Vec<bool> {
    recording.calls.iter().map(|call| call.reply == opaque(5)).collect()
}

#[tokio::test]
async fn the_first_call_is_recorded_by_the_reflected_schema_and_the_configs_rules() {
    let mut rig = rig("keep_text = ['t.M.text']\nignore = ['t.M.age', 't.M.txet']", None).await;
    let call = rig.call().await;
    reflect(&mut rig.service, "v1").await;
    rig.service.complete(call).await;

    rig.assert_warned("looks like a secret: t.M.pin;");
    rig.assert_warned("seffer.toml:2: no method uses a field `t.M.txet`");
    let recording = rig.recording().await;
    assert_eq!(recording.schema.dropped_fields().collect::<Vec<_>>(), ["t.M.pin", "t.M.age"]);
    let Value::Message(request) = &recording.calls[0].request else { panic!("a message") };
    assert_eq!(request.field("text"), Some(&Value::Category("abc".into())));
}

#[tokio::test]
async fn a_service_that_comes_up_later_is_asked_then_and_may_be_old() {
    let port = closed_port();
    let rig = rig("", port.local_addr().ok()).await;
    let client = rig.client(FRONT).await;
    assert_eq!(client.call("t.S/Call", &[]).outcome().await.1, Status::UNAVAILABLE);

    let mut service = Service::new(port.listen(8).unwrap());
    let call = client.call("t.S/Call", &[]);
    service.next().await.fail(Status::UNAVAILABLE);
    reflect(&mut service, "v1alpha").await;
    service.complete(call).await;
    let recording = rig.recording().await;
    assert!(recording.schema.methods.contains_key("t.S/Call") && !are_opaque(&recording)[1]);
}

#[tokio::test]
async fn a_bad_or_misnamed_file_costs_only_the_methods_that_need_it() {
    let service = "syntax = 'proto3'; package t; import 'm.proto'; import 'bad.proto';
        service S { rpc Call(M) returns (M); rpc Poll(Bad) returns (Bad); }";
    let placeholder = field(1, [field(1, "bad.proto"), vec![0x22, 0x7f]].concat());
    let mut rig = rig("", None).await;
    let mut call = rig.service.next().await;
    let mut answers = call.begin_reply();
    for answer in [
        field(6, field(1, field(1, "t.S"))),
        field(4, [placeholder, file("s.proto", service)].concat()),
    ] {
        answers.send_data(framed(0, &answer).into(), false).unwrap();
    }
    // Each import gets this answer, whatever its name.
    let misnamed = field(4, file("vendor/m.proto", TYPES));
    for _import in 0..2 {
        answers.send_data(framed(0, &misnamed).into(), false).unwrap();
    }
    read_all(call.request.body_mut()).await;
    let _ = answers.send_trailers(trailers(Status::OK));

    for method in ["t.S/Call", "t.S/Poll"] {
        rig.service.complete(rig.client(FRONT).await.call(method, &[])).await;
    }
    rig.assert_warned("bad.proto is damaged");
    assert_eq!(are_opaque(&rig.recording().await), [false, true]);
}

#[tokio::test]
async fn a_service_without_reflection_is_asked_once_and_recorded_by_size() {
    let mut rig = rig("", None).await;
    rig.service.next().await.fail(Status::UNIMPLEMENTED);
    rig.service.next().await.fail(Status::UNIMPLEMENTED);
    for method in ["t.S/Call", "t.S/Poll"] {
        rig.service.complete(rig.client(FRONT).await.call(method, &[])).await;
    }
    assert!(
        matches!(&rig.warnings()[..], [only] if only.contains("no reflection (UNIMPLEMENTED)"))
    );
    assert_eq!(are_opaque(&rig.recording().await), [true, true]);
}

#[tokio::test]
async fn malformed_status_details_in_headers_or_trailers_are_ignored() {
    let mut rig = rig("", None).await;
    let refusal = [("grpc-status", "7"), ("grpc-status-details-bin", "no base64!")];
    rig.service.next().await.respond.send_response(head(200, &refusal), true).unwrap();
    rig.service.next().await.begin_reply().send_trailers(header_map(&refusal)).unwrap();
    rig.service.complete(rig.call().await).await;
    rig.assert_warned("no reflection (PERMISSION_DENIED)");
}

#[tokio::test]
async fn calls_go_on_while_reflection_hangs_or_is_off() {
    for (keys, is_asked) in [("", true), ("reflection = false", false)] {
        let mut rig = rig(keys, None).await;
        let _unanswered = if is_asked { Some(rig.service.next().await) } else { None };
        rig.service.complete(rig.call().await).await;
        assert_eq!(are_opaque(&rig.recording().await), [true]);
    }
}

#[tokio::test]
async fn kept_values_are_asked_of_the_service() {
    let port = closed_port();
    let config = Config::single("127.0.0.1:0", &port.local_addr().unwrap().to_string(), "Front");
    let config = config.unwrap();
    let options = Options::default();
    let error = config.kept_values(&options).await.unwrap_err().to_string();
    assert!(error.starts_with("cannot ask 127.0.0.1:"), "{error}");

    let mut service = Service::new(port.listen(8).unwrap());
    let (kept, ()) = tokio::join!(config.kept_values(&options), reflect(&mut service, "v1"));
    assert_eq!(kept.unwrap(), ["t.M.age"]);
}
