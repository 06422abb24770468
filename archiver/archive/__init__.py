"""An archive: its store and tables, and the documents that lie beside them."""
