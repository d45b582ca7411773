//! The parameters of a URL's query, or of a form in the same encoding.
//!
//! ```text
//! q=ripe+pear&id=1&id=2&tags=a,b&size[]=3     q: "ripe pear", id: [1, 2], tags: [a, b], size: [3]
//! ```

use std::borrow::Cow;
use std::collections::HashMap;

use percent_encoding::percent_decode;

/// Parameters with further names are left out.
const MAX_PARAMETERS: usize = 1024;
/// The numbers of cards, phones and accounts are longer.
const MAX_QUANTITY_DIGITS: usize = 9;

/// All that a query has under one name.
pub struct Parameter<'a> {
    /// The name, without `[]` at its end.
    pub name: String,
    /// Whether it has come without `=`, as in `?pretty`.
    pub is_bare: bool,
    values: Vec<Cow<'a, [u8]>>,
    has_brackets: bool,
}

impl Parameter<'_> {
    /// Its values. Commas part them too, if its name is a plural or it `is_id`. In any other
    /// parameter a comma is more likely to be part of a text.
    pub fn values(&self, is_id: bool) -> impl Iterator<Item = &[u8]> + Clone {
        let has_commas = is_id || self.name.ends_with('s');
        self.values
            .iter()
            .flat_map(move |value| value.split(move |byte| has_commas && *byte == b','))
    }

    /// Whether it has several [values](Self::values), or is written as a list.
    pub fn is_list(&self, is_id: bool) -> bool {
        self.has_brackets || self.values(is_id).nth(1).is_some()
    }
}

/// The parameters in the order of their first values.
pub fn parameters(text: &[u8]) -> Vec<Parameter<'_>> {
    let mut parameters = Vec::<Parameter>::new();
    let mut positions = HashMap::new();
    for pair in text.split(|byte| *byte == b'&').filter(|pair| !pair.is_empty()) {
        let mut parts = pair.splitn(2, |byte| *byte == b'=').map(decode);
        let written = parts.next().unwrap_or_default();
        let value = parts.next();
        let position = *positions.entry(written).or_insert_with_key(|written| {
            let bare = written.strip_suffix(b"[]");
            let name = String::from_utf8_lossy(bare.unwrap_or(written)).into_owned();
            parameters.push(Parameter {
                name,
                is_bare: value.is_none(),
                values: Vec::new(),
                has_brackets: bare.is_some(),
            });
            parameters.len() - 1
        });
        parameters[position].values.push(value.unwrap_or_default());
        if parameters.len() >= MAX_PARAMETERS {
            break;
        }
    }
    parameters
}

/// Returns `text` if it is a decimal number that is short enough to be a quantity. A leading zero
/// or a plus makes it a code.
pub fn quantity(text: &[u8]) -> Option<&str> {
    let text = str::from_utf8(text).ok()?;
    let (whole, fraction) = text.split_once('.').unwrap_or((text, "0"));
    let digits = whole.strip_prefix('-').unwrap_or(whole);
    let is_digits = |text: &str| {
        (1..=MAX_QUANTITY_DIGITS).contains(&text.len())
            && text.bytes().all(|byte| byte.is_ascii_digit())
    };
    let is_code = digits.len() > 1 && digits.starts_with('0');
    if is_digits(digits) && is_digits(fraction) && !is_code { Some(text) } else { None }
}

fn decode(text: &[u8]) -> Cow<'_, [u8]> {
    if !text.contains(&b'+') {
        return percent_decode(text).into();
    }
    let spaced: Vec<u8> = text.iter().map(|&byte| if byte == b'+' { b' ' } else { byte }).collect();
    percent_decode(&spaced).collect()
}
