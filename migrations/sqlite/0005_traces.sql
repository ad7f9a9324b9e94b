-- The PostgreSQL schema explains the column.
ALTER TABLE jobs ADD trace_context TEXT;
