//! One repetition of the three-move protocol (Figure 6).

use proofmill_core::Result;
use zeroize::Zeroizing;

use crate::encoding::Response;
use crate::function::{Run, View};
use crate::party::Party;
use crate::transcript::{Commitment, Identity, Seed};
use crate::{Function, Instance};

/// The prover after its first move.
pub(crate) struct Committed {
    pub(crate) k: Zeroizing<[Seed; 3]>,
    pub(crate) w: [View; 3],
    pub(crate) y: [Vec<u8>; 3],
    pub(crate) c: [Commitment; 3],
}

/// Commit: run the three branches on shares of x, and commit to each one's tape and view.
pub(crate) fn commit(function: Function, x: &[u8], parties: [Identity; 3]) -> Result<Committed> {
    Ok(Committed::new(parties, function.circuit.run_all(function.public, x, &parties)?))
}

impl Committed {
    pub(crate) fn new(parties: [Identity; 3], (w, y): Run<3>) -> Self {
        let c = Party::ALL.map(|i| parties[i].commit(&w[i].input_share, &w[i].gates));
        Self { k: parties.map(|party| *party.seed).into(), w, y, c }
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

/// Verify: returns the only first message for which `z` passes the paper's three checks.
pub(crate) fn recompute_first_message(
    instance: &Instance,
    opened: [Identity; 2],
    z: &Response,
) -> Result<Vec<u8>> {
    let Function { circuit, public } = instance.function;
    // Check 3: view e is computed from both tapes and view e + 1, so it is consistent with them.
    let (views, outputs) = circuit.run_opened(public, &opened, z)?;

    // Check 1: the hidden output share is the one that makes Rec give y.
    let hidden = circuit.third_share(instance.output, &outputs)?;
    let mut y = [hidden.clone(), hidden.clone(), hidden];
    let mut c = [z.hidden_commitment; 3];
    // Check 2: the opened output shares and commitments are those of the opened views.
    for ((identity, w), output) in opened.iter().zip(&views).zip(outputs) {
        y[identity.party] = output;
        c[identity.party] = identity.commit(&w.input_share, &w.gates);
    }
    Ok(first_message(&y, &c))
}

fn first_message(y: &[Vec<u8>; 3], c: &[Commitment; 3]) -> Vec<u8> {
    Party::ALL.into_iter().flat_map(|i| [&y[i][..], &c[i]].concat()).collect()
}
