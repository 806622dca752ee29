"""`arch: api`: a language model behind an OpenAI-compatible server."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from compgen.decoding.decoders import Greedy, Sample
from compgen.evaluation.replies import Reply, reply_in
from compgen.models.architecture import MODELS
from compgen.sources.base import ExternalModel, ReplySource
from compgen.sources.client import Client, ResponseCache
from compgen.store.record import RunSpec, slug
from generator.common.errors import InputError, excerpt
from generator.common.registry import Part
from generator.common.seeding import derive_seed, stable_hash
from generator.common.settings import Natural
from generator.problem import Problem
from generator.splits import SplitSet

DEFAULT_MAX_TOKENS = 256
_PATHS = {"chat": "/chat/completions", "completions": "/completions"}
_NOT_IN_IDENTITY = ("key_variable", "concurrency", "timeout", "retries")
_OWN_FIELDS = ("model", "messages", "prompt", "stream", "n")
_OPENAI = re.compile(r"https://api\.openai\.com(:443)?(/.*)?", re.IGNORECASE)
_RANDOM_TEXT = re.compile(r"[A-Za-z0-9]{24}")  # keys have such a run, and the names of variables do not
_SECRET_FIELD = re.compile(r"(x-)?api[-_]?key|authorization|password|(access_|auth_)?token|(extra_)?headers")


@MODELS.register("api")
class ApiConfig(ExternalModel):
    """A language model behind a server that speaks OpenAI's protocol, such as vLLM, llama.cpp or Ollama."""

    url: str = Field(description="the server's address, as in http://localhost:8000/v1")
    model: str = Field(min_length=1, description="the server's name for the model")
    endpoint: Literal["chat", "completions"] = Field(
        default="chat", description="chat, or completions for a base model that continues text"
    )
    system: str = Field(default="", description="a system message for chat")
    request: dict[str, Any] = Field(
        default_factory=dict, description="further fields of each request; null removes one of ours"
    )
    key_variable: str | None = Field(
        default="auto",
        description="the environment variable that holds the key; auto sends OPENAI_API_KEY to OpenAI alone",
    )
    concurrency: Annotated[int, Field(ge=1, le=256)] = Field(default=8, description="most requests at once")
    timeout: Annotated[float, Field(gt=0, le=86_400)] = Field(default=120, description="seconds to wait for a reply")
    retries: Annotated[Natural, Field(le=100)] = Field(
        default=5, description="further tries after a time-out, a rate limit or a server error"
    )

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: str) -> str:
        parts = urlsplit(url)
        if "@" in parts.netloc or parts.query or parts.fragment:
            raise ValueError("the address is stored with the results, so it may hold no password or query; remove it")
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("give an address such as http://localhost:8000/v1")
        url = url.rstrip("/")
        if url.endswith("/completions"):
            raise ValueError(
                "end the address before /chat/completions or /completions; `endpoint` chooses between them"
            )
        return url

    @field_validator("key_variable")
    @classmethod
    def _check_variable(cls, name: str | None) -> str | None:
        if name is not None and (not name.isidentifier() or _RANDOM_TEXT.search(name)):
            raise ValueError("give the name of an environment variable, never the key itself")
        return name

    @field_validator("request")
    @classmethod
    def _check_request(cls, fields: dict[str, Any]) -> dict[str, Any]:
        for name in _OWN_FIELDS:
            if name in fields:
                raise ValueError(f"compgen decides {name!r} itself; remove it")
        for name in fields:
            if _SECRET_FIELD.fullmatch(name.lower()):
                raise ValueError(f"`request` is stored with the results, so remove {name!r}; use `key_variable`")
        return fields

    @property
    def is_openai(self) -> bool:
        """Whether requests go to OpenAI's own host, over HTTPS."""
        return bool(_OPENAI.fullmatch(self.url))

    @property
    def variable_with_key(self) -> str | None:
        """The environment variable whose value is sent as the key, if any is."""
        if self.key_variable == "auto":
            return "OPENAI_API_KEY" if self.is_openai else None
        return self.key_variable

    @property
    def path(self) -> str:
        """What follows `url` in a request's address."""
        return _PATHS[self.endpoint]

    def identity(self) -> dict[str, Any]:
        return {key: value for key, value in super().identity().items() if key not in _NOT_IN_IDENTITY}

    def extra_supervision(self) -> list[str]:
        return [f"the pretraining of {self.model}"]

    def choose_seeds(self, seeds: list[int], are_its_own: bool, parts: Mapping[str, Part]) -> list[int]:
        """Where every seed would send the same requests, further seeds would only look like evidence."""
        decoder: Any = parts["decoder"]
        if decoder.shots or decoder.text_characters or isinstance(decoder, Sample):
            return seeds
        return seeds[:1]

    def check_run(self, run: RunSpec) -> None:
        """Raise InputError if the protocol cannot carry out the run's settings."""
        decoder = run.recipe.decoder
        if type(decoder) not in (Greedy, Sample):
            raise InputError(
                f"a server cannot run the decoder {decoder.part_name!r}; give this model `decoder: greedy`"
            )
        if isinstance(decoder, Sample) and decoder.top_k is not None:
            raise InputError(
                "OpenAI's protocol has no top_k; give the decoder `top_k: null`, and put top_k in `request` "
                "if your server takes it"
            )
        if self.system and self.endpoint != "chat":
            raise InputError("only chat has a system message; put the text in decoder.preamble")

    def request_body(self, run: RunSpec, problem: Problem) -> dict[str, Any]:
        """Return the JSON that asks one problem. Its prompt is the text that `arch: pretrained` would read."""
        form = run.recipe.format
        decoder = run.recipe.decoder
        prompt = run.preamble + form.prompt(problem) + form.target_separator
        target = form.target(problem)
        body: dict[str, Any] = {"model": self.model}
        if self.endpoint == "chat":
            system = [{"role": "system", "content": self.system}] if self.system else []
            body["messages"] = [*system, {"role": "user", "content": prompt}]
        else:
            body["prompt"] = prompt
            if "\n" not in target:
                body["stop"] = ["\n"]
        # A token is at least one character, so this leaves room for the true target.
        body["max_tokens"] = decoder.max_tokens or max(DEFAULT_MAX_TOKENS, 2 * len(target))
        body["temperature"] = 0
        if isinstance(decoder, Sample):
            body["temperature"] = decoder.temperature
            body["seed"] = derive_seed(run.seed, "served sample", str(decoder.seed), prompt) % 2**31
        return {key: value for key, value in (body | self.request).items() if value is not None}

    def open(self, run: RunSpec, splits: SplitSet, study_folder: Path) -> ReplySource:
        self.check_run(run)
        return ServedReplies(self, run, splits, study_folder)


# A served model's replies: those that are saved, and the rest from the server.


REPLIES = "replies"


class ServedReplies(ReplySource):
    """Asks the held-out splits, or those that the model's `splits` names."""

    takes_new_problems: ClassVar[bool] = True

    def __init__(self, config: ApiConfig, run: RunSpec, splits: SplitSet, study_folder: Path) -> None:
        super().__init__(config, run, splits)
        self.splits = config.chosen_splits(splits, splits.held_out)
        if not self.splits:
            raise InputError("the data has no held-out split to ask; add one, such as test")
        self._config = config
        self._client = Client(config)
        self._cache_file = study_folder / REPLIES / f"{slug(config.model)}.jsonl"
        self._dates: set[str] = set()
        self._served_as: set[str] = set()

    @cached_property
    def _cache(self) -> ResponseCache:
        """It is read when the run begins, so that it has what the runs before this one paid for."""
        return ResponseCache(self._cache_file)

    def replies(self, problems: Sequence[Problem], split: str | None = None) -> list[Reply]:
        requests = [self._request(problem) for problem in problems]
        unsent = {name: body for name, body in requests if name not in self._cache.responses}
        if unsent:
            self.on_progress(0, len(unsent))
            with closing(self._client.send_all(unsent, self._cache.save)) as arrivals:
                for done, _ in enumerate(arrivals, 1):
                    self.on_progress(done, len(unsent))
        responses = [self._cache.responses[name] for name, _ in requests]
        self._dates.update(response["date"] for response in responses)
        self._served_as.update(str(response["model"]) for response in responses if response.get("model"))
        has_rule = self._config.rule is not None
        has_own_stop = "stop" in self._config.request
        return [
            reply_in(response["choices"], self.run.recipe.format, has_rule, has_rule and has_own_stop)
            for response in responses
        ]

    def requests_left(self) -> int:
        names = {self._request(problem)[0] for split in self.splits for problem in self.data.problems(split)}
        return len(names - self._cache.responses.keys())

    def describe(self) -> str:
        config = self._config
        recipe = self.run.recipe
        other_names = ", ".join(sorted(self._served_as - {config.model}))
        served_as = f" (which the server called {other_names})" if other_names else ""
        dates = " to ".join(dict.fromkeys([min(self._dates), max(self._dates)]))
        details = [f"the format {recipe.format.part_name}", *self._describe_prompt(), *self._describe_decoding()]
        return (
            f"nothing was trained here: the served model {config.model}{served_as} was asked at "
            f"{config.url}{config.path} ({dates}), with {', '.join(details[:-1])} and {details[-1]}"
        )

    def _request(self, problem: Problem) -> tuple[str, dict[str, Any]]:
        body = self._config.request_body(self.run, problem)
        return stable_hash([self._config.url, body]), body

    def _describe_prompt(self) -> list[str]:
        decoder = self.run.recipe.decoder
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
        decoder = self.run.recipe.decoder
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
