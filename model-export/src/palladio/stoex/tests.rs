use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use seffer_model::{Binary, Expr, Unary};
use seffer_proto::{Scalar, Variable};

use super::evaluator::{Environment, Stoex, Value};
use super::*;

/// The values of the count `n`, the 32-bit integer `i`, the double `x`, `flag` and `kind`.
#[derive(Clone, Debug)]
struct Inputs(i32, i32, f64, bool, &'static str);

impl Environment for Inputs {
    fn read(&self, variable: &str) -> Value {
        match variable {
            "n.NUMBER_OF_ELEMENTS" => Value::Int(self.0),
            "i.VALUE" => Value::Int(self.1),
            "x.VALUE" => Value::Double(self.2),
            "flag.VALUE" => Value::Bool(self.3),
            "kind.VALUE" => Value::Text(self.4.to_owned()),
            _ => panic!("{variable} is not set"),
        }
    }

    fn uniform(&self) -> f64 {
        panic!("a formula draws nothing")
    }
}

fn to_pcm(variable: &Variable) -> PcmVariable {
    let name = variable.path.to_string();
    let characterisation = match &*name {
        "n" => CharacterisationType::NumberOfElements,
        "flag" => CharacterisationType::Value(Type::Flag),
        "kind" => CharacterisationType::Value(Type::Category),
        _ => CharacterisationType::Value(Type::Number),
    };
    characterisation.of(&[&name])
}

fn term(expr: &Expr) -> Term {
    match expr {
        Expr::Variable(variable) => Term::Read(to_pcm(variable)),
        Expr::Unary(op, a) => term(a).unary(*op),
        Expr::Binary(op, a, b) => term(a).binary(*op, term(b)),
        Expr::If(condition, a, b) => term(condition).if_else(term(a), term(b)),
        constant => Term::Constant(constant.evaluate(&|_: &Variable| Scalar::Unset)),
    }
}

fn scalar(value: Value) -> Scalar {
    match value {
        Value::Bool(truth) => Scalar::Bool(truth),
        Value::Text(text) => Scalar::Category(text.into()),
        number => Scalar::Number(number.number()),
    }
}

fn in_model(expr: &Expr, inputs: &Inputs) -> Scalar {
    expr.evaluate(&|variable: &Variable| scalar(inputs.read(&to_pcm(variable).to_string())))
}

fn in_palladio(expr: &Expr, inputs: &Inputs) -> Scalar {
    scalar(Stoex::parse(&term(expr).to_stoex()).evaluate(inputs))
}

/// Whether each part has a value that a finite double holds.
fn is_finite_throughout(expr: &Expr, inputs: &Inputs) -> bool {
    let value = in_model(expr, inputs);
    value.number().is_finite()
        && !matches!(value, Scalar::Integer(_))
        && expr.children().into_iter().all(|child| is_finite_throughout(child, inputs))
}

fn inputs() -> impl Strategy<Value = Inputs> {
    let n = prop_oneof![0..5, 0..i32::MAX];
    let x = prop_oneof![select(&[0.0, 1.0, -2.5][..]), -9.0..9.0, -1e15..1e15];
    (n, prop_oneof![-4..4, any::<i32>()], x, any::<bool>(), select(&["A", "\"é\\\n😀"][..]))
        .prop_map(|(n, i, x, flag, kind)| Inputs(n, i, x, flag, kind))
}

fn conditions(numbers: BoxedStrategy<Expr>) -> impl Strategy<Value = Expr> {
    use Binary::{Equal, Greater, GreaterEqual, Less, LessEqual, NotEqual};
    let comparisons = vec![Less, LessEqual, Greater, GreaterEqual, Equal, NotEqual];
    let simple = prop_oneof![
        3 => (select(comparisons), numbers.clone(), numbers).prop_map(|(op, a, b)| Expr::binary(op, a, b)),
        1 => select(&["flag", "true", "flag != (i > 0)", "kind == \"A\""][..]).prop_map(|text| text.parse().unwrap()),
        1 => inputs().prop_map(|i| Expr::binary(Binary::NotEqual, Expr::named("kind"), Expr::Category(i.4.into()))),
    ];
    simple.prop_recursive(2, 4, 2, |inner| {
        let joined = (select(&[Binary::And, Binary::Or][..]), inner.clone(), inner.clone());
        prop_oneof![
            inner.prop_map(|a| Expr::unary(Unary::Not, a)),
            joined.prop_map(|(op, a, b)| Expr::binary(op, a, b)),
        ]
    })
}

/// Generates formulas from the operations whose results IEEE 754 fixes to the last bit.
fn exact_numbers() -> BoxedStrategy<Expr> {
    use Binary::{Add, Div, Max, Min, Mod, Mul, Sub};
    use Unary::{Abs, Ceil, Floor, Hinge, Neg, Sqrt};
    let leaf = prop_oneof![
        select(&["n", "i", "x"][..]).prop_map(Expr::named),
        select(&[0.0, 1.0, 2.0, -3.0, 25.0, 0.5, 1e-7, 3e9][..]).prop_map(Expr::Number),
    ];
    let numbers = leaf.prop_recursive(4, 24, 3, |inner| {
        let unary = (select(&[Neg, Abs, Floor, Ceil, Sqrt, Hinge][..]), inner.clone());
        let binary = (select(&[Add, Sub, Mul, Div, Mod, Min, Max][..]), inner.clone(), inner.clone());
        prop_oneof![
            2 => unary.prop_map(|(op, a)| Expr::unary(op, a)),
            4 => binary.prop_map(|(op, a, b)| Expr::binary(op, a, b)),
            1 => (conditions(inner.clone()), inner.clone(), inner).prop_map(|(c, a, b)| Expr::if_then_else(c, a, b)),
        ]
    });
    numbers.boxed()
}

fn rounded_numbers() -> impl Strategy<Value = Expr> {
    let unary = (select(&[Unary::Exp, Unary::Ln, Unary::Log2][..]), exact_numbers());
    prop_oneof![
        unary.prop_map(|(op, a)| Expr::unary(op, a)),
        (exact_numbers(), exact_numbers()).prop_map(|(a, b)| Expr::binary(Binary::Pow, a, b)),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 4000, max_global_rejects: 40_000, ..Default::default() })]

    #[test]
    fn a_formula_and_its_stoex_have_the_same_value(
        expr in prop_oneof![exact_numbers(), conditions(exact_numbers())],
        inputs in inputs(),
    ) {
        let exported = in_palladio(&expr, &inputs);
        prop_assume!(is_finite_throughout(&expr, &inputs));
        prop_assert!(exported.number() != 0.0 || exported.number().is_sign_positive());
        prop_assert_eq!(exported, in_model(&expr, &inputs), "{}", term(&expr).to_stoex());
    }

    #[test]
    fn powers_and_logarithms_agree_but_for_rounding(expr in rounded_numbers(), inputs in inputs()) {
        let (exported, own) = (in_palladio(&expr, &inputs).number(), in_model(&expr, &inputs).number());
        prop_assume!(is_finite_throughout(&expr, &inputs));
        prop_assert!((exported - own).abs() <= 1e-12 * own.abs().max(1.0), "{exported} is not {own}");
    }

    #[test]
    fn a_count_is_the_nearest_integer_that_fits(expr in exact_numbers(), inputs in inputs()) {
        let exported = Stoex::parse(&term(&expr).to_stoex_count()).evaluate(&inputs).int();
        prop_assume!(is_finite_throughout(&expr, &inputs));
        prop_assert_eq!(exported, (in_model(&expr, &inputs).number().round() as i32).max(0));
    }
}

#[test]
fn undefined_numbers_and_signed_zeros_compare_as_in_formulas() {
    let zeros = Inputs(0, 0, 0.0, false, "");
    for left in ["i / n", "sqrt(i - 1)", "ln(n)", "log2(i - 1)", "x", "-n", "x * -2", "(i - 1) * n"]
    {
        for op in ["<", "<=", ">", ">=", "==", "!="] {
            for text in [format!("{left} {op} 0"), format!("5 {op} {left}")] {
                let expr = text.parse().unwrap();
                assert_eq!(in_palladio(&expr, &zeros), in_model(&expr, &zeros), "{text}");
            }
        }
    }
}

#[test]
fn whole_logarithms_are_exact() {
    for power in 0..31 {
        let inputs = Inputs(1 << power, 0, 0.0, false, "");
        for text in ["ceil(log2(n))", "floor(log2(n))"] {
            assert_eq!(in_palladio(&text.parse().unwrap(), &inputs).number(), f64::from(power));
        }
    }
}

#[test]
fn plain_formulas_stay_short() {
    let batches = term(&"ceil(n / 25)".parse().unwrap());
    assert_eq!(batches.to_stoex_count(), "Ceil(n.NUMBER_OF_ELEMENTS / 25.0)");
    for (formula, stoex) in [
        ("x > 200000", "x.VALUE > 200000"),
        (
            "x > 0 and n <= 2.5 and not flag",
            "x.VALUE > 0 AND n.NUMBER_OF_ELEMENTS <= 2.5 AND NOT flag.VALUE",
        ),
        ("x == 0 or flag and i < x", "x.VALUE == 0 OR (flag.VALUE AND i.VALUE < x.VALUE)"),
        ("0.5 * x + i - 3", "0.5 * x.VALUE + i.VALUE - 3.0"),
        ("i * n", "1.0 * i.VALUE * n.NUMBER_OF_ELEMENTS + 0.0"),
        ("min(n, 8)", "Min(n.NUMBER_OF_ELEMENTS, 8)"),
    ] {
        assert_eq!(term(&formula.parse().unwrap()).to_stoex(), stoex);
    }
}

#[test]
fn reserved_and_odd_names_become_distinct_identifiers() {
    let names = ["type", "AND", "AND_", "INNER", "1st", "[a.b]", ""];
    let escaped = ["type", "AND_", "AND__", "INNER_", "_31_st", "_5B_a_2E_b_5D_", "_"];
    assert_eq!(names.map(identifier), escaped);
}
