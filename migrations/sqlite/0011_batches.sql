-- The PostgreSQL schema explains the lines and the columns.
ALTER TABLE jobs ADD memory_step INTEGER AS (memory_bytes >> 26);
DROP INDEX jobs_queued;
CREATE INDEX jobs_queued ON jobs (kind, device, seal_key_id, memory_step, tenant, priority, id)
    WHERE state = 'queued';

ALTER TABLE jobs ADD is_ahead INTEGER NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD is_marked INTEGER NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD retention_ms INTEGER;
ALTER TABLE jobs ADD expires_us INTEGER;
ALTER TABLE jobs ADD feed_position INTEGER;

CREATE INDEX jobs_expiring ON jobs (expires_us) WHERE expires_us IS NOT NULL;
CREATE INDEX jobs_feed ON jobs (tenant, feed_position) WHERE feed_position IS NOT NULL;

-- There is one writer at a time, so positions become visible in order.
CREATE TABLE feed_positions (last_value INTEGER NOT NULL) STRICT;
INSERT INTO feed_positions VALUES (0);

CREATE TRIGGER end_job AFTER UPDATE OF ended_us ON jobs
WHEN OLD.ended_us IS NULL AND NEW.ended_us IS NOT NULL
BEGIN
    UPDATE feed_positions SET last_value = last_value + 1;
    UPDATE jobs SET feed_position = (SELECT last_value FROM feed_positions),
        expires_us = ended_us + 1000 * retention_ms
    WHERE rowid = NEW.rowid;
END;
