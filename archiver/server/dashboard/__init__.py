"""The pages about the archive: its figures, crawls, addresses and their histories."""
