//! FAEST's test vectors for the parts that this system shares with it. The other tests hold every back end to
//! the reference.

use sha3::Shake256;
use sha3::digest::ExtendableOutput;

use crate::reference::field::multiply;
use crate::reference::prg;

#[test]
#[ignore = "needs the public data: run tests/run"]
fn the_field_the_streams_and_the_nodes_match_faest() {
    let folder =
        std::env::var("PROOFMILL_TEST_DATA").expect("PROOFMILL_TEST_DATA names the data folder");
    let text = std::fs::read_to_string(format!("{folder}/faest/vectors.json")).unwrap();
    let vectors: serde_json::Value = serde_json::from_str(&text).unwrap();
    let bytes =
        |part: &str, name: &str| hex::decode(vectors[part][name].as_str().unwrap()).unwrap();
    let block = |part, name| u128::from_le_bytes(bytes(part, name).try_into().unwrap());
    let bytes_of =
        |blocks: Vec<u128>| blocks.into_iter().flat_map(u128::to_le_bytes).collect::<Vec<_>>();

    let product = multiply(block("multiplication", "left"), block("multiplication", "right"));
    assert_eq!(product, block("multiplication", "product"));

    let (tweak, expected) =
        (vectors["prg"]["tweak"].as_u64().unwrap() as u32, bytes("prg", "output"));
    let stream = prg(block("prg", "key"), block("prg", "iv"), tweak, expected.len().div_ceil(16));
    assert_eq!(bytes_of(stream)[..expected.len()], expected);

    let mut nodes = vec![block("tree", "root")];
    for parent in 0..=3070 {
        nodes.extend(prg(nodes[parent], block("tree", "iv"), parent as u32, 2));
    }
    let mut digest = [0; 64];
    Shake256::digest_xof(bytes_of(nodes), &mut digest);
    assert_eq!(digest[..], bytes("tree", "digest"));
}
