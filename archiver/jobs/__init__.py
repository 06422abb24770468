"""Batch jobs over an archive. Each can be killed anywhere and run again."""
