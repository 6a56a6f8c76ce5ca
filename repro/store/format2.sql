-- What format 2 adds to `schema.sql`. A reader of a format 1 run makes the same table, empty, outside the file.

-- How a sample was drawn. It has a row only where there is something to say.
CREATE TABLE {schema}.draws (
    sample INTEGER PRIMARY KEY REFERENCES samples,
    label_mass REAL,                    -- see Reply.label_mass
    redrawn INTEGER NOT NULL DEFAULT 0  -- see Reply.redrawn
);
