"""The downloader middlewares, installed as `archiver.middlewares`."""
