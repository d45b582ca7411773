//! A damaged trace gives the same behaviour as a whole one.

use seffer_proto::Status;
use seffer_trace::{CallId, Encoder, Event, Route, Start, Tap};

use crate::common::Folder;

const REQUESTS: u64 = 200;
/// There are so many calls per request that its records span whole blocks.
const CALLS: u64 = 120;

fn trace(has_context: bool) -> Vec<u8> {
    let mut encoder = Encoder::default();
    encoder.push(&Event::Tap(Tap::new(None, "Front".into())));
    encoder.push(&Event::Tap(Tap::new(Some("Front".into()), "Back".into())));
    encoder.push(&Event::Route(Route::new(0, "t.Front/List".into())));
    encoder.push(&Event::Route(Route::new(1, "t.Back/Get".into())));
    for n in 0..REQUESTS {
        let request = CallId(n * 1000);
        let time = n * 1_000_000;
        encoder.push(&Event::Start(Start::new(request, time, 0)));
        for nth in 1..=CALLS {
            let mut start = Start::new(CallId(request.0 + nth), time + 1000 * nth, 1);
            start.parent = has_context.then_some(request);
            encoder.push(&Event::Start(start));
            let time = start.time + 500;
            encoder.push(&Event::End { call: start.call, time, status: Status::OK });
        }
        encoder.push(&Event::End { call: request, time: time + 200_000, status: Status::OK });
    }
    encoder.push(&Event::Close { time: REQUESTS * 1_000_000 });
    encoder.take()
}

#[test]
fn executions_at_the_damage_are_left_out_and_the_rest_is_learned() {
    for has_context in [true, false] {
        let folder = Folder::new();
        let mut bytes = trace(has_context);
        for sixth in 1..6 {
            let at = bytes.len() * sixth / 6 + 700 * sixth;
            bytes[at] ^= 1;
        }
        folder.write("calls.trace", bytes);
        let learned = folder.run_line("learn calls.trace -o model.json").succeeds();
        learned.says("the first of 5 places").says("lacks at least");
        folder.run_line("inspect calls.trace").succeeds().says("lost at least 1 call");
        let shown = folder.run_line("show model.json Front/List").succeeds().stdout;
        assert!(shown.contains(&format!("repeat {CALLS} times")), "{shown}");
        let model: serde_json::Value = serde_json::from_slice(&folder.read("model.json")).unwrap();
        let behaviours = model["behaviours"].as_array().unwrap();
        let front = behaviours.iter().find(|b| b["operation"]["component"] == "Front").unwrap();
        assert!((185..=195).contains(&front["executions"].as_u64().unwrap()), "{shown}");
    }
}
