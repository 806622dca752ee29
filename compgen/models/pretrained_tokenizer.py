"""A Hugging Face model's tokenizer as a vocabulary, and the reading of the model's files."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import Any, ClassVar

from jinja2 import TemplateError

from compgen.data.prompts import Prompter
from compgen.data.vocabulary import END, SPECIALS, Vocabulary
from generator.common.errors import InputError, excerpt
from generator.common.seeding import stable_hash
from generator.common.storage import sha256_of

_MODEL_FILES = (".json", ".safetensors", ".txt", ".model")
_WRITERS = ("ForConditionalGeneration", "ForCausalLM", "LMHeadModel", "MTModel")  # how such classes' names end


@dataclass(frozen=True)
class TokenizerVocabulary(Vocabulary):
    """The tokenizer's ids, after our own three. `tokens` holds only the fingerprint of the model's files."""

    is_fixed: ClassVar[bool] = True

    tokenizer: Any = field(compare=False)
    prompter: Prompter = field(repr=False, kw_only=True)
    dtype: str = "float32"  # of the network that goes with it

    def __len__(self) -> int:
        return SPECIALS + len(self.tokenizer)

    @property
    def by_id(self) -> list[str]:
        return [*super().by_id[:SPECIALS], *self.tokenizer.convert_ids_to_tokens(range(len(self.tokenizer)))]

    @property
    def opening(self) -> list[int]:
        """The start token that the tokenizer puts before every text, if it has one, by the tokenizer's own id."""
        return [token for token in self.tokenizer.encode("a")[:1] if token == self.tokenizer.bos_token_id]

    def encode(self, text: str) -> list[int]:
        ids = self.tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True, verbose=False)
        return [SPECIALS + token for token in ids]

    def encode_prompt(self, prompt: str) -> list[int]:
        if not self.prompter.is_chat:
            return [SPECIALS + token for token in self.opening] + self.encode(self.prompter.text(prompt))
        try:
            ids = self.tokenizer.apply_chat_template(
                self.prompter.messages(prompt), add_generation_prompt=True, return_dict=False
            )
        except TemplateError as error:
            raise InputError(f"the model's chat template refuses these messages ({error}); drop `system`") from None
        return [SPECIALS + token for token in ids]

    def decode(self, ids: Iterable[int]) -> str:
        return self.tokenizer.decode([token - SPECIALS for token in ids], clean_up_tokenization_spaces=False)

    def sequence(self, prompt: str, target: str) -> tuple[list[int], int]:
        ids = self.encode_prompt(prompt)
        return [*ids, *self.encode(target), END], len(ids)

    def split(self, text: str) -> Sequence[Any]:
        return self.encode(text)

    def split_prompt(self, prompt: str) -> Sequence[Any]:
        return self.encode_prompt(prompt)

    def join(self, tokens: Sequence[Any]) -> str:
        return self.decode(tokens)


class EncoderDecoderVocabulary(TokenizerVocabulary):
    """An encoder reads the prompt with the marks that its tokenizer puts around a text, such as T5's final </s>."""

    def split(self, text: str) -> Sequence[Any]:
        """Rows are checked through this. `encode` refuses nothing, as it also gets what the model itself wrote."""
        return self._spelled(text, with_marks=False)

    def encode_prompt(self, prompt: str) -> list[int]:
        return self._spelled(self.prompter.text(prompt), with_marks=True)

    def _spelled(self, text: str, with_marks: bool) -> list[int]:
        """T5 has no token for some characters, such as `<`, `^` and `{`, and would read them all alike."""
        tokenizer = self.tokenizer
        ids = tokenizer.encode(text, add_special_tokens=with_marks, split_special_tokens=True, verbose=False)
        if tokenizer.unk_token_id in ids:
            unknown = next((each for each in text if tokenizer.unk_token_id in tokenizer.encode(each)), text)
            raise InputError(
                f"the model's tokenizer has no token for {excerpt(unknown)} in {excerpt(text)}; "
                "write it another way, or choose another format or model"
            )
        return [SPECIALS + token for token in ids]


def open_vocabulary(
    model: str, revision: str | None, prompter: Prompter, dtype: str = "float32"
) -> TokenizerVocabulary:
    kind = EncoderDecoderVocabulary if open_config(model, revision).is_encoder_decoder else TokenizerVocabulary
    return kind("pretrained", (_fingerprint(model, revision),), _tokenizer(model, revision), dtype, prompter=prompter)


def has_chat_template(model: str, revision: str | None) -> bool:
    return bool(_tokenizer(model, revision).chat_template) and not open_config(model, revision).is_encoder_decoder


def joins_prompt_to_answer(model: str, revision: str | None, separator: str) -> bool:
    """Whether a token may hold both the end of a prompt and the start of its answer, as GPT-2's `=-` does."""
    if open_config(model, revision).is_encoder_decoder:
        return False
    encode = partial(_tokenizer(model, revision).encode, add_special_tokens=False)
    for problem, answer in product(("1", "(1)", "a"), ("1", "-1", "a", "(")):
        alone = encode(problem + separator)
        if encode(problem + separator + answer)[: len(alone)] != alone:
            return True
    return False


@cache
def open_config(model: str, revision: str | None) -> Any:
    with reading(model) as transformers:
        config = transformers.AutoConfig.from_pretrained(model, revision=revision, trust_remote_code=False)
        kinds = config.architectures or ["ForCausalLM"]
        if config.is_encoder_decoder:
            is_usable = type(config) in transformers.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING and any(
                kind.endswith(_WRITERS) for kind in kinds
            )
        else:
            # A model that also reads images is ...ForConditionalGeneration, and loads as a causal one.
            has_causal_class = type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
            is_usable = has_causal_class and any(kind.endswith(_WRITERS) for kind in kinds)
        if not is_usable:
            raise ValueError(f"it is a {kinds[0]}, not a causal or encoder-decoder language model")
        return config


@contextmanager
def reading(model: str) -> Iterator[Any]:
    """Gives the `transformers` module, and turns its refusals into ours."""
    if find_spec("transformers") is None:
        raise InputError("`arch: pretrained` needs transformers; in compgen's folder, run: pip install '.[pretrained]'")
    # Or, for a model without safetensors, transformers would open a pull request on the Hub and load that.
    os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"
    import transformers

    transformers.logging.disable_progress_bar()
    try:
        yield transformers
    except (OSError, ValueError) as error:
        reason = " ".join(str(error).split())[:300]
        raise InputError(f"the model {model!r} cannot be opened ({reason}); give a Hub name, or ./a/folder") from None


@cache
def _tokenizer(model: str, revision: str | None) -> Any:
    open_config(model, revision)
    with reading(model) as transformers:
        tokenizer = transformers.AutoTokenizer.from_pretrained(model, revision=revision, trust_remote_code=False)
        if tokenizer.eos_token_id is None:
            raise ValueError("its tokenizer has no end token")
        return tokenizer


def _fingerprint(model: str, revision: str | None) -> str:
    """A folder's content or a Hub model's commit, so that other weights make other runs."""
    open_config(model, revision)
    if Path(model).is_dir():
        return stable_hash(
            {path.name: sha256_of(path) for path in Path(model).iterdir() if path.suffix in _MODEL_FILES}
        )
    return _commit(model, revision)


@cache
def _commit(model: str, revision: str | None) -> str:
    with reading(model) as transformers:
        return Path(transformers.utils.cached_file(model, "config.json", revision=revision)).parent.name
