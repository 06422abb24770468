"""The routes that other programs read: CDX, Memento and stored objects."""
