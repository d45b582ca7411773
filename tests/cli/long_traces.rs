//! `learn` and `check` on traces that are far longer than the sample.

use std::fs::File;

use seffer_bench::shop::{self, Totals, Workload};
use seffer_learner::Learner;
use seffer_model::{Model, Question};
use seffer_trace::Recording;

use crate::common::Folder;

fn record(folder: &Folder, workload: Workload, calls: u64) -> Totals {
    shop::record(workload, calls, File::create(folder.path("calls.trace")).unwrap()).unwrap()
}

#[track_caller]
fn assert_near(found: f64, truth: f64, share: f64) {
    assert!((found / truth - 1.0).abs() <= share, "{found}, not {truth}");
}

#[test]
fn totals_rates_and_probabilities_are_those_of_the_whole_trace() {
    for (workload, calls) in [(Workload::Baggage, 300_000), (Workload::NoBaggage, 60_000)] {
        let folder = Folder::new();
        let totals = record(&folder, workload, calls);
        let run = folder.run_line("learn calls.trace -o model.json").succeeds();
        assert!(!run.stderr.contains("warning"), "{}", run.stderr);
        let model = Model::from_json(&folder.read_text("model.json")).unwrap();

        let order = model.find("Shop/Order").unwrap();
        let orders = totals.orders as f64;
        assert_eq!((order.executions, order.left_out), (totals.orders, 0));
        assert_near(order.outside_rate, orders * 1e9 / totals.nanoseconds as f64, 1e-6);
        let background = Vec::from_iter(model.background.iter().map(|traffic| traffic.calls));
        assert_eq!(background, [1, totals.polls]);
        let prediction = model.predict(&Question::new(order.operation.clone())).unwrap();
        for (callee, total) in
            ["Stock/Reserve", "Stock/Restock", "Post/Ship"].iter().zip(totals.caused)
        {
            let callee = model.find(callee).unwrap();
            assert_eq!(callee.executions, total);
            let predicted = prediction.operations[&callee.operation].calls;
            assert_near(predicted, total as f64 / orders, 0.08);
        }
        folder.run_line("check model.json calls.trace").succeeds();
    }
}

#[test]
fn a_crowd_without_context_gives_the_steps_that_baggage_gives() {
    let [with_context, without] = [Workload::Baggage, Workload::Crowd].map(|workload| {
        let folder = Folder::new();
        record(&folder, workload, 20_000);
        let learned = folder.run_line("learn calls.trace -o model.json").succeeds();
        assert!(!learned.stderr.contains("warning"), "{}", learned.stderr);
        let shown = folder.outline("model.json", Some("Shop/Order"));
        let steps = shown.lines().skip(1).filter(|line| !line.starts_with("  ("));
        (steps.collect::<Vec<_>>().join("\n"), learned.stderr)
    });
    assert!(with_context.0.contains("for each items[]"), "{}", with_context.0);
    assert_eq!(without.0, with_context.0);
    assert!(without.1.contains("calls without context; sure of"), "{}", without.1);
}

#[test]
#[cfg(unix)]
fn a_file_a_pipe_and_a_recording_in_memory_give_the_same_model() {
    use std::io::Write;
    use std::process::Stdio;

    use crate::common::Run;

    let folder = Folder::new();
    record(&folder, Workload::NoBaggage, 500);
    folder.run_line("learn calls.trace -o file.json").succeeds();
    let mut command = folder.command(&["learn", "/dev/stdin", "-o", "pipe.json"]);
    let mut child = command.stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(&folder.read("calls.trace")).unwrap();
    Run::wait_for(child).succeeds();
    assert!(folder.read("pipe.json") == folder.read("file.json"));

    let mut learner = Learner::new(1);
    learner.add(Recording::read(&folder.path("calls.trace")).unwrap());
    let stored = folder.read_text("file.json");
    let (without_checksum, _) = stored.split_once(",\n  \"seffer_checksum\"").unwrap();
    assert!(learner.learn(|_, _| {}).unwrap().to_json() == format!("{without_checksum}\n}}\n"));
    folder.run_line("learn /dev/zero -o no.json").refuses("does not begin as a trace");
}
