use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::information::{log2_gamma, sequence_bits};
use super::*;
use crate::simd::levels;

/// Targets of few or many different values, each with values that hit some share of its rows.
fn for_random_targets(check: impl Fn(&Target, &[f64])) {
    let rng = &mut Pcg64Mcg::seed_from_u64(1);
    for case in 0..300 {
        let (rows, spread) = (rng.random_range(2..700), [3, 40, 100_000][case % 3]);
        let (unit, share) = ([1.0, 0.37][case % 2], f64::from(rng.random_range(0..=10)) / 10.0);
        let cell = |rng: &mut Pcg64Mcg| f64::from(rng.random_range(-1..spread)) * unit;
        let wanted: Vec<_> = (0..rows).map(|_| cell(rng)).collect();
        let values: Vec<_> =
            wanted.iter().map(|x| if rng.random_bool(share) { *x } else { cell(rng) }).collect();
        let mut target = Target::new(Kind::Number, wanted, &(0..rows).collect::<Vec<_>>(), false);
        target.independence = if case % 5 == 0 { 0.3 } else { 1.0 };
        check(&target, &values);
    }
}

#[test]
fn scatter_is_the_same_at_every_width_and_close_to_a_plain_sum() {
    for_random_targets(|target, values| {
        let plain: f64 = (0..values.len()).map(|row| target.residual(row, values[row]).abs()).sum();
        let deviation = target.deviation(Arch::Scalar, values);
        assert!((deviation - plain).abs() <= 1e-12 * plain);
        for arch in levels() {
            assert_eq!(target.deviation(arch, values), deviation, "{arch:?}");
        }
    });
}

#[test]
fn missed_values_cost_what_a_count_of_every_value_gives() {
    for_random_targets(|target, values| {
        let mut tally = vec![[0.0f64; 2]; target.literals.len()];
        for (row, value) in values.iter().enumerate() {
            tally[target.classes[row]][usize::from(target.is_hit(row, *value))] += 1.0;
        }
        let hits: f64 = tally.iter().map(|[_, hit]| hit).sum();
        let [mut novel, mut again, mut firsts, mut repeats, mut orders] = [0.0; 5];
        for ([missed, hit], literal) in tally.iter().zip(&target.literals).filter(|c| c.0[0] > 0.0)
        {
            let copies = (missed - 1.0) * target.independence;
            novel += 1.0;
            again += copies;
            firsts += literal.min(1.0 + (hits / hit).log2());
            repeats += copies * literal;
            orders += log2_gamma(copies + 1.0);
        }
        let references = log2_gamma(again + novel) - log2_gamma(novel) - orders;
        let wanted = firsts + f64::min(repeats, sequence_bits(novel - 1.0, again) + references);
        let (mut code, misses) = (ExceptionCode::new(target), target.misses(values));
        assert_eq!(misses, values.len() - hits as usize);
        for _ in 0..2 {
            let found = code.bits(target, values, misses);
            assert!(misses == 0 || (found - wanted).abs() < 1e-8, "{found} for {wanted}");
        }
    });
}
