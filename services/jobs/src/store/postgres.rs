//! The job store's statements for PostgreSQL. Every time comes from the database's clock.
//!
//! A statement is planned once, perhaps while the table is empty, and any index then looks as good as any other. So each
//! is written to fit only one. `state || ''` hides a condition from the partial indexes.

/// The columns of a [`Job`](crate::Job).
macro_rules! job {
    () => {
        " id, tenant, circuit_name, labels, worker, cpu_us, gpu_us,
          state, system, device, priority, statement, security_bits, trusted_setup,
          max_proof_bytes, proof_bytes, proof_checksum, attempts, error_code, error_message,
          (date_part('epoch', created_at) * 1e6)::bigint AS created_us,
          (date_part('epoch', started_at) * 1e6)::bigint AS started_us,
          (date_part('epoch', ended_at) * 1e6)::bigint AS ended_us "
    };
}

/// The columns of a [`ChangedJob`](crate::job::ChangedJob).
macro_rules! changed {
    () => {
        " id, claim, tenant, circuit_name, worker, error_code, state, system, device, attempts, proof_bytes,
          coalesce(date_part('epoch', ended_at - created_at), 0) AS seconds "
    };
}

/// Keeps the rows of a query, in this order, until their statements exceed a number of bytes.
macro_rules! until_bytes {
    ($bytes:literal, $order:literal, $($query:expr),*) => {
        concat!(
            "SELECT * FROM (SELECT *, sum(octet_length(statement)) OVER (ORDER BY ", $order, ") AS so_far FROM (",
            $($query),*,
            ") found) summed WHERE so_far - octet_length(statement) <= ", $bytes, " ORDER BY ", $order
        )
    };
}

pub(super) const INSERT: &str = "
    WITH inserted AS (
        INSERT INTO jobs (tenant, id, system, device, kind, priority, statement, options,
            security_bits, trusted_setup, max_proof_bytes, witness, seal_key_id, idempotency_key,
            circuit_reference, circuit_key, memory_bytes, trace_context, any_device, retention_ms,
            circuit_name, labels)
        SELECT * FROM unnest($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18,
            $19, $20, $21, $22)
    )
    SELECT (date_part('epoch', now()) * 1e6)::bigint";

pub(super) const KEYED: &str = concat!(
    "SELECT first.* FROM unnest($2::text[]) wanted, LATERAL (
         SELECT idempotency_key, upload_id, circuit_key, circuit_reference, options,",
    job!(),
    "    FROM jobs WHERE tenant = $1 AND idempotency_key = wanted LIMIT 1) first"
);

pub(super) const SEALED_WITNESS: &str =
    "SELECT statement, witness, seal_key_id FROM jobs WHERE id = $1 AND witness IS NOT NULL";

pub(super) const GET: &str = concat!("SELECT", job!(), "FROM jobs WHERE tenant = $1 AND id = $2");

pub(super) const GET_ALL: &str =
    until_bytes!("$3", "id DESC", "SELECT", job!(), "FROM jobs WHERE tenant = $1 AND id = ANY($2)");

pub(super) const REREAD: &str = concat!("SELECT", job!(), "FROM jobs WHERE id = ANY($1)");

/// With `state = wanted`, the planner could take the primary key for its order, and would then walk all of it for a state
/// that no job has. The schema explains `claim >= 0`.
pub(super) const LIST: &str = until_bytes!(
    "$5",
    "id DESC",
    "SELECT page.* FROM unnest($2::text[]) wanted, LATERAL (SELECT",
    job!(),
    "    FROM jobs WHERE claim >= 0 AND tenant = $1 AND state >= wanted AND (state, id) < (wanted, $3)
         ORDER BY state DESC, id DESC LIMIT $4
     ) page ORDER BY id DESC LIMIT $4"
);

pub(super) const LIST_ALL_TENANTS: &str = until_bytes!(
    "$4",
    "id DESC",
    "SELECT",
    job!(),
    "FROM jobs WHERE state || '' = ANY($1) AND id < $2 ORDER BY id DESC LIMIT $3"
);

/// Like `LIST`, for every tenant. Only the rows of the page are read in full.
pub(super) const LIST_EACH_TENANT: &str = until_bytes!(
    "$4",
    "id DESC",
    "SELECT",
    job!(),
    "FROM jobs WHERE id = ANY(ARRAY(
         SELECT page.id FROM (SELECT name FROM tenants UNION SELECT 'default') owner, unnest($1::text[]) wanted, LATERAL (
             SELECT id FROM jobs WHERE claim >= 0 AND tenant = name AND state >= wanted AND (state, id) < (wanted, $2)
             ORDER BY state DESC, id DESC LIMIT $3
         ) page ORDER BY id DESC LIMIT $3))"
);

pub(super) const FEED: &str = until_bytes!(
    "$4",
    "feed_position",
    "SELECT feed_position,",
    job!(),
    "FROM jobs WHERE tenant = $1 AND feed_position > $2 ORDER BY feed_position LIMIT $3"
);

pub(super) const FEED_HORIZON: &str = "SELECT feed_horizon()";

pub(super) const UNFINISHED: &str =
    "SELECT id, state = 'running' FROM jobs WHERE id = ANY($1) AND ended_at IS NULL";

pub(super) const CANCEL: &str = concat!(
    "UPDATE jobs SET state = 'cancelled', witness = NULL, checkpoint = NULL, ended_at = now()
     WHERE tenant = $1 AND id = ANY($2) AND state || '' = ANY($3) RETURNING",
    changed!()
);

pub(super) const DELETE: &str =
    "DELETE FROM jobs WHERE tenant = $1 AND id = ANY($2) AND state || '' = ANY($3)";

pub(super) const HEARTBEAT: &str = "
    INSERT INTO worker_sizes VALUES ($1, $2, $3, now())
    ON CONFLICT (system, device, memory_bytes) DO UPDATE SET seen_at = now()";

/// Gives jobs to a worker, with a lease of this many seconds.
macro_rules! start {
    ($lease:literal, $worker:literal) => {
        concat!(
            " UPDATE jobs SET state = 'running', attempts = attempts + 1,
                  claim = greatest(claim + 1, (date_part('epoch', now()) * 1e6)::bigint),
                  started_at = now(), lease_until = now() + make_interval(secs => ",
            $lease,
            "), worker = ",
            $worker
        )
    };
}

/// The first job of the first line that meets a condition.
macro_rules! head {
    ($condition:literal) => {
        concat!(
            "(SELECT kind, device, seal_key_id, memory_bytes >> 26 AS memory_step, tenant, priority, id, system,
                  memory_bytes, circuit_key
              FROM jobs WHERE state = 'queued' ",
            $condition,
            " ORDER BY 1, 2, 3, 4, 5, 6, 7 LIMIT 1)"
        )
    };
}

/// Skips along the index from each line to the next.
pub(super) const LINES: &str = concat!(
    "WITH RECURSIVE line AS (",
    head!(""),
    "UNION ALL SELECT next.* FROM line, LATERAL",
    head!(
        "AND (kind, device, seal_key_id, memory_bytes >> 26, tenant, priority)
           > (line.kind, line.device, line.seal_key_id, line.memory_step, line.tenant, line.priority)"
    ),
    "next) SELECT * FROM line"
);

/// The condition has the form of the one in `CLAIM`.
pub(super) const FIRST_OF_LINE: &str = "
    SELECT id, circuit_key,
        coalesce((SELECT bytes FROM circuits WHERE key = circuit_key AND circuits.kind <> 'bristol'), 0) AS key_bytes,
        (date_part('epoch', now() - created_at) * 1e6)::bigint AS age_us
    FROM jobs WHERE state = 'queued' AND (kind, device, seal_key_id, memory_bytes >> 26, tenant) = ($1, $2, $3, $4, $5)
        AND (priority, id) >= ($6::integer, $7) AND priority <= $6::integer AND memory_bytes <= $8
    ORDER BY priority, id LIMIT $9";

pub(super) const RUNNING_JOBS: &str =
    "SELECT tenant, count(*) FROM jobs WHERE state = 'running' GROUP BY tenant";

/// Comparing `priority` and `id` as a pair keeps the planner from the primary key.
///
/// A claim's commit does not wait for the disk, where it would queue behind proofs while a slot is idle.
/// If a crash of the database undoes the claim, the job is still queued. The claim number comes from the
/// clock, so no later claim repeats that number.
pub(super) const CLAIM: &str = concat!(
    "WITH found AS MATERIALIZED (
         SELECT first.*, share, turn FROM unnest($6, $7, $8, $9, $10, $11::integer[], $12, $13, $14)
             line (kind, device, seal_key_id, memory_step, tenant, priority, first_id, share, turn),
         LATERAL (
             SELECT id, priority, memory_bytes FROM jobs
             WHERE state = 'queued' AND (kind, device, seal_key_id, memory_bytes >> 26, tenant)
                     = (line.kind, line.device, line.seal_key_id, memory_step, line.tenant)
                 AND (priority, id) >= (line.priority, first_id) AND priority <= line.priority
                 AND memory_bytes <= $1
             ORDER BY priority, id LIMIT share FOR UPDATE SKIP LOCKED) first
     )",
    chosen!("$1", "$2"),
    start!("$4", "$5"),
    ", is_ahead = id <> ALL(ARRAY(SELECT id FROM chosen WHERE place <= $3))
     WHERE id = ANY(ARRAY(SELECT id FROM chosen))
         AND (SELECT set_config('synchronous_commit', 'off', true)) = 'off'",
    claimed!("witness"),
    job!()
);

pub(super) const CLAIM_ONE: &str = concat!(
    start!("$2", "$3"),
    ", is_ahead = false WHERE id = $1 AND state || '' = 'queued'",
    claimed!("witness"),
    job!()
);

/// A locked row belongs to a job that is being finished. Waiting for that row would let the other leases run out.
pub(super) const RENEW: &str = "
    WITH held AS MATERIALIZED (
        SELECT job.* FROM unnest($1, $2) mine (held_id, held_claim), LATERAL (
            SELECT id, claim FROM jobs WHERE id = held_id AND claim = held_claim AND state = 'running' LIMIT 1) job
    ), renewed AS (
        UPDATE jobs SET lease_until = now() + make_interval(secs => $3)
        WHERE id = ANY(ARRAY(
            SELECT job.id FROM held, LATERAL (
                SELECT id FROM jobs WHERE id = held.id AND claim = held.claim AND state = 'running'
                FOR UPDATE SKIP LOCKED) job))
    )
    SELECT id, claim FROM held";

/// The job has made progress, so its earlier crashes no longer count.
pub(super) const CHECKPOINT: &str = "
    UPDATE jobs SET checkpoint = $3, attempts = 1, cpu_us = $4, gpu_us = $5
    WHERE id = $1 AND claim = $2 AND state = 'running'";

/// `id = ANY($1)` keeps the join from reading the whole table.
macro_rules! succeed {
    () => {
        concat!(
            "UPDATE jobs SET state = 'succeeded', witness = NULL, checkpoint = NULL, ended_at = now(),
                 proof_bytes = bytes, statement = proved, proof_checksum = checksum, device = prover,
                 cpu_us = cpu, gpu_us = gpu
             FROM unnest($1, $2, $3, $4, $5, $6, $7, $8)
                 proof (job_id, job_claim, bytes, proved, checksum, prover, cpu, gpu)
             WHERE id = ANY($1) AND id = job_id AND claim = job_claim AND state || '' = 'running' RETURNING",
            changed!()
        )
    };
}

pub(super) const SUCCEED: &str = succeed!();

pub(super) const SUCCEED_WITH_PROOFS: &str = concat!(
    "WITH ended AS (",
    succeed!(),
    "), stored AS (
         INSERT INTO proof_chunks SELECT job_id, start, data
         FROM (SELECT unnest($9) AS job_id, unnest($10) AS job_claim, unnest($11) AS start, unnest($12) AS data) chunk
         WHERE ((job_id, job_claim) IN (SELECT id, claim FROM ended)) IS TRUE
     )
     SELECT * FROM ended"
);

pub(super) const FAIL: &str = concat!(
    "UPDATE jobs SET state = 'failed', witness = NULL, checkpoint = NULL, ended_at = now(), error_code = $3,
         error_message = $4, cpu_us = $5, gpu_us = $6
     WHERE id = $1 AND claim = $2 AND state = 'running' RETURNING",
    changed!()
);

pub(super) const REQUEUE: &str = concat!(
    "UPDATE jobs SET state = 'queued', queued_at = now(), attempts = attempts - $3, is_ahead = false
     WHERE id = $1 AND claim = $2 AND state = 'running' RETURNING",
    changed!()
);

pub(super) const EXPIRE_LEASES: &str = concat!(
    "UPDATE jobs SET queued_at = now(), attempts = attempts - is_ahead::integer, is_ahead = false, is_marked = true,
         state = CASE WHEN is_ahead OR attempts < $1 THEN 'queued' ELSE 'failed' END,
         witness = CASE WHEN is_ahead OR attempts < $1 THEN witness END,
         checkpoint = CASE WHEN is_ahead OR attempts < $1 THEN checkpoint END,
         ended_at = CASE WHEN NOT is_ahead AND attempts >= $1 THEN now() END,
         error_code = CASE WHEN NOT is_ahead AND attempts >= $1 THEN $2 END,
         error_message = CASE WHEN NOT is_ahead AND attempts >= $1 THEN $3 END
     WHERE id = ANY(ARRAY(
         SELECT id FROM jobs WHERE state = 'running' AND lease_until < now()
         LIMIT $4 FOR UPDATE SKIP LOCKED))
     RETURNING",
    changed!()
);

pub(super) const EXPIRE_QUEUED: &str = concat!(
    "UPDATE jobs SET state = 'failed', witness = NULL, checkpoint = NULL, ended_at = now(), error_code = $2,
         error_message = $3
     WHERE id = ANY(ARRAY(
         SELECT id FROM jobs WHERE state = 'queued' AND queued_at < now() - make_interval(secs => $1)
         LIMIT $4 FOR UPDATE SKIP LOCKED))
     RETURNING",
    changed!()
);

pub(super) const EXPIRE_OVERSIZED: &str = concat!(
    "WITH largest AS (
         SELECT system, device, max(memory_bytes) AS bytes FROM worker_sizes
         WHERE seen_at > now() - make_interval(secs => $1 + $2)
         GROUP BY system, device HAVING max(seen_at) > now() - make_interval(secs => $2)
     ), oversized AS MATERIALIZED (
         SELECT id AS oversized_id, bytes FROM jobs JOIN largest USING (system, device)
         WHERE state = 'queued' AND memory_bytes > bytes
             AND queued_at <= now() - make_interval(secs => $1)
         LIMIT $3 FOR UPDATE OF jobs SKIP LOCKED
     )
     UPDATE jobs SET state = 'failed', witness = NULL, checkpoint = NULL, ended_at = now(),",
    oversized!(),
    "FROM oversized WHERE id = oversized_id AND id = ANY(ARRAY(SELECT oversized_id FROM oversized)) RETURNING",
    changed!()
);

pub(super) const PURGE: &str = "
    DELETE FROM jobs WHERE id = ANY(ARRAY(
        SELECT id FROM jobs WHERE ended_at < now() - make_interval(secs => $1)
        ORDER BY ended_at LIMIT $2 FOR UPDATE SKIP LOCKED))";

pub(super) const PURGE_EXPIRED: &str = "
    DELETE FROM jobs WHERE id = ANY(ARRAY(
        SELECT id FROM jobs WHERE expires_at < now() ORDER BY expires_at LIMIT $1 FOR UPDATE SKIP LOCKED))";

/// The unfinished jobs in one state, each with the bytes that it reserves.
macro_rules! unfinished {
    ($state:literal) => {
        concat!(
            " SELECT tenant, system, device, state, queued_at, max_proof_bytes + row_bytes(jobs)
                  + octet_length(witness) + coalesce(octet_length(checkpoint), 0)
                  + coalesce(CASE WHEN octet_length(witness) = 24 THEN
                      (SELECT bytes FROM objects WHERE owner = jobs.id AND role = 'witness' AND objects.state = 'kept') END, 0) AS bytes
              FROM jobs WHERE state = '",
            $state,
            "' "
        )
    };
}

pub(super) const BACKLOG: &str =
    concat!(
    "SELECT tenant, system, device, state, count(*) AS jobs, sum(bytes)::bigint AS reserved_bytes,
         date_part('epoch', now() - min(queued_at)) AS oldest_seconds
     FROM (", unfinished!("queued"), "UNION ALL", unfinished!("running"), ") unfinished
     GROUP BY tenant, system, device, state"
);

pub(super) const STORED_BYTES: &str =
    "SELECT tenant, sum(bytes)::bigint FROM stored_bytes GROUP BY tenant";

/// The schema explains `claim >= 0`.
pub(super) const JOBS_AHEAD: &str = "
    SELECT count(*) FROM jobs WHERE claim >= 0 AND tenant = $1 AND state >= 'queued' AND state <= 'queued'
        AND device = $2 AND (priority > $3 OR (priority = $3 AND id < $4))";

pub(super) const RECENT_FAILURES: &str = "
    SELECT tenant, circuit_name, error_code, count(*) AS jobs, max(id::text) AS newest_id FROM jobs
    WHERE state = 'failed' AND ended_at > now() - make_interval(secs => $1)
    GROUP BY 1, 2, 3 ORDER BY 4 DESC, 1, 2, 3";
