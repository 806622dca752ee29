"""Hugging Face models behind our interface. They never see START, and their own end token is our END."""

import inspect
import math
from typing import Any, NamedTuple

import torch
from torch import Tensor

from compgen.data.vocabulary import END, PAD, SPECIALS, START
from compgen.models.base import SequenceModel, mask_beyond_context
from compgen.models.pretrained_tokenizer import TokenizerVocabulary, open_config, reading
from generator.common.errors import InputError

_CACHE_TOLERANCE = 0.02  # far above the rounding of a logit


def load_network(model: str, revision: str | None, dtype: str, random_weights: bool) -> Any:
    """Return the `transformers` module of a Hub model or a folder. A `dtype` of auto is the model's own."""
    config = open_config(model, revision)
    with reading(model) as transformers:
        loader = transformers.AutoModelForSeq2SeqLM if config.is_encoder_decoder else transformers.AutoModelForCausalLM
        if random_weights:
            return loader.from_config(config, dtype=torch.float32, trust_remote_code=False)
        return loader.from_pretrained(
            model, revision=revision, dtype=dtype, use_safetensors=True, trust_remote_code=False
        )


class PretrainedModel(SequenceModel):
    """Translates between our token ids and the network's."""

    def __init__(self, network: Any, vocabulary: TokenizerVocabulary) -> None:
        super().__init__()
        self.network = network
        self.end = vocabulary.tokenizer.eos_token_id
        self.size = len(vocabulary)
        # A chat model may end its turn with a token that only its generation_config.json names.
        named = network.generation_config.eos_token_id
        ends = {self.end, *(named if isinstance(named, list) else [named])} - {None}
        self.all_ends = sorted(end for end in ends if end < self.size - SPECIALS)
        self._accepted = set(inspect.signature(network.forward).parameters)
        self._cache_name = "cache" if "cache" in self._accepted else "past_key_values"  # renamed within version 5
        if self._cache_name not in self._accepted:
            raise InputError(
                f"{type(self.network).__name__} has no key-value cache, which decoding needs; use another model"
            )

    def forward(self, source: Tensor, prefix: Tensor) -> Tensor:
        return self._read(self.encode(source), prefix, keeps_cache=False)[0]

    def decode(self, state: Any, tokens: Tensor) -> tuple[Tensor, Any]:
        return self._read(state, tokens, keeps_cache=True)

    def _read(self, state: Any, tokens: Tensor, keeps_cache: bool) -> tuple[Tensor, Any]:
        raise NotImplementedError

    def _their_ids(self, ids: Tensor) -> Tensor:
        return torch.where(ids > END, ids - SPECIALS, self.end)

    def _our_logits(self, theirs: Tensor) -> Tensor:
        """[B, T, the network's vocabulary] -> [B, T, V]."""
        theirs = theirs[..., : self.size - SPECIALS].float()
        ends = [self.end] if self.training else self.all_ends
        ending = theirs[..., ends].amax(dim=-1, keepdim=True)
        logits = torch.cat([ending.expand(-1, -1, SPECIALS), theirs], dim=-1)
        logits[..., [PAD, START, *(SPECIALS + end for end in ends)]] = -math.inf
        return logits


class CausalState(NamedTuple):
    unread: Tensor  # [B, S]: the prompt, padded on the left
    is_token: Tensor  # [B, L]: of what has been read
    cache: Any  # changed in place, so a state can be continued only once


class DecoderOnlyModel(PretrainedModel):
    """Reads the prompt and the target as one text, as GPT-2 does."""

    def __init__(self, network: Any, vocabulary: TokenizerVocabulary, context_length: int | None) -> None:
        super().__init__(network, vocabulary)
        self.limit = context_length
        self._require_exact_cache()

    @torch.no_grad()
    def _require_exact_cache(self) -> None:
        """A recurrent network, such as Mamba, may accept a mask and a cache and yet decode to other logits."""
        was_training = self.network.training
        self.network.eval()
        token = SPECIALS + (self.end == 0)  # any but the end token
        source = torch.tensor([[token, PAD], [token, token]])
        prefix = torch.tensor([[START, token], [START, token]])
        together = self(source, prefix)[:1, 1:]
        _, state = self.decode(self.encode(source[:1, :1]), prefix[:1, :1])
        alone, _ = self.decode(state, prefix[:1, 1:])
        self.network.train(was_training)
        rounding = 16 * torch.finfo(self.network.dtype).eps * float(together[together.isfinite()].abs().max())
        if not torch.allclose(alone, together, atol=max(_CACHE_TOLERANCE, rounding)):
            raise InputError(
                f"{type(self.network).__name__} gives other logits with padding and a cache than without them, "
                "so its answers would be wrong; use another model"
            )

    def encode(self, source: Tensor) -> CausalState:
        padding_first = (source != PAD).int().argsort(dim=1, stable=True)
        return CausalState(source.gather(1, padding_first), source[:, :0] != PAD, None)

    def _read(self, state: CausalState, tokens: Tensor, keeps_cache: bool) -> tuple[Tensor, CausalState]:
        # After a prompt comes START. The prompt's last token takes its slot, and predicts what START would.
        length = tokens.shape[1]
        fresh = torch.cat([state.unread, tokens[:, 1:]], dim=1) if state.unread.shape[1] else tokens
        is_token = torch.cat([state.is_token, fresh != PAD], dim=1)
        position_ids = (is_token.cumsum(dim=1) - 1).clamp(min=0)[:, -fresh.shape[1] :]
        hints = {
            "position_ids": position_ids.clamp(max=self.limit - 1) if self.limit else position_ids,
            "logits_to_keep": length,
        }
        result = self.network(
            input_ids=self._their_ids(fresh),
            attention_mask=is_token.long(),
            **{self._cache_name: state.cache},
            use_cache=keeps_cache,
            **{name: hint for name, hint in hints.items() if name in self._accepted},
        )
        logits = self._our_logits(result.logits[:, -length:])
        if self.limit and not self.training:
            logits = mask_beyond_context(logits, (position_ids[:, -length:] >= self.limit) & (tokens != PAD))
        return logits, CausalState(tokens[:, :0], is_token, result[self._cache_name] if keeps_cache else None)


class EncoderDecoderState(NamedTuple):
    encoded: Any  # the encoder's output
    attention_mask: Tensor  # [B, S]
    cache: Any  # None before the first token; then changed in place, so a state can be continued only once


class EncoderDecoderModel(PretrainedModel):
    """Reads the prompt with its encoder and writes the target with its decoder, as T5 does."""

    def __init__(self, network: Any, vocabulary: TokenizerVocabulary) -> None:
        super().__init__(network, vocabulary)
        start = getattr(network.config, "decoder_start_token_id", None)
        if start is None:  # as in T5Gemma
            start = getattr(network.config.get_text_config(decoder=True), "bos_token_id", None)
        if start is None:
            raise InputError("the model's config.json has no decoder_start_token_id; add the id that starts a target")
        self.opening = [start, *vocabulary.opening]  # in place of START; BART's targets also begin with <s>

    def encode(self, source: Tensor) -> EncoderDecoderState:
        attention_mask = (source != PAD).long()
        encoded = self.network.get_encoder()(input_ids=self._their_ids(source), attention_mask=attention_mask)
        return EncoderDecoderState(encoded, attention_mask, None)

    def _read(
        self, state: EncoderDecoderState, tokens: Tensor, keeps_cache: bool
    ) -> tuple[Tensor, EncoderDecoderState]:
        ids = self._their_ids(tokens)
        if state.cache is None:
            ids = torch.cat([ids.new_tensor(self.opening).expand(len(ids), -1), ids[:, 1:]], dim=1)
        # The target's padding needs no mask, since it follows every real token.
        result = self.network(
            encoder_outputs=state.encoded,
            attention_mask=state.attention_mask,
            decoder_input_ids=ids,
            **{self._cache_name: state.cache},
            use_cache=keeps_cache,
        )
        logits = self._our_logits(result.logits[:, -tokens.shape[1] :])
        return logits, state._replace(cache=result[self._cache_name] if keeps_cache else None)
