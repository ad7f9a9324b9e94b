-- How far a long job has come, sealed under its witness's key. It is erased with the witness.
ALTER TABLE jobs ADD checkpoint bytea;
