//! Compares the scheduler with the closed forms of queueing theory.

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_pcg::Pcg64;

use super::*;

const REQUESTS: usize = 200_000;
const FIRST: Place = Place { station: 0, execution: 0 };
const SECOND: Place = Place { station: 1, execution: 0 };

fn station(size: u32) -> Station {
    Station { size: size.into(), replicas: 1, balancing: Balancing::Random, crowd: size }
}

fn hold(seconds: f64) -> Vec<Task> {
    vec![Task::Acquire(FIRST), Task::Delay(seconds), Task::Release(FIRST)]
}

fn compute(seconds: f64) -> Vec<Task> {
    vec![Task::Compute { at: FIRST, seconds, cores: 1.0 }]
}

/// The quantile function of the exponential distribution with mean 1.
fn exponential(share: f64) -> f64 {
    -libm::log(1.0 - share)
}

fn run(station: Station, traffic: Traffic, request: impl Fn(f64) -> Vec<Task>) -> Measurements {
    let shares = (0..REQUESTS).map(|nth| (nth as f64 + 0.5) / REQUESTS as f64);
    let mut requests: Vec<Vec<Task>> = shares.map(request).collect();
    requests.shuffle(&mut Pcg64::seed_from_u64(1));
    let requests: Vec<&[Task]> = requests.iter().map(Vec::as_slice).collect();
    simulate(&[station], &requests, 0..REQUESTS, traffic, 2).unwrap()
}

fn mean(measurements: &Measurements) -> f64 {
    measurements.seconds.iter().sum::<f64>() / measurements.seconds.len() as f64
}

#[track_caller]
fn assert_near(actual: f64, expected: f64) {
    assert!((actual / expected - 1.0).abs() < 0.03, "{actual} is not {expected}");
}

/// The mean response time of M/M/c with a mean service time of 1, by Erlang's C formula.
fn erlang(servers: u32, rate: f64) -> f64 {
    let blocking = (1..=servers).fold(1.0, |b, n| rate * b / (f64::from(n) + rate * b));
    let waits = blocking / (1.0 - rate / f64::from(servers) * (1.0 - blocking));
    1.0 + waits / (f64::from(servers) - rate)
}

#[test]
fn one_worker_is_m_m_1() {
    let mut measured = run(station(1), Traffic::Rate(0.7), |share| hold(exponential(share)));
    assert_near(mean(&measured), 1.0 / 0.3);
    assert_near(measured.usage[0].busy / REQUESTS as f64, 1.0);
    assert_near(measured.usage[0].waited / REQUESTS as f64, 0.7 / 0.3);
    assert_near(measured.usage[0].crowded, 0.7);
    measured.seconds.sort_by(f64::total_cmp);
    assert_near(measured.seconds[REQUESTS * 9 / 10], exponential(0.9) / 0.3);
}

#[test]
fn several_workers_are_m_m_c() {
    for (workers, rate) in [(2, 1.4), (4, 3.0), (16, 13.0)] {
        let measured = run(station(workers), Traffic::Rate(rate), |share| hold(exponential(share)));
        assert_near(mean(&measured), erlang(workers, rate));
    }
}

#[test]
fn a_constant_time_halves_the_wait_for_a_worker() {
    assert_near(mean(&run(station(1), Traffic::Rate(0.7), |_| hold(1.0))), 1.0 + 0.35 / 0.3);
}

#[test]
fn shared_cores_give_the_same_mean_for_any_distribution() {
    for (cores, rate) in [(1, 0.7), (4, 3.0)] {
        for time in [exponential, |_| 1.0, |share| 2.0 * share] {
            let measured = run(station(cores), Traffic::Rate(rate), |share| compute(time(share)));
            assert_near(mean(&measured), erlang(cores, rate));
            assert_near(1.0 + measured.usage[0].waited / REQUESTS as f64, erlang(cores, rate));
        }
    }
}

#[test]
fn replicas_have_queues_of_their_own() {
    let three = Station { replicas: 3, ..station(1) };
    let measured = run(three, Traffic::Rate(1.8), |share| hold(exponential(share)));
    assert_near(mean(&measured), erlang(1, 0.6));
}

#[test]
fn replicas_that_take_turns_get_erlang_arrivals() {
    let two = Station { replicas: 2, balancing: Balancing::RoundRobin, ..station(1) };
    let measured = run(two, Traffic::Rate(1.2), |share| hold(exponential(share)));
    // In E2/M/1, an arrival waits with the chance `p` that solves `p = (1.2 / (2.2 - p))^2`.
    let waits = (0..100).fold(0.0_f64, |chance, _| (1.2 / (2.2 - chance)).powi(2));
    assert_near(mean(&measured), 1.0 / (1.0 - waits));
}

#[test]
fn a_closed_loop_obeys_littles_law() {
    let measured = run(station(4), Traffic::Users(10), |share| hold(exponential(share)));
    assert_near(mean(&measured), 10.0 / 4.0);
}

#[test]
fn branches_wait_for_their_turn_and_detached_tasks_take_workers() {
    let seconds = |workers, tasks: &[Task]| {
        simulate(&[station(workers)], &[tasks], 0..1, Traffic::Users(1), 1).unwrap().seconds[0]
    };
    let parallel = |at_most| Task::Parallel { at_most, branches: vec![hold(2.0); 3] };
    assert_eq!(seconds(9, &[parallel(9)]), 2.0);
    assert_eq!(seconds(9, &[parallel(2)]), 4.0);
    assert_eq!(seconds(1, &[parallel(9)]), 6.0);
    let detached = [vec![Task::Detached(hold(5.0)), Task::Delay(1.0)], hold(1.0)].concat();
    assert_eq!([seconds(2, &detached), seconds(1, &detached)], [2.0, 6.0]);
}

#[test]
fn a_deadlock_is_noticed() {
    let nested = |outer, inner| {
        use Task::{Acquire, Delay, Release};
        [Acquire(outer), Delay(1.0), Acquire(inner), Release(inner), Release(outer)]
    };
    let requests = [&nested(FIRST, SECOND)[..], &nested(SECOND, FIRST)];
    assert!(simulate(&[station(1); 2], &requests, 0..2, Traffic::Users(1), 1).is_ok());
    assert!(simulate(&[station(1); 2], &requests, 0..2, Traffic::Users(2), 1).is_err());
}
