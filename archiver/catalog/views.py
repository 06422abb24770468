"""The view `versions`, in which a capture has the status of what it stands for.

An unchanged page is stored with status 304, so `WHERE status = 200` would miss it in the catalog.
"""

from archiver.capture import COLUMNS
from archiver.catalog.query import IS_CAPTURE

# As `references.names_no_original` and `not_modified.is_page`.
_NAMES_NOTHING = """CASE WHEN type = 'revisit'
    THEN refers_to IS NULL AND refers_to_time IS NULL AND digest IS NULL
    ELSE coalesce(status, 0) = 304 AND size = 0 END"""
_IS_PAGE = f"""coalesce(method, 'GET') = 'GET' AND truncated IS NULL
    AND coalesce(status, 200) IN (200, 203, 304) AND NOT {_NAMES_NOTHING}"""
_SAYS_TOO_LITTLE = """type = 'revisit'
    AND (status IS NULL OR mime IS NULL OR digest IS NULL OR size = 0)"""
_TAG = """regexp_replace(etag, '^W/|"|-gzip"?$|-br"?$', '', 'g')"""

# Only other tools' records need these two. Each gives what the record leaves to its original.
_CONFIRMED = f"""
    SELECT a.record_id AS id, a.url AS address, 200 AS status,
        last_value(p.mime ORDER BY p.time) AS mime, last_value(p.key ORDER BY p.time) AS key
    FROM (SELECT record_id, url, time, {_TAG} AS tag FROM captures
        WHERE {IS_CAPTURE} AND {_NAMES_NOTHING}) a
    JOIN (SELECT url, time, mime, coalesce(digest, refers_to, record_id) AS key, {_TAG} AS tag
        FROM captures WHERE {IS_CAPTURE} AND {_IS_PAGE}) p
    ON a.url = p.url AND p.time <= a.time AND coalesce(a.tag = p.tag, true)
    GROUP BY 1, 2"""
_ORIGINALS = f"""
    SELECT r.key, min(o.status) AS status, min(o.mime) AS mime, min(o.digest) AS digest
    FROM (SELECT DISTINCT coalesce(refers_to, digest) AS key FROM captures
        WHERE {_SAYS_TOO_LITTLE}) r
    JOIN (SELECT unnest([record_id, digest]) AS key, status, mime, digest FROM captures
        WHERE type IN ('response', 'resource')) o
    ON r.key = o.key
    GROUP BY 1"""

_CHANGED = {
    "status": """CASE WHEN c.status = 304 AND NOT c.names_nothing THEN 200
        ELSE coalesce(confirmed.status, c.status, original.status) END""",
    "mime": """CASE WHEN coalesce(c.status, 304) <> 304 THEN coalesce(c.mime, original.mime)
        ELSE coalesce(confirmed.mime, original.mime, c.mime) END""",
}
_COLUMNS = ", ".join(f'{_CHANGED.get(name, "c." + name)} AS "{name}"' for name in (*COLUMNS, "day"))

VERSIONS = f"""
    CREATE VIEW versions AS
    SELECT {_COLUMNS}, c.status AS sent_status,
        coalesce(c.rendered_digest, confirmed.key, original.digest, c.digest, c.refers_to,
            c.record_id) AS text_digest
    FROM (SELECT *, {_NAMES_NOTHING} AS names_nothing, {_SAYS_TOO_LITTLE} AS says_too_little
        FROM captures WHERE {IS_CAPTURE}) c
    LEFT JOIN ({_CONFIRMED}) confirmed ON c.record_id = confirmed.id AND c.url = confirmed.address
    LEFT JOIN ({_ORIGINALS}) original ON coalesce(c.refers_to, c.digest) = original.key
        AND c.says_too_little"""
