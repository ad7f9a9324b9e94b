//! The body of a proof, in ZKB++'s encoding, which holds only what the verifier cannot recompute.
//! `e` is a repetition's challenge.
//!
//! ```text
//! repetitions, salt, challenge
//! for each repetition:  commitment of e+2, seed of e, seed of e+1, gate outputs of e+1
//! for each repetition that opens party 2:  its input share
//! ```
//!
//! The input shares come last, so that every other offset is known before the challenge is.

use proofmill_core::{Code, Error, Reader, Result};

use crate::function::{Decomposition, Shape};
use crate::party::Party;
use crate::transcript::{Commitment, Identity, Salt, Seed, bit_pairs};

/// The part of an opening that precedes the gate outputs.
pub(crate) const OPENING_HEAD_BYTES: usize = size_of::<Commitment>() + 2 * size_of::<Seed>();

/// The sizes of a proof's parts.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    pub(crate) repetitions: u32,
    pub(crate) input_bits: usize,
    pub(crate) gate_bits: usize,
    pub(crate) input_bytes: usize,
    pub(crate) gate_bytes: usize,
    pub(crate) output_bytes: usize,
}

impl Layout {
    pub(crate) fn new(circuit: &dyn Decomposition, repetitions: u32) -> Self {
        let Shape { input_bits, gate_bits, output_bits } = circuit.shape();
        let [input_bytes, gate_bytes, output_bytes] =
            [input_bits, gate_bits, output_bits].map(|bits| bits.div_ceil(8));
        Self { repetitions, input_bits, gate_bits, input_bytes, gate_bytes, output_bytes }
    }

    pub(crate) fn check_input(&self, input: &[u8]) -> Result<()> {
        let (wanted, found) = (self.input_bytes, input.len());
        if found != wanted {
            let message = format!("the circuit takes {wanted} bytes of secret input, got {found}");
            return Err(Error::invalid("witness", message));
        }
        Ok(())
    }

    pub(crate) fn preamble_bytes(&self) -> usize {
        size_of::<u32>() + size_of::<Salt>() + self.repetitions.div_ceil(4) as usize
    }

    pub(crate) fn opening_bytes(&self) -> usize {
        OPENING_HEAD_BYTES + self.gate_bytes
    }

    /// The size of the largest body, in which every repetition opens party 2.
    pub(crate) fn max_body_bytes(&self) -> u64 {
        let each = (self.opening_bytes() + self.input_bytes) as u64;
        u64::from(self.repetitions)
            .saturating_mul(each)
            .saturating_add(self.preamble_bytes() as u64)
    }

    /// The size of an *announcement*: one party's output share and commitment, which are its part
    /// of a repetition's first message.
    pub(crate) fn announcement_bytes(&self) -> usize {
        self.output_bytes + size_of::<Commitment>()
    }
}

/// One repetition's response: the paper's z, plus the one commitment that the verifier cannot
/// recompute.
#[derive(Clone, Copy)]
pub(crate) struct Response<'a> {
    pub(crate) challenge: Party,
    pub(crate) hidden_commitment: Commitment,
    pub(crate) seeds: [Seed; 2],
    /// The outputs of the second opened party's nonlinear gates.
    pub(crate) gates: &'a [u8],
    /// Party 2's input share; empty if that party stays hidden.
    pub(crate) input_share: &'a [u8],
}

impl Response<'_> {
    /// The two opened parties.
    pub(crate) fn opened<'a>(&'a self, salt: &'a Salt, repetition: usize) -> [Identity<'a>; 2] {
        let identity = |seed, party| Identity { salt, seed, repetition: repetition as u32, party };
        [identity(&self.seeds[0], self.challenge), identity(&self.seeds[1], self.challenge.next())]
    }
}

/// A parsed proof body, with the right form and length for its circuit.
pub(crate) struct Body<'a> {
    pub(crate) layout: Layout,
    pub(crate) salt: Salt,
    pub(crate) responses: Vec<Response<'a>>,
}

/// Reads the number of repetitions, which is the first field of a body.
pub(crate) fn read_repetitions(reader: &mut Reader) -> Result<u32> {
    match reader.u32("the repetition count")? {
        0 => Err(Error::malformed("the proof has no repetitions")),
        repetitions => Ok(repetitions),
    }
}

impl<'a> Body<'a> {
    pub(crate) fn parse(bytes: &'a [u8], circuit: &dyn Decomposition) -> Result<Self> {
        let mut reader = Reader::new(bytes);
        let repetitions = read_repetitions(&mut reader)?;
        let layout = Layout::new(circuit, repetitions);
        let salt = reader.array("the salt")?;
        let challenge = reader.bytes(repetitions.div_ceil(4).into(), "the challenge")?;
        let openings = u64::from(repetitions).saturating_mul(layout.opening_bytes() as u64);
        let mut openings = Reader::new(reader.bytes(openings, "the list of opened views")?);

        let mut pairs = bit_pairs(challenge.iter().copied());
        let mut responses = Vec::with_capacity(repetitions as usize);
        for bits in pairs.by_ref().take(repetitions as usize) {
            let challenge = Party::from_bits(bits)
                .ok_or_else(|| Error::malformed("a challenge is 3, but must be 0, 1 or 2"))?;
            let share_bytes = if challenge.opens_input_share() { layout.input_bytes } else { 0 };
            responses.push(Response {
                challenge,
                hidden_commitment: openings.array("a commitment")?,
                seeds: [openings.array("a seed")?, openings.array("a seed")?],
                gates: openings.bytes(layout.gate_bytes as u64, "a view")?,
                input_share: reader.bytes(share_bytes as u64, "an input share")?,
            });
        }
        let has_spare_bits = |bytes: &[u8], bits: usize| {
            !bits.is_multiple_of(8) && bytes.last().is_some_and(|last| last >> (bits % 8) != 0)
        };
        for Response { gates, input_share, .. } in &responses {
            if has_spare_bits(gates, layout.gate_bits)
                || has_spare_bits(input_share, layout.input_bits)
            {
                return Err(Error::malformed("a view's spare bits are not zero"));
            }
        }
        if pairs.any(|bits| bits != 0) {
            return Err(Error::malformed("the challenge's spare bits are not zero"));
        }
        reader.finish("the proof")?;
        Ok(Self { layout, salt, responses })
    }

    pub(crate) fn encode_after(&self, header: &[u8]) -> Vec<u8> {
        let challenge: Vec<_> = self.responses.iter().map(|response| response.challenge).collect();
        let mut bytes = Vec::with_capacity(header.len() + self.layout.max_body_bytes() as usize);
        bytes.extend(header);
        bytes.extend(preamble(&self.salt, &challenge));
        for response in &self.responses {
            bytes.extend(opening_head(&response.hidden_commitment, response.seeds.each_ref()));
            bytes.extend(response.gates);
        }
        bytes.extend(self.responses.iter().flat_map(|response| response.input_share));
        bytes
    }
}

pub(crate) fn preamble(salt: &Salt, challenge: &[Party]) -> Vec<u8> {
    let pack = |four: &[Party]| four.iter().rev().fold(0, |byte, &party| byte << 2 | party as u8);
    let count = (challenge.len() as u32).to_le_bytes();
    count.into_iter().chain(*salt).chain(challenge.chunks(4).map(pack)).collect()
}

pub(crate) fn opening_head(hidden: &[u8], seeds: [&Seed; 2]) -> [u8; OPENING_HEAD_BYTES] {
    let mut head = [0; OPENING_HEAD_BYTES];
    head[..32].copy_from_slice(hidden);
    head[32..48].copy_from_slice(seeds[0]);
    head[48..].copy_from_slice(seeds[1]);
    head
}

/// Creates the error for an adder whose carry-in is not zero. An adder's word holds the carry into
/// each bit, so the lowest bit must be 0.
pub(crate) fn nonzero_carry_in() -> Error {
    Error::new(Code::FalseProof, "an adder's carry-in is not zero")
}
