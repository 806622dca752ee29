"""Read YAML as people mean it, remembering the line of every key.

Scalars follow YAML 1.2: `1e-4` is a number, `010` is ten, and `no` and `1:30` are text.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from generator.common import limits
from generator.common.errors import InputError, KeyPath, SettingError
from generator.common.textfile import read_text

_INTEGER = re.compile(r"[-+]?[0-9]+(_[0-9]+)*")
_FLOAT = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_INDENT = re.compile(r"^([ \t]+)[^\s#]", re.MULTILINE)
_TAB_OR_QUOTED = re.compile(r"""\t|(?<!\w)(?:"[^"\n]*"|'[^'\n]*')""")
_TEXT_KEYS = {("name",), ("description",), ("cost",), ("extends",), ("slurm", "account"), ("slurm", "partition")}
_HINTS = {
    "alias": 'YAML gives * a meaning; put it in quotes, as in operators: "+-*/"',
    "mapping values are not allowed": "check the indentation, and put text that holds ': ' in quotes",
    "escape": "write a path with / or in 'single quotes'",
    "single document": "keep one study per file",
}


@dataclass
class Document:
    """Plain values, and where each came from."""

    values: Any
    origins: dict[KeyPath, str] = field(default_factory=dict)

    def explain(self, error: SettingError) -> InputError:
        """The error, led by the place of the nearest key that the user wrote."""
        path = error.path
        while path and path not in self.origins:
            path = path[:-1]
        return InputError(f"{self.origins.get(path, 'the study')}: {error}")


def read_yaml(path: Path) -> Document:
    return parse_yaml(read_text(path, limits.STUDY_FILE_BYTES), str(path))


def parse_yaml(text: str, name: str, at: KeyPath = ()) -> Document:
    """`name` stands for the text in messages, and `at` is where in a study its values go."""
    text = _ordinary_spaces(text, name)
    try:
        _check_events(text, name)
        root = yaml.compose(text, Loader=yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        problem = ", ".join(filter(None, [error.context, error.problem]))
        hint = next((hint for sign, hint in _HINTS.items() if sign in problem), "check the indentation and brackets")
        raise InputError(f"{name}, line {mark.line + 1 if mark else 1}: {problem}; {hint}") from None
    except yaml.YAMLError as error:
        raise InputError(f"{name}: {str(error).splitlines()[0]}; remove it") from None
    except (ValueError, OverflowError):
        raise InputError(f"{name}: a \\u escape names no character; {_HINTS['escape']}") from None
    builder = _Builder(name)
    return Document(None if root is None else builder.build(root, at), builder.origins)


def flow_yaml(value: Any) -> str:
    """One line that `parse_yaml` reads back to the same value."""
    listed = yaml.dump(
        [value], Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=True, width=1 << 30
    )
    return listed.strip()[1:-1]


def as_text(value: Any) -> str:
    """As a swept value stands in the results."""
    return value if isinstance(value, str) else repr(value) if isinstance(value, float) else flow_yaml(value)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_representer(
    str,
    lambda dumper, text: dumper.represent_scalar(
        "tag:yaml.org,2002:str", text, style=None if _scalar(text) == text and text.isprintable() else '"'
    ),
)


class _Builder:
    def __init__(self, name: str) -> None:
        self.name = name
        self.origins: dict[KeyPath, str] = {(): name}
        self._values = 0

    def build(self, node: yaml.Node, path: KeyPath) -> Any:
        self._values += 1
        if self._values > limits.YAML_VALUES:
            raise InputError(
                f"{self.name} has more than the limit of {limits.YAML_VALUES:,} values once its aliases are expanded"
            )
        if len(path) > limits.YAML_NESTING:
            raise _too_deep(self._place(node))
        if isinstance(node, yaml.ScalarNode):
            value = node.value if node.style else _scalar(node.value)
            return node.value if value is not None and _is_text(path) else value
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, path)
        items = []
        for index, item in enumerate(node.value):
            self.origins[(*path, index)] = self._place(item)
            items.append(self.build(item, (*path, index)))
        return items

    def _mapping(self, node: yaml.MappingNode, path: KeyPath) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        lines: dict[str, int] = {}
        for key_node, value in node.value:
            key = key_node.value
            place = self._place(key_node)
            if not isinstance(key, str):
                raise InputError(f"{place}: a key must be a plain name")
            if key in lines:
                raise InputError(f"{place}: the key {key!r} is repeated (first on line {lines[key]}); keep one")
            lines[key] = key_node.start_mark.line + 1
            if key == "<<":
                sources = self.build(value, (*path, key))
                for source in sources if isinstance(sources, list) else [sources]:
                    if not isinstance(source, dict):
                        raise InputError(f"{place}: << merges mappings only")
                    merged = {**source, **merged}
            else:
                self.origins[(*path, key)] = place
                own[key] = self.build(value, (*path, key))
        return {**merged, **own}

    def _place(self, node: yaml.Node) -> str:
        return f"{self.name}, line {node.start_mark.line + 1}"


def _is_text(path: KeyPath) -> bool:
    """Whether a key holds text whatever it looks like, so that `name: 1e3` is not 1000.0."""
    return path in _TEXT_KEYS or path[-2:] == ("train", "start_from")


def _scalar(text: str) -> Any:
    number = text.replace("−", "-")
    if _INTEGER.fullmatch(number) and len(number) < limits.EXPRESSION_DIGITS:
        return int(number)
    if _FLOAT.fullmatch(number):
        return float(number)
    return _WORDS.get(text.lower(), text)


def _ordinary_spaces(text: str, name: str) -> str:
    """Tabs and pasted no-break spaces become spaces, unless the width of a tab would matter."""
    text = text.replace("\u00a0", " ")
    indents = list(_INDENT.finditer(text))
    tabbed = next((indent for indent in indents if "\t" in indent[1]), None)
    if tabbed and any(indent[1].startswith(" ") for indent in indents):
        line = text.count("\n", 0, tabbed.start()) + 1
        raise InputError(f"{name}, line {line}: indentation mixes tabs and spaces, which is ambiguous; use spaces")
    return _TAB_OR_QUOTED.sub(lambda found: "  " if found[0] == "\t" else found[0], text)


def _check_events(text: str, name: str) -> None:
    """Building nodes recurses, so nesting is counted here, before it can overflow."""
    depth = 0
    for event in yaml.parse(text, Loader=yaml.BaseLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > limits.YAML_NESTING:
            raise _too_deep(name)
        if tag := getattr(event, "tag", None):
            line = event.start_mark.line + 1 if event.start_mark else 1
            raise InputError(f"{name}, line {line}: tags such as {tag} are not allowed; use quotes")
        getattr(event, "value", "").encode()  # an escape can spell half a character


def _too_deep(place: str) -> InputError:
    return InputError(f"{place}: nesting passes the limit of {limits.YAML_NESTING} levels, or an alias holds itself")
