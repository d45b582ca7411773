//! Lays out lines of text, with remarks in the margin, so that they fit a terminal.

use seffer_proto::is_unprintable;

use super::Detail;

/// The columns that a line may fill.
pub(crate) const WIDTH: usize = 100;
/// The column at which remarks start.
const MARGIN: usize = 55;
/// However deep a step lies, it is indented by at most so many columns if its line has to fit.
const MAX_INDENT: usize = 60;
/// The rest of a line that is broken is indented by so many more.
const HANG: usize = 4;

impl Detail {
    /// `text`, indented by `depth` levels, with its `remarks`. Those go below it if there is no room.
    pub(super) fn line(self, depth: usize, text: &str, remarks: &[String]) -> String {
        let remarks = remarks.join(", ");
        let beside = |line: &str| match &*remarks {
            "" => line.to_owned(),
            _ => format!("{line:<0$}  {remarks}", MARGIN - 2),
        };
        if self == Self::Outline {
            return printable(&beside(&("  ".repeat(depth) + text))) + "\n";
        }
        let indent = (2 * depth).min(MAX_INDENT);
        let mut lines = broken(&(" ".repeat(indent) + text), indent + HANG, ", ");
        let last = lines.pop().unwrap_or_default();
        let room = WIDTH.saturating_sub(columns(&remarks));
        if columns(&beside(&last)) <= WIDTH {
            lines.push(beside(&last));
        } else if columns(&last) + 2 <= room {
            lines.push(format!("{last:<room$}{remarks}"));
        } else {
            let start = room.clamp(indent + HANG, MARGIN.max(indent + HANG));
            lines.push(last);
            lines.extend(broken(&(" ".repeat(start) + &remarks), start, ", "));
        }
        lines.iter().map(|line| printable(line) + "\n").collect()
    }

    /// A sentence below a behaviour's steps.
    pub(super) fn note(self, text: &str) -> String {
        match self {
            Self::Outline => self.line(1, text, &[]),
            Self::Brief | Self::All => wrapped(&format!("  {text}"), 2 + HANG),
        }
    }
}

/// Prose in lines that fit. All but the first are indented by `indent` columns.
pub(crate) fn wrapped(text: &str, indent: usize) -> String {
    broken(text, indent, " ").iter().map(|line| printable(line) + "\n").collect()
}

/// Breaks at the last `separator` in the second half of a line, or else at its last space.
fn broken(text: &str, indent: usize, separator: &str) -> Vec<String> {
    let mut lines = Vec::new();
    let (mut prefix, mut rest) = (0, text);
    while let Some((limit, next)) = rest.char_indices().nth(WIDTH - prefix) {
        let start = rest.len() - rest.trim_start().len();
        let window = &rest[..limit + next.len_utf8()];
        let preferred =
            window.rfind(separator).map(|at| at + separator.len() - 1).filter(|at| 2 * at > limit);
        let end = preferred.or(window.rfind(' ')).filter(|at| *at > start).unwrap_or(limit);
        lines.push(" ".repeat(prefix) + rest[..end].trim_end());
        (prefix, rest) = (indent, rest[end..].trim_start());
    }
    lines.push(" ".repeat(prefix) + rest);
    lines
}

pub(super) fn columns(text: &str) -> usize {
    text.chars().count()
}

/// Names come from traces and schemas, and must not be able to control the terminal.
fn printable(text: &str) -> String {
    text.replace(is_unprintable, "\u{fffd}")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_line_fits_and_loses_nothing(
            depth in 0..50usize,
            text in "(x|é|word|, | ){0,200}",
            remark in "(y|cases|, | ){0,60}",
        ) {
            let laid_out = Detail::Brief.line(depth, &text, std::slice::from_ref(&remark));
            prop_assert!(laid_out.lines().all(|line| columns(line) <= WIDTH), "{laid_out}");
            let letters = |text: &str| text.replace(char::is_whitespace, "");
            prop_assert_eq!(letters(&laid_out), letters(&(text + &remark)));
        }
    }
}
