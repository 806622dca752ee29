"""A trained run, opened to answer new problems."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from importlib import import_module
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import torch
from torch import Tensor

from compgen.config.plugins import load_plugins
from compgen.data.vocabulary import TrainedOn, Vocabulary
from compgen.evaluation.predictor import BATCH_SIZE, Predictor, initial_model_of
from compgen.migrate import upgrade_weights
from compgen.sources.layouts import refuse_predictions
from compgen.store.record import RunRecord, RunSpec
from compgen.store.run_folder import CHECKPOINT_READERS, RECORD, WEIGHTS
from compgen.study.stored_runs import DecoderChoice, code_warnings, find_run, splits_of, trained_rows, with_decoder
from compgen.training.checkpoint import load_tensors
from compgen.training.devices import choose_device, controlled_torch
from generator.common.errors import DataWarning, InputError, SettingError, suggest
from generator.overlap import SeenRows
from generator.problem import Problem
from generator.readers import FRAME, files_behind, read_frame, read_problems
from generator.readers.columns import Columns, PreferredColumns
from generator.solve import is_solvable, solve
from generator.splits import SplitSet
from generator.tasks import TASKS, Task
from generator.tasks.adoption import adopted, respelling_notes
from generator.tokens import with_single_spaces

if TYPE_CHECKING:
    import pandas as pd

DataSource: TypeAlias = "str | PathLike[str] | pd.DataFrame"  # a file, the name of a study's split, or a table


class TrainedRun:
    """`record` is run.json, and `model` the torch module."""

    def __init__(self, stored: RunRecord, weights: dict[str, Tensor] | None, device: torch.device, path: Path) -> None:
        self.path = path
        self.stored = stored
        self._run = RunSpec.from_record(stored, path)
        self._device = device
        for warning in code_warnings(self._run, stored, path):
            warnings.warn(warning, DataWarning, stacklevel=4)
        with controlled_torch(device):
            self.model = initial_model_of(self._run, device).eval()
        if weights is not None:
            self.model.load_state_dict(upgrade_weights(weights, self.model.state_dict()))

    @property
    def record(self) -> dict[str, Any]:
        """The content of run.json."""
        return self.stored.model_dump(mode="json")

    @property
    def vocabulary(self) -> Vocabulary:
        """The model's tokens and their ids."""
        trained_on = TrainedOn(self._run.recipe.format, self._run.longest_target, self.stored.constant_answer)
        return replace(self._run.vocabulary, trained_on=trained_on)

    def __repr__(self) -> str:
        return f"<{self._run.recipe.model.part_name} run at {self.path}>"

    def predict(self, inputs: str | Iterable[str], batch_size: int = BATCH_SIZE) -> list[str | None]:
        """The model's answer to each input; None where none can be read from its output."""
        return [row["prediction"] for row in self.explain(inputs, batch_size)]

    def explain(self, inputs: str | Iterable[str], batch_size: int = BATCH_SIZE) -> list[dict[str, Any]]:
        """For each input, its `prediction` and the whole `output`: a scratchpad, or rewriting's trace.

        A model that holds intermediate results without writing them also gives those, as `steps`.
        """
        rows = self._score(self.typed(inputs), "the problems", batch_size, judged=False)
        explained = [{key: row[key] for key in ("input", "prediction", "output")} for row in rows]
        for row in explained:
            if steps := self.model.describe_steps(row["input"]):
                row["steps"] = steps
        return explained

    def evaluate(
        self, file: DataSource, batch_size: int = BATCH_SIZE, columns: Mapping[str, Any] | None = None
    ) -> "pd.DataFrame":
        """Score the model, and return a row for each problem, as in predictions.jsonl.

        A row whose input has a token that the model does not know is counted wrong, with a warning.
        A row that the model was trained on, as it is or with its sides swapped, has "NAME (in train)" as its `split`,
        unless the study has `count_trained_rows`.

        Args:
            file: a data file, a DataFrame, or the name of a split of the run's study. A file of that name comes first.
            batch_size: changes speed and memory, never the answers.
            columns: the columns of the input and the output; by default the study's, where the data has those.
        """
        import pandas as pd

        if isinstance(file, str | PathLike) and Path(file).is_file() and not (columns or {}).get("output"):
            refuse_predictions(Path(file))
        problems = self.read(file, columns)
        name = FRAME if isinstance(file, pd.DataFrame) else str(file)
        rows = self._score(problems, name, batch_size, judged=True)
        if any("fault" in row for row in rows):
            rows = [{"fault": None, **row} for row in rows]  # pandas would fill the gaps with NaN
        names = self._split_names(file, name, problems)
        rows = [{"split": split, **row} for split, row in zip(names, rows, strict=True)]
        return pd.DataFrame(rows, dtype=object).astype({"correct": bool})

    # The next three serve the commands, and are not public.
    def typed(self, inputs: str | Iterable[str]) -> list[Problem]:
        texts = [inputs] if isinstance(inputs, str) else list(inputs)
        if others := [text for text in texts if not isinstance(text, str)]:
            raise InputError(f"inputs must be text, not {others[0]!r}")
        return self._adopted([solve(text) if is_solvable(text) else Problem(text.strip(), "") for text in texts])

    def read(self, file: DataSource, columns: Mapping[str, Any] | None = None) -> list[Problem]:
        import pandas as pd

        if not isinstance(file, str | PathLike | pd.DataFrame):
            raise InputError(f"give a data file, a DataFrame or a split's name, not a {type(file).__name__}")
        if splits := self._splits_if_named(file):
            return list(splits.problems(str(file)))
        chosen = Columns.from_values(columns or {}, ("columns",))
        trained_on = PreferredColumns.from_values(self.stored.columns)
        wanted = chosen if chosen.are_required else trained_on
        plain = TASKS.parts.get(self.stored.task, Task).reads_plain_spelling
        if isinstance(file, pd.DataFrame):
            name = FRAME
            file_read = read_frame(file, wanted, plain, self.stored.arithmetic)
        else:
            name = fspath(file)
            file_read = read_problems(name, wanted, plain, self.stored.arithmetic)
        problems = self._adopted(file_read.problems)
        for note in (*file_read.notes, *respelling_notes(file_read.problems, problems)):
            warnings.warn(f"{name}: {note}", DataWarning, stacklevel=3)
        return [with_single_spaces(each, self._run.vocabulary.unit) for each in problems]

    def _splits_if_named(self, file: DataSource) -> SplitSet | None:
        """Return the study's data if `file` is the name of one of its splits."""
        splits = splits_of(self.path) if isinstance(file, str) and not Path(file).is_file() else None
        if splits is None or file in splits.hashes:
            return splits
        name = str(file)
        if name.isidentifier() and not any(path.exists() for path in files_behind(Path(name))):
            raise InputError(f"{name} is neither a file nor a split of the study. {suggest(name, splits.hashes)}")
        return None

    def _split_names(self, file: DataSource, name: str, problems: list[Problem]) -> list[str]:
        """Return the name that each of a file's rows is scored under."""
        if self._splits_if_named(file):
            return [name] * len(problems)
        if self._trained_rows is None:
            reason = "the run's training data is not at hand, so rows that it was trained on cannot be scored apart"
            warnings.warn(f"{name}: {reason}", DataWarning, stacklevel=3)
            return [name] * len(problems)
        apart = f"{name} (in train)"
        names = [apart if problem in self._trained_rows else name for problem in problems]
        if count := names.count(apart):
            message = (
                f"{name}: {count:,} of its {len(names):,} rows were trained on, as they are or with their sides "
                f"swapped, and are scored apart as {apart!r}"
            )
            warnings.warn(message, DataWarning, stacklevel=3)
        return names

    @cached_property
    def _trained_rows(self) -> SeenRows | None:
        return trained_rows(self.path, self._run, self.stored)

    def predictor_for(
        self, problems: Sequence[Problem], place: str, batch_size: int = BATCH_SIZE, judged: bool = True
    ) -> Predictor:
        """Refuses problems that the model cannot read."""
        predictor = self._predictor(batch_size)
        predictor.require_readable(problems, place, judged)
        return predictor

    def _predictor(self, batch_size: int) -> Predictor:
        return Predictor(self._run, self.model, batch_size, constant=self.stored.constant_answer)

    def _adopted(self, problems: list[Problem]) -> list[Problem]:
        stored = self.stored
        return adopted(problems, stored.task, stored.spelling if stored.arithmetic else None, stored.modulus)

    def _score(self, problems: Sequence[Problem], place: str, batch_size: int, judged: bool) -> list[dict[str, Any]]:
        with controlled_torch(self._device):
            return self._predictor(batch_size).score_unchecked(problems, place, judged)


def load_run(
    run: str | Path,
    *,
    device: str = "auto",
    weights: str | None = None,
    plugins: Iterable[str] = (),
    model: str | None = None,
    seed: int | None = None,
    decoder: DecoderChoice = None,
) -> TrainedRun:
    """Open a trained run. No code stored with it is executed.

    Args:
        run: a run's folder, a study's output folder, or a published `best_model.pt`.
        device: auto, cpu, cuda or mps.
        weights: "best" or "last"; by default, those that the run was scored with.
        plugins: the files that define the run's own parts, if it has any.
        model: in a study's folder, the name of the run's model.
        seed: in a study's folder, the run's seed.
        decoder: a decoder to use in place of the run's own, such as "beam" or {"name": "beam", "width": 10}.
            The run's text and examples before each prompt are kept, unless this gives others.

    Returns:
        The run, ready to `predict` and `evaluate`. If its plugins have been edited since, there is a warning.
    """
    trained = _open(Path(run), device, weights, plugins, model, seed)
    if decoder is not None:
        trained._run = with_decoder(trained._run, decoder, trained.path)
    return trained


def _open(
    path: Path, device: str, weights: str | None, plugins: Iterable[str], model: str | None, seed: int | None
) -> TrainedRun:
    chosen = choose_device(device)
    load_plugins(plugins)
    import_module("compgen.built_ins")
    if path.is_file() and path.suffix in CHECKPOINT_READERS:
        return TrainedRun(*CHECKPOINT_READERS[path.suffix](path), chosen, path)
    folder = find_run(path, model, seed)
    record = folder.read()
    if record.external:
        raise InputError(
            f"{folder.path} is a model that was not trained here, so it has no weights to open. "
            "To ask it more, add data.extra_splits to its study"
        )
    if not record.is_trained:
        raise InputError(f"{folder.path} has not finished training (it is {record.status}); run its study again")
    if weights not in (None, *WEIGHTS):
        raise InputError(f"unknown weights {weights!r}. {suggest(str(weights), WEIGHTS)}")
    try:
        file = folder.weights_file(record, weights)
        if file and folder.damaged_files(record, (file.name,)):
            raise InputError(f"{file} is missing or damaged; restore it, or run its study again")
        return TrainedRun(record, load_tensors(file)[0] if file else None, chosen, folder.path)
    except SettingError as error:
        hint = "A part from a plugin is never loaded unasked: name its file with --plugin, or `plugins=` in Python."
        raise InputError(
            f"{folder.path / RECORD}: {error} {hint if 'unknown' in error.reason else ''}".strip()
        ) from None
    except (KeyError, TypeError, AttributeError, RuntimeError) as error:
        reason = " ".join(str(error).split())[:200]
        raise InputError(f"{folder.path / RECORD} does not describe these weights ({reason}); restore it") from None
