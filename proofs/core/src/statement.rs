use std::collections::BTreeMap;

use crate::text::size;
use crate::{Error, Reader, Result};

/// The longest context that a statement can bind.
pub const MAX_CONTEXT_BYTES: usize = 1024;
/// Small enough that a statement always fits in a gRPC reply.
const MAX_STATEMENT_BYTES: usize = 1 << 20;
const MAX_NAME_BYTES: usize = 64;

/// A circuit's parameters, each in its canonical spelling.
pub type Params = BTreeMap<String, String>;

/// A circuit's identity: a hash of everything that a verifier needs of the circuit.
pub type VerifierHash = [u8; 32];

/// What a proof claims. Its text is printable ASCII without spaces, so it is safe to show.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Statement {
    /// The circuit's name.
    pub circuit: String,
    /// The circuit's identity.
    pub verifier_hash: VerifierHash,
    /// The proof system's name.
    pub system: String,
    /// Every parameter of the circuit, defaults included.
    pub params: Params,
    /// The public values.
    pub public: Vec<String>,
    /// Bytes bound into the proof, so that it cannot be replayed elsewhere.
    pub context: Vec<u8>,
}

impl Statement {
    /// The one encoding of this statement, as `docs/format.md` gives it.
    pub fn encode(&self) -> Vec<u8> {
        fn count(out: &mut Vec<u8>, count: usize) {
            // A count that does not fit makes an encoding that `decode` refuses.
            out.extend(u32::try_from(count).unwrap_or(u32::MAX).to_le_bytes());
        }
        fn sized(out: &mut Vec<u8>, bytes: impl AsRef<[u8]>) {
            count(out, bytes.as_ref().len());
            out.extend(bytes.as_ref());
        }

        let mut out = Vec::with_capacity(256);
        sized(&mut out, &self.circuit);
        out.extend(self.verifier_hash);
        sized(&mut out, &self.system);
        count(&mut out, self.params.len());
        for (key, value) in &self.params {
            sized(&mut out, key);
            sized(&mut out, value);
        }
        count(&mut out, self.public.len());
        for value in &self.public {
            sized(&mut out, value);
        }
        sized(&mut out, &self.context);
        out
    }

    /// Reads exactly what [`encode`](Self::encode) writes.
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        check_length(bytes.len(), MAX_STATEMENT_BYTES, "the statement")?;
        let mut reader = Reader::new(bytes);
        let circuit = name(&mut reader, "the circuit's name")?;
        let verifier_hash = reader.array("the verifier hash")?;
        let system = name(&mut reader, "the system's name")?;

        let mut params = Params::new();
        for _ in 0..reader.u32("the parameter count")? {
            let key = name(&mut reader, "a parameter's name")?;
            if params.last_key_value().is_some_and(|(last, _)| *last >= key) {
                return Err(Error::malformed("the parameters are repeated or out of order"));
            }
            params.insert(key, text(&mut reader, "a parameter's value")?);
        }

        let mut public = Vec::new();
        for _ in 0..reader.u32("the count of public values")? {
            public.push(text(&mut reader, "a public value")?);
        }

        let context = reader.sized("the context")?;
        check_length(context.len(), MAX_CONTEXT_BYTES, "the context")?;
        reader.finish("the statement")?;
        Ok(Self { circuit, verifier_hash, system, params, public, context: context.to_vec() })
    }
}

fn check_length(bytes: usize, limit: usize, what: &str) -> Result<()> {
    if bytes > limit {
        let (found, limit) = (size(bytes as u64), size(limit as u64));
        return Err(Error::malformed(format!("{what} has {found}; the limit is {limit}")));
    }
    Ok(())
}

fn name(reader: &mut Reader, what: &str) -> Result<String> {
    let name = text(reader, what)?;
    check_length(name.len(), MAX_NAME_BYTES, what)?;
    Ok(name)
}

fn text(reader: &mut Reader, what: &str) -> Result<String> {
    let bytes = reader.sized(what)?;
    if !bytes.iter().all(u8::is_ascii_graphic) {
        return Err(Error::malformed(format!("{what} is not printable ASCII")));
    }
    Ok(bytes.iter().copied().map(char::from).collect())
}
