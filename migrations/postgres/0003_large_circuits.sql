-- A worker claims only jobs that fit its memory.
ALTER TABLE jobs ADD memory_bytes bigint NOT NULL DEFAULT 0;

-- One row for each size of worker that there has been, however many had it.
CREATE TABLE worker_sizes (
    system       text NOT NULL,
    device       text NOT NULL,
    memory_bytes bigint NOT NULL,
    seen_at      timestamptz NOT NULL,
    PRIMARY KEY (system, device, memory_bytes)
);

-- A key of gigabytes is stored and deleted in many short transactions. Meanwhile its chunks belong
-- to no circuit, and it has a row here.
CREATE TABLE loose_files (
    key       uuid PRIMARY KEY,
    uploading boolean NOT NULL
);

ALTER TABLE circuit_chunks DROP CONSTRAINT circuit_chunks_circuit_key_fkey;

CREATE FUNCTION loosen_file() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO loose_files VALUES (OLD.key, false);
    RETURN NULL;
END $$;

CREATE TRIGGER loosen_file AFTER DELETE ON circuits FOR EACH ROW EXECUTE FUNCTION loosen_file();
