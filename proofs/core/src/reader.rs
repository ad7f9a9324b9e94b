use crate::text::size;
use crate::{Error, Result};

/// A cursor over an untrusted proof. The reader only borrows, so a length field never sizes an allocation.
#[derive(Debug)]
pub struct Reader<'a> {
    rest: &'a [u8],
}

impl<'a> Reader<'a> {
    /// Starts at the first of `bytes`.
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes }
    }

    /// The bytes not yet read.
    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    /// The next `count` bytes, which an error calls `what`.
    pub fn bytes(&mut self, count: u64, what: &str) -> Result<&'a [u8]> {
        let split = usize::try_from(count).ok().and_then(|at| self.rest.split_at_checked(at));
        let (taken, rest) = split.ok_or_else(|| self.truncated(count, what))?;
        self.rest = rest;
        Ok(taken)
    }

    /// The next `N` bytes.
    pub fn array<const N: usize>(&mut self, what: &str) -> Result<[u8; N]> {
        let (taken, rest) =
            self.rest.split_first_chunk().ok_or_else(|| self.truncated(N as u64, what))?;
        self.rest = rest;
        Ok(*taken)
    }

    /// A little-endian 32-bit number.
    pub fn u32(&mut self, what: &str) -> Result<u32> {
        self.array(what).map(u32::from_le_bytes)
    }

    /// Bytes that follow their 32-bit length.
    pub fn sized(&mut self, what: &str) -> Result<&'a [u8]> {
        let count = self.u32(what)?;
        self.bytes(count.into(), what)
    }

    /// Refuses anything left after `what`.
    pub fn finish(self, what: &str) -> Result<()> {
        match self.rest.len() {
            0 => Ok(()),
            extra => Err(Error::malformed(format!("{extra} trailing bytes follow {what}"))),
        }
    }

    fn truncated(&self, needed: u64, what: &str) -> Error {
        let (needed, left) = (size(needed), size(self.rest.len() as u64));
        Error::malformed(format!(
            "the proof is truncated: {what} needs {needed}, and the proof has {left} left"
        ))
    }
}
