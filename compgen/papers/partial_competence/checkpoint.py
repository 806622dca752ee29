"""Read a checkpoint in the published `best_model.pt` layout, loading tensors only."""

import pickle
import re
import warnings
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from compgen.data.vocabulary import Vocabulary
from compgen.models.architecture import Architecture
from compgen.models.positions import sinusoids
from compgen.models.recurrent_config import LSTMConfig
from compgen.models.transformer_config import TransformerConfig
from compgen.recipe import Recipe
from compgen.store.record import RunRecord, RunSpec
from compgen.store.run_folder import WEIGHTS, RunFolder
from compgen.training.checkpoint import save_tensors
from generator.arithmetic import ALPHABET
from generator.common.errors import InputError
from generator.common.storage import sha256_of
from generator.common.textfile import require_file

Weights = dict[str, Tensor]
_TARGET_WIDTH = 12
# What the file does not say of the authors' models.
_THEIR_LSTM = {"layers": 1, "dropout": 0.2, "source_width": 64, "attention": False}
_THEIR_TRANSFORMER = {"heads": 8, "dropout": 0.1, "norm": "post", "embedding_scale": None}
_LSTM_NAMES = (
    (r"^encoder\.embedding", "source_embedding"),
    (r"^decoder\.embedding", "target_embedding"),
    (r"\.lstm\.", "."),
    (r"^decoder\.fc", "output"),
)
_TRANSFORMER_NAMES = (
    (r"^(encoder|decoder)_embedding", r"\1.embedding"),
    (r"^pos_(encoder|decoder)", r"\1.positions"),
    (r"^fc_out", "output"),
    (r"^transformer\.", ""),
    ("self_attn", "self_attention"),
    ("multihead_attn", "cross_attention"),
    ("out_proj", "output"),
    ("linear1", "feedforward_in"),
    ("linear2", "feedforward_out"),
    ("norm1", "self_attention_residual.norm"),
    (r"^(decoder.*)norm2", r"\1cross_attention_residual.norm"),
    ("norm[23]", "feedforward_residual.norm"),
)


def import_checkpoint(checkpoint: str | Path, out: str | Path) -> Path:
    """Write a published checkpoint as a run folder that `eval` and `predict` accept.

    Args:
        checkpoint: a `best_model.pt` in the published layout.
        out: the folder to write.

    Returns:
        That folder.
    """
    folder = RunFolder(Path(out))
    if folder.path.exists() and (folder.path.is_file() or any(folder.path.iterdir())):
        raise InputError(f"{out} exists and is not an empty folder; choose another --out")
    record, weights = read_published_checkpoint(Path(checkpoint))
    save_tensors(folder.path / WEIGHTS["best"], weights)
    folder.write(record.updated(files=folder.hashes(WEIGHTS["best"])))
    return folder.path


def read_published_checkpoint(path: Path) -> tuple[RunRecord, Weights]:
    """A run's record, and the weights under our names."""
    content = _load_tensors_only(path)
    vocabulary = Vocabulary("characters", tuple(ALPHABET))
    try:
        theirs = content["model_state_dict"]
        is_lstm = "encoder.lstm.weight_hh_l0" in theirs
        architecture, weights = _lstm(theirs) if is_lstm else _transformer(theirs, content.get("positional_encoding"))
        with torch.device("meta"):
            expected = architecture.build(len(vocabulary)).state_dict()
        for name in sorted({*expected, *weights}):
            if name not in expected or name not in weights or expected[name].shape != weights[name].shape:
                raise ValueError(f"{name} is missing, unexpected or of another shape")
        seed = int(content.get("seed", 0))
    except (KeyError, ValueError, TypeError, AttributeError, IndexError, RuntimeError, InputError) as error:
        reason = f"it has no {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path} does not have the published best_model.pt layout: {reason}") from None
    parts = {"model": architecture.resolved(), "format": "plain", "decoder": "greedy", "scorer": "exact", "train": {}}
    record = RunSpec(architecture.part_name, seed, Recipe.parse(parts), vocabulary, _TARGET_WIDTH, {}).record()
    record.config["train"] = {}  # the file does not say how it was trained
    facts = {
        key: value for key, value in content.items() if isinstance(key, str) and isinstance(value, str | int | float)
    }
    imported = {"file": path.name, "sha256": sha256_of(path), **facts}
    parameters = sum(weight.numel() for weight in weights.values())
    return record.updated(status="finished", parameters=parameters, spelling="bracketed", imported=imported), weights


def _load_tensors_only(path: Path) -> Any:
    require_file(path)
    try:
        with warnings.catch_warnings(action="ignore"):
            return torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise InputError(
            f"{path} is not a checkpoint of tensors and plain values alone; "
            "loading more could run code, so it is refused"
        ) from None
    except Exception as error:  # a damaged file can fail in any way
        raise InputError(
            f"{path} is damaged or is not a PyTorch checkpoint ({type(error).__name__}); copy it again"
        ) from None


def _lstm(theirs: Weights) -> tuple[Architecture, Weights]:
    sizes = {
        "embedding": theirs["encoder.embedding.weight"].shape[1],
        "hidden": theirs["encoder.lstm.weight_hh_l0"].shape[1],
    }
    return LSTMConfig.from_values(_THEIR_LSTM | sizes), _renamed(theirs, _LSTM_NAMES)


def _transformer(theirs: Weights, scheme: str | None) -> tuple[Architecture, Weights]:
    positions = (scheme or "sinusoidal").lower()
    settings: dict[str, Any] = {
        "width": theirs["encoder_embedding.weight"].shape[1],
        "feedforward": theirs["transformer.encoder.layers.0.linear1.weight"].shape[0],
        "layers": sum(bool(re.search(r"\.encoder\..*linear1\.weight", name)) for name in theirs),
        "decoder_layers": sum(bool(re.search(r"\.decoder\..*linear1\.weight", name)) for name in theirs),
        **(
            {"positions": "none", "decoder_positions": "sinusoidal"}
            if positions in ("nope", "none")
            else {"positions": positions}
        ),
    }
    if positions == "learned":
        settings["max_positions"] = len(theirs["pos_encoder.weight"])
    architecture = TransformerConfig.from_values(_THEIR_TRANSFORMER | settings)
    weights = {}
    _check_sinusoids(theirs, architecture)
    for name, weight in _renamed(theirs, _TRANSFORMER_NAMES).items():
        if "in_proj_" in name:
            query, key_value = weight.split([architecture.width, 2 * architecture.width])
            weights[name.replace("in_proj_", "query.")] = query
            weights[name.replace("in_proj_", "key_value.")] = key_value
        elif not name.endswith(".pe"):
            weights[name] = weight
    return architecture, weights


def _check_sinusoids(theirs: Weights, architecture: TransformerConfig) -> None:
    """We compute the sinusoids rather than load them, so the stored tables must be the same."""
    for stack, scheme in zip(
        ("encoder", "decoder"), [scheme.part_name for scheme in architecture.position_schemes()], strict=True
    ):
        table = theirs.get(f"pos_{stack}.pe")
        if (table is not None) != (scheme == "sinusoidal"):
            raise ValueError(f"pos_{stack}.pe does not go with {scheme} positions")
        if table is not None:
            ours = sinusoids(torch.arange(table.shape[1]), table.shape[2])
            if not torch.allclose(table, ours, atol=1e-4):
                raise ValueError(f"pos_{stack}.pe is not the usual table of sinusoids")


def _renamed(theirs: Weights, rules: tuple[tuple[str, str], ...]) -> Weights:
    renamed = {}
    for name, weight in theirs.items():
        for pattern, replacement in rules:
            name = re.sub(pattern, replacement, name)
        renamed[name] = weight
    return renamed
