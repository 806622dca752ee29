"""The settings of a model that is a file of predictions."""

import os
from collections.abc import Mapping
from itertools import count, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

from pydantic import Field, PlainSerializer, SerializationInfo, TypeAdapter, field_validator

from compgen.external.base import ExternalModel, ReplySource
from compgen.models.architecture import MODELS
from generator.common.errors import InputError
from generator.common.paths import FilePath, StudyPath
from generator.common.registry import Part
from generator.common.settings import FOR_IDENTITY, Settings
from generator.splits import SplitSet

if TYPE_CHECKING:
    from compgen.store.run_spec import RunSpec

_LM_EVAL_SUMMARY = "results_*.json"
_FILE_PATH = TypeAdapter(FilePath)


def files_in(path: str) -> list[Path]:
    """Return the file itself, or the files of a folder."""
    if not os.path.isdir(path):
        return [Path(path)]
    visible = (file for file in sorted(Path(path).iterdir()) if file.is_file() and not file.name.startswith("."))
    return [file for file in visible if not file.match(_LM_EVAL_SUMMARY)]


def hashed_files(path: str) -> list[dict[str, str]]:
    """Return the `name` and `sha256` of each of `files_in(path)`."""
    return [_FILE_PATH.dump_python(str(file), context=FOR_IDENTITY) for file in files_in(path)]


def _by_content(path: str, info: SerializationInfo) -> Any:
    return hashed_files(path) if info.context == FOR_IDENTITY else path


FileOrFolder = Annotated[StudyPath, PlainSerializer(_by_content)]


class PredictionColumns(Settings):
    """Each is a name, a position counted from 1 or a dotted path. None finds the column."""

    input: str | int | list[str | int] | None = Field(
        default=None, description="a name, a position from 1 or a dotted path; null looks for the usual names"
    )
    prediction: str | int | None = Field(
        default=None, description="the column of the model's output, given in the same way"
    )

    @field_validator("input", mode="after")
    @classmethod
    def _split_at_commas(cls, chosen: Any) -> Any:
        """The command line gives several as `--input-column body,question`."""
        if isinstance(chosen, list):
            return [part for item in chosen for part in str(item).split(",")] or None
        return chosen


@MODELS.register("predictions")
class PredictionsConfig(ExternalModel):
    """Answers that were made elsewhere: a table, plain lines, lm-eval's samples or a batch's results."""

    fixed_sections: ClassVar[dict[str, Any]] = {**ExternalModel.fixed_sections, "decoder": "greedy"}

    files: list[FileOrFolder] = Field(min_length=1, description="a file for each seed, or a folder of a seed's files")
    columns: PredictionColumns = Field(
        default=PredictionColumns(), description="which columns hold the input and the prediction"
    )
    description: str = Field(default="", description="what made the predictions, for the methods paragraph")
    supervision: list[str] | None = Field(
        default=None, description="the help that the model had beyond the training split; null is unknown"
    )

    @field_validator("files", mode="before")
    @classmethod
    def _one_file_is_a_list(cls, files: Any) -> Any:
        return [files] if isinstance(files, str) else files

    @field_validator("files")
    @classmethod
    def _check_repeats(cls, files: list[str]) -> list[str]:
        if len(set(files)) < len(files):
            raise ValueError("a file is repeated, which would count one run twice")
        return files

    def extra_supervision(self) -> list[str]:
        return ["whatever it was given elsewhere"] if self.supervision is None else self.supervision

    def choose_seeds(self, seeds: list[int], are_its_own: bool, parts: Mapping[str, Part]) -> list[int]:
        """The files take the study's seeds in order, and then the lowest numbers that are free."""
        if are_its_own and len(seeds) != len(self.files):
            raise InputError(f"there are {len(seeds)} seeds and {len(self.files)} files; give a file for each seed")
        free = (seed for seed in count() if seed not in seeds)
        return [*seeds, *islice(free, len(self.files))][: len(self.files)]

    def for_run(self, index: int) -> Self:
        """A file is first looked for here, so that a study can be exported before its predictions exist."""
        path = self.files[index]
        if not os.path.exists(path):
            raise InputError(f"there is no file {path}; a relative path starts at the study file's folder")
        if not files_in(path):
            raise InputError(f"the folder {path} holds no file; give the one that holds the predictions themselves")
        return self.model_copy(update={"files": [path]})

    def open(self, run: "RunSpec", splits: SplitSet, study_folder: Path) -> ReplySource:
        from compgen.external.predictions.source import FileReplies

        return FileReplies(self, run, splits)
