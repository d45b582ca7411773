//! Genetic programming alone finds the dependencies of the file-sharing study by Krogmann,
//! Kuperberg and Reussner, from as few rows as they had.

use seffer_gp::{self as gp, Settings, Stop};
use seffer_model::Rule;
use seffer_proto::Scalar;

use crate::tables::Draw::{OneOf, Size, Whole};
use crate::tables::{Rows, text};

const SEEDS: std::ops::Range<u64> = 0..6;
const STORED: &str = "if size > 200000 then size else 0";
const HASHED: &str = "if type == \"TEXT\" then compressed else size";

fn unseeded(seed: u64) -> Settings {
    let mut settings = Settings::for_models(seed);
    settings.seeding = false;
    settings.evaluations = 24_000;
    settings
}

/// Files whose sizes step by 37,001 bytes, which leaves 200000 the simplest number in its gap.
fn files(seed: u64, count: usize) -> Rows {
    let sizes = (0..count).map(|at| (at % 11 * 37_001 + 9000 + at * 7) as f64);
    let types = (0..count).map(|at| Scalar::Category(["TEXT", "ZIP"][at % 2].into()));
    Rows::new(seed, count, &[])
        .with_column("size", sizes.map(Scalar::Number))
        .with_column("type", types)
        .with_drawn("compressed", Whole(1000, 150_000))
}

/// The text of a formula, and of its mirror image if it chooses between the two types.
fn is_spelling_of(found: &str, formula: &str) -> bool {
    found == formula || formula == HASHED && found == "if type == \"ZIP\" then size else compressed"
}

#[test]
fn the_number_of_compressions() {
    let draws =
        [("n", Whole(10, 20)), ("count_compressed", Whole(0, 10)), ("bytes", Size(1e3, 5e6))];
    for seed in SEEDS {
        let fit = Rows::new(seed, 19, &draws).fit("n - count_compressed", &unseeded(seed));
        assert_eq!((&*text(&fit), fit.stop), ("n - count_compressed", Stop::ExactFit));
    }
}

#[test]
fn guards_and_choices_from_eleven_files() {
    for formula in ["size > 200000", STORED, HASHED] {
        for seed in SEEDS {
            let fit = files(seed, 11).fit(formula, &unseeded(seed));
            assert!(is_spelling_of(&text(&fit), formula), "{formula}, seed {seed}: {}", text(&fit));
            assert_eq!(fit.stop, Stop::ExactFit);
        }
    }
}

#[test]
fn choices_with_one_row_in_eleven_disturbed() {
    for (formula, count) in [(STORED, 11), (STORED, 66), (HASHED, 11), (HASHED, 66)] {
        for seed in SEEDS {
            let rows = files(seed, count);
            let mut target = rows.truth(formula);
            for round in 0..count / 11 {
                let large_file = 6 + (round + 2) % 5;
                target[11 * round + large_file] = Scalar::Number(0.0);
            }
            let fit = gp::fit(&rows.table(&target), &unseeded(seed));
            assert!(is_spelling_of(&text(&fit), formula), "{formula}, seed {seed}: {}", text(&fit));
            assert!(matches!(fit.formula.rule, Rule::Mostly { .. }), "{:?}", fit.formula.rule);
            assert_eq!(fit.formula.evidence.explained, 10.0 / 11.0);
        }
    }
}

#[test]
fn without_seeding_or_budget_nothing_is_found() {
    let mut settings = unseeded(0);
    settings.evaluations = 0;
    let fit = files(0, 11).fit(STORED, &settings);
    assert_eq!((&*text(&fit), fit.stop), ("random", Stop::OutOfBudget));
}

#[test]
fn the_number_of_threads_changes_nothing() {
    let draws = [("a", Whole(1, 90)), ("b", Whole(1, 90)), ("mode", OneOf(&["R", "W"]))];
    let rows = Rows::new(1, 200, &draws);
    let fit_on = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| rows.fit("sqrt(a * b + 7) + a % 7 * ln(b)", &unseeded(3)))
    };
    let alone = fit_on(1);
    assert!(matches!(alone.formula.rule, Rule::Noisy { .. }));
    assert_eq!(alone, fit_on(3));
}
