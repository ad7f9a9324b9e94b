//! The job store's statements for PostgreSQL. Every time comes from the database's clock.

/// The columns of a [`Job`](crate::Job).
macro_rules! job {
    () => {
        " id, state, system, device, priority, statement, security_bits, trusted_setup,
          max_proof_bytes, proof_bytes, proof_checksum, attempts, error_code, error_message,
          (date_part('epoch', created_at) * 1e6)::bigint AS created_us,
          (date_part('epoch', started_at) * 1e6)::bigint AS started_us,
          (date_part('epoch', ended_at) * 1e6)::bigint AS ended_us "
    };
}

pub(super) const INSERT: &str = concat!(
    "INSERT INTO jobs (tenant, id, system, device, kind, priority, statement, options,
         security_bits, trusted_setup, max_proof_bytes, witness, seal_key_id, idempotency_key,
         circuit_reference, circuit_key, memory_bytes, trace_context, any_device)
     SELECT $1, * FROM unnest($2::uuid[], $3::text[], $4::text[], $5::text[], $6::integer[],
         $7::bytea[], $8::bytea[], $9::integer[], $10::boolean[], $11::bigint[], $12::bytea[],
         $13::text[], $14::text[], $15::text[], $16::uuid[], $17::bigint[], $18::text[],
         $19::boolean[])
     RETURNING",
    job!()
);

pub(super) const KEYED: &str = concat!(
    "SELECT idempotency_key, circuit_key, circuit_reference, options,",
    job!(),
    "FROM jobs WHERE tenant = $1 AND idempotency_key = ANY($2)"
);

pub(super) const SEALED_WITNESS: &str =
    "SELECT statement, witness, seal_key_id FROM jobs WHERE id = $1 AND witness IS NOT NULL";

pub(super) const GET: &str = concat!("SELECT", job!(), "FROM jobs WHERE tenant = $1 AND id = $2");

/// The odd comparison of `state` forces the right index. With `state = wanted`, the planner could take
/// the primary key for its order, and would then walk all of it for a state that no job has.
pub(super) const LIST: &str = concat!(
    "SELECT * FROM (
         SELECT *, sum(octet_length(statement)) OVER (ORDER BY id DESC) AS so_far FROM (
             SELECT page.* FROM unnest($2::text[]) wanted, LATERAL (SELECT",
    job!(),
    "            FROM jobs WHERE tenant = $1 AND state >= wanted AND (state, id) < (wanted, $3)
                 ORDER BY state DESC, id DESC LIMIT $4
             ) page ORDER BY id DESC LIMIT $4) newest
     ) summed WHERE so_far - octet_length(statement) <= $5 ORDER BY id DESC"
);

pub(super) const UNFINISHED: &str =
    "SELECT id, state = 'running' FROM jobs WHERE id = ANY($1) AND ended_at IS NULL";

pub(super) const CANCEL: &str = concat!(
    "UPDATE jobs SET state = 'cancelled', witness = NULL, checkpoint = NULL, ended_at = now()
     WHERE tenant = $1 AND id = $2 AND ended_at IS NULL RETURNING",
    job!()
);

pub(super) const DELETE: &str = "DELETE FROM jobs WHERE id = $1";

pub(super) const HEARTBEAT: &str = "
    INSERT INTO worker_sizes VALUES ($1, $2, $3, now())
    ON CONFLICT (system, device, memory_bytes) DO UPDATE SET seen_at = now()";

/// Starts jobs, with a lease of this many seconds.
macro_rules! start {
    ($lease:literal) => {
        concat!(
            " UPDATE jobs SET state = 'running', attempts = attempts + 1,
                  claim = greatest(claim + 1, (date_part('epoch', now()) * 1e6)::bigint),
                  started_at = now(), lease_until = now() + make_interval(secs => ",
            $lease,
            ") "
        )
    };
}

/// Finds the tenants that have queued jobs by skipping along the index. The last name is null.
macro_rules! skipping {
    () => {
        "WITH RECURSIVE skipping (name) AS (
             (SELECT tenant FROM jobs WHERE state = 'queued' ORDER BY tenant, priority DESC, id LIMIT 1)
             UNION ALL
             SELECT (SELECT tenant FROM jobs WHERE state = 'queued' AND tenant > name
                     ORDER BY tenant, priority DESC, id LIMIT 1)
             FROM skipping WHERE name IS NOT NULL
         ) "
    };
}

pub(super) const NEXT_JOBS: &str = concat!(
    skipping!(),
    "SELECT next.* FROM skipping, LATERAL (
         SELECT id, tenant, memory_bytes FROM jobs
         WHERE state = 'queued' AND tenant BETWEEN name AND name AND kind = ANY($1)
             AND device = ANY($2) AND seal_key_id = ANY($3) AND memory_bytes <= $4
         ORDER BY tenant, priority DESC, id LIMIT 1) next"
);

/// The tenant with the fewest running jobs goes first, and ties take turns, starting after the tenant that this worker served last.
/// Each tenant gives its share of the claim, and only the rows that are reached are locked. `BETWEEN`
/// keeps the tenant in the sort order, which forces the right index.
///
/// A claim's commit does not wait for the disk, where it would queue behind proofs while a slot is idle.
/// If a crash of the database undoes the claim, the job is still queued. The claim number comes from the
/// clock, so no later claim repeats that number.
pub(super) const CLAIM: &str = concat!(
    skipping!(),
    ", turns AS MATERIALIZED (
         SELECT name, count(*) OVER () AS tenants FROM skipping WHERE name IS NOT NULL AND name <> ALL($8)
         ORDER BY CASE WHEN count(*) OVER () > 1 THEN
                 (SELECT count(*) FROM jobs WHERE tenant = name AND state = 'running') END,
             name <= $7, name
     ), next AS MATERIALIZED (
         SELECT share.* FROM turns, LATERAL (
             SELECT id, memory_bytes FROM jobs
             WHERE state = 'queued' AND tenant BETWEEN name AND name AND kind = ANY($1)
                 AND device = ANY($2) AND seal_key_id = ANY($3) AND memory_bytes <= $6
             ORDER BY tenant, priority DESC, id LIMIT ($4::bigint + tenants - 1) / tenants
             FOR UPDATE SKIP LOCKED) share
         LIMIT $4
     )",
    start!("$5"),
    "WHERE id = ANY(ARRAY(
         SELECT id FROM (
             SELECT id, sum(memory_bytes) OVER (ROWS UNBOUNDED PRECEDING) AS so_far FROM next
         ) summed WHERE so_far <= $6))
         AND (SELECT set_config('synchronous_commit', 'off', true)) = 'off'",
    claimed!("witness"),
    job!()
);

pub(super) const CLAIM_ONE: &str =
    concat!(start!("$2"), "WHERE id = $1 AND state = 'queued'", claimed!("witness"), job!());

pub(super) const OTHER_SEAL_KEY: &str = "
    SELECT seal_key_id FROM jobs WHERE state = 'queued' AND seal_key_id <> ALL($1)
    ORDER BY tenant, priority DESC, id LIMIT 1";

/// A locked row belongs to a job that is being finished. Waiting for that row would let the other leases run out.
pub(super) const RENEW: &str = "
    WITH held AS (
        SELECT id, claim FROM jobs JOIN unnest($1::uuid[], $2::bigint[]) mine (id, claim)
        USING (id, claim) WHERE state = 'running'
    ), renewed AS (
        UPDATE jobs SET lease_until = now() + make_interval(secs => $3)
        WHERE id = ANY(ARRAY(
            SELECT id FROM jobs JOIN held USING (id, claim) WHERE state = 'running'
            FOR UPDATE OF jobs SKIP LOCKED))
    )
    SELECT id, claim FROM held";

/// The job has made progress, so its earlier crashes no longer count.
pub(super) const CHECKPOINT: &str = "
    UPDATE jobs SET checkpoint = $3, attempts = 1
    WHERE id = $1 AND claim = $2 AND state = 'running'";

pub(super) const SUCCEED: &str = concat!(
    "UPDATE jobs SET state = 'succeeded', witness = NULL, checkpoint = NULL, ended_at = now(),
         proof_bytes = $3, statement = $4, proof_checksum = $5, device = $6
     WHERE id = $1 AND claim = $2 AND state = 'running' RETURNING",
    job!()
);

pub(super) const FAIL: &str = concat!(
    "UPDATE jobs SET state = 'failed', witness = NULL, checkpoint = NULL, ended_at = now(), error_code = $3,
         error_message = $4
     WHERE id = $1 AND claim = $2 AND state = 'running' RETURNING",
    job!()
);

pub(super) const REQUEUE: &str = concat!(
    "UPDATE jobs SET state = 'queued', queued_at = now(), attempts = attempts - $3
     WHERE id = $1 AND claim = $2 AND state = 'running' RETURNING",
    job!()
);

pub(super) const EXPIRE_LEASES: &str = concat!(
    "UPDATE jobs SET queued_at = now(),
         state = CASE WHEN attempts < $1 THEN 'queued' ELSE 'failed' END,
         witness = CASE WHEN attempts < $1 THEN witness END,
         checkpoint = CASE WHEN attempts < $1 THEN checkpoint END,
         ended_at = CASE WHEN attempts >= $1 THEN now() END,
         error_code = CASE WHEN attempts >= $1 THEN $2 END,
         error_message = CASE WHEN attempts >= $1 THEN $3 END
     WHERE id = ANY(ARRAY(
         SELECT id FROM jobs WHERE state = 'running' AND lease_until < now()
         LIMIT $4 FOR UPDATE SKIP LOCKED))
     RETURNING",
    job!()
);

pub(super) const EXPIRE_QUEUED: &str = concat!(
    "UPDATE jobs SET state = 'failed', witness = NULL, checkpoint = NULL, ended_at = now(), error_code = $2,
         error_message = $3
     WHERE id = ANY(ARRAY(
         SELECT id FROM jobs WHERE state = 'queued' AND queued_at < now() - make_interval(secs => $1)
         LIMIT $4 FOR UPDATE SKIP LOCKED))
     RETURNING",
    job!()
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
    "FROM oversized WHERE id = oversized_id RETURNING",
    job!()
);

pub(super) const PURGE: &str = "
    DELETE FROM jobs WHERE id = ANY(ARRAY(
        SELECT id FROM jobs WHERE ended_at < now() - make_interval(secs => $1)
        ORDER BY ended_at LIMIT $2 FOR UPDATE SKIP LOCKED))";

/// The unfinished jobs in one state, each with the bytes that it reserves.
macro_rules! unfinished {
    ($state:literal) => {
        concat!(
            " SELECT tenant, system, device, state, queued_at, max_proof_bytes + row_bytes(jobs)
                  + octet_length(witness) + coalesce(octet_length(checkpoint), 0) AS bytes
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
