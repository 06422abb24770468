"""The settings of a user's project that only turns the add-on on."""

SPIDER_MODULES = ["user_spiders"]
ADDONS = {"archiver.Addon": 0}
LOG_LEVEL = "WARNING"
TELNETCONSOLE_ENABLED = False
REMOTE_CONTROL_ENABLED = False
