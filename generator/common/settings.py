"""The base of every typed setting: frozen, and strict about keys."""

from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import PydanticCustomError

from generator.common import limits
from generator.common.errors import KeyPath, SettingError, excerpt, suggest

Count = Annotated[int, Field(ge=1, le=limits.COUNT)]
CountOrZero = Annotated[int, Field(ge=0, le=limits.COUNT)]
Rows = Annotated[int, Field(ge=1, le=limits.ROWS)]
Width = Annotated[int, Field(ge=1, le=limits.WIDTH)]
Length = Annotated[int, Field(ge=1, le=limits.SEQUENCE_TOKENS)]
Natural = Annotated[int, Field(ge=0)]  # for what is no size, such as a seed
FOR_IDENTITY = "identity"  # the serialization context in which files are replaced by their hashes


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, protected_namespaces=())

    @classmethod
    def from_values(cls, values: Any, path: KeyPath = ()) -> Self:
        """Validate `values`, which stand at `path` in a study, or raise one SettingError."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise _first_fault(error, path) from None

    @classmethod
    def description_of(cls, key: str) -> str | None:
        """Return a setting's description. A subclass that only changes the default keeps its parent's."""
        fields = [getattr(parent, "model_fields", {}).get(key) for parent in cls.__mro__]
        return next((field.description for field in fields if field and field.description), None)

    def changed(self) -> dict[str, Any]:
        """Return the settings that differ from their defaults."""
        return self.model_dump(mode="json", exclude_defaults=True)

    def unused_settings(self) -> dict[str, str]:
        """Return the settings that the other settings leave without effect, each with the reason.

        An example is {"init_std": "init is xavier"}. A study that sets or sweeps one of them gets a warning.
        """
        return {}

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        fields = cls.model_fields
        for key, value in values.items():
            if key not in fields:
                hint = suggest(str(key), fields)
                if str(key).isdigit():
                    hint = "Write numbers without a comma, as 8000 or 0.5."
                raise _key_fault(key, f"unknown key. {hint}")
            items = value if isinstance(value, list) else [value]
            # pydantic would read `true` as 1.
            if any(isinstance(item, bool) for item in items) and not _takes_booleans(cls, key):
                raise _key_fault(key, "true and false are not allowed here")
        return values


@cache
def _takes_booleans(settings: Any, key: str) -> bool:
    annotation = str(settings.model_fields[key].annotation)
    return "bool" in annotation or "Any" in annotation


def _key_fault(key: object, reason: str) -> PydanticCustomError:
    return PydanticCustomError("key", "{reason}", {"key": str(key), "reason": reason})


def _first_fault(error: ValidationError, path: KeyPath) -> SettingError:
    fault = error.errors()[0]
    where = (*path, *(part for part in fault["loc"] if part != "[key]"))
    context = fault.get("ctx", {})
    if fault["type"] == "key":
        return SettingError((*where, context["key"]), context["reason"])
    if fault["type"] == "value_error":
        return SettingError(where, str(context["error"]))
    if fault["type"] == "missing":
        return SettingError(where, "this setting is required")
    if fault["type"] == "less_than_equal" and context["le"] > 1:
        limit = f"{context['le']:,}"
        return SettingError(where, f"{excerpt(str(fault['input']))} passes the limit of {limit}; lower it")
    expected = "should be a mapping of keys to values" if fault["type"] == "model_type" else fault["msg"]
    given = "empty" if fault["input"] is None else excerpt(str(fault["input"]))
    return SettingError(where, f"{expected.removeprefix('Input ')}, but is {given}")
