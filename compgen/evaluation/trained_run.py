"""A trained run, opened to answer new problems."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import torch
from torch import Tensor

from compgen.config.plugins import load_plugins
from compgen.evaluation.code_check import code_warnings
from compgen.evaluation.other_decoder import DecoderChoice, with_decoder
from compgen.evaluation.predictor import BATCH_SIZE, Predictor, build_model
from compgen.evaluation.published_checkpoint import read_published_checkpoint
from compgen.evaluation.stored_runs import find_run, splits_of, trained_rows
from compgen.external.predictions.layouts import refuse_predictions
from compgen.metrics.size_facts import with_size_facts
from compgen.metrics.slices import SliceCounts
from compgen.store.checkpoint import named_for
from compgen.store.record import RunRecord
from compgen.store.run_folder import RECORD, WEIGHTS
from compgen.store.run_spec import RunSpec
from compgen.store.weights import stored_weights, weights_file
from compgen.training.devices import choose_device, controlled_torch
from compgen.training.row_check import RowCheck
from compgen.vocabulary import Vocabulary
from generator.common.errors import DataWarning, InputError, SettingError, suggest
from generator.common.registry import is_built_in
from generator.derived_facts import with_derived_facts
from generator.overlap import SeenRows
from generator.problem import Problem
from generator.readers import files_behind, read_problems
from generator.readers.columns import Columns, PreferredColumns
from generator.readers.frames import FRAME, read_frame
from generator.solve import is_solvable, solve
from generator.splits import SplitSet
from generator.tasks import TASKS, Task
from generator.tasks.adoption import adopted, respelling_notes
from generator.tokens import input_unit, with_single_spaces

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
            self.model = build_model(self._run, device).eval()
        if weights is not None:
            self.model.load_state_dict(named_for(self.model, weights))

    @property
    def record(self) -> dict[str, Any]:
        """The content of run.json."""
        return self.stored.model_dump(mode="json")

    @property
    def vocabulary(self) -> Vocabulary:
        """The model's tokens and their ids."""
        return self._run.vocabulary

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
        constant = self.stored.constant_answer
        scorer = self._run.recipe.scorer
        if constant is not None:
            for row, problem in zip(rows, problems, strict=True):
                row["constant_correct"] = bool(scorer.is_correct(constant, problem))
        if any("fault" in row for row in rows):
            rows = [{"fault": None, **row} for row in rows]  # pandas would fill the gaps with NaN
        names = self._split_names(file, name, problems)
        rows = [{"split": split, **row} for split, row in zip(names, rows, strict=True)]
        return pd.DataFrame(rows, dtype=object).astype({"correct": bool})

    # The next four serve the commands, and are not public.
    def count_slices(self, rows: list[dict[str, Any]]) -> SliceCounts:
        return SliceCounts(row | {"facts": with_size_facts(row, self.vocabulary.unit)} for row in rows)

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
        chosen = Columns.parse(columns or {}, ("columns",))
        trained_on = PreferredColumns.parse(self.stored.columns)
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
        predictor = self._checked_predictor(problems, place, batch_size, judged)
        for index, reason in self._unreadable(problems).items():
            raise InputError(f"{place}, row {index + 1}: {reason}")
        return predictor

    def _checked_predictor(self, problems: Sequence[Problem], place: str, batch_size: int, judged: bool) -> Predictor:
        """Refuse problems that the format cannot write, or that are too long for the model."""
        if batch_size < 1:
            raise InputError(f"the batch size must be at least 1, not {batch_size}")
        recipe = self._run.recipe
        row_check = RowCheck(recipe, self._run.vocabulary)
        row_check.add(problems, place, with_targets=judged)
        row_check.require_fit(recipe, self._run.preamble)
        return Predictor(self._run, self.model, batch_size)

    def _unreadable(self, problems: Sequence[Problem]) -> dict[int, str]:
        """Return, by index, why the model cannot read each problem whose prompt has an unknown token."""
        reasons = {}
        for index, problem in enumerate(problems):
            try:
                self._run.vocabulary.encode_prompt(self._run.recipe.format.prompt(problem))
            except InputError as error:
                reasons[index] = str(error)
        return reasons

    def _warn_of_unknown_tokens(self, problems: Sequence[Problem], unreadable: dict[int, str], place: str) -> None:
        vocabulary = self._run.vocabulary
        if vocabulary.is_fixed:
            return
        known = set(vocabulary.tokens)
        unwritable = {}
        for index, problem in enumerate(problems):
            unknown = set(vocabulary.split(self._run.recipe.format.target(problem))) - known
            if unknown and index not in unreadable:
                unwritable[index] = f"this model cannot write {min(unknown)!r}"
        for reasons, claim in (
            (unreadable, "have an unknown token in their input, and are counted wrong"),
            (unwritable, "have an unknown token in their answer, which the model therefore cannot match"),
        ):
            if reasons:
                first = min(reasons)
                count = f"{len(reasons):,} of {len(problems):,} rows"
                message = f"{place}: {count} {claim} (first: row {first + 1}: {reasons[first]})"
                warnings.warn(message, DataWarning, stacklevel=4)

    def _adopted(self, problems: list[Problem]) -> list[Problem]:
        stored = self.stored
        return adopted(problems, stored.task, stored.spelling if stored.arithmetic else None, stored.modulus)

    def _score(self, problems: Sequence[Problem], place: str, batch_size: int, judged: bool) -> list[dict[str, Any]]:
        predictor = self._checked_predictor(problems, place, batch_size, judged)
        recipe = self._run.recipe
        unreadable = self._unreadable(problems)
        # A typed problem has no score to count in, and a file with no readable row was not meant for this model.
        if unreadable and (not judged or len(unreadable) == len(problems)):
            first = min(unreadable)
            raise InputError(f"{place}, row {first + 1}: {unreadable[first]}")
        if judged:
            self._warn_of_unknown_tokens(problems, unreadable, place)
        readable = [problem for index, problem in enumerate(problems) if index not in unreadable]
        # A long scratchpad needs as much room here as in `evaluate`. A user's format may need facts of its own.
        known = problems if judged else [each for each in problems if each.answer and is_built_in(type(recipe.format))]
        with controlled_torch(self._device):
            scored = iter(predictor.score(readable, judged, predictor.token_budget(known)))
        fault = f"unknown {input_unit(self._run.vocabulary.unit)[:-1]}"
        return [
            _unanswered_row(problem, fault) if index in unreadable else next(scored)
            for index, problem in enumerate(problems)
        ]


def _unanswered_row(problem: Problem, fault: str) -> dict[str, Any]:
    row = {"input": problem.input, "target": problem.answer, "prediction": None, "correct": False}
    return {**row, "output": "", "facts": with_derived_facts(problem.input, problem.facts), "fault": fault}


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
    if path.is_file() and path.suffix in (".pt", ".pth"):
        return TrainedRun(*read_published_checkpoint(path), chosen, path)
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
        file = weights_file(folder, record, weights)
        if file and folder.damaged_files(record, (file.name,)):
            raise InputError(f"{file} is missing or damaged; restore it, or run its study again")
        return TrainedRun(record, stored_weights(folder, record, weights), chosen, folder.path)
    except SettingError as error:
        hint = "A part from a plugin is never loaded unasked: name its file with --plugin, or `plugins=` in Python."
        raise InputError(
            f"{folder.path / RECORD}: {error} {hint if 'unknown' in error.reason else ''}".strip()
        ) from None
    except (KeyError, TypeError, AttributeError, RuntimeError) as error:
        reason = " ".join(str(error).split())[:200]
        raise InputError(f"{folder.path / RECORD} does not describe these weights ({reason}); restore it") from None
