"""Full-text search. `searcher.Searcher` is the way in."""
