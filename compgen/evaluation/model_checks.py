"""Whether a user's model keeps the rules that make its scores mean what they say."""

from collections.abc import Sequence

import torch
from torch import Tensor

from compgen.evaluation.predictor import Predictor
from compgen.training.datasets import Seq2SeqDataset
from compgen.vocabulary import PAD
from generator.problem import Problem

_ROWS = 8
_TOLERANCE = 1e-2  # in logits; far above what another order of summing gives


@torch.no_grad()
def check_invariances(predictor: Predictor, problems: Sequence[Problem]) -> list[str]:
    """What the model's logits depend on and must not, as far as a few rows show."""
    model = predictor.model.eval()
    run = predictor.run
    shortest, *others = sorted(problems, key=lambda problem: len(problem.input))
    some = [shortest, *others[-_ROWS:]]
    device = next(model.parameters(), torch.empty(0)).device
    examples = Seq2SeqDataset.of(some, run.recipe.format, run.vocabulary, device)
    source, prefix, _ = examples.batch(torch.arange(len(some)))
    logits = model(source, prefix)
    is_token = prefix != PAD

    def differs(other: Tensor) -> bool:
        """other [b, t, V], for the first b rows and t steps."""
        part = slice(other.shape[0]), slice(other.shape[1])
        return not torch.allclose(other[is_token[part]], logits[part][is_token[part]], atol=_TOLERANCE, rtol=0)

    first = source[:1, : max(int((source[0] != PAD).sum()), 1)]
    found = {
        "padding or on other rows, so its scores change with the batch size": differs(model(first, prefix[:1])),
        "later tokens of the prefix, which decoding cannot give it": differs(model(source, prefix[:, :1])),
    }
    return [breach for breach, is_found in found.items() if is_found]
