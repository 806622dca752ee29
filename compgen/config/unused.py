"""Find the settings that a study states although they can change none of its runs."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from compgen.config.overrides import RECIPE_SECTIONS
from compgen.config.recipe import Recipe
from compgen.config.yaml_reader import Document
from generator.common.errors import KeyPath, dotted, listed
from generator.common.settings import Settings

_OVERRULED = "every model has its own"
_SPELLED_OUT = 3  # a section that states this many defaults lists all its settings, as `init --all` does


class SettingUse:
    """Is told of each place where a setting applies, and warns of those that are unused in all of them.

    Args:
        document: the study's values, and where each came from.
        source: the study's own file, if it has one.
        swept: its swept keys.
    """

    def __init__(self, document: Document, source: Path | None, swept: Collection[str]) -> None:
        self._origins = document.origins
        self._source = source
        self._is_spelled_out = "format_version" in document.values  # by `run`, with the defaults of its day
        self._swept = swept
        self._used: set[KeyPath] = set()
        self._reasons: dict[KeyPath, str] = {}

    def add(self, path: KeyPath, given: Any, settings: Settings, overruled: Collection[str] = ()) -> None:
        """Note the values `given` at `path`, which became `settings` except for the `overruled` keys."""
        if not isinstance(given, Mapping) or not given:
            return
        unused = settings.unused_settings() | dict.fromkeys(overruled, _OVERRULED)
        kind: Any = type(settings)
        defaults = _defaults(kind)
        at_default = {key for key in given if key in defaults and given[key] == defaults[key]}
        for key in given:
            where = (*path, key)
            if key not in unused:
                self._used.add(where)
                continue
            is_listed = self._is_spelled_out or (key in at_default and len(at_default) >= _SPELLED_OUT)
            if self._is_changed(where) or not is_listed:
                self._reasons.setdefault(where, unused[key])

    def add_model(self, name: str, recipe: Recipe, model: Any, study: Mapping[str, Any]) -> None:
        """Note a model's own settings, and the shared ones of the `study`, at one point of the sweep."""
        own = model if isinstance(model, dict) else {}
        self.add(("models", name), own, recipe.model)
        for role in RECIPE_SECTIONS:
            if role in recipe.model.fixed_sections:
                continue
            settings = getattr(recipe, role)
            shared = study.get(role)
            self.add(("models", name, role), own.get(role), settings)
            shared_name = shared.get("name") if isinstance(shared, dict) else shared
            if role != "train" and shared_name not in (None, settings.part_name):
                self._reasons.setdefault((role,), _OVERRULED)
                continue
            self._used.add((role,))
            overruled = own[role].keys() - {"name"} if isinstance(own.get(role), dict) else ()
            self.add((role,), shared, settings, overruled)
        if own.get("seeds") is None:
            self._used.add(("seeds",))
        elif self._is_changed(("seeds",)) or study.get("seeds") not in (None, [0, 1, 2]):
            self._reasons.setdefault(("seeds",), _OVERRULED)

    def unused(self) -> dict[str, str]:
        """Return the reason for each, by its dotted key."""
        return {
            dotted(path): reason
            for path, reason in self._reasons.items()
            if path not in self._used and not (reason == _OVERRULED and self._is_inherited(path))
        }

    def _is_changed(self, path: KeyPath) -> bool:
        """By --set or by the sweep."""
        return dotted(path) in self._swept or self._origins.get(path, "").startswith("--set")

    def _is_inherited(self, path: KeyPath) -> bool:
        """Overruling what another file states is what `extends` is for."""
        origin = self._origins.get(path)
        return not (origin is None or self._is_changed(path) or origin.startswith(f"{self._source}, line"))


def unused_warnings(unused: Mapping[str, str]) -> list[str]:
    """Return one warning for each reason."""
    by_reason = defaultdict(list)
    for key, reason in unused.items():
        by_reason[reason].append(key)
    return [
        f"{listed(keys)} {'has' if len(keys) == 1 else 'have'} no effect, since {reason}"
        for reason, keys in by_reason.items()
    ]


@cache
def _defaults(kind: Any) -> dict[str, Any]:
    fields = {key: field for key, field in kind.model_fields.items() if not field.is_required()}
    values = {key: None if field.default_factory else field.default for key, field in fields.items()}
    return to_jsonable_python(values, serialize_unknown=True)
