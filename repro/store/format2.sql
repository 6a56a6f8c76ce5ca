-- What format 2 adds to `schema.sql`. A reader of a format 1 run makes the same tables outside the file.

-- How a sample was drawn. It has a row only where there is something to say.
CREATE TABLE {schema}.draws (
    sample INTEGER PRIMARY KEY REFERENCES samples,
    label_mass REAL,                    -- see Reply.label_mass
    redrawn INTEGER NOT NULL DEFAULT 0  -- see Reply.redrawn
);

-- Samples whose generation has begun and that are not stored: they are in flight, broke off, or were stopped.
CREATE TABLE {schema}.unfinished (
    variant INTEGER NOT NULL REFERENCES variants,
    prompt INTEGER NOT NULL REFERENCES prompts,
    trial INTEGER NOT NULL,
    draws INTEGER NOT NULL,             -- how many have begun
    draft TEXT,                         -- JSON of the last one's tokens, if it can be continued
    PRIMARY KEY (variant, prompt, trial)
) WITHOUT ROWID;

-- Format 1 did not note whether a failed sample had begun.
INSERT INTO {schema}.unfinished SELECT variant, prompt, trial, 1, NULL FROM failures;
