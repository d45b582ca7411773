use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

use super::*;

/// Draws a time in milliseconds, with a median near 2.
type Noise = fn(&mut Pcg64) -> f64;

fn lognormal(rng: &mut Pcg64, sigma: f64) -> f64 {
    let normal = (0..12).map(|_| rng.random::<f64>()).sum::<f64>() - 6.0;
    2.0 * libm::exp(sigma * normal)
}

const NOISES: [(&str, Noise); 6] = [
    ("narrow", |rng| rng.random_range(1.9..2.1)),
    ("exponential", |rng| -3.0 * libm::log(1.0 - rng.random::<f64>())),
    ("lognormal", |rng| lognormal(rng, 1.0)),
    ("Pareto 1", |rng| 1.0 / (1.0 - rng.random::<f64>())),
    ("Pareto 2", |rng| 1.4 / (1.0 - rng.random::<f64>()).sqrt()),
    ("two modes", |rng| lognormal(rng, 0.1) * if rng.random_bool(0.15) { 20.0 } else { 1.0 }),
];

fn series(
    seed: u64,
    length: usize,
    mut time: impl FnMut(usize, &mut Pcg64) -> f64,
) -> Vec<OwnTime> {
    let mut rng = Pcg64::seed_from_u64(seed);
    let times: Vec<f64> = (0..length).map(|nth| time(nth, &mut rng) / 1e3).collect();
    let usual = median(times.iter().copied());
    let time =
        |(index, seconds)| OwnTime { index, execution: index as u32, weight: 1.0, seconds, usual };
    times.into_iter().enumerate().map(time).collect()
}

fn rows(found: Vec<OwnTime>) -> Vec<usize> {
    found.iter().map(|time| time.index).collect()
}

#[test]
fn noise_is_hardly_ever_a_warm_up_or_a_stall() {
    for (name, noise) in NOISES {
        for length in [40, 100, 600] {
            let alarms = |find: fn(&[OwnTime]) -> Vec<OwnTime>| {
                let found = |&seed: &u64| find(&series(seed, length, |_, rng| noise(rng))).len();
                (0..500).filter(|seed| found(seed) > 0).count()
            };
            let alarms = [alarms(warm_up::find), alarms(stalls::find)];
            assert!(alarms.iter().all(|&alarms| alarms <= 4), "{name}, {length}: {alarms:?}");
        }
    }
}

#[test]
fn a_warm_up_is_found_under_noise_with_its_length() {
    for (cold, factor) in [(1, 30.0), (5, 8.0), (60, 5.0)] {
        let is_found = |&seed: &u64| {
            let time =
                |nth, rng: &mut _| lognormal(rng, 0.25) * if nth < cold { factor } else { 1.0 };
            warm_up::find(&series(seed, 300, time)).len().abs_diff(cold) <= cold / 5
        };
        assert!((0..100).filter(is_found).count() >= 95, "{cold}");
    }
}

#[test]
fn stalls_are_found_under_noise() {
    let is_found = |&seed: &u64| {
        let pause =
            |nth, rng: &mut Pcg64| f64::from(nth % 100 == 70) * rng.random_range(50.0..200.0);
        let times = series(seed, 300, |nth, rng| lognormal(rng, 0.4) + pause(nth, rng));
        rows(stalls::find(&times)) == [70, 170, 270]
    };
    assert!((0..100).filter(is_found).count() >= 95);
}

#[test]
fn an_early_stall_a_drift_and_a_slow_half_are_no_warm_up() {
    let shapes: [fn(usize) -> f64; 3] = [
        |nth| if nth == 3 { 500.0 } else { 1.0 },
        |nth| 1.5 - nth as f64 / 600.0,
        |nth| if nth < 130 { 5.0 } else { 1.0 },
    ];
    for shape in shapes {
        assert!(
            warm_up::find(&series(1, 300, |nth, rng| shape(nth) * lognormal(rng, 0.05))).is_empty()
        );
    }
}

#[test]
fn a_slow_iteration_in_every_execution_is_no_stall() {
    let mut iterations =
        series(1, 3000, |nth, rng| lognormal(rng, 0.1) + f64::from(nth % 100 == 0) * 50.0);
    assert_eq!(stalls::find(&iterations).len(), 30);
    for iteration in &mut iterations {
        iteration.execution /= 100;
    }
    assert!(stalls::find(&iterations).is_empty());
}
