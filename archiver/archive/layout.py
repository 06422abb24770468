"""The folders of an archive that hold WARC objects."""

RAW = "raw/"  # segments, in the order in which they were written
STAGING = "staging/"  # regrouped records that wait to fill a pack, or for more versions
PACKS = "packs/"  # records by domain, which may go to cold storage
DATA_PREFIXES = (PACKS, RAW, STAGING)
