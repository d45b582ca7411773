//! Splits the name of a benchmark into its arguments and the rest.
//!
//! ```text
//! BM_Copy/8/4k             BM_Copy        arg1 = 8, arg2 = 4k
//! Sort/n=1024-8            Sort           n = 1024, arg1 = 8
//! test_sort[quick-100]     test_sort[quick]   arg1 = 100
//! pack --level 9 a.txt     pack a.txt     level = 9
//! ```

use crate::commands::fit::csv_table::Unit;

/// What may stand between the parts of a name.
const SEPARATORS: [char; 7] = ['/', '-', '_', ',', ' ', '=', ':'];
/// The rest of a name that has nothing but arguments. An empty cell would count as missing.
const NO_REST: &str = "#";

/// Which numbers in a name count as arguments. Each level includes the one before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Reach {
    /// Those after a slash, a square bracket or a key: `sort/8`, `sort[8]` and `n=8`.
    Marked,
    /// Those that stand apart from any word: `sleep 8`, `sort(8)` and `sort-8`.
    Separate,
    /// All, also those in `sort_8` and `Sort8`.
    All,
}

#[derive(Debug, PartialEq)]
pub(super) struct SplitName {
    pub rest: String,
    /// Each argument's key and number. Those without a key are `arg1`, `arg2` and so on.
    pub arguments: Vec<(String, String)>,
}

impl SplitName {
    pub(super) fn new(name: &str, reach: Reach) -> Self {
        let mut split = Self { rest: String::new(), arguments: Vec::new() };
        let mut positional = 0;
        // The text before `copied` is in `rest` or in an argument.
        let mut copied = 0;
        let mut searched = 0;
        let mut nesting = Nesting::default();
        while let Some(offset) = name[searched..].find(|c: char| c.is_ascii_digit()) {
            let start = searched + offset;
            nesting.pass(&name[searched..start]);
            let number = Number::at_start_of(&name[start..]);
            searched = start + number.length;
            let is_last = searched == name.len();
            let lead = Lead::at_end_of(&name[copied..start], copied > 0, is_last, nesting);
            if !number.is_valid
                || reach < lead.reach
                || (number.runs_into_word && reach < Reach::All)
            {
                continue;
            }
            let key = match lead.key {
                Some(key) if split.number(key).is_none() => key.to_owned(),
                _ => {
                    positional += 1;
                    format!("arg{positional}")
                }
            };
            let sign = if lead.is_negative { "-" } else { "" };
            split.arguments.push((key, format!("{sign}{}", number.text)));
            split.keep(lead.kept.trim_end_matches(SEPARATORS));
            copied = searched;
        }
        if split.arguments.is_empty() {
            split.rest = name.into();
            return split;
        }
        split.keep(&name[copied..]);
        if split.rest.is_empty() {
            split.rest = NO_REST.into();
        }
        split
    }

    pub(super) fn number(&self, key: &str) -> Option<&str> {
        self.arguments.iter().find(|(own, _)| own == key).map(|(_, number)| number.as_str())
    }

    /// Appends `text` to the rest, without the separators and brackets that only served an argument.
    fn keep(&mut self, mut text: &str) {
        for (open, close) in [('[', ']'), ('(', ')'), ('<', '>')] {
            if self.rest.ends_with(open) {
                text = text.trim_start_matches(SEPARATORS);
                if let Some(after) = text.strip_prefix(close) {
                    self.rest.pop();
                    text = after;
                }
            }
        }
        self.rest.push_str(text);
    }
}

/// How many brackets are open at a place in a name.
#[derive(Clone, Copy, Default)]
struct Nesting {
    square: usize,
    angle: usize,
}

impl Nesting {
    fn pass(&mut self, text: &str) {
        for next in text.chars() {
            match next {
                '[' => self.square += 1,
                ']' => self.square = self.square.saturating_sub(1),
                '<' => self.angle += 1,
                '>' => self.angle = self.angle.saturating_sub(1),
                _ => {}
            }
        }
    }
}

struct Number<'a> {
    /// The digits, with any prefix such as `k`.
    text: &'a str,
    /// How many bytes of the name it takes.
    length: usize,
    /// A version such as `1.2.3` is not valid.
    is_valid: bool,
    runs_into_word: bool,
}

impl<'a> Number<'a> {
    fn at_start_of(text: &'a str) -> Self {
        let bytes = text.as_bytes();
        let is_digit = |at: usize| bytes.get(at).is_some_and(u8::is_ascii_digit);
        let continues = |at: usize| match bytes[at] {
            b'.' => is_digit(at + 1),
            b'e' => {
                is_digit(at + 1)
                    || (matches!(bytes.get(at + 1), Some(b'+' | b'-')) && is_digit(at + 2))
            }
            b'+' | b'-' => bytes[at - 1] == b'e',
            _ => is_digit(at),
        };
        let digits = (0..bytes.len()).take_while(|at| continues(*at)).count();
        let is_valid = text[..digits].parse().is_ok_and(f64::is_finite);
        let letters = text[digits..].split(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
        // Sizes become plain numbers, as other names may have a count in the same place.
        let prefix = letters.strip_suffix('B').unwrap_or(letters);
        let unit = Unit::parse(prefix);
        if unit.is_known && unit.dimension.is_empty() {
            let text = &text[..digits + prefix.len()];
            return Self { text, length: digits + letters.len(), is_valid, runs_into_word: false };
        }
        let is_product = letters == "x" && is_digit(digits + 1);
        Self { text: &text[..digits], length: digits, is_valid, runs_into_word: !is_product }
    }
}

/// The text that leads up to a number.
struct Lead<'a> {
    /// The part that belongs to the rest of the name.
    kept: &'a str,
    key: Option<&'a str>,
    is_negative: bool,
    /// The least reach at which the number is an argument.
    reach: Reach,
}

impl<'a> Lead<'a> {
    /// `text` starts after the previous argument, if `follows_argument`.
    fn at_end_of(text: &'a str, follows_argument: bool, is_last: bool, nesting: Nesting) -> Self {
        let unsigned = text.strip_suffix('-').filter(|it| it.ends_with(['/', '=', ':', '[', '(']));
        let text = unsigned.unwrap_or(text);
        let lead = |kept, key, reach| {
            // The numbers in `Array<4>` are part of a type.
            let reach = if nesting.angle > 0 { Reach::All } else { reach };
            Self { kept, key, is_negative: unsigned.is_some(), reach }
        };
        if let Some(keyed) = text.trim_end().strip_suffix(['=', ':'])
            && let (kept, Some(key)) = split_last_word(keyed)
        {
            return lead(kept, Some(key), Reach::Marked);
        }
        if let (kept, Some(option)) = split_last_word(text.trim_end())
            && (kept.ends_with(" -") || kept.ends_with(" --"))
        {
            return lead(kept, Some(option), Reach::Separate);
        }
        if follows_argument && ["-", "_", ",", "x"].contains(&text) {
            return lead("", None, Reach::Marked);
        }
        let reach = match text.chars().next_back() {
            Some('/' | '[') => Reach::Marked,
            Some('-' | ',') if nesting.square > 0 => Reach::Marked,
            Some('-') if is_last => Reach::Separate,
            Some(' ' | '(' | ',' | ':') | None => Reach::Separate,
            _ => Reach::All,
        };
        lead(text, None, reach)
    }
}

/// Splits off the word at the end of `text`, if there is one. In an option it may have hyphens.
fn split_last_word(text: &str) -> (&str, Option<&str>) {
    let last_token = text.rsplit(' ').next().unwrap_or(text);
    let is_option = text.contains(' ') && last_token.starts_with('-');
    let before =
        text.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_' || (is_option && c == '-'));
    let word = text[before.len()..].trim_start_matches(['-', '_']);
    if !word.starts_with(char::is_alphabetic) {
        return (text, None);
    }
    (&text[..text.len() - word.len()], Some(word))
}

#[test]
fn each_harness_s_names_give_their_arguments() {
    for (name, reach, expected) in [
        ("BM_Sort/1024", Reach::Marked, "BM_Sort: arg1=1024"),
        ("BM_Copy/8/4k/real_time", Reach::Marked, "BM_Copy/real_time: arg1=8 arg2=4k"),
        ("BM_X/size:64/threads:4", Reach::Marked, "BM_X: size=64 threads=4"),
        ("BM_T<int32, 4>/-8", Reach::Separate, "BM_T<int32, 4>: arg1=-8"),
        ("BenchmarkSort/n=1024-8", Reach::Marked, "BenchmarkSort: n=1024 arg1=8"),
        ("BenchmarkSha256/64KiB-8", Reach::Marked, "BenchmarkSha256: arg1=64Ki arg2=8"),
        ("a.py::test_sort[1024]", Reach::Marked, "a.py::test_sort: arg1=1024"),
        ("test[1e-05-quick-2.5]", Reach::Marked, "test[quick]: arg1=1e-05 arg2=2.5"),
        ("mul/10x20", Reach::Marked, "mul: arg1=10 arg2=20"),
        ("pack --block-size 9 -j4 a.txt", Reach::Separate, "pack a.txt: block-size=9 j=4"),
        ("python3 run.py 0.5", Reach::Separate, "python3 run.py: arg1=0.5"),
        ("Sort(n: 10, k: 2)", Reach::Marked, "Sort: n=10 k=2"),
        ("sort data_100.txt", Reach::All, "sort data.txt: arg1=100"),
        ("sort data_100.txt", Reach::Separate, "sort data_100.txt:"),
        ("lib/1.2.3/3d", Reach::Separate, "lib/1.2.3/3d:"),
        ("n=5", Reach::Marked, "#: n=5"),
    ] {
        let SplitName { rest, arguments } = SplitName::new(name, reach);
        let arguments: Vec<_> = arguments.iter().map(|(key, it)| format!(" {key}={it}")).collect();
        assert_eq!(format!("{rest}:{}", arguments.concat()), expected);
    }
}
