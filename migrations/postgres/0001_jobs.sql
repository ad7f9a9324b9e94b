CREATE TABLE jobs (
    -- Version 7, so that ids sort by age.
    id              uuid PRIMARY KEY,
    tenant          text NOT NULL,
    state           text NOT NULL DEFAULT 'queued'
                    CHECK (state IN ('queued', 'running', 'succeeded', 'failed', 'cancelled')),
    system          text NOT NULL,
    device          text NOT NULL,
    -- What a worker must understand to claim this job.
    kind            text NOT NULL,
    priority        integer NOT NULL,
    statement       bytea NOT NULL,
    options         bytea NOT NULL,
    security_bits   integer NOT NULL,
    trusted_setup   boolean NOT NULL,
    max_proof_bytes bigint NOT NULL,
    proof_bytes     bigint NOT NULL DEFAULT 0,
    -- Sealed under the key with this id.
    witness         bytea CHECK ((witness IS NOT NULL) = (state IN ('queued', 'running'))),
    seal_key_id     text NOT NULL,
    idempotency_key text,
    fingerprint     bytea,
    -- Only rises. A worker's every write names it.
    claim           bigint NOT NULL DEFAULT 0,
    -- Claims, less those handed back.
    attempts        integer NOT NULL DEFAULT 0,
    error_code      text,
    error_message   text,
    created_at      timestamptz NOT NULL DEFAULT now(),
    queued_at       timestamptz NOT NULL DEFAULT now(),
    started_at      timestamptz,
    lease_until     timestamptz,
    ended_at        timestamptz
) WITH (autovacuum_vacuum_scale_factor = 0.02);

ALTER TABLE jobs ALTER witness SET STORAGE EXTERNAL;

CREATE INDEX jobs_queued ON jobs (priority DESC, id) WHERE state = 'queued';
CREATE INDEX jobs_running ON jobs (id) WHERE state = 'running';
CREATE INDEX jobs_ended ON jobs (ended_at) WHERE ended_at IS NOT NULL;
CREATE INDEX jobs_listed ON jobs (tenant, state, id);
CREATE UNIQUE INDEX jobs_idempotent ON jobs (tenant, idempotency_key)
    WHERE idempotency_key IS NOT NULL;

-- A chunk fills one page: a quarter of the rows that TOAST would make of the same bytes. A foreign
-- key would be checked for each of them, so a trigger does its work instead.
CREATE TABLE proof_chunks (
    job_id uuid NOT NULL,
    start  bigint NOT NULL,
    data   bytea NOT NULL,
    PRIMARY KEY (job_id, start)
);

ALTER TABLE proof_chunks ALTER data SET STORAGE PLAIN;

-- A tenant's total is the sum of its shards, so that commits do not queue for one row.
CREATE TABLE stored_bytes (
    tenant text NOT NULL,
    shard  integer NOT NULL,
    bytes  bigint NOT NULL,
    PRIMARY KEY (tenant, shard)
);

CREATE FUNCTION add_stored_bytes(owner text, change bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO stored_bytes VALUES (owner, pg_backend_pid() % 127, change)
    ON CONFLICT (tenant, shard) DO UPDATE SET bytes = stored_bytes.bytes + change;
END $$;

CREATE FUNCTION count_proof() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM add_stored_bytes(NEW.tenant, NEW.proof_bytes - OLD.proof_bytes);
    RETURN NULL;
END $$;

CREATE FUNCTION delete_proof() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM proof_chunks WHERE job_id = OLD.id;
    PERFORM add_stored_bytes(OLD.tenant, -OLD.proof_bytes);
    RETURN NULL;
END $$;

CREATE TRIGGER count_proof AFTER UPDATE OF proof_bytes ON jobs
    FOR EACH ROW EXECUTE FUNCTION count_proof();
CREATE TRIGGER delete_proof AFTER DELETE ON jobs
    FOR EACH ROW WHEN (OLD.proof_bytes > 0) EXECUTE FUNCTION delete_proof();
