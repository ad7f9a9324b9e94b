-- What the request called its circuit, for a job that has an idempotency key. A retry must say the same.
ALTER TABLE jobs ADD circuit_reference text;

-- A fingerprint covered the witness, so a retry could test guesses against it.
UPDATE jobs SET fingerprint = NULL WHERE fingerprint IS NOT NULL;
