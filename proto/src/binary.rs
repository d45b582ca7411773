//! The binary primitives of protobuf's wire format, which digests and trace records use too.
//!
//! ```text
//! varint     300    ac 02       seven bits per byte, lowest first (LEB128)
//! signed     -2     03          a varint of the zigzag code: 0, -1, 1, -2 become 0, 1, 2, 3
//! delimited  "ab"   02 61 62    a varint length, then the bytes
//! ```

/// Why bytes could not be decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecodeError {
    /// The bytes end in the middle of a value, so more bytes could mend them.
    Truncated,
    /// The bytes break the format or exceed a limit.
    Invalid,
}

impl From<DecodeError> for std::io::Error {
    fn from(_: DecodeError) -> Self {
        std::io::ErrorKind::InvalidData.into()
    }
}

/// Decodes values from the front of a slice. The field holds the bytes that are still unread.
pub struct ByteReader<'a>(pub &'a [u8]);

impl<'a> ByteReader<'a> {
    /// Whether all bytes have been read.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Reads the next `N` bytes.
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], DecodeError> {
        let (head, rest) = self.0.split_first_chunk().ok_or(DecodeError::Truncated)?;
        self.0 = rest;
        Ok(*head)
    }

    /// Reads one byte.
    pub fn byte(&mut self) -> Result<u8, DecodeError> {
        self.array().map(|[byte]| byte)
    }

    /// Reads a varint. prost's decoder would not tell a truncated one from an invalid one.
    #[inline(always)]
    pub fn varint(&mut self) -> Result<u64, DecodeError> {
        if let [byte @ ..0x80, rest @ ..] = self.0 {
            self.0 = rest;
            return Ok((*byte).into());
        }
        let (number, rest) = Self(self.0).long_varint()?;
        self.0 = rest;
        Ok(number)
    }

    /// Takes the reader by value, so that callers can keep theirs in registers.
    fn long_varint(mut self) -> Result<(u64, &'a [u8]), DecodeError> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok((number, self.0));
            }
        }
        Err(DecodeError::Invalid)
    }

    /// Reads a varint that must fit the type `T`.
    #[inline(always)]
    pub fn varint_as<T: TryFrom<u64>>(&mut self) -> Result<T, DecodeError> {
        self.varint()?.try_into().map_err(|_| DecodeError::Invalid)
    }

    /// Reads a zigzag-encoded varint.
    pub fn signed(&mut self) -> Result<i64, DecodeError> {
        self.varint().map(unzigzag)
    }

    /// Reads length-delimited bytes.
    #[inline(always)]
    pub fn delimited(&mut self) -> Result<&'a [u8], DecodeError> {
        let length = self.varint_as()?;
        self.0.split_off(..length).ok_or(DecodeError::Truncated)
    }

    /// Reads length-delimited UTF-8 text.
    pub fn name(&mut self) -> Result<crate::Name, DecodeError> {
        str::from_utf8(self.delimited()?).map(Into::into).map_err(|_| DecodeError::Invalid)
    }

    /// Reads a little-endian 64-bit float.
    pub fn double(&mut self) -> Result<f64, DecodeError> {
        self.array().map(f64::from_le_bytes)
    }

    /// Reads `N` varints in a row.
    pub fn varints<const N: usize>(&mut self) -> Result<[u64; N], DecodeError> {
        let mut numbers = [0; N];
        for number in &mut numbers {
            *number = self.varint()?;
        }
        Ok(numbers)
    }
}

/// Appends the values that [`ByteReader`] reads to a buffer.
pub trait WriteBinary {
    /// Appends a varint.
    fn varint(&mut self, number: u64);

    /// Appends the length of `bytes`, and then the bytes.
    fn delimited(&mut self, bytes: &[u8]);

    /// Appends each number as a varint, without a count.
    fn varints(&mut self, numbers: &[u64]) {
        for number in numbers {
            self.varint(*number);
        }
    }

    /// Appends a zigzag-encoded varint.
    fn signed(&mut self, number: i64) {
        self.varint(zigzag(number));
    }
}

impl WriteBinary for Vec<u8> {
    // The tap spends fewer instructions here than in prost's `encode_varint`.
    #[inline]
    fn varint(&mut self, mut number: u64) {
        while number >= 0x80 {
            self.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.push(number as u8);
    }

    #[inline]
    fn delimited(&mut self, bytes: &[u8]) {
        self.varint(bytes.len() as u64);
        self.extend_from_slice(bytes);
    }
}

pub(crate) fn zigzag(number: i64) -> u64 {
    ((number << 1) ^ (number >> 63)) as u64
}

pub(crate) fn unzigzag(number: u64) -> i64 {
    (number >> 1) as i64 ^ -((number & 1) as i64)
}
