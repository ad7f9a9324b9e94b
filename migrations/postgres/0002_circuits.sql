CREATE TABLE circuits (
    key           uuid PRIMARY KEY,
    tenant        text NOT NULL,
    -- The hash of its file.
    id            text NOT NULL,
    kind          text NOT NULL,
    verifier_hash text NOT NULL,
    bytes         bigint NOT NULL,
    summary       text NOT NULL,
    -- It takes no new jobs, and is deleted once no job refers to it.
    removed       boolean NOT NULL DEFAULT false,
    UNIQUE (tenant, id)
);

CREATE INDEX circuits_by_verifier_hash ON circuits (tenant, verifier_hash);
CREATE INDEX circuits_removed ON circuits (key) WHERE removed;

CREATE TABLE circuit_names (
    tenant      text NOT NULL,
    name        text NOT NULL,
    circuit_key uuid NOT NULL REFERENCES circuits,
    PRIMARY KEY (tenant, name)
);

CREATE INDEX circuit_names_by_circuit ON circuit_names (circuit_key);

CREATE TABLE circuit_chunks (
    circuit_key uuid NOT NULL REFERENCES circuits ON DELETE CASCADE,
    start       bigint NOT NULL,
    data        bytea NOT NULL,
    PRIMARY KEY (circuit_key, start)
);

ALTER TABLE circuit_chunks ALTER data SET STORAGE EXTERNAL;

ALTER TABLE jobs ADD circuit_key uuid REFERENCES circuits;
CREATE INDEX jobs_by_circuit ON jobs (circuit_key) WHERE circuit_key IS NOT NULL;

CREATE FUNCTION count_circuit() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM add_stored_bytes(coalesce(NEW.tenant, OLD.tenant), coalesce(NEW.bytes, -OLD.bytes));
    RETURN NULL;
END $$;

-- Deferred, so that a long upload does not hold a row of stored_bytes.
CREATE CONSTRAINT TRIGGER count_circuit AFTER INSERT OR DELETE ON circuits
    INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION count_circuit();
