"""What an operator does to crawls: run those that are due, watch them, and ask about a URL."""
