import os
import shutil
from pathlib import Path

import pytest
from helpers import without_figures
from hypothesis import settings
from stored import unpack

import compgen

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=150, database=None)
settings.load_profile("seeded")
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(autouse=True)
def _work_in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def _start_workers_only_in_slow_tests(request):
    """The `smoke` fixture, which is made before this one, also has real workers."""
    if not (request.node.get_closest_marker("slow") or request.node.get_closest_marker("gpu")):
        request.getfixturevalue("in_process")


@pytest.fixture(autouse=True)
def _forget_plugins():
    """A part that one test registers must not be there for the next."""
    registries = [getattr(compgen, name) for name in compgen.__all__ if name.isupper()]
    before = [dict(registry.parts) for registry in registries]
    yield
    for registry, parts in zip(registries, before, strict=True):
        registry.parts.clear()
        registry.parts.update(parts)


@pytest.fixture(scope="session")
def reference():
    if not os.environ.get("COMPGEN_REFERENCE"):
        pytest.skip("it reads other people's data, which is not shipped; set COMPGEN_REFERENCE to its folder")
    return Path(os.environ["COMPGEN_REFERENCE"])


@pytest.fixture(scope="session")
def published(tmp_path_factory):
    return compgen.generate("published", tmp_path_factory.mktemp("published"))


@pytest.fixture(scope="session")
def smoke(tmp_path_factory):
    """The smoke study, finished. Tests only read it."""
    return compgen.run_study("smoke", tmp_path_factory.mktemp("smoke") / "out", device="cpu", quiet=True)


@pytest.fixture
def smoke_copy(smoke, tmp_path):
    return Path(shutil.copytree(smoke.folder, tmp_path / "copy"))


@pytest.fixture
def blank_figures(monkeypatch):
    """Drawing takes longer than training a tiny study, so tests that look at no figure skip it."""
    monkeypatch.setattr("compgen.report.plots.style.Chart.render", lambda chart, kind: b"")


@pytest.fixture
def no_figures():
    """Faster still than `blank_figures`: the report has no figures at all, and so no CSV files of them."""
    with without_figures():
        yield


@pytest.fixture
def in_process(monkeypatch):
    """Starting workers takes longer than a tiny run."""
    monkeypatch.setenv("COMPGEN_EXECUTOR", "inline")


@pytest.fixture(scope="session")
def tiny_pretrained(tmp_path_factory):
    """Saves an untrained Hugging Face model whose tokens are bytes, and gives its folder."""
    transformers = pytest.importorskip("transformers")
    tokenizers = pytest.importorskip("tokenizers")

    def save(family, folder=None):
        folder = folder or tmp_path_factory.mktemp(family)
        tokens = [*sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet()), "<|endoftext|>"]
        numbered = {token: number for number, token in enumerate(tokens)}
        transformers.GPT2Tokenizer(vocab=numbered, merges=[]).save_pretrained(folder)
        sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
        config = transformers.AutoConfig.for_model(family, vocab_size=257, bos_token_id=256, eos_token_id=256, **sizes)
        transformers.set_seed(0)
        transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
        return folder

    return save


@pytest.fixture(scope="session")
def stored(tmp_path_factory):
    """What format version 1 wrote; see `unpack`. Tests only read it."""
    return unpack(tmp_path_factory.mktemp("v1"))
