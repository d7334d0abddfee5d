-- Names compare bytewise, so that their order is the same in Rust and in every locale.

-- Counters that replicas poll to learn what to read again.
CREATE TABLE revisions (
    subject text PRIMARY KEY,
    revision bigint NOT NULL DEFAULT 0
);
INSERT INTO revisions (subject)
VALUES ('catalogue'), ('tokens'), ('evaluations'), ('ledger'), ('settledLedger');

CREATE TABLE tokens (
    id text COLLATE "C" PRIMARY KEY,
    name text NOT NULL,
    scopes text[] NOT NULL,
    created_at timestamptz NOT NULL,
    expires_at timestamptz,
    digest bytea NOT NULL UNIQUE
);

-- The catalogue

CREATE TABLE catalogue_records (
    kind text COLLATE "C",
    id text COLLATE "C",
    body text NOT NULL,
    PRIMARY KEY (kind, id)
);

CREATE TABLE catalogue_revisions (
    revision bigint PRIMARY KEY,
    changed_at timestamptz NOT NULL,
    token_id text,
    token_name text NOT NULL,
    change_count bigint NOT NULL
);

CREATE TABLE catalogue_changes (
    revision bigint,
    kind text COLLATE "C",
    id text COLLATE "C",
    action text NOT NULL,
    before text,
    after text,
    PRIMARY KEY (revision, kind, id)
);
CREATE INDEX ON catalogue_changes (id) WHERE kind = 'users';

-- Telemetry and governance events. Partitions are one UTC day each, and are made on demand.
-- Each name that the lists filter on has an index, so that a rare one is found as fast as a common
-- one. An event's columns with few values have none: the rollups say in which hours to look.

CREATE TABLE calls (
    id text COLLATE "C",
    occurred_at timestamptz,
    correlation_id text COLLATE "C",
    operation text NOT NULL,
    configuration text COLLATE "C",
    provider text COLLATE "C" NOT NULL,
    model text COLLATE "C" NOT NULL,
    actor text COLLATE "C",
    success boolean NOT NULL,
    error_class text,
    latency_ms integer NOT NULL,
    fallback_attempts integer NOT NULL,
    served_provider text,
    served_model text,
    cache_hit boolean NOT NULL,
    input_tokens integer,
    output_tokens integer,
    cost numeric,
    routing jsonb,
    complexity jsonb,
    PRIMARY KEY (occurred_at, id)
) PARTITION BY RANGE (occurred_at);
CREATE INDEX ON calls (provider, occurred_at);
CREATE INDEX ON calls (model, occurred_at);
CREATE INDEX ON calls (configuration, occurred_at) WHERE configuration IS NOT NULL;
CREATE INDEX ON calls (actor, occurred_at) WHERE actor IS NOT NULL;
CREATE INDEX ON calls (correlation_id, occurred_at) WHERE correlation_id IS NOT NULL;
CREATE INDEX ON calls (occurred_at) WHERE NOT success;
CREATE INDEX ON calls (occurred_at) WHERE routing IS NOT NULL;

CREATE TABLE events (
    id text COLLATE "C",
    occurred_at timestamptz,
    decision text COLLATE "C" NOT NULL,
    reason text COLLATE "C",
    configuration text COLLATE "C",
    tool text COLLATE "C",
    actor text COLLATE "C",
    provider text COLLATE "C",
    model text COLLATE "C",
    run text COLLATE "C",
    correlation_id text COLLATE "C",
    data_class text COLLATE "C",
    zone text COLLATE "C",
    ceiling text COLLATE "C",
    source text COLLATE "C",
    guardrail text COLLATE "C",
    observed_only boolean NOT NULL,
    PRIMARY KEY (occurred_at, id)
) PARTITION BY RANGE (occurred_at);
CREATE INDEX ON events (configuration, occurred_at) WHERE configuration IS NOT NULL;
CREATE INDEX ON events (tool, occurred_at) WHERE tool IS NOT NULL;
CREATE INDEX ON events (actor, occurred_at) WHERE actor IS NOT NULL;
CREATE INDEX ON events (provider, occurred_at) WHERE provider IS NOT NULL;
CREATE INDEX ON events (model, occurred_at) WHERE model IS NOT NULL;
CREATE INDEX ON events (run, occurred_at) WHERE run IS NOT NULL;
CREATE INDEX ON events (correlation_id, occurred_at) WHERE correlation_id IS NOT NULL;
CREATE INDEX ON events (source, occurred_at) WHERE source IS NOT NULL;
CREATE INDEX ON events (guardrail, occurred_at) WHERE guardrail IS NOT NULL;

-- What the rollups have yet to take in. The statement that inserts or deletes a row also adds
-- it here, with a weight of 1 or -1. Truncating during a vacuum would stall those statements.

CREATE TABLE call_backlog (
    weight integer NOT NULL,
    occurred_at timestamptz NOT NULL,
    operation text NOT NULL,
    configuration text COLLATE "C",
    provider text NOT NULL,
    model text NOT NULL,
    shape text,
    success boolean NOT NULL,
    latency_ms integer NOT NULL,
    fell_back boolean NOT NULL,
    cache_hit boolean NOT NULL,
    input_tokens integer,
    output_tokens integer,
    cost numeric,
    -- Set for a call that the ledger has yet to charge.
    actor text COLLATE "C",
    receipt bigint
) WITH (vacuum_truncate = false);

CREATE TABLE event_backlog (
    weight integer NOT NULL,
    occurred_at timestamptz NOT NULL,
    decision text NOT NULL,
    reason text,
    configuration text,
    tool text,
    source text,
    observed_only boolean NOT NULL,
    data_class text,
    zone text,
    ceiling text
) WITH (vacuum_truncate = false);

-- Sums by hour and by day, one dimension at a time. An absent key is the empty string.
CREATE TABLE rollups (
    dimension text COLLATE "C",
    span text COLLATE "C",
    start timestamptz,
    key text COLLATE "C",
    -- The sums of all the key's subkeys, packed: a report over thousands of them reads few rows.
    tallies bytea NOT NULL,
    PRIMARY KEY (dimension, span, start, key)
) WITH (toast_tuple_target = 8160, autovacuum_vacuum_scale_factor = 0.02);
ALTER TABLE rollups ALTER tallies SET STORAGE EXTERNAL;

-- The inputs of provider health, by second.
CREATE TABLE provider_pulses (
    second timestamptz,
    provider text COLLATE "C",
    calls bigint NOT NULL,
    own_successes bigint NOT NULL,
    timed_calls bigint NOT NULL,
    latency_ms bigint NOT NULL,
    PRIMARY KEY (second, provider)
);

-- Usage by quarter of an hour, since every time zone's midnight falls on one.
CREATE TABLE ledger (
    quarter timestamptz,
    spender text COLLATE "C",
    id text COLLATE "C",
    requests bigint NOT NULL,
    tokens bigint NOT NULL,
    cost numeric NOT NULL,
    unpriced_calls bigint NOT NULL,
    PRIMARY KEY (quarter, spender, id)
) WITH (fillfactor = 80);

-- The calls already charged, so that a resend is free even when telemetry no longer has the call.
CREATE TABLE ledger_receipts (
    occurred_at timestamptz,
    receipt bigint,
    PRIMARY KEY (occurred_at, receipt)
);

-- Which configuration a gateway's request went through, for judging its response.
CREATE TABLE gateway_requests (
    digest bytea,
    configuration text COLLATE "C",
    seen_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (digest, configuration)
);
CREATE INDEX ON gateway_requests (seen_at);

-- Content. It is JSON in text columns, because jsonb cannot hold a NUL or keep a value verbatim.

CREATE TABLE runs (
    id text COLLATE "C" PRIMARY KEY,
    configuration text COLLATE "C" NOT NULL,
    task text,
    actor text COLLATE "C",
    queued boolean NOT NULL,
    status text NOT NULL,
    providers text[] NOT NULL,
    global_level text NOT NULL,
    records_level text NOT NULL,
    occurred_at timestamptz NOT NULL,
    last_activity_at timestamptz NOT NULL,
    ended_at timestamptz,
    answer_bytes integer,
    answer text,
    resume_state text
);
CREATE INDEX ON runs (occurred_at, id);
CREATE INDEX ON runs (status, occurred_at);
CREATE INDEX ON runs (configuration, occurred_at);
CREATE INDEX ON runs (actor, occurred_at) WHERE actor IS NOT NULL;
CREATE INDEX ON runs (ended_at) WHERE ended_at IS NOT NULL;
CREATE INDEX ON runs (last_activity_at) WHERE ended_at IS NULL;

CREATE TABLE run_events (
    seq bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    run_id text COLLATE "C" NOT NULL REFERENCES runs ON DELETE CASCADE,
    id text COLLATE "C" NOT NULL,
    occurred_at timestamptz NOT NULL,
    kind text NOT NULL,
    provider text,
    model text,
    tool text,
    tool_call_id text,
    actor text COLLATE "C",
    approved boolean,
    round integer,
    duration_ms integer,
    input_tokens integer,
    output_tokens integer,
    privacy_level text NOT NULL,
    content_bytes integer,
    content text,
    UNIQUE (run_id, occurred_at, id)
);
CREATE INDEX ON run_events (actor) WHERE actor IS NOT NULL;

CREATE TABLE conversations (
    id text COLLATE "C" PRIMARY KEY,
    started_at timestamptz NOT NULL,
    last_message_at timestamptz NOT NULL,
    message_count bigint NOT NULL
);
CREATE INDEX ON conversations (started_at, id);
CREATE INDEX ON conversations (last_message_at);

CREATE TABLE messages (
    seq bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    conversation_id text COLLATE "C" NOT NULL REFERENCES conversations ON DELETE CASCADE,
    id text COLLATE "C" NOT NULL,
    occurred_at timestamptz NOT NULL,
    role text NOT NULL,
    actor text COLLATE "C",
    content text,
    UNIQUE (conversation_id, occurred_at, id)
);
CREATE INDEX ON messages (actor) WHERE actor IS NOT NULL;

CREATE TABLE evaluations (
    seq bigint GENERATED ALWAYS AS IDENTITY,
    id text COLLATE "C",
    occurred_at timestamptz,
    set_name text COLLATE "C" NOT NULL,
    model_id text COLLATE "C" NOT NULL,
    provider text,
    grader text COLLATE "C" NOT NULL,
    mean_score double precision NOT NULL,
    privacy_level text NOT NULL,
    details_bytes integer,
    details text,
    PRIMARY KEY (occurred_at, id)
);
CREATE INDEX ON evaluations (model_id, set_name, occurred_at DESC, seq DESC) WHERE grader = 'deterministic';
CREATE INDEX ON evaluations (model_id, occurred_at);
CREATE INDEX ON evaluations (set_name, occurred_at);
CREATE INDEX ON evaluations (grader, occurred_at);

CREATE TABLE skill_audit (
    id text COLLATE "C",
    occurred_at timestamptz,
    event text COLLATE "C" NOT NULL,
    skill text COLLATE "C" NOT NULL,
    trust_level text,
    checksum text,
    actor text COLLATE "C",
    privacy_level text NOT NULL,
    details_bytes integer,
    details text,
    PRIMARY KEY (occurred_at, id)
);
CREATE INDEX ON skill_audit (skill, occurred_at);
CREATE INDEX ON skill_audit (event, occurred_at);
CREATE INDEX ON skill_audit (actor, occurred_at) WHERE actor IS NOT NULL;

-- Purges

CREATE TABLE retention_windows (
    category text PRIMARY KEY,
    -- The window of the last purge that had no `days` override, and the key that gave it.
    days bigint,
    source text,
    last_purged_at timestamptz,
    -- The latest cutoff of any purge.
    purged_through timestamptz
);

CREATE TABLE jobs (
    name text PRIMARY KEY,
    last_tick timestamptz NOT NULL,
    -- Until the first success, when the job was first seen.
    caught_up_at timestamptz NOT NULL,
    last_success_at timestamptz
);

CREATE TABLE job_runs (
    id text COLLATE "C" PRIMARY KEY,
    job text NOT NULL,
    trigger text NOT NULL,
    status text NOT NULL,
    dry_run boolean NOT NULL,
    started_at timestamptz NOT NULL,
    finished_at timestamptz,
    categories jsonb NOT NULL,
    error text
);
CREATE INDEX ON job_runs (job, started_at, id);
