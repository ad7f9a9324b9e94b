use std::fmt;

use zeroize::Zeroizing;

/// The secret, as the caller gave it. It is wiped when dropped, and cannot be printed.
#[derive(Clone)]
pub struct Witness(Zeroizing<Vec<u8>>);

impl Witness {
    /// Takes over the buffer, to wipe it later.
    pub fn new(bytes: impl Into<Zeroizing<Vec<u8>>>) -> Self {
        Self(bytes.into())
    }

    /// The secret bytes.
    pub fn expose(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Debug for Witness {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Witness(..)")
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn debug_shows_neither_bytes_nor_length() {
        assert_eq!(format!("{:?}", super::Witness::new(b"secret".to_vec())), "Witness(..)");
    }
}
