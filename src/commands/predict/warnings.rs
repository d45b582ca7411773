//! Prints the warnings of one or many answers, one for each cause.

use std::collections::BTreeSet;

use seffer_model::units::count;

use crate::console::warn;

/// This many warnings are printed. The rest are only counted.
const MAX_WARNINGS: usize = 20;

/// Each warning comes with a prefix, which says which answer has it.
pub(super) fn print<'a>(warnings: impl IntoIterator<Item = (String, &'a String)>) {
    let mut causes = BTreeSet::new();
    for (prefix, text) in warnings {
        if causes.insert(cause(text)) && causes.len() <= MAX_WARNINGS {
            warn(format_args!("{prefix}{text}"));
        }
    }
    if causes.len() > MAX_WARNINGS {
        let more = count((causes.len() - MAX_WARNINGS) as u64, "more warning");
        warn(format_args!("and {more} of these kinds; --json lists all"));
    }
}

/// Warnings have one cause if they differ only in their figures.
fn cause(text: &str) -> Vec<&str> {
    let is_figure = |word: &str| word.trim_end_matches([',', ';', '%']).parse::<f64>().is_ok();
    text.split(' ').filter(|word| !is_figure(word)).collect()
}
