"""The release number. A constant, because package metadata is unreadable inside an egg."""

VERSION = "0.1.0"
