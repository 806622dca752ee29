"""Write a study as YAML, with a comment on each setting."""

from collections.abc import Iterator
from typing import Any

from compgen.study.yaml_reader import flow_yaml
from generator.errors import KeyPath

_COMMENTS = {
    "name": "results go to results/<name>",
    "description": "the question, shown at the top of the report",
    "plugins": "Python files that register your own parts",
    "task": "expressions, digits, carries, ladder, published or files",
    "study": "study1 or study2",
    "operands": "lowest and highest",
    "mix": 'operator weights, as in {"+": 2, "*": 1}; null is equal shares',
    "max_result": "cap on the size of the answer",
    "max_intermediate": "cap on every value; null is 10000, or max_result if larger",
    "min_divisor": "2 rules out dividing by 1 and -1",
    "modulus": "reduce every step by this; null is ordinary arithmetic",
    "answer_digits": "rows take these sizes in turn, as in [1, 2, 3]; null is any",
    "with_pairs": 'every row has these; "*+" is a sum inside a product',
    "without_pairs": "no row has these",
    "published": "published splits to score too, as in [study1/ood_ops7]",
    "operation": "add, sub, mul, sin or sqrt",
    "either_order": "keep b+a out of training too when a+b is held out",
    "start_from": "another model of this study, whose weights this one begins with",
    "rows": "train on only the first so many; null is all",
    "packs": "further training splits, named train_NAME",
    "adds": "one more of them; the model gets a volume-matched control",
    "repeats": "rows drawn again from the training rows, as that control has",
    "hold": "the share of the fall that stays at lr",
    "watched_rows": "of each held-out split, scored now and then for the report alone",
    "diagnostics": "ladder, subtasks or both, for sums and differences",
    "also": "rows shown in further formats, as in {detailed: 3000}",
    "loss": "on the answer, or on all tokens",
    "windows": "train on windows this wide from one stream; null is an example a row",
    "scored_rows": "of the training split",
    "fresh": "draw new training rows for each epoch",
    "seed": "of the data alone",
    "splits": "train is learned, val picks the checkpoint, the rest are only scored",
    "format": "how a problem is written for the model",
    "decoder": "how the model's answer is got",
    "scorer": "how the answer is judged",
    "models": "any names; a model may carry its own train: and format:",
    "arch": "lstm, transformer, gpt, nanogpt, microgpt, sorl, pretrained, ndr, stack-rnn or rewriter",
    "hidden": "state size; in an LSTM, per encoder direction",
    "source_width": "read this many tokens, padding included; null stops at each row's length",
    "decoder_layers": "null is as many as layers",
    "feedforward": "null is four times width",
    "norm": "post or pre",
    "embedding_scale": "null is the square root of width",
    "positions": "sinusoidal, learned, rope, alibi, t5, fire, randomized or none",
    "decoder_positions": "null is as positions",
    "max_positions": "for learned and randomized positions",
    "position_range": "for randomized positions",
    "window": "self-attention reaches this many tokens (or digit places) each way; null is all",
    "loops": "passes through the same layers",
    "input_injection": "add the input again before each further loop",
    "thinking_steps": "blank decoder steps before the answer",
    "precision": "fp32, tf32 or bf16",
    "stack": "train the runs of a tiny model together",
    "cuda_graph": "replay each pass as one launch; has never run on a card",
    "epoch_steps": "null is one pass over the training rows",
    "batches": "shuffled, or by-length for rows of like length (faster)",
    "optimizer": "adamw or muon",
    "schedule": "cosine or linear",
    "decay_on": "all or matrices",
    "lr": "peak learning rate",
    "min_lr": "where its fall ends",
    "horizon": "the epoch at which it ends; null is epochs",
    "clip": "largest gradient norm; null is no clipping",
    "patience": "stop after this many epochs with no better val accuracy",
    "select": "score the weights that were best on val, or the last",
    "embedding": "size of each token vector",
    "warmup_steps": "a linear rise to lr",
    "seeds": "each model is trained once per seed",
    "track": "tensorboard, wandb or both",
    "slurm": "for --executor slurm, as in {partition: gpu, gpus: 1, minutes: 60}",
    "sweep": "a grid over any keys, as in {train.lr: [1e-3, 3e-3]}",
}
_COMMENT_COLUMN = 32


def annotated(values: dict[str, Any]) -> str:
    return "".join(f"{line}\n" for line in _lines(values, (), _overruled(values)))


def _overruled(study: dict[str, Any]) -> set[KeyPath]:
    """The shared training settings that no model uses."""
    models = study["models"].values()
    own = [set(model.get("train") or ()) if isinstance(model, dict) else set() for model in models]
    return {("train", key) for key in set.intersection(*own)} if own else set()


def _lines(values: dict[str, Any], path: KeyPath, overruled: set[KeyPath]) -> Iterator[str]:
    indent = "  " * len(path)
    names_are_users = path in (("models",), ("data", "splits"))
    for key, value in values.items():
        is_block = isinstance(value, dict) and bool(value) and key not in ("format", "decoder", "scorer", "mix")
        is_buckets = isinstance(value, list) and bool(value) and isinstance(value[0], dict)
        line = f"{indent}{flow_yaml(key)}:" + ("" if is_block or is_buckets else f" {flow_yaml(value)}")
        comment = None if names_are_users or (key == "train" and path) else _COMMENTS.get(key)
        if (*path, key) in overruled:
            comment = "unused: every model has its own, above"
        if not path and key in ("data", "models", "format", "train", "seeds"):
            yield ""
        yield f"{line:<{_COMMENT_COLUMN}}  # {comment}" if comment else line
        if is_block:
            yield from _lines(value, (*path, key), overruled)
        elif is_buckets:
            yield from (f"{indent}  - {flow_yaml(item)}" for item in value)
