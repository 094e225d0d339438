-- At that revision, the run's events from `first_event` on were replaced. Both numbers rise
-- together, since a rewrite takes the place of those that began at or after it.
CREATE TABLE run_rewrites (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    revision INTEGER NOT NULL,
    first_event INTEGER NOT NULL,
    PRIMARY KEY (run, revision)
) STRICT, WITHOUT ROWID;
INSERT INTO run_rewrites SELECT key, revision, 0 FROM runs;
