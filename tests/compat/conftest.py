import tarfile
from pathlib import Path

import pytest

V1 = Path(__file__).parent / "v1"


@pytest.fixture(scope="session")
def stored(tmp_path_factory):
    """What format version 1 wrote: `finished/` and `stopped/` studies, and its `studies/` files. Tests only read it."""
    folder = tmp_path_factory.mktemp("v1")
    with tarfile.open(V1 / "runs.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder
