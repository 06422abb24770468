"""The filters that make a data set of an archive, for `export`, `ls` and the Python API."""
