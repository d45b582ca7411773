//! Half-closed calls, and connections that either end winds down.

use std::time::Duration;

use h2::Reason;
use seffer_agent::Options;

use crate::frames::*;
use crate::rig::*;

#[tokio::test]
async fn a_reply_goes_on_after_a_half_close_on_an_empty_frame() {
    let mut rig = Rig::new("").await;
    let mut caller = Peer::calling(&rig).await;
    caller.send(DATA, 0, 1, &MESSAGE).await;
    let mut incoming = rig.service.next().await;
    assert_eq!(incoming.request.body_mut().data().await.unwrap().unwrap(), MESSAGE);
    caller.send(DATA, END_STREAM, 1, b"").await;
    assert_eq!(read_all(incoming.request.body_mut()).await, b"");

    let mut replies = incoming.begin_reply();
    for _message in 0..3 {
        replies.send_data(MESSAGE, false).unwrap();
        assert_eq!(caller.next(DATA).await.payload, MESSAGE);
    }
    replies.send_trailers(trailers(Status::OK)).unwrap();
    assert_eq!(caller.next(HEADERS).await.flags, END_HEADERS | END_STREAM);
    assert!(caller.sync().await.iter().all(|frame| frame.kind != RESET));
}

#[tokio::test]
async fn after_a_services_goaway_begun_calls_finish_and_others_may_be_retried() {
    let (mut rig, client) = Rig::with_client("").await;
    let [finished, broken, refused] = [(); 3].map(|()| client.call("t.S/Call", &[]));
    let mut old = Peer::service(&rig).await;
    while old.next(HEADERS).await.stream < 5 {}
    old.go_away(3).await;
    assert_eq!(refused.response.await.unwrap_err().reason(), Some(Reason::REFUSED_STREAM));

    let later = rig.client(FRONT).await.call("t.S/Poll", &[]);
    let incoming = rig.service.next().await;
    assert_eq!(incoming.request.uri().path(), "/t.S/Poll");
    incoming.reply();
    later.succeeds().await;

    old.succeed(1).await;
    finished.succeeds().await;
    // The service may have run this one, so it must not look safe to retry.
    old.sync().await;
    drop(old);
    assert_eq!(broken.outcome().await.1, Status::UNAVAILABLE);
    assert!(!rig.service.gets_a_call().await, "no call is replayed");
}

#[tokio::test]
async fn a_services_goaway_reaches_its_caller_whether_busy_or_idle() {
    for is_busy in [true, false] {
        let rig = Rig::new("").await;
        let mut caller = Peer::caller(&rig).await;
        let mut service = Peer::service(&rig).await;
        if is_busy {
            caller.open(1, None).await;
            service.next(HEADERS).await;
        }
        service.go_away(is_busy.into()).await;
        assert_eq!(caller.next(GOAWAY).await.payload, b"\x7f\xff\xff\xff\0\0\0\0");
        if is_busy {
            service.succeed(1).await;
            assert_eq!(caller.next(HEADERS).await.flags, END_HEADERS | END_STREAM);
        }
    }
}

#[tokio::test]
async fn while_a_service_drains_its_callers_are_sent_elsewhere() {
    let mut rig = Rig::new("").await;
    let mut caller = Peer::caller(&rig).await;
    let mut service = Peer::service(&rig).await;
    // The service stops listening.
    rig.service = Service::new(tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap());
    service.go_away(0).await;
    caller.next(GOAWAY).await;
    caller.open(1, None).await;
    let refused = u32::from(Reason::REFUSED_STREAM).to_be_bytes();
    assert_eq!(caller.next(RESET).await.payload, refused);
    Peer::caller(&rig).await.next(GOAWAY).await;
}

#[tokio::test]
async fn a_reply_outlives_a_service_that_exits_right_after_it() {
    let rig = Rig::new("").await;
    for half_closes in [true, false] {
        let client = rig.client(FRONT).await;
        let mut call = client.open("t.S/Chat", &[]);
        call.body.send_data(MESSAGE, half_closes).unwrap();
        let mut service = Peer::service(&rig).await;
        service.next(DATA).await;
        service.go_away(1).await;
        service.sync().await;
        // More than the caller's window.
        let data = frame(DATA, 0, 1, &MESSAGE.repeat(1000)).repeat(10);
        let end = frame(HEADERS, END_HEADERS | END_STREAM, 1, &header("grpc-status", "0"));
        service.burst(&[frame(HEADERS, END_HEADERS, 1, OK), data, end]).await;
        service.hang_up().await;
        assert!(call.outcome().await == (MESSAGE.repeat(10_000), Status::OK));
    }
}

#[tokio::test]
async fn a_call_is_not_replayed_when_its_service_crashes() {
    let (mut rig, client) = Rig::with_client("").await;
    let call = client.call("t.S/Call", &[]);
    let _running = rig.service.next().await;
    rig.service.crash().await;
    assert_eq!(call.outcome().await, (Vec::new(), Status::UNAVAILABLE));
    let _next = client.call("t.S/Poll", &[]);
    assert_eq!(rig.service.next().await.request.uri().path(), "/t.S/Poll");
}

#[tokio::test]
async fn after_a_callers_goaway_its_calls_finish_and_the_services_connection_closes() {
    let rig = Rig::new("").await;
    let mut caller = Peer::calling(&rig).await;
    caller.send(DATA, END_STREAM, 1, &MESSAGE).await;
    let mut service = Peer::service(&rig).await;
    service.next(DATA).await;
    caller.go_away(0).await;
    caller.sync().await;
    service.succeed(1).await;
    assert_eq!(caller.next(HEADERS).await.flags, END_HEADERS | END_STREAM);
    drop(caller);
    while let Some(frame) = service.read().await {
        assert_ne!(frame.kind, RESET);
    }
    assert_eq!(rig.statuses().await, ["OK"]);
}

#[tokio::test]
async fn stopping_takes_two_goaways_and_serves_a_call_between_them() {
    let mut rig = Rig::with("", Options::default().grace(Duration::from_secs(600)), None).await;
    let mut caller = Peer::calling(&rig).await;
    let first = rig.service.next().await;
    let stopping = tokio::spawn(rig.agent.stop());
    assert_eq!(caller.next(GOAWAY).await.payload, b"\x7f\xff\xff\xff\0\0\0\0");
    let ping = caller.next(PING).await;
    caller.open(3, None).await;
    caller.send(PING, ACK, 0, &ping.payload).await;
    assert_eq!(caller.next(GOAWAY).await.payload, b"\0\0\0\x03\0\0\0\0");

    first.reply();
    rig.service.next().await.reply();
    let mut ended = Vec::new();
    while let Some(frame) = caller.read().await {
        if frame.kind == HEADERS && frame.flags & END_STREAM != 0 {
            ended.push(frame.stream);
        }
    }
    ended.sort_unstable();
    assert_eq!(ended, [1, 3]);
    stopping.await.unwrap().unwrap();
}
