//! Peers that are quiet, and peers that are frozen. The tests move the clock by hand.

use std::time::Duration;

use crate::frames::*;
use crate::rig::*;

async fn advance_clock(seconds: u64) {
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(seconds)).await;
    tokio::time::resume();
}

/// Lets a minute pass, and returns what each peer gets. The peers answer pings.
async fn a_minute<const N: usize>(peers: [&mut Peer; N]) -> Vec<Vec<Frame>> {
    advance_clock(60).await;
    let mut all = Vec::new();
    for peer in peers {
        let mut frames = peer.sync().await;
        frames.extend(peer.sync().await);
        for ping in frames.iter().filter(|frame| frame.kind == PING) {
            peer.send(PING, ACK, 0, &ping.payload).await;
        }
        all.push(frames);
    }
    all
}

fn has(frames: &[Frame], kind: u8) -> bool {
    frames.iter().any(|frame| frame.kind == kind)
}

#[tokio::test]
async fn a_quiet_call_stays_open_and_its_service_gets_only_pings_that_grpc_allows() {
    let rig = Rig::new("").await;
    let [mut caller, mut service] = open_call(&rig).await;
    let mut pings = Vec::new();
    for minute in 0..60 {
        if has(&a_minute([&mut caller, &mut service]).await[1], PING) {
            pings.push(minute);
        }
    }
    assert!(pings.len() > 1 && pings.windows(2).all(|two| two[1] - two[0] > 5), "{pings:?}");

    service.succeed(1).await;
    assert_eq!(caller.next(HEADERS).await.stream, 1);
    for _minute in 0..30 {
        assert!(!has(&a_minute([&mut caller, &mut service]).await[1], PING));
    }
    assert_eq!(rig.statuses().await, ["OK"]);
}

/// The minutes until `peer` gets a frame of this kind, while the other end does nothing.
async fn minutes_until(peer: &mut Peer, kind: u8) -> u32 {
    for minute in 1..=12 {
        if has(&a_minute([peer]).await[0], kind) {
            return minute;
        }
    }
    panic!("the frozen peer goes unnoticed");
}

#[tokio::test]
async fn the_calls_of_a_frozen_service_fail_and_the_next_one_reconnects() {
    let mut rig = Rig::new("").await;
    let [mut caller, _frozen] = open_call(&rig).await;
    assert!(minutes_until(&mut caller, HEADERS).await >= 9);
    caller.open(3, None).await;
    rig.service.next().await.reply();
    caller.next(DATA).await;
    assert_eq!(rig.statuses().await, ["UNAVAILABLE", "OK"]);
}

#[tokio::test]
async fn the_calls_of_a_frozen_caller_are_cancelled() {
    let rig = Rig::new("").await;
    let [_frozen, mut service] = open_call(&rig).await;
    for _minute in 0..9 {
        assert!(!has(&a_minute([&mut service]).await[0], RESET));
    }
    advance_clock(120).await;
    assert_eq!(service.next(RESET).await.payload, CANCEL);
    assert_eq!(rig.statuses().await, ["CANCELLED"]);
}

#[tokio::test]
async fn a_ping_after_a_silence_is_answered_only_once_the_service_answers() {
    let rig = Rig::new("").await;
    let [mut caller, mut service] = open_call(&rig).await;
    caller.sync().await;
    advance_clock(2).await;
    caller.send(PING, 0, 0, b"anybody?").await;
    let probe = service.next(PING).await;
    assert!(!has(&caller.sync().await, PING));

    // The answer has to wait for the end of a block of headers, too.
    caller.send(HEADERS, 0, 3, b"").await;
    service.send(PING, ACK, 0, &probe.payload).await;
    service.sync().await;
    caller.send(CONTINUATION, END_HEADERS, 3, &request(None)).await;
    assert_eq!(caller.next(PING).await.payload, b"anybody?");
    assert_eq!(service.next(HEADERS).await.stream, 3);
}
