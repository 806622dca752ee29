"""What an external model said to one problem, and how the OpenAI protocol spells that."""

from typing import Any, NamedTuple

from generator.formats import Format

# Why a row has no answer. Each counts as wrong.
MISSING = "missing"
FAILED = "failed"
CUT_OFF = "cut off"
UNREADABLE = "unreadable"


class Reply(NamedTuple):
    """One output of an external model.

    Attributes:
        text: what the model wrote.
        unanswered: MISSING, FAILED, CUT_OFF or UNREADABLE, if the text is not to be read.
        is_answer: True if the text is the answer itself, which the format need not read.
    """

    text: str
    unanswered: str | None = None
    is_answer: bool = False


def reply_in(choices: Any, form: Format, whole_message: bool, whole_completion: bool = False) -> Reply:
    """Return the reply in the `choices` of a chat completion or a text completion.

    A language model may finish its answer and go on to invent further examples. Its text is
    therefore cut where the format ends an output, unless the last two arguments say otherwise.

    Args:
        choices: that field of the response.
        form: the format that the model was prompted in.
        whole_message: keep all of a chat message.
        whole_completion: keep all of a text completion.
    """
    if not (isinstance(choices, list) and choices and isinstance(choices[0], dict)):
        return Reply("", MISSING)
    choice = choices[0]
    if isinstance(choice.get("message"), dict):
        text = _text_of(choice["message"].get("content")).lstrip()
        is_whole = whole_message
    else:
        text = _text_of(choice.get("text"))
        is_whole = whole_completion
    if not is_whole and (ended := form.up_to_end(text)) is not None:
        return Reply(ended)
    return Reply(text, {"length": CUT_OFF, "content_filter": FAILED}.get(choice.get("finish_reason", "")))


def _text_of(content: Any) -> str:
    """Content is text, null, or a list of parts."""
    if isinstance(content, list):
        return "".join(_text_of(part.get("text")) for part in content if isinstance(part, dict))
    return content if isinstance(content, str) else ""
