"""The store's tables. Once released, a migration never changes: append another."""

MIGRATIONS = [
    """
    CREATE TABLE candidates (
        id INTEGER PRIMARY KEY,
        fingerprint TEXT NOT NULL UNIQUE,
        name TEXT NOT NULL,
        recipe TEXT NOT NULL,
        used_at REAL NOT NULL,
        record TEXT NOT NULL
    );
    CREATE TABLE tasks (
        id INTEGER PRIMARY KEY,
        name TEXT NOT NULL,
        version TEXT NOT NULL,
        source TEXT NOT NULL,
        title TEXT NOT NULL,
        used_at REAL NOT NULL,
        UNIQUE (name, version)
    );
    CREATE TABLE suites (name TEXT PRIMARY KEY, record TEXT NOT NULL);
    CREATE TABLE cases (
        id INTEGER PRIMARY KEY,
        task INTEGER NOT NULL REFERENCES tasks,
        name TEXT NOT NULL,
        hash TEXT NOT NULL,
        seed INTEGER,
        grading TEXT NOT NULL,
        weight REAL NOT NULL,
        group_name TEXT,
        retired INTEGER NOT NULL DEFAULT 0,
        record TEXT NOT NULL,
        UNIQUE (task, name, hash)
    );
    CREATE TABLE runs (
        id INTEGER PRIMARY KEY,
        candidate INTEGER NOT NULL REFERENCES candidates,
        task INTEGER NOT NULL REFERENCES tasks,
        started_at REAL NOT NULL,
        finished_at REAL,
        seed INTEGER,
        case_limit INTEGER,
        repeats INTEGER,
        planned INTEGER,
        record TEXT NOT NULL
    );
    CREATE INDEX runs_by_work ON runs (candidate, task);
    CREATE TABLE attempts (
        id INTEGER PRIMARY KEY,
        candidate INTEGER NOT NULL REFERENCES candidates,
        case_name TEXT NOT NULL,
        case_hash TEXT NOT NULL,
        repeat INTEGER NOT NULL,
        run INTEGER NOT NULL REFERENCES runs,
        ended_at REAL NOT NULL,
        status TEXT NOT NULL,
        max_tokens INTEGER,
        longest_reply_tokens INTEGER,
        deadline_s REAL,
        wall_s REAL,
        ttft_s REAL,
        decode_tps REAL,
        concurrency INTEGER,
        reply_crc INTEGER NOT NULL,
        record TEXT NOT NULL
    );
    CREATE INDEX attempts_by_work ON attempts (candidate, case_name, case_hash, repeat);
    CREATE TABLE scores (
        candidate INTEGER NOT NULL REFERENCES candidates,
        task INTEGER NOT NULL REFERENCES tasks,
        case_name TEXT NOT NULL,
        repeat INTEGER NOT NULL,
        case_id INTEGER NOT NULL REFERENCES cases,
        attempt INTEGER NOT NULL REFERENCES attempts,
        grading TEXT,
        status TEXT NOT NULL,
        value REAL,
        record TEXT NOT NULL,
        PRIMARY KEY (task, candidate, case_name, repeat)
    ) WITHOUT ROWID;
    CREATE TABLE judgements (
        attempt INTEGER NOT NULL REFERENCES attempts,
        basis TEXT NOT NULL,
        judge TEXT NOT NULL,
        name TEXT NOT NULL,
        grade TEXT NOT NULL,
        reason TEXT NOT NULL,
        made_at REAL NOT NULL,
        UNIQUE (attempt, basis, judge)
    );
    """,
    # Columns for all that queries need of a record. `instr` only spares parsing the records that lack a key.
    # A damaged record keeps the columns' defaults.
    """
    ALTER TABLE cases ADD COLUMN has_tags INTEGER NOT NULL DEFAULT 0;
    UPDATE cases SET has_tags = 1 WHERE instr(record, '"tags":') AND json_valid(record)
        AND json_array_length(record, '$.tags');
    ALTER TABLE runs ADD COLUMN note TEXT;
    ALTER TABLE runs ADD COLUMN has_figures INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE runs ADD COLUMN has_condition INTEGER NOT NULL DEFAULT 0;
    UPDATE runs SET note = json_extract(record, '$.note'), has_figures = json_type(record, '$.reported') IS NOT NULL,
        has_condition = json_type(record, '$.condition') IS 'object'
    WHERE json_valid(record);
    ALTER TABLE attempts ADD COLUMN machine TEXT;
    ALTER TABLE attempts ADD COLUMN agent_profile TEXT;
    UPDATE attempts SET machine = json_extract(record, '$.machine')
    WHERE instr(record, '"machine":') AND json_valid(record);
    UPDATE attempts SET agent_profile = json_extract(record, '$.solver.profile')
    WHERE instr(record, '"profile":') AND json_valid(record) AND json_type(record, '$.solver.profile') = 'text';
    ALTER TABLE scores ADD COLUMN opinion TEXT;
    ALTER TABLE scores ADD COLUMN failure TEXT;
    ALTER TABLE scores ADD COLUMN has_parts INTEGER NOT NULL DEFAULT 0;
    UPDATE scores SET failure = json_extract(record, '$.failure'), has_parts = json_type(record, '$.parts') IS NOT NULL,
        opinion = (SELECT atom FROM json_each(record, '$.marks') WHERE atom IN ('model-judged', 'user-reviewed'))
    WHERE (instr(record, '"failure":') OR instr(record, '"parts":') OR instr(record, '"marks":'))
        AND json_valid(record);

    ALTER TABLE candidates ADD COLUMN is_named INTEGER;

    -- The score that a check gave, where an opinion has taken its place.
    ALTER TABLE scores ADD COLUMN checked TEXT;
    ALTER TABLE judgements ADD COLUMN is_random INTEGER NOT NULL DEFAULT 0;

    -- question_hash is a function of ours: see database.py.
    ALTER TABLE cases ADD COLUMN question TEXT;
    UPDATE cases SET question = question_hash(CAST(record AS BLOB), hash);

    -- The earlier messages and the tools of logged cases. A message follows the one whose key is `earlier`.
    CREATE TABLE shared_parts (key TEXT PRIMARY KEY, earlier TEXT, record TEXT NOT NULL);

    -- What the code of a user's task made of a candidate's results, so that reading them need not run it.
    CREATE TABLE figures (
        task INTEGER NOT NULL REFERENCES tasks,
        candidate INTEGER NOT NULL REFERENCES candidates,
        results TEXT NOT NULL,
        code TEXT NOT NULL,
        record TEXT NOT NULL,
        PRIMARY KEY (task, candidate)
    );
    """,
]
