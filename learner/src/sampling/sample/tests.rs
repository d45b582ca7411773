use seffer_proto::{List, Message, OperationId, Value};

use super::*;
use crate::execution::RecordedCall;

/// Adds an execution whose request holds `n` and a list of `items`, and that calls `callees`.
fn add(sample: &mut Sample, number: usize, n: u64, items: usize, callees: &[u64]) {
    let recorded = |method: String, fields| RecordedCall {
        transit: 0,
        number,
        operation: OperationId::new("S", method),
        request: Arc::new(Value::Message(Message::new(items as u64, fields))),
        reply: Arc::new(Value::Unset),
        status: seffer_proto::Status::OK,
        start: 0,
        end: 1,
    };
    let list = Value::List(List::new(vec![Value::Bool(true); items]));
    let call = recorded("Run".into(), vec![("n".into(), Value::Uint(n)), ("items".into(), list)]);
    let children: Vec<_> = callees.iter().map(|c| recorded(c.to_string(), Vec::new())).collect();
    let bytes = children.iter().chain([&call]).map(RecordedCall::footprint).sum();
    let execution = Execution { number: number as u32, weight: 1.0, call, children };
    sample.add(SampledExecution::new(execution, bytes, 1), SampleLimits::among(1));
}

fn n(execution: &Execution) -> u64 {
    let Some(Value::Uint(n)) = execution.call.request.as_message().unwrap().field("n") else {
        panic!()
    };
    *n
}

fn weight(executions: &[Execution], is: impl Fn(&Execution) -> bool) -> f64 {
    executions.iter().filter(|execution| is(execution)).map(|execution| execution.weight).sum()
}

fn calls(execution: &Execution, callee: &str) -> bool {
    execution.children.iter().any(|call| *call.operation.method == *callee)
}

#[test]
fn a_short_recording_is_kept_whole() {
    let mut sample = Sample::default();
    for at in 0..1500 {
        add(&mut sample, at, at as u64, 1, &[0; 20][..at % 2 * 20]);
    }
    assert_eq!(sample.even.executions().len(), 1500);
    let executions = sample.weighted();
    assert!(executions.len() == 1500 && executions.iter().all(|e| e.weight == 1.0));
}

#[test]
fn weights_give_the_counts_and_rare_first_and_extreme_executions_stay() {
    let (mut sample, count) = (Sample::default(), 100_000);
    // The executions end in swapped pairs.
    for at in (0..count).map(|at| at ^ 1) {
        let n = if at == 77_777 { 5000 } else { 1 + splitmix64(5, at as u64) % 100 };
        let callees: &[u64] = match at {
            50_000 | 90_000 => &[2],
            60_000 => &[0; 900],
            _ if at % 10 < 3 => &[0, 1],
            _ => &[0],
        };
        add(&mut sample, at, n, 1, callees);
    }
    assert_eq!((sample.seen, sample.even.executions().len()), (100_000, 1500));
    let executions = in_order(sample.weighted());
    assert!((1400..1520).contains(&executions.len()), "{}", executions.len());
    assert!((weight(&executions, |_| true) - 100_000.0).abs() < 1e-6);
    assert!((weight(&executions, |e| calls(e, "1")) - 29_997.0).abs() < 1e-6);
    assert_eq!(weight(&executions, |e| calls(e, "2")), 2.0);
    assert_eq!(weight(&executions, |e| n(e) == 5000), 1.0);
    assert_eq!(weight(&executions, |e| e.children.len() == 900), 1.0);
    assert!((weight(&executions, |e| n(e) <= 20) / 20_000.0 - 1.0).abs() < 0.12);
    for (at, execution) in executions[..FIRST_EXECUTIONS].iter().enumerate() {
        assert_eq!(
            (execution.call.number, execution.number, execution.weight),
            (at, at as u32, 1.0)
        );
    }
}

#[test]
fn countless_paths_neither_grow_the_sample_nor_hide_a_late_callee() {
    let mut sample = Sample::default();
    for at in 0..20_000 {
        let bits = splitmix64(3, at as u64);
        let callees = Vec::from_iter((0..16).filter(|bit| bits >> bit & 1 == 1));
        add(&mut sample, at, 0, 0, if at == 19_000 { &[99] } else { &callees });
    }
    assert!(sample.paths.reservoirs.len() < 70);
    let executions = sample.weighted();
    assert!(executions.len() < 1550, "{}", executions.len());
    assert!((weight(&executions, |_| true) - 20_000.0).abs() < 1e-6);
    assert!((weight(&executions, |e| calls(e, "7")) / 10_000.0 - 1.0).abs() < 0.1);
    assert_eq!(weight(&executions, |e| calls(e, "99")), 1.0);
}

#[test]
fn large_messages_and_a_path_of_many_calls_are_bounded_by_their_size() {
    let (mut large, mut busy, limits) =
        (Sample::default(), Sample::default(), SampleLimits::among(1));
    for at in 0..2000 {
        add(&mut large, at, 0, 4000, &[]);
        add(&mut busy, at, 0, 0, if at > 50 && at % 10 == 0 { &[1; 1000] } else { &[0] });
    }
    assert!(large.even.kept().map(|sampled| sampled.bytes).sum::<usize>() < limits.bytes * 11 / 10);
    assert!((90..140).contains(&large.weighted().len()));
    let calls: usize = busy.weighted().iter().map(|execution| execution.children.len()).sum();
    assert!((20_000..33_000).contains(&calls), "{calls}");
}
