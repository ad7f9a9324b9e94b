//! Published test vectors, from the folder that `PROOFMILL_TEST_DATA` names.

use std::path::PathBuf;

use proofmill_client::proto::verify_request::Source;
use proofmill_client::proto::{ExpectedStatement, JobSpec, VerifyRequest};
use proofmill_tests::Deployment;

fn path(name: &str) -> PathBuf {
    PathBuf::from(std::env::var("PROOFMILL_TEST_DATA").expect("PROOFMILL_TEST_DATA")).join(name)
}

#[tokio::test]
#[ignore = "needs the public data: run tests/run"]
async fn the_nist_vectors_prove_and_verify() {
    let deployment = Deployment::embedded().await;
    let service = deployment.serve("").await;
    let client = service.client().await;
    for (circuit, file) in
        [("sha1", "nist/SHA1ShortMsg.rsp"), ("sha256", "nist/SHA256ShortMsg.rsp")]
    {
        let text = std::fs::read_to_string(path(file)).unwrap();
        let field = |name| text.lines().filter_map(move |line| line.strip_prefix(name));
        let cases: Vec<_> = field("Len = ").zip(field("Msg = ")).zip(field("MD = ")).collect();
        assert_eq!(cases.len(), 65);
        for ((bits, message), digest) in cases {
            let witness = hex::decode(&message[..bits.parse::<usize>().unwrap() / 4]).unwrap();
            let proof = client
                .prove(JobSpec { circuit: circuit.into(), witness, ..Default::default() })
                .await;
            let statement = ExpectedStatement {
                circuit: circuit.into(),
                public_values: vec![digest.into()],
                ..Default::default()
            };
            let source = Some(Source::Proof(proof.unwrap().file));
            let request =
                VerifyRequest { source, statement: Some(statement), ..Default::default() };
            assert!(client.verify(request).await.unwrap().valid, "{circuit} of {bits} bits");
        }
    }
}
