//! One repetition of the three-move protocol (Figure 6).

use proofmill_circuit::word::Circuit;
use proofmill_core::Result;

use super::decomposition::{Branch, Parties, output_shares, share, sum};
use crate::Instance;
use crate::encoding::{Response, nonzero_carry_in};
use crate::party::Party;
use crate::transcript::{Commitment, Identity, Seed};

/// The prover after its first move.
pub(crate) struct Committed {
    pub(crate) k: [Seed; 3],
    pub(crate) w: [Branch; 3],
    pub(crate) y: [Vec<u8>; 3],
    pub(crate) c: [Commitment; 3],
}

/// Commit: run the three branches on shares of x, and commit to each one's tape and view.
pub(crate) fn commit(circuit: &Circuit, x: &[u8], parties: [Identity; 3]) -> Result<Committed> {
    let mut branches = parties.map(|party| Branch::new(circuit, &party));
    share(x, &mut branches);
    let mut run = Parties::new(branches, None);
    let y = output_shares(&circuit.run(&mut run)?);
    Ok(Committed::new(parties, run.branches, y))
}

impl Committed {
    pub(crate) fn new(parties: [Identity; 3], w: [Branch; 3], y: [Vec<u8>; 3]) -> Self {
        let c = Party::ALL.map(|i| parties[i].commit(&w[i].input_share, &w[i].gates));
        Self { k: parties.map(|party| *party.seed), w, y, c }
    }

    /// a = (y0, c0, y1, c1, y2, c2).
    pub(crate) fn first_message(&self) -> Vec<u8> {
        first_message(&self.y, &self.c)
    }

    /// Prove: open branches e and e + 1.
    pub(crate) fn respond(&self, e: Party) -> Response<'_> {
        Response {
            challenge: e,
            hidden_commitment: self.c[e.hidden()],
            seeds: [self.k[e], self.k[e.next()]],
            gates: &self.w[e.next()].gates,
            input_share: if e.opens_input_share() { &self.w[Party::Two].input_share } else { &[] },
        }
    }
}

/// Verify: the only first message under which `z` passes the paper's three checks.
pub(crate) fn recompute_first_message(
    instance: &Instance,
    opened: [Identity; 2],
    z: &Response,
) -> Result<Vec<u8>> {
    let branches = opened.map(|identity| {
        let mut branch = Branch::new(instance.circuit, &identity);
        if identity.party == Party::Two {
            branch.input_share = z.input_share.to_vec();
        }
        branch
    });

    // Check 3: view e is computed from both tapes and view e + 1, so it is consistent with them.
    let mut run = Parties::new(branches, Some(z.gates));
    let outputs = output_shares(&instance.circuit.run(&mut run)?);
    if run.carry_in != 0 {
        return Err(nonzero_carry_in());
    }

    // Check 1: the hidden output share is the one that makes Rec give y.
    let hidden = sum([instance.output, &outputs[0], &outputs[1]]);
    let mut y = [hidden.clone(), hidden.clone(), hidden];
    let mut c = [z.hidden_commitment; 3];
    // Check 2: the opened output shares and commitments are those of the opened views.
    for ((identity, w), output) in opened.iter().zip(&run.branches).zip(outputs) {
        y[identity.party] = output;
        c[identity.party] = identity.commit(&w.input_share, &w.gates);
    }
    Ok(first_message(&y, &c))
}

fn first_message(y: &[Vec<u8>; 3], c: &[Commitment; 3]) -> Vec<u8> {
    Party::ALL.into_iter().flat_map(|i| [&y[i][..], &c[i]].concat()).collect()
}
