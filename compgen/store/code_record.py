"""What run.json says of the user's code behind a run, and whether the code that is loaded now is the same."""

from collections.abc import Iterable

from compgen.decoding.decoders import DECODERS
from compgen.metrics.diagnostic import DIAGNOSTICS
from compgen.metrics.scorers import SCORERS
from compgen.models.architecture import MODELS
from compgen.models.position_config import POSITIONS
from compgen.store.record import CodeRecord
from generator.common.registry import Part, is_built_in
from generator.formats import FORMATS
from generator.tasks import TASKS

_REGISTRIES = {
    registry.kind: registry for registry in (TASKS, FORMATS, MODELS, POSITIONS, DECODERS, SCORERS, DIAGNOSTICS)
}


def describe_code(parts: Iterable[Part]) -> CodeRecord:
    code: CodeRecord = {}
    for part in parts:
        if not is_built_in(type(part)):
            code.setdefault(part.part_kind, {})[part.part_name] = [list(file) for file in part.part_sources]
    return code


def edited_code(code: CodeRecord) -> list[str]:
    """Return a phrase for each loaded part whose files are not those in `code`. Other parts are passed over."""
    phrases = []
    for kind, parts in code.items():
        for name, recorded in parts.items():
            part = _REGISTRIES[kind].parts.get(name) if kind in _REGISTRIES else None
            if part is None or is_built_in(part):
                continue
            (first, first_hash), *others = part.part_sources
            files = [] if first_hash == recorded[0][1] else [first]  # which may have been renamed
            files += sorted({file for file, _ in set(others) ^ set(map(tuple, recorded[1:]))})
            if files:
                phrases.append(f"the code of the {kind} {name!r} (in {', '.join(files)})")
    return phrases
