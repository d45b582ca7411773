//! The integers and strings that protobuf, digests and trace records are made of.

/// Why bytes could not be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// They end too early.
    Short,
    /// They break the format, or pass a limit.
    Invalid,
}

impl From<Fault> for std::io::Error {
    fn from(_: Fault) -> Self {
        std::io::ErrorKind::InvalidData.into()
    }
}

/// Bytes that are consumed from the front.
pub struct Input<'a>(pub &'a [u8]);

impl<'a> Input<'a> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], Fault> {
        let (head, rest) = self.0.split_first_chunk().ok_or(Fault::Short)?;
        self.0 = rest;
        Ok(*head)
    }

    pub fn byte(&mut self) -> Result<u8, Fault> {
        self.array().map(|[byte]| byte)
    }

    pub fn varint(&mut self) -> Result<u64, Fault> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        Err(Fault::Invalid)
    }

    /// A varint that must fit a narrower type.
    pub fn narrow<T: TryFrom<u64>>(&mut self) -> Result<T, Fault> {
        self.varint()?.try_into().map_err(|_| Fault::Invalid)
    }

    pub fn signed(&mut self) -> Result<i64, Fault> {
        self.varint().map(unzigzag)
    }

    /// Bytes behind their length.
    pub fn delimited(&mut self) -> Result<&'a [u8], Fault> {
        let length = self.narrow()?;
        self.0.split_off(..length).ok_or(Fault::Short)
    }

    /// Text behind its length.
    pub fn name(&mut self) -> Result<crate::Name, Fault> {
        str::from_utf8(self.delimited()?).map(Into::into).map_err(|_| Fault::Invalid)
    }

    pub fn double(&mut self) -> Result<f64, Fault> {
        self.array().map(f64::from_le_bytes)
    }

    pub fn varints<const N: usize>(&mut self) -> Result<[u64; N], Fault> {
        let mut numbers = [0; N];
        for number in &mut numbers {
            *number = self.varint()?;
        }
        Ok(numbers)
    }
}

/// The writing side of [`Input`].
pub trait Output {
    fn varint(&mut self, number: u64);
    fn delimited(&mut self, bytes: &[u8]);

    fn varints(&mut self, numbers: &[u64]) {
        numbers.iter().for_each(|number| self.varint(*number));
    }

    fn signed(&mut self, number: i64) {
        self.varint(((number << 1) ^ (number >> 63)) as u64);
    }
}

impl Output for Vec<u8> {
    fn varint(&mut self, mut number: u64) {
        while number >= 0x80 {
            self.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.push(number as u8);
    }

    fn delimited(&mut self, bytes: &[u8]) {
        self.varint(bytes.len() as u64);
        self.extend_from_slice(bytes);
    }
}

pub(crate) fn unzigzag(number: u64) -> i64 {
    (number >> 1) as i64 ^ -((number & 1) as i64)
}
