"""Send requests to one server, and keep the responses. This is the only code that sees the key."""

import json
import os
import threading
from collections.abc import Callable, Generator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from importlib.util import find_spec
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any, Protocol

from compgen.data.replies import FAILED, reply_in
from generator.common.errors import InputError, excerpt

_SHORTEST_SECRET = 8  # local servers take placeholders such as "x", which are not to be blanked out of answers
_DECODING_SETTINGS = ("temperature", "top_k", "top_p", "min_p", "repeat_penalty")
_FIRST_WAIT_SECONDS = 0.5
_LONGEST_WAIT_SECONDS = 8
_PLAIN_HEADERS = ("host", "accept", "accept-encoding", "connection", "content-type", "content-length", "user-agent")


class ServerError(Exception):
    """A request got no usable response. The run fails, and can be resumed."""


class Server(Protocol):
    """The settings of `arch: api` that say where requests go, and how."""

    url: str
    concurrency: int
    timeout: float
    retries: int

    @property
    def path(self) -> str: ...

    @property
    def is_openai(self) -> bool: ...

    @property
    def variable_with_key(self) -> str | None: ...


class Client:
    """Making one checks the installation and the key, and sends nothing."""

    def __init__(self, config: Server) -> None:
        if find_spec("openai") is None:
            raise InputError("`arch: api` needs the openai client; in compgen's folder, run: pip install '.[api]'")
        self.config = config
        self._settings: dict[str, float] | None = None
        self._key = os.environ.get(config.variable_with_key or "", "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError(f"the variable {config.variable_with_key} holds characters that no key has; set it again")

    def send_all(self, bodies: Mapping[str, Any], save: Callable[[str, dict[str, Any]], None]) -> Generator[None]:
        """Send each body, and yield once for each response.

        After a failure or an interruption, no new request is sent. Those under way are paid for, so
        they are waited for and saved.

        Args:
            bodies: the requests, by any names.
            save: is called from another thread with a request's name and its response.
        """
        import openai

        config = self.config
        # A redirect, or a proxy that reads plain HTTP, would take the request somewhere other than `url`.
        transport = openai.DefaultHttpxClient(
            follow_redirects=False,
            trust_env=config.url.startswith("https:"),
            event_hooks={"request": [self._limit_headers]},
        )
        client = openai.OpenAI(
            base_url=config.url,
            api_key=self._key or "none",
            timeout=config.timeout,
            max_retries=config.retries,
            http_client=transport,
        )
        stopping = threading.Event()

        def send(name: str) -> None:
            if stopping.is_set():
                return
            try:
                save(name, self._ask(client, bodies[name], stopping))
            except Exception:
                stopping.set()
                raise

        with client, ThreadPool(config.concurrency) as pool:
            try:
                yield from pool.imap_unordered(send, bodies)
            finally:
                stopping.set()
                pool.close()
                pool.join()

    def _limit_headers(self, request: Any) -> None:
        """The openai client adds the organization, project and custom headers of the environment to every request."""
        if self.config.is_openai:
            return
        for name in list(request.headers):
            if name.lower() not in _PLAIN_HEADERS:
                del request.headers[name]
        if self._key:
            request.headers["Authorization"] = f"Bearer {self._key}"

    def _ask(self, client: Any, body: dict[str, Any], stopping: threading.Event) -> dict[str, Any]:
        """The openai client retries by the status code, but a server may report a failure with status 200."""
        for attempt in range(self.config.retries + 1):
            wait = min(_FIRST_WAIT_SECONDS * 2 ** (attempt - 1), _LONGEST_WAIT_SECONDS)
            if attempt and stopping.wait(wait):
                break
            text = self._post(client, body)
            with suppress(ValueError):
                response = json.loads(self._without_key(text))
                if reply_in(response).unanswered != FAILED:
                    return response | self._settings_behind(client, response)
        raise self._error(f"answered {self._quote(text)}, which is no completion; check `url`, or raise `retries`")

    def _settings_behind(self, client: Any, response: dict[str, Any]) -> dict[str, Any]:
        """Only llama.cpp, which is known by its `timings`, tells its default decoding settings."""
        import openai

        if "timings" in response and self._settings is None:
            settings = {}
            with suppress(openai.APIError, ValueError, LookupError, TypeError):
                text = client.with_options(max_retries=0).get(
                    f"{self.config.url.removesuffix('/v1')}/props", cast_to=str
                )
                told = json.loads(text)["default_generation_settings"]["params"]
                settings = {name: round(told[name], 4) for name in _DECODING_SETTINGS}
            self._settings = settings
        return {"server_settings": self._settings} if self._settings else {}

    def _post(self, client: Any, body: dict[str, Any]) -> str:
        import openai

        config = self.config
        try:
            return client.post(config.path, body=body, cast_to=str)
        except openai.APITimeoutError:
            raise self._error(
                f"gave no reply in {config.timeout:g} s; raise `timeout` or lower `concurrency`"
            ) from None
        except openai.APIConnectionError:
            raise self._error("cannot be reached; check that the server is running, and `url`") from None
        except openai.APIStatusError as error:
            said = self._quote(error.response.text)
            raise self._error(f"answered {error.status_code} {said}; {self._cure(error.status_code)}") from None

    def _cure(self, status: int) -> str:
        if status in (401, 403):
            if self.config.variable_with_key is None:
                return "no key was sent; put one in an environment variable, and give its name as `key_variable`"
            return f"put a valid key in the environment variable {self.config.variable_with_key}"
        if status == 429:
            return "lower `concurrency`, raise `retries`, or check your quota"
        if status >= 500:
            return "wait for the server, or raise `retries`"
        if status < 400:
            return "redirects are not followed, so give the final address as `url`"
        return "check `url` (it usually ends in /v1), `model`, `endpoint` and `request`"

    def _error(self, reason: str) -> ServerError:
        return ServerError(f"{self.config.url}{self.config.path} {reason}. The replies so far are saved")

    def _quote(self, text: str) -> str:
        return excerpt(" ".join(self._without_key(text).split()), 300)

    def _without_key(self, text: str) -> str:
        """Some servers repeat the key in a message."""
        return text.replace(self._key, "[key]") if len(self._key) >= _SHORTEST_SECRET else text


# The responses that a study has paid for. Its runs share them, so no request is sent twice.


_KEPT = ("model", "choices", "usage", "url", "server_settings")


class ResponseCache:
    """A JSON Lines file that only grows.

    Attributes:
        responses: its lines, by the hash of their request.
        failures: the hashes of requests with a line that holds a failure, which is no response.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.responses: dict[str, dict[str, Any]] = {}
        self.failures: set[str] = set()
        self._lock = threading.Lock()
        self._ends_mid_line = False
        if path.exists():
            with path.open("rb") as file:
                for line in file:
                    self._ends_mid_line = not line.endswith(b"\n")
                    # A kill can cut a line short. That one request is sent again.
                    with suppress(ValueError, KeyError, TypeError):
                        response = json.loads(line)
                        if reply_in(response).unanswered == FAILED:
                            self.failures.add(response["request"])
                        else:
                            self.responses[response["request"]] = response

    def save(self, request: str, response: dict[str, Any]) -> None:
        """Write one response at once. Any thread may call it."""
        kept = {"request": request, "date": datetime.now(UTC).date().isoformat()}
        kept |= {key: response[key] for key in _KEPT if key in response}
        with self._lock:
            self.path.parent.mkdir(exist_ok=True)
            with self.path.open("a", encoding="utf-8", newline="\n") as file:
                if self._ends_mid_line:
                    file.write("\n")
                file.write(json.dumps(kept) + "\n")
            self._ends_mid_line = False
            self.responses[request] = kept
