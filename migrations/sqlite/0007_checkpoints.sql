-- The PostgreSQL schema explains the column.
ALTER TABLE jobs ADD checkpoint BLOB;
