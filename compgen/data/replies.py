"""What a model replied, read from a server's response, and the counts of how a run's replies were read."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

# Why a row has no answer. The first two are not the model's doing.
MISSING = "missing"
FAILED = "failed"
CUT_OFF = "cut off"
UNREADABLE = "unreadable"

_TOKEN_LIMITS = ("length", "max_tokens", "max_output_tokens", "model_length")  # reasons for which a reply ends
_FAILURE = re.compile("error|abort|cancel|fail|timeout|filter|insufficient")
UNREAD_SHOWN = 3
_UNREAD_LENGTH = 200


class Reply(NamedTuple):
    """One output of a model.

    Attributes:
        text: all that the model wrote.
        unanswered: MISSING, FAILED, CUT_OFF or UNREADABLE, if the source knows that there is no answer.
        is_answer: True if the text is not in the study's format, but gives the answer plainly.
        fault: the kind of mistake, where the source knows it.
        continues_prompt: True if the model was to go on from the prompt with its answer, and then end the line.
        details: further columns of its row, such as `tokens`.
    """

    text: str
    unanswered: str | None = None
    is_answer: bool = False
    fault: str | None = None
    continues_prompt: bool = False
    details: Mapping[str, Any] = {}


def unanswered_by(finish_reason: Any) -> str | None:
    """Return FAILED or CUT_OFF if a server's reason for ending a reply means either."""
    if _FAILURE.search(str(finish_reason)):
        return FAILED
    return CUT_OFF if finish_reason in _TOKEN_LIMITS else None


def reply_in(response: Any) -> Reply:
    """Return the reply in a response of OpenAI's protocols: a chat completion, a text completion or a `response`."""
    if not isinstance(response, dict) or response.get("error"):
        return Reply("", FAILED)
    choices = response.get("choices")
    details: dict[str, Any] = {}
    is_completion = False
    if isinstance(response.get("output"), list):
        messages = [item for item in response["output"] if _field(item, "type") == "message"]
        text = "\n".join(_text_of(message.get("content")) for message in messages)
        reason = _field(response.get("incomplete_details"), "reason") or response.get("status")
    elif isinstance(choices, list) and choices and isinstance(choices[0], dict) and not choices[0].get("error"):
        message = choices[0].get("message")
        text = _text_of(_field(message, "content") or _field(message, "refusal") or choices[0].get("text"))
        reason = choices[0].get("finish_reason") or choices[0].get("stop_reason")
        is_completion = message is None
        reasoning = _field(message, "reasoning_content") or _field(message, "reasoning")
        if reasoning:
            details["reasoning"] = _text_of(reasoning)
    else:
        return Reply("", FAILED)
    if unanswered_by(reason) == FAILED or not (text or reason):
        return Reply("", FAILED)
    usage = response.get("usage")
    for name, other_name in (("prompt_tokens", "input_tokens"), ("completion_tokens", "output_tokens")):
        count = str(_field(usage, name) or _field(usage, other_name))
        if count.isdecimal():
            details[name] = int(count)
    return Reply(text, unanswered_by(reason), continues_prompt=is_completion, details=details)


def _field(record: Any, name: str) -> Any:
    return record.get(name) if isinstance(record, dict) else None


def _text_of(content: Any) -> str:
    """Content is text, null, or a list of parts."""
    if isinstance(content, list):
        return "".join(_text_of(_field(part, "text")) for part in content)
    return content if isinstance(content, str) else ""


class ReplyCounts:
    """Counts how a run's answers were found, why some rows have none, and its tokens, as fields of its record."""

    def __init__(self) -> None:
        self.unanswered: dict[str, dict[str, int]] = {}
        self.found_by: Counter[str] = Counter()
        self.unread: list[str] = []
        self.tokens: Counter[str] = Counter()
        self.cautions: list[str] = []

    def add(self, split: str, rows: Sequence[Mapping[str, Any]]) -> None:
        counts = Counter(row["unanswered"] for row in rows if row["unanswered"])
        self.unanswered[split] = dict(counts)
        if counts:
            kinds = ", ".join(f"{count:,} {kind}" for kind, count in counts.items())
            cure = ". Let the model write more tokens (in a study, decoder.max_tokens)" if CUT_OFF in counts else ""
            self.cautions.append(
                f"of the {len(rows):,} rows of {split}, those with no answer count as wrong: {kinds}{cure}"
            )
        for row in rows:
            beginning = row["output"][:_UNREAD_LENGTH].encode(errors="replace").decode()
            if row["found_by"]:
                self.found_by[row["found_by"]] += 1
            elif row["unanswered"] == UNREADABLE and len(self.unread) < UNREAD_SHOWN and beginning not in self.unread:
                self.unread.append(beginning)
            for name in row.keys() & {"prompt_tokens", "completion_tokens"}:
                self.tokens[name] += row[name]
