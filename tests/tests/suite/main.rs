//! The end-to-end suite, in one program so that it links once.
#![allow(clippy::unwrap_used, reason = "helpers of tests may panic too")]

/// Makes two tests from each function that takes a [`Deployment`](proofmill_tests::Deployment): one
/// on SQLite with the in-process queue, and one on PostgreSQL with Redis.
macro_rules! on_both_pairs {
    ($($test:ident),* $(,)?) => {
        mod embedded {
            $(
                #[tokio::test]
                async fn $test() {
                    super::$test(&proofmill_tests::Deployment::embedded().await).await;
                }
            )*
        }
        mod servers {
            $(
                #[tokio::test]
                #[ignore = "needs PostgreSQL and Redis: run tests/run"]
                async fn $test() {
                    super::$test(&proofmill_tests::Deployment::servers().await).await;
                }
            )*
        }
    };
}

mod batches;
mod blindings;
mod bulk;
mod ceremony;
mod chaos;
mod circom;
mod circom_commands;
mod circuit_commands;
mod command_line;
mod compatibility;
mod discovery;
mod erasure;
mod failover;
mod faults;
mod format_fixtures;
mod gpu;
mod gpu_groth16;
mod greedy;
mod http_gate;
mod http_routes;
mod in_process;
mod job_details;
mod key_cache;
mod language;
mod ledger;
mod limits;
mod long_jobs;
mod managed_postgres;
mod metrics;
mod objects;
mod operators;
mod ordinary_files;
mod overload;
mod proof_service;
mod protocol;
mod proxies;
mod public_data;
mod recovery;
mod redis_servers;
mod registry;
mod requests;
mod retries;
mod secrecy;
mod silence;
mod startup;
mod status;
mod storage;
mod systems;
mod tenants;
mod tinyram;
mod tls;
mod traces;
mod uploads;
mod verify_command;
mod verify_service;
mod vole;
mod volume;
mod witness_uploads;
