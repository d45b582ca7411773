//! The number of threads never changes a result.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use seffer_gp::Settings;

use crate::tables::Draw::Whole;
use crate::tables::Rows;

fn formula(depth: usize, rng: &mut Pcg64Mcg) -> String {
    if depth == 0 {
        return ["a", "b", "c", "7"].choose(rng).unwrap().to_string();
    }
    let (x, y) = (formula(depth - 1, rng), formula(depth - 1, rng));
    match rng.random_range(0..5) {
        0 => format!("({x} + {y})"),
        1 => format!("({x} * ln(1 + {y}))"),
        2 => format!("({x} % (1 + {y}))"),
        3 => format!("min({x}, {y})"),
        _ => format!("(if c > 40 then {x} else {y})"),
    }
}

#[test]
fn one_and_two_threads_agree_on_random_formulas() {
    let pools = [1, 2].map(|n| rayon::ThreadPoolBuilder::new().num_threads(n).build().unwrap());
    for seed in 0..6 {
        let rows = Rows::new(seed, 100, &["a", "b", "c"].map(|name| (name, Whole(1, 90))));
        let formula = formula(3, &mut Pcg64Mcg::seed_from_u64(seed));
        let mut settings = Settings::quick(seed);
        (settings.evaluations, settings.seeding) = (6000, seed % 2 == 0);
        let [one, two] =
            pools.each_ref().map(|pool| pool.install(|| rows.fit(&formula, &settings)));
        assert_eq!(one, two, "{formula}");
    }
}
