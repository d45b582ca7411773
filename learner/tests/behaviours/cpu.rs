//! CPU readings give each operation its CPU time.

use seffer_learner::splitmix64;
use seffer_proto::OperationId;
use seffer_trace::{Call, CallId, CpuUse, Recording};

use crate::rig::model_of;

const MS: u64 = 1_000_000;
/// The learner compares readings and work in windows of this length.
const WINDOW: u64 = 100 * MS;

/// Each 20 ms, `choose` names a request of 10 ms or none. `Hash` computes all the time; `Get`
/// waits for a call for half of it, and computes for a fifth of the rest.
fn shares_of(choose: impl Fn(u64) -> u64) -> Vec<Option<f64>> {
    let mut recording = Recording::default();
    for nth in 0..400 {
        let (start, kind) = (20 * MS * nth, choose(nth) as usize);
        let used = [0, MS, 10 * MS][kind] + MS / 2 + splitmix64(2, nth) % (MS / 10);
        recording.cpu.push(CpuUse::new("Front".into(), start..start + 20 * MS, used));
        let call = |id, component, method, length| {
            Call::new(CallId(id), OperationId::new(component, method), start, start + length)
        };
        recording.calls.extend(
            (kind > 0).then(|| call(2 * nth, "Front", ["", "f.F/Get", "f.F/Hash"][kind], 10 * MS)),
        );
        if kind == 1 {
            let mut inner = call(2 * nth + 1, "Store", "s.S/Read", 5 * MS);
            inner.caller = Some("Front".into());
            recording.calls.push(inner);
        }
    }
    model_of(recording).behaviours.iter().map(|behaviour| behaviour.cpu_share).collect()
}

#[test]
fn each_operation_gets_its_share_apart_from_idle_use() {
    let [Some(get), Some(hash), None] = shares_of(|nth| splitmix64(1, nth) % 3)[..] else {
        panic!()
    };
    assert!((get - 0.2).abs() < 0.01 && (hash - 1.0).abs() < 0.01, "{get} {hash}");
}

/// Records ten requests a second, with own times that scatter and say nothing of their 10 ms of CPU
/// time. The component idles at `idle` nanoseconds a window, for `rest` windows before and after.
/// Returns the cores and warnings that are predicted for twice that rate.
fn under_steady_load(idle: u64, rest: u64) -> (f64, Vec<String>) {
    let (mut recording, operation) = (Recording::default(), OperationId::new("Front", "f.F/Get"));
    for nth in 0..200 + 2 * rest {
        let (start, is_busy) = (nth * WINDOW, (rest..200 + rest).contains(&nth));
        let work = if is_busy { 8 * MS + splitmix64(2, nth) % (4 * MS) } else { 0 };
        recording.cpu.push(CpuUse::new("Front".into(), start..start + WINDOW, idle + work));
        if is_busy {
            let end = start + 20 * MS + splitmix64(3, nth) % (60 * MS);
            recording.calls.push(Call::new(CallId(nth), operation.clone(), start, end));
        }
    }
    let model = model_of(recording);
    let mut question = seffer_model::Question::new(operation.clone());
    assert_eq!(model.predict(&question).unwrap().warnings, [""; 0]);
    question.rate = Some(20.0);
    let prediction = model.predict(&question).unwrap();
    (model.demands(&operation, &prediction, 20.0)["Front"].cores.unwrap(), prediction.warnings)
}

#[test]
fn a_steady_load_gets_the_cores_that_were_read() {
    let (cores, warnings) = under_steady_load(0, 10);
    assert!((cores - 0.2).abs() < 0.005 && warnings.is_empty(), "{cores} {warnings:?}");
}

#[test]
fn idle_use_is_left_out_where_it_was_seen_and_either_way_is_told() {
    for (rest, wanted, warning) in
        [(10, 0.2, "0.05 cores when idle"), (0, 0.3, "never showed Front idle")]
    {
        let (cores, warnings) = under_steady_load(5 * MS, rest);
        assert!(
            (cores - wanted).abs() < 0.005 && warnings[0].contains(warning),
            "{cores} {warnings:?}"
        );
    }
}

/// The model of a request of `Hash` with 8 ms of CPU time every 20 ms. If `is_mixed`, each comes
/// with a request of `Get` that takes none.
fn steady(is_mixed: bool, gap: std::ops::Range<u64>) -> seffer_model::Model {
    let mut recording = Recording::default();
    for nth in 0..1000 {
        let start = 20 * MS * nth;
        recording.cpu.push(CpuUse::new("Front".into(), start..start + 20 * MS, 8 * MS));
        for (method, id) in
            ["f.F/Hash", "f.F/Get"].into_iter().zip(2 * nth..).take(1 + usize::from(is_mixed))
        {
            if !gap.contains(&start) {
                let end = start + 9 * MS + splitmix64(4, id) % (2 * MS);
                let operation = OperationId::new("Front", method);
                recording.calls.push(Call::new(CallId(id), operation, start, end));
            }
        }
    }
    let lost = (gap.end - gap.start) / (20 * MS);
    recording.gaps.push(seffer_trace::Gap::new(None, "Front".into(), gap, lost));
    model_of(recording)
}

#[test]
fn a_gap_is_no_idle_time() {
    let share = steady(false, 5000 * MS..9000 * MS).behaviours[0].cpu_share.unwrap();
    assert!((share - 0.8).abs() < 0.02, "{share}");
}

#[test]
fn operations_in_a_fixed_mix_are_not_told_apart() {
    for behaviour in steady(true, 0..0).behaviours {
        assert!(behaviour.doubts.iter().any(|doubt| doubt.text.contains("could not be told")));
    }
}
