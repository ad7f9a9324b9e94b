ALTER TABLE jobs ADD circuit_reference TEXT;

UPDATE jobs SET fingerprint = NULL WHERE fingerprint IS NOT NULL;
