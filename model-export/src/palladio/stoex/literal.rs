//! Prints constants and probability mass functions.

use seffer_proto::Scalar;

use super::{MAX_COUNT, short_probabilities};

pub(super) fn pmf(
    kind: &str,
    outcomes: &[(Scalar, f64)],
    print_value: impl Fn(&Scalar) -> String,
) -> String {
    let weights: Vec<_> = outcomes.iter().map(|(_, weight)| *weight).collect();
    let samples = outcomes.iter().zip(short_probabilities(&weights));
    let samples: String =
        samples.map(|((x, _), p)| format!("({};{p:?})", print_value(x))).collect();
    format!("{kind}PMF[{samples}]")
}

pub(super) fn literal(value: &Scalar) -> String {
    match value {
        Scalar::Bool(truth) => truth.to_string(),
        Scalar::Category(text) => {
            format!("\"{}\"", text.encode_utf16().map(escape).collect::<String>())
        }
        _ => match value.number() {
            number if number.is_nan() => "0.0 / 0.0".to_owned(),
            number if number.is_infinite() => format!("{:?} / 0.0", number.signum()),
            number => format!("{:?}", number + 0.0),
        },
    }
}

/// Whether StoEx can hold the value as an integer.
pub(super) fn is_int(value: &Scalar) -> bool {
    value.is_number() && value.number().fract() == 0.0 && value.number().abs() <= MAX_COUNT
}

pub(super) fn int_literal(value: &Scalar) -> String {
    (value.number() + 0.0).to_string()
}

fn escape(unit: u16) -> String {
    match u8::try_from(unit).map(char::from) {
        Ok(c @ ('"' | '\\')) => format!("\\{c}"),
        Ok(c @ ' '..='~') => c.to_string(),
        _ => format!("\\u{unit:04x}"),
    }
}
