//! Finds the columns that are results of the same measurement as the target.
//!
//! Such a column predicts the target well, but nobody knows it before measuring. A name alone
//! proves nothing, as `max`, `iterations` and `cpu_time` can be inputs too. So the search has two
//! steps. The first looks for clear results, such as the target's deviation. Only if there is one
//! does the second step take the doubtful names as results too.
//!
//! ```text
//! iterations, max, seconds                no clear result, so both are features
//! n, mean, stddev, max, user, rounds      `stddev` and `max` are clear, `user` and `rounds` follow
//! ```

use super::heading::{Heading, Statistic};
use crate::commands::fit::csv_table::{Column, ColumnType, CsvTable};

/// A column is judged by at most this many rows.
const SAMPLED_ROWS: usize = 400;
/// People choose round values for inputs, while measured ones have at least this many digits.
const MEASURED_DIGITS: usize = 4;
/// A mean or an extreme of the target is typically within this factor of it.
const NEAR_FACTOR: f64 = 100.0;
/// The factors between nanoseconds, microseconds, milliseconds and seconds.
const UNIT_FACTORS: [f64; 6] = [1e-9, 1e-6, 1e-3, 1e3, 1e6, 1e9];
/// A converted number may have been rounded by this share.
const UNIT_TOLERANCE: f64 = 0.005;
/// A rank correlation of this size shows that two columns rise or fall together.
const CLEAR_CORRELATION: f64 = 0.3;

/// A column with what its name says.
struct Profile<'a> {
    column: Column<'a>,
    heading: Heading,
}

/// What else is known about the table.
pub(super) struct Context<'a> {
    pub target: Column<'a>,
    /// The columns that give the units of results.
    pub unit_columns: &'a [usize],
    /// Whether inputs have been found inside the names of the benchmarks.
    pub has_arguments: bool,
}

/// The indices of the results among `columns`, in ascending order.
pub(super) fn find(table: &CsvTable, columns: &[Column], context: &Context) -> Vec<usize> {
    let profile = |column| Profile::new(column);
    let others: Vec<_> = columns.iter().copied().map(profile).collect();
    let judge =
        Judge { rows: sample_rows(table), target: profile(context.target), others: &others };
    let candidates = || others.iter().filter(|other| !other.heading.is_parameter());

    let mut results = context.unit_columns.to_vec();
    results.extend(candidates().filter(|it| judge.is_clear_result(it)).map(|it| it.column.index));
    let Some(first_result) = results.iter().min() else { return results };
    let first_result = context.target.index.min(*first_result);
    let has_named_inputs =
        context.has_arguments || others.iter().any(|it| it.heading.is_parameter());
    for other in candidates() {
        let is_among_results = other.column.index > first_result;
        // Where the inputs are marked as such, any other fractions among the results are counters.
        let is_counter = has_named_inputs && is_among_results && judge.has_long_fractions(other);
        if is_counter || judge.is_likely_result(other, is_among_results) {
            results.push(other.column.index);
        }
    }
    results.sort_unstable();
    results.dedup();
    results
}

fn sample_rows(table: &CsvTable) -> Vec<usize> {
    let rows = table.row_count();
    let count = rows.min(SAMPLED_ROWS);
    (0..count).map(|nth| nth * rows / count).collect()
}

impl<'a> Profile<'a> {
    fn new(column: Column<'a>) -> Self {
        Self { column, heading: Heading::new(column.name) }
    }

    fn is_numeric(&self) -> bool {
        self.column.infer_type() == ColumnType::Number
    }

    /// The number in `row`, on a scale that does not depend on its unit.
    fn magnitude(&self, row: usize) -> Option<f64> {
        self.column.estimate(row).map(|(number, unit)| number * unit.size)
    }
}

struct Judge<'a> {
    rows: Vec<usize>,
    target: Profile<'a>,
    others: &'a [Profile<'a>],
}

impl Judge<'_> {
    fn is_clear_result(&self, other: &Profile) -> bool {
        let heading = &other.heading;
        let follows_target = other.column.index > self.target.column.index;
        if let Some(statistic) = heading.statistic
            && self.may_describe_target(heading)
        {
            return other.is_numeric()
                && self.is_statistic_of_target(other, statistic, follows_target);
        }
        if self.is_target_in_other_unit(other) {
            return follows_target || other.heading.has_word("time") || !heading.subject.is_empty();
        }
        let is_other_measure = (heading.is_clock() && heading.has_time_word())
            || heading.is_per_operation()
            || (heading.is_rate() && self.looks_measured(other))
            || (heading.is_clock() && self.target.heading.is_clock() && self.looks_measured(other));
        is_other_measure && follows_target && self.target.heading.is_time() && other.is_numeric()
    }

    /// Whether the column is `time_ms` beside a target such as `time_ns`.
    fn is_target_in_other_unit(&self, other: &Profile) -> bool {
        let target = &self.target.heading;
        let is_factor_of_units = |ratio: f64| {
            UNIT_FACTORS.iter().any(|factor| (ratio / factor - 1.0).abs() < UNIT_TOLERANCE)
        };
        target.is_time()
            && other.heading.has_time_unit()
            && other.heading.subject == target.subject
            && self.typical_ratio(other).is_some_and(is_factor_of_units)
    }

    /// Whether `heading` has the subject of the target, or none.
    fn may_describe_target(&self, heading: &Heading) -> bool {
        heading.subject.is_empty() || heading.subject == self.target.heading.subject
    }

    fn is_statistic_of_target(&self, other: &Profile, statistic: Statistic, follows: bool) -> bool {
        let is_bare = other.heading.subject.is_empty() && !other.heading.has_time_word();
        let is_sibling = self.is_target_a_statistic();
        // Every column follows a target that comes first, so then the target must be a time.
        let follows = follows && (self.target.column.index > 0 || self.target.heading.is_time());
        let is_within = |least: f64, most: f64| {
            self.typical_ratio(other).is_none_or(|ratio| (least..most).contains(&ratio))
        };
        let is_near = || is_within(1.0 / NEAR_FACTOR, NEAR_FACTOR);
        match statistic {
            // An `error` of 0 or 1 says whether a call failed.
            Statistic::Spread if self.is_zero_or_one(other) => false,
            Statistic::Spread => is_sibling || !is_bare || (follows && is_within(0.0, 1.0)),
            Statistic::Centre => is_sibling || (follows && is_near()),
            // `max_connections` may be a limit for `connections`.
            Statistic::Least | Statistic::Greatest if is_sibling => {
                is_bare || self.has_opposite(other) || self.looks_measured(other)
            }
            Statistic::Least | Statistic::Greatest => {
                follows && self.has_fractions(other) && is_near()
            }
        }
    }

    /// Whether the target is one of several statistics that the table reports, or stands beside them.
    fn is_target_a_statistic(&self) -> bool {
        let target = &self.target.heading;
        if target.statistic.is_some() {
            // A plain `error` is often what an experiment measures.
            return !(target.subject.is_empty()
                && (target.has_word("error") || target.has_word("err")))
                || self.has_bare(Statistic::Centre);
        }
        (target.is_clock() || target.is_rate() || target.is_side_result())
            && self.has_bare(Statistic::Centre)
            && self.has_bare(Statistic::Spread)
    }

    fn has_bare(&self, statistic: Statistic) -> bool {
        let mut headings = self.others.iter().map(|other| &other.heading);
        headings.any(|it| it.statistic == Some(statistic) && it.subject.is_empty())
    }

    /// Whether a least value comes with a greatest one, or the other way round.
    fn has_opposite(&self, extreme: &Profile) -> bool {
        let is_least = extreme.heading.statistic == Some(Statistic::Least);
        let opposite = if is_least { Statistic::Greatest } else { Statistic::Least };
        let mut headings = self.others.iter().chain([&self.target]).map(|it| &it.heading);
        headings.any(|it| it.statistic == Some(opposite) && it.subject == extreme.heading.subject)
    }

    /// Judges a doubtful column of a table that has clear results.
    fn is_likely_result(&self, other: &Profile, is_among_results: bool) -> bool {
        let heading = &other.heading;
        let target = &self.target.heading;
        if heading.is_side_result() || heading.is_per_operation() {
            return is_among_results;
        }
        if let Some(statistic) = heading.statistic
            && self.may_describe_target(heading)
        {
            return match statistic {
                Statistic::Spread if is_among_results => {
                    !self.is_zero_or_one(other) && other.column.infer_type() != ColumnType::Flag
                }
                Statistic::Spread => {
                    self.has_fractions(other)
                        && self.typical_ratio(other).is_some_and(|it| it < 1.0)
                }
                Statistic::Centre => is_among_results,
                Statistic::Least | Statistic::Greatest => {
                    is_among_results && self.has_opposite(other)
                }
            };
        }
        let is_result = if heading.is_repetitions() {
            self.is_chosen_by_harness(other, is_among_results)
        } else if heading.is_clock() {
            heading.has_time_word() || (is_among_results && self.has_fractions(other))
        } else if heading.is_rate() {
            is_among_results && self.looks_measured(other)
        } else if heading.subject.is_empty() {
            heading.has_time_word() && target.is_rate() && self.looks_measured(other)
        } else {
            // This is `Score` when the target is `Score Error`.
            heading.subject == target.subject && target.statistic.is_some()
        };
        is_result && other.is_numeric()
    }

    /// A harness repeats slow code less often than fast code. If a count is an input instead, as the
    /// rounds of a hash function are, the time rises with it.
    fn is_chosen_by_harness(&self, count: &Profile, is_among_results: bool) -> bool {
        let is_clock = |it: &&Profile| it.heading.is_clock() && it.heading.has_time_word();
        let timing = match self.others.iter().find(is_clock) {
            Some(clock) if !self.target.heading.is_time() => clock,
            _ => &self.target,
        };
        let Some(mut correlation) = rank_correlation(&self.pairs(count, timing)) else {
            return true;
        };
        let has_rate =
            |&row: &usize| timing.column.estimate(row).is_some_and(|(_, unit)| unit.is_rate());
        if timing.heading.is_rate() || self.rows.iter().any(has_rate) {
            correlation = -correlation;
        }
        correlation < if is_among_results { CLEAR_CORRELATION } else { -CLEAR_CORRELATION }
    }

    fn pairs(&self, a: &Profile, b: &Profile) -> Vec<(f64, f64)> {
        self.rows.iter().filter_map(|&row| a.magnitude(row).zip(b.magnitude(row))).collect()
    }

    /// The median of the column's ratios to the target.
    fn typical_ratio(&self, other: &Profile) -> Option<f64> {
        let mut ratios: Vec<_> =
            self.pairs(other, &self.target).iter().map(|(x, y)| (x / y).abs()).collect();
        ratios.sort_by(f64::total_cmp);
        ratios.get(ratios.len() / 2).copied()
    }

    fn numbers(&self, other: &Profile) -> Vec<f64> {
        let number = |&row: &usize| Some(other.column.estimate(row)?.0);
        self.rows.iter().filter_map(number).collect()
    }

    fn is_zero_or_one(&self, other: &Profile) -> bool {
        let numbers = self.numbers(other);
        numbers.contains(&1.0) && numbers.iter().all(|number| *number == 0.0 || *number == 1.0)
    }

    /// Whether most of the numbers other than 0 pass `test`. That holds for an empty column too.
    fn mostly(&self, other: &Profile, test: impl Fn(f64) -> bool) -> bool {
        let mut numbers = self.numbers(other);
        numbers.retain(|number| *number != 0.0);
        2 * numbers.iter().filter(|number| test(**number)).count() >= numbers.len()
    }

    fn has_fractions(&self, other: &Profile) -> bool {
        self.mostly(other, |number| number.fract() != 0.0)
    }

    fn looks_measured(&self, other: &Profile) -> bool {
        self.mostly(other, has_many_digits)
    }

    fn has_long_fractions(&self, other: &Profile) -> bool {
        self.numbers(other).iter().any(|number| *number != 0.0)
            && self.mostly(other, |number| number.fract() != 0.0 && has_many_digits(number))
    }
}

/// Goodman and Kruskal's gamma: 1 if the second number always rises with the first, and -1 if it
/// always falls. There is none if either is constant.
fn rank_correlation(pairs: &[(f64, f64)]) -> Option<f64> {
    let mut rising = 0.0;
    let mut falling = 0.0;
    for (at, (x, y)) in pairs.iter().enumerate() {
        for (earlier_x, earlier_y) in &pairs[..at] {
            let direction = (x - earlier_x) * (y - earlier_y);
            rising += f64::from(direction > 0.0);
            falling += f64::from(direction < 0.0);
        }
    }
    (rising + falling > 0.0).then(|| (rising - falling) / (rising + falling))
}

/// Powers of two have many digits too, but people choose them.
fn has_many_digits(number: f64) -> bool {
    let text = format!("{number:e}");
    let digits = text.chars().take_while(|c| *c != 'e').filter(char::is_ascii_digit).count();
    digits >= MEASURED_DIGITS && !(number.fract() == 0.0 && (number as u64).is_power_of_two())
}
