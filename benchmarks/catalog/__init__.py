"""How the costs of the catalog grow."""
