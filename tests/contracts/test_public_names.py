"""Every name in `compgen.__all__`."""

import inspect
import re

import pytest
from helpers import ROOT

import compgen

MANUAL = "\n".join(path.read_text() for path in (ROOT / "docs").rglob("*.md"))


@pytest.mark.parametrize("name", compgen.__all__)
def test_the_manual_shows_it_in_use(name):
    """A function is shown called, since one such as `score` shares its name with a command."""
    call = r"\(" if inspect.isfunction(getattr(compgen, name)) else r"\b"
    assert re.search(rf"(`|compgen\.){name}{call}", MANUAL)


@pytest.mark.parametrize("name", [name for name in compgen.__all__ if inspect.isclass(getattr(compgen, name))])
def test_a_class_has_a_docstring_of_its_own(name):
    assert not (vars(getattr(compgen, name))["__doc__"] or f"{name}(").startswith(f"{name}(")


@pytest.mark.parametrize("name", [name for name in compgen.__all__ if inspect.isfunction(getattr(compgen, name))])
def test_a_functions_docstring_describes_each_argument(name):
    function = getattr(compgen, name)
    described = re.findall(r"^\s+(\w+):", function.__doc__ or "", re.MULTILINE)
    assert set(inspect.signature(function).parameters) <= set(described)
