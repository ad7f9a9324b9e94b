-- The PostgreSQL schema explains the columns.
CREATE TABLE tenants (
    name             TEXT PRIMARY KEY,
    max_queued_jobs  INTEGER,
    max_stored_bytes INTEGER,
    max_request_rate INTEGER,
    revision         INTEGER NOT NULL
) STRICT;

CREATE TABLE api_keys (
    id          TEXT PRIMARY KEY,
    tenant      TEXT NOT NULL REFERENCES tenants,
    hash        BLOB NOT NULL,
    verify_only INTEGER NOT NULL,
    created_us  INTEGER NOT NULL,
    revoked_us  INTEGER
) STRICT;

DROP INDEX jobs_queued;
CREATE INDEX jobs_queued ON jobs (tenant, priority DESC, id) WHERE state = 'queued';

ALTER TABLE jobs ADD proof_checksum BLOB;
ALTER TABLE circuit_chunks ADD checksum BLOB;
