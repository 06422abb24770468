"""Only our own components may go without Scrapy's managers."""

from scrapy.utils.misc import load_object

from archiver.crawl.own_middlewares import is_ours
from archiver.settings import components


def test_each_of_ours_is_known_and_a_file_added_beside_them_is_not():
    paths = [*components.DOWNLOADER_MIDDLEWARES_BASE, *components.ITEM_PIPELINES_BASE]
    for path in (*paths, components.ITEM_PROCESSOR, components.LOG_FORMATTER):
        assert is_ours(object.__new__(load_object(path))), path
    assert not is_ours(type("Mine", (), {"__module__": "archiver.middlewares.mine"})())
