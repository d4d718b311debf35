-- Times are milliseconds since the Unix epoch. Columns marked JSON hold JSON text.

CREATE TABLE owners (
    id TEXT PRIMARY KEY,
    handle TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL,
    created_at BIGINT NOT NULL
);

CREATE TABLE collections (
    id TEXT PRIMARY KEY,
    owner_id TEXT NOT NULL REFERENCES owners (id),
    slug TEXT NOT NULL,
    name TEXT NOT NULL,
    description TEXT,
    public BIGINT NOT NULL,
    salt TEXT NOT NULL,
    keys TEXT NOT NULL, -- JSON: every key that has signed the log
    head_seq BIGINT NOT NULL DEFAULT 0,
    -- `revision` counts changes that the repository must show. The written ones are known to be there.
    revision BIGINT NOT NULL DEFAULT 1,
    written_revision BIGINT NOT NULL DEFAULT 0,
    written_seq BIGINT NOT NULL DEFAULT 0,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    ancestors TEXT NOT NULL DEFAULT '[]', -- JSON: the collections that it was forked from, nearest first
    adoptions BIGINT NOT NULL DEFAULT 0, -- how often it was imported or restored
    deleted_at BIGINT, -- the row stays, so that the repository is told
    UNIQUE (owner_id, slug)
);
CREATE INDEX collections_unwritten ON collections (updated_at) WHERE written_revision < revision;

CREATE TABLE versions (
    collection_id TEXT NOT NULL REFERENCES collections (id) ON DELETE CASCADE,
    seq BIGINT NOT NULL,
    semver TEXT NOT NULL,
    hash TEXT NOT NULL,
    entry TEXT NOT NULL, -- JSON: the signed log entry
    ledger TEXT NOT NULL, -- JSON: the roots of the file reference counts
    totals TEXT NOT NULL, -- JSON
    public_only BIGINT NOT NULL, -- it was imported without the private set that it commits to
    PRIMARY KEY (collection_id, seq),
    UNIQUE (collection_id, semver)
);
CREATE INDEX versions_by_hash ON versions (collection_id, hash, seq);

-- The files that were uploaded to each collection.
CREATE TABLE files (
    collection_id TEXT NOT NULL REFERENCES collections (id) ON DELETE CASCADE,
    hash TEXT NOT NULL,
    size BIGINT NOT NULL,
    media_type TEXT,
    PRIMARY KEY (collection_id, hash)
);

-- The files that have left a set. With the head's file trees, these are all that a collection ever published.
CREATE TABLE former_files (
    collection_id TEXT NOT NULL REFERENCES collections (id) ON DELETE CASCADE,
    hash TEXT NOT NULL,
    public BIGINT NOT NULL,
    size BIGINT NOT NULL,
    PRIMARY KEY (collection_id, hash, public)
);

CREATE TABLE file_uploads (
    id TEXT PRIMARY KEY,
    collection_id TEXT NOT NULL REFERENCES collections (id),
    actor TEXT NOT NULL,
    plan TEXT NOT NULL, -- JSON
    job_id TEXT, -- the job that hashes it, once it is complete
    expires_at BIGINT NOT NULL
);
CREATE INDEX file_uploads_pending ON file_uploads (actor) WHERE job_id IS NULL;
CREATE INDEX file_uploads_by_expiry ON file_uploads (expires_at);

CREATE TABLE tokens (
    id TEXT PRIMARY KEY,
    digest TEXT NOT NULL UNIQUE, -- SHA-256 of the secret
    owner_id TEXT NOT NULL REFERENCES owners (id),
    collection_id TEXT REFERENCES collections (id), -- NULL: all of the owner's
    role TEXT NOT NULL,
    name TEXT,
    created_at BIGINT NOT NULL,
    expires_at BIGINT,
    revoked_at BIGINT
);
CREATE INDEX tokens_by_owner ON tokens (owner_id, id);

CREATE TABLE takedowns (
    hash TEXT NOT NULL,
    kind TEXT NOT NULL,
    takedown TEXT NOT NULL, -- JSON
    PRIMARY KEY (hash, kind)
);

-- One row, counting the changes to `takedowns`, so that each process knows when its copy is stale.
CREATE TABLE takedown_revision (revision BIGINT NOT NULL);
INSERT INTO takedown_revision (revision) VALUES (0);

CREATE TABLE mirrors (
    id TEXT PRIMARY KEY,
    collection_id TEXT NOT NULL REFERENCES collections (id),
    location TEXT NOT NULL, -- the endpoint and the URL
    target TEXT NOT NULL, -- JSON
    credentials TEXT NOT NULL, -- encrypted
    job_id TEXT NOT NULL, -- its one job, which is queued again whenever it is behind
    copied_revision BIGINT NOT NULL DEFAULT 0,
    copied_seq BIGINT NOT NULL DEFAULT 0,
    copied_steps BIGINT NOT NULL DEFAULT 0, -- of the version after that
    failures BIGINT NOT NULL DEFAULT 0,
    error TEXT,
    retry_at BIGINT,
    created_at BIGINT NOT NULL,
    UNIQUE (collection_id, location)
);

-- The files that a mirror was not sent, because they were withheld.
CREATE TABLE mirror_gaps (
    mirror_id TEXT NOT NULL REFERENCES mirrors (id) ON DELETE CASCADE,
    hash TEXT NOT NULL,
    PRIMARY KEY (mirror_id, hash)
);

CREATE TABLE imports (
    id TEXT PRIMARY KEY,
    request TEXT NOT NULL, -- JSON
    job_id TEXT, -- the job that verifies it, once everything is staged
    expires_at BIGINT NOT NULL
);

-- One row: the clock that orders the garbage collector's steps against writers.
CREATE TABLE collector (
    tick BIGINT NOT NULL,
    condemned_tick BIGINT NOT NULL, -- when keys were last condemned
    forgotten_tick BIGINT NOT NULL -- deletions up to here may be gone from `garbage`
);
INSERT INTO collector (tick, condemned_tick, forgotten_tick) VALUES (0, 0, 0);

CREATE TABLE garbage (
    key TEXT PRIMARY KEY,
    size BIGINT NOT NULL,
    state TEXT, -- 'condemned', 'deleting', or NULL once it is deleted or spared
    batch TEXT, -- who is deleting it, and since when
    taken_at BIGINT,
    deleted_tick BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX garbage_by_state ON garbage (state, deleted_tick);
CREATE INDEX garbage_by_deletion ON garbage (deleted_tick);

CREATE TABLE sessions (
    id TEXT PRIMARY KEY,
    collection_id TEXT NOT NULL REFERENCES collections (id),
    actor TEXT NOT NULL,
    state TEXT NOT NULL,
    base_seq BIGINT NOT NULL,
    uploads BIGINT NOT NULL DEFAULT 0,
    records_received BIGINT NOT NULL DEFAULT 0,
    bytes_received BIGINT NOT NULL DEFAULT 0,
    last_upload_at BIGINT,
    attempt BIGINT NOT NULL DEFAULT 0, -- how many times it has been committed
    commit_started_at BIGINT,
    trace TEXT, -- the traceparent of the request that asked for the commit
    ended_at BIGINT,
    collector_tick BIGINT NOT NULL DEFAULT 0, -- when this attempt began
    version_seq BIGINT,
    result TEXT, -- JSON
    error TEXT, -- JSON
    created_at BIGINT NOT NULL,
    -- NULL once the session can never be committed; then `clear_at` says when to remove what it staged.
    live_until BIGINT,
    expires_at BIGINT NOT NULL,
    clear_at BIGINT,
    clearings BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX sessions_by_actor ON sessions (actor) WHERE state IN ('open', 'committing');
CREATE INDEX sessions_by_collection ON sessions (collection_id, id);
CREATE INDEX sessions_by_version ON sessions (collection_id, version_seq);
CREATE INDEX sessions_live ON sessions (live_until) WHERE live_until IS NOT NULL;
CREATE INDEX sessions_to_clear ON sessions (clear_at) WHERE clear_at IS NOT NULL;

-- Apart from `sessions` because it can be megabytes and never changes.
CREATE TABLE session_specs (
    session_id TEXT PRIMARY KEY REFERENCES sessions (id) ON DELETE CASCADE,
    spec TEXT NOT NULL -- JSON
);

CREATE TABLE upload_keys (
    session_id TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
    key TEXT NOT NULL,
    seq BIGINT NOT NULL,
    fingerprint TEXT NOT NULL,
    lines BIGINT NOT NULL,
    PRIMARY KEY (session_id, key)
);

-- `seq` is the order of upload. A merge puts its parts, which share no key, in the place of its first run.
CREATE TABLE runs (
    session_id TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
    seq BIGINT NOT NULL,
    part BIGINT NOT NULL,
    run TEXT NOT NULL, -- JSON
    PRIMARY KEY (session_id, seq, part)
);

CREATE TABLE live_workers (
    name TEXT PRIMARY KEY,
    version TEXT NOT NULL,
    slots BIGINT NOT NULL,
    seen_at BIGINT NOT NULL,
    listed_until BIGINT NOT NULL
);

-- The queue delivers only ids. A job's state, tries and fence are here.
CREATE TABLE work (
    id TEXT PRIMARY KEY,
    owner_id TEXT NOT NULL,
    session_id TEXT REFERENCES sessions (id) ON DELETE CASCADE,
    kind TEXT NOT NULL,
    round BIGINT NOT NULL, -- the session's attempt; for a merge, its level
    ordinal BIGINT NOT NULL,
    input TEXT, -- JSON
    output TEXT,
    state TEXT NOT NULL,
    tries BIGINT NOT NULL DEFAULT 0,
    fence BIGINT NOT NULL DEFAULT 0,
    worker TEXT,
    lease_until BIGINT,
    delivery TEXT, -- the idempotency key of its row in the queue
    trace TEXT, -- the traceparent that it continues
    error TEXT,
    created_at BIGINT NOT NULL,
    started_at BIGINT,
    finished_at BIGINT,
    UNIQUE (session_id, kind, round, ordinal)
);
CREATE INDEX work_unfinished ON work (owner_id) WHERE state IN ('queued', 'running');
