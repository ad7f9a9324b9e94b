-- Each large file that is in the object store, or may be. The row is committed before the first byte is sent, and
-- deleted after the last is gone. So a crash leaves nothing in the store that the sweeper does not know of.
CREATE TABLE objects (
    id     uuid PRIMARY KEY,
    -- A job's id, or a circuit's key.
    owner  uuid NOT NULL,
    role   text NOT NULL CHECK (role IN ('circuit', 'proof', 'witness')),
    bytes  bigint NOT NULL,
    state  text NOT NULL CHECK (state IN ('uploading', 'kept', 'abandoned', 'dropped')),
    -- When the sweeper gives up on the upload, or deletes the object.
    due_us bigint CHECK ((due_us IS NULL) = (state = 'kept'))
);

CREATE UNIQUE INDEX objects_kept ON objects (owner, role) WHERE state = 'kept';
CREATE INDEX objects_due ON objects (due_us) WHERE due_us IS NOT NULL;

-- The store has a file of this name. A store that lacks it is not this database's, however well it answers.
CREATE TABLE object_store (
    is_the_only_row boolean PRIMARY KEY CHECK (is_the_only_row),
    marker          uuid NOT NULL
);

CREATE FUNCTION drop_job_object() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE objects SET state = 'dropped', due_us = 0 WHERE owner = OLD.id AND role = TG_ARGV[0] AND state = 'kept';
    RETURN NULL;
END $$;

CREATE FUNCTION drop_circuit_object() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE objects SET state = 'dropped', due_us = 0 WHERE owner = OLD.key AND state = 'kept';
    RETURN NULL;
END $$;

-- The row of a job whose witness is in the store keeps only the nonce, without which the object cannot be opened.
CREATE TRIGGER drop_witness AFTER UPDATE OF witness ON jobs
    FOR EACH ROW WHEN (NEW.witness IS NULL AND octet_length(OLD.witness) = 24) EXECUTE FUNCTION drop_job_object('witness');
CREATE TRIGGER drop_proof AFTER DELETE ON jobs
    FOR EACH ROW WHEN (OLD.proof_bytes > 1048576) EXECUTE FUNCTION drop_job_object('proof');
CREATE TRIGGER drop_circuit AFTER DELETE ON circuits FOR EACH ROW EXECUTE FUNCTION drop_circuit_object();
