//! What becomes of open calls when the agent stops.

use std::time::Duration;

use seffer_agent::Options;
use tokio::net::TcpStream;

use crate::rig::*;

#[tokio::test]
async fn an_open_call_may_finish_and_make_calls_of_its_own() {
    let mut rig = Rig::with("", Options::default().grace(Duration::from_secs(600)), None).await;
    let (outer, back) = (rig.call().await, rig.client(BACK).await);
    let execution = rig.service.next().await;
    let front = rig.agent.addresses()[FRONT];
    let stopping = tokio::spawn(rig.agent.stop());
    while TcpStream::connect(front).await.is_ok() {}

    rig.service.complete(back.call("t.S/Call", &[])).await;
    execution.reply();
    outer.succeeds().await;
    stopping.await.unwrap().unwrap();
    assert_eq!(statuses(&read_trace(&rig.folder)), ["OK", "OK"]);
}

#[tokio::test]
async fn a_call_that_outlasts_the_grace_is_cut_and_unfinished() {
    let mut rig = Rig::with("", Options::default().grace(Duration::ZERO), None).await;
    let call = rig.client(FRONT).await.call("t.S/Watch", &[]);
    let _execution = rig.service.next().await;
    let (recording, summary) = rig.stop().await;
    assert_eq!((statuses(&recording), summary.taps[FRONT].counts.open), (vec!["-".into()], 1));
    assert!(call.response.await.is_err());
}

#[tokio::test]
async fn dropping_the_agent_completes_the_trace() {
    let mut rig = Rig::new("").await;
    let _call = rig.call().await;
    let _execution = rig.service.next().await;
    drop(rig.agent);
    assert_eq!(statuses(&read_trace(&rig.folder)), ["-"]);
}

#[tokio::test]
async fn calls_go_on_when_the_trace_is_full() {
    let mut rig = Rig::with("", Options::default().max_size(Some(4_000)), None).await;
    let front = rig.client(FRONT).await;
    for _call in 0..200 {
        rig.service.complete(front.call("t.S/Call", &[])).await;
    }
    let summary = rig.agent.stop().await.unwrap();
    let size = rig.folder.path().join("calls.trace").metadata().unwrap().len();
    assert!(summary.is_full && (2_500..=4_000).contains(&size), "{size}");
    assert_eq!(read_trace(&rig.folder).calls.len() as u64, summary.taps[0].counts.calls);
}
