-- The sums of the two logs are made afterwards, a week at a time.

-- A replica of format 1 does not know these subjects, and so stops answering.
DELETE FROM revisions WHERE subject IN ('ledger', 'settledLedger');
INSERT INTO revisions (subject) VALUES ('heartbeat');

-- Callers

-- Erasure leaves a stable pseudonym where an id must stay comparable.
CREATE TABLE installation (salt text PRIMARY KEY);
INSERT INTO installation (salt) VALUES (gen_random_uuid()::text || gen_random_uuid()::text);

ALTER TABLE tokens
    ADD app text COLLATE "C" NOT NULL DEFAULT 'default',
    ADD configurations text[],
    ADD actor text COLLATE "C",
    ADD revoked_at timestamptz,
    ADD creator_token text,
    ADD creator_token_name text,
    ADD creator_actor text COLLATE "C";

ALTER TABLE catalogue_revisions ADD actor text COLLATE "C", ALTER token_name DROP NOT NULL;

CREATE TABLE audit (
    id text COLLATE "C",
    occurred_at timestamptz,
    action text COLLATE "C" NOT NULL,
    token text,
    token_name text,
    actor text COLLATE "C",
    subject text COLLATE "C",
    target_kind text,
    target text,
    PRIMARY KEY (occurred_at, id)
);
CREATE INDEX ON audit (action, occurred_at);
CREATE INDEX ON audit (subject, occurred_at) WHERE subject IS NOT NULL;
CREATE INDEX ON audit (actor) WHERE actor IS NOT NULL;

-- Content

ALTER TABLE runs
    ADD app text COLLATE "C" NOT NULL DEFAULT 'default',
    ADD version bigint NOT NULL DEFAULT 1,
    -- The `occurredAt` of the latest patch that was applied.
    ADD patched_at timestamptz;
-- Without an index on `last_activity_at`, an event rewrites no index entry of its run.
DROP INDEX runs_last_activity_at_idx;
CREATE INDEX ON runs (occurred_at) WHERE ended_at IS NULL;
ALTER TABLE runs SET (fillfactor = 90);
ALTER TABLE conversations ADD app text COLLATE "C" NOT NULL DEFAULT 'default';

-- In the order in which they are read.
ALTER TABLE run_events DROP CONSTRAINT run_events_pkey, ADD PRIMARY KEY (run_id, occurred_at, seq);
ALTER TABLE messages DROP CONSTRAINT messages_pkey, ADD PRIMARY KEY (conversation_id, occurred_at, seq);

-- The logs

ALTER TABLE calls ADD cache_read_tokens integer, ADD cache_write_tokens integer, ADD reasoning_tokens integer;
ALTER TABLE events
    ADD catalogue_revision bigint,
    ADD app text COLLATE "C",
    ADD rule text COLLATE "C",
    ADD budget_limit jsonb;
CREATE INDEX ON events (rule, occurred_at) WHERE rule IS NOT NULL;

-- The ledger: each account's sums, in one of the books `quarter`, `day`, `reserved` and `released`.

ALTER TABLE ledger RENAME TO old_ledger;
ALTER INDEX ledger_pkey RENAME TO old_ledger_pkey;
CREATE TABLE ledger (
    spender text COLLATE "C",
    id text COLLATE "C",
    book text COLLATE "C",
    start timestamptz,
    requests bigint NOT NULL,
    tokens bigint NOT NULL,
    cost numeric NOT NULL,
    unpriced_calls bigint NOT NULL,
    PRIMARY KEY (spender, id, book, start)
) WITH (fillfactor = 80);
INSERT INTO ledger (spender, id, book, start, requests, tokens, cost, unpriced_calls)
SELECT spender, id, book, date_bin(length, quarter, 'epoch'), sum(requests), sum(tokens), sum(cost), sum(unpriced_calls)
FROM old_ledger, (VALUES ('quarter', interval '15 minutes'), ('day', interval '24 hours')) books (book, length)
GROUP BY 1, 2, 3, 4;
-- Every row meets the condition. Only queries about all accounts state it, so that no plan for one account takes this index.
CREATE INDEX ON ledger (book, spender, start) WHERE id <> '';
DROP TABLE old_ledger;

-- What the ledger has yet to take in: a charge, or the release of a reservation. An account is
-- written `spender:id`. Truncating during a vacuum would stall the writers of any backlog.
CREATE TABLE ledger_backlog (
    is_release boolean NOT NULL,
    -- A charge that is taken back has a weight of -1.
    weight integer NOT NULL DEFAULT 1,
    occurred_at timestamptz NOT NULL,
    accounts text[] COLLATE "C" NOT NULL,
    tokens bigint NOT NULL,
    cost numeric
) WITH (vacuum_truncate = false);

WITH due AS (
    SELECT DISTINCT ON (occurred_at, receipt) * FROM call_backlog
    WHERE receipt IS NOT NULL AND (actor IS NOT NULL OR configuration IS NOT NULL)
), receipts AS (
    INSERT INTO ledger_receipts (occurred_at, receipt) SELECT occurred_at, receipt FROM due
    ON CONFLICT DO NOTHING RETURNING *
)
INSERT INTO ledger_backlog (is_release, occurred_at, accounts, tokens, cost)
SELECT false, occurred_at, array_remove(ARRAY['actor:' || actor, 'configuration:' || configuration], NULL),
       coalesce(input_tokens, 0)::bigint + coalesce(output_tokens, 0), cost
FROM due JOIN receipts USING (occurred_at, receipt);

CREATE TABLE reservations (
    id text COLLATE "C" PRIMARY KEY,
    made_at timestamptz NOT NULL,
    configuration text COLLATE "C" NOT NULL,
    -- Empty for an anonymous send.
    actor text COLLATE "C" NOT NULL,
    accounts text[] COLLATE "C" NOT NULL,
    tokens bigint NOT NULL,
    cost numeric NOT NULL
) WITH (vacuum_truncate = false);
CREATE INDEX ON reservations (actor, made_at);
CREATE INDEX ON reservations USING brin (made_at);

-- Rollups: sums by hour, day and week, one dimension at a time. An absent key is the empty string.
-- The statement that inserts or deletes a log's rows notes them in its backlog, with a weight of 1 or -1.

INSERT INTO provider_pulses AS p (second, provider, calls, own_successes, timed_calls, latency_ms)
SELECT date_trunc('second', occurred_at), provider, sum(weight), sum(weight * (success AND NOT fell_back)::int),
       sum(weight * (NOT fell_back)::int), sum(weight * (NOT fell_back)::int * latency_ms::bigint)
FROM call_backlog WHERE NOT cache_hit AND occurred_at > now() - interval '15 minutes' GROUP BY 1, 2
ON CONFLICT (second, provider) DO UPDATE SET
    calls = p.calls + excluded.calls, own_successes = p.own_successes + excluded.own_successes,
    timed_calls = p.timed_calls + excluded.timed_calls, latency_ms = p.latency_ms + excluded.latency_ms;
ALTER TABLE provider_pulses DROP CONSTRAINT provider_pulses_pkey, ADD PRIMARY KEY (provider, second);

DROP TABLE rollups, call_backlog, event_backlog;

CREATE TABLE calls_backlog (
    weight integer NOT NULL,
    occurred_at timestamptz NOT NULL,
    operation text COLLATE "C" NOT NULL,
    configuration text COLLATE "C",
    provider text COLLATE "C" NOT NULL,
    model text COLLATE "C" NOT NULL,
    shape text COLLATE "C",
    routed boolean NOT NULL,
    success boolean NOT NULL,
    latency_ms integer NOT NULL,
    bucket smallint NOT NULL,
    fallback_attempts integer NOT NULL,
    cache_hit boolean NOT NULL,
    input_tokens integer,
    output_tokens integer,
    cache_read_tokens integer,
    cache_write_tokens integer,
    reasoning_tokens integer,
    cost numeric
) WITH (vacuum_truncate = false);

CREATE TABLE events_backlog (
    weight integer NOT NULL,
    occurred_at timestamptz NOT NULL,
    decision text COLLATE "C" NOT NULL,
    reason text COLLATE "C",
    configuration text COLLATE "C",
    tool text COLLATE "C",
    provider text COLLATE "C",
    model text COLLATE "C",
    guardrail text COLLATE "C",
    source text COLLATE "C",
    rule text COLLATE "C",
    observed_only boolean NOT NULL,
    data_class text COLLATE "C",
    zone text COLLATE "C",
    ceiling text COLLATE "C"
) WITH (vacuum_truncate = false);

CREATE TABLE calls_rollups (
    dimension text COLLATE "C",
    span text COLLATE "C",
    start timestamptz,
    key text COLLATE "C",
    subkey text COLLATE "C",
    count bigint NOT NULL,
    failures bigint NOT NULL,
    input_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL,
    cache_read_tokens bigint NOT NULL,
    cache_write_tokens bigint NOT NULL,
    reasoning_tokens bigint NOT NULL,
    priced bigint NOT NULL,
    latency_ms bigint NOT NULL,
    cost numeric NOT NULL,
    -- The latencies' histogram: the buckets that have calls, and how many each has.
    buckets smallint[],
    bucket_counts bigint[],
    PRIMARY KEY (dimension, span, start, key, subkey)
) WITH (fillfactor = 80, toast_tuple_target = 8160, autovacuum_vacuum_scale_factor = 0.02);

CREATE TABLE events_rollups (
    dimension text COLLATE "C",
    span text COLLATE "C",
    start timestamptz,
    key text COLLATE "C",
    subkey text COLLATE "C",
    count bigint NOT NULL,
    observed bigint NOT NULL,
    last_at timestamptz,
    PRIMARY KEY (dimension, span, start, key, subkey)
) WITH (fillfactor = 80, autovacuum_vacuum_scale_factor = 0.02);

-- In which hours of a day, as bits, a row has had two values together. `pair` is their hash.
CREATE TABLE calls_pairs (
    day timestamptz,
    pair bigint,
    hours integer NOT NULL,
    PRIMARY KEY (day, pair)
) WITH (fillfactor = 80);
CREATE TABLE events_pairs (LIKE calls_pairs INCLUDING ALL) WITH (fillfactor = 80);

-- The weeks whose sums are still to be made from their rows.
CREATE TABLE unsummed_weeks (
    log text,
    start timestamptz,
    PRIMARY KEY (log, start)
);
INSERT INTO unsummed_weeks (log, start)
SELECT DISTINCT inhparent::regclass::text,
       date_bin('168 hours', to_date(right(inhrelid::regclass::text, 8), 'YYYYMMDD')::timestamp AT TIME ZONE 'UTC', 'epoch')
FROM pg_inherits WHERE inhparent IN ('calls'::regclass, 'events'::regclass);

-- Agents

-- A run's history as the rules see it: for each tool that was not blocked, how often it was allowed.
CREATE TABLE trails (
    run text COLLATE "C" PRIMARY KEY,
    app text COLLATE "C" NOT NULL,
    actor text COLLATE "C",
    last_at timestamptz NOT NULL,
    tools jsonb NOT NULL
) WITH (fillfactor = 80);
CREATE INDEX ON trails (actor) WHERE actor IS NOT NULL;

CREATE TABLE trail_entries (
    run text COLLATE "C",
    seq bigint GENERATED ALWAYS AS IDENTITY,
    occurred_at timestamptz NOT NULL,
    configuration text NOT NULL,
    tool text NOT NULL,
    actor text COLLATE "C",
    verdict text NOT NULL,
    reason text,
    rule text,
    approval text,
    catalogue_revision bigint NOT NULL,
    PRIMARY KEY (run, seq)
);
CREATE INDEX ON trail_entries (occurred_at);
CREATE INDEX ON trail_entries (actor) WHERE actor IS NOT NULL;

CREATE TABLE approvals (
    id text COLLATE "C" PRIMARY KEY,
    -- Of the one call that it is for. It is cleared once the approval is used or has expired.
    call_digest bytea UNIQUE,
    -- Here a pending or an approved one stays so until the sweep after its expiry.
    status text NOT NULL,
    app text COLLATE "C" NOT NULL,
    configuration text COLLATE "C" NOT NULL,
    task text,
    tool text COLLATE "C" NOT NULL,
    actor text COLLATE "C",
    run text COLLATE "C",
    arguments text,
    why text NOT NULL,
    approver_sets jsonb NOT NULL,
    created_at timestamptz NOT NULL,
    expires_at timestamptz NOT NULL,
    decided_by text COLLATE "C",
    -- What the approver's sign-in claimed.
    claimed_groups text[] NOT NULL DEFAULT '{}',
    decided_at timestamptz,
    used_at timestamptz
);
CREATE INDEX ON approvals (created_at, id);
CREATE INDEX ON approvals (created_at, id) WHERE status = 'pending';
CREATE INDEX ON approvals (expires_at) WHERE call_digest IS NOT NULL;
CREATE INDEX ON approvals (actor, created_at) WHERE actor IS NOT NULL;
CREATE INDEX ON approvals (decided_by) WHERE decided_by IS NOT NULL;
CREATE INDEX ON approvals (run) WHERE run IS NOT NULL;

CREATE TABLE notifications (
    id text COLLATE "C" PRIMARY KEY,
    created_at timestamptz NOT NULL,
    -- Null once it is delivered or given up. The row stays until `keep_until`, so that it is not made again.
    body text,
    people text[] COLLATE "C" NOT NULL,
    attempts integer NOT NULL DEFAULT 0,
    due_at timestamptz NOT NULL,
    keep_until timestamptz NOT NULL
);
CREATE INDEX ON notifications (due_at) WHERE body IS NOT NULL;

-- Settings

CREATE TABLE remembered_settings (
    key text COLLATE "C" PRIMARY KEY,
    -- What the replica that last started or changed this key applies.
    in_force text NOT NULL,
    -- What a replica holds if it starts with this key broken.
    last_good text
);

-- Privacy

-- Set by an erasure that takes one person's part, so that the rest does not become another's as a whole.
ALTER TABLE runs ADD was_shared boolean NOT NULL DEFAULT false;
ALTER TABLE conversations ADD was_shared boolean NOT NULL DEFAULT false;

-- Encrypted content does not compress, and trying makes a write of a few kilobytes a quarter slower.
ALTER TABLE messages SET (toast_tuple_target = 8160);
ALTER TABLE run_events SET (toast_tuple_target = 8160);

-- The people who were inactive when they were erased.
CREATE TABLE barred (pseudonym text COLLATE "C" PRIMARY KEY);

CREATE TABLE legal_holds (
    id text COLLATE "C" PRIMARY KEY,
    actor text COLLATE "C",
    run text COLLATE "C",
    conversation text COLLATE "C",
    reason text NOT NULL,
    placed_at timestamptz NOT NULL
);

-- The ids of the keys that content may be under.
CREATE TABLE content_keys (
    id text COLLATE "C" PRIMARY KEY,
    -- The rotation that may delete this row when it ends, unless the key is written with before.
    retired_by text
);

-- Traces

-- What spans and gateways have reported in the last hour. Unlogged, as a crash can cost no more than a
-- call that is counted twice.
CREATE UNLOGGED TABLE call_sightings (
    seen_at timestamptz NOT NULL DEFAULT now(),
    request bigint NOT NULL,
    started timestamptz NOT NULL,
    ended timestamptz NOT NULL,
    trace bigint,
    span bigint,
    parent bigint,
    response bigint,
    source bigint,
    model bigint NOT NULL,
    input bigint,
    output bigint,
    merit integer NOT NULL,
    success boolean NOT NULL,
    id text COLLATE "C" NOT NULL,
    -- The sighting that counts in its place. One that yields later is written again with these.
    successor_started timestamptz,
    successor_id text,
    is_wrapper boolean
);
CREATE INDEX ON call_sightings (trace, ended) WHERE trace IS NOT NULL;
CREATE INDEX ON call_sightings (response, ended) WHERE response IS NOT NULL;
CREATE INDEX ON call_sightings (seen_at);
