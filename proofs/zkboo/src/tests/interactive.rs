//! The three-move protocol, and the two arguments of the paper's Proposition 4.2.

use proofmill_circuit::builtin::Mimc;
use proofmill_circuit::ring::{Bit, Builder, Circuit, Fp, Ring, pack, unpack};
use proofmill_core::{Code, Control};

use super::noise;
use super::rings::{Z3, random};
use crate::encoding::{self, Body, Layout};
use crate::interactive::{Challenge, Claim, Commitment, Response, Verifier};
use crate::party::Party;
use crate::reference::protocol::recompute_first_message;
use crate::{Backend, Engine};

const REPETITIONS: u32 = 12;

fn in_every_ring(checks: [fn(); 5]) {
    checks.iter().for_each(|check| check());
}

fn hash<R: Ring>() -> Circuit<R> {
    Mimc::netlist(9).compile(&[]).unwrap()
}

fn accepts<R: Ring>(claim: &Claim<R>, a: &[u8], e: &[Party], z: &[u8]) -> bool {
    Verifier { claim, commitment: Commitment(a.into()), challenge: e.into() }
        .verify(&Response(z.into()))
        .is_ok()
}

fn run_honestly<R: Ring>() {
    let (circuit, secret) = (hash::<R>(), random(1, 2));
    let output = circuit.evaluate(&secret, &[]).unwrap();
    let claim = Claim::new(&circuit, &[], &output, 69).unwrap();
    let exchange = |tamper: fn(&mut Commitment, &mut Challenge)| {
        let (prover, commitment) = claim.commit(&secret)?;
        let (mut verifier, mut challenge) = claim.challenge(commitment)?;
        tamper(&mut verifier.commitment, &mut challenge);
        verifier.verify(&prover.respond(&challenge)?)
    };
    assert_eq!(exchange(|_, _| ()), Ok(()));
    let refusal = |tamper| exchange(tamper).unwrap_err().message;
    assert_eq!(refusal(|a, _| a.0[0] ^= 1), "the opened views do not match the commitment");
    assert_eq!(
        refusal(|_, e| e.0[68] = (e.0[68] + 1) % 3),
        "the response answers another challenge"
    );
    assert!(
        refusal(|_, e| e.0[0] = 3).contains("69 bytes")
            && refusal(|_, e| e.0.push(0)).contains("69 bytes")
    );

    let wrong = [output[0].plus(R::from_bits(1).unwrap())];
    let false_claim = Claim::new(&circuit, &[], &wrong, 69).unwrap();
    assert_eq!(false_claim.commit(&secret).err().unwrap().code, Code::FalseWitness);
    let challenge = || claim.challenge(Commitment(Vec::new())).unwrap().1;
    assert_ne!(challenge(), challenge());
}

#[test]
fn the_verifier_accepts_only_an_answer_to_its_own_challenge_and_commitment() {
    in_every_ring([
        run_honestly::<Bit>,
        run_honestly::<u32>,
        run_honestly::<u64>,
        run_honestly::<Fp>,
        run_honestly::<Z3>,
    ]);
}

/// The claim is x · (x - x) = 1, which has no witness in any ring.
fn simulate<R: Ring>() {
    let mut builder = Builder::<R>::new();
    let x = builder.input(1)[0];
    let zero = builder.sub(x, x);
    let product = builder.mul(x, zero);
    builder.output(&[product]);
    let circuit = builder.finish().compile(&[]).unwrap();
    let claim = Claim::new(&circuit, &[], &[R::from_bits(1).unwrap()], REPETITIONS).unwrap();

    // Knowing e, the simulator draws at random everything that depends on the hidden party, and
    // computes the rest.
    let e: Vec<_> = Party::ALL.into_iter().cycle().take(REPETITIONS as usize).collect();
    let drawn: Vec<_> = (0..2 * e.len()).map(|seed| pack(&random::<R>(seed as u8, 1))).collect();
    let response = |(r, &challenge): (usize, &Party)| encoding::Response {
        challenge,
        hidden_commitment: noise(r, 32).try_into().unwrap(),
        seeds: [100, 200].map(|seed| noise(seed + r, 16).try_into().unwrap()),
        gates: &drawn[2 * r],
        input_share: if challenge.opens_input_share() { &drawn[2 * r + 1] } else { &[] },
    };
    let (salt, responses) = ([1; 32], e.iter().enumerate().map(response).collect::<Vec<_>>());
    let first = |(r, z): (usize, &encoding::Response)| {
        recompute_first_message(&claim.instance(), z.opened(&salt, r), z)
    };
    let a = responses.iter().enumerate().flat_map(|each| first(each).unwrap()).collect::<Vec<_>>();
    let mut body = Body { layout: Layout::new(&circuit, REPETITIONS), salt, responses };
    assert!(accepts(&claim, &a, &e, &body.encode_after(b"")));

    // The simulator cannot answer a challenge that it did not foresee.
    let mut other = e.clone();
    (other[1], body.responses[1].challenge) = (Party::Two, Party::Two);
    assert!(!accepts(&claim, &a, &other, &body.encode_after(b"")));
}

#[test]
fn the_simulators_transcripts_verify_without_a_witness() {
    in_every_ring([
        simulate::<Bit>,
        simulate::<u32>,
        simulate::<u64>,
        simulate::<Fp>,
        simulate::<Z3>,
    ]);
}

fn extract<R: Ring>() {
    let (circuit, secret) = (hash::<R>(), random::<R>(2, 2));
    let claim = Claim::new(&circuit, &[], &circuit.evaluate(&secret, &[]).unwrap(), 1).unwrap();
    let (instance, control) = (claim.instance(), Control::default());
    // Reusing the entropy rewinds the prover, which the public types do not allow.
    let first_move = || {
        Engine::new(Backend::best(), &control)
            .commit(&instance, &pack(&secret), 1, &[3; 32])
            .unwrap()
    };
    let a = first_move().message;

    let mut witness = vec![R::default(); 2];
    for e in Party::ALL {
        let z = first_move().respond(&instance, &[e]);
        assert!(accepts(&claim, &a, &[e], &z));
        let body = Body::parse(&z, &circuit).unwrap();
        let z = &body.responses[0];
        let ([view, _], _) =
            instance.function.circuit.run_opened(&[], &z.opened(&body.salt, 0), z).unwrap();
        let share = unpack::<R>(&view.input_share, 2).unwrap();
        witness.iter_mut().zip(share.iter()).for_each(|(sum, &share)| *sum = sum.plus(share));
    }
    assert_eq!(witness, secret);
}

#[test]
fn the_extractor_recovers_the_witness_from_three_answers() {
    in_every_ring([extract::<Bit>, extract::<u32>, extract::<u64>, extract::<Fp>, extract::<Z3>]);
}
