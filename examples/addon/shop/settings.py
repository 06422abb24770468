SPIDER_MODULES = ["shop.spider"]
ROBOTSTXT_OBEY = True
TELNETCONSOLE_ENABLED = False
REMOTE_CONTROL_ENABLED = False

# The one line. Everything that the spider fetches now also goes to ./archive.
ADDONS = {"archiver.Addon": 0}
