//! Tells from the name of a column what it is about.
//!
//! ```text
//! Score Error (99.9%)   a spread of the subject `score`
//! max_connections       the greatest of the subject `connections`
//! StdDev                a spread, without a subject
//! ```

use crate::commands::fit::csv_table::Unit;

const CENTRES: [&str; 9] =
    ["mean", "avg", "average", "geomean", "median", "percentile", "q1", "q3", "typical"];
const LEAST: [&str; 6] = ["min", "minimum", "low", "lower", "best", "fastest"];
const GREATEST: [&str; 6] = ["max", "maximum", "high", "upper", "worst", "slowest"];
const SPREADS: [&str; 19] = [
    "sd",
    "std",
    "stdev",
    "stddev",
    "deviation",
    "variance",
    "cv",
    "iqr",
    "mad",
    "err",
    "error",
    "stderr",
    "se",
    "sem",
    "ci",
    "outliers",
    "skewness",
    "kurtosis",
    "mvalue",
];
/// Words that only qualify a statistic.
const QUALIFIERS: [&str; 12] = [
    "standard",
    "dev",
    "of",
    "rel",
    "relative",
    "pct",
    "percent",
    "confidence",
    "interval",
    "bound",
    "left",
    "right",
];
const CLOCKS: [&str; 9] =
    ["real", "wall", "clock", "elapsed", "cpu", "user", "system", "sys", "kernel"];
const DURATIONS: [&str; 3] = ["latency", "duration", "runtime"];
const RATES: [&str; 7] = ["ops", "throughput", "qps", "rps", "tps", "iops", "mbps"];
const ITERATIONS: [&str; 3] = ["iterations", "iteration", "iters"];
const REPETITIONS: [&str; 6] = ["samples", "rounds", "runs", "repetitions", "reps", "cnt"];
const COUNTS: [&str; 3] = ["count", "num", "n"];
/// What harnesses report beside times: the use of memory, and comparisons with other rows.
const SIDE_RESULTS: [&str; 11] = [
    "allocated",
    "alloc",
    "allocs",
    "allocations",
    "gen",
    "gen0",
    "gen1",
    "gen2",
    "ratio",
    "rank",
    "baseline",
];
const BENCHMARK_NAMES: [&str; 10] = [
    "name",
    "fullname",
    "benchmark",
    "bench",
    "test",
    "case",
    "command",
    "cmd",
    "function",
    "method",
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Statistic {
    /// A mean or a percentile.
    Centre,
    Least,
    Greatest,
    /// A deviation, an error or a confidence interval.
    Spread,
}

impl Statistic {
    /// The statistic that a word in lower case names.
    pub(super) fn named(word: &str) -> Option<Self> {
        let digits = word.strip_prefix('p').unwrap_or_default();
        let is_percentile = digits.len() >= 2 && digits.bytes().all(|byte| byte.is_ascii_digit());
        if SPREADS.contains(&word) {
            Some(Self::Spread)
        } else if LEAST.contains(&word) {
            Some(Self::Least)
        } else if GREATEST.contains(&word) {
            Some(Self::Greatest)
        } else if CENTRES.contains(&word) || is_percentile {
            Some(Self::Centre)
        } else {
            None
        }
    }
}

pub(super) struct Heading {
    words: Vec<String>,
    pub statistic: Option<Statistic>,
    /// The words that neither name a statistic nor say that the column is a time.
    pub subject: Vec<String>,
}

impl Heading {
    pub(super) fn new(name: &str) -> Self {
        let words = words(name);
        let statistics: Vec<_> = words.iter().filter_map(|word| Statistic::named(word)).collect();
        // `ci_median_low` is a spread, whatever else it names.
        let statistic =
            statistics.iter().find(|it| **it == Statistic::Spread).or(statistics.first());
        let is_subject = |word: &&String| {
            let is_qualifier = statistic.is_some() && QUALIFIERS.contains(&word.as_str());
            Statistic::named(word).is_none() && !is_qualifier && !is_time_word(word)
        };
        let subject = words.iter().filter(is_subject).cloned().collect();
        Self { statistic: statistic.copied(), subject, words }
    }

    pub(super) fn has_word(&self, word: &str) -> bool {
        self.words.iter().any(|own| own == word)
    }

    fn has_any(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.has_word(word))
    }

    fn is_only_about(&self, words: &[&str]) -> bool {
        !self.subject.is_empty() && self.subject.iter().all(|word| words.contains(&word.as_str()))
    }

    /// Whether this is the word `time` or a unit of time, or has one.
    pub(super) fn has_time_word(&self) -> bool {
        self.words.iter().any(|word| is_time_word(word))
    }

    /// Whether this names a unit of time, as `seconds` and `latency_ms` do.
    pub(super) fn has_time_unit(&self) -> bool {
        self.words.iter().any(|word| word != "time" && is_time_word(word))
    }

    pub(super) fn is_time(&self) -> bool {
        !self.is_rate() && (self.has_time_word() || self.is_clock() || self.has_any(&DURATIONS))
    }

    /// Whether this is one of several clocks, as `cpu_time` and `user` are.
    pub(super) fn is_clock(&self) -> bool {
        self.is_only_about(&CLOCKS)
    }

    /// Whether this is an amount per time, as `bytes_per_second` and `Op/s` are.
    pub(super) fn is_rate(&self) -> bool {
        self.is_only_about(&RATES) || self.denominator().is_some_and(is_time_word)
    }

    /// Whether this is an amount per operation, as `allocs/op` is.
    pub(super) fn is_per_operation(&self) -> bool {
        self.denominator().is_some_and(|word| ["op", "iter", "iteration"].contains(&word))
    }

    fn denominator(&self) -> Option<&str> {
        self.words.iter().skip_while(|word| *word != "per").nth(1).map(String::as_str)
    }

    /// Whether this counts how often a loop or a whole measurement was run.
    pub(super) fn is_repetitions(&self) -> bool {
        (self.is_iterations() || self.has_any(&REPETITIONS))
            && self.is_only_about(&[&ITERATIONS[..], &REPETITIONS, &COUNTS].concat())
    }

    pub(super) fn is_iterations(&self) -> bool {
        self.has_any(&ITERATIONS)
    }

    pub(super) fn is_side_result(&self) -> bool {
        let is_failure = self.has_word("error") && self.is_only_about(&["occurred", "message"]);
        is_failure || self.is_only_about(&SIDE_RESULTS)
    }

    /// Whether the name says that this is an input, as `Param: size` and `parameter_n` do.
    pub(super) fn is_parameter(&self) -> bool {
        self.words.first().is_some_and(|first| first == "param" || first == "parameter")
    }

    pub(super) fn is_benchmark_name(&self) -> bool {
        self.is_only_about(&BENCHMARK_NAMES)
    }

    /// If this names a column of units, the words that say whose units they are.
    pub(super) fn owner_of_units(&self) -> Option<&[String]> {
        let (last, owner) = self.words.split_last()?;
        (!self.is_parameter() && (last == "unit" || last == "units")).then_some(owner)
    }
}

fn is_time_word(word: &str) -> bool {
    word == "time" || (word != "min" && Unit::parse(word).is_time())
}

/// The words of a name in lower case, without numbers. A slash is the word `per`.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut previous = ' ';
    for next in name.chars() {
        if previous.is_lowercase() && next.is_uppercase() {
            spaced.push(' ');
        }
        match next {
            '/' => spaced.push_str(" per "),
            _ if next.is_alphanumeric() => spaced.extend(next.to_lowercase()),
            _ => spaced.push(' '),
        }
        previous = next;
    }
    let words =
        spaced.split_whitespace().filter(|word| !word.starts_with(|c: char| c.is_numeric()));
    words.map(str::to_owned).collect()
}
