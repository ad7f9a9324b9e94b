-- The PostgreSQL schema explains the columns. Times here are microseconds since 1970.
CREATE TABLE jobs (
    id              BLOB PRIMARY KEY,
    tenant          TEXT NOT NULL,
    state           TEXT NOT NULL DEFAULT 'queued'
                    CHECK (state IN ('queued', 'running', 'succeeded', 'failed', 'cancelled')),
    system          TEXT NOT NULL,
    device          TEXT NOT NULL,
    kind            TEXT NOT NULL,
    priority        INTEGER NOT NULL,
    statement       BLOB NOT NULL,
    options         BLOB NOT NULL,
    security_bits   INTEGER NOT NULL,
    trusted_setup   INTEGER NOT NULL,
    max_proof_bytes INTEGER NOT NULL,
    proof_bytes     INTEGER NOT NULL DEFAULT 0,
    witness         BLOB CHECK ((witness IS NOT NULL) = (state IN ('queued', 'running'))),
    seal_key_id     TEXT NOT NULL,
    idempotency_key TEXT,
    fingerprint     BLOB,
    claim           INTEGER NOT NULL DEFAULT 0,
    attempts        INTEGER NOT NULL DEFAULT 0,
    error_code      TEXT,
    error_message   TEXT,
    created_us      INTEGER NOT NULL,
    queued_us       INTEGER NOT NULL,
    started_us      INTEGER,
    lease_until_us  INTEGER,
    ended_us        INTEGER
) STRICT;

CREATE INDEX jobs_queued ON jobs (priority DESC, id) WHERE state = 'queued';
CREATE INDEX jobs_running ON jobs (id) WHERE state = 'running';
CREATE INDEX jobs_ended ON jobs (ended_us) WHERE ended_us IS NOT NULL;
CREATE INDEX jobs_listed ON jobs (tenant, state, id);
CREATE UNIQUE INDEX jobs_idempotent ON jobs (tenant, idempotency_key)
    WHERE idempotency_key IS NOT NULL;

CREATE TABLE proof_chunks (
    job_id BLOB NOT NULL REFERENCES jobs ON DELETE CASCADE,
    start  INTEGER NOT NULL,
    data   BLOB NOT NULL,
    PRIMARY KEY (job_id, start)
) STRICT;

CREATE TABLE stored_bytes (
    tenant TEXT PRIMARY KEY,
    bytes  INTEGER NOT NULL
) STRICT;

CREATE TRIGGER count_proof AFTER UPDATE OF proof_bytes ON jobs
BEGIN
    INSERT INTO stored_bytes VALUES (NEW.tenant, NEW.proof_bytes - OLD.proof_bytes)
    ON CONFLICT (tenant) DO UPDATE SET bytes = bytes + excluded.bytes;
END;

CREATE TRIGGER uncount_proof AFTER DELETE ON jobs
BEGIN
    UPDATE stored_bytes SET bytes = bytes - OLD.proof_bytes WHERE tenant = OLD.tenant;
END;
