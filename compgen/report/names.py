"""The names and the order under which models, splits and facts are shown. CSV files keep the study's own names."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from compgen.config.schema import Style
from compgen.metrics.slices import SLICE_TITLES
from compgen.recipe import UNKNOWN_SUPERVISION
from compgen.store.study_folder import IndexedRun
from generator.common.errors import suggest

_SWEPT_TITLES = {"rows": "training rows", "count": "rows", "lr": "learning rate"}
# The columns of tables and figures that hold a model's name.
_MODEL_COLUMNS = ("model", "minus", "against", "control")
_SPELLINGS = {
    **{word.lower(): word for word in ("LSTM", "GRU", "RNN", "GPT", "NDR", "T5", "API", "OOD", "IID", "MCD", "BBH")},
    **{word.lower(): word for word in ("RoPE", "ALiBi", "NoPE", "AdamW", "nanoGPT", "microGPT", "ListOps")},
    "gpt2": "GPT-2",
    "distilgpt2": "DistilGPT-2",
}
_SPLIT_PATTERNS = {
    r"val": "Validation",
    r"(?:ood_)?ops_?1": "1 operator",
    r"(?:ood_)?ops_?(\d+)": r"\1 operators",
    r"(?:ood_)?digits_?1": "1 digit",
    r"(?:ood_)?digits_?(\d+)": r"\1 digits",
    r"(?:ood_)?depth_?(\d+)": r"Depth \1",
}


class Names:
    """Looks up display names by the column that a value stands in, such as `model` or `split`.

    Args:
        style: the study's `style:` key.
        runs: its runs. A model at one point of a sweep is named after the model.
        splits: its splits.
        knows_facts: whether the facts come from a built-in task. A user's column called `digits` may mean anything.
    """

    def __init__(
        self, style: Style, runs: Sequence[IndexedRun] = (), splits: Iterable[str] = (), knows_facts: bool = True
    ) -> None:
        self._style = style
        self._slice_titles = SLICE_TITLES if knows_facts else {}
        self._model_of = {run.arm: run.model for run in runs}
        self._models = _distinct({run.model: style.models.get(run.model) or _respelled(run.model) for run in runs})
        self._splits = _distinct({split: style.splits.get(split) or _split_name(split) for split in splits})

    @property
    def arms(self) -> list[str]:
        """Every model at every point of the sweep, in the order shown."""
        return self.ordered("model", self._model_of)

    def show(self, column: str | None, value: str) -> str:
        """Return the display name of a value of `column`. Only models and splits have one."""
        if column == "split":
            return self._splits.get(value) or self._style.splits.get(value) or _split_name(value)
        if column not in _MODEL_COLUMNS:
            return value
        model = self._model_of.get(value, value)
        return self._models.get(model, model) + value.removeprefix(model)

    def model(self, name: str) -> str:
        """Return the display name of a model."""
        return self.show("model", name)

    def split(self, name: str) -> str:
        """Return the display name of a split."""
        return self.show("split", name)

    def splits(self, names: Iterable[str]) -> str:
        """Return splits as a phrase, such as "Test and 4 operators"."""
        return listed(map(self.split, self.ordered("split", names)))

    def fact(self, key: str) -> str:
        """Return what a fact or a swept key is called within a sentence."""
        last = key.rpartition(".")[2]
        default = _SWEPT_TITLES.get(last, last) if "." in key else self._slice_titles.get(key, key)
        return self._style.labels.get(key) or default.replace("_", " ")

    def title(self, key: str) -> str:
        """Return the title of an axis or a column that shows a fact or a swept key."""
        return self._style.labels.get(key) or capitalised(self.fact(key))

    def rank(self, column: str | None, value: str) -> int:
        """Return a value's place in the study's chosen order. Those that it does not list share the last place."""
        order = []
        if column == "split":
            order = self._style.split_order
        elif column in _MODEL_COLUMNS:
            order = self._style.model_order
            value = self._model_of.get(value, value)
        return order.index(value) if value in order else len(order)

    def ordered(self, column: str | None, values: Iterable[str]) -> list[str]:
        """Return the distinct values of a column in the order shown."""
        return sorted(dict.fromkeys(values), key=lambda value: self.rank(column, value))

    def unmatched(self) -> list[str]:
        """Return a sentence for each name in `style:` that is no model or split of the study."""
        known = {
            "models": self._models,
            "model_order": self._models,
            "splits": self._splits,
            "split_order": self._splits,
        }
        return [
            f"style.{key} has {name!r}, which this study does not. {suggest(name, names)}"
            for key, names in known.items()
            for name in getattr(self._style, key)
            if name not in names
        ]


def capitalised(text: str) -> str:
    """Return the text with a capital first letter, and the rest as it is."""
    return text[:1].upper() + text[1:]


def listed(items: Iterable[str]) -> str:
    """Return the distinct items as a phrase, such as "a, b and c"."""
    *first, last = list(dict.fromkeys(items)) or [""]
    return f"{', '.join(first)} and {last}" if first else last


def grouped(told: Mapping[str, str]) -> dict[str, str]:
    """Turn a text for each model into a phrase that lists, for each text, the models of which it is true."""
    groups = defaultdict(list)
    for model, text in told.items():
        groups[text].append(model)
    return {text: listed(models) for text, models in groups.items()}


def describe_supervision(given_to: Mapping[str, str]) -> list[str]:
    """Return a sentence for each kind of extra supervision. `given_to` has each model's, which may be empty."""
    sentences = []
    for given, models in grouped(given_to).items():
        if given == UNKNOWN_SUPERVISION:
            sentences.append(f"{models} may have had extra supervision, as the training is unknown.")
        elif given:
            sentences.append(f"{models} had extra supervision: {given}.")
    return sentences


def _respelled(name: str) -> str:
    """A name with capitals or unusual signs was spelled on purpose, and stays as it is."""
    folder, slash, own = name.rpartition("/")  # a comparison of studies names models FOLDER/MODEL
    if not re.fullmatch(r"[a-z0-9][a-z0-9._-]*", own):
        return name
    words = re.split(r"([-_])", own)
    spelled = [_SPELLINGS.get(words[0], capitalised(words[0])), *(_SPELLINGS.get(word, word) for word in words[1:])]
    return folder + slash + "".join(spelled).replace("_", " ")


def _split_name(split: str) -> str:
    for pattern, name in _SPLIT_PATTERNS.items():
        if match := re.fullmatch(pattern, split):
            return match.expand(name)
    return _respelled(split)


def _distinct(names: dict[str, str]) -> dict[str, str]:
    """Two things with one display name are told apart by their own names."""
    counts = Counter(names.values())
    return {own: f"{shown} ({own})" if counts[shown] > 1 else shown for own, shown in names.items()}
