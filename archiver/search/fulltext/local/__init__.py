"""The index in a local folder: words in tantivy, and the captures that have them in arrays."""
