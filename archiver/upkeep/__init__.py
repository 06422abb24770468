"""What is done to an archive: rearrange, verify, reindex, lifecycle and report."""
