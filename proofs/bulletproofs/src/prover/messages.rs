//! The prover's side of the Fiat–Shamir transcript, and the proof's body.

use curve25519_dalek_ng::ristretto::RistrettoPoint;
use curve25519_dalek_ng::scalar::Scalar;
use merlin::Transcript;

type Label = &'static [u8];

/// What the prover has said so far. A value that is *sent* goes into the transcript and the body. A
/// value that is *assumed* goes only into the transcript, because the verifier knows it already.
pub(super) struct Messages {
    transcript: Transcript,
    body: Vec<u8>,
}

impl Messages {
    pub(super) fn new(transcript: Transcript, body: Vec<u8>) -> Self {
        Self { transcript, body }
    }

    /// Marks the start of a part of the protocol.
    pub(super) fn separate(&mut self, part: &[u8]) {
        self.transcript.append_message(b"dom-sep", part);
    }

    pub(super) fn assume_number(&mut self, label: Label, number: usize) {
        self.transcript.append_u64(label, number as u64);
    }

    pub(super) fn assume_point(&mut self, label: Label, point: RistrettoPoint) {
        self.transcript.append_message(label, point.compress().as_bytes());
    }

    pub(super) fn send_point(&mut self, label: Label, point: RistrettoPoint) {
        self.send(label, point.compress().as_bytes());
    }

    pub(super) fn send_scalar(&mut self, label: Label, scalar: Scalar) {
        self.send(label, scalar.as_bytes());
    }

    /// Adds to the body a scalar that no challenge follows.
    pub(super) fn send_last(&mut self, scalar: Scalar) {
        self.body.extend(scalar.as_bytes());
    }

    fn send(&mut self, label: Label, bytes: &[u8]) {
        self.transcript.append_message(label, bytes);
        self.body.extend(bytes);
    }

    pub(super) fn challenge(&mut self, label: Label) -> Scalar {
        let mut wide = [0; 64];
        self.transcript.challenge_bytes(label, &mut wide);
        Scalar::from_bytes_mod_order_wide(&wide)
    }

    pub(super) fn into_body(self) -> Vec<u8> {
        self.body
    }
}
