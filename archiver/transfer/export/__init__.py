"""Exports captures to a file, at a price that is known and limited beforehand."""
