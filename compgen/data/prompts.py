"""How a problem is put to a language model: as text to continue, or as the turns of a chat."""

from dataclasses import dataclass

PROBLEM = "{problem}"
# Within a run's preamble, these end an example's question and its answer, until the text is cut into turns.
_END_OF_QUESTION = "\x02"
_END_OF_ANSWER = "\x03"


@dataclass(frozen=True)
class Prompter:
    """A prompt is the run's preamble, which ends in `before_problem`, and then the format's text of the problem.

    Attributes:
        separator: what the format puts between a problem and its answer.
        template: text around `PROBLEM`, in place of the separator.
        natural_boundary: whether the prompt ends where a tokenizer would end a word.
        is_chat: whether the model is asked in messages.
        has_turns: whether a chat's examples are turns of their own.
        system: a chat's system message.
    """

    separator: str
    template: str = ""
    natural_boundary: bool = False
    is_chat: bool = False
    has_turns: bool = False
    system: str = ""

    @property
    def before_problem(self) -> str:
        return self.template.partition(PROBLEM)[0]

    @property
    def wants_one_line(self) -> bool:
        """Whether the model is to continue the prompt with its answer, and then start a new line."""
        return not (self.is_chat or self.template)

    def text(self, prompt: str) -> str:
        """Return a prompt with what follows the problem."""
        is_sentence = self.natural_boundary and self.is_chat and prompt.endswith(("?", ".", "!"))
        if self.template:
            text = prompt + self.template.partition(PROBLEM)[2]
        else:
            text = prompt if is_sentence else prompt + self.separator
        if self.is_chat or not self.natural_boundary:
            return text
        # Tokenizers join = to a minus, and a space to the next word. A prompt that ends in either rules those out.
        text = text.rstrip(" ")
        return text.removesuffix("=").rstrip(" ") + " =" if text.endswith("=") else text

    def gap(self, text: str, target: str) -> str:
        """Return the space, if any, that stands between the `text` of a prompt and its target."""
        is_open = text.endswith(" =") or (self.template and not text[-1:].isspace())
        return " " if self.natural_boundary and is_open and not target[:1].isspace() else ""

    def solved(self, prompt: str, target: str) -> str:
        """Return an example as it stands in a preamble."""
        question = self.text(self.before_problem + prompt)
        if self.is_chat and self.has_turns:
            return question + _END_OF_QUESTION + target + _END_OF_ANSWER
        return f"{question}{self.gap(question, target)}{target}\n"

    def messages(self, prompt: str) -> list[dict[str, str]]:
        """Return a prompt as a chat."""
        messages = [{"role": "system", "content": self.system}] if self.system else []
        *examples, last = self.text(prompt).split(_END_OF_ANSWER)
        for example in examples:
            question, _, answer = example.partition(_END_OF_QUESTION)
            messages.append({"role": "user", "content": question})
            messages.append({"role": "assistant", "content": answer})
        return [*messages, {"role": "user", "content": last}]
