"""A served model's replies: those that are saved, and the rest from the server."""

import json
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from compgen.external.api.cache import ResponseCache
from compgen.external.api.client import Client
from compgen.external.api.config import DEFAULT_MAX_TOKENS, ApiConfig
from compgen.external.base import ReplySource
from compgen.external.replies import Reply, reply_in
from compgen.store.run_spec import RunSpec, slug
from generator.common.errors import InputError, excerpt
from generator.common.seeding import stable_hash
from generator.problem import Problem
from generator.splits import SplitSet

REPLIES = "replies"


class ServedReplies(ReplySource):
    """Asks the held-out splits, or those that the model's `splits` names."""

    takes_new_problems: ClassVar[bool] = True

    def __init__(self, config: ApiConfig, run: RunSpec, splits: SplitSet, study_folder: Path) -> None:
        self.splits = config.chosen_splits(splits, splits.held_out)
        if not self.splits:
            raise InputError("the data has no held-out split to ask; add one, such as test")
        self._config = config
        self._run = run
        self._data = splits
        self._client = Client(config)
        self._cache_file = study_folder / REPLIES / f"{slug(config.model)}.jsonl"
        self._dates: set[str] = set()
        self._served_as: set[str] = set()

    @cached_property
    def _cache(self) -> ResponseCache:
        """It is read when the run begins, so that it has what the runs before this one paid for."""
        return ResponseCache(self._cache_file)

    def replies(
        self, problems: Sequence[Problem], split: str | None, on_progress: Callable[[int, int], None]
    ) -> list[Reply]:
        requests = [self._request(problem) for problem in problems]
        unsent = {name: body for name, body in requests if name not in self._cache.responses}
        if unsent:
            on_progress(0, len(unsent))
            with closing(self._client.send_all(unsent, self._cache.save)) as arrivals:
                for done, _ in enumerate(arrivals, 1):
                    on_progress(done, len(unsent))
        responses = [self._cache.responses[name] for name, _ in requests]
        self._dates.update(response["date"] for response in responses)
        self._served_as.update(str(response["model"]) for response in responses if response.get("model"))
        has_rule = self._config.rule is not None
        has_own_stop = "stop" in self._config.request
        return [
            reply_in(response["choices"], self._run.recipe.format, has_rule, has_rule and has_own_stop)
            for response in responses
        ]

    def requests_left(self) -> int:
        names = {self._request(problem)[0] for split in self.splits for problem in self._data.problems(split)}
        return len(names - self._cache.responses.keys())

    def describe(self) -> str:
        config = self._config
        recipe = self._run.recipe
        other_names = ", ".join(sorted(self._served_as - {config.model}))
        served_as = f" (which the server called {other_names})" if other_names else ""
        dates = " to ".join(dict.fromkeys([min(self._dates), max(self._dates)]))
        details = [f"the format {recipe.format.part_name}", *self._describe_prompt(), *self._describe_decoding()]
        return (
            f"nothing was trained here: the served model {config.model}{served_as} was asked at "
            f"{config.url}{config.path} ({dates}), with {', '.join(details[:-1])} and {details[-1]}"
        )

    def _request(self, problem: Problem) -> tuple[str, dict[str, Any]]:
        body = self._config.request_body(self._run, problem)
        return stable_hash([self._config.url, body]), body

    def _describe_prompt(self) -> list[str]:
        decoder = self._run.recipe.decoder
        examples = "wrongly answered" if decoder.wrong_shots else "solved"
        details = [f"{decoder.shots} {examples} training examples in each prompt" if decoder.shots else "no examples"]
        if self._config.system:
            details.append(f"the system message {excerpt(self._config.system, 200)}")
        if decoder.preamble:
            details.append(f"the preamble {excerpt(decoder.preamble, 200)}")
        if decoder.text_characters:
            details.append(f"{decoder.text_characters} characters of text before each prompt")
        return details

    def _describe_decoding(self) -> list[str]:
        """As they were sent, since `request` may have changed or removed our fields."""
        decoder = self._run.recipe.decoder
        fields = {
            "temperature": getattr(decoder, "temperature", 0),
            "max_tokens": decoder.max_tokens or f"of at least {DEFAULT_MAX_TOKENS}",
            **self._config.request,
        }
        return [
            f"{key} {value if isinstance(value, str) else json.dumps(value)}"
            for key, value in fields.items()
            if value is not None
        ]
