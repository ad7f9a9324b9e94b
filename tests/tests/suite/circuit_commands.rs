//! The command line with circuit files, the ciphers, MiMC and hidden lengths.

use proofmill_tests::Folder;
use serde_json::json;

use crate::command_line::printed_command;
use crate::registry::{AND, XOR};
use crate::requests::digest;

fn with_files() -> Folder {
    let folder = Folder::default();
    folder.write("and.txt", AND);
    folder.write("xor.txt", XOR);
    folder.write("in.json", r#"{"inputs": ["0x1", "0"]}"#);
    folder
}

#[tokio::test]
async fn a_file_is_proved_by_its_path_and_the_verifier_chooses_what_is_public() {
    let folder = with_files();
    let proved =
        folder.run("prove xor.txt --input in.json --param public-inputs=1 -o p").await.ok();
    assert!(proved.out.contains("input 1 is public"));
    folder.run(printed_command(&proved.out)).await.ok();
    assert_eq!(folder.json("inspect p").await["public"], json!(["0", "1"]));

    let verify = "verify p --public 0 --public 1";
    folder
        .run(&format!("{verify} --circuit and.txt --param public-inputs=1"))
        .await
        .fails(1, "another circuit");
    folder
        .run(&format!("{verify} --circuit xor.txt --param public-inputs=0"))
        .await
        .fails(1, "public-inputs is");
    folder.run("verify p --circuit xor.txt --public 1").await.fails(1, "public-inputs is");
    folder.run("verify p --any-statement").await.fails(2, "no circuit with the hash");
    folder.run("verify p --any-statement --circuit xor.txt").await.ok();
    folder.write("batch", folder.json("inspect p").await.to_string());
    folder
        .run("verify --batch batch --circuit xor.txt --param public-inputs=")
        .await
        .fails(2, "differs");
    folder.json("bench and.txt --seconds 0.05").await;
}

#[tokio::test]
async fn a_third_party_verifies_offline_with_what_is_exported() {
    let mut folder = with_files();
    folder.run("circuits add gate and.txt").await.fails(2, "--server or --data-dir");
    folder.environment = vec![("PROOFMILL_DATA_DIR", "kept".into())];
    let added = folder.json("circuits add gate and.txt").await;
    assert_eq!(folder.json("circuits add gate and.txt").await, added);
    assert_eq!(
        [folder.json("circuits list").await, folder.json("circuits get gate").await],
        [added.clone(), added.clone()]
    );
    folder.run("circuits add gate xor.txt").await.fails(2, "belongs to another circuit");
    let prove = "prove gate --input in.json -o p --idempotency-key k";
    let proved = folder.json(prove).await;
    assert_eq!(proved["verifier_hash"], added["verifier_hash"]);
    assert_eq!(folder.json("load gate --jobs 2").await["failed"], 0);
    folder.run("circuits export gate -o exported.txt").await.ok();
    folder.run("circuits add gate xor.txt --replace").await.ok();
    assert_eq!(folder.json(prove).await["id"], proved["id"]);
    folder.run(&prove.replace("gate", "other")).await.fails(2, "another request");
    folder.run("circuits remove gate").await.ok();
    assert_eq!(folder.json(prove).await["id"], proved["id"]);
    folder.write("twin.txt", AND.replace('\n', "\r\n"));
    folder.run("circuits add twin twin.txt").await.ok();
    folder.run(&format!("circuits remove {}", added["verifier_hash"])).await.ok();
    folder.run("verify p --circuit and.txt --public 0").await.ok();
    assert_eq!(folder.run("circuits list").await.ok().out, "");
    folder.run("circuits get gate").await.fails(2, "no circuit is registered");
    folder.write("batch", proved.to_string());
    folder.run("verify --batch batch").await.ok();

    folder.environment.clear();
    folder.run(printed_command(proved["verify_command"].as_str().unwrap())).await.ok();
    folder.run("verify p --circuit exported.txt --public 0").await.ok();
    folder.run("verify --batch batch --circuit exported.txt").await.ok();
}

#[tokio::test]
async fn a_bad_circuit_or_input_gets_one_line() {
    let folder = with_files();
    folder.write("huge.txt", AND.replace("1 3", "4000000000 4000000000"));
    folder.write("plain", AND);
    let cases = [
        ("prove huge.txt --input in.json", "huge.txt: line 1: the header says 4000000000 gates"),
        ("prove absent.txt --input in.json", "cannot read absent.txt"),
        ("prove plain --input in.json", "write ./plain"),
        ("prove and.txt --input in.json -o and.txt", "would overwrite and.txt"),
        (r#"prove and.txt --text '{"inputs": ["1", "2"]}'"#, "input 1 is wider than its 1 bits"),
        ("prove aes128 --input in.json", "lacks \"key\""),
        ("prove blake3 --text a --param max-length=1025", "the limit of 1 KiB"),
        ("prove sha1 --text a --param max-length=1 --param length=1", "not both"),
    ];
    for (line, cause) in cases {
        folder.run(line).await.fails(2, cause);
    }
}

#[tokio::test]
async fn neither_statement_nor_size_shows_a_hidden_length() {
    let folder = Folder::default();
    for circuit in ["sha1", "blake3", "sha256"] {
        let mut sizes = Vec::new();
        for message in [String::new(), "m".repeat(100)] {
            let proved = folder
                .json(&format!("prove {circuit} --text '{message}' --param max-length=100 -o p"))
                .await;
            assert_eq!(proved["params"], json!({ "max-length": "100" }));
            folder.run(printed_command(proved["verify_command"].as_str().unwrap())).await.ok();
            sizes.push(folder.read("p").len());
        }
        // Sizes differ only by how many input shares the challenge happened to open.
        assert_eq!(sizes[0].abs_diff(sizes[1]) % (4 + 128), 0);
    }
    let verify = format!("verify p --circuit sha256 --public {}", digest("m".repeat(100)));
    folder.run(&verify).await.ok();
    folder.run(&format!("{verify} --param length=100")).await.fails(1, "length is not set");
}

#[tokio::test]
async fn the_ciphers_and_mimc_prove_through_the_service() {
    let folder = Folder::default();
    folder.write(
        "block",
        json!({ "key": "5ec2e7".repeat(6)[..32], "plaintext": "00".repeat(16) }).to_string(),
    );
    folder.write("pair", r#"{"left": "123456789012345678901234567890", "right": 5}"#);
    for (flags, is_weak) in [
        ("aes128 --input block", false),
        ("lowmc --input block", false),
        ("mimc --input pair", false),
        ("mimc --input pair --param rounds=161", true),
    ] {
        let proved = folder.run(&format!("prove {flags} -o p")).await.ok();
        assert!(!proved.out.contains("5ec2e7") && !proved.out.contains("1234567890"));
        let verified = folder.run(printed_command(&proved.out)).await.ok();
        assert_eq!(
            [&proved, &verified].map(|ran| ran.out.contains("benchmarks only")),
            [is_weak; 2]
        );
    }
    let hash = &folder.json("inspect p").await["public"][0];
    folder
        .run(&format!("verify p --circuit mimc --public {hash}"))
        .await
        .fails(1, "rounds is \"161\", not \"162\"");
}
