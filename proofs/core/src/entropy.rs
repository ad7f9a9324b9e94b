use zeroize::Zeroizing;

use crate::{Code, Error, Result};

/// Draws 32 random bytes from the operating system.
pub fn entropy() -> Result<Zeroizing<[u8; 32]>> {
    let mut entropy = Zeroizing::new([0; 32]);
    getrandom::fill(&mut *entropy)
        .map_err(|why| Error::new(Code::Internal, format!("the system gave no entropy: {why}")))?;
    Ok(entropy)
}
