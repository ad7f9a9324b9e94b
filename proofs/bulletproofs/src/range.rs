//! "These Pedersen commitments hide values that fit in this many bits", in one aggregated proof.
//!
//! The library needs the number of commitments to be a power of two. Prover and verifier both pad the
//! list with commitments to 0 that have no blinding.

use std::sync::Arc;

use bulletproofs::{PedersenGens, RangeProof};
use curve25519_dalek_ng::ristretto::CompressedRistretto;
use curve25519_dalek_ng::scalar::Scalar;
use proofmill_circuit::{json, number_param, only_params};
use proofmill_core::text::decode_hex;
use proofmill_core::{Code, Control, Error, Params, ProofFile, Result, Statement, Witness};
use proofmill_system::{Estimate, Level, Options, PreparedCircuit, ProverInput, SystemCircuit};
use zeroize::Zeroizing;

use crate::generators::generators;
use crate::protocol::{self, ITEM_BYTES, failed, false_proof, transcript, unreadable};

const BITS: &str = "bits";
const MAX_VALUES: usize = 64;
/// A value and its blinding, packed.
const OPENING_BYTES: usize = 8 + ITEM_BYTES;

/// The circuit `range`.
pub(crate) struct Range;

fn bits(params: &Params) -> Result<usize> {
    only_params("range", params, &[BITS])?;
    match number_param(params, BITS)?.unwrap_or(64) {
        bits @ (8 | 16 | 32 | 64) => Ok(bits),
        bits => {
            Err(Error::invalid("params", format!("range takes 8, 16, 32 or 64 bits, not {bits}")))
        }
    }
}

fn check_count(count: usize, field: &'static str) -> Result<()> {
    if !(1..=MAX_VALUES).contains(&count) {
        return Err(Error::invalid(
            field,
            format!("range takes 1 to {MAX_VALUES} values, got {count}"),
        ));
    }
    Ok(())
}

fn read_commitments(public: &[String]) -> Result<Vec<CompressedRistretto>> {
    check_count(public.len(), "public_values")?;
    let read = |(index, text): (usize, &String)| {
        let bytes = decode_hex(text).ok().and_then(|bytes| bytes[..].try_into().ok());
        let message =
            || format!("commitment {index} is not a point of ristretto255 in 64 hex digits");
        let point = bytes.map(CompressedRistretto).filter(|point| point.decompress().is_some());
        point.ok_or_else(|| Error::invalid("public_values", message()))
    };
    public.iter().enumerate().map(read).collect()
}

fn out_of_range(index: usize, bits: usize) -> Error {
    Error::new(
        Code::FalseWitness,
        format!("value {index} is out of range: it does not fit in {bits} bits"),
    )
    .in_field("witness")
}

fn read_value(index: usize, text: &str, bits: usize) -> Result<u64> {
    let digits = text.strip_prefix('-').unwrap_or(text);
    if digits.is_empty() || !digits.bytes().all(|digit| digit.is_ascii_digit()) {
        return Err(json::invalid(format!("value {index} must be a whole number in decimal")));
    }
    text.parse().ok().filter(|&value| fits(value, bits)).ok_or_else(|| out_of_range(index, bits))
}

fn fits(value: u64, bits: usize) -> bool {
    u128::from(value) >> bits == 0
}

impl SystemCircuit for Range {
    fn name(&self) -> &str {
        "range"
    }

    fn params(&self, given: &Params, _: Option<&Witness>) -> Result<Params> {
        Ok(Params::from([(BITS.into(), bits(given)?.to_string())]))
    }

    fn public(&self, _: &Params, given: &[String]) -> Result<Vec<String>> {
        Ok(read_commitments(given)?.iter().map(|point| hex::encode(point.0)).collect())
    }

    fn prepare(self: Arc<Self>, params: &Params) -> Result<Box<dyn PreparedCircuit>> {
        Ok(Box::new(PreparedRange { bits: bits(params)? }))
    }

    fn sample_witness(&self, _: &Params) -> Result<Witness> {
        let blinding = "5c1e9a73d4f0286b3e87b1c95a0df462e93b7018c6a4527fd91b8e3064af2c0d";
        let json = format!(r#"{{"values": ["1"], "blindings": ["{blinding}"]}}"#);
        Ok(Witness::new(json.into_bytes()))
    }
}

struct PreparedRange {
    bits: usize,
}

impl PreparedRange {
    /// Four points, three scalars and the inner product argument.
    fn body_bytes(&self, values: usize) -> usize {
        7 * ITEM_BYTES + protocol::inner_product_bytes(self.bits * values.next_power_of_two())
    }
}

fn padded_commitments(public: &[String]) -> Result<Vec<CompressedRistretto>> {
    let mut commitments = read_commitments(public)?;
    commitments.resize(commitments.len().next_power_of_two(), CompressedRistretto::default());
    Ok(commitments)
}

impl PreparedCircuit for PreparedRange {
    fn memory_bytes(&self) -> usize {
        0
    }

    fn estimate(&self, security_bits: Option<u32>, _: &Options) -> Result<Estimate> {
        protocol::estimate(security_bits, self.body_bytes(MAX_VALUES), self.bits * MAX_VALUES / 8)
    }

    fn read_witness(&self, witness: Witness) -> Result<ProverInput> {
        let (bits, text) = (self.bits, json::text(&witness)?);
        let fields = json::fields(&text, &["values", "blindings"])?;
        let (values, blindings) =
            (json::list(fields[0], "\"values\"")?, json::list(fields[1], "\"blindings\"")?);
        check_count(values.len(), "witness")?;
        if blindings.len() != values.len() {
            let (wanted, found) = (values.len(), blindings.len());
            return Err(json::invalid(format!(
                "{wanted} values need as many blindings, got {found}"
            )));
        }
        let mut packed = Zeroizing::new(Vec::with_capacity(values.len() * OPENING_BYTES));
        let (pedersen, mut public) = (PedersenGens::default(), Vec::new());
        let blindings = crate::blindings::read(&blindings)?;
        for (index, (value, &blinding)) in values.into_iter().zip(blindings.iter()).enumerate() {
            let value = read_value(index, json::digits(value).trim(), bits)?;
            public.push(hex::encode(pedersen.commit(value.into(), blinding).compress().0));
            packed.extend(value.to_le_bytes().iter().chain(blinding.as_bytes()));
        }
        Ok((Witness::new(packed), public).into())
    }

    fn prove(
        &self,
        statement: &Statement,
        _: &[u8],
        witness: &Witness,
        control: &Control,
    ) -> Result<Vec<u8>> {
        let commitments = padded_commitments(&statement.public)?;
        let mut values = Zeroizing::new(vec![0; commitments.len()]);
        let mut blindings = Zeroizing::new(vec![Scalar::zero(); commitments.len()]);
        let openings = witness.expose().as_chunks::<OPENING_BYTES>().0;
        for (index, opening) in openings.iter().enumerate().take(commitments.len()) {
            values[index] = u64::from_le_bytes(std::array::from_fn(|at| opening[at]));
            blindings[index] =
                Scalar::from_bytes_mod_order(std::array::from_fn(|at| opening[8 + at]));
            if !fits(values[index], self.bits) {
                return Err(out_of_range(index, self.bits));
            }
        }
        let header = ProofFile::header_of(statement);
        let generators = generators(self.bits, commitments.len(), &|| control.proceed())?;
        control.proceed()?;
        let made = RangeProof::prove_multiple(
            generators,
            &PedersenGens::default(),
            &mut transcript(&header),
            &values,
            &blindings,
            self.bits,
        );
        let (proof, committed) = made.map_err(failed)?;
        if committed != commitments {
            return Err(Error::other_public_values());
        }
        Ok([header, proof.to_bytes()].concat())
    }

    fn level(&self, proof: &ProofFile) -> Result<Level> {
        protocol::level(proof.body, self.body_bytes(proof.statement.public.len()))
    }

    fn verify(&self, file: &ProofFile, control: &Control) -> Result<()> {
        let commitments = padded_commitments(&file.statement.public)?;
        self.level(file)?;
        let (proof, generators) = (
            RangeProof::from_bytes(file.body).map_err(unreadable)?,
            generators(self.bits, commitments.len(), &|| control.proceed())?,
        );
        control.proceed()?;
        proof
            .verify_multiple(
                generators,
                &PedersenGens::default(),
                &mut transcript(file.header),
                &commitments,
                self.bits,
            )
            .map_err(false_proof)
    }
}
