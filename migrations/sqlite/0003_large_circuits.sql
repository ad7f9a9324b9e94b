-- The PostgreSQL schema explains the columns.
ALTER TABLE jobs ADD memory_bytes INTEGER NOT NULL DEFAULT 0;

CREATE TABLE worker_sizes (
    system       TEXT NOT NULL,
    device       TEXT NOT NULL,
    memory_bytes INTEGER NOT NULL,
    seen_us      INTEGER NOT NULL,
    PRIMARY KEY (system, device, memory_bytes)
) STRICT;

CREATE TABLE loose_files (
    key       BLOB PRIMARY KEY,
    uploading INTEGER NOT NULL
) STRICT;

-- SQLite can drop a foreign key only with its table.
ALTER TABLE circuit_chunks RENAME TO owned_chunks;
CREATE TABLE circuit_chunks (
    circuit_key BLOB NOT NULL,
    start       INTEGER NOT NULL,
    data        BLOB NOT NULL,
    PRIMARY KEY (circuit_key, start)
) STRICT;
INSERT INTO circuit_chunks SELECT * FROM owned_chunks;
DROP TABLE owned_chunks;

CREATE TRIGGER loosen_file AFTER DELETE ON circuits
BEGIN
    INSERT INTO loose_files VALUES (OLD.key, false);
END;
