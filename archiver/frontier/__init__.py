"""The life of a visit, and each domain's queue, pace and lease."""
