//! The bytes of a proof's body.

use proofmill_circuit::constraints::Constraints;
use proofmill_core::{Error, Reader, Result};

use crate::setting::{Layout, Setting};
use crate::transcript::{Challenge, Hash, Salt};

/// A proof, with its fields in the order of the file.
#[derive(Clone)]
pub(crate) struct Body<'a> {
    pub(crate) layout: Layout,
    pub(crate) salt: Salt,
    pub(crate) challenge: Challenge,
    /// `U(w)`.
    pub(crate) hash_of_w: [u128; 2],
    /// `Check(z, y)` at `y` = 1 to `d`.
    pub(crate) answers: Vec<u128>,
    /// Each tree's correction in turn.
    pub(crate) corrections: &'a [u8],
    pub(crate) openings: Vec<Opening>,
}

/// What a verifier needs to rebuild every leaf of a tree but one.
#[derive(Clone)]
pub(crate) struct Opening {
    pub(crate) hidden_commitment: Hash,
    /// The siblings of the path to the hidden leaf, from the top.
    pub(crate) siblings: Vec<u128>,
}

/// Reads little-endian blocks.
pub(crate) fn blocks_of(bytes: &[u8]) -> impl Iterator<Item = u128> {
    bytes.as_chunks().0.iter().copied().map(u128::from_le_bytes)
}

pub(crate) fn read_setting(reader: &mut Reader) -> Result<Setting> {
    let [byte] = reader.array("the setting")?;
    Setting::from_byte(byte)
        .ok_or_else(|| Error::malformed(format!("vole has no setting numbered {byte}")))
}

impl<'a> Body<'a> {
    pub(crate) fn parse(bytes: &'a [u8], constraints: &Constraints) -> Result<Self> {
        let mut reader = Reader::new(bytes);
        let layout = Layout::new(read_setting(&mut reader)?, constraints);
        let Setting { trees, depth, .. } = layout.setting;
        let blocks = |reader: &mut Reader, count: usize, what| -> Result<Vec<u128>> {
            Ok(blocks_of(reader.bytes(16 * count as u64, what)?).collect())
        };

        let salt = reader.array("the salt")?;
        let challenge =
            Challenge { hash: reader.array("the challenge")?, counter: reader.u32("the counter")? };
        let hash_of_w = blocks(&mut reader, 2, "the hash of the committed bits")?;
        let hash_of_w = [hash_of_w[0], hash_of_w[1]];
        let answers = blocks(&mut reader, layout.degree, "the list of answers")?;
        let corrections =
            reader.bytes((16 * trees * layout.blocks()) as u64, "the list of corrections")?;
        let opening = |_| {
            let hidden_commitment = reader.array("a hidden leaf's commitment")?;
            Ok(Opening {
                hidden_commitment,
                siblings: blocks(&mut reader, depth, "a tree's opening")?,
            })
        };
        let openings = (0..trees).map(opening).collect::<Result<_>>()?;
        reader.finish("the last opening")?;
        Ok(Self { layout, salt, challenge, hash_of_w, answers, corrections, openings })
    }

    /// The bytes of one tree's correction.
    pub(crate) fn correction(&self, tree: usize) -> &'a [u8] {
        let bytes = 16 * self.layout.blocks();
        &self.corrections[tree * bytes..][..bytes]
    }

    /// Writes the proof file.
    pub(crate) fn write(&self, header: &[u8]) -> Vec<u8> {
        let mut file = Vec::with_capacity(header.len() + self.layout.body_bytes());
        file.extend(header);
        file.push(self.layout.setting.byte);
        file.extend(self.salt);
        file.extend(self.challenge.hash);
        file.extend(self.challenge.counter.to_le_bytes());
        file.extend(
            self.hash_of_w.iter().chain(&self.answers).flat_map(|block| block.to_le_bytes()),
        );
        file.extend(self.corrections);
        for opening in &self.openings {
            file.extend(opening.hidden_commitment);
            file.extend(opening.siblings.iter().flat_map(|node| node.to_le_bytes()));
        }
        file
    }
}
