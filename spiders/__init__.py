"""The spiders, installed as `archiver.spiders`."""
