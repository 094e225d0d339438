-- What is computed from runs. All of it can be thrown away.
DROP TABLE summaries;
DELETE FROM run_values WHERE name GLOB 'cache:*';

-- One result for a run, such as its summary or its findings.
CREATE TABLE derived (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    name TEXT NOT NULL,
    -- The revision of the run that it was computed from.
    revision INTEGER NOT NULL,
    -- A hash of the rules and the settings that it was computed by.
    basis INTEGER NOT NULL,
    -- The ids of the pages that it refers to, as a JSON array.
    pages TEXT,
    data BLOB NOT NULL,
    UNIQUE (run, name)
) STRICT;

-- Parts of a long run's lists, such as its rounds. A page never changes, and its id is its hash.
CREATE TABLE derived_pages (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    id INTEGER NOT NULL,
    data BLOB NOT NULL,
    UNIQUE (run, id)
) STRICT;
