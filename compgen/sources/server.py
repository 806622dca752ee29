"""`arch: api`: a language model behind an OpenAI-compatible server."""

import json
import re
import threading
from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NamedTuple
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from compgen.data.extraction import FORMAT
from compgen.data.prompts import Prompter
from compgen.data.replies import CUT_OFF, Reply, reply_in
from compgen.data.vocabulary import Vocabulary
from compgen.decoding.decoders import Greedy, Sample
from compgen.migrate import earlier_request
from compgen.models.architecture import MODELS, LanguageModel
from compgen.sources.base import ExternalModel, PlainText, ReplySource
from compgen.sources.client import Client, ResponseCache, ServerError
from compgen.store.record import RunSpec, slug
from generator.common.errors import InputError, excerpt, listed
from generator.common.seeding import derive_seed, stable_hash
from generator.common.settings import Natural
from generator.problem import Problem
from generator.splits import SplitSet

_COMPLETION_TOKENS = 256  # a base model seldom stops by itself, and the protocol's own limit is 16
_PATHS = {"chat": "/chat/completions", "completions": "/completions"}
_NOT_IN_IDENTITY = ("key_variable", "concurrency", "timeout", "retries")
_OWN_FIELDS = ("model", "messages", "prompt", "stream", "n")
_OPENAI = re.compile(r"https://api\.openai\.com(:443)?(/.*)?", re.IGNORECASE)
_RANDOM_TEXT = re.compile(r"[A-Za-z0-9]{24}")  # keys have such a run, and the names of variables do not
_SECRET_FIELD = re.compile(r"(x-)?api[-_]?key|authorization|password|(access_|auth_)?token|(extra_)?headers")


@MODELS.register("api")
class ApiConfig(ExternalModel, LanguageModel):
    """A language model behind a server that speaks OpenAI's protocol, such as vLLM, llama.cpp or Ollama."""

    url: str = Field(description="the server's address, as in http://localhost:8000/v1")
    model: str = Field(min_length=1, description="the server's name for the model")
    endpoint: Literal["chat", "completions"] = Field(
        default="chat", description="chat, or completions for a base model that continues text"
    )
    request: dict[str, Any] = Field(
        default_factory=dict, description="further fields of each request; null removes one of ours"
    )
    key_variable: str | None = Field(
        default="auto",
        description="the environment variable that holds the key; auto sends OPENAI_API_KEY to OpenAI alone",
    )
    concurrency: Annotated[int, Field(ge=1, le=256)] = Field(default=8, description="most requests at once")
    timeout: Annotated[float, Field(gt=0, le=86_400)] = Field(default=600, description="seconds to wait for a reply")
    retries: Annotated[Natural, Field(le=100)] = Field(
        default=5, description="further tries after a time-out, a rate limit or a failure of the server"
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

    def own_vocabulary(self, target_separator: str, is_prompted: bool = False) -> Vocabulary:
        return PlainText.of(self.prompter(target_separator, self.endpoint == "chat"))

    def choose_seeds(self, seeds: list[int], are_its_own: bool, parts: Mapping[str, Any]) -> list[int]:
        """Where every seed would get the same replies, further seeds would only look like evidence."""
        decoder = parts["decoder"]
        return seeds if decoder.shots or decoder.text_characters or self.draws_anew(decoder) else seeds[:1]

    def draws_anew(self, decoder: Any) -> bool:
        """Whether asking again gives another sample. With no temperature, servers sample."""
        temperature = self.request.get("temperature", getattr(decoder, "temperature", 0))
        return temperature != 0 and self.request.get("seed") is None and self.request.get("top_k") != 1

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
        if len(decoder.draws(0)) > 1 and not self.draws_anew(decoder):
            raise InputError("with this `request`, every vote would be the same sample; drop its seed or `votes`")

    def request_body(self, run: RunSpec, problem: Problem, vote: int = 0) -> dict[str, Any]:
        """Return the JSON that asks one problem. Its prompt is the text that `arch: pretrained` would read."""
        form = run.recipe.format
        decoder = run.recipe.decoder
        prompter = _prompter_of(run)
        prompt = run.preamble + form.prompt(problem)
        body: dict[str, Any] = {"model": self.model}
        if prompter.is_chat:
            body["messages"] = prompter.messages(prompt)
            body["max_tokens"] = decoder.max_tokens
        else:
            target = form.target(problem)
            body["prompt"] = prompter.text(prompt)
            if prompter.wants_one_line and "\n" not in target:
                body["stop"] = ["\n"]
            # A token is at least one character, so this leaves room for the true target.
            body["max_tokens"] = decoder.max_tokens or max(_COMPLETION_TOKENS, 2 * len(target))
        body["temperature"] = 0
        if isinstance(decoder, Sample):
            body["temperature"] = decoder.temperature
            body["top_p"] = 1
            draw = derive_seed(decoder.seed, "vote", "", vote) if vote else decoder.seed
            body["seed"] = derive_seed(run.seed, "served sample", str(draw), prompter.text(prompt)) % 2**31
        return {key: value for key, value in (body | self.request).items() if value is not None}

    def open(self, run: RunSpec, splits: SplitSet, study_folder: Path) -> ReplySource:
        self.check_run(run)
        return ServedReplies(self, run, splits, study_folder)


def _prompter_of(run: RunSpec) -> Prompter:
    assert run.vocabulary.prompter
    return run.vocabulary.prompter


# A served model's replies: those that are saved, and the rest from the server.


REPLIES = "replies"


class _Request(NamedTuple):
    name: str  # the hash under which its response is saved
    body: dict[str, Any]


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
        self._server_settings: dict[str, Any] = {}
        self._lock = threading.Lock()

    @cached_property
    def _cache(self) -> ResponseCache:
        """It is read when the run begins, so that it has what the runs before this one paid for."""
        cache = ResponseCache(self._cache_file)
        # The model's other seeds must have been answered by the same model too.
        for response in cache.responses.values():
            if response.get("url") == self._config.url:
                self._require_one_model(response)
        return cache

    def replies(self, problems: Sequence[Problem], split: str | None = None) -> list[Reply]:
        requests = [self._requests(problem, self._cache) for problem in problems]
        unsent = {}
        for votes in requests:
            for name, body in votes:
                if name in self._cache.responses:
                    self._require_one_model(self._cache.responses[name])
                else:
                    unsent[name] = body
        if unsent:
            self.on_progress(0, len(unsent))
            with closing(self._client.send_all(unsent, self._save)) as arrivals:
                for done, _ in enumerate(arrivals, 1):
                    self.on_progress(done, len(unsent))
        return [
            self.judge.majority(problem, [self._saved_reply(request) for request in votes])
            for problem, votes in zip(problems, requests, strict=True)
        ]

    def requests_left(self) -> int:
        cache = ResponseCache(self._cache_file)
        return len(self._all_names(cache) - cache.responses.keys())

    def has_saved_failures(self) -> bool:
        cache = ResponseCache(self._cache_file)
        return bool(cache.failures and cache.failures & self._all_names(cache) - cache.responses.keys())

    def describe(self) -> str:
        config = self._config
        recipe = self.run.recipe
        other_names = ", ".join(sorted(self._served_as - {config.model}))
        served_as = f" (which the server called {other_names})" if other_names else ""
        dates = " to ".join(dict.fromkeys([min(self._dates), max(self._dates)]))
        details = [f"the format {recipe.format.part_name}", *self._describe_prompt(), *self._describe_decoding()]
        told = ", ".join(f"{key} {value}" for key, value in self._server_settings.items())
        return (
            f"nothing was trained here: the served model {config.model}{served_as} was asked at "
            f"{config.url}{config.path} ({dates}), with {listed(details, len(details))}; other decoding settings "
            f"were the server's own ({told or 'it did not report them'})"
        )

    def _requests(self, problem: Problem, cache: ResponseCache) -> list[_Request]:
        """Return a request for each vote."""
        config = self._config
        decoder = self.run.recipe.decoder
        requests = []
        for vote in range(len(decoder.draws(0))):
            body = config.request_body(self.run, problem, vote)
            # Without a seed, samples have equal requests, but each needs a response of its own.
            is_another_sample = config.draws_anew(decoder) and "seed" not in body and (self.run.seed or vote)
            sample = [self.run.seed, vote] if is_another_sample else []
            name = stable_hash([config.url, body, *sample])
            if name not in cache.responses and "max_tokens" not in config.request:
                limited = earlier_request(body, self.run.recipe.format.target(problem))
                earlier = stable_hash([config.url, limited, *sample])
                # A token limit that a reply did not reach made no difference to it.
                if earlier in cache.responses and reply_in(cache.responses[earlier]).unanswered != CUT_OFF:
                    name = earlier
            requests.append(_Request(name, body))
        return requests

    def _all_names(self, cache: ResponseCache) -> set[str]:
        names: set[str] = set()
        for split in self.splits:
            for problem in self.rows_to_score(split).values():
                names.update(request.name for request in self._requests(problem, cache))
        return names

    def _save(self, name: str, response: dict[str, Any]) -> None:
        self._require_one_model(response)
        self._cache.save(name, response | {"url": self._config.url})

    def _require_one_model(self, response: dict[str, Any]) -> None:
        with self._lock:
            names = self._served_as | ({str(response["model"])} if response.get("model") else set())
            if len(names) > 1:
                raise ServerError(
                    f"the server has answered as {listed(sorted(names))}, and two models' replies are never scored as "
                    "one. To ask everything of the present model, give another --out"
                )
            self._served_as = names

    def _saved_reply(self, request: _Request) -> Reply:
        response = self._cache.responses[request.name]
        self._dates.add(response["date"])
        for key, value in response.get("server_settings", {}).items():
            if key not in request.body:
                self._server_settings[key] = value
        is_one_line = _prompter_of(self.run).wants_one_line and "stop" not in self._config.request
        return reply_in(response)._replace(continues_prompt=is_one_line or self._config.rule == FORMAT)

    def _describe_prompt(self) -> list[str]:
        decoder = self.run.recipe.decoder
        examples = "wrongly answered" if decoder.wrong_shots else "solved"
        details = [f"{decoder.shots} {examples} training examples in each prompt" if decoder.shots else "no examples"]
        if self._config.system:
            details.append(f"the system message {excerpt(self._config.system, 200)}")
        if self._config.template:
            details.append(f"the template {excerpt(self._config.template, 200)}")
        if decoder.preamble:
            details.append(f"the preamble {excerpt(decoder.preamble, 200)}")
        if decoder.text_characters:
            details.append(f"{decoder.text_characters} characters of text before each prompt")
        return details

    def _describe_decoding(self) -> list[str]:
        """As they were sent, since `request` may have changed or removed our fields."""
        decoder = self.run.recipe.decoder
        is_chat = self._config.endpoint == "chat"
        fields = {
            "temperature": getattr(decoder, "temperature", 0),
            "max_tokens": decoder.max_tokens or (None if is_chat else f"of at least {_COMPLETION_TOKENS}"),
        }
        if isinstance(decoder, Sample):
            fields["top_p"] = 1
        phrases = []
        for key, value in (fields | self._config.request).items():
            if value is None:
                phrases.append(f"the server's {key}")
            else:
                phrases.append(f"{key} {value if isinstance(value, str) else json.dumps(value)}")
        votes = len(decoder.draws(0))
        return [*phrases, f"a majority vote over {votes} samples"] if votes > 1 else phrases
