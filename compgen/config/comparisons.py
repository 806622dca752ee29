"""`comparisons:` and `hidden_models:`, which say what the report shows of a study's models."""

from collections.abc import Collection, Sequence
from typing import Annotated, Any

from pydantic import Field, field_validator

from generator.common.errors import KeyPath, SettingError, suggest
from generator.common.settings import Settings


class PlannedComparison(Settings):
    """An entry of `comparisons:`."""

    model: str = Field(description="the model whose accuracy comes first")
    against: str = Field(description="the model whose accuracy is subtracted from it")
    splits: Annotated[list[str], Field(min_length=1)] | None = Field(
        default=None, description="the splits to compare them on; null is every test split"
    )

    @field_validator("splits", mode="before")
    @classmethod
    def _list_one(cls, splits: Any) -> Any:
        return [splits] if isinstance(splits, str) else splits


def check_model_names(comparisons: Sequence[PlannedComparison], hidden: Sequence[str], models: Collection[str]) -> None:
    """Raise SettingError unless they name the study's models, and leave something to report."""

    def require_model(name: str, where: KeyPath) -> None:
        if name not in models:
            raise SettingError(where, f"there is no model {name!r}. {suggest(name, models)}")

    for index, name in enumerate(hidden):
        require_model(name, ("hidden_models", index))
    if hidden and set(models) <= set(hidden):
        raise SettingError(("hidden_models",), "every model is hidden; leave at least one to report")
    met = set()
    for index, comparison in enumerate(comparisons):
        pair = {"model": comparison.model, "against": comparison.against}
        for key, name in pair.items():
            require_model(name, ("comparisons", index, key))
            if name in hidden:
                raise SettingError(("comparisons", index, key), f"{name!r} is in hidden_models; take it out of either")
        if comparison.model == comparison.against:
            raise SettingError(("comparisons", index), "a model is compared with itself; name another")
        if frozenset(pair.values()) in met:
            raise SettingError(("comparisons", index), "these two are compared already; list all their splits there")
        met.add(frozenset(pair.values()))
