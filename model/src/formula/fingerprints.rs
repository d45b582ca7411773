//! Checks that an expression asks nothing of a string but whether it equals another.
//!
//! A string reads as its fingerprint, which is a number that depends on the recording's key.
//!
//! ```text
//! from == to, count_distinct(items[].sku)     allowed
//! from < to, sku % 4, currency == 17          refused
//! ```

use super::{Aggregation, Binary, Expr};

impl Expr {
    /// Whether the value is a fingerprint, given which inputs are. It is an error, worded for the
    /// user, to do anything with one but copy it, count it or compare it with another.
    pub fn gives_fingerprint(&self, is_input: &dyn Fn(&Self) -> bool) -> Result<bool, String> {
        let gives = |part: &Self| part.gives_fingerprint(is_input);
        let plain = |part: &Self| if gives(part)? { Err(self.misuse_of(part)) } else { Ok(false) };
        match self {
            _ if is_input(self) => Ok(true),
            Self::Binary(Binary::Equal | Binary::NotEqual, a, b) => match (gives(a)?, gives(b)?) {
                (true, false) => Err(self.misuse_of(a)),
                (false, true) => Err(self.misuse_of(b)),
                _ => Ok(false),
            },
            Self::If(condition, a, b) => {
                plain(condition)?;
                // Beside a string, a number is a surrogate, or 0 for the empty string.
                let is_number = |arm: &Self| matches!(arm, Self::Number(_));
                match (gives(a)?, gives(b)?) {
                    (true, false) if !is_number(b) => Err(self.misuse_of(a)),
                    (false, true) if !is_number(a) => Err(self.misuse_of(b)),
                    (a, b) => Ok(a || b),
                }
            }
            Self::Aggregate { op, term, filter } => {
                filter.as_deref().map(plain).transpose()?;
                match op {
                    Aggregation::First | Aggregation::Last => gives(term),
                    Aggregation::CountDistinct => gives(term).and(Ok(false)),
                    _ => plain(term),
                }
            }
            _ => self.children().into_iter().try_fold(false, |_, operand| plain(operand)),
        }
    }

    fn misuse_of(&self, text: &Self) -> String {
        format!(
            "in `{self}`, `{text}` is a string whose text is not kept; it has a `len()`, and can \
             be copied, counted with `count_distinct` or compared with another by `==`"
        )
    }
}
