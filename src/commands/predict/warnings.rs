//! Prints the warnings of one or many answers, one for each cause.

use std::collections::BTreeMap;

use seffer_model::units::count;

use crate::console::warn;

/// This many warnings are printed. The rest are only counted.
const MAX_WARNINGS: usize = 20;
/// A warning names this many further operations or variables that have its cause.
const MAX_SUBJECTS: usize = 3;

/// Each warning comes with a prefix, which says which answer has it.
pub(super) fn print<'a>(warnings: impl IntoIterator<Item = (String, &'a String)>) {
    let merged = merge(warnings);
    merged.iter().take(MAX_WARNINGS).for_each(warn);
    if merged.len() > MAX_WARNINGS {
        let more = count((merged.len() - MAX_WARNINGS) as u64, "more warning");
        warn(format_args!("and {more} of these kinds; --json lists all"));
    }
}

/// The first warning of each cause, with the subjects of the others.
fn merge<'a>(warnings: impl IntoIterator<Item = (String, &'a String)>) -> Vec<String> {
    let mut positions = BTreeMap::new();
    let mut merged: Vec<(String, Vec<&str>)> = Vec::new();
    for (prefix, text) in warnings {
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
        others if others.len() <= MAX_SUBJECTS => format!("{text} (also {})", others.join(", ")),
        others => format!("{text} (and {} more like it; --json lists all)", others.len()),
    };
    merged.into_iter().map(line).collect()
}

/// The operation or variable that a warning is about, and the words that give its cause. Those are
/// its consequence, or else all the rest, without any figures.
fn split(text: &str) -> (&str, Vec<&str>) {
    let (subject, rest) = text.split_once(": ").or(text.split_once(" = ")).unwrap_or(("", text));
    let cause = rest.split_once(", so ").filter(|_| !subject.is_empty()).map_or(rest, |it| it.1);
    let is_figure = |word: &str| word.trim_end_matches([',', ';', '%']).parse::<f64>().is_ok();
    (subject, cause.split(' ').filter(|word| !is_figure(word)).collect())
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
            "len(b) = 20 lies outside 1 to 4, so this is an extrapolation",
            "Db/Put: 3% of its executions were left out",
            "Db/Put: a step was seen in 3 cases",
        ]
        .map(String::from);
        assert_eq!(
            merge(texts.iter().map(|text| (String::new(), text))),
            [
                "len(a) = 10 lies outside 1 to 8, so this is an extrapolation (also len(b))",
                "Db/Get: 12% of its executions were left out (also Db/Put)",
                "Db/Put: a step was seen in 3 cases",
            ]
        );
    }
}
