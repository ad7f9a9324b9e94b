use crate::{Code, Error, Reader, Result, Statement};

/// Copying a file as text changes the high bit or the line ending, so the damage is noticed.
const MAGIC: [u8; 8] = *b"\x89PMILL\r\n";

/// The version of the proof file that this release writes.
pub const FORMAT_VERSION: u32 = 1;

/// A parsed proof file: magic, format version, statement, body.
#[derive(Debug)]
pub struct ProofFile<'a> {
    /// What the proof claims.
    pub statement: Statement,
    /// The bytes from the magic to the end of the statement, which every transcript binds.
    pub header: &'a [u8],
    /// The proof system's own bytes.
    pub body: &'a [u8],
}

impl<'a> ProofFile<'a> {
    /// The header of a proof of `statement`. The body follows it, to the end of the file.
    pub fn header_of(statement: &Statement) -> Vec<u8> {
        let statement = statement.encode();
        let length = u32::try_from(statement.len()).unwrap_or(u32::MAX);
        [&MAGIC[..], &FORMAT_VERSION.to_le_bytes(), &length.to_le_bytes(), &statement].concat()
    }

    /// Splits a file into its parts. The body is the proof system's to check.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        if bytes.is_empty() {
            return Err(Error::malformed("the proof is empty"));
        }
        if bytes.iter().zip(MAGIC).any(|(&found, magic)| found != magic) {
            return Err(Error::malformed("this is not a proofmill proof file"));
        }
        let mut reader = Reader::new(bytes);
        reader.array::<8>("the magic")?;
        let version = reader.u32("the format version")?;
        if version != FORMAT_VERSION {
            return Err(Error::new(
                Code::UnsupportedVersion,
                format!(
                    "the proof has format version {version}; this release reads {FORMAT_VERSION}"
                ),
            ));
        }
        let statement = Statement::decode(reader.sized("the statement")?)?;
        let (header, body) = bytes.split_at(bytes.len() - reader.rest().len());
        Ok(Self { statement, header, body })
    }
}
