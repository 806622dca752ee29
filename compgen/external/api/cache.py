"""The responses that a study has paid for. Its runs share them, so no request is sent twice."""

import json
import threading
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

_KEPT = ("model", "choices", "usage")


class ResponseCache:
    """A JSON Lines file that only grows. `responses` holds its lines, by the hash of their request."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.responses: dict[str, dict[str, Any]] = {}
        self._lock = threading.Lock()
        self._ends_mid_line = False
        if path.exists():
            with path.open("rb") as file:
                for line in file:
                    self._ends_mid_line = not line.endswith(b"\n")
                    # A kill can cut a line short. That one request is sent again.
                    with suppress(ValueError, KeyError, TypeError):
                        response = json.loads(line)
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
