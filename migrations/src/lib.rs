//! The database schemas. A migration only adds, and is never edited once released.
//!
//! Internal to proofmill: these items may change in any release.
#![forbid(unsafe_code)]

use sqlx::migrate::Migrator;

/// The migrations for PostgreSQL.
pub fn postgres() -> Migrator {
    tolerant(sqlx::migrate!("./postgres"))
}

/// The migrations for SQLite.
pub fn sqlite() -> Migrator {
    tolerant(sqlx::migrate!("./sqlite"))
}

/// A newer release may have migrated further, and a rollback must still start.
fn tolerant(mut migrator: Migrator) -> Migrator {
    migrator.set_ignore_missing(true);
    migrator
}
