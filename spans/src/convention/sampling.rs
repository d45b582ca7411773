//! Reads why a sampler kept a request, if a span states that.

use super::Attributes;
use crate::span::Sampling;

/// These attributes hold the number of requests that a kept one stands for.
const COUNT_KEYS: [&str; 4] =
    ["SampleRate", "sampleRate", "sampler.adjusted_count", "sampling.adjusted_count"];
const PROBABILITY_KEYS: [&str; 3] = ["sampling.probability", "sentry.sample_rate", "_dd.rule_psr"];
/// Azure Monitor's samplers state a percentage.
const PERCENT_KEYS: [&str; 2] = ["microsoft.sample_rate", "_MS.sampleRate"];
/// The samplers whose `sampler.param` is a probability.
const BY_CHANCE: [&str; 3] = ["probabilistic", "traceidratio", "parentbased_traceidratio"];
const MAX_THRESHOLD_DIGITS: usize = 14;

/// If several samplers state a probability, the least counts, as a later one includes the earlier.
pub(crate) fn read(attributes: &Attributes, trace_state: &str) -> Sampling {
    let number = |keys: &[&str]| keys.iter().find_map(|key| attributes.get(key)?.number());
    let stated = [
        of_jaeger(attributes),
        of_state(attributes.text(&["w3c.tracestate"]).unwrap_or(trace_state)),
        number(&COUNT_KEYS).map(|count| probability(count.recip())),
        number(&PROBABILITY_KEYS).map(probability),
        number(&PERCENT_KEYS).map(|percent| probability(percent / 100.0)),
    ];
    let rank = |sampling: &Sampling| match sampling {
        Sampling::Probability(probability) => *probability,
        _ => 0.0,
    };
    stated.into_iter().flatten().min_by(|a, b| rank(a).total_cmp(&rank(b))).unwrap_or_default()
}

fn probability(number: f64) -> Sampling {
    // OpenTelemetry's least probability. A smaller one would make sums of weights overflow.
    let least = 0.5_f64.powi(62);
    if (least..=1.0).contains(&number) {
        Sampling::Probability(number)
    } else {
        Sampling::NoProbability
    }
}

/// A remote or adaptive sampler states the type of the strategy that it was sent.
fn of_jaeger(attributes: &Attributes) -> Option<Sampling> {
    let sampler = attributes.text(&["sampler.type"])?;
    let parameter = attributes.get("sampler.param").and_then(|value| value.number());
    let is_forced = attributes.count(&["sampling.priority"]).is_some_and(|priority| priority > 0)
        || attributes.get("jaeger-debug-id").is_some();
    Some(match sampler {
        _ if is_forced => Sampling::Probability(1.0),
        "const" | "always_on" | "parentbased_always_on" => Sampling::Probability(1.0),
        // Its parameter is the probability that had rejected the trace.
        "lowerbound" => Sampling::LowerBound,
        _ if BY_CHANCE.contains(&sampler) => parameter.map_or(Sampling::NoProbability, probability),
        _ => Sampling::NoProbability,
    })
}

/// Reads a W3C trace state. In `ot=th:c`, the value is the rejected share as a hexadecimal
/// fraction. In the older `ot=p:2` it is a power of one half, and 63 means "not by chance".
fn of_state(state: &str) -> Option<Sampling> {
    let entries = state.split(',').find_map(|entry| entry.trim().strip_prefix("ot="))?;
    let value = |key: &str| entries.split(';').find_map(|entry| entry.strip_prefix(key));
    let by_threshold = |places: &str| {
        if places.len() > MAX_THRESHOLD_DIGITS {
            return None;
        }
        let rejected = u64::from_str_radix(places, 16).ok()?;
        let whole = 1_u64 << (4 * places.len());
        Some((whole - rejected) as f64 / whole as f64)
    };
    let by_power = |power: &str| Some(0.5_f64.powi(power.parse::<u8>().ok()?.into()));
    let number = value("th:").map(by_threshold).or_else(|| value("p:").map(by_power))?;
    Some(number.map_or(Sampling::NoProbability, probability))
}
