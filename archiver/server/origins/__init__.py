"""Replay with scripts running: each archived origin is served at a host name of its own."""
