"""Which browser is chosen."""

import pytest

from archiver.errors import UsageError
from archiver.render.programs import find_browser


@pytest.fixture
def install(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("HOME", str(tmp_path))

    def install(name):
        (tmp_path / name).touch(0o755)
        return str(tmp_path / name)

    return install


def test_the_lightest_is_chosen_unless_one_is_named_or_a_window_is_needed(install):
    full, shell, own = install("chromium"), install("chromium-headless-shell"), install("my own")
    assert find_browser() == shell
    assert find_browser(headed=True) == find_browser(shell, headed=True) == full
    assert find_browser("my own") == find_browser(own) == find_browser("~/my own") == own


def test_with_none_the_error_names_the_package(install):
    with pytest.raises(UsageError, match="apt-get install chromium-headless-shell"):
        find_browser()


def test_a_wrong_name_is_not_passed_over(install):
    install("chromium")
    with pytest.raises(UsageError, match="`browser` names chromum"):
        find_browser("chromum")
