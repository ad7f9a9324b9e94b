-- A tenant's stored bytes cover every row that it makes us keep. A row counts 512 bytes for its fixed
-- columns and its index entries, plus what the tenant put in it. An idempotency key is also in an index.
CREATE FUNCTION row_bytes(job jobs) RETURNS bigint LANGUAGE sql IMMUTABLE AS $$
    SELECT 512::bigint + octet_length(job.statement) + octet_length(job.options)
        + 2 * coalesce(octet_length(job.idempotency_key), 0) + coalesce(octet_length(job.circuit_reference), 0)
        + coalesce(octet_length(job.trace_context), 0) + coalesce(octet_length(job.error_message), 0)
$$;

-- A job counts here from its end, after which its row never changes. Until then it counts as reserved.
DROP TRIGGER count_proof ON jobs;
DROP TRIGGER delete_proof ON jobs;
DROP FUNCTION count_proof, delete_proof;

CREATE FUNCTION count_job() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM add_stored_bytes(NEW.tenant, NEW.proof_bytes + row_bytes(NEW));
    RETURN NULL;
END $$;

CREATE FUNCTION delete_job() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM proof_chunks WHERE job_id = OLD.id;
    PERFORM add_stored_bytes(OLD.tenant, -OLD.proof_bytes - row_bytes(OLD));
    RETURN NULL;
END $$;

CREATE TRIGGER count_job AFTER UPDATE OF ended_at ON jobs
    FOR EACH ROW WHEN (OLD.ended_at IS NULL AND NEW.ended_at IS NOT NULL) EXECUTE FUNCTION count_job();
CREATE TRIGGER delete_job AFTER DELETE ON jobs
    FOR EACH ROW WHEN (OLD.ended_at IS NOT NULL) EXECUTE FUNCTION delete_job();

CREATE FUNCTION count_row() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM add_stored_bytes(coalesce(NEW.tenant, OLD.tenant), CASE TG_OP WHEN 'INSERT' THEN 512 ELSE -512 END);
    RETURN NULL;
END $$;

CREATE CONSTRAINT TRIGGER count_row AFTER INSERT OR DELETE ON circuits
    INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION count_row();
CREATE CONSTRAINT TRIGGER count_row AFTER INSERT OR DELETE ON circuit_names
    INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION count_row();

SELECT add_stored_bytes(tenant, sum(bytes)::bigint) FROM (
    SELECT tenant, row_bytes(jobs) AS bytes FROM jobs WHERE ended_at IS NOT NULL
    UNION ALL SELECT tenant, 512 FROM circuits
    UNION ALL SELECT tenant, 512 FROM circuit_names
) kept GROUP BY tenant;
