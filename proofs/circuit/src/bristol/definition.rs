use std::collections::BTreeSet;
use std::io::BufRead;
use std::sync::Arc;

use proofmill_core::text::quoted;
use proofmill_core::{Error, Params, Result, VerifierHash, Witness};

use crate::definition::only_params;
use crate::ports::Ports;
use crate::ring::{Bit, Builder, Netlist, Node};
use crate::{Definition, Relation};

const PUBLIC_INPUTS: &str = "public-inputs";

/// "I know the secret inputs on which the circuit of this file gives these outputs."
pub struct Bristol {
    netlist: Netlist<Bit>,
    verifier_hash: VerifierHash,
}

impl Bristol {
    /// The name of every Bristol circuit in statements. Verifier hashes tell the circuits apart.
    pub const NAME: &str = "bristol";

    /// Reads and checks a file.
    pub fn read(source: impl BufRead) -> Result<Self> {
        let netlist = super::read(source)?;
        Ok(Self { verifier_hash: verifier_hash(&netlist), netlist })
    }

    /// The circuit's gates.
    pub fn netlist(&self) -> &Netlist<Bit> {
        &self.netlist
    }

    /// Returns a circuit with the same inputs and outputs, and almost no gates. A verifier with a key
    /// needs only this outline to read public values.
    pub fn outline(&self) -> Netlist<Bit> {
        let mut outline = Builder::new();
        self.netlist.input_widths.iter().for_each(|&width| drop(outline.input(width)));
        for &width in &self.netlist.output_widths {
            outline.output(&vec![Bit::default().into(); width]);
        }
        outline.finish()
    }

    /// Says which inputs a proof with these parameters makes public.
    pub(crate) fn disclosure(params: &Params) -> Option<String> {
        Some(match &params.get(PUBLIC_INPUTS)?[..] {
            "" => "no input is public".into(),
            one if !one.contains(',') => format!("input {one} is public"),
            many => format!("inputs {many} are public"),
        })
    }

    fn public_inputs(&self, params: &Params) -> Result<BTreeSet<usize>> {
        only_params("a Bristol circuit", params, &[PUBLIC_INPUTS])?;
        let (list, count) = (
            params.get(PUBLIC_INPUTS).map_or("", |list| list.trim()),
            self.netlist.input_widths.len(),
        );
        let list = list.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(list);
        let input = |item: &str| {
            let message = || {
                format!(
                    "{PUBLIC_INPUTS} lists inputs from 0 to {}; got {}",
                    count - 1,
                    quoted(item)
                )
            };
            item.trim()
                .parse()
                .ok()
                .filter(|&input| input < count)
                .ok_or_else(|| Error::invalid("params", message()))
        };
        list.split_terminator(',').map(input).collect()
    }

    fn ports_for(&self, params: &Params) -> Result<Ports> {
        let public = self.public_inputs(params)?;
        let inputs = self
            .netlist
            .input_widths
            .iter()
            .enumerate()
            .map(|(i, &width)| (width, public.contains(&i)));
        Ok(Ports {
            inputs: inputs.collect(),
            outputs: self.netlist.output_widths.clone(),
            names: None,
        })
    }
}

/// Hashes a circuit as `docs/format-circuits.md` specifies. Spacing and wire numbers do not count.
fn verifier_hash(netlist: &Netlist<Bit>) -> VerifierHash {
    let mut hasher = blake3::Hasher::new_derive_key("proofmill v1 bristol circuit");
    let mut absorb = |words: &mut dyn Iterator<Item = u32>| {
        hasher.update(&words.flat_map(u32::to_le_bytes).collect::<Vec<_>>());
    };
    for widths in [&netlist.input_widths, &netlist.output_widths] {
        absorb(&mut [widths.len()].iter().chain(widths).map(|&number| number as u32));
    }
    absorb(&mut netlist.outputs.iter().copied());
    for nodes in netlist.nodes.chunks(1 << 12) {
        absorb(&mut nodes.iter().flat_map(|&node| match node {
            Node::Input(bit) => [0, bit, 0],
            Node::Constant(value) => [1, value, 0],
            Node::Add(a, b) => [2, a, b],
            Node::Mul(a, b) => [3, a, b],
            Node::Offset(a, _) => [4, a, 0],
            Node::Public(_) | Node::Sub(..) | Node::Scale(..) | Node::Core(_) => {
                unreachable!("no file has this gate")
            }
        }));
    }
    hasher.finalize().into()
}

impl Definition for Bristol {
    fn name(&self) -> &str {
        Self::NAME
    }

    fn verifier_hash(&self) -> VerifierHash {
        self.verifier_hash
    }

    fn params(&self, given: &Params, _: Option<&Witness>) -> Result<Params> {
        let list: Vec<_> = self.public_inputs(given)?.iter().map(usize::to_string).collect();
        Ok(Params::from([(PUBLIC_INPUTS.into(), list.join(","))]))
    }

    fn public(&self, params: &Params, given: &[String]) -> Result<Vec<String>> {
        self.ports_for(params)?.spell_public(given)
    }

    fn compile(&self, params: &Params) -> Result<Arc<dyn Relation>> {
        self.ports_for(params)?.compile(&self.netlist)
    }

    fn sample_witness(&self, params: &Params) -> Result<Witness> {
        Ok(self.ports_for(params)?.sample_witness())
    }

    fn summary(&self) -> Option<String> {
        let widths = |widths: &[usize]| match widths.len() {
            ..=8 => widths.iter().map(usize::to_string).collect::<Vec<_>>().join(" + "),
            _ => widths.iter().sum::<usize>().to_string(),
        };
        let netlist = &self.netlist;
        let (inputs, outputs) = (widths(&netlist.input_widths), widths(&netlist.output_widths));
        Some(format!("{inputs} bits in, {outputs} out, {} AND gates", netlist.multiplications()))
    }

    fn memory_bytes(&self) -> usize {
        self.netlist.memory_bytes()
    }

    fn as_bristol(&self) -> Option<&Bristol> {
        Some(self)
    }
}
