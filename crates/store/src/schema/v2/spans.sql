-- The version of its format's reader that last read a source. 0 is older than all.
ALTER TABLE sources ADD COLUMN reader_version INTEGER NOT NULL DEFAULT 0;
CREATE INDEX sources_by_reader ON sources (format, reader_version);

-- The same for the usage of calls in runs that were executed here. When it rises, those runs are
-- listed until each has been read again.
CREATE TABLE usage_reader (version INTEGER NOT NULL) STRICT;
INSERT INTO usage_reader SELECT NOT EXISTS (SELECT 1 FROM runs);
CREATE TABLE outdated_usage (run INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE) STRICT;

-- A trace's spans are the records of a source. They are moved there from `span_chunks`, which
-- then stays empty.
ALTER TABLE traces ADD COLUMN source INTEGER REFERENCES sources;
INSERT INTO sources (id, format, name)
SELECT key + coalesce((SELECT seq FROM sqlite_sequence WHERE name = 'sources'), 0), format, id
FROM traces;
UPDATE traces SET source = key + shift.amount
FROM (SELECT (SELECT max(id) FROM sources) - (SELECT max(key) FROM traces) AS amount) AS shift;
CREATE UNIQUE INDEX traces_by_source ON traces (source);
CREATE TRIGGER traces_own_sources AFTER DELETE ON traces BEGIN
    DELETE FROM sources WHERE id = old.source;
END;
ALTER TABLE traces DROP COLUMN format;
ALTER TABLE traces DROP COLUMN chunk_count;

-- Whether its run does not show its newest spans yet.
ALTER TABLE traces ADD COLUMN is_behind INTEGER NOT NULL DEFAULT 0;
CREATE INDEX traces_behind ON traces (key) WHERE is_behind;
-- Whether it came without the token, and is kept out of the run from a file that it is tied to.
ALTER TABLE traces ADD COLUMN is_apart INTEGER NOT NULL DEFAULT 0;
UPDATE traces SET is_behind = 1 WHERE key IN (
    SELECT listed.value FROM store_values, json_each(store_values.value) AS listed
    WHERE name = 'traces_behind');
UPDATE traces SET is_apart = 1 WHERE key IN (
    SELECT listed.value FROM store_values, json_each(store_values.value) AS listed
    WHERE name = 'traces_apart');
DELETE FROM store_values WHERE name IN ('traces_behind', 'traces_apart');
