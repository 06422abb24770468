"""Finds the opt-outs of captures: in their headers, in their pages, and in their sites' files."""
