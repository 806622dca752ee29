"""The settings of a pretrained language model from Hugging Face."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from pydantic import Field, field_validator

from compgen.data.prompts import Prompter
from compgen.data.vocabulary import Vocabulary
from compgen.models.architecture import MODELS, LanguageModel, Limit
from compgen.models.pretrained_tokenizer import (
    TokenizerVocabulary,
    has_chat_template,
    joins_prompt_to_answer,
    open_config,
    open_vocabulary,
)
from compgen.train_config import TrainConfig
from generator.common.errors import InputError
from generator.common.paths import as_path
from generator.formats.base import Format

if TYPE_CHECKING:
    from compgen.models.base import SequenceModel


@MODELS.register("pretrained")
class PretrainedConfig(LanguageModel):
    """A causal or encoder-decoder language model with its own tokenizer, to fine-tune or only to prompt."""

    is_causal: ClassVar[bool] = True
    largest_batch: ClassVar[int | None] = 32  # the logits of tens of thousands of tokens fill memory
    settings_of_scoring: ClassVar[tuple[str, ...]] = (*LanguageModel.model_fields, "chat", "dtype")

    model: str = Field(min_length=1, description="a name on the Hugging Face Hub, or a folder such as ./my-model")
    revision: str | None = Field(
        default=None, description="a branch, tag or commit on the Hub; null is the main branch"
    )
    weights: Literal["pretrained", "random"] = Field(
        default="pretrained", description="pretrained, or random for the same architecture untrained"
    )
    chat: bool = Field(default=True, description="if it is only prompted, use its chat template where it has one")
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = Field(
        default="auto", description="if it is only prompted, the type of its weights; auto is its own"
    )

    @field_validator("model", mode="before")
    @classmethod
    def _find_folder(cls, model: Any) -> Any:
        """No name on the Hub starts as a path does."""
        return as_path(model) if str(model).startswith((".", "/", "~")) else model

    def extra_supervision(self) -> list[str]:
        return [f"the pretrained weights of {self._short_name}"] if self.weights == "pretrained" else []

    def identity(self) -> dict[str, Any]:
        return {**super().identity(), "model": self._short_name}

    def check_format(self, form: Format, has_preamble: bool) -> None:
        if not form.uses_eos:
            raise InputError("a pretrained model's tokens are not digits; give it `format: padded`")

    def check_training(self, train: TrainConfig) -> None:
        super().check_training(train)
        if (self.template or self.system) and not train.trains_nothing:
            raise InputError(
                "`template` and `system` are for a model that is only prompted; give it `train: {epochs: 0}`"
            )

    def choose_seeds(self, seeds: list[int], are_its_own: bool, parts: Mapping[str, Any]) -> list[int]:
        """Where every seed would give the same answers, further seeds would only look like evidence."""
        decoder = parts["decoder"]
        is_fixed = parts["train"].trains_nothing and self.builds_fixed_weights()
        is_drawn = decoder.shots or decoder.text_characters or decoder.draws(0) != decoder.draws(1)
        return seeds[:1] if is_fixed and not is_drawn else seeds

    def own_vocabulary(self, target_separator: str, is_prompted: bool = False) -> Vocabulary:
        if not is_prompted:
            return open_vocabulary(self.model, self.revision, Prompter(target_separator))
        is_chat = self.chat and has_chat_template(self.model, self.revision)
        prompter = self.prompter(target_separator, is_chat)
        # Where the format's own ending does no harm, it is kept: the model may have been trained on it.
        if prompter.wants_one_line and not joins_prompt_to_answer(self.model, self.revision, target_separator):
            prompter = replace(prompter, natural_boundary=False)
        return open_vocabulary(self.model, self.revision, prompter, self.dtype)

    def check_model_files(self, train: TrainConfig) -> None:
        if train.is_running_text and self._is_encoder_decoder:
            raise InputError("train.windows and `loss: all` are for causal models; give this encoder-decoder neither")

    def builds_fixed_weights(self) -> bool:
        return self.weights == "pretrained"

    def source_limit(self) -> Limit:
        return self._context() if self._is_encoder_decoder else None

    def target_limit(self) -> Limit:
        if not self._is_encoder_decoder:
            return None
        return self._context(reserved=len(open_vocabulary(self.model, self.revision, Prompter("")).opening))

    def sequence_limit(self) -> Limit:
        return None if self._is_encoder_decoder else self._context()

    def build_for(self, vocabulary: Vocabulary) -> "SequenceModel":
        from compgen.models.pretrained import DecoderOnlyModel, EncoderDecoderModel, load_network

        assert isinstance(vocabulary, TokenizerVocabulary)
        network = load_network(self.model, self.revision, vocabulary.dtype, random_weights=self.weights == "random")
        if self._is_encoder_decoder:
            return EncoderDecoderModel(network, vocabulary)
        limit = self.sequence_limit()
        return DecoderOnlyModel(network, vocabulary, context_length=limit[0] if limit else None)

    def _context(self, reserved: int = 0) -> Limit:
        """T5's positions are relative, so it has no limit."""
        context = getattr(open_config(self.model, self.revision).get_text_config(), "max_position_embeddings", None)
        return (context - reserved, "model's context") if context else None

    @property
    def _is_encoder_decoder(self) -> bool:
        return open_config(self.model, self.revision).is_encoder_decoder

    @property
    def _short_name(self) -> str:
        """A folder counts by its name and content, not by its place."""
        return Path(self.model).name if Path(self.model).is_absolute() else self.model
