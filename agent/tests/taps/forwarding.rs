//! Neither end can tell that a tap is there.

use std::future::poll_fn;
use std::time::Duration;

use bytes::Bytes;
use h2::Reason;
use http::Request;
use seffer_agent::Options;
use seffer_proto::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::rig::*;

#[tokio::test]
async fn a_call_passes_unchanged_and_its_text_is_not_stored() {
    let mut rig = Rig::new("baggage = false").await;
    let headers = [("te", "trailers"), ("x-a", "private"), ("x-a", "again")];
    let call = rig.client(FRONT).await.call("t.S/Call", &headers);
    let mut incoming = rig.service.next().await;
    let seen = incoming.request.headers().iter();
    let seen = seen.map(|(name, value)| (name.as_str(), value.to_str().unwrap()));
    assert_eq!(seen.collect::<Vec<_>>(), [&headers[..], &[CONTENT_TYPE]].concat());
    assert_eq!(incoming.request.uri(), "http://shop.test/t.S/Call");
    assert_eq!(read_all(incoming.request.body_mut()).await, MESSAGE);
    incoming.reply();
    assert_eq!(call.outcome().await, (MESSAGE.to_vec(), Status::OK));

    rig.agent.stop().await.unwrap();
    let call = read_trace(&rig.folder).calls.remove(0);
    assert_eq!([call.request, call.reply], [decoded(5, "abc"), decoded(5, "abc")]);
    let trace = std::fs::read(rig.folder.path().join("calls.trace")).unwrap();
    assert!(!String::from_utf8_lossy(&trace).contains("private"));
}

#[tokio::test]
async fn a_trailers_only_reply_stays_one_frame() {
    let mut rig = Rig::new("").await;
    let call = rig.call().await;
    rig.service.next().await.fail(Status::NOT_FOUND);
    let response = call.response.await.unwrap();
    assert!(response.body().is_end_stream());
    assert_eq!(*response.headers(), trailers(Status::NOT_FOUND));
    let (recording, summary) = rig.stop().await;
    assert_eq!(statuses(&recording), ["NOT_FOUND"]);
    assert_eq!(summary.taps[FRONT].counts.errors, 1);
    assert_eq!(recording.calls[0].reply, Value::Unset);
}

#[tokio::test]
async fn both_directions_of_a_stream_flow_at_once() {
    let mut rig = Rig::new("").await;
    let mut call = rig.client(FRONT).await.open("t.S/Chat", &[]);
    let mut incoming = rig.service.next().await;
    let mut replies = incoming.begin_reply();
    let mut received = call.response.await.unwrap().into_body();
    for _iteration in 0..3 {
        call.body.send_data(MESSAGE, false).unwrap();
        let message = incoming.request.body_mut().data().await.unwrap().unwrap();
        replies.send_data(message, false).unwrap();
        assert_eq!(received.data().await.unwrap().unwrap(), MESSAGE);
    }
    // The service answers while the caller could still send.
    replies.send_trailers(trailers(Status::OK)).unwrap();
    assert_eq!(received.trailers().await.unwrap(), Some(trailers(Status::OK)));
    assert_eq!(poll_fn(|cx| call.body.poll_reset(cx)).await.unwrap(), Reason::NO_ERROR);

    let call = rig.recording().await.calls.remove(0);
    assert_eq!([&call.request, &call.reply].map(message_count), [3, 3]);
}

#[tokio::test]
async fn resets_cross_in_both_directions_with_their_codes() {
    let (mut rig, client) = Rig::with_client("").await;
    for timeout in ["1H", "1n"] {
        let mut call = client.call("t.S/Call", &[("grpc-timeout", timeout)]);
        let mut incoming = rig.service.next().await;
        call.body.send_reset(Reason::CANCEL);
        assert_eq!(poll_fn(|cx| incoming.respond.poll_reset(cx)).await.unwrap(), Reason::CANCEL);
    }
    let call = client.call("t.S/Call", &[]);
    rig.service.next().await.respond.send_reset(Reason::ENHANCE_YOUR_CALM);
    assert_eq!(call.response.await.unwrap_err().reason(), Some(Reason::ENHANCE_YOUR_CALM));
    assert_eq!(rig.statuses().await, ["CANCELLED", "DEADLINE_EXCEEDED", "RESOURCE_EXHAUSTED"]);
}

#[tokio::test]
async fn a_service_may_start_late_and_crash() {
    let port = closed_port();
    let mut rig = Rig::with("", Options::default(), port.local_addr().ok()).await;
    let client = rig.client(FRONT).await;
    for _attempt in 0..2 {
        assert_eq!(client.call("t.S/Call", &[]).outcome().await.1, Status::UNAVAILABLE);
    }
    assert_eq!(rig.warnings().len(), 1);

    rig.service = Service::new(port.listen(16).unwrap());
    let call = client.call("t.S/Call", &[]);
    let mut incoming = rig.service.next().await;
    let _replies = incoming.begin_reply();
    let mut received = call.response.await.unwrap().into_body();
    rig.service.crash().await;
    assert_eq!(received.trailers().await.unwrap().unwrap()["grpc-status"], "14");

    rig.service.complete(client.call("t.S/Call", &[])).await;
    assert_eq!(rig.statuses().await, ["UNAVAILABLE", "UNAVAILABLE", "UNAVAILABLE", "OK"]);
}

#[tokio::test]
async fn a_reader_that_stalls_holds_back_its_sender_and_no_other_call() {
    let (mut rig, client) = Rig::with_client("").await;
    let stalled = client.call("t.S/Watch", &[]);
    let mut replies = rig.service.next().await.begin_reply();
    let mut sent = 0;
    loop {
        replies.reserve_capacity(1 << 16);
        let room =
            timeout(Duration::from_millis(200), poll_fn(|cx| replies.poll_capacity(cx))).await;
        let Ok(room) = room.map(|room| room.unwrap().unwrap()) else { break };
        replies.send_data(vec![0xff; room].into(), false).unwrap();
        sent += room;
        assert!(sent < 2 << 20, "the tap holds about one window");
    }
    rig.service.complete(client.call("t.S/Call", &[])).await;

    replies.send_data(vec![0xff; 8 << 20].into(), false).unwrap();
    replies.send_trailers(trailers(Status::OK)).unwrap();
    assert_eq!(stalled.outcome().await.0.len(), sent + (8 << 20));
}

#[tokio::test]
async fn more_calls_than_the_service_takes_at_once_all_succeed() {
    let mut rig = Rig::new("").await;
    rig.service.max_streams = 2;
    let client = rig.client(FRONT).await;
    let calls: Vec<_> = (0..50).map(|_| client.call("t.S/Call", &[])).collect();
    for _call in &calls {
        rig.service.next().await.reply();
    }
    for call in calls {
        call.succeeds().await;
    }
}

#[tokio::test]
async fn a_method_without_a_schema_is_measured_with_one_warning() {
    let (mut rig, client) = Rig::with_client("").await;
    for _call in 0..2 {
        rig.service.complete(client.call("t.Unknown/Call", &[])).await;
    }
    assert!(
        matches!(&rig.warnings()[..], [only] if only.starts_with("no schema for t.Unknown/Call"))
    );
    assert_eq!(rig.recording().await.calls[1].request, opaque(5));
}

#[tokio::test]
async fn a_tap_for_grpc_alone_passes_all_else_unrecorded() {
    let mut rig = Rig::new("protocol = 'grpc'").await;
    let mut caller = TcpStream::connect(rig.agent.addresses()[FRONT]).await.unwrap();
    // Shorter than HTTP/2's preface, which must not be waited for.
    caller.write_all(b"GET / HTTP/1.0\r\n\r\n").await.unwrap();
    let mut service = rig.service.listener.accept().await.unwrap().0;
    let mut request = [0; 18];
    service.read_exact(&mut request).await.unwrap();
    service.write_all(&request).await.unwrap();
    drop(service);
    let mut echo = String::new();
    caller.read_to_string(&mut echo).await.unwrap();
    assert_eq!(echo, "GET / HTTP/1.0\r\n\r\n");

    let request = Request::get("http://shop.test/users/ann").body(()).unwrap();
    let (response, _) = rig.client(FRONT).await.0.send_request(request, true).unwrap();
    let mut incoming = rig.service.next().await;
    assert!(incoming.request.headers().is_empty());
    incoming.begin_reply().send_data(Bytes::from("page"), true).unwrap();
    assert_eq!(read_all(response.await.unwrap().body_mut()).await, b"page");

    rig.assert_warned("check `protocol`");
    let counts = rig.agent.stop().await.unwrap().taps[FRONT].counts;
    assert_eq!((counts.calls, counts.unrecorded_connections), (0, 1));
}
