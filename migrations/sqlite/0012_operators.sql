-- The PostgreSQL schema explains the tables and the columns.
CREATE VIEW clock AS SELECT CAST(unixepoch('subsec') * 1e6 AS INTEGER) AS now_us;

ALTER TABLE jobs ADD circuit_name TEXT NOT NULL DEFAULT '(other)';
ALTER TABLE jobs ADD labels TEXT;
ALTER TABLE jobs ADD worker TEXT;
ALTER TABLE jobs ADD cpu_us INTEGER NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD gpu_us INTEGER NOT NULL DEFAULT 0;

UPDATE jobs SET circuit_name = coalesce(
    (SELECT min(name) FROM circuit_names WHERE circuit_key = jobs.circuit_key),
    (SELECT id FROM circuits WHERE key = jobs.circuit_key),
    replace(substr(kind, instr(kind, '/') + 1), ' split', ''));

CREATE INDEX jobs_failed ON jobs (ended_us) WHERE state = 'failed';

CREATE TABLE ledger (
    tenant         TEXT NOT NULL,
    day            INTEGER NOT NULL,
    circuit_name   TEXT NOT NULL,
    jobs_succeeded INTEGER NOT NULL DEFAULT 0,
    jobs_failed    INTEGER NOT NULL DEFAULT 0,
    jobs_cancelled INTEGER NOT NULL DEFAULT 0,
    cpu_us         INTEGER NOT NULL DEFAULT 0,
    gpu_us         INTEGER NOT NULL DEFAULT 0,
    proof_bytes    INTEGER NOT NULL DEFAULT 0,
    verifications  INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (tenant, day, circuit_name)
) STRICT;

CREATE TABLE ledger_entries (
    tenant         TEXT NOT NULL,
    day            INTEGER NOT NULL,
    circuit_name   TEXT NOT NULL,
    jobs_succeeded INTEGER NOT NULL DEFAULT 0,
    jobs_failed    INTEGER NOT NULL DEFAULT 0,
    jobs_cancelled INTEGER NOT NULL DEFAULT 0,
    cpu_us         INTEGER NOT NULL DEFAULT 0,
    gpu_us         INTEGER NOT NULL DEFAULT 0,
    proof_bytes    INTEGER NOT NULL DEFAULT 0,
    verifications  INTEGER NOT NULL DEFAULT 0,
    made_us        INTEGER NOT NULL,
    write_id       BLOB,
    UNIQUE (tenant, day, circuit_name, write_id)
) STRICT;

CREATE INDEX ledger_entries_by_age ON ledger_entries (made_us);

INSERT INTO ledger (tenant, day, circuit_name, jobs_succeeded, jobs_failed, jobs_cancelled, proof_bytes)
SELECT tenant, ended_us / 86400000000, circuit_name, sum(state = 'succeeded'), sum(state = 'failed'),
    sum(state = 'cancelled'), sum(proof_bytes)
FROM jobs WHERE ended_us IS NOT NULL GROUP BY 1, 2, 3;

-- SQLite can change a generated column only by dropping it, with the triggers that read it.
DROP TRIGGER count_job;
DROP TRIGGER uncount_job;
ALTER TABLE jobs DROP row_bytes;
ALTER TABLE jobs ADD row_bytes INTEGER AS (
    512 + length(statement) + length(options)
    + 2 * coalesce(length(CAST(idempotency_key AS BLOB)), 0) + coalesce(length(CAST(circuit_reference AS BLOB)), 0)
    + coalesce(length(CAST(trace_context AS BLOB)), 0) + coalesce(length(CAST(error_message AS BLOB)), 0)
    + coalesce(length(CAST(labels AS BLOB)), 0)
);

-- This trigger runs for each job, so the jobs of a day and a circuit share one entry.
CREATE TRIGGER count_job AFTER UPDATE OF ended_us ON jobs
WHEN OLD.ended_us IS NULL AND NEW.ended_us IS NOT NULL
BEGIN
    INSERT INTO stored_bytes VALUES (NEW.tenant, NEW.proof_bytes + NEW.row_bytes)
    ON CONFLICT (tenant) DO UPDATE SET bytes = bytes + excluded.bytes;
    INSERT INTO ledger_entries VALUES (NEW.tenant, NEW.ended_us / 86400000000, NEW.circuit_name,
        NEW.state = 'succeeded', NEW.state = 'failed', NEW.state = 'cancelled', NEW.cpu_us, NEW.gpu_us,
        NEW.proof_bytes, 0, NEW.ended_us, x'')
    ON CONFLICT DO UPDATE SET jobs_succeeded = jobs_succeeded + excluded.jobs_succeeded,
        jobs_failed = jobs_failed + excluded.jobs_failed, jobs_cancelled = jobs_cancelled + excluded.jobs_cancelled,
        cpu_us = cpu_us + excluded.cpu_us, gpu_us = gpu_us + excluded.gpu_us,
        proof_bytes = proof_bytes + excluded.proof_bytes;
END;

CREATE TRIGGER uncount_job AFTER DELETE ON jobs WHEN OLD.ended_us IS NOT NULL
BEGIN
    UPDATE stored_bytes SET bytes = bytes - OLD.proof_bytes - OLD.row_bytes WHERE tenant = OLD.tenant;
END;

CREATE TABLE processes (
    name        TEXT PRIMARY KEY,
    report      TEXT NOT NULL,
    started_us  INTEGER NOT NULL,
    seen_us     INTEGER NOT NULL,
    lost_jobs   INTEGER NOT NULL DEFAULT 0,
    is_replaced INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE TABLE removed_tenants (name TEXT PRIMARY KEY REFERENCES tenants) STRICT;

CREATE TABLE key_details (
    id         TEXT PRIMARY KEY REFERENCES api_keys,
    label      TEXT,
    expires_us INTEGER,
    used_us    INTEGER,
    is_erased  INTEGER NOT NULL DEFAULT 0
) STRICT;
