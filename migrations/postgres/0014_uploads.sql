-- An upload that can be resumed. Its file is loose, and is stored part by part as it arrives.
CREATE TABLE uploads (
    tenant       text NOT NULL,
    -- The hash that the file must have.
    id           text NOT NULL,
    key          uuid NOT NULL UNIQUE,
    bytes        bigint NOT NULL,
    is_an_object boolean NOT NULL,
    received     bigint NOT NULL,
    touched_us   bigint NOT NULL,
    PRIMARY KEY (tenant, id)
);

-- The whole file counts against its tenant's storage from the start.
CREATE CONSTRAINT TRIGGER count_upload AFTER INSERT OR DELETE ON uploads
    INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION count_circuit();
