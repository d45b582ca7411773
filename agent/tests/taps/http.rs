//! Plain HTTP, in both versions.

use ::http::Request;
use bytes::Bytes;
use seffer_agent::Options;
use seffer_proto::{Aspect, Path, Scalar, Value};
use seffer_trace::{Call, Recording};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::peer::Peer;
use crate::rig::*;

const HTTP: &str = "protocol = 'http'";
const OK: &str = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n";

/// Sends a request without a body, and returns both ends with the head that the service got.
async fn open(rig: &Rig, tap: usize, head: &str) -> (Peer, Peer, String) {
    let mut caller = rig.dial(tap).await;
    caller.send(format!("{head}\r\n\r\n")).await;
    let mut service = rig.pick_up().await;
    let head = service.head().await;
    (caller, service, head)
}

fn names(recording: &Recording) -> Vec<&str> {
    recording.calls.iter().map(|call| call.operation.short_method()).collect()
}

fn at(message: &Value, path: &str, aspect: Aspect) -> Scalar {
    let path = path.split('.').fold(Path::default(), |path, name| path.field(name));
    message.descend(path.segments(), 0, &|_| None).aspect(aspect)
}

#[tokio::test]
async fn only_baggage_changes_and_it_names_the_parent() {
    let rig = Rig::new("").await;
    let sent = "GET / HTTP/1.1\r\nX-b:  1\r\nBAGGAGE: a=1\r\nx-B: 2";
    let (mut caller, mut service, head) = open(&rig, FRONT, sent).await;
    let (kept, baggage) = head.split_once("baggage: ").unwrap();
    assert_eq!(kept, "GET / HTTP/1.1\r\nX-b:  1\r\nx-B: 2\r\n");
    assert!(baggage.starts_with("seffer=") && baggage.ends_with(",a=1\r\n\r\n"), "{baggage}");

    let child = format!("GET / HTTP/1.1\r\nbaggage: {}", baggage.trim());
    let (mut front, mut back, _) = open(&rig, BACK, &child).await;
    back.tell(&mut front, OK).await;
    service.tell(&mut caller, OK).await;
    let [parent, child]: [Call; 2] = rig.recording().await.calls.try_into().unwrap();
    assert!(child.parent == Some(parent.id) && child.end < parent.end);
}

#[tokio::test]
async fn a_conversation_passes_byte_for_byte_and_each_request_is_a_call() {
    let rig = Rig::new("baggage = false\nroutes = ['/hangars/{bay}']").await;
    let mut caller = rig.dial(FRONT).await;
    let head = "POST /hangars/3?id=1&id=2 HTTP/1.1\r\nExpect: 100-continue\r\n\
                Content-Type: application/json\r\nTransfer-Encoding: chunked\r\n\r\n";
    caller.send(head).await;
    let mut service = rig.pick_up().await;
    service.expect(head).await;
    service.tell(&mut caller, "HTTP/1.1 100 Continue\r\n\r\n").await;
    caller
        .tell(
            &mut service,
            "6;x\r\n{\"wing\r\nE\r\ns\": 2, \"a\": \"\"\r\n1\r\n}\r\n0\r\nT: 1\r\n\r\n",
        )
        .await;
    caller
        .tell(&mut service, "HEAD /hangars/4?id=7 HTTP/1.1\r\n\r\nGET /hangars/5 HTTP/1.0\r\n\r\n")
        .await;
    service
        .tell(&mut caller, [OK, "HTTP/1.1 404 Gone\r\ncontent-length: 5\r\n\r\n"].concat())
        .await;
    service.tell(&mut caller, format!("HTTP/1.0 200 OK\r\n\r\n{}", "x".repeat(3 << 20))).await;
    drop(service);
    assert_eq!(caller.rest().await, "");

    let recording = rig.recording().await;
    assert_eq!(statuses(&recording), ["OK", "NOT_FOUND", "OK"]);
    assert_eq!(
        names(&recording),
        ["POST", "HEAD", "GET"].map(|method| format!("{method} /hangars/{{bay}}"))
    );
    let [post, _, get] = &recording.calls[..] else { panic!() };
    let numbers = [
        at(&post.request, "path.bay", Aspect::Value),
        at(&post.request, "query.id", Aspect::Len),
        at(&post.request, "body.wings", Aspect::Value),
        at(&get.reply, "body", Aspect::Len),
    ];
    assert_eq!(numbers, [3, 2, 2, 3 << 20].map(Scalar::from_integer));
}

#[tokio::test]
async fn words_are_stored_only_once_they_have_proved_to_be_no_names() {
    let rig = Rig::new(HTTP).await;
    let users = ["quillon", "zephyrine", "marlow", "tamsin", "corvin"];
    for user in users {
        let head =
            format!("GET /users/{user}/hangar?wingspan=3&token={user} HTTP/1.1\r\nCookie: {user}");
        let (mut caller, mut service, _) = open(&rig, FRONT, &head).await;
        let body = format!("{{\"{user}\": 1}}");
        let reply = format!(
            "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        );
        service.tell(&mut caller, reply).await;
    }
    rig.agent.flush().await;
    assert!(!["hangar", "wingspan"].iter().any(|word| Rig::has_stored(&rig.folder, word)));

    let summary = rig.agent.stop().await.unwrap();
    assert!(!users.iter().any(|user| Rig::has_stored(&rig.folder, user)));
    let recording = read_trace(&rig.folder);
    assert_eq!(names(&recording), ["GET /users/*/hangar"; 5]);
    assert_eq!(
        summary.stored_routes.routes,
        [("Front".into(), "GET /users/*/hangar".into())].into()
    );
    let Call { request, reply, .. } = &recording.calls[0];
    assert_eq!(at(request, "query.wingspan", Aspect::Value), Scalar::Number(3.0));
    assert_eq!(at(request, "path.segment3", Aspect::Has), Scalar::Bool(false));
    assert_eq!(at(reply, "body", Aspect::Len), Scalar::Number(1.0));
}

#[tokio::test]
async fn an_upgraded_connection_passes_unread_without_a_warning() {
    let rig = Rig::new(HTTP).await;
    let (mut caller, mut service, _) =
        open(&rig, FRONT, "GET /ws HTTP/1.1\r\nUpgrade: websocket").await;
    service.tell(&mut caller, "HTTP/1.1 101 Switching Protocols\r\n\r\nhello").await;
    caller.tell(&mut service, "GET / HTTP/1.1\r\n").await;
    assert_eq!(rig.warnings(), [""; 0]);
    let (recording, summary) = rig.stop().await;
    let counts = summary.taps[FRONT].counts;
    assert_eq!(
        (statuses(&recording), counts.connections, counts.unrecorded_connections),
        (vec!["OK".into()], 1, 1)
    );
}

#[tokio::test]
async fn what_is_not_http_passes_unchanged_and_the_trace_says_so() {
    let rig = Rig::new(HTTP).await;
    let (mut caller, mut service, _) = open(&rig, FRONT, "GET / HTTP/1.1").await;
    service.tell(&mut caller, "no reply\r\n").await;
    caller.tell(&mut service, "\0no request").await;
    rig.assert_warned("not in the protocol \"http\"");
    rig.agent.stop().await.unwrap();
    let recording = Recording::read(&rig.folder.path().join("calls.trace")).unwrap();
    assert_eq!(
        (recording.calls.len(), recording.gaps[0].lost, recording.problems.len()),
        (0, 1, 1)
    );
}

#[tokio::test]
async fn a_call_ends_by_whoever_hangs_up_first() {
    let rig = Rig::new(HTTP).await;
    let (caller, service, _) = open(&rig, FRONT, "GET / HTTP/1.1").await;
    drop(service);
    assert_eq!(caller.rest().await, "");
    let (caller, service, _) = open(&rig, FRONT, "GET / HTTP/1.1").await;
    drop(caller);
    assert_eq!(service.rest().await, "");
    assert_eq!(rig.statuses().await, ["UNAVAILABLE", "CANCELLED"]);
}

#[tokio::test]
async fn a_caller_that_gives_up_has_cancelled_its_call_whatever_the_reply() {
    let rig = Rig::new(HTTP).await;
    let (caller, mut service, _) = open(&rig, FRONT, "GET / HTTP/1.1").await;
    tokio::time::sleep(std::time::Duration::from_millis(50)).await;
    drop(caller);
    assert_eq!(service.0.read(&mut [0]).await.unwrap(), 0);
    service.send(OK).await;
    drop(service);
    assert_eq!(rig.statuses().await, ["CANCELLED"]);
}

#[tokio::test]
async fn a_caller_that_only_stops_sending_gets_its_reply() {
    let rig = Rig::new(HTTP).await;
    let mut caller = rig.dial(FRONT).await;
    caller.send("GET / HTTP/1.1\r\n\r\n").await;
    caller.0.shutdown().await.unwrap();
    let mut service = rig.pick_up().await;
    service.head().await;
    service.tell(&mut caller, OK).await;
    assert_eq!(rig.statuses().await, ["OK"]);
}

#[tokio::test]
async fn a_service_that_is_down_is_answered_for() {
    let port = closed_port();
    let rig = Rig::with(HTTP, Options::default(), port.local_addr().ok()).await;
    let mut caller = rig.dial(FRONT).await;
    caller.send("GET / HTTP/1.1\r\n\r\n").await;
    assert!(caller.rest().await.starts_with("HTTP/1.1 503 "));
    assert_eq!(rig.statuses().await, ["UNAVAILABLE"]);
}

#[tokio::test]
async fn a_gate_lets_one_request_in_at_a_time_but_no_background_route_waits() {
    let rig = Rig::new(
        "one_at_a_time = true\ngate_wait = '1h'\nbackground = ['Front:GET /watch/:topic']",
    )
    .await;
    let (mut first, mut service, _) = open(&rig, FRONT, "GET / HTTP/1.1").await;
    let mut second = rig.dial(FRONT).await;
    second.send("GET / HTTP/1.1\r\n\r\n").await;
    let mut held = rig.pick_up().await;
    let (mut poller, mut polled, _) = open(&rig, FRONT, "GET /watch/news HTTP/1.1").await;
    polled.tell(&mut poller, OK).await;
    service.tell(&mut first, OK).await;
    held.head().await;
    held.tell(&mut second, OK).await;
    let [first, poll, second]: [Call; 3] = rig.recording().await.calls.try_into().unwrap();
    assert!(poll.background && second.waited > 0 && second.start >= first.end);
}

#[tokio::test]
async fn http2_is_recorded_alike_and_keeps_its_interim_replies() {
    let (mut rig, mut client) = Rig::with_client("").await;
    let request = Request::put("http://shop.test/files/17?limit=5").body(()).unwrap();
    let (mut response, mut body) = client.0.send_request(request, false).unwrap();
    let mut incoming = rig.service.next().await;
    assert!(incoming.header("baggage").is_some());
    incoming.respond.send_informational(head(100, &[])).unwrap();
    let interim = std::future::poll_fn(|cx| response.poll_informational(cx)).await;
    assert_eq!(interim.unwrap().unwrap().status(), 100);
    body.send_data(Bytes::from("content"), true).unwrap();
    read_all(incoming.request.body_mut()).await;
    incoming.respond.send_response(head(409, &[]), true).unwrap();
    response.await.unwrap();

    let recording = rig.recording().await;
    assert_eq!(
        (names(&recording), statuses(&recording)),
        (vec!["PUT /files/*"], vec!["ABORTED".into()])
    );
    let Call { request, reply, .. } = &recording.calls[0];
    assert_eq!(
        [at(request, "query.limit", Aspect::Value), at(request, "body", Aspect::Len)],
        [5, 7].map(Scalar::from_integer)
    );
    assert_eq!(at(reply, "status", Aspect::Value).category(), "409");
}
