"""Settings, and the configuration file with its collections."""
