-- A witness is uploaded as a circuit is, but sealed. Its key comes from this salt and from a token that only the caller
-- has, and its id comes from the token alone. A circuit's upload has no salt.
ALTER TABLE uploads ADD salt bytea NOT NULL DEFAULT '';
-- The hash that the witness must have, hashed again with its key.
ALTER TABLE uploads ADD checksum bytea NOT NULL DEFAULT '';
-- Whether a job has taken the upload. The row then stays, and counts against its tenant, until that job ends.
ALTER TABLE uploads ADD is_taken boolean NOT NULL DEFAULT false;

-- The sealed witness of such a job is only the upload's key. The job also has " uploaded" after its kind, so that a
-- release that knows no uploads leaves it alone. The id stays after the job has ended, to recognise a retry.
ALTER TABLE jobs ADD upload_id text;

CREATE FUNCTION drop_upload() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM uploads WHERE tenant = OLD.tenant AND id = OLD.upload_id;
    RETURN NULL;
END $$;

CREATE TRIGGER drop_upload AFTER UPDATE OF witness ON jobs
    FOR EACH ROW WHEN (NEW.witness IS NULL AND OLD.upload_id IS NOT NULL) EXECUTE FUNCTION drop_upload();
CREATE TRIGGER loosen_file AFTER DELETE ON uploads FOR EACH ROW WHEN (OLD.is_taken) EXECUTE FUNCTION loosen_file();
CREATE TRIGGER drop_object AFTER DELETE ON uploads
    FOR EACH ROW WHEN (OLD.is_taken) EXECUTE FUNCTION drop_circuit_object();
