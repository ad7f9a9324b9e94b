//! Every system through the service and the command line, with `setup` and `compare`.

use proofmill_client::proto::verify_request::Source;
use proofmill_client::proto::{ExpectedStatement, JobSpec, VerifyRequest};
use proofmill_tests::{Deployment, Folder, within};

use crate::circom::{add, job};
use crate::registry::AND;
use crate::requests::digest;

on_both_pairs![every_system_shares_the_queue_and_one_batch];

const MIMC: &str = r#"{"left": "3", "right": "4"}"#;

fn range(value: u32) -> String {
    format!(r#"{{"values": [{value}, 2], "blindings": ["{}", "{}"]}}"#, digest("a"), digest("b"))
}

async fn every_system_shares_the_queue_and_one_batch(deployment: &Deployment) {
    let service = deployment.serve("").await;
    let client = service.client().await;
    deployment.folder.json("setup mimc -o keys").await;
    add(&client, "ours", vec![deployment.folder.read("keys/proving.key")]).await.unwrap();
    let with = |system: &str, spec: JobSpec| JobSpec {
        system: system.into(),
        context: b"nonce".into(),
        ..spec
    };
    let specs = [
        with("zkboo", job("mimc", MIMC)),
        with("groth16", job("ours", MIMC)),
        with("stark", job("mimc", MIMC)),
        with("bulletproofs", job("mimc", MIMC)),
        with("", job("range", range(1))),
    ];

    let mut requests = Vec::new();
    for (queued, spec) in client.submit_batch(specs.to_vec()).await.unwrap().iter().zip(specs) {
        let public_values = within("a job", client.wait(&queued.id, |_| ()))
            .await
            .unwrap()
            .statement
            .unwrap()
            .public_values;
        let JobSpec { circuit, system, .. } = spec;
        for context in [&b"nonce"[..], b"other"] {
            let statement = ExpectedStatement {
                circuit: circuit.clone(),
                system: system.clone(),
                public_values: public_values.clone(),
                context: Some(context.into()),
                ..Default::default()
            };
            requests.push(VerifyRequest {
                source: Some(Source::JobId(queued.id.clone())),
                statement: Some(statement),
                ..Default::default()
            });
        }
    }
    let answers = client.verify_batch(requests).await.unwrap();
    assert_eq!(
        answers.iter().map(|answer| answer.as_ref().unwrap().valid).collect::<Vec<_>>(),
        [true, false].repeat(5),
        "{answers:?}"
    );
    for (system, count) in [("zkboo", 1.0), ("groth16", 1.0), ("stark", 1.0), ("bulletproofs", 2.0)]
    {
        assert_eq!(
            service
                .metric(&format!(
                    r#"proofmill_prove_seconds_count{{device="cpu",system="{system}"}}"#
                ))
                .await,
            count
        );
    }
}

/// Makes a proof, and runs the `verify` command that `prove` prints.
pub(crate) async fn round_trip(folder: &Folder, line: &str) -> String {
    let made = folder.json(&format!("prove {line} -o a.proof")).await;
    let command = made["verify_command"].as_str().unwrap().strip_prefix("proofmill ").unwrap();
    folder.run(command).await.ok();
    command.into()
}

#[tokio::test]
async fn the_printed_command_verifies_each_systems_proof() {
    let folder = Folder::default();
    folder.write("range.json", range(255));
    round_trip(&folder, "range --param bits=8 --input range.json --context payee").await;
    round_trip(&folder, &format!("mimc --system bulletproofs --param rounds=15 --text '{MIMC}'"))
        .await;
    let command =
        round_trip(&folder, &format!("mimc --system stark --param folding=4 --text '{MIMC}'"))
            .await;
    assert!(!command.contains("folding") && !command.contains("min-security"), "{command}");
    folder.run(&command.replace(" --system stark", "")).await.fails(1, "not zkboo");

    let inspected = folder.json("inspect a.proof").await;
    let [enforced, proven, conjectured] =
        ["security_bits", "proven_security_bits", "conjectured_security_bits"]
            .map(|field| inspected[field].as_u64().unwrap());
    assert!(enforced >= 100 && enforced == proven && proven < conjectured);
    let shown = folder.run("inspect a.proof").await.ok().out;
    assert!(shown.contains(&format!("conjectured   {conjectured} bits")), "{shown}");

    folder.write("range.json", range(256));
    folder
        .run("prove range --param bits=8 --input range.json")
        .await
        .fails(2, "value 0 is out of range");
    folder
        .run("prove sha256 --text a --system stark")
        .await
        .fails(2, "stark cannot prove a sha256 circuit");
    folder.run("prove sha256 --text a --system groth16").await.fails(2, "proofmill setup");
}

#[tokio::test]
async fn setup_makes_keys_that_prove_register_and_export() {
    let folder = Folder::default();
    let said = folder.run("setup sha1 --param max-length=8 -o keys").await.ok().out;
    assert!(said.contains("could then forge proofs"));
    let command = round_trip(&folder, "keys/proving.key --text abc --context nonce").await;
    assert!(
        command.contains("keys/verifying.key")
            && command.contains("a9993e364706816aba3e25717850c26c9cd0d89d")
    );
    folder.run(&command.replace("keys/verifying.key", "sha1")).await.fails(1, "not zkboo");
    folder.run(&command.replace("nonce", "other")).await.fails(1, "another context");
    folder.run("prove keys/proving.key --text 123456789").await.fails(2, "max-length");
    folder
        .run("prove keys/proving.key --text abc --format snarkjs")
        .await
        .fails(2, "--curve bn254");
    folder.run("prove keys/verifying.key --text abc").await.fails(2, "only verifies");
    folder.run("setup sha1 --param length=1 -o keys").await.fails(2, "is there already");

    folder.write("and.txt", AND);
    let made = folder.json("setup and.txt --param public-inputs=0 -o and").await;
    let added = folder.json("circuits add gate and/proving.key --data-dir d").await;
    assert_eq!(added["verifier_hash"], made["verifier_hash"]);
    round_trip(&folder, r#"gate --text '{"inputs": ["1", "1"]}' --data-dir d"#).await;
    folder.json("circuits export gate -o exported.key --data-dir d").await;
    assert_eq!(folder.read("exported.key"), folder.read("and/verifying.key"));
    folder
        .run(&format!(
            "verify a.proof --circuit keys/verifying.key --public {}",
            &digest("a")[..40]
        ))
        .await
        .fails(1, "keyed-bristol");

    for (line, cause) in [
        ("sha256", "length"),
        ("range", "no setup for"),
        ("mimc --system stark", "needs no setup"),
        ("and/proving.key", "has its keys"),
    ] {
        folder.run(&format!("setup {line} -o new")).await.fails(2, cause);
        assert!(!folder.path("new").exists());
    }
}

#[tokio::test]
async fn compare_measures_every_system_and_writes_its_tables_and_plots() {
    let folder = Folder::default();
    folder.run("compare --rounds 0").await.fails(2, "1 to 16384 rounds");
    let rows =
        folder.run("compare --rounds 3,15 --seconds 0.001 --out here --json").await.ok().objects();
    let of = |study: &str| rows.iter().filter(|row| row["study"] == study).collect::<Vec<_>>();
    let mimc = of("mimc");
    let sizes = mimc.iter().map(|row| {
        (
            row["system"].as_str().unwrap(),
            row["body_bytes"].as_u64().unwrap(),
            row["trusted_setup"] == true,
        )
    });
    assert!(matches!(
        sizes.collect::<Vec<_>>()[4..],
        [
            ("zkboo", _, false),
            ("groth16", 192, true),
            ("stark", _, false),
            ("bulletproofs", 737, false)
        ]
    ));
    assert!(rows.iter().all(|row| {
        ["prove_ms", "verify_ms", "peak_memory_bytes"]
            .iter()
            .all(|field| row[field].as_f64() > Some(0.0))
    }));

    let few_queries = of("stark").into_iter().find(|row| row["value"] == 46).unwrap();
    assert_eq!(
        [&few_queries["security_bits"], &few_queries["conjectured_security_bits"]],
        [61, 106]
    );

    for (study, count) in [("mimc", 8), ("stark", 18), ("range", 4), ("sha1", 3)] {
        let csv = String::from_utf8(folder.read(&format!("here/{study}.csv"))).unwrap();
        assert_eq!((of(study).len(), csv.lines().count()), (count, count + 1));
    }
    for plot in ["mimc-prove", "mimc-verify", "mimc-size"] {
        assert!(
            String::from_utf8(folder.read(&format!("here/{plot}.svg")))
                .unwrap()
                .contains("bulletproofs")
        );
    }
    assert!(folder.read("here/stark-options.svg").starts_with(b"<svg"));
}
