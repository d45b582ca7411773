use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use seffer_proto::{Scalar, Variable};

use super::syntax::OPERATORS;
use super::*;

fn value(text: &str) -> Scalar {
    let scope = |variable: &Variable| match variable.to_string().as_str() {
        "x" => Scalar::Number(7.0),
        "kind" => Scalar::Category("TEXT".into()),
        _ => Scalar::Unset,
    };
    text.parse::<Expr>().unwrap().evaluate(&scope)
}

#[test]
fn operators_bind_as_documented() {
    for (text, number) in [
        ("1 + 2 * 3", 7.0),
        ("-2^2", -4.0),
        ("2^3^2", 512.0),
        ("10 - 4 - 3", 3.0),
        ("-x % 3", 2.0),
        ("x % -3", -2.0),
        ("min(x, 9, 4) + hinge(3 - x)", 4.0),
        ("if x > 7 then 1 else 2 + 3", 5.0),
        ("if not x < 3 and kind == \"TEXT\" then 1e2 else .5", 100.0),
        ("if 1 > 2 and 1 > 2 or true then 1 else 0", 1.0),
    ] {
        assert_eq!(value(text), Scalar::Number(number), "{text}");
    }
}

#[test]
fn integers_of_64_bits_are_exact() {
    for (text, result) in [
        ("1800000000000000003 - 1800000000000000001", "2"),
        ("1800000000000000000 + x", "1800000000000000007"),
        ("9007199254740992 + 1", "9007199254740993"),
        ("18446744073709551615 > 18446744073709551614", "true"),
        ("-9223372036854775807 == -9223372036854775808", "false"),
        ("max(-9223372036854775807, -9223372036854775806)", "-9223372036854775806"),
        ("abs(-1800000000000000001) % 16", "1"),
        ("1800000000000000001 % -16", "-15"),
        ("1800000000000000256", "1800000000000000256"),
        ("1800000000000000001 * 1", "1.8e18"),
    ] {
        assert_eq!(Expr::from(value(text)).to_string(), result, "{text}");
    }
}

#[test]
fn unset_counts_as_the_default() {
    assert!(value("a.b == 0 and a.b == \"\" and not a.b and a.b + 1 == 1").is_true());
}

#[test]
fn text_prints_back_unchanged() {
    for text in [
        "sum(len(files[].data)) - count(files[].type == \"A \\\"b\\\"\")",
        "min(ages[]) + min(max(ages[] where ages[] < limit), 3) * count_distinct(a[].b)",
        "any(if a[] then b else c where not d[]) or all(first(a[].b[]) == last(c[]))",
        "sum(where[] where where[] > where) + any + all * first - last / count_distinct",
        "`chunk count` * `min` + `a``b` + query.reply.if",
        "(if has(a) then 1 else 2) * encoded_size()",
        "(-2)^x - (a - b) / -c",
        "not (a > 1) or count > 1e-7",
    ] {
        assert_eq!(text.parse::<Expr>().unwrap().to_string(), text);
    }
}

#[test]
fn errors_name_the_place_and_the_cause() {
    let error = |text: &str| text.parse::<Expr>().unwrap_err().to_string();
    assert_eq!(error("1 +"), "expected a value, found the end at character 4 of the formula");
    assert_eq!(error("2 * cos(x)"), "unknown function `cos` at character 5 of the formula");
    assert!(error("sum(a[] where)").starts_with("expected a value, found ')'"));
    assert!(error("max(a[] where b[], 3)").starts_with("expected `)`, found ','"));
    assert!(error("sum(a[], b[])").starts_with("expected `)`, found ','"));
    assert!(error(&"max(".repeat(100_000)).contains("nesting"));
    assert!(error("1e999").contains("finite"));
    assert!(error(&"(".repeat(100_000)).contains("nesting"));
    assert!(error(&"1 + ".repeat(100_000)).contains("nesting"));
}

#[test]
fn an_aggregate_runs_over_the_innermost_list_of_its_own_variables() {
    for (text, list) in [
        ("sum(rate * len(orders[].id) * orders[].items[].price)", "orders[].items"),
        ("sum(1 where days[] > 30)", "days"),
        ("sum(days[] / sum(orders[].items[].price))", "days"),
        ("max(sum(orders[].items[].price))", "orders"),
    ] {
        let expr: Expr = text.parse().unwrap();
        assert_eq!(Path::from(expr.as_aggregate().unwrap().list().unwrap()).to_string(), list);
    }
}

#[test]
fn aggregates_are_typed() {
    let lookup = |variable: &Variable| match &**variable.path.leaf().unwrap() {
        "gift" => Ok(ValueType::Flag),
        "kind" => Ok(ValueType::Category),
        _ => Ok(ValueType::Number),
    };
    let infer = |text: &str| ValueType::infer(&text.parse().unwrap(), &lookup);
    for (text, wanted) in [
        ("max(n[] where gift[]) + count(gift[]) + count_distinct(kind[])", ValueType::Number),
        ("any(gift[]) and all(n[] > limit) or last(gift[])", ValueType::Flag),
        ("first(kind[] where n[] == min(n[]))", ValueType::Category),
    ] {
        assert_eq!(infer(text), Ok(wanted), "{text}");
    }
    for (text, error) in [
        ("min(kind[])", "`kind[]` is a category, where a number is needed"),
        ("any(n[])", "`n[]` is a number, where true or false is needed"),
        ("sum(n[] where kind[])", "`kind[]` is a category, where true or false is needed"),
        ("max(n)", "or give two numbers, as in `max(n, 10)`"),
        ("sum(max(n[]))", "`sum(max(n[]))` runs over no list"),
        (&format!("{}n[]{}", "sum(".repeat(90), ")".repeat(90)), "runs over no list"),
    ] {
        assert!(infer(text).unwrap_err().contains(error), "{text}");
    }
}

#[test]
fn exp_and_logarithms_are_within_one_unit_in_the_last_place() {
    use rand::{RngExt, SeedableRng};
    let mut rng = rand_pcg::Pcg64Mcg::seed_from_u64(1);
    let edges = [0.0, 5e-324, f64::MIN_POSITIVE, 709.78, 709.79, 745.1, 745.2, f64::MAX];
    let mut inputs = [&edges[..], &[f64::INFINITY, f64::NAN]].concat();
    for _ in 0..50_000 {
        inputs.extend([0.0..2.0, 0.999..1.001, 0.0..750.0].map(|range| rng.random_range(range)));
        inputs.extend([0, 12].map(|shift| f64::from_bits(rng.random::<u64>() >> shift)));
    }
    for x in inputs.into_iter().flat_map(|x| [x, -x]) {
        let references = [libm::exp(x), libm::log(x), libm::log2(x)];
        for (op, wanted) in [Unary::Exp, Unary::Ln, Unary::Log2].into_iter().zip(references) {
            let found = op.apply(x);
            let close = found.to_bits().abs_diff(wanted.to_bits()) <= u64::from(wanted.is_finite());
            assert!(close || found.is_nan() && wanted.is_nan(), "{op:?}({x:e}) = {found:e}");
        }
    }
}

#[test]
fn whole_results_are_exact() {
    assert_eq!([Unary::Exp.apply(0.0), Unary::Ln.apply(1.0)], [1.0, 0.0]);
    for exponent in -1074..1024 {
        assert_eq!(Unary::Log2.apply(libm::scalbn(1.0, exponent)), f64::from(exponent));
    }
    for (base, exponent) in (-20..=20i64).flat_map(|base| (0..12).map(move |n| (base, n))) {
        assert_eq!(Binary::Pow.apply(base as f64, f64::from(exponent)), base.pow(exponent) as f64);
    }
}

fn expressions() -> impl Strategy<Value = Expr> {
    let leaf = prop_oneof![
        (-1e20..1e20).prop_map(Expr::Number),
        (-1e-4..1e-4).prop_map(Expr::Number),
        any::<bool>().prop_map(Expr::Bool),
        ".{0,4}".prop_map(|name: String| Expr::Category(name.into())),
        "if|ln|len|where|any|max|.{1,4}".prop_map(|name: String| Expr::named(name)),
    ];
    leaf.prop_recursive(5, 40, 3, |inner| {
        let unary = Unary::ALL.into_iter();
        let binary = OPERATORS.map(|(_, op, _)| op).into_iter().chain([Binary::Min, Binary::Max]);
        prop_oneof![
            (prop::sample::select(unary.collect::<Vec<_>>()), inner.clone()).prop_map(|(op, a)| {
                match (op, a) {
                    (Unary::Neg, Expr::Number(number)) => Expr::Number(-number),
                    (op, a) => Expr::unary(op, a),
                }
            }),
            (prop::sample::select(binary.collect::<Vec<_>>()), inner.clone(), inner.clone())
                .prop_map(|(op, a, b)| Expr::binary(op, a, b)),
            (
                prop::sample::select(&Aggregation::ALL),
                inner.clone(),
                prop::option::of(inner.clone())
            )
                .prop_map(|(op, term, filter)| Expr::aggregate(op, term, filter)),
            (inner.clone(), inner.clone(), inner).prop_map(|(c, a, b)| Expr::if_then_else(c, a, b)),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..Default::default() })]

    #[test]
    fn printing_and_parsing_round_trip(expr in expressions()) {
        prop_assert_eq!(expr.to_string().parse::<Expr>(), Ok(expr));
    }

    #[test]
    fn any_text_parses_or_is_refused(text in "[-+*(),.`\"\\[\\]a-fé0-9 <=]{0,12}") {
        if let Ok(expr) = text.parse::<Expr>() {
            prop_assert!(expr.to_string().parse::<Expr>().is_ok());
        }
    }
}
