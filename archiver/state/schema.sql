CREATE TABLE IF NOT EXISTS identity (one INTEGER PRIMARY KEY CHECK (one = 1), value TEXT);
-- The latest time that a worker was given, and how far the machine's clock has been set back.
CREATE TABLE IF NOT EXISTS clock (one INTEGER PRIMARY KEY, latest INTEGER, behind INTEGER);

-- Other tables name a crawl by its number `n`. Queue places grow both ways from zero.
CREATE TABLE IF NOT EXISTS crawls (
    n INTEGER PRIMARY KEY AUTOINCREMENT, collection TEXT UNIQUE, name TEXT UNIQUE, plan TEXT,
    seeded INTEGER DEFAULT 0, ended INTEGER DEFAULT 0, counts TEXT DEFAULT '{}',
    queued INTEGER DEFAULT 0, leased INTEGER DEFAULT 0, places INTEGER DEFAULT 0,
    roots INTEGER DEFAULT 0
);
CREATE TABLE IF NOT EXISTS seen (crawl INTEGER, key INTEGER, PRIMARY KEY (crawl, key)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS roots (
    crawl INTEGER, place INTEGER, root TEXT, PRIMARY KEY (crawl, place)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS queue (
    crawl INTEGER, domain TEXT, priority INTEGER, place INTEGER, data TEXT,
    PRIMARY KEY (crawl, domain, priority, place)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS deferred (
    place INTEGER PRIMARY KEY, crawl INTEGER, domain TEXT, priority INTEGER, data TEXT
);
CREATE INDEX IF NOT EXISTS deferred_crawl ON deferred (crawl);
CREATE TABLE IF NOT EXISTS deferrals (crawl INTEGER PRIMARY KEY, size INTEGER, due INTEGER);
CREATE TABLE IF NOT EXISTS revisions (crawl INTEGER PRIMARY KEY, version INTEGER, revision TEXT);

-- A domain is here while it has a queue or is held. `due` is NULL while its owner holds it.
CREATE TABLE IF NOT EXISTS domains (
    crawl INTEGER, domain TEXT, owner TEXT, due INTEGER, size INTEGER, why TEXT,
    PRIMARY KEY (crawl, domain)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS domains_due ON domains (crawl, owner, due);
CREATE TABLE IF NOT EXISTS sums (
    crawl INTEGER, name TEXT, total INTEGER, since INTEGER, PRIMARY KEY (crawl, name)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS notes (crawl INTEGER, name TEXT, note TEXT, PRIMARY KEY (crawl, name));

CREATE TABLE IF NOT EXISTS workers (
    name TEXT PRIMARY KEY, crawl INTEGER, expiry INTEGER, calls INTEGER DEFAULT 0,
    tickets INTEGER DEFAULT 0, busy INTEGER DEFAULT 0, about TEXT DEFAULT ''
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS leases (
    worker TEXT, ticket INTEGER, domain TEXT, priority INTEGER, data TEXT,
    PRIMARY KEY (worker, ticket)
) WITHOUT ROWID;
-- What a holder learns at its next beat. Priority -1 means that another worker wants the domain.
CREATE TABLE IF NOT EXISTS news (
    worker TEXT, domain TEXT, priority INTEGER, PRIMARY KEY (worker, domain, priority)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS gates (
    domain TEXT PRIMARY KEY, holder TEXT, opens INTEGER, gap INTEGER, waiter TEXT, note TEXT,
    keep INTEGER
) WITHOUT ROWID;
-- When each IP address has its next turn.
CREATE TABLE IF NOT EXISTS turns (address TEXT PRIMARY KEY, opens REAL) WITHOUT ROWID;

-- Values are in base 64.
CREATE TABLE IF NOT EXISTS items (
    name TEXT, key INTEGER, value TEXT, PRIMARY KEY (name, key)
) WITHOUT ROWID;
