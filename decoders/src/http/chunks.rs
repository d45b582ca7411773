//! Follows the chunked transfer coding (RFC 9112, section 7.1).
//!
//! ```text
//! 5;note ␍␊ hello ␍␊ 0 ␍␊ trailer: 1 ␍␊ ␍␊      the content is "hello"
//! ```

use crate::Unreadable;
use crate::framer::take;

/// What the next byte belongs to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Chunks {
    /// The size of a chunk, which is none before its first digit.
    Size(Option<u64>),
    /// The rest of the line that states this size.
    Extension(u64),
    /// The content of a chunk, of which this many bytes are left.
    Content(u64),
    /// The line end after the content.
    ContentEnd,
    /// A line of the trailers. One that stays empty ends the body.
    Trailer {
        is_empty: bool,
    },
    Done,
}

impl Chunks {
    pub(super) const START: Self = Self::Size(None);

    /// Consumes either content, which it returns, or the framing up to the next content.
    pub(super) fn next<'a>(
        &mut self,
        input: &mut &'a [u8],
    ) -> Result<Option<&'a [u8]>, Unreadable> {
        if let Self::Content(remaining) = *self {
            let content = take(input, remaining);
            *self = match remaining - content.len() as u64 {
                0 => Self::ContentEnd,
                remaining => Self::Content(remaining),
            };
            return Ok(Some(content));
        }
        while !matches!(self, Self::Content(_) | Self::Done)
            && let Some(&byte) = input.split_off_first()
        {
            *self = self.after(byte).ok_or(Unreadable::Malformed)?;
        }
        Ok(None)
    }

    fn after(self, byte: u8) -> Option<Self> {
        Some(match (self, byte) {
            (Self::Size(size), _) if let Some(digit) = char::from(byte).to_digit(16) => {
                Self::Size(Some(size.unwrap_or(0).checked_mul(16)? + u64::from(digit)))
            }
            (Self::Size(Some(0)) | Self::Extension(0), b'\n') => Self::Trailer { is_empty: true },
            (Self::Size(Some(size)) | Self::Extension(size), b'\n') => Self::Content(size),
            (Self::Size(Some(size)), b'\r' | b';' | b' ' | b'\t') => Self::Extension(size),
            (Self::ContentEnd, b'\n') => Self::START,
            (Self::Trailer { is_empty: true }, b'\n') => Self::Done,
            (Self::Trailer { .. }, b'\n') => Self::Trailer { is_empty: true },
            (Self::Extension(_), _) | (Self::ContentEnd | Self::Trailer { .. }, b'\r') => self,
            (Self::Trailer { .. }, _) => Self::Trailer { is_empty: false },
            _ => return None,
        })
    }
}
