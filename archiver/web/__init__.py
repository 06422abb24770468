"""What the web's formats mean: URLs, heads, links and seeds. No network or disk."""
