//! Dependencies without noise come out exactly, as a person would write them.

use seffer_gp::{self as gp, Settings, Stop};
use seffer_model::Rule;
use seffer_proto::Scalar;

use crate::tables::Draw::{Flag, OneOf, Size, Whole};
use crate::tables::{Rows, text};

fn requests(seed: u64, count: usize, bystanders: usize) -> Rows {
    let draws = [
        ("n", Whole(0, 120)),
        ("limit", Whole(0, 20)),
        ("a", Whole(0, 60)),
        ("b", Whole(0, 50)),
        ("size", Size(1e3, 1e6)),
        ("found", Flag),
        ("kind", OneOf(&["TEXT", "IMAGE", "ZIP"])),
    ];
    Rows::new(seed, count, &draws).with_bystanders(bystanders)
}

/// Describes each table on which `check` rejects what was found.
fn failures(
    formulas: &[&str],
    settings: &Settings,
    check: impl Fn(&Rows, &str, &Rule) -> bool,
) -> Vec<String> {
    let mut failures = Vec::new();
    for formula in formulas {
        for (seed, count, bystanders) in [(1, 600, 0), (2, 1000, 10), (3, 3000, 70)] {
            let rows = requests(seed, count, bystanders);
            let fit = rows.fit(formula, settings);
            if fit.stop != Stop::ExactFit || !check(&rows, formula, &fit.formula.rule) {
                failures.push(format!("{formula} on {count} rows gave {}", text(&fit)));
            }
        }
    }
    failures
}

fn extrapolates(rows: &Rows, formula: &str, rule: &Rule) -> bool {
    let beyond = rows.beyond();
    matches!(rule, Rule::Exact(expr) if beyond.evaluate(expr) == beyond.truth(formula))
}

#[test]
fn quick_searches_give_these_formulas_word_for_word() {
    let formulas = [
        "7",
        "true",
        "size",
        "kind",
        "not found",
        "2 * n + 1",
        "a - b",
        "100 - a",
        "3 * n + 17 * a - 5 * b + 100",
        "n * a",
        "ceil(n / 25)",
        "4 * ceil(size / 3)",
        "size % 512",
        "min(n, 4)",
        "min(floor(limit / 2), 6)",
        "hinge(a - b)",
        "kind == \"TEXT\"",
        "size > 200000",
        "a > b",
        "a == b",
        "limit == 3",
        "if size > 200000 then size else 0",
        "if kind == \"TEXT\" then n else size",
        "if found then \"HIT\" else \"MISS\"",
    ];
    let verbatim =
        |_: &Rows, formula: &str, rule: &Rule| *rule == Rule::Exact(formula.parse().unwrap());
    assert_eq!(failures(&formulas, &Settings::quick(1), verbatim), [""; 0]);
}

#[test]
fn quick_searches_give_formulas_that_hold_for_larger_inputs() {
    let formulas = [
        "n * (n - 1) / 2",
        "ceil(a / 8) + 1",
        "min(a, b)",
        "max(4, min(2 * a, 64))",
        "min(limit, hinge(n - a))",
        "n > 30 and not found",
        "kind == \"ZIP\" or n <= 10",
        "n > 20 and a > 10 and found",
        "n > 60 and a <= 30 or kind == \"TEXT\"",
        "(found or a > b) and limit > 5",
        "a * b > 1000",
        "if found then min(limit, 3) + 1 else 1",
        "if n > 50 and not found then ceil(a / 8) else 2 * b",
        "if n <= 20 then 1 else if n <= 80 then 2 else 5",
        "if kind == \"TEXT\" then 1 else if kind == \"ZIP\" then 2 * n + 1 else ceil(n / 10)",
        "if found then min(floor(limit / 3), 3) + 1 else 1",
        "ceil((size + 45) / 100)",
        "if a > 40 then kind else \"NONE\"",
    ];
    assert_eq!(failures(&formulas, &Settings::quick(1), extrapolates), [""; 0]);
}

#[test]
fn deep_searches_recover_polynomials_under_rounding_and_choices() {
    let formulas = [
        "ceil(n * a * a / 100) + 8 * n",
        "ceil((3 * n + a + b + 98) / 70)",
        "ceil(2 * n * n / 25)",
        "if found then n else ceil(limit * n / 7) * limit",
        "(if kind == \"ZIP\" then (limit + 7) * a else 9 * b) * n",
        "max(if found then limit + 84 else n, 3 * limit + a)",
        "(n + 81) * n * a + ceil(b / 12)",
    ];
    assert_eq!(failures(&formulas, &Settings::for_models(1), extrapolates), [""; 0]);
}

#[test]
fn deep_searches_recover_back_offs_digits_hashes_and_weighted_guards() {
    let rows =
        Rows::new(1, 400, &[("k", Whole(0, 9)), ("t", Whole(1, 20_000)), ("b", Whole(1, 90))]);
    for formula in [
        "b * 3^k",
        "min(100 * 2^k, 30000)",
        "2^ceil(log2(t))",
        "floor(t / 60) % 60",
        "(7 * t + 3) % 31",
        "b + 4 * k > 70",
    ] {
        let fit = rows.fit(formula, &Settings::for_models(1));
        assert!(extrapolates(&rows, formula, &fit.formula.rule), "{formula} gave {}", text(&fit));
    }
}

#[test]
fn roundings_compose_with_products_sums_logarithms_and_periods() {
    let draws =
        [("w", Whole(1, 2000)), ("h", Whole(1, 1200)), ("n", Whole(1, 200)), ("k", Whole(1, 9))];
    let rows = Rows::new(1, 300, &draws);
    for formula in [
        "3 * ceil(w / 37) * ceil(h / 100) + 2",
        "ceil(w / k) * ceil(h / k)",
        "2 * ceil(w / 50) + 3 * floor(h / 7) + n",
        "ceil((w + 2 * h) / 16) * k + n",
        "ceil(n / 20) * ceil(log2(w))",
        "floor(log2(w * h) / log2(10)) + 1",
        "if w % 24 > 8 and w % 24 <= 17 then 5 else 1",
        "if n % 7 == 3 then 2 * w else h",
        "min(n, 250 - n) + 300",
        "(if k > 4 then w else 3 * n) + min(h, 700) + (if n > 150 then 0 else k)",
    ] {
        let fit = rows.fit(formula, &Settings::for_models(1));
        assert!(extrapolates(&rows, formula, &fit.formula.rule), "{formula} gave {}", text(&fit));
    }
}

#[test]
fn a_short_law_beats_a_polynomial_under_rounding() {
    for (formula, largest) in [
        ("ceil(log2(n))", 70),
        ("floor(sqrt(n))", 40),
        ("ceil(log2(n + 1))", 30),
        ("ceil(log2(n) / log2(7))", 300),
        ("min(ceil(n / 10), 3)", 50),
    ] {
        let rows = Rows::new(1, 300, &[("n", Whole(1, largest))]);
        let fit = rows.fit(formula, &Settings::for_models(1));
        assert!(extrapolates(&rows, formula, &fit.formula.rule), "{formula} gave {}", text(&fit));
    }
}

#[test]
fn a_min_that_only_lets_zero_through_is_a_guard() {
    let bytes = (0..200).map(|row| Scalar::Number(f64::from(row % 5 * (500 + row))));
    let rows = Rows::new(1, 200, &[("n", Whole(0, 9))]).with_column("bytes", bytes);
    for settings in [Settings::quick(1), Settings::for_models(1)] {
        assert_eq!(
            text(&rows.fit("if bytes > 0 then n else 0", &settings)),
            "if bytes > 0 then n else 0"
        );
    }
}

#[test]
fn each_of_many_categories_may_have_its_own_value() {
    let cells = |of: fn(u32) -> Scalar| (0..300).map(move |row| of(row % 40));
    let rows = Rows::new(1, 300, &[("n", Whole(0, 99))])
        .with_column("region", cells(|nth| Scalar::Category(format!("R{nth}").into())));
    let target: Vec<_> = cells(|nth| Scalar::Number(f64::from(nth * nth * 37 % 1009))).collect();
    let fit = gp::fit(&rows.table(&target), &Settings::for_models(1));
    assert_eq!(fit.stop, Stop::ExactFit, "{}", text(&fit));
}

#[test]
fn a_cap_near_the_end_of_the_range_is_no_staircase() {
    let fit = Rows::new(1, 200, &[("n", Whole(0, 7))]).fit("min(n, 6)", &Settings::for_models(1));
    assert_eq!(text(&fit), "min(n, 6)");
}
