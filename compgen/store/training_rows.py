"""What a run is shown: its training rows and text, and what stands before each of its prompts."""

from collections.abc import Iterator
from itertools import accumulate, islice, pairwise
from random import Random

from compgen.data.vocabulary import Vocabulary
from compgen.recipe import Recipe
from compgen.train_config import TrainConfig
from generator.common.errors import InputError, suggest
from generator.common.seeding import derive_seed, randbelow
from generator.formats import FORMATS, Format
from generator.problem import TRAIN, Problem, fact_values
from generator.splits import SplitSet

_TRAINED_SHARE = 0.9  # of the text; prompts are cut from the rest


def require_training_split(splits: SplitSet, name: str) -> None:
    if name not in splits.for_training:
        hint = suggest(name, splits.for_training)
        raise InputError(f"{name!r} is not a split for training, which is named train or train_NAME. {hint}")


def training_rows(splits: SplitSet, train: TrainConfig) -> Iterator[Problem]:
    """Those of the run's own `split`."""
    require_training_split(splits, train.split)
    if splits.draws(train.split) > 1:
        raise InputError(f"{train.split!r} holds a draw for each seed; name it in train.packs or train.adds")
    if train.rows and train.rows > (rows := splits.rows(train.split)):
        raise InputError(f"train.rows is {train.rows:,}, but the split {train.split!r} has only {rows:,}")
    if train.subset == "first" or not (train.rows or train.also):
        return islice(splits.problems(train.split), train.rows)
    problems = list(splits.problems(train.split))
    order = _stratified_order(splits.bucket_sizes(train.split))
    return (problems[row] for row in order[: train.rows])


def _stratified_order(sizes: list[int]) -> list[int]:
    """An order of the rows in which any first part is a random sample of each bucket, in proportion to its size.

    It is the same for every seed, and a smaller sample is part of a larger one.
    """
    rng = Random(derive_seed(0, "stratified rows"))
    places: dict[int, float] = {}
    for start, end in pairwise([0, *accumulate(sizes)]):
        shuffled = sorted(range(start, end), key=lambda _: rng.getrandbits(64))
        places |= {row: (rank + 0.5) / len(shuffled) for rank, row in enumerate(shuffled)}
    return sorted(places, key=places.__getitem__)


def training_parts(splits: SplitSet, train: TrainConfig, seed: int) -> dict[str, list[Problem]]:
    """By the name that they are scored under: the run's own rows, and its seed's draw of each further split."""
    further = {name: list(splits.problems(name, seed % splits.draws(name))) for name in train.further_splits}
    return {TRAIN: list(training_rows(splits, train)), **further}


def all_training_rows(splits: SplitSet, train: TrainConfig, seed: int) -> list[Problem]:
    rows = [row for part in training_parts(splits, train, seed).values() for row in part]
    rng = Random(derive_seed(seed, "repeats"))
    return rows + [rows[randbelow(rng, len(rows))] for _ in range(train.repeats)]


def further_forms(rows: list[Problem], train: TrainConfig) -> Iterator[tuple[Format, list[Problem]]]:
    """Each format of `train.also`, with its rows."""
    for name, count in train.also.items():
        if count > len(rows):
            raise InputError(f"train.also asks for {count:,} rows in {name!r}, but there are only {len(rows):,}")
        yield FORMATS.parse(name), rows[:count]


def text_parts(splits: SplitSet) -> tuple[str, str]:
    """The part to train on, and the part that is held out."""
    if "text" not in splits.manifest:
        raise InputError("there is no text to train on or to prompt with; give a file as data.text, in `task: digits`")
    text = splits.text()
    cut = round(_TRAINED_SHARE * len(text))
    return text[:cut], text[cut:]


def passages(splits: SplitSet, held_out: bool = False) -> list[str]:
    """The training text, or the held-out text, cut after each blank line."""
    trained_text, held_out_text = text_parts(splits)
    text = held_out_text if held_out else trained_text
    return [passage + "\n\n" for passage in text.split("\n\n") if passage]


def preamble(recipe: Recipe, vocabulary: Vocabulary, splits: SplitSet | None, seed: int) -> str:
    """The same for every prompt of a run, and another draw for each seed. Only shots and text need `splits`."""
    decoder = recipe.decoder
    rng = Random(derive_seed(seed, "preamble"))
    text = decoder.preamble
    if splits and decoder.text_characters:
        if (spare := len(held_out := text_parts(splits)[1]) - decoder.text_characters) < 0:
            raise InputError(f"decoder.text_characters is more than the {len(held_out):,} held out from training")
        text += held_out[randbelow(rng, spare + 1) :][: decoder.text_characters] + "\n"
    if splits and decoder.shots:
        rows = [
            row
            for row in training_rows(splits, recipe.train)
            if decoder.shots_of is None or decoder.shots_of in fact_values(row.facts.get("operator"))
        ]
        for _ in range(decoder.shots):
            shown = answered = _take(rows, rng)
            while decoder.wrong_shots and answered.answer == shown.answer:
                answered = _take(rows, rng)
            text += vocabulary.solved(recipe.format.prompt(shown), recipe.format.target(answered))
    return text + (vocabulary.prompter.before_problem if vocabulary.prompter else "")


def _take(rows: list[Problem], rng: Random) -> Problem:
    if not rows:
        raise InputError("too few training rows fit the decoder's `shots`, `shots_of` and `wrong_shots`")
    return rows.pop(randbelow(rng, len(rows)))
