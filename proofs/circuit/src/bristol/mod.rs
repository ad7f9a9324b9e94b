//! Boolean circuits as text: Bristol Fashion, and the older Bristol format.

mod definition;
mod lines;
mod link;
mod read;
mod write;

#[doc(hidden)]
pub use definition::Bristol;
use proofmill_core::Error;
pub use read::read;
pub use write::write;

fn at_line(line: u32, message: impl std::fmt::Display) -> Error {
    Error::invalid("circuit", format!("line {line}: {message}"))
}
