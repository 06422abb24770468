"""The quality report of a crawl: what each seed gave, and what is missing or has changed."""
