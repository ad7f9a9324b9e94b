-- A limit that is null is the service's default.
CREATE TABLE tenants (
    name             text PRIMARY KEY,
    max_queued_jobs  bigint,
    max_stored_bytes bigint,
    max_request_rate bigint,
    -- Rises with each change to its limits or its keys, so that replicas know when to read them.
    revision         bigint NOT NULL
);

CREATE TABLE api_keys (
    id          text PRIMARY KEY,
    tenant      text NOT NULL REFERENCES tenants,
    hash        bytea NOT NULL,
    verify_only boolean NOT NULL,
    -- Microseconds since 1970.
    created_us  bigint NOT NULL,
    revoked_us  bigint
);

-- Tenants take turns, so each has a queue of its own.
DROP INDEX jobs_queued;
CREATE INDEX jobs_queued ON jobs (tenant, priority DESC, id) WHERE state = 'queued';

-- BLAKE3, of a whole proof and of one chunk of a circuit. A row without one is not checked.
ALTER TABLE jobs ADD proof_checksum bytea;
ALTER TABLE circuit_chunks ADD checksum bytea;

-- Space is reused only once it is vacuumed, and at full load a fifth of this table is gigabytes.
ALTER TABLE proof_chunks SET (autovacuum_vacuum_scale_factor = 0.02);
