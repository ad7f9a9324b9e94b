//! `VerifyService`.

use futures_util::{TryStreamExt, stream};
use proofmill_client::StatusCode;
use proofmill_client::proto::verify_request::Source;
use proofmill_client::proto::{ExpectedStatement, JobSpec, Reason, VerifyRequest, VerifyResponse};
use proofmill_tests::Deployment;

use crate::requests::{of, refused, spec, tiny};

on_both_pairs![a_batch_and_a_stream_answer_each_item_as_verify_does];

fn code(answer: &Result<VerifyResponse, Reason>) -> String {
    match answer {
        Ok(VerifyResponse { valid: true, reason: None, .. }) => "valid".into(),
        Ok(VerifyResponse { valid: false, reason: Some(reason), .. }) => reason.code.clone(),
        Ok(confused) => panic!("{confused:?}"),
        Err(error) => format!("error {}", error.code),
    }
}

async fn a_batch_and_a_stream_answer_each_item_as_verify_does(deployment: &Deployment) {
    let service = deployment.serve("").await;
    let client = service.client().await;
    let (proof, weak) =
        (client.prove(spec("a")).await.unwrap(), client.prove(tiny("a")).await.unwrap());
    let file = |bytes: &[u8]| Source::Proof(bytes.to_vec().into());
    let good = || of("a", file(&proof.file));
    let changed = |at: usize| {
        let mut bytes = proof.file.to_vec();
        bytes[at] ^= 2;
        of("a", file(&bytes))
    };
    let unknown = ExpectedStatement { circuit: "md5".into(), ..good().statement.unwrap() };
    let cases = [
        (good(), "valid"),
        (changed(100_000), "FALSE_PROOF"),
        (of("a", Source::JobId(proof.job.id.clone())), "valid"),
        (of("b", file(&proof.file)), "STATEMENT_MISMATCH"),
        (of("a", file(&proof.file[..100_000])), "MALFORMED_PROOF"),
        (of("a", file(b"")), "MALFORMED_PROOF"),
        (changed(8), "UNSUPPORTED_VERSION"),
        (of("a", file(&weak.file)), "INSUFFICIENT_SECURITY"),
        (VerifyRequest { min_security_bits: Some(0), ..of("a", file(&weak.file)) }, "valid"),
        (VerifyRequest { statement: None, ..good() }, "error INVALID_FIELD"),
        (VerifyRequest { statement: None, any_statement: true, ..good() }, "valid"),
        (VerifyRequest { statement: Some(unknown), ..good() }, "error CIRCUIT_NOT_FOUND"),
        (VerifyRequest { source: None, ..good() }, "error INVALID_FIELD"),
        (
            of("a", Source::JobId("00000000-0000-0000-0000-000000000000".into())),
            "error JOB_NOT_FOUND",
        ),
    ];
    let (requests, expected): (Vec<_>, Vec<_>) = cases.into_iter().unzip();

    let mut singly = Vec::new();
    for request in requests.clone() {
        singly.push(
            client
                .verify(request)
                .await
                .map_err(|e| Reason { code: e.code.unwrap(), message: e.message }),
        );
    }
    assert_eq!(singly.iter().map(code).collect::<Vec<_>>(), expected);
    assert_eq!(singly[0].as_ref().unwrap().statement, proof.job.statement);
    assert_eq!(client.verify_batch(requests.clone()).await.unwrap(), singly);
    let streamed = client.verify_stream(stream::iter(requests)).await.unwrap();
    assert_eq!(streamed.try_collect::<Vec<_>>().await.unwrap(), singly);
}

#[tokio::test]
async fn a_batch_whose_reply_could_not_fit_is_sent_to_the_stream() {
    let deployment = Deployment::embedded().await;
    let service = deployment.serve("").await;
    let client = service.client().await;
    let batch = async |context, count| {
        let proof = client.prove(JobSpec { context, ..tiny("") }).await.unwrap();
        vec![of("", Source::Proof(proof.file)); count]
    };
    assert_eq!(client.verify_batch(batch(vec![], 10_000).await).await.unwrap().len(), 10_000);
    refused(
        client.verify_batch(batch(vec![], 10_001).await).await,
        StatusCode::InvalidArgument,
        "LIMIT_EXCEEDED",
    );

    let wordy = batch(vec![1; 1024], 4000).await;
    let error = refused(
        client.verify_batch(wordy.clone()).await,
        StatusCode::InvalidArgument,
        "LIMIT_EXCEEDED",
    );
    assert!(error.message.contains("StreamVerify"));
    let answers = client.verify_stream(stream::iter(wordy)).await.unwrap();
    assert_eq!(answers.try_collect::<Vec<_>>().await.unwrap().len(), 4000);
}
