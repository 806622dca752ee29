"""Print a benchmark's measurements, and save them in the form that docs/results keeps."""

from pathlib import Path
from typing import Any

FOLDER = Path(__file__).resolve().parents[1] / "results" / "benchmarks"


def report(benchmark: str, rows: list[dict[str, Any]]) -> None:
    """Print one line for each row, and write the rows to results/benchmarks/speed.<benchmark>.csv."""
    # A child process's peak memory starts at its parent's, so pandas is loaded only once the measuring is over.
    import pandas as pd

    from compgen.training.devices import processor_name

    table = pd.DataFrame(rows).round(4)
    print(table.to_string(index=False, float_format="{:.4g}".format))
    FOLDER.mkdir(parents=True, exist_ok=True)
    table.assign(processor=processor_name()).to_csv(FOLDER / f"speed.{benchmark}.csv", index=False, lineterminator="\n")
