//! Tells what kind of file a circuit is from its first bytes, so that a mistaken file can be named.

use proofmill_core::text::decode;

use crate::{wtns, zkey};

pub(crate) const WASM_MAGIC: &[u8; 4] = b"\0asm";

/// How many bytes of a file are enough to tell its kind.
pub(crate) const START_BYTES: u64 = 4096;

/// The files of circom and snarkjs that someone may give as a circuit.
pub enum Kind {
    /// A `.zkey`, which is a proving key.
    Zkey,
    /// JSON, which should be a `verification_key.json`.
    Json,
    /// A `.wasm`, which is a witness generator.
    Wasm,
    /// A `.circom` file.
    Source,
    /// A binary file that is no circuit, with its extension.
    Other(&'static str),
}

impl Kind {
    /// Tells a file's kind. `None` for a file that is not circom's or snarkjs's, which includes every Bristol file.
    pub fn of(start: &[u8]) -> Option<Self> {
        match start.first_chunk() {
            Some(zkey::MAGIC) => Some(Self::Zkey),
            Some(WASM_MAGIC) => Some(Self::Wasm),
            Some(wtns::MAGIC) => Some(Self::Other("wtns")),
            Some(b"r1cs") => Some(Self::Other("r1cs")),
            Some(b"ptau") => Some(Self::Other("ptau")),
            _ => Self::of_text(decode(start).trim_start()),
        }
    }

    /// The extension of a binary file that starts with these bytes.
    pub(crate) fn extension_of(start: &[u8]) -> Option<&'static str> {
        match Self::of(start)? {
            Self::Zkey => Some("zkey"),
            Self::Wasm => Some("wasm"),
            Self::Other(extension) => Some(extension),
            Self::Json | Self::Source => None,
        }
    }

    fn of_text(text: &str) -> Option<Self> {
        match text.chars().next()? {
            // A Bristol file starts with a number or a comment, and its comments can say anything.
            '0'..='9' | '#' => None,
            '{' | '[' => Some(Self::Json),
            _ if is_source(text) => Some(Self::Source),
            // A key with a stray first line, or within a script, should get the JSON parser's error.
            _ => text.contains("\"protocol\"").then_some(Self::Json),
        }
    }
}

/// Whether the text starts as circom's language does, after any comments.
fn is_source(mut text: &str) -> bool {
    loop {
        let comment_end = match text.as_bytes() {
            [b'/', b'/', ..] => "\n",
            [b'/', b'*', ..] => "*/",
            _ => break,
        };
        // A licence can fill all the bytes that were read.
        text = text[2..].split_once(comment_end).map_or("", |(_, rest)| rest.trim_start());
    }
    let mut words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    match words.next() {
        Some("pragma") => words.next() != Some("solidity"),
        Some(word) => ["include", "template", "function", "bus", "component"].contains(&word),
        None => text.is_empty(),
    }
}
