"""Decisions about what is fetched: scope, traps, robots rules and budgets. No I/O."""
