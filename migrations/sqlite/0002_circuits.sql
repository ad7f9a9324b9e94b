-- The PostgreSQL schema explains the columns.
CREATE TABLE circuits (
    key           BLOB PRIMARY KEY,
    tenant        TEXT NOT NULL,
    id            TEXT NOT NULL,
    kind          TEXT NOT NULL,
    verifier_hash TEXT NOT NULL,
    bytes         INTEGER NOT NULL,
    summary       TEXT NOT NULL,
    removed       INTEGER NOT NULL DEFAULT 0,
    UNIQUE (tenant, id)
) STRICT;

CREATE INDEX circuits_by_verifier_hash ON circuits (tenant, verifier_hash);
CREATE INDEX circuits_removed ON circuits (key) WHERE removed;

CREATE TABLE circuit_names (
    tenant      TEXT NOT NULL,
    name        TEXT NOT NULL,
    circuit_key BLOB NOT NULL REFERENCES circuits,
    PRIMARY KEY (tenant, name)
) STRICT;

CREATE INDEX circuit_names_by_circuit ON circuit_names (circuit_key);

CREATE TABLE circuit_chunks (
    circuit_key BLOB NOT NULL REFERENCES circuits ON DELETE CASCADE,
    start       INTEGER NOT NULL,
    data        BLOB NOT NULL,
    PRIMARY KEY (circuit_key, start)
) STRICT;

ALTER TABLE jobs ADD circuit_key BLOB REFERENCES circuits;
CREATE INDEX jobs_by_circuit ON jobs (circuit_key) WHERE circuit_key IS NOT NULL;

CREATE TRIGGER count_circuit AFTER INSERT ON circuits
BEGIN
    INSERT INTO stored_bytes VALUES (NEW.tenant, NEW.bytes)
    ON CONFLICT (tenant) DO UPDATE SET bytes = bytes + excluded.bytes;
END;

CREATE TRIGGER uncount_circuit AFTER DELETE ON circuits
BEGIN
    UPDATE stored_bytes SET bytes = bytes - OLD.bytes WHERE tenant = OLD.tenant;
END;
