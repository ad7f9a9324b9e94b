-- The PostgreSQL schema explains the columns.
ALTER TABLE uploads ADD salt BLOB NOT NULL DEFAULT x'';
ALTER TABLE uploads ADD checksum BLOB NOT NULL DEFAULT x'';
ALTER TABLE uploads ADD is_taken INTEGER NOT NULL DEFAULT false;
ALTER TABLE jobs ADD upload_id TEXT;

CREATE TRIGGER drop_upload AFTER UPDATE OF witness ON jobs WHEN NEW.witness IS NULL AND OLD.upload_id IS NOT NULL
BEGIN
    DELETE FROM uploads WHERE tenant = OLD.tenant AND id = OLD.upload_id;
END;

CREATE TRIGGER drop_uploaded_file AFTER DELETE ON uploads WHEN OLD.is_taken
BEGIN
    INSERT INTO loose_files VALUES (OLD.key, false);
    UPDATE objects SET state = 'dropped', due_us = 0 WHERE owner = OLD.key AND state = 'kept';
END;
