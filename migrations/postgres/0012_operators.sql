-- The database's time, in a form that a statement can use in either database.
CREATE VIEW clock AS SELECT (date_part('epoch', now()) * 1e6)::bigint AS now_us;

ALTER TABLE jobs
    -- The default is for a job that release 0.1.0 adds during an upgrade.
    ADD circuit_name text NOT NULL DEFAULT '(other)',
    -- A JSON object, or null if there are none.
    ADD labels text,
    -- The name in `processes` of the worker that last claimed it.
    ADD worker text,
    -- Its compute time up to its end, or to its last checkpoint.
    ADD cpu_us bigint NOT NULL DEFAULT 0,
    ADD gpu_us bigint NOT NULL DEFAULT 0;

UPDATE jobs SET circuit_name = coalesce(
    (SELECT min(name) FROM circuit_names WHERE circuit_key = jobs.circuit_key),
    (SELECT id FROM circuits WHERE key = jobs.circuit_key),
    split_part(kind, '/', 2));

CREATE INDEX jobs_failed ON jobs (ended_at) WHERE state = 'failed';

CREATE OR REPLACE FUNCTION row_bytes(job jobs) RETURNS bigint LANGUAGE sql IMMUTABLE AS $$
    SELECT 512::bigint + octet_length(job.statement) + octet_length(job.options)
        + 2 * coalesce(octet_length(job.idempotency_key), 0) + coalesce(octet_length(job.circuit_reference), 0)
        + coalesce(octet_length(job.trace_context), 0) + coalesce(octet_length(job.error_message), 0)
        + coalesce(octet_length(job.labels), 0)
$$;

-- What each tenant has used. A day is counted from 1970, in UTC. Nothing is ever deleted here.
CREATE TABLE ledger (
    tenant         text NOT NULL,
    day            bigint NOT NULL,
    circuit_name   text NOT NULL,
    jobs_succeeded bigint NOT NULL DEFAULT 0,
    jobs_failed    bigint NOT NULL DEFAULT 0,
    jobs_cancelled bigint NOT NULL DEFAULT 0,
    cpu_us         bigint NOT NULL DEFAULT 0,
    gpu_us         bigint NOT NULL DEFAULT 0,
    proof_bytes    bigint NOT NULL DEFAULT 0,
    verifications  bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (tenant, day, circuit_name)
);

-- Usage is first added here, where no commit waits for another. The sweeper later moves it to the ledger.
CREATE TABLE ledger_entries (
    LIKE ledger INCLUDING DEFAULTS,
    made_us bigint NOT NULL,
    -- Names a write that may be tried again, so that it counts once.
    write_id uuid,
    UNIQUE (tenant, day, circuit_name, write_id)
) WITH (autovacuum_vacuum_scale_factor = 0.02);

CREATE INDEX ledger_entries_by_age ON ledger_entries (made_us);

INSERT INTO ledger (tenant, day, circuit_name, jobs_succeeded, jobs_failed, jobs_cancelled, proof_bytes)
SELECT tenant, floor(date_part('epoch', ended_at) / 86400), circuit_name, count(*) FILTER (WHERE state = 'succeeded'),
    count(*) FILTER (WHERE state = 'failed'), count(*) FILTER (WHERE state = 'cancelled'), sum(proof_bytes)
FROM jobs WHERE ended_at IS NOT NULL GROUP BY 1, 2, 3;

-- A job is entered by the statement that ends it, so no crash can lose it or count it twice.
CREATE OR REPLACE FUNCTION count_jobs() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM add_stored_bytes(tenant, sum(proof_bytes + row_bytes(changed::jobs))::bigint)
    FROM changed WHERE ended_at = now() GROUP BY tenant ORDER BY tenant;
    IF FOUND THEN
        INSERT INTO ledger_entries (tenant, day, circuit_name, made_us, jobs_succeeded, jobs_failed, jobs_cancelled,
            cpu_us, gpu_us, proof_bytes)
        SELECT tenant, now_us / 86400000000, circuit_name, now_us, count(*) FILTER (WHERE state = 'succeeded'),
            count(*) FILTER (WHERE state = 'failed'), count(*) FILTER (WHERE state = 'cancelled'),
            sum(cpu_us), sum(gpu_us), sum(proof_bytes)
        FROM changed, clock WHERE ended_at = now() GROUP BY tenant, circuit_name, now_us;
    END IF;
    RETURN NULL;
END $$;

-- Each running API replica and worker. A process that stops cleanly deletes its row.
CREATE TABLE processes (
    name        text PRIMARY KEY,
    -- A JSON object: what the process is, and what it can do.
    report      text NOT NULL,
    started_us  bigint NOT NULL,
    seen_us     bigint NOT NULL,
    -- How many of its leases have run out since it was last seen.
    lost_jobs   bigint NOT NULL DEFAULT 0,
    -- Since it was last seen, another process with its roles has started, and then stopped cleanly.
    is_replaced boolean NOT NULL DEFAULT false
);

-- A removed tenant and its revoked keys keep their rows, since a service with no key at all needs none.
-- Neither table gains a column, which would break the statements that a running 0.1.0 has prepared.
CREATE TABLE removed_tenants (name text PRIMARY KEY REFERENCES tenants);

CREATE TABLE key_details (
    id         text PRIMARY KEY REFERENCES api_keys,
    label      text,
    expires_us bigint,
    used_us    bigint,
    -- Its tenant was removed, so it is no longer listed.
    is_erased  boolean NOT NULL DEFAULT false
);
