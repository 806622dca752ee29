"""The reference of settings is complete and current."""

import runpy

import pytest
from helpers import ROOT

from generator.common.registry import is_built_in
from generator.common.settings import Settings
from generator.readers.columns import HeaderNames


@pytest.fixture(scope="module")
def script():
    return runpy.run_path(str(ROOT / "docs/write_settings.py"))


@pytest.fixture
def listed(script):
    return [settings for chapter in script["chapters"]().values() for settings in chapter.values()]


def descendants(parent):
    return [found for child in parent.__subclasses__() for found in (child, *descendants(child))]


def test_the_page_is_current(script):
    assert script["PAGE"].read_text(encoding="utf-8") == script["page"](), "run docs/write_settings.py"


def test_every_setting_has_a_description(listed):
    keys = [(settings, key) for settings in listed for key in settings.model_fields]
    assert [(settings.__name__, key) for settings, key in keys if not settings.description_of(key)] == []


def test_the_keys_of_every_class_of_settings_are_on_the_page(listed):
    # The readers make a HeaderNames for themselves; no study file holds one.
    public = [found for found in descendants(Settings) if is_built_in(found) and found is not HeaderNames]
    shown = [set(settings.model_fields) for settings in listed]
    assert [found.__name__ for found in public if not any(set(found.model_fields) <= keys for keys in shown)] == []
