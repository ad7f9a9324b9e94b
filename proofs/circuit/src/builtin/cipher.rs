use std::sync::Arc;

use proofmill_core::{Params, Result, Witness};

use crate::definition::only_params;
use crate::ports::Ports;
use crate::ring::{Bit, Builder, Netlist, Wire};
use crate::{Definition, Relation};

const BITS: usize = 128;

/// The bits of a big-endian number, lowest bit first.
pub(super) type Bits = Vec<Wire<Bit>>;

/// The statement "I know the key that encrypts this plaintext to this ciphertext."
#[derive(Clone, Copy)]
pub struct Cipher {
    pub(super) name: &'static str,
    pub(super) encrypt: fn(&mut Builder<Bit>, Bits, Bits) -> Bits,
}

impl Cipher {
    /// Builds the netlist that computes the ciphertext from a key and a plaintext.
    pub fn netlist(&self) -> Netlist<Bit> {
        let mut builder = Builder::new();
        let (key, plaintext) = (builder.input(BITS), builder.input(BITS));
        let ciphertext = (self.encrypt)(&mut builder, key, plaintext);
        builder.output(&ciphertext);
        builder.finish()
    }
}

fn ports() -> Ports {
    let names = Some(&["key", "plaintext", "ciphertext"][..]);
    Ports { inputs: vec![(BITS, false), (BITS, true)], outputs: vec![BITS], names }
}

impl Definition for Cipher {
    fn name(&self) -> &str {
        self.name
    }

    fn params(&self, given: &Params, _: Option<&Witness>) -> Result<Params> {
        only_params(self.name, given, &[]).map(|()| Params::new())
    }

    fn public(&self, _: &Params, given: &[String]) -> Result<Vec<String>> {
        ports().spell_public(given)
    }

    fn compile(&self, _: &Params) -> Result<Arc<dyn Relation>> {
        ports().compile(&self.netlist())
    }

    fn sample_witness(&self, _: &Params) -> Result<Witness> {
        Ok(ports().sample_witness())
    }
}
