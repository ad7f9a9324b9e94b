-- The PostgreSQL schema explains the columns.
CREATE TABLE uploads (
    tenant       TEXT NOT NULL,
    id           TEXT NOT NULL,
    key          BLOB NOT NULL UNIQUE,
    bytes        INTEGER NOT NULL,
    is_an_object INTEGER NOT NULL,
    received     INTEGER NOT NULL,
    touched_us   INTEGER NOT NULL,
    PRIMARY KEY (tenant, id)
) STRICT;

CREATE TRIGGER count_upload AFTER INSERT ON uploads
BEGIN
    INSERT INTO stored_bytes VALUES (NEW.tenant, NEW.bytes)
    ON CONFLICT (tenant) DO UPDATE SET bytes = bytes + excluded.bytes;
END;

CREATE TRIGGER uncount_upload AFTER DELETE ON uploads
BEGIN
    UPDATE stored_bytes SET bytes = bytes - OLD.bytes WHERE tenant = OLD.tenant;
END;
