"""The `slurm:` section of a study."""

from typing import Annotated

from pydantic import AfterValidator, Field, field_validator

from generator.settings import Count, Natural, Settings

# compgen finds and requeues its jobs through these.
_RESERVED = ("array", "job-name", "output", "error", "signal", "chdir", "requeue", "no-requeue", "wrap")


def _one_line(text: str) -> str:
    if not text.isprintable():
        raise ValueError("must be one line, as it goes into a job script")
    return text


Line = Annotated[str, AfterValidator(_one_line)]


class Slurm(Settings):
    """What each run asks for. None leaves it to the cluster."""

    partition: Line | None = None
    account: Line | None = None
    minutes: Annotated[int, Field(ge=2)] = 60
    cpus: Count = 1
    memory_gb: Annotated[float, Field(gt=0)] | None = None
    gpus: Natural = 0
    parallel: Count = 256
    requeues: Natural = 20
    setup: list[str] = Field(default_factory=list)
    options: dict[Annotated[str, Field(pattern=r"^[a-z][a-z-]*$")], bool | int | Line] = Field(default_factory=dict)

    @field_validator("options")
    @classmethod
    def _check_options(cls, options: dict[str, bool | int | str]) -> dict[str, bool | int | str]:
        if reserved := [name for name in options if name in _RESERVED]:
            raise ValueError(f"compgen sets --{reserved[0]} itself; remove it")
        return options
