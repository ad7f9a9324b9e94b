//! The job store's statements for SQLite. It has one writer at a time, so no statement needs a row lock.

/// The columns of a [`Job`](crate::Job).
macro_rules! job {
    () => {
        " id, tenant, circuit_name, labels, worker, cpu_us, gpu_us,
          state, system, device, priority, statement, security_bits, trusted_setup,
          max_proof_bytes, proof_bytes, proof_checksum, attempts, error_code, error_message,
          created_us, started_us, ended_us "
    };
}

/// The columns of a [`ChangedJob`](crate::job::ChangedJob).
macro_rules! changed {
    () => {
        " id, claim, tenant, circuit_name, worker, error_code, state, system, device, attempts, proof_bytes,
          coalesce(ended_us - created_us, 0) / 1e6 AS seconds "
    };
}

/// The jobs whose ids a query selects, in this order, until their statements exceed a number of bytes.
macro_rules! until_bytes {
    ($bytes:literal, $order:literal, $ids:literal) => {
        concat!(
            "SELECT feed_position,",
            job!(),
            "FROM jobs WHERE id IN (
                 SELECT id FROM (
                     SELECT id, sum(length(statement)) OVER (ORDER BY ",
            $order,
            ") - length(statement) AS earlier FROM jobs WHERE id IN (",
            $ids,
            ")) WHERE earlier <= ",
            $bytes,
            ") ORDER BY ",
            $order
        )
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

/// The slot for the next nonce: a free one, or else a new one.
macro_rules! next_slot {
    () => {
        " coalesce((SELECT slot FROM nonces INDEXED BY nonces_free WHERE nonce = zeroblob(24) LIMIT 1),
              (SELECT max(slot) + 1 FROM nonces), 1) "
    };
}

pub(super) const NOW: &str = concat!("SELECT", now!());

pub(super) const INSERT: &str = concat!(
    "INSERT INTO jobs (tenant, id, system, device, kind, priority, statement, options,
        security_bits, trusted_setup, max_proof_bytes, witness, seal_key_id, idempotency_key,
        circuit_reference, circuit_key, memory_bytes, trace_context, any_device, retention_ms,
        circuit_name, labels, created_us, queued_us, nonce_slot)
    VALUES (?, ?, ?, ?, ? || ' split', ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?,",
    next_slot!(),
    "); INSERT INTO nonces VALUES (",
    next_slot!(),
    ", ?) ON CONFLICT (slot) DO UPDATE SET nonce = excluded.nonce;"
);

pub(super) const KEYED: &str = concat!(
    "SELECT idempotency_key, upload_id, circuit_key, circuit_reference, options,",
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

/// `+tenant` keeps the planner from the indexes that start with the tenant.
pub(super) const GET_ALL: &str = until_bytes!(
    "?3",
    "id DESC",
    "SELECT id FROM jobs WHERE +tenant = ?1 AND id IN (SELECT unhex(value) FROM json_each(?2))"
);

pub(super) const REREAD: &str =
    concat!("SELECT", job!(), "FROM jobs WHERE id IN (SELECT unhex(value) FROM json_each(?1))");

pub(super) const LIST: &str = until_bytes!(
    "?5",
    "id DESC",
    "SELECT id FROM jobs INDEXED BY jobs_listed
     WHERE tenant = ?1 AND state IN (SELECT value FROM json_each(?2)) AND id < ?3 ORDER BY id DESC LIMIT ?4"
);

pub(super) const LIST_ALL_TENANTS: &str = until_bytes!(
    "?4",
    "id DESC",
    "SELECT id FROM jobs WHERE +state IN (SELECT value FROM json_each(?1)) AND id < ?2 ORDER BY id DESC LIMIT ?3"
);

pub(super) const LIST_EACH_TENANT: &str = until_bytes!(
    "?4",
    "id DESC",
    "SELECT id FROM jobs INDEXED BY jobs_listed WHERE tenant IN (SELECT name FROM tenants UNION SELECT 'default')
         AND state IN (SELECT value FROM json_each(?1)) AND id < ?2 ORDER BY id DESC LIMIT ?3"
);

pub(super) const FEED: &str = until_bytes!(
    "?4",
    "feed_position",
    "SELECT id FROM jobs INDEXED BY jobs_feed WHERE tenant = ?1 AND feed_position > ?2
     ORDER BY feed_position LIMIT ?3"
);

pub(super) const FEED_HORIZON: &str = "SELECT last_value FROM feed_positions";

pub(super) const UNFINISHED: &str = "
    SELECT id, state = 'running' FROM jobs
    WHERE id IN (SELECT unhex(value) FROM json_each(?1)) AND ended_us IS NULL";

/// The jobs of a tenant that have one of these ids and one of these states.
macro_rules! selected {
    () => {
        " WHERE +tenant = ?1 AND id IN (SELECT unhex(value) FROM json_each(?2))
              AND +state IN (SELECT value FROM json_each(?3)) "
    };
}

pub(super) const CANCEL: &str = concat!(
    "UPDATE jobs SET state = 'cancelled', witness = NULL, checkpoint = NULL, ended_us =",
    now!(),
    selected!(),
    "RETURNING",
    changed!()
);

pub(super) const DELETE: &str = concat!("DELETE FROM jobs", selected!());

pub(super) const HEARTBEAT: &str =
    concat!("REPLACE INTO worker_sizes VALUES (?1, ?2, ?3,", now!(), ")");

/// The first job of the first line that meets a condition.
macro_rules! head {
    ($from:literal, $condition:literal) => {
        concat!(
            " SELECT head.kind, head.device, head.seal_key_id, head.memory_step, head.tenant, head.priority, head.id,
                  head.system, head.memory_bytes, head.circuit_key FROM ",
            $from,
            " jobs head WHERE head.rowid = (
                  SELECT rowid FROM jobs INDEXED BY jobs_queued WHERE state = 'queued' ",
            $condition,
            " ORDER BY kind, device, seal_key_id, memory_step, tenant, priority, id LIMIT 1) "
        )
    };
}

/// Skips along the index from each line to the next. No id is as great as that blob, so the search starts past the line.
pub(super) const LINES: &str = concat!(
    "WITH RECURSIVE line AS (",
    head!("", ""),
    "UNION ALL",
    head!(
        "line CROSS JOIN",
        "AND (kind, device, seal_key_id, memory_step, tenant, priority, id) > (+line.kind, +line.device,
             +line.seal_key_id, +line.memory_step, +line.tenant, +line.priority, x'ffffffffffffffffffffffffffffffff')"
    ),
    ") SELECT * FROM line"
);

pub(super) const FIRST_OF_LINE: &str = "
    SELECT id, circuit_key,
        coalesce((SELECT bytes FROM circuits WHERE key = circuit_key AND circuits.kind <> 'bristol'), 0) AS key_bytes,
        (SELECT now_us FROM clock) - created_us AS age_us
    FROM jobs INDEXED BY jobs_queued
    WHERE state = 'queued' AND kind = ?1 AND device = ?2 AND seal_key_id = ?3 AND memory_step = ?4 AND tenant = ?5
        AND priority = ?6 AND id >= ?7 AND memory_bytes <= ?8
    ORDER BY id LIMIT ?9";

pub(super) const RUNNING_JOBS: &str = "SELECT tenant, count(*) FROM jobs INDEXED BY jobs_running WHERE state = 'running' GROUP BY tenant";

/// Gives jobs to a worker, with a lease of this length.
macro_rules! start {
    ($lease:literal, $worker:literal) => {
        concat!(
            "UPDATE jobs SET state = 'running', claim = claim + 1, attempts = attempts + 1, started_us =",
            now!(),
            ", lease_until_us = ",
            $lease,
            " +",
            now!(),
            ", worker = ",
            $worker
        )
    };
}

pub(super) const CLAIM: &str = concat!(
    "WITH line AS MATERIALIZED (
         SELECT value ->> 0 AS kind, value ->> 1 AS device, value ->> 2 AS seal_key_id, value ->> 3 AS memory_step,
             value ->> 4 AS tenant, value ->> 5 AS priority, unhex(value ->> 6) AS first_id, value ->> 7 AS share,
             value ->> 8 AS turn
         FROM json_each(?6)
     ), shares AS MATERIALIZED (
         SELECT max(share) AS largest FROM line
     ), found AS MATERIALIZED (
         SELECT first.id, first.priority, first.memory_bytes, share, turn FROM line CROSS JOIN jobs first
         WHERE first.rowid IN (
             SELECT rowid FROM jobs INDEXED BY jobs_queued
             WHERE state = 'queued' AND kind = line.kind AND device = line.device AND seal_key_id = line.seal_key_id
                 AND memory_step = line.memory_step AND tenant = line.tenant AND priority = line.priority
                 AND id >= first_id AND memory_bytes <= ?1
             ORDER BY id LIMIT (SELECT largest FROM shares))
     )",
    chosen!("?1", "?2"),
    start!("?4", "?5"),
    ", is_ahead = id NOT IN (SELECT id FROM chosen WHERE place <= ?3) WHERE id IN (SELECT id FROM chosen)",
    claimed!(witness!()),
    job!()
);

pub(super) const CLAIM_ONE: &str = concat!(
    start!("?2", "?3"),
    ", is_ahead = false WHERE id = ?1 AND state = 'queued'",
    claimed!(witness!()),
    job!()
);

pub(super) const RENEW: &str = concat!(
    "UPDATE jobs SET lease_until_us = ?3 +",
    now!(),
    "WHERE state = 'running'
         AND (id, claim) IN (SELECT unhex(value), ?2 ->> key FROM json_each(?1))
     RETURNING id, claim"
);

pub(super) const CHECKPOINT: &str = "
    UPDATE jobs SET checkpoint = ?3, attempts = 1, cpu_us = ?4, gpu_us = ?5
    WHERE id = ?1 AND claim = ?2 AND state = 'running'";

pub(super) const SUCCEED: &str = concat!(
    "WITH proof AS MATERIALIZED (
         SELECT unhex(value ->> 0) AS job_id, value ->> 1 AS job_claim, value ->> 2 AS bytes,
             unhex(value ->> 3) AS proved, unhex(value ->> 4) AS checksum, value ->> 5 AS prover,
             value ->> 6 AS cpu, value ->> 7 AS gpu
         FROM json_each(?1)
     )
     UPDATE jobs SET state = 'succeeded', witness = NULL, checkpoint = NULL, proof_bytes = bytes, statement = proved,
         proof_checksum = checksum, device = prover, cpu_us = cpu, gpu_us = gpu, ended_us =",
    now!(),
    "FROM proof WHERE id = +job_id AND claim = +job_claim AND +state = 'running' RETURNING",
    changed!()
);

pub(super) const FAIL: &str = concat!(
    "UPDATE jobs SET state = 'failed', witness = NULL, checkpoint = NULL, error_code = ?3, error_message = ?4,
         cpu_us = ?5, gpu_us = ?6, ended_us =",
    now!(),
    "WHERE id = ?1 AND claim = ?2 AND state = 'running' RETURNING",
    changed!()
);

pub(super) const REQUEUE: &str = concat!(
    "UPDATE jobs SET state = 'queued', attempts = attempts - ?3, is_ahead = false, queued_us =",
    now!(),
    "WHERE id = ?1 AND claim = ?2 AND state = 'running' RETURNING",
    changed!()
);

pub(super) const EXPIRE_LEASES: &str = concat!(
    "UPDATE jobs SET queued_us = clock.us, attempts = attempts - is_ahead, is_ahead = false, is_marked = true,
         state = iif(is_ahead OR attempts < ?1, 'queued', 'failed'),
         witness = iif(is_ahead OR attempts < ?1, witness, NULL),
         checkpoint = iif(is_ahead OR attempts < ?1, checkpoint, NULL),
         ended_us = iif(is_ahead OR attempts < ?1, NULL, clock.us),
         error_code = iif(is_ahead OR attempts < ?1, NULL, ?2),
         error_message = iif(is_ahead OR attempts < ?1, NULL, ?3)
     FROM (SELECT",
    now!(),
    "AS us) clock
     WHERE id IN (SELECT id FROM jobs WHERE state = 'running' AND lease_until_us <",
    now!(),
    "LIMIT ?4) RETURNING",
    changed!()
);

pub(super) const EXPIRE_QUEUED: &str = concat!(
    "UPDATE jobs SET state = 'failed', witness = NULL, checkpoint = NULL, error_code = ?2, error_message = ?3,
         ended_us =",
    now!(),
    "WHERE id IN (SELECT id FROM jobs WHERE state = 'queued' AND queued_us <",
    now!(),
    "- ?1 LIMIT ?4) RETURNING",
    changed!()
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
    changed!()
);

pub(super) const PURGE: &str = concat!(
    "DELETE FROM jobs WHERE id IN (SELECT id FROM jobs WHERE ended_us <",
    now!(),
    "- ?1 ORDER BY ended_us LIMIT ?2)"
);

pub(super) const PURGE_EXPIRED: &str = concat!(
    "DELETE FROM jobs WHERE id IN (SELECT id FROM jobs INDEXED BY jobs_expiring WHERE expires_us <",
    now!(),
    "ORDER BY expires_us LIMIT ?1)"
);

/// The unfinished jobs in one state, each with the bytes that it reserves.
macro_rules! unfinished {
    ($state:literal) => {
        concat!(
            " SELECT tenant, system, device, state, queued_us,
                  max_proof_bytes + row_bytes + length(witness) + coalesce(length(checkpoint), 0)
                  + coalesce(CASE WHEN length(witness) = 0 THEN
                      (SELECT bytes FROM objects WHERE owner = jobs.id AND role = 'witness' AND objects.state = 'kept') END, 0) AS bytes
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

pub(super) const JOBS_AHEAD: &str = "
    SELECT count(*) FROM jobs INDEXED BY jobs_listed WHERE tenant = ?1 AND state = 'queued'
        AND device = ?2 AND (priority > ?3 OR (priority = ?3 AND id < ?4))";

pub(super) const RECENT_FAILURES: &str = concat!(
    "SELECT tenant, circuit_name, error_code, count(*) AS jobs, hex(max(id)) AS newest_id
     FROM jobs INDEXED BY jobs_failed WHERE state = 'failed' AND ended_us >",
    now!(),
    "- ?1 GROUP BY 1, 2, 3 ORDER BY 4 DESC, 1, 2, 3"
);
