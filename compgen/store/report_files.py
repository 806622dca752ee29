"""Write the files of a report or an analysis, so that nothing which a user edited or computed is lost."""

import hashlib
import shutil
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from compgen.migrate import upgrade_written_files
from compgen.store.study_folder import FIGURES, TABLES, WRITTEN
from generator.common.checksums import sha256_of
from generator.common.errors import InputError
from generator.common.storage import read_record, write_file, write_record


class ReportFiles:
    """Writes files, and first archives any that it would replace, unless that is as the last report wrote it.

    Args:
        root: the folder to write in.
        new_archive: makes the folder for the copies. It is called at most once.
    """

    def __init__(self, root: Path, new_archive: Callable[[], Path]) -> None:
        self.root = root
        self.edited: list[str] = []  # the files that were copied before being replaced
        self._new_archive = new_archive
        self._written: dict[str, str] = {}
        self._earlier: dict[str, str | None] = {}  # the hash of each file that the last report wrote
        with suppress(InputError):
            self._earlier = upgrade_written_files(read_record(root / WRITTEN, "files"))

    @cached_property
    def archive(self) -> Path:
        return self._new_archive()

    def write(self, name: str, content: str | bytes) -> None:
        """Write the file whose path from the root is `name`."""
        content = content.encode() if isinstance(content, str) else content
        self._written[name] = hashlib.sha256(content).hexdigest()
        path = self.root / name
        if path.is_file() and sha256_of(path) not in (self._written[name], self._earlier.get(name)):
            self._keep(name)
            self.edited.append(name)
        write_file(path, content)

    def finish(self) -> None:
        """Record what was written, and archive the last report's other files, so that none passes for current."""
        present = {f"{kind}/{path.name}" for kind in (TABLES, FIGURES) for path in (self.root / kind).glob("*")}
        for name in sorted((present & self._earlier.keys()) - self._written.keys()):
            self._keep(name)
            (self.root / name).unlink()
        write_record(self.root / WRITTEN, {"files": self._written})

    def _keep(self, name: str) -> None:
        (self.archive / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(self.root / name, self.archive / name)
