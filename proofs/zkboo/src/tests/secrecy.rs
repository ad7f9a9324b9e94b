//! Checks that a proof holds no secrets.

use std::collections::HashSet;

use proofmill_circuit::Definition;
use proofmill_circuit::builtin::SHA256;
use proofmill_core::{Control, Statement, Witness};
use proofmill_system::{Options, PreparedCircuit};

use super::{Example, noise};
use crate::encoding::Body;
use crate::party::Party;
use crate::reference::protocol::commit;
use crate::system::ZkbooCircuit;
use crate::transcript::Coins;

#[test]
fn nothing_of_the_hidden_party_leaves_the_prover() {
    // 17 repetitions leave unused lanes in the last group, whatever the vector width.
    let (claim, repetitions) = (Example::sha256(&noise(0, 55)), 17);
    let bytes = claim.prove(repetitions, 7);
    let pieces: HashSet<_> = bytes.windows(8).collect();
    let appears = |secret: &[u8]| secret.chunks_exact(8).any(|piece| pieces.contains(piece));
    assert!(!appears(&claim.input));

    let coins = Coins::derive(&[7; 32], &claim.instance(), &claim.input, repetitions);
    let body = Body::parse(&bytes, &claim.circuit).unwrap();
    assert!(Party::ALL.iter().all(|&e| body.responses.iter().any(|z| z.challenge == e)));
    for (r, response) in body.responses.iter().enumerate() {
        let parties = Party::ALL.map(|party| coins.identity(r, party));
        let all = commit(claim.instance().function, &claim.input, parties).unwrap();
        let (opened, hidden) = (response.challenge.next(), response.challenge.hidden());
        assert!(appears(&all.k[opened]) && appears(&all.w[opened].gates));
        assert!(!appears(&all.k[hidden]));
        assert!(!appears(&all.w[hidden].gates));
        assert!(!appears(&all.w[hidden].input_share));
    }
}

#[test]
fn stuck_entropy_never_puts_the_same_seeds_under_two_challenges() {
    let (claim, stuck) = (Example::sha256(b"abc"), [0; 32]);
    let other_statement =
        Example { header: b"another context".to_vec(), ..Example::sha256(b"abc") };
    let coins = [
        Coins::derive(&stuck, &claim.instance(), b"abc", 5),
        Coins::derive(&stuck, &claim.instance(), b"abc", 6),
        Coins::derive(&stuck, &claim.instance(), b"abd", 5),
        Coins::derive(&stuck, &other_statement.instance(), b"abc", 5),
        Coins::derive(&[1; 32], &claim.instance(), b"abc", 5),
    ];
    let mut seen = HashSet::new();
    for coins in &coins {
        assert!(seen.insert(&coins.salt[..]));
        for (r, party) in (0..5).flat_map(|r| Party::ALL.map(|party| (r, party))) {
            assert!(seen.insert(coins.identity(r, party).seed));
        }
    }
}

#[test]
fn each_proof_takes_fresh_entropy() {
    let witness = Witness::new(b"abc".to_vec());
    let params = SHA256.params(&Default::default(), Some(&witness)).unwrap();
    let relation = SHA256.compile(&params).unwrap();
    let statement = Statement {
        circuit: "sha256".into(),
        verifier_hash: SHA256.verifier_hash(),
        system: "zkboo".into(),
        params,
        public: relation.evaluate(&witness).unwrap().1,
        context: Vec::new(),
    };
    let system = ZkbooCircuit::new(relation);
    let options = system.estimate(Some(1), &Options::new()).unwrap().encoded_options;
    let prove = || system.prove(&statement, &options, &witness, &Control::default()).unwrap();
    assert_ne!(prove(), prove());
}
