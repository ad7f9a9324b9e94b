-- Queued jobs stand in lines. A worker can run either all jobs of a line or none, unless its free memory
-- lies within the line's step of 64 MiB. So a claim never reads through jobs that it cannot take.
DROP INDEX jobs_queued;
CREATE INDEX jobs_queued ON jobs (kind, device, seal_key_id, (memory_bytes >> 26), tenant, priority, id)
    WHERE state = 'queued';

-- The condition is always true, and only the statement that lists jobs repeats it. A plan made for an
-- empty table could otherwise use this index to find any one job of a tenant.
DROP INDEX jobs_listed;
CREATE INDEX jobs_listed ON jobs (tenant, state, id) WHERE claim >= 0;

ALTER TABLE jobs
    -- Claimed before a slot was free. If the worker is lost, the attempt does not count.
    ADD is_ahead boolean NOT NULL DEFAULT false,
    -- Has lost a worker before, so its start is committed before it runs.
    ADD is_marked boolean NOT NULL DEFAULT false,
    ADD retention_ms bigint,
    ADD expires_at timestamptz,
    -- Rises in the order in which jobs end.
    ADD feed_position bigint;

CREATE INDEX jobs_expiring ON jobs (expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX jobs_feed ON jobs (tenant, feed_position) WHERE feed_position IS NOT NULL;

CREATE SEQUENCE feed_positions;
SELECT nextval('feed_positions');

CREATE FUNCTION end_job() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.feed_position := nextval('feed_positions');
    NEW.expires_at := NEW.ended_at + NEW.retention_ms * interval '1 millisecond';
    RETURN NEW;
END $$;

CREATE TRIGGER end_job BEFORE UPDATE OF ended_at ON jobs
    FOR EACH ROW WHEN (OLD.ended_at IS NULL AND NEW.ended_at IS NOT NULL) EXECUTE FUNCTION end_job();

-- Transactions do not commit in the order of their positions. So before it takes any, each transaction
-- shows the last position so far in the key of a shared lock. The lock blocks nobody, and lasts until the
-- transaction is visible. The key's first 16 bits tell it from other locks.
CREATE FUNCTION hold_feed() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock_shared((x'706d'::bigint << 48) | last_value) FROM feed_positions;
    RETURN NULL;
END $$;

CREATE TRIGGER hold_feed BEFORE UPDATE OF ended_at ON jobs FOR EACH STATEMENT EXECUTE FUNCTION hold_feed();

-- A later statement sees every job that will ever have this position or a lower one. The sequence must be
-- read before the locks. A standby does not know the primary's locks.
CREATE FUNCTION feed_horizon() RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    newest bigint := (SELECT last_value FROM feed_positions);
BEGIN
    RETURN CASE WHEN pg_is_in_recovery() THEN 0 ELSE least(newest, (
        SELECT min(((classid::bigint & x'ffff'::bigint) << 32) | objid::bigint) FROM pg_locks
        WHERE locktype = 'advisory' AND objsubid = 1 AND classid::bigint >> 16 = x'706d'::bigint
            AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))) END;
END $$;

-- One statement ends many jobs, so their bytes are counted together.
DROP TRIGGER count_job ON jobs;
DROP FUNCTION count_job;

CREATE FUNCTION count_jobs() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM add_stored_bytes(tenant, sum(proof_bytes + row_bytes(changed::jobs))::bigint)
    FROM changed WHERE ended_at = now() GROUP BY tenant ORDER BY tenant;
    RETURN NULL;
END $$;

CREATE TRIGGER count_jobs AFTER UPDATE ON jobs REFERENCING NEW TABLE AS changed
    FOR EACH STATEMENT EXECUTE FUNCTION count_jobs();
