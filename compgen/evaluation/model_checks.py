"""Whether a user's model keeps the rules that make its scores mean what they say."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from compgen.data.datasets import Seq2SeqDataset
from compgen.data.vocabulary import PAD
from compgen.evaluation.predictor import Predictor
from compgen.models.base import SequenceModel
from compgen.models.causal import Tagger
from compgen.recipe import Setup
from compgen.training.devices import device_of
from compgen.training.trainer import describe_value
from generator.common.errors import InputError
from generator.common.registry import is_built_in
from generator.problem import Problem

_ROWS = 8
_STEPS = 16
_LARGEST_LOGIT = 100  # below its negative, a logit only rules a token out
_TOLERANCE = 2e-3  # of the logits' spread; far above what another order of summing gives
PADDING = "padding or on other rows, so its scores change with the batch size"
FUTURE = "later tokens, which a causal model must not read"
CACHE = "whether `forward` or `encode` and `decode` compute them, so it would be scored on what it did not learn"


@torch.no_grad()
def check_shapes(model: SequenceModel, run: Setup, problems: Iterable[Problem]) -> None:
    """Pass one batch of the training rows through a user's model, and refuse logits of the wrong shape."""
    if _is_ours(model, run):
        return
    name = run.recipe.model.part_name
    if not isinstance(model, SequenceModel):
        raise InputError(f"{name} built {describe_value(model)}; expected a subclass of compgen.SequenceModel")
    train = run.recipe.train
    # On CUDA, autocast may run these layers in float16, where gradients need loss scaling.
    if train.precision == "bf16" and any(isinstance(layer, torch.nn.RNNBase) for layer in model.modules()):
        raise InputError(
            f"{name} has recurrent layers, which do not train in bf16; give it `train: {{precision: fp32}}`"
        )
    some = list(islice(problems, train.batch_size))
    examples = Seq2SeqDataset.of(some, run.recipe.format, run.vocabulary, device_of(model))
    source, prefix, _ = examples.batch(torch.arange(min(len(examples), train.batch_size)))
    size = len(run.vocabulary)
    # Two axes of one length could be swapped unseen.
    if prefix.shape[1] > 1 and prefix.shape[1] in (size, len(prefix)):
        prefix = prefix[:, :-1]

    def require(logits: Any, steps: int, method: str) -> None:
        # More logits than tokens do no harm: the model learns never to choose the others.
        shape = logits.shape if isinstance(logits, Tensor) else ()
        if len(shape) != 3 or shape[:2] != (len(source), steps) or shape[2] < size:
            raise InputError(
                f"{name} returned {describe_value(logits)}; expected {[len(source), steps, size]}. "
                f"`{method}` must give logits of the shape [batch, target length, vocabulary size]"
            )

    model.eval()
    require(model(source, prefix), prefix.shape[1], "forward")
    step = model.decode(model.encode(source), prefix[:, :1])
    if not isinstance(step, tuple | list) or len(step) != 2:
        raise InputError(f"{name} returned {describe_value(step)} from `decode`; expected (logits, state)")
    require(step[0], 1, "decode")


def check_invariances(predictor: Predictor, problems: Sequence[Problem]) -> list[str]:
    """Return what the logits of a user's model depend on and must not. Built-in models are checked by the tests."""
    return [] if _is_ours(predictor.model, predictor.run) else find_breaches(predictor, problems)


def _is_ours(model: SequenceModel, run: Setup) -> bool:
    inner = model.model if isinstance(model, Tagger) else model
    return all(is_built_in(type(part)) for part in (inner, *run.recipe.model.inner_parts()))


def require_invariances(predictor: Predictor, problems: Sequence[Problem]) -> None:
    breaches = check_invariances(predictor, problems)
    if breaches:
        raise InputError(
            f"it is not trained, as its logits depend on {'; and on '.join(breaches)}. "
            f"Mend it, and try it with `check STUDY --model {predictor.run.model}`"
        )


@torch.no_grad()
def find_breaches(predictor: Predictor, problems: Sequence[Problem]) -> list[str]:
    """Return those of PADDING, FUTURE and CACHE that a few rows show."""
    model = predictor.model.eval()
    run = predictor.run
    shortest, *others = sorted(problems, key=lambda problem: len(problem.input))
    some = [shortest, *others[-_ROWS:]]
    examples = Seq2SeqDataset.of(some, run.recipe.format, run.vocabulary, device_of(model))
    source, prefix, _ = examples.batch(torch.arange(len(some)))
    logits = model(source, prefix)
    is_token = prefix != PAD
    if logits[is_token].isnan().any():
        raise InputError("its logits hold NaN; look for a softmax or a mean over nothing but padding")
    tolerance = _TOLERANCE * float(logits[is_token].nan_to_num(neginf=0).clamp(-_LARGEST_LOGIT).std()) + 1e-5

    def differs(other: Tensor, row: int = 0) -> bool:
        """other [b, t, V], for b rows from `row` on, and their first t steps."""
        part = slice(row, row + other.shape[0]), slice(other.shape[1])
        return not torch.allclose(other[is_token[part]], logits[part][is_token[part]], atol=tolerance, rtol=0)

    lengths = (source != PAD).sum(dim=1).clamp(min=1).tolist()
    reads_padding = any(
        differs(model(source[row : row + 1, :length], prefix[row : row + 1]), row) for row, length in enumerate(lengths)
    )
    if lengths[0] == source.shape[1]:
        # These rows have no padding, but held-out ones may. A model need not have room for a longer prompt.
        with suppress(IndexError, RuntimeError, InputError):
            limits = run.recipe.model.source_limit(), run.recipe.model.sequence_limit()
            if source.is_cpu and not any(limits):
                reads_padding |= differs(model(functional.pad(source, (0, 1), value=PAD), prefix))
    steps = prefix.shape[1]
    reads_future = False
    for cut in {1, steps // 2, steps - 1} - {0}:
        # A label at a token of the prompt must not depend on the rest of the prompt either.
        reads_future |= differs(model(source[:, :cut] if isinstance(model, Tagger) else source, prefix[:, :cut]))
    state = model.encode(source)
    stepwise = []
    for step in range(min(steps, _STEPS)):
        last, state = model.decode(state, prefix[:, step : step + 1])
        stepwise.append(last)
    found = {PADDING: reads_padding, FUTURE: reads_future, CACHE: not reads_future and differs(torch.cat(stepwise, 1))}
    return [breach for breach, is_found in found.items() if is_found]
