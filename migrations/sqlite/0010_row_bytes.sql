-- The PostgreSQL schema explains what is counted.
ALTER TABLE jobs ADD row_bytes INTEGER AS (
    512 + length(statement) + length(options)
    + 2 * coalesce(length(CAST(idempotency_key AS BLOB)), 0) + coalesce(length(CAST(circuit_reference AS BLOB)), 0)
    + coalesce(length(CAST(trace_context AS BLOB)), 0) + coalesce(length(CAST(error_message AS BLOB)), 0)
);

DROP TRIGGER count_proof;
DROP TRIGGER uncount_proof;

CREATE TRIGGER count_job AFTER UPDATE OF ended_us ON jobs
WHEN OLD.ended_us IS NULL AND NEW.ended_us IS NOT NULL
BEGIN
    INSERT INTO stored_bytes VALUES (NEW.tenant, NEW.proof_bytes + NEW.row_bytes)
    ON CONFLICT (tenant) DO UPDATE SET bytes = bytes + excluded.bytes;
END;

CREATE TRIGGER uncount_job AFTER DELETE ON jobs WHEN OLD.ended_us IS NOT NULL
BEGIN
    UPDATE stored_bytes SET bytes = bytes - OLD.proof_bytes - OLD.row_bytes WHERE tenant = OLD.tenant;
END;

CREATE TRIGGER count_circuit_row AFTER INSERT ON circuits
BEGIN
    INSERT INTO stored_bytes VALUES (NEW.tenant, 512)
    ON CONFLICT (tenant) DO UPDATE SET bytes = bytes + excluded.bytes;
END;

CREATE TRIGGER uncount_circuit_row AFTER DELETE ON circuits
BEGIN
    UPDATE stored_bytes SET bytes = bytes - 512 WHERE tenant = OLD.tenant;
END;

CREATE TRIGGER count_name_row AFTER INSERT ON circuit_names
BEGIN
    INSERT INTO stored_bytes VALUES (NEW.tenant, 512)
    ON CONFLICT (tenant) DO UPDATE SET bytes = bytes + excluded.bytes;
END;

CREATE TRIGGER uncount_name_row AFTER DELETE ON circuit_names
BEGIN
    UPDATE stored_bytes SET bytes = bytes - 512 WHERE tenant = OLD.tenant;
END;

INSERT INTO stored_bytes SELECT tenant, sum(bytes) FROM (
    SELECT tenant, row_bytes AS bytes FROM jobs WHERE ended_us IS NOT NULL
    UNION ALL SELECT tenant, 512 FROM circuits
    UNION ALL SELECT tenant, 512 FROM circuit_names
) WHERE true GROUP BY tenant
ON CONFLICT (tenant) DO UPDATE SET bytes = bytes + excluded.bytes;
