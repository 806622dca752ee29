"""A run's training material, as the batches that its settings ask for."""

from random import Random

import torch

from compgen.study.material import all_training_rows, further_forms, passages
from compgen.study.run import Run
from compgen.training.batches import Batches, Examples
from compgen.training.running_text import WholeSequences, Windows
from generator.seeding import derive_seed
from generator.splits import SplitSet


def training_batches(run: Run, splits: SplitSet, device: torch.device) -> Batches:
    train, vocabulary = run.recipe.train, run.vocabulary
    rows = all_training_rows(splits, train, run.seed)
    forms = [(run.recipe.format, rows), *further_forms(rows, train)]
    pairs = [pair for form, problems in forms for pair in form.examples(problems)]
    if train.loss == "answer" and not train.windows:
        return Examples(pairs, vocabulary, device, run.recipe.format.marks_end)
    pieces = [vocabulary.sequence(prompt, target) for prompt, target in pairs]
    if not train.windows:
        return WholeSequences(pieces, device)
    pieces = [(ids, prompt_tokens * (train.loss == "answer")) for ids, prompt_tokens in pieces]
    pieces += [(vocabulary.encode(passage), 0) for passage in (passages(splits) if train.text else ())]
    Random(derive_seed(run.seed, "stream")).shuffle(pieces)
    return Windows(pieces, train.windows, device)
