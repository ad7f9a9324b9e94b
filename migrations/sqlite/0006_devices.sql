-- The PostgreSQL schema explains the column.
ALTER TABLE jobs ADD any_device INTEGER NOT NULL DEFAULT 0;
