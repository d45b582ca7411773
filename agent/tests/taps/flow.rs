//! A slow reader slows its own sender, and nothing else.

use std::future::poll_fn;
use std::time::Duration;

use bytes::Bytes;
use h2::{RecvStream, SendStream};
use tokio::time::timeout;

use crate::frames::*;
use crate::rig::*;

/// How far a sender may be ahead of its reader: the tap's window plus the reader's.
const MAX_LEAD: usize = (256 << 10) + (64 << 10);

/// Starts a message of 1 GiB, and reads a little of it each time that the sender is stuck.
/// Returns how many bytes of the message were sent in all.
async fn assert_held_back(sender: &mut SendStream<Bytes>, reader: &mut RecvStream) -> usize {
    sender.send_data(Bytes::from_static(b"\0\x40\0\0\0"), false).unwrap();
    let mut sent = 5;
    let mut read = 0;
    for _iteration in 0..3 {
        loop {
            sender.reserve_capacity(1 << 16);
            if sender.capacity() == 0 {
                let room = poll_fn(|cx| sender.poll_capacity(cx));
                if timeout(Duration::from_millis(100), room).await.is_err() {
                    break;
                }
            }
            let room = sender.capacity();
            sender.send_data(vec![0; room].into(), false).unwrap();
            sent += room;
            assert!(sent - read <= MAX_LEAD, "{sent} bytes sent, {read} read");
        }
        let goal = read + (sent - read) * 3 / 4;
        while read < goal {
            let count = reader.data().await.unwrap().unwrap().len();
            reader.flow_control().release_capacity(count).unwrap();
            read += count;
        }
    }
    sender.send_data(vec![0; 4 << 20].into(), true).unwrap();
    assert_eq!(read + read_all(reader).await.len(), sent + (4 << 20));
    sent + (4 << 20) - 5
}

#[tokio::test]
async fn the_sender_of_a_huge_message_gets_one_window_ahead_at_most() {
    let mut rig = Rig::new("").await;
    let mut call = rig.client(FRONT).await.open("t.S/Call", &[]);
    let mut incoming = rig.service.next().await;
    let asked = assert_held_back(&mut call.body, incoming.request.body_mut()).await;
    let mut replies = incoming.begin_reply();
    let mut received = call.response.await.unwrap().into_body();
    let answered = assert_held_back(&mut replies, &mut received).await;

    let call = rig.recording().await.calls.remove(0);
    assert_eq!([call.request, call.reply], [asked, answered].map(opaque));
}

#[tokio::test]
async fn many_tiny_messages_wait_for_a_reader_that_pauses() {
    const COUNT: usize = 20_000;
    let mut rig = Rig::new("").await;
    let tiny = frame(DATA, 0, 1, &MESSAGE).repeat(COUNT);

    let mut caller = Peer::calling(&rig).await;
    caller.burst(&[tiny.clone(), frame(DATA, END_STREAM, 1, b"")]).await;
    caller.sync().await;
    let mut incoming = rig.service.next().await;
    assert!(read_all(incoming.request.body_mut()).await == MESSAGE.repeat(COUNT));
    incoming.reply();
    caller.next(DATA).await;

    let call = rig.client(FRONT).await.call("t.S/Watch", &[]);
    let mut service = Peer::service(&rig).await;
    service.next(HEADERS).await;
    let end = frame(HEADERS, END_HEADERS | END_STREAM, 1, &header("grpc-status", "0"));
    service.burst(&[frame(HEADERS, END_HEADERS, 1, OK), tiny, end]).await;
    service.sync().await;
    assert!(call.outcome().await == (MESSAGE.repeat(COUNT), Status::OK));

    let calls = rig.recording().await.calls;
    assert_eq!([&calls[0].request, &calls[1].reply].map(message_count), [COUNT as u64; 2]);
}

#[tokio::test]
async fn the_tap_has_no_limit_of_its_own_on_open_calls() {
    let (mut rig, client) = Rig::with_client("").await;
    let calls: Vec<_> = (0..1000).map(|_| client.call("t.S/Call", &[])).collect();
    let mut open = Vec::new();
    for _call in &calls {
        open.push(rig.service.next().await);
    }
    open.into_iter().for_each(Incoming::reply);
    for call in calls {
        call.succeeds().await;
    }
}

#[tokio::test]
async fn calls_that_wait_for_a_stream_leave_the_window_to_those_that_have_one() {
    let mut rig = Rig::new("").await;
    rig.service.max_streams = 2;
    let client = rig.client(FRONT).await;
    let large = Bytes::from(vec![0xff; 200_000]);
    let mut calls: Vec<_> = (0..30).map(|_| client.open("t.S/Call", &[])).collect();
    for call in &mut calls {
        call.body.send_data(large.clone(), true).unwrap();
    }
    for _call in &calls {
        let mut incoming = rig.service.next().await;
        assert!(read_all(incoming.request.body_mut()).await == large);
        incoming.reply();
    }
    for call in calls {
        call.succeeds().await;
    }
}
