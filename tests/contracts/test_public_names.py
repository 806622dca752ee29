"""Every name in `compgen.__all__`."""

import inspect
import re

import pytest
from helpers import ROOT

import compgen

MANUAL = "\n".join(path.read_text() for path in (ROOT / "docs").rglob("*.md"))
CODE_IN_MANUAL = " ".join(re.findall(r"```.*?```|`[^`\n]+`", MANUAL, re.DOTALL))


@pytest.mark.parametrize("name", compgen.__all__)
def test_the_manual_shows_it_as_code(name):
    assert re.search(rf"\b{name}\b", CODE_IN_MANUAL)


@pytest.mark.parametrize("name", [name for name in compgen.__all__ if inspect.isclass(getattr(compgen, name))])
def test_a_class_has_a_docstring_of_its_own(name):
    assert not (vars(getattr(compgen, name))["__doc__"] or f"{name}(").startswith(f"{name}(")


@pytest.mark.parametrize("name", [name for name in compgen.__all__ if inspect.isfunction(getattr(compgen, name))])
def test_a_functions_docstring_describes_each_argument(name):
    function = getattr(compgen, name)
    described = re.findall(r"^\s+(\w+):", function.__doc__ or "", re.MULTILINE)
    assert set(inspect.signature(function).parameters) <= set(described)
