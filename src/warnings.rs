//! Prints many warnings, one for each cause.

use std::collections::{BTreeMap, BTreeSet};

use seffer_model::units::count;

use crate::console::warn;

/// This many warnings are printed. The rest are only counted.
const MAX_WARNINGS: usize = 20;
/// A warning names this many further operations or variables that have its cause.
const MAX_SUBJECTS: usize = 3;
/// These words follow two formulas that the recording cannot tell apart.
const ALTERNATIVES: &str = " both fit the recording";
const IN_JSON: &str = "--json lists all";

/// Each warning comes with a prefix, which says which answer has it.
pub(crate) fn print<'a>(warnings: impl IntoIterator<Item = (String, &'a String)>) {
    print_with_hint(warnings, IN_JSON);
}

/// Prints the warnings of one answer.
pub(crate) fn print_plain<'a>(warnings: impl IntoIterator<Item = &'a String>) {
    print(warnings.into_iter().map(|text| (String::new(), text)));
}

/// Prints the warnings of a report, which has no `--json`.
pub(crate) fn print_for_report(warnings: &[String]) {
    print_with_hint(warnings.iter().map(|text| (String::new(), text)), "the report has all");
}

/// `hint` says where the warnings that are left out can be read.
fn print_with_hint<'a>(warnings: impl IntoIterator<Item = (String, &'a String)>, hint: &str) {
    let merged = merge(warnings, hint);
    merged.iter().take(MAX_WARNINGS).for_each(warn);
    if merged.len() > MAX_WARNINGS {
        let more = count((merged.len() - MAX_WARNINGS) as u64, "more warning");
        warn(format_args!("and {more} of these kinds; {hint}"));
    }
}

/// The first warning of each cause, with the subjects of the others.
fn merge<'a>(warnings: impl IntoIterator<Item = (String, &'a String)>, hint: &str) -> Vec<String> {
    let mut positions = BTreeMap::new();
    let mut merged: Vec<(String, Vec<&str>)> = Vec::new();
    let mut seen = BTreeSet::new();
    // Over a range or many requests, a warning comes again with other figures.
    for (prefix, text) in warnings.into_iter().filter(|(_, text)| seen.insert(words(text))) {
        let (subject, cause) = split(text);
        let position = *positions.entry(cause).or_insert(merged.len());
        if position == merged.len() {
            merged.push((prefix + text, Vec::new()));
        }
        let subjects = &mut merged[position].1;
        if !subjects.contains(&subject) {
            subjects.push(subject);
        }
    }
    let line = |(text, subjects): (String, Vec<&str>)| match &subjects[1..] {
        [] => text,
        others if others.len() <= MAX_SUBJECTS && !text.contains(ALTERNATIVES) => {
            format!("{text} (also {})", others.join(", "))
        }
        others => format!("{text} (and {} more like it; {hint})", others.len()),
    };
    merged.into_iter().map(line).collect()
}

/// The operation or variable that a warning is about, and the words that give its cause.
fn split(text: &str) -> (&str, Vec<&str>) {
    if let Some((formulas, _)) = text.split_once(ALTERNATIVES) {
        return (formulas, vec![ALTERNATIVES]);
    }
    match (text.split_once(": "), text.split_once(" = ")) {
        (Some((operation, doubt)), _) => {
            (operation, words(doubt.split_once(", so ").map_or(doubt, |(_, effect)| effect)))
        }
        // Variables with one value and one recorded range are copies of each other.
        (None, Some((variable, doubt))) => (variable, vec![doubt]),
        (None, None) => ("", vec![text]),
    }
}

/// The words of `text`, without its figures.
fn words(text: &str) -> Vec<&str> {
    let is_figure = |word: &str| word.trim_end_matches([',', ';', '%']).parse::<f64>().is_ok();
    text.split(' ').filter(|word| !is_figure(word)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_cause_gives_one_warning() {
        let texts = [
            "len(a) = 10 lies outside 1 to 8, so this is an extrapolation",
            "Db/Get: 12% of its executions were left out",
            "len(a) = 20 lies outside 1 to 8, so this is an extrapolation",
            "len(b) = 10 lies outside 1 to 8, so this is an extrapolation",
            "len(c) = 90 lies outside 1 to 4, so this is an extrapolation",
            "Db/Put: 3% of its executions were left out",
            "Db/Put: a step was seen in 3 cases",
            "`a` and `b` both fit the recording, and differ",
            "`c + 1` and `d` both fit the recording, and differ",
        ]
        .map(String::from);
        assert_eq!(
            merge(texts.iter().map(|text| (String::new(), text)), IN_JSON),
            [
                "len(a) = 10 lies outside 1 to 8, so this is an extrapolation (also len(b))",
                "Db/Get: 12% of its executions were left out (also Db/Put)",
                "len(c) = 90 lies outside 1 to 4, so this is an extrapolation",
                "Db/Put: a step was seen in 3 cases",
                "`a` and `b` both fit the recording, and differ (and 1 more like it; --json lists all)",
            ]
        );
    }
}
