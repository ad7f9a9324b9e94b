//! An S3 server with one empty bucket.

use crate::{Program, eventually, free_port};

const KEY_ID: &str = "GK000102030405060708090a0b";

/// A running Garage.
pub struct Garage {
    program: Program,
    port: u16,
    /// The secret key of the bucket.
    pub secret: String,
}

fn random_hex() -> String {
    (0..4).map(|_| format!("{:016x}", getrandom::u64().unwrap())).collect()
}

impl Garage {
    /// Starts the server, and makes the bucket `bucket`.
    pub async fn start() -> Self {
        let (port, rpc_port, secret, rpc_secret) =
            (free_port(), free_port(), random_hex(), random_hex());
        let config = format!(
            r#"metadata_dir = "meta"
               data_dir = "data"
               db_engine = "sqlite"
               replication_factor = 1
               compression_level = "none"
               rpc_bind_addr = "127.0.0.1:{rpc_port}"
               rpc_public_addr = "127.0.0.1:{rpc_port}"
               rpc_secret = "{rpc_secret}"
               [s3_api]
               s3_region = "garage"
               api_bind_addr = "127.0.0.1:{port}""#
        );
        let program = Program::start("garage -c config server", &config, port).await;
        let folder = program.folder.with("GARAGE_CONFIG_FILE", "config");
        eventually("Garage", async || (folder.bash("garage status").await.code == 0).then_some(()))
            .await;
        let script = format!(
            "set -e; garage layout assign -z zone -c 1G $(garage node id -q | cut -c 1-16); garage layout apply --version 1
             garage bucket create bucket; garage key import --yes {KEY_ID} {secret}
             garage bucket allow --read --write bucket --key {KEY_ID}"
        );
        let ran = folder.bash(&script).await;
        assert_eq!(ran.code, 0, "{ran:?}");
        Self { program, port, secret }
    }

    /// The variables that make proofmill use the bucket.
    pub fn environment(&self) -> [(&'static str, String); 6] {
        [
            ("PROOFMILL_BLOB_URL", "s3://bucket/a/prefix".into()),
            ("AWS_ENDPOINT", format!("http://127.0.0.1:{}", self.port)),
            ("AWS_ALLOW_HTTP", "true".into()),
            ("AWS_REGION", "garage".into()),
            ("AWS_ACCESS_KEY_ID", KEY_ID.into()),
            ("AWS_SECRET_ACCESS_KEY", self.secret.clone()),
        ]
    }

    /// How many files the bucket has.
    pub async fn files(&self) -> usize {
        let info = self.program.folder.bash("garage -c config bucket info bucket").await.out;
        info.lines().find_map(|line| line.strip_prefix("Objects:")).unwrap().trim().parse().unwrap()
    }

    /// Kills the server. What it has stored stays.
    pub async fn crash(&mut self) {
        self.program.kill().await;
    }

    /// Starts the server again.
    pub async fn resume(&mut self) {
        self.program.restart().await;
    }
}
