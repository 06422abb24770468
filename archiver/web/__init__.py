"""What the web's formats mean: URLs, scope, robots rules, links, seeds. No network or disk."""
