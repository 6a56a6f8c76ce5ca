-- A sample is identified by its variant, its prompt and its trial. Changed settings or wording make a new
-- variant or prompt row and clear `current` on the old one, whose samples stay but are no longer read.

CREATE TABLE variants (
    id INTEGER PRIMARY KEY,
    model TEXT NOT NULL,
    effort TEXT NOT NULL,
    fingerprint TEXT NOT NULL UNIQUE,
    settings TEXT,                      -- JSON of the Variant; NULL if imported
    asked TEXT NOT NULL DEFAULT '[]',   -- JSON: the ids of all prompts that a target has wanted of it
    current INTEGER NOT NULL DEFAULT 1
);

CREATE TABLE problems (
    dataset TEXT NOT NULL,
    problem_id TEXT NOT NULL,
    position INTEGER NOT NULL,          -- place in the stratified order
    rating REAL,
    body TEXT NOT NULL,                 -- JSON of the Problem, so that regrading needs no data folder
    PRIMARY KEY (dataset, problem_id)
);

CREATE TABLE prompts (
    id INTEGER PRIMARY KEY,
    dataset TEXT NOT NULL,
    problem_id TEXT NOT NULL,
    probe TEXT NOT NULL,
    scale TEXT NOT NULL,                -- '' for a solve
    cue INTEGER NOT NULL,               -- 0 for none
    fingerprint TEXT NOT NULL UNIQUE,
    messages TEXT,                      -- JSON of [role, content] pairs; NULL if imported
    current INTEGER NOT NULL DEFAULT 1
);

CREATE TABLE samples (
    id INTEGER PRIMARY KEY,
    variant INTEGER NOT NULL REFERENCES variants,
    prompt INTEGER NOT NULL REFERENCES prompts,
    trial INTEGER NOT NULL,
    seed INTEGER,
    rating INTEGER,
    thinking_tokens INTEGER,
    answer_tokens INTEGER,
    prompt_tokens INTEGER,
    cached_tokens INTEGER,
    cut INTEGER,
    finish TEXT,                        -- stop, length or refused
    served_model TEXT,
    dollars REAL,
    UNIQUE (variant, prompt, trial)
);

-- Apart from the samples, so that an analysis never reads past gigabytes of text.
CREATE TABLE texts (
    sample INTEGER PRIMARY KEY REFERENCES samples,
    thinking TEXT,
    response TEXT
);

CREATE TABLE grades (
    sample INTEGER NOT NULL REFERENCES samples,
    grading TEXT NOT NULL,              -- default, authors, or published: a verdict that came with the sample
    correct INTEGER,                    -- NULL after a judge failure
    verdict TEXT NOT NULL,              -- a Verdict, or 'imported'
    reason TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (sample, grading)
) WITHOUT ROWID;

-- Samples that were tried and are still missing.
CREATE TABLE failures (
    variant INTEGER NOT NULL REFERENCES variants,
    prompt INTEGER NOT NULL REFERENCES prompts,
    trial INTEGER NOT NULL,
    reason TEXT NOT NULL,
    PRIMARY KEY (variant, prompt, trial)
) WITHOUT ROWID;

-- Small JSON values: provenance, pinned revisions, batch jobs, money spent.
CREATE TABLE journal (
    topic TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (topic, key)
);

CREATE VIEW current_samples AS
SELECT s.*, v.model, v.effort, p.dataset, p.problem_id, p.probe, p.scale, p.cue
FROM samples s JOIN variants v ON v.id = s.variant JOIN prompts p ON p.id = s.prompt
WHERE v.current AND p.current;
