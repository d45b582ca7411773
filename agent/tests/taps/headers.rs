//! Metadata and statuses arrive as they were sent.

use bytes::Bytes;

use crate::frames::*;
use crate::rig::*;

/// Sends `metadata` in a request's headers, the reply's and its trailers, and expects no change.
async fn assert_kept(metadata: &[(&str, &str)]) {
    let mut rig = Rig::new("baggage = false").await;
    let call = rig.client(FRONT).await.call("t.S/Call", metadata);
    let mut incoming = rig.service.next().await;
    let all = [metadata, &[CONTENT_TYPE]].concat();
    assert!(*incoming.request.headers() == header_map(&all));
    let mut replies = incoming.respond.send_response(head(200, &all), false).unwrap();
    replies.send_trailers(header_map(metadata)).unwrap();
    let (head, mut body) = call.response.await.unwrap().into_parts();
    assert!(head.headers == header_map(&all));
    assert!(body.trailers().await.unwrap() == Some(header_map(metadata)));
}

#[tokio::test]
async fn binary_metadata_keeps_its_spelling_and_order() {
    assert_kept(&[
        ("x-bin", "/w=="),
        ("y-bin", "AQ,Ag=="),
        ("x-bin", "AA"),
        ("x-bin", ""),
        ("x-bin", "/w=="),
        ("grpc-status-details-bin", "no base64!"),
    ])
    .await;
}

#[tokio::test]
async fn long_values_and_long_lists_pass() {
    let long = "v".repeat(1 << 20);
    let names: Vec<_> = (0..2000).map(|number| format!("x-{number}")).collect();
    let many = names.iter().map(|name| (&**name, "value"));
    assert_kept(&many.chain([("x-long", &*long)]).collect::<Vec<_>>()).await;
}

#[tokio::test]
async fn only_baggage_is_added() {
    let mut rig = Rig::new("").await;
    let _call = rig.client(FRONT).await.call("t.S/Call", &[("te", "trailers")]);
    let mut headers = rig.service.next().await.request.headers().clone();
    assert!(headers.remove("baggage").unwrap().as_bytes().starts_with(b"seffer="));
    assert_eq!(headers, header_map(&[("te", "trailers"), CONTENT_TYPE]));
}

#[tokio::test]
async fn odd_statuses_pass_and_are_recorded_as_the_caller_reads_them() {
    let cases = [
        (200, &[("grpc-status", "0")][..], 0),
        (200, &[("grpc-status", "0"), ("grpc-message", "100% %zz %e2%")], 0),
        (200, &[("grpc-status", "400")], 400),
        (200, &[("grpc-status", "fine")], 2),
        (200, &[], 2),
        (404, &[], 12),
        (503, &[("grpc-status", "0")], 14),
    ];
    let (mut rig, client) = Rig::with_client("").await;
    for (http_status, headers, _) in cases {
        let call = client.call("t.S/Watch", &[]);
        let sent = head(http_status, headers);
        rig.service.next().await.respond.send_response(sent, true).unwrap();
        let response = call.response.await.unwrap();
        assert!(response.body().is_end_stream());
        assert_eq!(
            (response.status().as_u16(), response.headers()),
            (http_status, &header_map(headers))
        );
    }
    let calls = rig.recording().await.calls;
    let recorded: Vec<_> = calls.iter().map(|call| call.status.unwrap().0).collect();
    assert_eq!(recorded, cases.map(|case| case.2));
}

#[tokio::test]
async fn a_reply_without_trailers_gets_none_and_is_a_failure() {
    let (mut rig, client) = Rig::with_client("").await;
    for (http_status, content) in [(200, MESSAGE), (502, Bytes::from("<h1>Bad gateway</h1>"))] {
        let call = client.call("t.S/Call", &[]);
        let mut incoming = rig.service.next().await;
        let body = incoming.respond.send_response(head(http_status, &[]), false);
        body.unwrap().send_data(content.clone(), true).unwrap();
        let mut body = call.response.await.unwrap().into_body();
        assert_eq!(read_all(&mut body).await, content);
        assert_eq!(body.trailers().await.unwrap(), None);
    }
    assert_eq!(rig.statuses().await, ["UNKNOWN", "UNAVAILABLE"]);
}

#[tokio::test]
async fn a_timeout_is_passed_on_and_recorded_but_not_enforced() {
    let cases = [
        ("2H", Some(7_200_000_000_000)),
        ("2M", Some(120_000_000_000)),
        ("99999999S", Some(99_999_999_000_000_000)),
        ("2m", Some(2_000_000)),
        ("2u", Some(2_000)),
        ("2n", Some(2)),
        ("99999999H", None),
        ("soon", None),
    ];
    let (mut rig, client) = Rig::with_client("").await;
    for (timeout, _) in cases {
        let call = client.call("t.S/Call", &[("grpc-timeout", timeout)]);
        let incoming = rig.service.next().await;
        assert_eq!(incoming.header("grpc-timeout").unwrap(), timeout);
        incoming.reply();
        call.succeeds().await;
    }
    let calls = rig.recording().await.calls;
    let left: Vec<_> = calls.iter().map(|call| Some(call.deadline? - call.start)).collect();
    assert_eq!(left, cases.map(|case| case.1));
}

#[tokio::test]
async fn the_authority_may_be_absent_or_overridden() {
    for (keys, sent, seen) in [
        ("", None, None),
        ("", Some("[::1]:50051"), Some("[::1]:50051")),
        ("authority = 'shop:1'", None, Some("shop:1")),
        ("authority = 'shop:1'", Some("other"), Some("shop:1")),
    ] {
        let mut rig = Rig::new(keys).await;
        let mut caller = Peer::caller(&rig).await;
        caller.open(1, sent).await;
        let uri = rig.service.next().await.request.uri().clone();
        assert_eq!((uri.authority().map(|it| it.as_str()), uri.path()), (seen, "/t.S/Chat"));
    }
}
