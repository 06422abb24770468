"""From a fetched exchange to a committed segment, on threads of its own."""
