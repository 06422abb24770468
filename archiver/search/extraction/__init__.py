"""The parts of the job in `search/extract.py`."""
