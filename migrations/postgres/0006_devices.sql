-- A job waits for the processor, or for a GPU if it asked for one. With this set, a worker may prove
-- it on either. Once it has succeeded, `device` is the one that did.
ALTER TABLE jobs ADD any_device boolean NOT NULL DEFAULT false;
