"""A browser, and the proxy that is its only network."""
