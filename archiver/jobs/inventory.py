"""What the store holds."""

DATA_PREFIXES = ("packs/", "raw/", "staging/")
