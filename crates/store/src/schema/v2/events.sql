-- Format 1's events wait under these names until they are converted. An earlier release that is
-- still running fails on the tables that it misses, and so writes nothing.
DROP TABLE segment_words;
DROP INDEX run_segments_by_segment;
ALTER TABLE run_segments RENAME TO v1_run_segments;
ALTER TABLE segments RENAME TO v1_segments;
ALTER TABLE blobs RENAME TO v1_blobs;
-- Runs before `run` are converted, and so are that many of its events.
CREATE TABLE v1_progress (run INTEGER NOT NULL, events INTEGER NOT NULL) STRICT;
INSERT INTO v1_progress VALUES (0, 0);

-- Consecutive events with their messages, compressed. The text never changes, so runs can share it.
CREATE TABLE segments (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    hash BLOB NOT NULL UNIQUE,
    data BLOB NOT NULL
) STRICT;

-- The records that a segment is compressed against, in the order of their sources.
CREATE TABLE segment_records (
    segment INTEGER NOT NULL REFERENCES segments ON DELETE CASCADE,
    source INTEGER NOT NULL REFERENCES sources,
    first_record INTEGER NOT NULL,
    end_record INTEGER NOT NULL,
    PRIMARY KEY (segment, source)
) STRICT, WITHOUT ROWID;
CREATE INDEX segment_records_by_source ON segment_records (source);

-- A Bloom filter of each segment's words, apart so that search reads nothing else.
CREATE TABLE segment_filters (
    segment INTEGER PRIMARY KEY REFERENCES segments ON DELETE CASCADE,
    words BLOB NOT NULL
) STRICT;

CREATE TABLE run_segments (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    first_event INTEGER NOT NULL,
    segment INTEGER NOT NULL REFERENCES segments,
    -- The contexts, from earlier segments, that this one's calls may extend.
    open_contexts BLOB NOT NULL,
    PRIMARY KEY (run, first_event)
) STRICT, WITHOUT ROWID;
CREATE INDEX run_segments_by_segment ON run_segments (segment);

-- At that revision, the run's events from `first_event` on were replaced. Both numbers rise
-- together, since a rewrite takes the place of those that began at or after it.
CREATE TABLE run_rewrites (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    revision INTEGER NOT NULL,
    first_event INTEGER NOT NULL,
    PRIMARY KEY (run, revision)
) STRICT, WITHOUT ROWID;
INSERT INTO run_rewrites SELECT key, revision, 0 FROM runs;
