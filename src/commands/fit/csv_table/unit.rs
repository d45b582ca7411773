//! Units of time and size, and rates made of them.
//!
//! Units of one dimension can be converted to each other. A word that is not known, such as `op`,
//! is a dimension of its own.
//!
//! ```text
//! 950 ns, 1.2 μs      950 and 1200 in ns
//! 2 ops/ms, 30 ops/s  2000 and 30 in ops/s
//! 512, 4k             512 and 4096, as the numbers are powers of two
//! ```

use std::collections::BTreeMap;

/// The spellings of each unit of time, and its picoseconds.
const TIMES: [(&[&str], f64); 7] = [
    (&["ps"], 1.0),
    (&["ns", "nsec", "nanoseconds"], 1e3),
    (&["us", "µs", "μs", "usec", "microseconds"], 1e6),
    (&["ms", "msec", "milliseconds"], 1e9),
    (&["s", "sec", "secs", "second", "seconds"], 1e12),
    (&["min", "minutes"], 60e12),
    (&["h", "hr", "hours"], 3600e12),
];
/// The prefixes for the first power of a thousand, for the second, and so on.
const PREFIXES: [char; 4] = ['K', 'M', 'G', 'T'];
const DECIMAL_KILO: f64 = 1000.0;
const BINARY_KILO: f64 = 1024.0;
const TIME: &str = "time";
const BYTES: &str = "bytes";

pub(crate) struct Unit {
    /// What is measured, as in `time/op`. It is empty for a mere prefix, such as `k`.
    pub dimension: String,
    /// The size in picoseconds, in bytes or in things.
    pub size: f64,
    /// Whether a part of the unit is a time, a size or a prefix.
    pub is_known: bool,
}

impl Unit {
    pub(crate) fn parse(text: &str) -> Self {
        Self::with_kilo(text, BINARY_KILO)
    }

    /// Whether this is a time, or a time for each of something.
    pub(crate) fn is_time(&self) -> bool {
        self.dimension.split('/').next() == Some(TIME)
    }

    /// Whether this is an amount per time.
    pub(crate) fn is_rate(&self) -> bool {
        self.dimension.split('/').nth(1) == Some(TIME)
    }

    fn with_kilo(text: &str, kilo: f64) -> Self {
        let Some((above, below)) = text.split_once('/') else { return Self::simple(text, kilo) };
        let above = Self::simple(above, kilo);
        let below = Self::simple(below, kilo);
        Self {
            dimension: format!("{}/{}", above.dimension, below.dimension),
            size: above.size / below.size,
            is_known: [above, below].iter().any(|it| it.is_known && !it.dimension.is_empty()),
        }
    }

    fn simple(text: &str, kilo: f64) -> Self {
        let known =
            |dimension: &str, size| Self { dimension: dimension.into(), size, is_known: true };
        // A single capital, as in `5S`, is more likely part of a name.
        let is_spelling =
            |it: &&str| *it == text || (text.len() > 1 && it.eq_ignore_ascii_case(text));
        if let Some((_, size)) =
            TIMES.iter().find(|(spellings, _)| spellings.iter().any(is_spelling))
        {
            return known(TIME, *size);
        }
        // Alone, `m` and `g` are more likely metres and grams, and `Mb` is megabits.
        let spelled = match text {
            "k" | "kB" | "kb" | "mb" | "gb" | "tb" => &text.to_uppercase(),
            "byte" | "bytes" => "B",
            _ => text,
        };
        let (prefix, dimension) = spelled.strip_suffix('B').map_or((spelled, ""), |it| (it, BYTES));
        match prefix_size(prefix, kilo) {
            Some(size) => known(dimension, size),
            None => {
                Self { dimension: text.trim_end_matches('s').into(), size: 1.0, is_known: false }
            }
        }
    }
}

fn prefix_size(prefix: &str, kilo: f64) -> Option<f64> {
    let mut letters = prefix.chars();
    let Some(letter) = letters.next() else { return Some(1.0) };
    let power = 1 + PREFIXES.iter().position(|known| *known == letter)?;
    let base = match letters.as_str() {
        "" => kilo,
        "i" => BINARY_KILO,
        _ => return None,
    };
    Some(std::iter::repeat_n(base, power).product())
}

/// Splits `1.5 ms` into `1.5` and `ms`. Without a known unit, the second part is empty.
pub(super) fn split_unit(cell: &str) -> (&str, &str) {
    let number = cell.trim_end_matches(|c: char| c.is_alphabetic() || c == '/');
    let unit = &cell[number.len()..];
    if number.is_empty() || unit.is_empty() || !Unit::parse(unit).is_known {
        return (cell, "");
    }
    (number.trim_end(), unit)
}

/// The dimension that most of `units` have, or the earliest of those that are equally frequent.
pub(crate) fn main_dimension<'a>(units: impl Iterator<Item = &'a str>) -> String {
    let mut tallies = BTreeMap::new();
    for (position, unit) in units.enumerate() {
        let (count, _) = tallies.entry(Unit::parse(unit).dimension).or_insert((0, position));
        *count += 1;
    }
    let main = tallies.into_iter().max_by_key(|(_, (count, first))| (*count, usize::MAX - first));
    main.map(|(dimension, _)| dimension).unwrap_or_default()
}

/// The unit to which the numbers of a column are converted.
#[derive(Clone)]
pub(crate) struct Scale {
    /// It is empty for plain numbers, which may still be written with a prefix.
    pub unit: String,
    kilo: f64,
    /// The factor of each unit that has been converted.
    factors: BTreeMap<String, f64>,
}

impl Scale {
    /// Chooses the smallest unit that occurs, so that whole numbers stay whole.
    pub(super) fn choose<'a>(quantities: impl Iterator<Item = (f64, &'a str)>) -> Self {
        let (numbers, units): (Vec<_>, Vec<_>) =
            quantities.filter(|(number, unit)| *number != 0.0 || !unit.is_empty()).unzip();
        let dimension = main_dimension(units.iter().copied());
        if dimension.is_empty() {
            let is_power_of_two = |x: &f64| x.fract() == 0.0 && (*x as u64).is_power_of_two();
            let kilo = if numbers.iter().all(is_power_of_two) { BINARY_KILO } else { DECIMAL_KILO };
            return Self { kilo, ..Self::plain() };
        }
        // Those who write `kB` mean powers of 1000, and most who write `KB` mean powers of 1024.
        let is_decimal = units.iter().any(|unit| unit.starts_with("kB"));
        let kilo = if is_decimal { DECIMAL_KILO } else { BINARY_KILO };
        let mut smallest = ("", f64::INFINITY);
        for text in units {
            let unit = Unit::with_kilo(text, kilo);
            if unit.dimension == dimension && unit.size < smallest.1 {
                smallest = (text, unit.size);
            }
        }
        Self { unit: smallest.0.into(), kilo, factors: BTreeMap::new() }
    }

    /// The scale of numbers without a unit.
    pub(crate) fn plain() -> Self {
        Self { unit: String::new(), kilo: DECIMAL_KILO, factors: BTreeMap::new() }
    }

    /// Converts `number` from `unit`, unless that has another dimension or the result is too large.
    pub(super) fn convert(&mut self, number: f64, unit: &str) -> Option<f64> {
        if unit == self.unit {
            return Some(number);
        }
        if !self.factors.contains_key(unit) {
            let from = Unit::with_kilo(unit, self.kilo);
            let to = Unit::with_kilo(&self.unit, self.kilo);
            if from.dimension != to.dimension {
                return None;
            }
            self.factors.insert(unit.into(), without_rounding_error(from.size / to.size));
        }
        Some(without_rounding_error(number * self.factors[unit])).filter(|it| it.is_finite())
    }

    /// Says what the numbers of the column `name` mean, and how they were converted.
    pub(crate) fn describe(&self, name: &str) -> String {
        let own = &self.unit;
        let equation = |(unit, factor): (&String, &f64)| {
            if own.is_empty() {
                format!("1{unit} = {factor}")
            } else {
                format!("1 {unit} = {factor} {own}")
            }
        };
        let equations = self.factors.iter().map(equation).collect::<Vec<_>>().join(", ");
        if own.is_empty() {
            format!("`{name}` is read with {equations}")
        } else if equations.is_empty() {
            format!("`{name}` is in {own}")
        } else {
            format!("`{name}` is converted to {own}, with {equations}")
        }
    }
}

/// Rounds to the 15 digits that a float is sure to keep, so that 1.1 times 1000 is 1100.
fn without_rounding_error(number: f64) -> f64 {
    format!("{number:.14e}").parse().unwrap_or(number)
}

#[test]
fn a_column_is_converted_to_its_smallest_unit() {
    for (cells, unit, expected) in [
        (["1.1 μs", "950ns", "2 ms"], "ns", [Some(1100.0), Some(950.0), Some(2e6)]),
        (["2 ops/ms", "30 ops/s", "1 op/s"], "ops/s", [Some(2000.0), Some(30.0), Some(1.0)]),
        (["2 KB", "1 MiB", "8 B"], "B", [Some(2048.0), Some(1_048_576.0), Some(8.0)]),
        (["2 kB", "1 MB", "1 GB"], "kB", [Some(2.0), Some(1e3), Some(1e6)]),
        (["512", "4k", "1M"], "", [Some(512.0), Some(4096.0), Some(1_048_576.0)]),
        (["100", "1k", "1Ki"], "", [Some(100.0), Some(1000.0), Some(1024.0)]),
        (["1 Sec", "2 MB", "3 ms"], "ms", [Some(1000.0), None, Some(3.0)]),
        (["1 s", "2", "3 s"], "s", [Some(1.0), None, Some(3.0)]),
    ] {
        let quantities =
            cells.map(split_unit).map(|(number, unit)| (number.parse().unwrap(), unit));
        let mut scale = Scale::choose(quantities.into_iter());
        assert_eq!(scale.unit, unit);
        assert_eq!(quantities.map(|(number, unit)| scale.convert(number, unit)), expected);
    }
}
