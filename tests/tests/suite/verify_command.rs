//! `verify` trusts nothing that it is told: not a server, not a database and not a line of a batch
//! file.

use futures_util::{StreamExt, stream};
use proofmill_client::StatusCode;
use proofmill_client::proto::verify_request::Source;
use proofmill_proto::verify_result::Outcome;
use proofmill_proto::verify_service_server::{VerifyService, VerifyServiceServer};
use proofmill_proto::{
    BatchVerifyRequest, BatchVerifyResponse, VerifyRequest, VerifyResponse, VerifyResult,
};
use proofmill_tests::{Deployment, Folder};
use serde_json::json;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Response, Status, Streaming};

use crate::circom::{add, add_as, fixtures, request};
use crate::circom_commands::copy_into;
use crate::command_line::printed_command;
use crate::registry::{AND, XOR};
use crate::requests::{digest, refused};

on_both_pairs![a_hash_is_compared_with_the_circuit_and_not_with_its_row];

const INPUT: &str = r#"--text '{"inputs": ["1", "0"]}'"#;

/// A server that calls every proof valid.
struct AlwaysValid;

fn yes() -> VerifyResponse {
    VerifyResponse { valid: true, reason: None, statement: Some(Default::default()) }
}

#[tonic::async_trait]
impl VerifyService for AlwaysValid {
    type StreamVerifyStream = stream::BoxStream<'static, Result<VerifyResult, Status>>;

    async fn verify(&self, _: Request<VerifyRequest>) -> Result<Response<VerifyResponse>, Status> {
        Ok(yes().into())
    }

    async fn batch_verify(
        &self,
        _: Request<BatchVerifyRequest>,
    ) -> Result<Response<BatchVerifyResponse>, Status> {
        Err(Status::unimplemented("the command line streams"))
    }

    async fn stream_verify(
        &self,
        requests: Request<Streaming<VerifyRequest>>,
    ) -> Result<Response<Self::StreamVerifyStream>, Status> {
        let answer = |_| Ok(VerifyResult { outcome: Some(Outcome::Response(yes())) });
        Ok(requests.into_inner().map(answer).boxed().into())
    }
}

#[tokio::test]
async fn a_server_that_always_says_yes_is_believed_only_with_remote() {
    let incoming = TcpIncoming::bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}", incoming.local_addr().unwrap());
    tokio::spawn(
        Server::builder().serve_with_incoming(VerifyServiceServer::new(AlwaysValid), incoming),
    );

    let folder = Folder::default().with("PROOFMILL_SERVER", &url);
    folder.write("garbage", "garbage");
    let verify = format!("verify garbage --circuit sha256 --public {}", digest("a"));
    folder.run(&verify).await.fails(1, "not a proofmill proof");
    let believed = folder.run(&format!("{verify} --remote")).await.ok();
    assert!(believed.out.contains("this is the server's answer"), "{believed:?}");
    Folder::default().run(&format!("{verify} --remote")).await.fails(2, "--remote needs --server");

    // That server has no registry, so an upload would fail.
    copy_into(&folder, &fixtures().join("multiplier"));
    folder.run("groth16 verify").await.ok();
    folder.write("public.json", r#"["34"]"#);
    folder.run("groth16 verify").await.fails(1, "invalid");
    let with_the_file =
        "verify proof.json --circuit verification_key.json --public-file public.json";
    folder.run(with_the_file).await.fails(1, "invalid");
    folder.write("public.json", "[33]");
    folder
        .run(with_the_file)
        .await
        .fails(2, "public.json: public values must be a JSON list of strings");
    folder.write("public.json", "[\"33\"]\0");
    folder.run(with_the_file).await.ok();
}

#[tokio::test]
async fn a_registered_circuit_is_downloaded_and_the_printed_command_needs_no_server() {
    let deployment = Deployment::embedded().await;
    let (service, folder) = (deployment.serve("").await, &deployment.folder);
    let (client, server) = (service.client().await, format!("--server {}", service.url()));
    let xor = add(&client, "xor", vec![XOR.into()]).await.unwrap();
    let proved = folder.run(&format!("prove xor {INPUT} -o p {server}")).await.ok();
    for name in ["xor", &xor.id, &format!("0x{}", xor.verifier_hash.to_uppercase())] {
        let ran = folder.run(&format!("verify p --circuit {name} --public 1 {server}")).await.ok();
        assert!(ran.out.ends_with(&format!("verifier hash {}\n", xor.verifier_hash)), "{ran:?}");
    }
    folder.run(&format!("verify p --any-statement {server}")).await.ok();

    let key = add_as(&client, "product", "multiplier").await;
    folder.json(&format!(r#"prove product --text '{{"a": 3, "b": 11}}' -o q {server}"#)).await;
    let by_id = format!("verify q --public 33 --circuit {}", key.id);
    folder.run(&format!("{by_id} {server}")).await.fails(2, "give its verifier hash");
    folder.run(&format!("{by_id} {server} --remote")).await.ok();
    folder.run(&format!("{by_id} --data-dir proofmill-data")).await.fails(2, "verifier hash");
    let shortened = &key.verifier_hash[1..];
    add_as(&client, shortened, "multiplier").await;
    folder
        .run(&format!("verify q --public 33 --circuit {shortened} {server}"))
        .await
        .fails(2, "whole hash");

    service.stop().await;
    assert!(!proved.out.contains("--server"));
    folder.run(printed_command(&proved.out)).await.ok();
}

async fn a_hash_is_compared_with_the_circuit_and_not_with_its_row(deployment: &Deployment) {
    let (service, folder) = (deployment.serve("").await, &deployment.folder);
    let (client, server) = (service.client().await, format!("--server {}", service.url()));
    let wanted = add(&client, "and", vec![AND.into()]).await.unwrap();
    let other = add(&client, "xor", vec![XOR.into()]).await.unwrap();
    folder.json(&format!("prove xor {INPUT} -o p {server}")).await;
    let (id, hash) = (&wanted.id, &wanted.verifier_hash);
    deployment
        .execute(format!(
            "UPDATE circuits SET id = 'gone', verifier_hash = 'gone' WHERE id = '{id}';
             UPDATE circuits SET id = '{id}', verifier_hash = '{hash}' WHERE id = '{}'",
            other.id
        ))
        .await;

    for reference in [id, hash] {
        let asked = request(reference, &["1"], Source::Proof(folder.read("p").into()));
        refused(client.verify(asked).await, StatusCode::DataLoss, "CHECKSUM_MISMATCH");
        let verify = format!("verify p --circuit {reference} --public 1 {server}");
        folder.run(&verify).await.fails(2, "does not have the hash");
        folder.run(&format!("{verify} --remote")).await.fails(3, "does not have the hash");
    }
}

#[tokio::test]
async fn a_batch_line_cannot_choose_what_the_flags_mean() {
    let folder = Folder::default();
    let pair = r#"--text '{"left": "1", "right": "2"}'"#;
    let weak = folder.json(&format!("prove mimc --param rounds=1 {pair} -o weak")).await;
    folder.write("batch", weak.to_string());
    let public = format!("--public {}", weak["public"][0]);
    for flags in [format!("--circuit mimc {public}"), "--circuit mimc".into(), public.clone()] {
        let ran = folder.run(&format!("verify --batch batch {flags}")).await;
        ran.fails(1, r#"rounds is "1", not "162""#);
    }
    folder.run("verify --batch batch --circuit mimc --param rounds=1").await.ok();
    let shown = folder.run("verify --batch batch").await.ok().out;
    assert!(
        shown.contains("its line chose circuit mimc, system zkboo, params rounds=1"),
        "{shown}"
    );
    let chosen = folder.json("verify --batch batch --system zkboo").await["from_line"].take();
    let expected =
        json!({ "circuit": "mimc", "params": { "rounds": "1" }, "public": weak["public"] });
    assert_eq!(chosen, expected);

    folder.write(
        "batch",
        folder.json(&format!("prove mimc --system stark {pair} -o s")).await.to_string(),
    );
    folder.run("verify --batch batch --circuit mimc").await.fails(1, "not zkboo");
    folder.run("verify --batch batch --circuit mimc --system stark").await.ok();

    let mut line = folder.json("prove sha256 --text a -o a").await;
    line["params"]["length"] = 2.into();
    folder.write("batch", line.to_string());
    folder.run("verify --batch batch --circuit sha256").await.fails(1, "not the one in its line");

    folder
        .write("batch", folder.json("prove sha256 --text a --context old -o a").await.to_string());
    folder.run("verify --batch batch --circuit sha256").await.ok();
    let whole = format!("verify --batch batch --circuit sha256 --public {}", digest("a"));
    folder.run(&whole).await.fails(1, "another context");
    folder.run(&format!("{whole} --context old")).await.ok();
    folder.write("none.json", "[]");
    folder.run("verify --batch batch --public-file none.json").await.fails(2, "the list is empty");
    folder.run("verify --batch batch --circuit bristol").await.fails(2, "a kind of circuit");

    folder.write("own.txt", XOR);
    folder.json(&format!("prove own.txt {INPUT} -o x")).await;
    folder
        .write("batch", json!({ "file": "x", "circuit": "own.txt", "public": ["1"] }).to_string());
    folder.run("verify --batch batch --public 1").await.fails(2, "a circuit of its own");
    folder.run("verify --batch batch --circuit sha256").await.fails(2, "differs");
    assert!(folder.run("verify --batch batch").await.ok().out.contains("chose circuit own.txt"));
}

#[tokio::test]
async fn a_prover_can_demand_the_public_values() {
    let folder = Folder::default();
    folder.write("and.txt", AND);
    folder.write("public.json", r#"["1"]"#);
    for flag in ["--public 1", "--public-file public.json"] {
        let prove = format!("prove and.txt {flag} -o p");
        folder.run(&format!("{prove} {INPUT}")).await.fails(2, "does not give the public values");
        assert!(!folder.path("p").exists());
        folder.json(&format!("{prove} {}", INPUT.replace('0', "1"))).await;
        std::fs::remove_file(folder.path("p")).unwrap();
    }
}

#[tokio::test]
async fn every_text_file_may_be_utf_16() {
    let folder = Folder::default();
    copy_into(&folder, &fixtures().join("multiplier"));
    folder.write("pair.json", r#"{"left": "1", "right": "2"}"#);
    let proved = folder.json("prove mimc --input pair.json -o m").await;
    folder.write("batch", format!("{proved}\r\n"));
    let key = folder.json("keys create --tenant a --data-dir d").await["key"].take();
    folder.write("api-key", format!("{}\r\n", key.as_str().unwrap()));
    folder.run("jobs list --data-dir d").await.ok();
    for name in ["pair.json", "batch", "api-key", "d/seal.key", "proof.json", "public.json"] {
        let text = String::from_utf8(folder.read(name)).unwrap();
        let units = std::iter::once(0xfeff).chain(text.encode_utf16());
        folder.write(name, units.flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    }
    let again = "prove mimc --input pair.json -o m --data-dir d --api-key-file api-key";
    assert_eq!(folder.json(again).await["public"], proved["public"]);
    folder.run("verify --batch batch").await.ok();
    folder
        .run("verify proof.json --circuit verification_key.json --public-file public.json")
        .await
        .ok();
    folder.run("groth16 verify").await.ok();
}
