//! circom's constraint system. Each constraint says `A · B = C`, for three sums of wires times coefficients.
//! The file is read as a stream, so its size does not matter.

use std::io::{BufReader, Read, SeekFrom};

use ark_bls12_381::Bls12_381;
use ark_bn254::Bn254;
use ark_ff::{AdditiveGroup, PrimeField};
use num_bigint::BigUint;
use proofmill_core::{CircuitFile, Control, Error, Result};
use proofmill_snark::{Curve as _, Entry, ScalarField};

use crate::sections::{Sections, read_range, u32_at};
use crate::{Curve, VALUE_BYTES, Value, limbs, wtns};

const HEADER: u32 = 1;
const CONSTRAINTS: u32 = 2;
const LABELS: u32 = 3;
const CUSTOM_GATE_USES: u32 = 5;

const MAX_PRIME_BYTES: usize = 128;
const TERM_BYTES: usize = 4 + VALUE_BYTES;

/// The header of a `.r1cs`. The file has been checked to be long enough for its wires and its constraints.
pub struct R1cs {
    /// The order of the field.
    pub prime: BigUint,
    /// The number of wires, with the constant 1.
    pub wires: usize,
    /// The number of outputs. Their wires follow the constant.
    pub outputs: usize,
    /// The number of public inputs. Their wires follow the outputs.
    pub public_inputs: usize,
    /// The number of private inputs.
    pub private_inputs: usize,
    /// The number of signals before circom simplified the circuit.
    pub labels: u64,
    /// The number of constraints.
    pub constraints: usize,
    uses_custom_gates: bool,
    sections: Sections,
}

/// A constraint that a witness breaks.
#[derive(Debug, PartialEq, Eq)]
pub struct Unsatisfied {
    /// The constraint's index, counted from 0.
    pub constraint: u32,
    /// The wires in the constraint, in rising order and without the constant.
    pub wires: Vec<u32>,
}

impl R1cs {
    /// Reads the header. An error's field is `r1cs`.
    pub fn open(file: &mut dyn CircuitFile) -> Result<Self> {
        let sections = Sections::index(file, ".r1cs", "r1cs")?;
        let prime_bytes = u32_at(&sections.start_of(file, HEADER, 4)?, 0) as usize;
        if !(1..=MAX_PRIME_BYTES).contains(&prime_bytes) {
            return Err(sections.bad(format!("is damaged: its field has {prime_bytes} bytes")));
        }
        let header = read_range(file, sections.sized(HEADER, 4 + prime_bytes as u64 + 28)?)?;
        let (prime, counts) = header[4..].split_at(prime_bytes);
        let [wires, outputs, public_inputs, private_inputs, low, high, constraints] =
            std::array::from_fn(|at| u32_at(counts, 4 * at));
        if u64::from(outputs) + u64::from(public_inputs) >= u64::from(wires) {
            return Err(sections.bad(format!(
                "is damaged: {wires} wires cannot hold {outputs} outputs and {public_inputs} public inputs"
            )));
        }
        sections.sized(LABELS, 8 * u64::from(wires))?;
        let range = sections.range(CONSTRAINTS)?;
        if range.end - range.start < 12 * u64::from(constraints) {
            return Err(too_short(&sections));
        }
        let uses = sections.start_of(file, CUSTOM_GATE_USES, 4);
        Ok(Self {
            prime: BigUint::from_bytes_le(prime),
            wires: wires as usize,
            outputs: outputs as usize,
            public_inputs: public_inputs as usize,
            private_inputs: private_inputs as usize,
            labels: u64::from(low) | u64::from(high) << 32,
            constraints: constraints as usize,
            uses_custom_gates: uses.is_ok_and(|count| u32_at(&count, 0) > 0),
            sections,
        })
    }

    /// The number of rows in the circuit's key: one for each constraint and each public wire, rounded up to a power of two.
    pub fn key_rows(&self) -> usize {
        (self.constraints + 1 + self.outputs + self.public_inputs).next_power_of_two().max(2)
    }

    /// The name of the curve whose scalars are the circuit's field.
    pub fn curve(&self) -> Result<&'static str> {
        let known =
            [(Bn254::NAME, ark_bn254::Fr::MODULUS), (Bls12_381::NAME, ark_bls12_381::Fr::MODULUS)];
        let found = known.into_iter().find(|&(_, prime)| self.prime == prime.into());
        found.map(|(name, _)| name).ok_or_else(|| {
            self.sections.bad(
                "is for neither BN254 nor BLS12-381; compile it with --prime bn128 or bls12381",
            )
        })
    }

    /// Calls `take` with each term of each constraint, in the file's order. `C` must be the circuit's [`curve`](Self::curve).
    pub fn for_each_term<C: Curve>(
        &self,
        file: &mut dyn CircuitFile,
        mut take: impl FnMut(Entry<Value>) -> Result<()>,
    ) -> Result<()> {
        if self.uses_custom_gates {
            return Err(self
                .sections
                .bad("uses custom gates, which Groth16 would leave unconstrained"));
        }
        let range = self.sections.range(CONSTRAINTS)?;
        file.seek(SeekFrom::Start(range.start)).map_err(Error::unreadable_circuit)?;
        let (mut file, mut left) =
            (BufReader::with_capacity(1 << 16, file), range.end - range.start);
        let mut read = |bytes: &mut [u8]| {
            left = left.checked_sub(bytes.len() as u64).ok_or_else(|| too_short(&self.sections))?;
            file.read_exact(bytes).map_err(Error::unreadable_circuit)
        };
        let (mut count, mut term) = ([0; 4], [0; TERM_BYTES]);
        for (row, matrix) in
            (0..self.constraints as u32).flat_map(|row| [0, 1, 2].map(|it| (row, it)))
        {
            read(&mut count)?;
            for _ in 0..u32::from_le_bytes(count) {
                read(&mut term)?;
                let (wire, coefficient) = (u32_at(&term, 0), limbs(&term[4..]));
                if wire as usize >= self.wires || coefficient >= C::ScalarField::MODULUS {
                    let fault = format!("is damaged: a term of constraint {row} is out of range");
                    return Err(self.sections.bad(fault));
                }
                take(Entry { row, matrix, wire, coefficient })?;
            }
        }
        match left {
            0 => Ok(()),
            _ => Err(self.sections.bad("is damaged: it has more constraints than its header says")),
        }
    }

    /// Finds the first constraint that a `.wtns` breaks.
    pub fn check(
        &self,
        file: &mut dyn CircuitFile,
        witness: &[u8],
        control: &Control,
    ) -> Result<Option<Unsatisfied>> {
        match self.curve()? {
            Bn254::NAME => self.check_on::<Bn254>(file, witness, control),
            _ => self.check_on::<Bls12_381>(file, witness, control),
        }
    }

    fn check_on<C: Curve>(
        &self,
        file: &mut dyn CircuitFile,
        witness: &[u8],
        control: &Control,
    ) -> Result<Option<Unsatisfied>> {
        let values = wtns::read::<C>(witness, self.wires)?;
        wtns::check_values::<C>(&values)?;
        control.begin(self.constraints as u64);
        // Multiplying by a plain value divides by the Montgomery factor. C gets that factor twice, as A · B does.
        let holds = |[a, b, c]: [C::ScalarField; 3]| a * b == c.times_plain(&Value::one());
        let (mut last, mut sides) =
            (Unsatisfied { constraint: 0, wires: Vec::new() }, [C::ScalarField::ZERO; 3]);
        self.for_each_term::<C>(file, |Entry { row, matrix, wire, coefficient }| {
            if row != last.constraint && holds(sides) {
                control.advance((row - last.constraint).into());
                (last.constraint, sides) = (row, [C::ScalarField::ZERO; 3]);
                last.wires.clear();
            }
            if row == last.constraint {
                let product = C::ScalarField::from(coefficient).times_plain(&values[wire as usize]);
                sides[usize::from(matrix)] += product;
                last.wires.extend((wire != 0).then_some(wire));
            }
            control.proceed()
        })?;
        last.wires.sort_unstable();
        last.wires.dedup();
        Ok((!holds(sides)).then_some(last))
    }
}

fn too_short(sections: &Sections) -> Error {
    sections.bad("is damaged: it has fewer constraints than its header says")
}
