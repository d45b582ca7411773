//! Workers, cores and pools are found from the queueing in a recording, and only where they are.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use seffer_model::{Balancing, Component, Model, Question, Traffic};
use seffer_proto::OperationId;
use seffer_trace::{Call, CallId, CpuUse, Recording};

use crate::rig::model_of;

const REQUESTS: usize = 1500;

/// Makes a recording of `Front`, which may call `Db`. All times are milliseconds.
struct System {
    rng: Pcg64,
    recording: Recording,
}

/// When each of some servers is free. They serve in the order in which they are asked.
struct Servers(Vec<f64>);

impl Servers {
    fn new(count: usize) -> Self {
        Self(vec![0.0; count])
    }

    /// Returns when a server is free for a job that is `ready`, and holds it for `time`.
    fn take(&mut self, ready: f64, time: f64) -> f64 {
        self.0.sort_by(f64::total_cmp);
        let start = self.0[0].max(ready);
        self.0[0] = start + time;
        start
    }
}

fn nanoseconds(milliseconds: f64) -> u64 {
    (milliseconds * 1e6) as u64
}

fn front() -> OperationId {
    OperationId::new("Front", "f.F/Get")
}

impl System {
    fn new() -> Self {
        Self { rng: Pcg64::seed_from_u64(3), recording: Recording::default() }
    }

    fn exponential(&mut self, mean: f64) -> f64 {
        -mean * libm::log(1.0 - self.rng.random::<f64>())
    }

    fn about(&mut self, time: f64) -> f64 {
        time * self.rng.random_range(0.97..1.03)
    }

    /// Poisson arrivals with this mean `gap`.
    fn arrivals(&mut self, count: usize, gap: f64) -> Vec<f64> {
        let mut now = 0.0;
        let next = |_| {
            now += self.exponential(gap);
            now
        };
        (0..count).map(next).collect()
    }

    fn serve(&mut self, start: f64, end: f64) -> &mut Call {
        self.record(front(), start, end)
    }

    /// Adds a call of `Db` to the request that was served last.
    fn query(&mut self, start: f64, end: f64) -> &mut Call {
        let parent = self.recording.calls.last().map(|call| call.id);
        let call = self.record(OperationId::new("Db", "d.D/Query"), start, end);
        (call.caller, call.parent) = (Some("Front".into()), parent);
        call
    }

    fn record(&mut self, operation: OperationId, start: f64, end: f64) -> &mut Call {
        let calls = &mut self.recording.calls;
        let id = CallId(calls.len() as u64);
        calls.push(Call::new(id, operation, nanoseconds(start), nanoseconds(end)));
        calls.last_mut().unwrap()
    }

    fn learn(mut self) -> Model {
        self.recording.calls.sort_by_key(|call| call.start);
        model_of(self.recording)
    }
}

/// So many `workers`, which take an exponential time of 10 ms and are 60% busy.
fn with_workers(workers: usize, requests: usize) -> System {
    let (mut system, mut servers) = (System::new(), Servers::new(workers));
    for arrival in system.arrivals(requests, 10.0 / 0.6 / workers as f64) {
        let time = system.exponential(10.0);
        system.serve(arrival, servers.take(arrival, time) + time);
    }
    system
}

/// So many `cores` that are shared evenly, by requests of 5 to 15 ms which keep them 65% busy. Each
/// then waits for `idle`.
fn with_shared_cores(cores: f64, idle: f64) -> System {
    let mut system = System::new();
    let mut running: Vec<(f64, f64)> = Vec::new();
    let mut now = 0.0;
    for arrival in system.arrivals(REQUESTS, 15.4 / cores).into_iter().chain([f64::MAX]) {
        while let Some(&(_, least)) = running.last() {
            let speed = (cores / running.len() as f64).min(1.0);
            let done = least.min((arrival - now) * speed);
            now += done / speed;
            running.iter_mut().for_each(|(_, left)| *left -= done);
            let Some((start, _)) = running.pop_if(|(_, left)| *left <= 0.0) else { break };
            system.serve(start, now + idle);
        }
        now = arrival;
        running.push((arrival, system.rng.random_range(5.0..15.0)));
        running.sort_by(|a, b| b.1.total_cmp(&a.1));
    }
    system
}

fn component(model: &Model) -> &Component {
    model.component("Front").unwrap()
}

#[track_caller]
fn assert_capacity(model: &Model, limit: &str, rate: f64) {
    let capacity = model.capacity(&Question::new(front())).unwrap();
    let greatest = capacity.greatest.unwrap_or_else(|| panic!("{:?}", model.components));
    assert_eq!((&*greatest.limit.component, &*greatest.limit.to_string()), ("Front", limit));
    assert_near(greatest.rate, rate);
}

#[track_caller]
fn assert_near(actual: f64, expected: f64) {
    assert!((actual / expected - 1.0).abs() < 0.07, "{actual} is not {expected}");
}

#[track_caller]
fn assert_no_limit(model: &Model) {
    let has_limit = |it: &Component| it.workers.or(it.cores).is_some() || !it.pools.is_empty();
    assert!(!model.components.iter().any(has_limit), "{:?}", model.components);
    assert!(model.behaviours.iter().all(|behaviour| behaviour.waiting.is_none()));
}

#[test]
fn workers_are_counted_and_their_waiting_is_no_own_time() {
    for (workers, limit) in [(1, "1 worker"), (5, "5 workers")] {
        let model = with_workers(workers, REQUESTS).learn();
        assert_capacity(&model, limit, 100.0 * workers as f64);
        let question = Question::new(front());
        let recorded = model.predict(&question).unwrap();
        assert_near(recorded.seconds, model.behaviours[0].mean_seconds);
        assert_near(recorded.seconds - recorded.waiting_seconds, 0.01);
        let alone = model.simulation(&question).unwrap().run(Traffic::Users(1)).unwrap();
        assert_near(alone.times.unwrap().mean.seconds, 0.01);
    }
}

#[test]
fn the_waiting_of_a_long_recording_is_known_throughout() {
    assert_capacity(&with_workers(2, 70_000).learn(), "2 workers", 200.0);
}

#[test]
fn a_worker_is_held_across_a_call_but_not_in_the_network() {
    let (mut system, mut servers) = (System::new(), Servers::new(3));
    for arrival in system.arrivals(REQUESTS, 5.0) {
        let [before, query, after] = [1.0, 6.0, 2.0].map(|time| system.about(time));
        let call = servers.take(arrival + 1.0, before + query + after) + before;
        system.serve(arrival, call + query + after);
        system.query(call, call + query);
    }
    let model = system.learn();
    assert_capacity(&model, "3 workers", 3.0 / 0.009);
    assert_near(component(&model).latency, 0.001);
    assert_eq!(component(&model).pools, []);
}

/// Two replicas with two workers each. `replica_of` chooses one for the nth request.
fn with_replicas(replica_of: impl Fn(usize, &mut Pcg64) -> usize) -> System {
    let (mut system, mut replicas) = (System::new(), [Servers::new(2), Servers::new(2)]);
    for (nth, arrival) in system.arrivals(REQUESTS, 3.3).into_iter().enumerate() {
        let (replica, time) = (replica_of(nth, &mut system.rng), system.about(10.0));
        let end = replicas[replica].take(arrival, time) + time;
        system.serve(arrival, end).instance = Some(["a", "b"][replica].into());
    }
    system
}

#[test]
fn each_replica_has_its_own_workers_and_gets_calls_at_random_or_in_turn() {
    let random = with_replicas(|_, rng| rng.random_range(0..2)).learn();
    let in_turn = with_replicas(|nth, _| nth % 2).learn();
    for (model, balancing) in [(random, Balancing::Random), (in_turn, Balancing::RoundRobin)] {
        assert_capacity(&model, "2 replicas with 2 workers each", 400.0);
        assert_eq!(component(&model).balancing, balancing);
    }
}

#[test]
fn a_standby_is_no_replica() {
    let mut system = with_workers(2, REQUESTS);
    for start in [5.0, 6000.0, 12_000.0] {
        system.serve(start, start + 10.0).instance = Some("standby".into());
    }
    assert_capacity(&system.learn(), "2 workers", 200.0);
}

#[test]
fn queues_of_replicas_that_are_not_told_apart_raise_a_doubt() {
    let mut system = with_replicas(|_, rng| rng.random_range(0..2));
    system.recording.calls.iter_mut().for_each(|call| call.instance = None);
    assert_ne!(component(&system.learn()).doubts, [""; 0]);
}

#[test]
fn requests_at_one_instant_give_no_wrong_size_and_bunches_raise_a_doubt() {
    let (mut system, mut servers) = (System::new(), Servers::new(4));
    for arrival in system.arrivals(2 * REQUESTS, 12.0) {
        let bunch = if system.rng.random_bool(0.15) { 12 } else { 1 };
        for _ in 0..bunch {
            let time = 5.0 + system.exponential(5.0);
            system.serve(arrival, servers.take(arrival, time) + time);
        }
    }
    system.recording.calls.reverse();
    let model = system.learn();
    assert_capacity(&model, "4 workers", 400.0);
    assert!(component(&model).doubts.iter().any(|it| it.contains("came in bunches")));
}

#[test]
fn one_core_is_found_though_most_of_own_time_needs_none() {
    let model = with_shared_cores(1.0, 30.0).learn();
    let greatest = model.capacity(&Question::new(front())).unwrap().greatest.unwrap();
    assert_eq!(greatest.limit.to_string(), "1 core");
    assert!((85.0..115.0).contains(&greatest.rate), "{}", greatest.rate);
    assert!(component(&model).doubts.iter().any(|it| it.contains("one core or a lock")));
}

#[test]
fn a_limit_that_stands_for_a_lock_has_a_doubt() {
    let (mut system, mut lock) = (System::new(), Servers::new(1));
    for arrival in system.arrivals(2 * REQUESTS, 16.0) {
        let time = system.exponential(10.0);
        let end = lock.take(arrival, time) + time + system.exponential(30.0);
        system.serve(arrival, end);
    }
    let model = system.learn();
    assert!(component(&model).doubts[0].contains("a lock"), "{:?}", model.components);
}

#[test]
fn the_workers_of_a_callee_without_spans_may_be_a_pool() {
    let mut system = with_workers(3, REQUESTS);
    system.recording.calls.iter_mut().for_each(|call| call.is_timed_by_caller = true);
    assert!(component(&system.learn()).doubts[0].ends_with("its callers' connection pools"));
}

#[test]
fn a_closed_loop_that_saturates_workers_shows_them() {
    let (mut system, mut users, mut servers) = (System::new(), Servers::new(12), Servers::new(4));
    for _ in 0..REQUESTS {
        users.0.sort_by(f64::total_cmp);
        let (arrival, time) = (users.0[0] + 0.1, 5.0 + system.exponential(5.0));
        users.0[0] = servers.take(arrival, time) + time;
        system.serve(arrival, users.0[0]);
    }
    assert_capacity(&system.learn(), "4 workers", 400.0);
}

#[test]
fn shared_cores_are_counted_unless_cpu_readings_refute_them() {
    assert_capacity(&with_shared_cores(2.0, 0.0).learn(), "2 cores", 200.0);

    let mut idle = with_shared_cores(2.0, 0.0);
    for start in (0..120).map(|nth| nanoseconds(100.0) * nth) {
        let mut reading =
            CpuUse::new("Front".into(), start..start + nanoseconds(100.0), nanoseconds(13.0));
        reading.cores = Some(4.0);
        idle.recording.cpu.push(reading);
    }
    let model = idle.learn();
    assert_no_limit(&model);
    assert_near(model.capacity(&Question::new(front())).unwrap().cpu.unwrap().rate, 4000.0);
}

#[test]
fn a_pool_is_found_whether_calls_wait_before_their_start_or_after_it() {
    for is_in_span in [false, true] {
        let (mut system, mut connections) = (System::new(), Servers::new(4));
        for arrival in system.arrivals(REQUESTS, 4.0) {
            let (ready, query) = (arrival + system.about(6.0), system.exponential(10.0));
            let start = connections.take(ready, query + 0.1) + 0.1;
            let after = system.exponential(8.0);
            system.serve(arrival, start + query + after);
            let seen = nanoseconds(ready)..nanoseconds(start + query);
            system.query(start, start + query).caller_time = is_in_span.then_some(seen);
        }
        let model = system.learn();
        assert_capacity(&model, "4 connections to Db", 400.0);
        assert_eq!((component(&model).workers, component(&model).cores), (None, None));
        assert_eq!(component(&model).doubts.len(), usize::from(is_in_span));
        let recorded = model.predict(&Question::new(front())).unwrap();
        assert_near(recorded.seconds - recorded.waiting_seconds, 0.024);
    }
}

#[test]
fn a_pool_is_no_limit_of_the_parallel_loop_that_fills_it() {
    let (mut system, mut connections) = (System::new(), Servers::new(4));
    for arrival in system.arrivals(REQUESTS, 30.0) {
        let ready = arrival + system.about(2.0);
        let request = system.serve(arrival, arrival).id;
        let mut end = ready;
        for _ in 0..7 {
            let time = 7.0 + system.exponential(3.0);
            let start = connections.take(ready, time + 0.1) + 0.1;
            system.query(start, start + time).parent = Some(request);
            end = end.max(start + time);
        }
        system.recording.calls[request.0 as usize].end = nanoseconds(end + 1.0);
    }
    let model = system.learn();
    assert_capacity(&model, "4 connections to Db", 4.0 / 0.0707);
    let mut question = Question::new(front());
    question.settings = vec!["connections(Front, Db)=32".parse().unwrap()];
    let alone = model.simulation(&question).unwrap().run(Traffic::Users(1)).unwrap();
    assert!(alone.times.unwrap().mean.seconds < 0.021);
}

#[test]
fn a_machine_that_slows_and_pauses_is_no_limit() {
    let mut system = System::new();
    for arrival in system.arrivals(2 * REQUESTS, 4.0) {
        let slowness = if arrival % 1000.0 < 300.0 { 2.5 } else { 1.0 };
        let mut end = arrival + slowness * (5.0 + system.exponential(5.0));
        // What would have ended in a pause of 60 ms ends just after it.
        if end % 700.0 < 60.0 {
            end += (60.0 - end % 700.0) * 0.98 + 1.2;
        }
        system.serve(arrival, end);
    }
    let model = system.learn();
    assert_no_limit(&model);
    assert!(component(&model).seen_at_once.unwrap() >= 8);
    assert!(component(&model).doubts[0].starts_with("it was slower when it had many"));
}

#[test]
fn users_in_lockstep_are_no_limit_but_may_hide_one() {
    let mut system = System::new();
    for round in 0..200 {
        let start = 31.0 * f64::from(round) + system.exponential(0.1);
        for user in (0..8).map(f64::from) {
            let end = start + 30.3 + 0.05 * user + system.exponential(0.002);
            system
                .serve(start + 0.05 * user + system.recording.calls.len() as f64 % 3.0 * 0.01, end);
        }
    }
    assert_no_limit(&system.learn());

    let (mut system, mut users) = (System::new(), Servers::new(8));
    for _ in 0..REQUESTS {
        let time = system.exponential(10.0);
        let start = users.take(0.0, time + 0.01);
        system.serve(start, start + time);
    }
    let model = system.learn();
    assert_no_limit(&model);
    assert!(component(&model).doubts[0].starts_with("it nearly always had about 8 executions"));
}

#[test]
fn no_limit_is_claimed_from_a_sample() {
    let mut system = with_workers(1, REQUESTS);
    system.recording.sample_rate = Some(0.5);
    let model = system.learn();
    assert_no_limit(&model);
    assert!(component(&model).doubts[0].starts_with("its calls were sampled"));
}
