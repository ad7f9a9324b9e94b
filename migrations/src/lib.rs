//! The database schemas. A migration is never edited once released.
//!
//! Internal to proofmill: these items may change in any release.
#![forbid(unsafe_code)]

use sqlx::SqlStr;
use sqlx::migrate::{Migration, MigrationType, Migrator};

/// Lists the name and the SQL of each migration in a folder, in order. Add each new migration to
/// its list below. This replaces sqlx's `migrate!`, whose feature `macros` compiles SQLite, rustls
/// and tokio a second time.
macro_rules! files_in {
    ($folder:literal: $($name:literal,)*) => {
        &[$(($name, include_str!(concat!("../", $folder, "/", $name, ".sql")))),*]
    };
}

/// The migrations for PostgreSQL.
pub fn postgres() -> Migrator {
    migrator(files_in!("postgres":
        "0001_jobs",
        "0002_circuits",
        "0003_large_circuits",
        "0004_tenants",
        "0005_traces",
        "0006_devices",
        "0007_checkpoints",
        "0008_retries",
        "0009_row_bytes",
        "0010_probes",
        "0011_batches",
        "0012_operators",
        "0013_objects",
        "0014_uploads",
        "0015_uploaded_witnesses",
    ))
}

/// The migrations for SQLite.
pub fn sqlite() -> Migrator {
    migrator(files_in!("sqlite":
        "0001_jobs",
        "0002_circuits",
        "0003_large_circuits",
        "0004_tenants",
        "0005_traces",
        "0006_devices",
        "0007_checkpoints",
        "0008_retries",
        "0009_nonces",
        "0010_row_bytes",
        "0011_batches",
        "0012_operators",
        "0013_objects",
        "0014_uploads",
        "0015_uploaded_witnesses",
    ))
}

fn migrator(files: &[(&str, &'static str)]) -> Migrator {
    let migrations = (1..).zip(files).map(|(version, (name, sql))| {
        let description = name["0000_".len()..].replace('_', " ").into();
        Migration::new(version, description, MigrationType::Simple, SqlStr::from_static(sql), false)
    });
    let mut migrator = Migrator::with_migrations(migrations.collect());
    // A newer release may have applied more migrations, and this release must still start after a
    // rollback.
    migrator.set_ignore_missing(true);
    migrator
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    #[tokio::test]
    async fn the_lists_are_what_sqlx_reads_from_the_folders() {
        for (folder, listed) in [("postgres", postgres()), ("sqlite", sqlite())] {
            let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
            let read = Migrator::new(folder).await.unwrap();
            let facts = |it: &Migration| {
                (
                    it.version,
                    it.description.clone(),
                    it.migration_type,
                    it.checksum.clone(),
                    it.no_tx,
                )
            };
            assert!(listed.iter().map(facts).eq(read.iter().map(facts)), "{listed:?}");
        }
    }
}
