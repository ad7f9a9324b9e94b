-- The PostgreSQL schema explains the tables.
CREATE TABLE objects (
    id     BLOB PRIMARY KEY,
    owner  BLOB NOT NULL,
    role   TEXT NOT NULL CHECK (role IN ('circuit', 'proof', 'witness')),
    bytes  INTEGER NOT NULL,
    state  TEXT NOT NULL CHECK (state IN ('uploading', 'kept', 'abandoned', 'dropped')),
    due_us INTEGER CHECK ((due_us IS NULL) = (state = 'kept'))
) STRICT;

CREATE UNIQUE INDEX objects_kept ON objects (owner, role) WHERE state = 'kept';
CREATE INDEX objects_due ON objects (due_us) WHERE due_us IS NOT NULL;

CREATE TABLE object_store (
    is_the_only_row INTEGER PRIMARY KEY CHECK (is_the_only_row = 1),
    marker          BLOB NOT NULL
) STRICT;

-- The nonce is in a table of its own, so a witness that is in the store leaves this column empty.
CREATE TRIGGER drop_witness AFTER UPDATE OF witness ON jobs WHEN NEW.witness IS NULL AND length(OLD.witness) = 0
BEGIN
    UPDATE objects SET state = 'dropped', due_us = 0 WHERE owner = OLD.id AND role = 'witness' AND state = 'kept';
END;

CREATE TRIGGER drop_proof AFTER DELETE ON jobs WHEN OLD.proof_bytes > 1048576
BEGIN
    UPDATE objects SET state = 'dropped', due_us = 0 WHERE owner = OLD.id AND role = 'proof' AND state = 'kept';
END;

CREATE TRIGGER drop_circuit AFTER DELETE ON circuits
BEGIN
    UPDATE objects SET state = 'dropped', due_us = 0 WHERE owner = OLD.key AND state = 'kept';
END;
