"""A training step of `arch: causal` with each mixer, beside transformers' CPU path, and how its memory grows."""

import timeit
from collections.abc import Callable
from typing import Any

import torch
import transformers
from measurements import report
from torch import Tensor, nn

import compgen

SYMBOLS = 32
ROWS = 32
SHARED = {"vocab_size": SYMBOLS, "hidden_size": 64, "num_hidden_layers": 2, "pad_token_id": 0, "eos_token_id": 1}
HEADS = {"linear_num_key_heads": 4, "linear_num_value_heads": 4, "linear_key_head_dim": 16, "linear_value_head_dim": 16}
# Their Mamba-2 has no feedforward layer, so `bamba` stands for it. Its default chunks of 256 are far slower.
THEIRS: dict[str, dict[str, Any]] = {
    "mamba2": {
        "model_type": "bamba",
        "mamba_n_heads": 4,
        "mamba_d_state": 16,
        "mamba_chunk_size": 16,
        "num_key_value_heads": 4,
    },
    "gated-deltanet": {"model_type": "qwen3_5_text", "layer_types": ["linear_attention"] * 2, **HEADS},
}


def ours(mixer: str) -> tuple[nn.Module, Callable[[Tensor], Tensor]]:
    model = compgen.MODELS.parse({"arch": "causal", "mixer": mixer, "layers": 2, "dropout": 0}).build(SYMBOLS)
    return model, lambda tokens: model(tokens[:, :0], tokens)


def theirs(mixer: str) -> tuple[nn.Module, Callable[[Tensor], Tensor]]:
    config = transformers.AutoConfig.for_model(intermediate_size=128, num_attention_heads=4, **SHARED, **THEIRS[mixer])
    model = transformers.AutoModelForCausalLM.from_config(config)
    return model, lambda tokens: model(tokens, use_cache=False).logits


def milliseconds(model: nn.Module, logits_of: Callable[[Tensor], Tensor]) -> float:
    tokens = torch.randint(4, SYMBOLS, (ROWS, 64))
    optimizer = torch.optim.AdamW(model.train().parameters(), fused=True)

    def step() -> None:
        optimizer.zero_grad()
        nn.functional.cross_entropy(logits_of(tokens).flatten(0, 1), tokens.flatten()).backward()
        optimizer.step()

    return 1000 * min(timeit.repeat(step, number=1, repeat=30))


def saved_megabytes(logits_of: Callable[[Tensor], Tensor], length: int) -> float:
    """What a pass keeps for its gradients."""
    sizes = {}

    def keep(tensor: Tensor) -> Tensor:
        sizes[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        logits_of(torch.randint(4, SYMBOLS, (ROWS, length)))
    return sum(sizes.values()) / 1e6


def main() -> None:
    torch.set_num_threads(1)
    rows = []
    for mixer in ("attention", "lstm", "gru", "mamba2", "gated-deltanet"):
        model, logits_of = ours(mixer)
        row: dict[str, Any] = {"case": mixer, "parameters": sum(weight.numel() for weight in model.parameters())}
        row["ours_ms"] = milliseconds(model, logits_of)
        row |= {f"mb_at_{length}": saved_megabytes(logits_of, length) for length in (64, 640)}
        if mixer in THEIRS:
            model, logits_of = theirs(mixer)
            row["their_parameters"] = sum(weight.numel() for weight in model.parameters())
            row["their_ms"] = milliseconds(model, logits_of)
        rows.append(row)
    report("mixers", rows)


if __name__ == "__main__":
    main()
