"""A model as a source of replies, and what teacher forcing tells of it."""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import ClassVar

import torch
from torch import Tensor

from compgen.data.datasets import Batch, Seq2SeqDataset
from compgen.data.replies import CUT_OFF, UNREADABLE, Reply
from compgen.data.vocabulary import PAD, Vocabulary
from compgen.decoding import Output
from compgen.decoding.generation import TextGenerator
from compgen.evaluation.scoring import Judge, Source
from compgen.metrics.diagnostic import Diagnostic, Row
from compgen.models.architecture import Architecture, ReadsReplies
from compgen.models.base import SequenceModel
from compgen.models.causal import Tagger
from compgen.recipe import RowCheck, Setup
from compgen.training.devices import move_to
from generator.common.errors import DataWarning, InputError
from generator.common.registry import is_built_in
from generator.common.seeding import derive_seed
from generator.formats.base import Aligned, Format
from generator.problem import Problem
from generator.tokens import input_unit

BATCH_SIZE = 256
_CHAT_TOKENS = 4096  # room to reason
_FREE_TEXT_TOKENS = 256  # fewer, since a base model seldom stops by itself
_DECIMALS = 4
_ATTENTION_CELLS = 1 << 21  # of one head in a batch; long rows go in smaller batches, or they would fill memory


def initial_model(
    architecture: Architecture, form: Format | None, vocabulary: Vocabulary, seed: int, device: torch.device
) -> SequenceModel:
    """Build a model on the CPU, so that a seed gives the same starting weights on every device, and move it."""
    torch.manual_seed(derive_seed(seed, "weights"))
    model = architecture.build_for(vocabulary)
    model = move_to(Tagger(model) if isinstance(form, Aligned) else model, device)
    model.built_from = architecture, seed
    return model


def initial_model_of(run: Setup, device: torch.device) -> SequenceModel:
    """Return the model that a run starts its training with."""
    return initial_model(run.recipe.model, run.recipe.format, run.vocabulary, run.seed, device)


class Predictor(Source):
    """A model with its format, decoder and scorer.

    Args:
        run: the model's settings and vocabulary.
        model: the torch module.
        batch_size: changes speed and memory, never the answers.
        unit: the data's `tokens` setting. By default it is the vocabulary's.
        constant: the answer of the majority baseline.
    """

    has_weights: ClassVar[bool] = True

    def __init__(
        self,
        run: Setup,
        model: SequenceModel,
        batch_size: int = BATCH_SIZE,
        unit: str | None = None,
        constant: str | None = None,
    ) -> None:
        if batch_size < 1:
            raise InputError(f"the batch size must be at least 1, not {batch_size}")
        recipe = run.recipe
        self.run = run
        self.model = model
        rule = recipe.model.rule if isinstance(recipe.model, ReadsReplies) and recipe.train.trains_nothing else None
        self.judge = Judge(recipe.format, recipe.scorer, unit or run.vocabulary.unit, None, rule)
        if constant is not None:
            self.judge = replace(self.judge, constant=self.judge.with_gold(Problem("", constant)).answer)
        # These two are set while a run's own splits are scored.
        self.training_prompts: Callable[[], set[str]] | None = None
        self.held_out_passages: Callable[[], list[str]] | None = None
        batch_size = min(batch_size, recipe.model.largest_batch or batch_size)
        # In half precision, a batch's rounding is large enough to change answers.
        if any(parameter.element_size() < 4 for parameter in model.parameters()):
            batch_size = 1
        prompter = run.vocabulary.prompter
        up_to_end = recipe.format.up_to_end if prompter and prompter.wants_one_line else None
        self.writer = TextGenerator(model, run.vocabulary, self.token_budget([]), batch_size, up_to_end)

    def replies(self, problems: Sequence[Problem], split: str | None = None, budget: int = 0) -> list[Reply]:
        """Decode each problem, writing at most `budget` tokens, or `token_budget(problems)`."""
        recipe = self.run.recipe
        self.writer.max_tokens = budget or self.token_budget(problems)
        prompts = [self.run.preamble + recipe.format.prompt(problem) for problem in problems]
        # A trained model's seeds differ in their weights. Those of a prompted one differ only in their samples.
        decoders = recipe.decoder.draws(self.run.seed if self.judge.rule else 0)
        draws = [map(self._reply, prompts, decoder.decode(self.writer, prompts)) for decoder in decoders]
        return [self.judge.majority(problem, replies) for problem, *replies in zip(problems, *draws, strict=True)]

    def score(self, problems: Sequence[Problem], judged: bool = True, budget: int = 0) -> list[Row]:
        return self.rows(problems, self.replies(problems, budget=budget), judged)

    def score_split(
        self, name: str, problems: Sequence[Problem], diagnostics: Sequence[Diagnostic] = (), held_out: bool = True
    ) -> list[Row]:
        with torch.no_grad():
            return super().score_split(name, problems, diagnostics, held_out)

    def score_unchecked(self, problems: Sequence[Problem], place: str, judged: bool = True) -> list[Row]:
        """As `score`, for rows that no study has checked. `place` names them in messages.

        Rows that are too long are refused. A row whose input has an unknown token is counted wrong, with a warning.
        """
        unreadable = self.check_rows(problems, place, judged)
        # A typed problem has no score to count in, and a file with no readable row was not meant for this model.
        if unreadable and (not judged or len(unreadable) == len(problems)):
            first = min(unreadable)
            raise InputError(f"{place}, row {first + 1}: {unreadable[first]}")
        if judged:
            self._warn_of_unknown_tokens(problems, unreadable, place)
        readable = [problem for index, problem in enumerate(problems) if index not in unreadable]
        # A long scratchpad needs as much room for a typed problem. A user's format may need facts of its own.
        is_ours = is_built_in(type(self.run.recipe.format))
        known = problems if judged else [problem for problem in problems if problem.answer and is_ours]
        decoded = iter(self.replies(readable, budget=self.token_budget(known)))
        no_reply = Reply("", UNREADABLE, fault=f"unknown {input_unit(self.run.vocabulary.unit)[:-1]}")
        replies = [no_reply if index in unreadable else next(decoded) for index in range(len(problems))]
        return self.rows(problems, replies, judged)

    def require_readable(self, problems: Sequence[Problem], place: str, judged: bool = True) -> None:
        """As `check_rows`, but refuse an unknown token too."""
        for index, reason in self.check_rows(problems, place, judged).items():
            raise InputError(f"{place}, row {index + 1}: {reason}")

    def check_rows(self, problems: Sequence[Problem], place: str, judged: bool = True) -> dict[int, str]:
        """Refuse problems that the format cannot write, or that are too long for the model.

        Returns:
            By index, why the model cannot read each problem whose prompt has an unknown token.
        """
        recipe = self.run.recipe
        row_check = RowCheck(recipe, self.run.vocabulary)
        row_check.add(problems, place, with_targets=judged)
        row_check.require_fit(recipe, self.run.preamble)
        reasons = {}
        for index, problem in enumerate(problems):
            try:
                self.run.vocabulary.encode_prompt(recipe.format.prompt(problem))
            except InputError as error:
                reasons[index] = str(error)
        return reasons

    def token_budget(self, problems: Sequence[Problem]) -> int:
        """Generous, so that only a model that never stops is cut off, and never a right answer."""
        recipe = self.run.recipe
        split = self.run.vocabulary.split
        needed = max((len(split(recipe.format.target(problem))) for problem in problems), default=0)
        budget = max(2 * self.run.longest_target + 8, needed + 1)
        prompter = self.run.vocabulary.prompter
        if prompter and not prompter.wants_one_line:
            budget = max(budget, _CHAT_TOKENS if prompter.is_chat else _FREE_TEXT_TOKENS)
        budget = recipe.decoder.max_tokens or budget
        limit = recipe.model.target_limit()
        return min(budget, limit[0]) if limit else budget

    @torch.no_grad()
    def add_confidence(self, problems: Sequence[Problem], rows: Sequence[Row]) -> None:
        """Add the probability that the model gives to the whole of its own output, where that holds an answer."""
        recipe = self.run.recipe
        is_one_output = recipe.decoder.writes_once and len(recipe.decoder.draws(0)) == 1
        # The probability of one way of working is not that of its answer.
        if recipe.format.has_scratchpad or recipe.train.trains_nothing or not is_one_output:
            return
        answered = []
        pairs = []
        for problem, row in zip(problems, rows, strict=True):
            if row["prediction"] is not None:
                answered.append(row)
                pairs.append((recipe.format.prompt(problem), row["output"]))
        for indices, batch in teacher_forced_batches(self, pairs):
            chances = log_likelihood(self.model(batch.source, batch.prefix), batch.target).exp()
            for index, chance in zip(indices, chances.tolist(), strict=True):
                answered[index]["confidence"] = round(chance, _DECIMALS)

    def _reply(self, prompt: str, output: Output) -> Reply:
        unanswered = None if output.finished else CUT_OFF
        up_to_end = self.writer.up_to_end
        if self.judge.rule:
            vocabulary = self.run.vocabulary
            tokens = {
                "prompt_tokens": len(vocabulary.encode_prompt(prompt)),
                "completion_tokens": len(vocabulary.encode(output.text)),
            }
            return Reply(output.text, unanswered, continues_prompt=bool(up_to_end), details=tokens)
        # A fine-tuned model may end its answer with a line break and write on, as text does.
        ended = up_to_end(output.text) if up_to_end else None
        return Reply(output.text, unanswered) if ended is None else Reply(ended)

    def _warn_of_unknown_tokens(self, problems: Sequence[Problem], unreadable: dict[int, str], place: str) -> None:
        vocabulary = self.run.vocabulary
        if vocabulary.is_fixed:
            return
        known = set(vocabulary.tokens)
        unwritable = {}
        for index, problem in enumerate(problems):
            unknown = set(vocabulary.split(self.run.recipe.format.target(problem))) - known
            if unknown and index not in unreadable:
                unwritable[index] = f"this model cannot write {min(unknown)!r}"
        for reasons, claim in (
            (unreadable, "have an unknown token in their input, and are counted wrong"),
            (unwritable, "have an unknown token in their answer, which the model therefore cannot match"),
        ):
            if reasons:
                first = min(reasons)
                count = f"{len(reasons):,} of {len(problems):,} rows"
                message = f"{place}: {count} {claim} (first: row {first + 1}: {reasons[first]})"
                warnings.warn(message, DataWarning, stacklevel=5)


def teacher_forced_batches(predictor: Predictor, pairs: Sequence[tuple[str, str]]) -> Iterator[tuple[list[int], Batch]]:
    """Prompts and targets as the model meets them, with their indices."""
    if not pairs:
        return
    run = predictor.run
    device = next(predictor.model.eval().parameters()).device
    texts = [(run.preamble + prompt, target) for prompt, target in pairs]
    examples = Seq2SeqDataset(texts, run.vocabulary, device, run.recipe.format.uses_eos)
    longest = int((examples.sources.lengths + examples.targets.lengths).max())
    size = min(max(_ATTENTION_CELLS // longest**2, 1), predictor.writer.batch_size)
    for rows in examples.lengths.argsort(stable=True).split(size):
        yield rows.tolist(), examples.batch(rows)


def log_likelihood(logits: Tensor, target: Tensor) -> Tensor:
    """logits [B, T, V], target [B, T] -> [B]."""
    return -torch.nn.functional.cross_entropy(logits.mT, target, ignore_index=PAD, reduction="none").sum(dim=1)


def likeliest(predictor: Predictor, logits: Tensor) -> Tensor:
    """[..., V] -> [...], among the tokens that the run's decoder may write."""
    if predictor.run.recipe.format.uses_eos:
        return logits.argmax(dim=-1)
    is_digit = torch.tensor(predictor.run.vocabulary.is_digit, device=logits.device)
    return logits.masked_fill(~is_digit, -math.inf).argmax(dim=-1)


def is_right(predictor: Predictor, logits: Tensor, target: Tensor) -> Tensor:
    """logits [B, T, V], target [B, T] -> [B]."""
    return ((likeliest(predictor, logits) == target) | (target == PAD)).all(dim=1)
