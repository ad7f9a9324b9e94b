//! `prove range` draws the blindings that its input lacks, and keeps them for the user.

use std::os::unix::fs::PermissionsExt;

use proofmill_tests::Folder;
use serde_json::Value;

fn saved_files(folder: &Folder) -> usize {
    let names = std::fs::read_dir(folder.path("")).unwrap().map(|entry| entry.unwrap().file_name());
    names.filter(|name| name.to_string_lossy().starts_with("blindings-")).count()
}

#[tokio::test]
async fn blindings_are_drawn_anew_and_saved_privately_and_open_the_commitments() {
    let folder = Folder::default();
    let prove = r#"prove range --param bits=8 --text '{"values": [7, "7"]}' -o p"#;
    let (first, second) = (folder.json(prove).await, folder.json(prove).await);
    assert!(first["public"][0] != first["public"][1] && first["public"] != second["public"]);
    assert_eq!(saved_files(&folder), 2);

    let file = first["blindings_file"].as_str().unwrap();
    assert_eq!(folder.path(file).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let saved: Value = serde_json::from_slice(&folder.read(file)).unwrap();
    assert!(!first.to_string().contains(saved["blindings"][0].as_str().unwrap()));
    let again = folder.json(&format!("prove range --param bits=8 --input {file} -o p")).await;
    assert_eq!((&again["public"], &again["blindings_file"]), (&first["public"], &Value::Null));
}

#[tokio::test]
async fn a_retry_uses_the_same_blindings_and_other_values_never_do() {
    let folder = Folder::default().with("PROOFMILL_DATA_DIR", "kept");
    let prove = |value, flags| {
        format!(
            r#"prove range --param bits=8 --text '{{"values": [{value}]}}' --idempotency-key k {flags}"#
        )
    };
    folder.run(&prove(256, "")).await.fails(2, "out of range");
    assert_eq!(saved_files(&folder), 0);

    let queued = folder.json(&prove(7, "--no-wait")).await;
    let proved = folder.json(&prove(7, "-o p")).await;
    assert_eq!(
        (&proved["id"], &proved["blindings_file"]),
        (&queued["id"], &queued["blindings_file"])
    );
    folder.run(&prove(7, "--context other")).await.fails(2, "another request");
    folder.run(&format!("jobs delete {}", proved["id"])).await.ok();
    folder.run(&prove(8, "")).await.fails(2, "has other values");
    assert_eq!(saved_files(&folder), 1);
}
