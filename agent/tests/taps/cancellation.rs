//! Calls that one end gives up, or answers early.

use std::future::poll_fn;

use bytes::Bytes;
use h2::{Reason, RecvStream};

use crate::frames::*;
use crate::rig::*;

/// The error that ends a body, which must not end cleanly.
async fn reset_of(body: &mut RecvStream) -> Option<Reason> {
    loop {
        if let Err(error) = body.data().await.expect("no clean end") {
            return error.reason();
        }
    }
}

#[tokio::test]
async fn a_cancellation_reaches_the_service_in_every_phase() {
    let (mut rig, client) = Rig::with_client("").await;
    // Nothing, half a message, a message, and more than all windows hold.
    let sent = [Bytes::new(), MESSAGE.slice(..7), MESSAGE, vec![0xff; 3 << 20].into()];
    for bytes in &sent {
        for (half_closes, is_answered) in
            [(false, false), (false, true), (true, false), (true, true)]
        {
            let mut call = client.open("t.S/Chat", &[]);
            call.body.send_data(bytes.clone(), half_closes).unwrap();
            let mut incoming = rig.service.next().await;
            if half_closes {
                assert_eq!(read_all(incoming.request.body_mut()).await, *bytes);
            }
            let mut replies = is_answered.then(|| incoming.begin_reply());
            if let Some(replies) = &mut replies {
                replies.send_data(bytes.clone(), false).unwrap();
                (&mut call.response).await.unwrap();
            }
            call.body.send_reset(Reason::CANCEL);
            let reset = poll_fn(|cx| match &mut replies {
                Some(replies) => replies.poll_reset(cx),
                None => incoming.respond.poll_reset(cx),
            });
            assert_eq!(reset.await.unwrap(), Reason::CANCEL);
            if !half_closes {
                assert_eq!(reset_of(incoming.request.body_mut()).await, Some(Reason::CANCEL));
            }
        }
    }
    assert_eq!(rig.statuses().await, ["CANCELLED"; 16]);
}

#[tokio::test]
async fn a_call_that_is_cancelled_while_it_waits_for_a_stream_blocks_no_other() {
    let mut rig = Rig::new("").await;
    rig.service.max_streams = 1;
    let mut caller = Peer::caller(&rig).await;
    caller.open(1, Some("first")).await;
    let first = rig.service.next().await;
    caller.open(3, Some("cancelled")).await;
    caller.sync().await;
    caller.send(RESET, 0, 3, &CANCEL).await;
    caller.open(5, Some("last")).await;
    caller.sync().await;
    first.reply();
    let mut next = rig.service.next().await;
    if next.request.uri().host() == Some("cancelled") {
        assert_eq!(reset_of(next.request.body_mut()).await, Some(Reason::CANCEL));
        next = rig.service.next().await;
    }
    assert_eq!(next.request.uri().host(), Some("last"));
}

#[tokio::test]
async fn a_caller_that_hangs_up_cancels_its_calls() {
    let mut rig = Rig::new("").await;
    let caller = Peer::calling(&rig).await;
    let mut incoming = rig.service.next().await;
    drop(caller);
    assert_eq!(reset_of(incoming.request.body_mut()).await, Some(Reason::CANCEL));
    assert_eq!(rig.statuses().await, ["CANCELLED"]);
}

#[tokio::test]
async fn every_reset_code_crosses_and_has_its_status() {
    let (mut rig, client) = Rig::with_client("").await;
    let mut expected = Vec::new();
    for reason in (0..=13).chain([999]).map(Reason::from) {
        let status = match reason {
            Reason::CANCEL => "CANCELLED",
            Reason::REFUSED_STREAM => "UNAVAILABLE",
            Reason::ENHANCE_YOUR_CALM => "RESOURCE_EXHAUSTED",
            Reason::INADEQUATE_SECURITY => "PERMISSION_DENIED",
            _ => "INTERNAL",
        };
        expected.extend([status, status, "CANCELLED"]);

        let call = client.open("t.S/Chat", &[]);
        rig.service.next().await.respond.send_reset(reason);
        assert_eq!(call.response.await.unwrap_err().reason(), Some(reason));

        let call = client.call("t.S/Watch", &[]);
        let mut replies = rig.service.next().await.begin_reply();
        replies.send_data(MESSAGE, false).unwrap();
        let mut received = call.response.await.unwrap().into_body();
        replies.send_reset(reason);
        assert_eq!(reset_of(&mut received).await, Some(reason));

        let mut call = client.open("t.S/Chat", &[]);
        let mut incoming = rig.service.next().await;
        call.body.send_reset(reason);
        // A service must not take a call that was given up for one that ended well.
        let passed = if reason == Reason::NO_ERROR { Reason::CANCEL } else { reason };
        assert_eq!(poll_fn(|cx| incoming.respond.poll_reset(cx)).await.unwrap(), passed);
    }
    assert_eq!(rig.statuses().await, expected);
}

#[tokio::test]
async fn an_early_reply_arrives_whole_before_its_reset() {
    let (rig, client) = Rig::with_client("").await;
    // More than the caller's window, so the reset has to wait at the tap.
    let chunk = [0xff; 16_000];
    let status = header("grpc-status", "0");
    let long = [
        frame(HEADERS, END_HEADERS, 1, OK),
        frame(DATA, 0, 1, &chunk).repeat(10),
        frame(HEADERS, END_HEADERS | END_STREAM, 1, &status),
    ];
    let short = frame(HEADERS, END_HEADERS | END_STREAM, 3, &[OK, &status].concat());
    let mut service = None;
    for (reply, size) in [(long.concat(), 10 * chunk.len()), (short, 0)] {
        let mut call = client.open("t.S/Chat", &[]);
        call.body.send_data(vec![0xff; 2 << 20].into(), false).unwrap();
        if service.is_none() {
            service = Some(Peer::service(&rig).await);
        }
        let service = service.as_mut().unwrap();
        let stream = service.next(HEADERS).await.stream;
        service.burst(&[reply, frame(RESET, 0, stream, &[0; 4])]).await;
        service.sync().await;

        let (head, mut body) = call.response.await.unwrap().into_parts();
        if size > 0 {
            assert_eq!(read_all(&mut body).await.len(), size);
            assert_eq!(body.trailers().await.unwrap(), Some(trailers(Status::OK)));
        } else {
            assert_eq!(head.headers, trailers(Status::OK));
        }
        assert_eq!(poll_fn(|cx| call.body.poll_reset(cx)).await.unwrap(), Reason::NO_ERROR);
    }
    assert_eq!(rig.statuses().await, ["OK", "OK"]);
}

#[tokio::test]
async fn an_early_trailers_only_reply_stays_one_frame() {
    let rig = Rig::new("").await;
    let [mut caller, mut service] = open_call(&rig).await;
    let block = [OK, &header("grpc-status", "7")].concat();
    let reply = frame(HEADERS, END_HEADERS | END_STREAM, 1, &block);
    service.burst(&[reply, frame(RESET, 0, 1, &[0; 4])]).await;
    assert_eq!(caller.next(HEADERS).await.flags, END_HEADERS | END_STREAM);
    assert_eq!(caller.next(RESET).await.payload, [0; 4]);
    assert_eq!(rig.statuses().await, ["PERMISSION_DENIED"]);
}

#[tokio::test]
async fn a_mass_of_cancellations_closes_no_connection() {
    const CALLS: u32 = 3000;
    let rig = Rig::new("").await;
    let mut caller = Peer::caller(&rig).await;
    let open = |stream| frame(HEADERS, END_HEADERS, stream, &request(None));
    let cancel = |stream| frame(RESET, 0, stream, &CANCEL);
    let streams = |phase: u32| (phase * CALLS..(phase + 1) * CALLS).map(|call| 2 * call + 1);

    // First, calls are cancelled before the tap has accepted them.
    caller.burst(&streams(0).flat_map(|id| [open(id), cancel(id)]).collect::<Vec<_>>()).await;
    caller.sync().await;

    // Then calls are cancelled after the service has them, so that its replies cross the resets.
    caller.burst(&streams(1).map(open).collect::<Vec<_>>()).await;
    let mut service = Peer::service(&rig).await;
    let mut begun = std::collections::BTreeSet::new();
    while begun.len() < CALLS as usize {
        let frame = service.read().await.unwrap();
        match frame.kind {
            HEADERS => drop(begun.insert(frame.stream)),
            RESET => drop(begun.remove(&frame.stream)),
            _ => {}
        }
    }
    caller.burst(&streams(1).map(cancel).collect::<Vec<_>>()).await;
    let mut late = Vec::new();
    while !begun.is_empty() {
        let stream = service.next(RESET).await.stream;
        if begun.remove(&stream) {
            late.extend([
                frame(HEADERS, END_HEADERS, stream, OK),
                frame(DATA, 0, stream, &MESSAGE),
            ]);
        }
    }
    service.burst(&late).await;
    service.sync().await;

    let last = streams(2).next().unwrap();
    caller.open(last, None).await;
    let stream = service.next(HEADERS).await.stream;
    service.succeed(stream).await;
    assert_eq!(caller.next(HEADERS).await.stream, last);
}
