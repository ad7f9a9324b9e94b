-- The seal key lies beside this database, so a sealed witness must be erased when its job ends. But when
-- SQLite moves a row to another page it can leave a copy behind, even with secure_delete. A sealed witness
-- cannot be opened without its random nonce, so the nonce is kept here instead. These rows are never
-- deleted or resized, so they never move, and an update overwrites the only copy.
CREATE TABLE nonces (
    slot  INTEGER PRIMARY KEY,
    nonce BLOB NOT NULL
) STRICT;

CREATE INDEX nonces_free ON nonces (slot) WHERE nonce = zeroblob(24);

-- A job with a slot also has " split" after its kind, so that a release that knows no slots leaves it alone.
ALTER TABLE jobs ADD nonce_slot INTEGER;

INSERT INTO nonces SELECT rowid, substr(witness, 1, 24) FROM jobs WHERE witness IS NOT NULL ORDER BY rowid;
UPDATE jobs SET nonce_slot = rowid, witness = substr(witness, 25), kind = kind || ' split'
WHERE witness IS NOT NULL;

CREATE TRIGGER erase_nonce AFTER UPDATE OF witness ON jobs
WHEN NEW.witness IS NULL AND OLD.witness IS NOT NULL
BEGIN
    UPDATE nonces SET nonce = zeroblob(24) WHERE slot = OLD.nonce_slot;
END;

-- Asks for one VACUUM, which drops the copies that were left behind until now.
PRAGMA user_version = 1;
