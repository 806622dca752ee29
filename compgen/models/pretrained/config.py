"""The settings of a pretrained language model from Hugging Face."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from pydantic import Field

from compgen.models.architecture import MODELS, Architecture, Limit
from compgen.models.pretrained.tokenizer import TokenizerVocabulary, open_config, open_vocabulary
from compgen.vocabulary import Vocabulary
from generator.common.errors import InputError
from generator.formats.base import Format

if TYPE_CHECKING:
    from compgen.nn.base import SequenceModel


@MODELS.register("pretrained")
class PretrainedConfig(Architecture):
    """A causal language model with its own tokenizer, to fine-tune or only to prompt."""

    is_causal: ClassVar[bool] = True
    largest_batch: ClassVar[int | None] = 32  # the logits of tens of thousands of tokens fill memory

    model: str = Field(min_length=1, description="a name on the Hugging Face Hub, or a folder such as ./my-model")
    revision: str | None = Field(
        default=None, description="a branch, tag or commit on the Hub; null is the main branch"
    )
    weights: Literal["pretrained", "random"] = Field(
        default="pretrained", description="pretrained, or random for the same architecture untrained"
    )

    def extra_supervision(self) -> list[str]:
        return [f"the pretrained weights of {self._short_name}"] if self.weights == "pretrained" else []

    def identity(self) -> dict[str, Any]:
        return {**super().identity(), "model": self._short_name}

    def check_format(self, form: Format, has_preamble: bool) -> None:
        if not form.uses_eos:
            raise InputError("a pretrained model's tokens are not digits; give it `format: padded`")

    def own_vocabulary(self, target_separator: str) -> Vocabulary:
        return open_vocabulary(self.model, self.revision, target_separator)

    def sequence_limit(self) -> Limit:
        context = getattr(open_config(self.model, self.revision), "max_position_embeddings", None)
        return (context, "model's context") if context else None

    def build_for(self, vocabulary: Vocabulary) -> "SequenceModel":
        from compgen.models.pretrained.model import PretrainedModel

        assert isinstance(vocabulary, TokenizerVocabulary)
        limit = self.sequence_limit()
        return PretrainedModel(
            vocabulary,
            self.model,
            self.revision,
            random_weights=self.weights == "random",
            context_length=limit[0] if limit else None,
        )

    @property
    def _short_name(self) -> str:
        """A folder counts by its name and content, not by its place."""
        return Path(self.model).name if Path(self.model).is_absolute() else self.model
