"""Takes captures out of an archive for good, on a person's order or by a collection's retention.

An erasure first writes tombstones, which hide its captures. All later work is the difference
between those and what the archive still holds, so it can be killed anywhere and run again.
The captures' rows leave the catalog only once all that was derived from them is gone, and in the
same commit that gives the remaining revisits their new originals. Objects are deleted last.
"""
