//! Parses a cell that holds a list, by recursive descent.
//!
//! One lenient grammar covers the notations that programs and people use:
//!
//! ```text
//! [{"price": 3}]    JSON            [1 2 3]    numpy
//! ['a', None]       Python          {1,2,3}    PostgreSQL
//! 1;2;3             without brackets
//! ```

use std::borrow::Cow;

/// The parser is recursive, so the depth of a cell is bounded.
const MAX_DEPTH: usize = 32;
/// In order of preference. Where none of them occurs, spaces separate the elements.
const SEPARATORS: [char; 3] = [';', '|', ','];
const SPACE: char = ' ';
const NULLS: [&str; 4] = ["null", "NULL", "None", "nan"];

#[derive(Debug, PartialEq)]
pub(super) enum Value<'a> {
    Null,
    /// Text without quotes, such as a number.
    Word(&'a str),
    Quoted(Cow<'a, str>),
    List(Vec<Value<'a>>),
    Record(Vec<(Cow<'a, str>, Value<'a>)>),
}

/// The error says what is wrong with the cell.
type Parsed<T> = Result<T, String>;

pub(super) fn has_brackets(cell: &str) -> bool {
    cell.starts_with(['[', '{', '('])
}

/// The character between the elements in `cells`. A whole column has the same, because `1,5` is one
/// number beside `1,5;2`.
pub(super) fn separator<'a>(
    cells: impl Iterator<Item = &'a str>,
    has_decimal_commas: bool,
) -> char {
    let mut found = [false; SEPARATORS.len()];
    for cell in cells {
        if has_brackets(cell) {
            find_separators(&cell[1..], &SEPARATORS, &mut found);
        } else if has_decimal_commas {
            find_separators(cell, &SEPARATORS[..SEPARATORS.len() - 1], &mut found);
        } else {
            find_separators(cell, &SEPARATORS, &mut found);
        }
    }
    preferred(found)
}

/// Marks which of the `candidates` stand between the elements at the start of `text`, and so
/// outside all quotes and inner brackets.
fn find_separators(text: &str, candidates: &[char], found: &mut [bool]) {
    let mut parser = Parser { rest: text, depth: 0 };
    let mut previous = SPACE;
    while let Some(next) = parser.rest.chars().next() {
        // An apostrophe inside a word opens no quote.
        if !previous.is_alphanumeric() {
            match parser.quoted() {
                Ok(Some(_)) => continue,
                Ok(None) => {}
                Err(_) => return,
            }
        }
        match (next, parser.depth) {
            ('[' | '{' | '(', _) => parser.depth += 1,
            (']' | '}' | ')', 0) => return,
            (']' | '}' | ')', _) => parser.depth -= 1,
            (_, 0) if let Some(at) = candidates.iter().position(|it| *it == next) => {
                found[at] = true
            }
            _ => {}
        }
        parser.rest = &parser.rest[next.len_utf8()..];
        previous = next;
    }
}

fn preferred(found: [bool; SEPARATORS.len()]) -> char {
    found.iter().position(|is_found| *is_found).map_or(SPACE, |at| SEPARATORS[at])
}

/// The elements of the list in `cell`.
pub(super) fn parse(cell: &str, separator: char) -> Parsed<Vec<Value<'_>>> {
    let mut parser = Parser { rest: cell, depth: 0 };
    if !has_brackets(cell) {
        return parser.elements(separator, None);
    }
    match parser.value(separator, None)? {
        _ if !parser.rest.trim().is_empty() => Err("text follows its closing bracket".into()),
        Value::List(elements) => Ok(elements),
        Value::Record(fields) if fields.is_empty() => Ok(Vec::new()),
        _ => Err("it is a single record".into()),
    }
}

#[derive(Clone, Copy)]
struct Parser<'a> {
    rest: &'a str,
    depth: usize,
}

impl<'a> Parser<'a> {
    /// Consumes `token` if it comes next.
    fn eat(&mut self, token: char) -> bool {
        self.rest = self.rest.trim_start();
        let Some(rest) = self.rest.strip_prefix(token) else { return false };
        self.rest = rest;
        true
    }

    /// Consumes the bracket `close` if it comes next. Without one, a list ends with the cell.
    fn ends(&mut self, close: Option<char>) -> Parsed<bool> {
        self.rest = self.rest.trim_start();
        match close {
            Some(close) if self.rest.is_empty() => Err(format!("a closing `{close}` is missing")),
            Some(close) => Ok(self.eat(close)),
            None => Ok(self.rest.is_empty()),
        }
    }

    /// Reads items up to `close`. A separator may follow the last one.
    fn items<T>(
        &mut self,
        separator: char,
        close: Option<char>,
        item: impl Fn(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(format!("it nests more than {MAX_DEPTH} levels deep"));
        }
        let mut items = Vec::new();
        while !self.ends(close)? {
            items.push(item(self)?);
            if self.ends(close)? {
                break;
            }
            if separator != SPACE && !self.eat(separator) {
                return Err(format!("a `{separator}` is missing between two values"));
            }
        }
        self.depth -= 1;
        Ok(items)
    }

    fn elements(&mut self, separator: char, close: Option<char>) -> Parsed<Vec<Value<'a>>> {
        self.items(separator, close, |parser| parser.value(separator, close))
    }

    /// Reads a value in a list or record that has this separator and this closing bracket.
    fn value(&mut self, separator: char, close: Option<char>) -> Parsed<Value<'a>> {
        self.rest = self.rest.trim_start();
        if let Some(text) = self.quoted()? {
            return Ok(Value::Quoted(text));
        }
        for (open, close) in [('[', ']'), ('(', ')'), ('{', '}')] {
            if !self.eat(open) {
                continue;
            }
            if open == '{' && self.starts_record() {
                return self.items(',', Some(close), Self::field).map(Value::Record);
            }
            let separator = if self.depth == 0 { separator } else { self.inner_separator() };
            return self.elements(separator, Some(close)).map(Value::List);
        }
        self.word(separator, close)
    }

    /// The separator of a list inside an element, after its opening bracket.
    fn inner_separator(self) -> char {
        let mut found = [false; SEPARATORS.len()];
        find_separators(self.rest, &SEPARATORS, &mut found);
        preferred(found)
    }

    fn starts_record(self) -> bool {
        let mut ahead = self;
        ahead.eat('}') || matches!(ahead.key(), Ok(Some(_)))
    }

    /// Reads the name of a field and the colon after it, if they come next.
    fn key(&mut self) -> Parsed<Option<Cow<'a, str>>> {
        self.rest = self.rest.trim_start();
        let name = match self.quoted()? {
            Some(name) => name,
            None if self.rest.starts_with(char::is_alphabetic) => {
                self.take_while(|c| c.is_alphanumeric() || c == '_').into()
            }
            None => return Ok(None),
        };
        Ok(self.eat(':').then_some(name))
    }

    fn field(&mut self) -> Parsed<(Cow<'a, str>, Value<'a>)> {
        let name = self.key()?.ok_or("a field lacks its name or its colon")?;
        Ok((name, self.value(',', Some('}'))?))
    }

    fn take_while(&mut self, test: impl Fn(char) -> bool) -> &'a str {
        let length = self.rest.find(|c| !test(c)).unwrap_or(self.rest.len());
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    fn word(&mut self, separator: char, close: Option<char>) -> Parsed<Value<'a>> {
        let ends_word = |c: char| {
            c == separator || Some(c) == close || (separator == SPACE && c.is_whitespace())
        };
        let word = self.take_while(|c| !ends_word(c)).trim_end();
        // `100 200` would otherwise pass as one number with a thousands separator.
        let is_spaced_numbers =
            word.contains(SPACE) && word.split_whitespace().all(|part| part.parse::<f64>().is_ok());
        match without_numpy_type(word) {
            "" if close.is_some() => Err("a value is missing".into()),
            "..." | "…" => Err("`...` stands for elements that were not written".into()),
            _ if is_spaced_numbers => Err(format!("a `{separator}` is missing between two values")),
            word if word.is_empty() || NULLS.contains(&word) => Ok(Value::Null),
            word => Ok(Value::Word(word)),
        }
    }

    /// Reads text in single or double quotes, if it comes next.
    fn quoted(&mut self) -> Parsed<Option<Cow<'a, str>>> {
        let Some(quote @ (b'"' | b'\'')) = self.rest.bytes().next() else { return Ok(None) };
        let mut end = 1;
        loop {
            match self.rest.as_bytes().get(end) {
                None => return Err("a quote is never closed".into()),
                Some(b'\\') => end += 2,
                Some(byte) if *byte == quote => break,
                Some(_) => end += 1,
            }
        }
        let (literal, rest) = self.rest.split_at(end + 1);
        self.rest = rest;
        let text = &literal[1..end];
        if !text.contains('\\') {
            return Ok(Some(text.into()));
        }
        // Python's escapes are mostly those of JSON.
        let unescaped = serde_json::from_str(literal).or_else(|_| {
            serde_json::from_str(&format!("\"{}\"", text.replace("\\'", "'").replace('"', "\\\"")))
        });
        Ok(Some(Cow::Owned(unescaped.unwrap_or_else(|_| text.to_owned()))))
    }
}

/// Python prints numpy's values in a list as `np.int64(3)`, `np.str_('a')` and `np.True_`.
fn without_numpy_type(word: &str) -> &str {
    let Some(typed) = word.strip_prefix("np.") else { return word };
    match typed.strip_suffix(')').and_then(|call| call.split_once('(')) {
        Some((_, value)) => value.trim_matches('\''),
        None => typed.strip_suffix('_').unwrap_or(word),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(cell: &str) -> Parsed<Vec<Value<'_>>> {
        parse(cell, separator([cell].into_iter(), false))
    }

    #[test]
    fn every_notation_gives_the_same_elements() {
        for cell in [
            "[1,2,3]",
            "[ 1, 2, 3, ]",
            "[1  2\n 3]",
            "{1,2,3}",
            "(1, 2, 3)",
            "1;2;3",
            "1 | 2 | 3",
            "1 2 3",
            "[np.int64(1), np.int64(2), np.int64(3)]",
        ] {
            assert_eq!(parsed(cell), Ok(["1", "2", "3"].map(Value::Word).into()), "{cell}");
        }
        for cell in ["", "[]", "[ ]", "{}"] {
            assert_eq!(parsed(cell), Ok(Vec::new()), "{cell}");
        }
    }

    #[test]
    fn quotes_hide_separators_and_brackets() {
        let expected = || Ok(vec![Value::Quoted("a;]".into()), Value::Quoted("é'\"".into())]);
        assert_eq!(parsed(r#"["a;]", "\u00e9'\""]"#), expected());
        assert_eq!(parsed(r#"['a;]' 'é\'"']"#), expected());
        assert_eq!(parsed("O'Neil;d'Arc"), Ok(vec![Value::Word("O'Neil"), Value::Word("d'Arc")]));
    }

    #[test]
    fn a_list_inside_an_element_has_its_own_separator() {
        for cell in [
            "[[1, 2, 3]]",
            "[[1 2 3]]",
            "[[ 1 ,2 ,3 ]]",
            r#"[["a b", "c]", "d"]]"#,
            r#"[[{"a": 1}, {"a": [2, 3]}, {}]]"#,
            "[[[1 2] [3 4] [5 6]]]",
        ] {
            let found = parsed(cell);
            assert!(
                matches!(found.as_deref(), Ok([Value::List(inner)]) if inner.len() == 3),
                "{cell}"
            );
        }
    }

    #[test]
    fn a_broken_list_is_refused() {
        for (cell, cause) in [
            ("[1, 2", "a closing `]` is missing"),
            ("[1, 2}", "a closing `]` is missing"),
            ("[1,, 2]", "a value is missing"),
            ("[1, 100 200]", "a `,` is missing between two values"),
            ("[1 2 ... 9]", "`...` stands for elements that were not written"),
            ("[1] 2", "text follows its closing bracket"),
            ("['a, 1]", "a quote is never closed"),
            (r#"{"a": 1}"#, "it is a single record"),
            (r#"[{"a": 1, 2}]"#, "a field lacks its name or its colon"),
            (&"[".repeat(10_000), "it nests more than 32 levels deep"),
        ] {
            assert_eq!(parsed(cell), Err(cause.into()), "{cell}");
        }
    }
}
