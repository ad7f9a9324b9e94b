-- A probe adds a row here and deletes it again, so that its commit waits for whatever a job's would.
CREATE TABLE probes (backend integer PRIMARY KEY);
