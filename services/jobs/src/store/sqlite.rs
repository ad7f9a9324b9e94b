//! The job store's statements for SQLite. It has one writer at a time, so no statement needs a row lock.

/// The columns of a [`Job`](crate::Job).
macro_rules! job {
    () => {
        " id, state, system, device, priority, statement, security_bits, trusted_setup,
          max_proof_bytes, proof_bytes, proof_checksum, attempts, error_code, error_message,
          created_us, started_us, ended_us "
    };
}

macro_rules! now {
    () => {
        " CAST(unixepoch('subsec') * 1e6 AS INTEGER) "
    };
}

/// A job's sealed witness, with its nonce put back. Migration 9 says why they are kept apart.
macro_rules! witness {
    () => {
        " CAST(coalesce((SELECT nonce FROM nonces WHERE slot = nonce_slot), x'') || witness AS BLOB) "
    };
}

/// Stores a nonce in a free slot, or else in a new one.
pub(super) const KEEP_NONCE: &str = "
    INSERT INTO nonces VALUES (
        (SELECT slot FROM nonces INDEXED BY nonces_free WHERE nonce = zeroblob(24) LIMIT 1), ?1)
    ON CONFLICT (slot) DO UPDATE SET nonce = ?1 RETURNING slot";

pub(super) const INSERT: &str = concat!(
    "INSERT INTO jobs (tenant, id, system, device, kind, priority, statement, options,
         security_bits, trusted_setup, max_proof_bytes, witness, seal_key_id, idempotency_key,
         circuit_reference, circuit_key, memory_bytes, trace_context, any_device, nonce_slot,
         created_us, queued_us)
     VALUES (?, ?, ?, ?, ? || ' split', ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?,",
    now!(),
    ",",
    now!(),
    ") RETURNING",
    job!()
);

pub(super) const KEYED: &str = concat!(
    "SELECT idempotency_key, circuit_key, circuit_reference, options,",
    job!(),
    "FROM jobs INDEXED BY jobs_idempotent WHERE tenant = ?1 AND idempotency_key IS NOT NULL
         AND idempotency_key IN (SELECT value FROM json_each(?2))"
);

pub(super) const SEALED_WITNESS: &str = concat!(
    "SELECT statement, seal_key_id,",
    witness!(),
    "AS witness FROM jobs WHERE id = ?1 AND jobs.witness IS NOT NULL"
);

pub(super) const GET: &str = concat!("SELECT", job!(), "FROM jobs WHERE tenant = ?1 AND id = ?2");

pub(super) const LIST: &str = concat!(
    "SELECT",
    job!(),
    "FROM jobs WHERE id IN (
         SELECT id FROM (
             SELECT id, sum(length(statement)) OVER (ORDER BY id DESC) - length(statement) AS earlier
             FROM jobs WHERE id IN (
                 SELECT id FROM jobs INDEXED BY jobs_listed
                 WHERE tenant = ?1 AND state IN (SELECT value FROM json_each(?2)) AND id < ?3
                 ORDER BY id DESC LIMIT ?4)
         ) WHERE earlier <= ?5)
     ORDER BY id DESC"
);

pub(super) const UNFINISHED: &str = "
    SELECT id, state = 'running' FROM jobs
    WHERE id IN (SELECT unhex(value) FROM json_each(?1)) AND ended_us IS NULL";

pub(super) const CANCEL: &str = concat!(
    "UPDATE jobs SET state = 'cancelled', witness = NULL, checkpoint = NULL, ended_us =",
    now!(),
    "WHERE tenant = ?1 AND id = ?2 AND ended_us IS NULL RETURNING",
    job!()
);

pub(super) const DELETE: &str = "DELETE FROM jobs WHERE id = ?1";

pub(super) const HEARTBEAT: &str =
    concat!("REPLACE INTO worker_sizes VALUES (?1, ?2, ?3,", now!(), ")");

/// Finds the tenants that have queued jobs by skipping along the index. The last name is null.
macro_rules! skipping {
    () => {
        "WITH RECURSIVE skipping (name) AS (
             SELECT (SELECT tenant FROM jobs INDEXED BY jobs_queued WHERE state = 'queued'
                     ORDER BY tenant LIMIT 1)
             UNION ALL
             SELECT (SELECT tenant FROM jobs INDEXED BY jobs_queued
                     WHERE state = 'queued' AND tenant > name ORDER BY tenant LIMIT 1)
             FROM skipping WHERE name IS NOT NULL
         ) "
    };
}

/// The queued jobs of the kinds, devices and seal keys in the first three values.
macro_rules! runnable {
    () => {
        " FROM jobs INDEXED BY jobs_queued WHERE state = 'queued'
              AND replace(kind, ' split', '') IN (SELECT value FROM json_each(?1))
              AND device IN (SELECT value FROM json_each(?2))
              AND seal_key_id IN (SELECT value FROM json_each(?3)) "
    };
}

/// The tenants that have queued jobs, in the order that the PostgreSQL claim explains.
pub(super) const TURNS: &str = concat!(
    skipping!(),
    "SELECT name FROM skipping WHERE name IS NOT NULL AND name NOT IN (SELECT value FROM json_each(?2))
     ORDER BY (SELECT count(*) FROM jobs INDEXED BY jobs_listed
               WHERE tenant = name AND state = 'running'), name <= ?1, name"
);

pub(super) const NEXT_JOBS: &str = concat!(
    skipping!(),
    "SELECT id, tenant, memory_bytes FROM skipping CROSS JOIN jobs WHERE id = (SELECT id",
    runnable!(),
    "AND tenant = name AND memory_bytes <= ?4 ORDER BY priority DESC, id LIMIT 1)"
);

/// Starts jobs, with a lease of this length.
macro_rules! start {
    ($lease:literal) => {
        concat!(
            "UPDATE jobs SET state = 'running', claim = claim + 1, attempts = attempts + 1, started_us =",
            now!(),
            ", lease_until_us = ",
            $lease,
            " +",
            now!()
        )
    };
}

/// Claims the jobs of one tenant.
pub(super) const CLAIM: &str = concat!(
    start!("?5"),
    "WHERE id IN (
         SELECT id FROM (
             SELECT id, sum(memory_bytes) OVER (ORDER BY priority DESC, id) AS so_far FROM (
                 SELECT id, priority, memory_bytes",
    runnable!(),
    "            AND tenant = ?7 AND memory_bytes <= ?6 ORDER BY priority DESC, id LIMIT ?4)
         ) WHERE so_far <= ?6)",
    claimed!(witness!()),
    job!()
);

pub(super) const CLAIM_ONE: &str =
    concat!(start!("?2"), "WHERE id = ?1 AND state = 'queued'", claimed!(witness!()), job!());

pub(super) const OTHER_SEAL_KEY: &str = "
    SELECT seal_key_id FROM jobs INDEXED BY jobs_queued
    WHERE state = 'queued' AND seal_key_id NOT IN (SELECT value FROM json_each(?1)) LIMIT 1";

pub(super) const RENEW: &str = concat!(
    "UPDATE jobs SET lease_until_us = ?3 +",
    now!(),
    "WHERE state = 'running'
         AND (id, claim) IN (SELECT unhex(value), ?2 ->> key FROM json_each(?1))
     RETURNING id, claim"
);

pub(super) const CHECKPOINT: &str = "UPDATE jobs SET checkpoint = ?3, attempts = 1 WHERE id = ?1 AND claim = ?2 AND state = 'running'";

pub(super) const SUCCEED: &str = concat!(
    "UPDATE jobs SET state = 'succeeded', witness = NULL, checkpoint = NULL, proof_bytes = ?3, statement = ?4,
         proof_checksum = ?5, device = ?6, ended_us =",
    now!(),
    "WHERE id = ?1 AND claim = ?2 AND state = 'running' RETURNING",
    job!()
);

pub(super) const FAIL: &str = concat!(
    "UPDATE jobs SET state = 'failed', witness = NULL, checkpoint = NULL, error_code = ?3, error_message = ?4,
         ended_us =",
    now!(),
    "WHERE id = ?1 AND claim = ?2 AND state = 'running' RETURNING",
    job!()
);

pub(super) const REQUEUE: &str = concat!(
    "UPDATE jobs SET state = 'queued', attempts = attempts - ?3, queued_us =",
    now!(),
    "WHERE id = ?1 AND claim = ?2 AND state = 'running' RETURNING",
    job!()
);

pub(super) const EXPIRE_LEASES: &str = concat!(
    "UPDATE jobs SET queued_us = clock.us,
         state = iif(attempts < ?1, 'queued', 'failed'),
         witness = iif(attempts < ?1, witness, NULL),
         checkpoint = iif(attempts < ?1, checkpoint, NULL),
         ended_us = iif(attempts < ?1, NULL, clock.us),
         error_code = iif(attempts < ?1, NULL, ?2),
         error_message = iif(attempts < ?1, NULL, ?3)
     FROM (SELECT",
    now!(),
    "AS us) clock
     WHERE id IN (SELECT id FROM jobs WHERE state = 'running' AND lease_until_us <",
    now!(),
    "LIMIT ?4) RETURNING",
    job!()
);

pub(super) const EXPIRE_QUEUED: &str = concat!(
    "UPDATE jobs SET state = 'failed', witness = NULL, checkpoint = NULL, error_code = ?2, error_message = ?3,
         ended_us =",
    now!(),
    "WHERE id IN (SELECT id FROM jobs WHERE state = 'queued' AND queued_us <",
    now!(),
    "- ?1 LIMIT ?4) RETURNING",
    job!()
);

pub(super) const EXPIRE_OVERSIZED: &str = concat!(
    "WITH clock (us) AS (SELECT",
    now!(),
    "), largest AS (
         SELECT system, device, max(memory_bytes) AS bytes, us FROM worker_sizes, clock
         WHERE seen_us > us - ?1 - ?2 GROUP BY system, device HAVING max(seen_us) > us - ?2
     ), oversized AS MATERIALIZED (
         SELECT id AS oversized_id, bytes, us
         FROM jobs INDEXED BY jobs_queued JOIN largest USING (system, device)
         WHERE state = 'queued' AND memory_bytes > bytes AND queued_us <= us - ?1 LIMIT ?3
     )
     UPDATE jobs SET state = 'failed', witness = NULL, checkpoint = NULL, ended_us = us,",
    oversized!(),
    "FROM oversized WHERE id = oversized_id RETURNING",
    job!()
);

pub(super) const PURGE: &str = concat!(
    "DELETE FROM jobs WHERE id IN (SELECT id FROM jobs WHERE ended_us <",
    now!(),
    "- ?1 ORDER BY ended_us LIMIT ?2)"
);

/// The unfinished jobs in one state, each with the bytes that it reserves.
macro_rules! unfinished {
    ($state:literal) => {
        concat!(
            " SELECT tenant, system, device, state, queued_us,
                  max_proof_bytes + row_bytes + length(witness) + coalesce(length(checkpoint), 0) AS bytes
              FROM jobs INDEXED BY jobs_", $state, " WHERE state = '", $state, "' "
        )
    };
}

pub(super) const BACKLOG: &str = concat!(
    "SELECT tenant, system, device, state, count(*) AS jobs, sum(bytes) AS reserved_bytes, (",
    now!(),
    "- min(queued_us)) / 1e6 AS oldest_seconds
     FROM (",
    unfinished!("queued"),
    "UNION ALL",
    unfinished!("running"),
    ")
     GROUP BY tenant, system, device, state"
);

pub(super) const STORED_BYTES: &str = "SELECT tenant, bytes FROM stored_bytes";
